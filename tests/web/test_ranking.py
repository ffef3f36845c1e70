from types import SimpleNamespace

import pytest

from tests.support.models import wearing
from tests.support.site import Site
from wearline.web import ranking


def test_a_ranking_is_reused_then_renewed_aside_and_never_served_long_after(
    wear_bundle, tmp_path, monkeypatch
):
    clock, jobs, cpu = [0.0], [], iter(range(10**6))
    fake = SimpleNamespace(
        monotonic=lambda: clock[0], thread_time=lambda: next(cpu), sleep=lambda seconds: None
    )
    monkeypatch.setattr(ranking, "time", fake)
    monkeypatch.setattr(ranking, "paced", iter)  # so a ranking costs one second, and serves for twenty
    with Site(wear_bundle, tmp_path / "state.db") as site:
        rankings = ranking.Rankings(site.store, SimpleNamespace(submit=jobs.append))

        def machines_at(second):
            clock[0] = second
            return rankings.current().machines

        assert machines_at(0) == 0
        site.send(*wearing("a", 1))
        assert (machines_at(19), len(jobs)) == (0, 0)
        assert (machines_at(21), len(jobs)) == (0, 1)
        jobs.pop()()
        assert machines_at(22) == 1
        site.send(*wearing("b", 1))
        assert (machines_at(62), len(jobs)) == (2, 0)


@pytest.mark.parametrize(("others", "rested"), [(0, 0.5), (0.1, 0.5), (0.5, 5), (1, 5)])
def test_paced_work_rests_longer_while_other_threads_are_busy(monkeypatch, others, rested):
    cpu, rests = [0.0], []
    fake = SimpleNamespace(
        thread_time=lambda: cpu[0], process_time=lambda: cpu[0] + others * sum(rests), sleep=rests.append
    )
    monkeypatch.setattr(ranking, "time", fake)
    for seconds in ranking.paced([0.75, 0.25, 0]):
        cpu[0] += seconds
    assert sum(rests) == pytest.approx(rested)

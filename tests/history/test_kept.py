from dataclasses import replace
from itertools import islice
from math import nan

import numpy as np
import pytest

from tests.support.keeping import Keeping
from tests.support.models import wearing
from tests.support.rig import T0
from tests.support.servers import wait_for
from wearline.config.settings import SignalSettings
from wearline.core.events import Event, Reading
from wearline.history.entries import LATEST_ALERTS
from wearline.history.kept import predicted_failures, timelines
from wearline_simulators.batches import join
from wearline_simulators.pumps import Pumps

HOUR = 3600.0
FIRST_LIFE = wearing("pump", 105, time=T0)
FAILURE = Event("pump", "failed", T0 + 105 * HOUR, 105.0, mode="bearing", note="=seized", by="Ann")
TWO_LIVES = [*FIRST_LIFE, FAILURE, *wearing("pump", 20, start=105, installed=105, time=T0)]


def column(bins, signal):
    return bins.mean[:, bins.signals.index(signal)].tolist()


@pytest.mark.parametrize("size", [7, 500])
def test_readings_events_and_alerts_are_kept_once_however_often_they_come(store_url, wear_bundle, size):
    with Keeping(store_url, wear_bundle) as site:
        sent = site.send(TWO_LIVES[:110], size)
    with Keeping(store_url, wear_bundle) as site:
        sent += site.send(TWO_LIVES, size) + site.send(TWO_LIVES, size)
        history, [timeline] = site.history("pump"), timelines(site.store)
        assert predicted_failures(site.store)["main"] > 0
    readings = [item for item in TWO_LIVES if isinstance(item, Reading)]
    assert history.bins.time.tolist() == [one.time for one in readings]
    assert column(history.bins, "vibration") == pytest.approx([one.values["vibration"] for one in readings])
    life, age = history.ages("main")
    assert (life.tolist(), age.tolist()) == ([0] * 105 + [1] * 20, [*range(1, 106), *range(1, 21)])
    [event] = history.events
    assert (event.kind, event.age, event.mode, event.note, event.by) == (
        "failed",
        105,
        "bearing",
        "=seized",
        "Ann",
    )
    fired = [alert for alert in sent if alert.status == "firing"]
    assert [alert.kind for alert in fired] == ["plan", "replace"]
    assert [(a.id, a.summary, a.position) for a in history.alerts] == [
        (alert.id, alert.summary, alert.forecast["age"]) for alert in fired
    ]
    assert [(a.resolution, a.resolved_time) for a in history.alerts] == [
        ("superseded", history.alerts[1].time),
        ("renewed", FAILURE.time),
    ]
    assert (timeline.events, timeline.alerts) == (history.events, history.alerts)


@pytest.mark.parametrize("metered", [True, False])
@pytest.mark.parametrize("with_model", [True, False])
@pytest.mark.parametrize("size", [1, 7, 500])
def test_late_readings_are_kept_once_and_in_their_place(tmp_path, wear_bundle, with_model, metered, size):
    readings = [one if metered else replace(one, meter=nan) for one in wearing("pump", 40, time=T0)]
    late = [*readings[:10], readings[25], *readings[24:9:-1], *readings[26:]]
    with Keeping(tmp_path / "s.db", wear_bundle if with_model else None) as site:
        site.send(late + readings[5:30], size)
        site.send(late)
        bins = site.history("pump").bins
    assert bins.time.tolist() == [one.time for one in readings]
    assert np.diff(bins.position) == pytest.approx(1)
    assert column(bins, "vibration") == pytest.approx([one.values["vibration"] for one in readings])


def test_with_no_model_limits_and_silence_are_watched(tmp_path, monkeypatch):
    monkeypatch.setattr("wearline.runtime.pipeline.TICK", 0)
    limits = {"vibration": SignalSettings(alarm_above=7.1)}
    with Keeping(tmp_path / "s.db", signals=limits, silent_after=0.01) as site:
        site.send(wearing("pump", 80, time=T0))

        def kinds():
            site.pipeline.tick(listening_since=0.0)
            return [alert.kind for alert in site.history("pump").alerts if not alert.resolution]

        wait_for(lambda: kinds() == ["limit", "silent"], kinds, timeout=20)


def test_with_no_model_a_meter_may_count_in_any_unit(tmp_path):
    kilometres = [Reading("truck", T0 + hour * HOUR, 50.0 * hour, {"oil": hour % 7.0}) for hour in range(100)]
    with Keeping(tmp_path / "s.db") as site:
        assert site.send(kilometres) == []


def test_an_alert_is_placed_in_its_own_life_though_the_batch_holds_later_ones(tmp_path, wear_bundle):
    second = [*wearing("pump", 105, start=105, installed=105), Event("pump", "replaced", nan, 210.0)]
    with Keeping(tmp_path / "s.db", wear_bundle) as site:
        site.send([*wearing("pump", 105), Event("pump", "replaced", nan, 105.0), *second])
        starts = sorted(alert.position - alert.age for alert in site.history("pump").alerts)
    assert starts == [0, 0, 105, 105]


def test_an_event_that_is_taken_back_shows_so_and_parts_no_lives(tmp_path, wear_bundle):
    with Keeping(tmp_path / "s.db", wear_bundle) as site:
        site.send([*TWO_LIVES, Event("pump", "retracted", FAILURE.time)])
        history = site.history("pump")
    assert [(event.kind, event.retracted) for event in history.events] == [("failed", True)]
    assert history.ages("main")[1].tolist() == list(range(1, 126))


@pytest.mark.parametrize("with_model", [True, False])
def test_every_signal_is_kept_whether_or_not_a_model_reads_it(tmp_path, wear_bundle, with_model):
    """Sixty machines with three names each of their own are more than a batch has columns for."""
    random, readings = np.random.default_rng(0), []
    for hour in range(1, 9):
        for number in range(60):
            names = ["vibration", "oil", *(f"tag {number}.{k}" for k in range(3))]
            values = {name: float(random.integers(100)) for name in names if random.random() < 0.7}
            readings.append(Reading(f"m{number}", T0 + hour * HOUR, nan, values | {"load": 1.0}))
    with Keeping(tmp_path / "s.db", wear_bundle if with_model else None) as site:
        site.send(readings, 100)
        for number in range(60):
            bins = site.history(f"m{number}").bins
            kept = [{n: x for n, x in zip(bins.signals, row, strict=True) if x == x} for row in bins.mean]
            assert kept == [one.values for one in readings[number::60]]
        assert len(site.pipeline.signals()) < 110


def test_zooming_in_shows_finer_bins(tmp_path, wear_bundle):
    with Keeping(tmp_path / "s.db", wear_bundle) as site:
        site.send(TWO_LIVES)
        whole = site.history("pump", most=20).bins
        near = site.history("pump", most=20, since=T0 + 10 * HOUR, until=T0 + 19 * HOUR).bins
        assert not len(site.history("nobody").bins)
    assert (len(whole), whole.weight[:, 0].sum(), whole.high[:, 0].max()) == pytest.approx(
        (20, 125, max(one.values["vibration"] for one in FIRST_LIFE))
    )
    assert near.position.tolist() == list(range(10, 20))


def test_ten_years_stay_within_the_budget_and_nothing_is_dropped(store_url):
    steps, failures = list(Pumps(8, step=24.0).steps(3653)), 0
    for start in range(0, len(steps), 1000):  # a new worker each time
        with Keeping(store_url, megabytes=0.8) as site:
            for at in range(start, min(start + 1000, len(steps)), 50):
                batch = join(steps[at : at + 50])
                site.pipeline.apply_batch(batch)
                failures += sum(event.kind == "failed" for _, event in batch.events)
                assert site.stored_bytes() <= 800_000
            histories = [site.history(name) for name in batch.machines]
            used = site.stored_bytes()
    assert used > 200_000
    assert all(history.bins.weight[:, 0].sum() == 3653 > 3 * len(history.bins) for history in histories)
    assert sum(event.kind == "failed" for history in histories for event in history.events) == failures > 100


def test_an_sqlite_file_stays_within_the_budget_though_each_piece_wastes_half_a_page(tmp_path):
    steps = Pumps(8, signals=60, step=1.0).steps(900)
    with Keeping(tmp_path / "s.db", megabytes=1.5) as site:
        for _ in range(100):
            site.pipeline.apply_batch(join(islice(steps, 9)))
    assert 750_000 < (tmp_path / "s.db").stat().st_size <= 1_500_000


def test_a_fleet_whose_machines_report_in_turn_stays_within_the_budget(tmp_path):
    with Keeping(tmp_path / "s.db", megabytes=0.2) as site:
        for step in Pumps(48, signals=40).steps(25):
            for batch in step.split(2):
                site.pipeline.apply_batch(batch)
            assert site.stored_bytes() <= 200_000
        bins = site.history("pump-01").bins
    assert len(bins) < bins.weight[:, 0].sum() == 25


def test_machines_that_have_gone_quiet_make_room_for_new_ones(tmp_path, wear_bundle):
    with Keeping(tmp_path / "s.db", wear_bundle, megabytes=0.1) as site:
        for number in range(10):
            site.send(wearing(f"pump-{number}", 50, step=0.025), 2000)
            assert site.stored_bytes() <= 100_000
        assert site.history("pump-0").bins.weight[:, 0].sum() == 2000


def test_workers_that_share_a_store_share_its_budget(redis_server, wear_bundle, monkeypatch):
    monkeypatch.setattr("wearline.runtime.pipeline.TICK", 0)

    def worker(number):
        return Keeping(redis_server.url, wear_bundle, 0.1, f"{number}/2", lambda name: name == str(number))

    with worker(0) as first, worker(1) as second:
        for start in range(50):
            for number, site in enumerate((first, second)):
                site.send(wearing(str(number), 1, start, step=0.01))
                site.pipeline.tick()
            assert first.stored_bytes() <= 100_000


def test_a_command_run_without_the_settings_keeps_to_the_budget_that_was_set(tmp_path, wear_bundle):
    Keeping(tmp_path / "s.db", wear_bundle, megabytes=0.01).close()
    with Keeping(tmp_path / "s.db", wear_bundle) as site:
        site.send(wearing("pump", 50, step=0.05))
        assert 0 < site.stored_bytes() <= 10_000


def test_with_no_budget_only_events_and_alerts_are_kept(tmp_path, wear_bundle):
    with Keeping(tmp_path / "s.db", wear_bundle, megabytes=0) as site:
        site.send(TWO_LIVES)
        history = site.history("pump")
    assert (len(history.bins), len(history.events), len(history.alerts)) == (0, 1, 2)


def test_a_budget_too_small_for_the_fleet_is_a_warning(tmp_path, wear_bundle):
    with Keeping(tmp_path / "s.db", wear_bundle, megabytes=0.001) as site:
        site.send(FIRST_LIFE)
        site.pipeline.tick()
        assert "history.megabytes" in site.worker.health.warnings()["history"]


def test_an_alert_that_keeps_returning_does_not_crowd_out_the_calls_for_replacement(tmp_path, wear_bundle):
    flapping = wearing("pump", 8000, start=105, installed=105, time=T0, rate=0)
    for hour, reading in enumerate(flapping):
        reading.values["oil"] = float(hour % 50 < 5)
    limits = {"oil": SignalSettings(alarm_above=0.5)}
    with Keeping(tmp_path / "s.db", wear_bundle, megabytes=0.05, signals=limits) as site:
        sent = site.send([*FIRST_LIFE, FAILURE, *flapping], 200)
        kept = site.history("pump").alerts
        assert site.stored_bytes() <= 50_000
    fired = [alert.id for alert in sent if alert.status == "firing"]
    assert len(fired) > 150
    assert [alert.kind for alert in kept[:2]] == ["plan", "replace"]
    assert [alert.id for alert in kept[-LATEST_ALERTS:]] == fired[-LATEST_ALERTS:]


def test_history_goes_on_after_redis_has_lost_everything(redis_server, wear_bundle):
    import redis

    with Keeping(redis_server.url, wear_bundle) as site, redis.Redis.from_url(redis_server.url) as client:
        site.send(TWO_LIVES[:110])
        client.flushall()
        later = TWO_LIVES[110:]
        site.send([*later[:-1], Reading("pump", later[-1].time, later[-1].meter, {"oil": 3.0})])
        history = site.history("pump")
    assert column(history.bins, "load")[:-1] == pytest.approx([one.values["load"] for one in later[:-1]])
    assert (len(history.events), len(history.alerts), column(history.bins, "oil")[-1]) == (1, 2, 3)

import csv
import json
import shutil
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import gamma

import msgspec
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import wearline
from tests.support.lifetimes import refusal, run
from tests.support.models import save_wear_bundle, wear_layout, wearing
from tests.support.planning import QUARTER, START, aged, planned, renewals, save, store_of
from wearline.api.planning import plan
from wearline.config.settings import Settings
from wearline.core.engine import Engine
from wearline.core.events import Batch, Event, Reading
from wearline.core.fleet import Fleet
from wearline.core.model import Inputs
from wearline.core.parts import Component
from wearline.models.bundle import Manifest, make_bundle
from wearline.planning.request import midnight
from wearline.stores import open_store
from wearline.stores.contract import ALL, Commit

RANDOM = wearline.assume(shape=1, scale=1000)
WEARING = wearline.assume(shape=2.5, scale=1000)  # best replaced at 493 hours
BEST = 493.05


def total(found, component="main"):
    return found["components"][component]["total"]


def day(days):
    return START + timedelta(days)


def test_random_failures_give_the_poisson_demand_range_and_stock(tmp_path):
    store = store_of(tmp_path / "s.db", RANDOM, aged([300] * 10, duty=0.5))
    found, mean = planned(RANDOM, store, service_level=0.9), 10 * 0.5 * QUARTER / 1000
    assert (found["start"], found["end"]) == ("2025-01-01", "2025-04-01")
    assert (total(found)["failures"], total(found)["replacements"]) == (approx(mean, rel=0.02), 0)
    assert total(found)["demand_interval"] == approx(stats.poisson.ppf([0.05, 0.95], mean), abs=1)
    assert total(found)["cost"] == found["cost"] == approx(5 * total(found)["failures"], rel=1e-4)
    months = found["components"]["main"]["months"]
    assert [month["failures"] for month in months] == approx([0.12 * days for days in (31, 28, 31)], rel=0.04)
    assert [month["stock"] for month in months] == approx(stats.poisson.ppf(0.9, [3.72, 7.08, 10.8]), abs=1)


def test_renewed_parts_wear_again_at_each_machines_own_pace(tmp_path):
    random = np.random.default_rng(0)
    ages, duty = random.uniform(0, 600, 40), random.uniform(0.1, 1, 40)
    found = total(planned(WEARING, store_of(tmp_path / "s.db", WEARING, aged(ages, duty))))
    *truth, _ = renewals(random, 1000, 2.5, np.tile(ages, 500), np.tile(duty * QUARTER, 500), BEST)
    assert [found["failures"], found["replacements"]] == approx(np.array(truth) / 500, rel=0.03)
    assert found["demand"] > 2 * len(ages)


def test_a_model_of_few_failures_widens_the_range_of_a_large_fleet(tmp_path):
    def width(failures):
        days = 1000 * stats.weibull_min.ppf((np.arange(failures) + 0.5) / failures, 1.5)
        model = wearline.train(lifetimes=pd.DataFrame({"hours": days}), duration="hours", family="weibull")
        store = store_of(tmp_path / f"{failures}.db", model, aged([100] * 300, duty=0.2))
        return np.ptp(total(planned(model, store, planned_cost=1, failure_cost=1))["demand_interval"])

    assert width(8) > 3 * width(2000)


def test_each_part_goes_to_the_stop_nearest_its_best_age_or_cannot_wait(tmp_path):
    """At 2.4 hours a day, the stops come after 96 and 240 hours. The busy machine runs ten times as much."""
    ages = {"young": 0, "first": BEST - 110, "second": BEST - 250, "busy": BEST - 24}
    store = store_of(tmp_path / "s.db", WEARING, aged(list(ages.values()), [0.1, 0.1, 0.1, 1], list(ages)))
    found = planned(WEARING, store, months=4, stop=[day(100), str(day(40))], stop_cost=0.9)
    (first,), (second,) = (stop["parts"] for stop in found["stops"])
    (busy,) = found["cannot_wait"]
    assert [job["machine"] for job in (first, second, busy)] == ["first", "second", "busy"]
    survival = stats.weibull_min(2.5, scale=1000).sf(ages["first"] + np.array([0, 96, 240]))
    assert [first["risk_before"], first["risk_of_waiting"]] == approx(
        1 - survival[1:] / survival[:-1], rel=0.02
    )
    assert (busy["due"], first["cost_of_waiting"]) == (str(day(1)), approx(0.1, abs=0.02))
    assert found["cost"] < planned(WEARING, store, months=4)["cost"]


def test_the_last_stop_leaves_the_parts_that_can_wait_for_the_one_after(tmp_path):
    """A quarter is 22 hours of running here, and a replacement in a stop is best at 345."""
    store = store_of(tmp_path / "s.db", WEARING, aged([280, 310, 360], 0.01, ["a", "b", "c"]))
    found = planned(WEARING, store, stop=day(10))
    assert [job["machine"] for job in found["stops"][0]["parts"]] == ["c"]
    assert found["stops"][0]["next"] == str(day(101)) and str(day(101)) in found["notes"][0]
    rare = planned(WEARING, store, stop=[day(10), day(740)])
    assert [job["machine"] for job in rare["stops"][0]["parts"]] == ["c", "b", "a"]


def test_a_stop_is_not_used_where_it_gains_nothing_or_the_part_cannot_arrive_in_time(tmp_path):
    random = planned(RANDOM, store_of(tmp_path / "r.db", RANDOM, aged([900])), stop=day(3))
    assert random["stops"][0]["parts"] == random["cannot_wait"] == []
    assert "half of a planned one" in random["notes"][1]
    store = store_of(tmp_path / "w.db", WEARING, aged([BEST - 50]))
    assert len(planned(WEARING, store, stop=day(2))["stops"][0]["parts"]) == 1
    assert planned(WEARING, store, stop=day(2), lead_time=72)["stops"][0]["parts"] == []
    past_a_threshold = planned(WEARING, store, stop=day(2), min_remaining=900)
    assert [job["action"] for job in past_a_threshold["cannot_wait"]] == ["replace"]


def test_sensors_decide_between_parts_of_the_same_age(tmp_path):
    model, since = wearline.Model(save_wear_bundle(tmp_path / "model")), midnight(START) - 60 * 3600
    items = [*wearing("worn", 60, time=since, rate=0.15), *wearing("sound", 60, time=since, rate=0)]
    found = planned(model, store_of(tmp_path / "s.db", model, items), months=1, stop=day(3))
    assert [job["machine"] for job in found["cannot_wait"]] == ["worn"]
    assert [job["machine"] for job in found["stops"][0]["parts"]] == ["sound"]
    assert total(found)["demand"] == approx(2 * 31 * 24 / 90, rel=0.15)  # a new part lasts about 90 hours


def test_under_a_sensor_model_new_parts_last_as_the_lives_on_record_did(tmp_path):
    """The model itself gives a part without readings 90 hours."""
    bundle = save_wear_bundle(tmp_path / "model")
    manifest = msgspec.structs.replace(bundle.manifest, mean_life=200.0, notes={"population_shape": 4})
    model = wearline.Model(replace(bundle, manifest=manifest))
    items = wearing("worn", 60, time=midnight(START) - 60 * 3600, rate=0.15)
    found = planned(model, store_of(tmp_path / "s.db", model, items))
    failures, _, _ = renewals(np.random.default_rng(0), 200 / gamma(1.25), 4, np.zeros(1000), QUARTER - 20)
    assert total(found)["demand"] == approx(1 + failures / 1000, rel=0.03)


def test_where_failures_are_rare_the_false_alerts_add_to_the_demand(tmp_path):
    """In 1,000 hours on record, 1 part failed and 1 was replaced. Alerts would pull 1.8, and leave 0.2 failures."""
    manifest = Manifest(
        family="test",
        layout=wear_layout(),
        mean_life=1000.0,
        tradeoff=((0.2 / 3, 1000 / 3), (1 / 2, 1000 / 2)),
        thresholds=(0.01, 10.0),
        risk_span=24.0,
        notes={"failures": 5000},
    )
    averages = np.zeros((1, 4, len(manifest.layout.channels)), "f4")
    examples = Inputs(np.zeros(1), np.zeros(1, "f4"), averages, np.zeros((1, 0), "f4"))
    model = wearline.Model(make_bundle(manifest, RANDOM.bundle.graph, examples))
    items = wearing("sound", 60, time=midnight(START) - 60 * 3600, rate=0)
    found = planned(model, store_of(tmp_path / "s.db", model, items), stop=day(3))
    assert [total(found)["failures"], total(found)["replacements"]] == approx(
        [0.2 * 2.16, 1.8 * 2.16], rel=0.06
    )
    assert found["stops"][0]["parts"] == []


def test_parts_that_cannot_be_planned_for_are_named_and_retired_ones_are_not_counted(tmp_path):
    seal = wearline.assume(shape=2, scale=500, component="seal")
    fleet = Fleet([Component(WEARING.bundle.model), Component(seal.bundle.model, name="seal")])
    items = aged([10, 10, 10], [1, 0, 1], ["busy", "idle", "gone"])
    items += [Reading("new", midnight(START), 5.0, {}), Event("gone", "retired", midnight(START) + 1)]
    Engine(fleet).step(Batch.of(items, ()))
    found = planned(WEARING, save(fleet, tmp_path / "s.db"))
    named = {(notice["reason"], notice["component"]): notice["machines"] for notice in found["notices"]}
    assert named.pop(("no_model", "seal"))[:1] == ["busy"]
    assert named == {("assumed_pace", "main"): ["new"], ("idle", "main"): ["idle"]}
    assert found["components"]["main"]["parts"] == 3


def test_a_part_that_would_be_renewed_without_end_is_named_instead(tmp_path):
    brief = wearline.assume(shape=2, scale=0.1)
    found = planned(brief, store_of(tmp_path / "s.db", brief, aged([0.05, 0.05], [1, 0.001])))
    assert [(n["reason"], n["machines"]) for n in found["notices"]] == [("too_fast", ["m0"])]
    assert found["components"]["main"]["parts"] == 1


def test_a_plan_starts_now_unless_the_store_is_only_a_history(tmp_path):
    old = plan(WEARING, store_of(tmp_path / "old.db", WEARING, aged([100]))).to_dict()
    assert old["start"] == "2025-01-01" and "nothing newer" in old["notes"][0]
    # Its meter was read ten days ago, so it is 240 hours older by now.
    store = store_of(tmp_path / "live.db", WEARING, aged([BEST - 300], now=time.time() - 10 * 86400))
    now = datetime.now(UTC)
    (job,) = plan(WEARING, store, stop=now + timedelta(60)).to_dict()["cannot_wait"]
    assert abs(datetime.fromisoformat(job["due"] + "T12:00Z") - now - timedelta(hours=60)) < timedelta(
        hours=13
    )


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    WEARING.save(folder / "model")
    store = store_of(folder / "s.db", WEARING, aged([BEST - 50, 0], names=["=1+1", "b"]))
    return ["plan", "--model", folder / "model", "--store", store, "--start", START]


def test_the_command_leads_with_the_answer_and_writes_tables_that_agree(arguments, tmp_path):
    more = ["--months", 2, "--stop", day(2), "--stop-cost", "main=0.4"]
    files = ["--out", tmp_path / "demand.csv", "--jobs", tmp_path / "jobs.csv"]
    text, found = run(*arguments, *more, *files), json.loads(run(*arguments, *more, "--json"))
    assert text.startswith("Until 2025-03-01, the fleet will need about ")
    assert "Replace 1 part in the stop on 2025-01-03" in text
    demand = pd.read_csv(tmp_path / "demand.csv")
    assert demand.demand.sum() == approx(total(found)["demand"], abs=1e-3)
    assert demand.stock.iloc[-1] == total(found)["stock"]
    with (tmp_path / "jobs.csv").open(encoding="utf-8-sig") as file:
        assert [(row["when"], row["machine"]) for row in csv.DictReader(file)] == [("2025-01-03", "'=1+1")]
    same = plan(arguments[2], arguments[4], start=START, months=2, stop=day(2), stop_cost={"main": 0.4})
    assert (same.to_dict(), list(same.jobs.machine)) == (found, ["=1+1"])
    assert list(same.demand.demand) == list(demand.demand)


def test_planning_leaves_a_running_workers_store_to_it(arguments, tmp_path):
    copy = shutil.copy(arguments[4], tmp_path)
    with closing(open_store(Settings(store=copy))) as store:
        lease = store.claim([ALL], alone=True)
        assert "2 parts in service" in run(*arguments, "--store", copy)
        store.commit(lease, Commit())  # it would be fenced out by any claim


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--months", 0], "--months must be a whole number from 1 to 60"),
        (["--service-level", 95], "write 95% as 0.95"),
        (["--stop", "03/04/2025"], "such as 2027-03-15, not '03/04/2025'"),
        (["--stop", "2024-12-01"], "the stop on 2024-12-01 is over"),
        (["--stop", "9999-12-31"], "check its year"),
        (["--stop-cost", 2], "needs the date of a stop"),
        (["--stop", "2025-02-01", "--stop-cost", "seal=2"], "the components are main"),
        (["--stop", "2025-02-01", "--stop-cost", "nan"], "a cost above 0"),
        (["--start", "2999-01-01"], "cannot lie ahead"),
        (["--store", "absent.db"], "absent.db"),
        (["--out", "a.csv", "--jobs", "a.csv"], "name another file"),
    ],
)
def test_a_mistake_gets_one_message(arguments, tmp_path, monkeypatch, more, message):
    monkeypatch.chdir(tmp_path)
    assert message in refusal(*arguments, *more)
    assert not list(tmp_path.iterdir())

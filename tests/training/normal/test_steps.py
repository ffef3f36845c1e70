"""What `train` and `backtest` make of histories that have more and more in them."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import wearline
from tests.support.healthy import START, day, events, healthy_pumps, items, said, shifted
from tests.support.hiding import without
from tests.support.lifetimes import refusal, run
from tests.support.rig import Rig


@pytest.fixture(scope="module")
def failing():
    """Two of four pumps shake for ten days and then fail. A third fails with no sign."""
    readings = healthy_pumps(4, 200, step=12, seed=1, stops=False, seasons=0)
    for machine, failure in (("pump-1", 90), ("pump-2", 160)):
        readings = shifted(readings, "vibration", 2, failure - 10, failure, machine)
    log = events(("pump-1", 89.9, "failed"), ("pump-2", 159.9, "failed"), ("pump-3", 150.1, "failed"))
    return readings, log.assign(component=[None, None, "seal"])


def test_with_no_torch_the_commands_train_and_backtest(failing, tmp_path):
    readings, log = failing
    readings.assign(wear=(readings.time - START).dt.days / 100).to_csv(tmp_path / "r.csv", index=False)
    log.to_csv(tmp_path / "e.csv", index=False)
    program = f"""{without("torch")}from wearline.cli import main
for words in ("train --out a", "train --fails-at wear>3 --out b", "backtest --events e.csv --out c.html"):
    main([*words.split(), "--readings", "r.csv"], standalone_mode=False)"""
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert [wearline.load(tmp_path / name).manifest.family for name in "ab"] == ["normal", "path"]
    assert "failures warned of" in (tmp_path / "c.html").read_text()
    output = " ".join(done.stdout.split())
    assert "too short to have seen the seasons" in output
    assert "only ever go one way: wear" in output and "--fails-at" in output


def test_two_failures_give_normal_behaviour_without_their_symptoms(failing):
    model = wearline.train(*failing, conditions=["load"])
    layout = model.manifest.layout
    assert model.manifest.family == "normal"
    assert "needs at least 3 failures, and this history has 2 of main" in said(model)
    assert layout.signals[layout.names.index("vibration")].band < 1


def test_failures_that_no_sensor_foretells_give_age_and_still_the_normal_behaviour():
    random = np.random.default_rng(0)
    readings = healthy_pumps(6, 300, step=24, seed=1, stops=False, seasons=0)
    days = [(f"pump-{n}", d) for n in range(1, 7) for d in (120 * random.weibull(3, 4)).cumsum() if d < 299]
    model = wearline.train(readings, events(*((*row, "failed") for row in days)), conditions=["load"])
    assert (model.manifest.family, len(model.manifest.layout.watched)) == ("weibull", 4)

    young = healthy_pumps(1, 60, step=24, seed=2, stops=False, seasons=0)
    lenient = {"planned_cost": 1, "failure_cost": 1.01}  # so that its age calls for nothing
    replayed = wearline.replay(model, shifted(young, "vibration", 8, since=40), **lenient)
    assert replayed.alerts.kind.tolist() == ["changed"]
    assert set(replayed.forecasts.action) == {"run"} and replayed.forecasts.remaining_median.notna().all()
    # A watched sensor that breaks is told of. One that the stream never had is not needed.
    frozen = young.assign(current=young.current.mask(young.time > day(30), 40.0))
    assert wearline.replay(model, frozen, **lenient).alerts.kind.tolist() == ["sensor"]
    assert wearline.replay(model, young.drop(columns="current"), **lenient).alerts.empty


def test_warm_up_is_left_out():
    model = wearline.train(healthy_pumps(6, 90, step=2, seed=1, seasons=0), conditions=["load"])
    layout = model.manifest.layout
    assert 5 < layout.normal.warm_up < 30
    assert "left out as warm-up" in said(model)
    # From day 30 this pump starts from cold every other day.
    pump = healthy_pumps(1, 60, step=2, seed=2, stops=False, seasons=0)
    hour, later = (pump.time - START) / pd.Timedelta(hours=1) % 48, pump.time >= day(30)
    pump.loc[later & (hour < 8), "load"] = 0
    pump["temperature"] -= later * 25 * np.exp(-np.maximum(hour - 6, 0) / 5)
    impatient = replace(layout, normal=replace(layout.normal, warm_up=0))
    assert Rig(model.bundle.model).send(*items(pump)).story() == []
    assert ("changed", "firing") in Rig(replace(model.bundle.model, layout=impatient)).send(
        *items(pump)
    ).story()


def test_a_fan_that_switches_by_itself_is_not_taken_for_the_machine():
    readings = healthy_pumps(2, 60, step=12, stops=False)
    fan = 3.0 * (readings.time.dt.day % 4 > 0) + np.random.default_rng(0).random(len(readings)) / 20
    assert wearline.train(readings.assign(fan=fan)).manifest.layout.running is None


def test_a_signal_that_never_moved_may_flicker_in_its_last_digit():
    readings = healthy_pumps(2, 60, step=12, stops=False)[["machine", "time"]].assign(level=50.0)
    model = wearline.train(readings)
    assert wearline.replay(model, shifted(readings, "level", 0.1, since=40)).alerts.empty
    assert wearline.replay(model, shifted(readings, "level", 5, since=40)).alerts.kind.tolist() == ["changed"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [(2, "no machine has two readings"), (20, "no life has 20 healthy values")],
)
def test_too_short_a_history_is_refused(tmp_path, rows, message):
    healthy_pumps(2, 30, stops=False)[:rows].to_csv(tmp_path / "r.csv", index=False)
    assert message in refusal("train", "--readings", tmp_path / "r.csv", "--out", tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_backtest_counts_the_failures_warned_of_and_what_chance_would_give(failing, tmp_path):
    for name, table in zip("re", failing, strict=True):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    files = ("--readings", tmp_path / "r.csv", "--events", tmp_path / "e.csv")
    changed = json.loads(run("backtest", *files, "--conditions", "load", "--json"))["changed"]
    assert (changed["failures"], changed["warned"], changed["alerts"]) == (3, 2, 2)
    assert changed["warning_time"]["median"] == pytest.approx(8.5 * 24, abs=24)
    assert changed["warned_by_chance"] == pytest.approx(2 * 8.5 / 200, rel=0.15)
    assert changed["alerts_per_machine_year"] == pytest.approx(2 / (4 * 200 / 365), rel=0.05)
    assert changed["p_value"] < 0.01


def test_a_backtest_from_a_date_or_of_a_given_model_scores_only_what_it_should(failing):
    readings, log = failing
    split = day(120).date()
    later = wearline.backtest(readings, log, conditions=["load"], split=split).to_dict()["changed"]
    assert (later["failures"], later["warned"], later["alerts"]) == (2, 1, 1)
    model = wearline.train(readings[readings.time < day(70)], conditions=["load"])
    assert wearline.backtest(readings, log, model=model).to_dict()["changed"]["warned"] == 2
    assert "no failure to hold" in said(wearline.backtest(readings, model=model))
    with pytest.raises(wearline.WearlineError, match="compared with a model of remaining life"):
        wearline.backtest(readings, log, rule="vibration > 4")


def test_an_alert_that_is_always_open_is_no_better_than_chance(failing):
    readings = shifted(failing[0], "current", 10, since=40, machine="pump-4")
    model = wearline.train(readings[readings.time < day(40)], conditions=["load"])
    report = wearline.backtest(readings, events(("pump-4", 190.1, "failed")), model=model)
    assert report.to_dict()["changed"]["warned"] == 1
    assert "Chance could explain this" in said(report)

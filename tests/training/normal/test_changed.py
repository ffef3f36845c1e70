"""`changed` alerts, from a bundle that was trained with no events, saved and loaded."""

import numpy as np
import pandas as pd
import pytest

import wearline
from tests.support.healthy import day, events, healthy_pumps, items, said, shifted
from tests.support.rig import Rig

STEP = 12


@pytest.fixture(scope="module")
def trained():
    return wearline.train(healthy_pumps(5, 365, STEP, seed=1), conditions=["load"])


@pytest.fixture(scope="module")
def model(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("normal")
    trained.save(folder)
    return wearline.load(folder)


@pytest.fixture(scope="module")
def pump():
    return healthy_pumps(1, 200, STEP, seed=3, stops=False)


def story(model, readings, log=None):
    alerts = wearline.replay(model, readings, log).alerts
    return list(zip(alerts.kind, alerts.resolution.fillna("firing"), strict=True))


def test_training_says_what_it_learnt_and_how_many_alerts_to_expect(trained):
    assert trained.manifest.layout.watched == ("temperature", "vibration", "current", "pressure")
    assert "Expect under 0.6 alerts for each machine and year" in said(trained)
    assert "stand still unless load > 9" in said(trained)
    assert "seasons" not in said(trained)
    assert trained.manifest.metrics["changed"]["machine_years"] == pytest.approx(5, rel=0.05)


def test_healthy_pumps_with_stops_and_seasons_raise_under_one_alert_a_year(model):
    assert len(story(model, healthy_pumps(8, 365, STEP, seed=2))) < 4


def test_a_change_is_one_case_that_names_its_signal_and_ends_when_the_machine_is_back_to_normal(model, pump):
    run = wearline.replay(model, shifted(pump, "vibration", 1.2, since=100, until=140))
    fired, resolved = run.alerts.itertuples()
    (reason,) = fired.reasons
    assert (fired.kind, resolved.resolution, fired.id) == ("changed", "cleared", resolved.id)
    assert day(100) < fired.time < day(105) and day(140) < resolved.time < day(160)
    assert reason["signal"] == "vibration"
    assert reason["value"] == pytest.approx(pump.vibration[pump.time == fired.time].item() + 1.2, abs=1e-3)
    assert reason["value"] - reason["expected"] == pytest.approx(1.2, abs=0.4)
    assert fired.summary.startswith("Inspect pump-1, which has left its normal behaviour: vibration is ")
    flagged = run.forecasts.time[["changed" in flags for flags in run.forecasts["flags"]]]
    assert (flagged.min(), flagged.max() + pd.Timedelta(hours=STEP)) == (fired.time, resolved.time)
    assert set(run.forecasts.action) == {"unknown"}


def test_a_signal_that_hovers_at_its_limit_does_not_flap(model, pump):
    signal = model.manifest.layout.signals[model.manifest.layout.names.index("current")]
    hovering = shifted(pump, "current", signal.band + signal.slack, since=60)
    assert story(model, hovering) == [("changed", "firing")]


def test_slow_wear_is_not_learnt_as_normal(model, pump):
    worn = pump.assign(vibration=pump.vibration + np.linspace(0, 2, len(pump)))
    assert story(model, worn) == [("changed", "firing")]


@pytest.mark.parametrize(("event", "resolution"), [("inspected", "inspected"), ("replaced", "renewed")])
def test_after_an_inspection_or_a_new_part_the_present_level_is_normal(model, pump, event, resolution):
    twice = shifted(shifted(pump, "vibration", 1.5, since=60), "vibration", 1.5, since=170)
    alerts = wearline.replay(model, twice, events(("pump-1", 80, event))).alerts
    assert alerts.resolution.fillna("firing").tolist() == ["firing", resolution, "firing"]
    assert alerts.time.iloc[-1] > day(170)


def test_routine_inspections_do_not_make_slow_wear_normal(model, pump):
    worn = pump.assign(vibration=pump.vibration + np.linspace(0, 2, len(pump)))
    rounds = events(*(("pump-1", number, "inspected") for number in range(20, 200, 20)))
    assert story(model, worn, rounds)[0] == ("changed", "firing")


@pytest.mark.parametrize(
    ("signal", "by"), [("vibration", 2), ("vibration", 60), ("temperature", 80), ("pressure", -5)]
)
def test_a_sudden_step_is_a_change_and_no_fault_of_the_sensor(model, pump, signal, by):
    """Neither a leap, nor a value far outside training, nor one that another unit would give."""
    assert story(model, shifted(pump, signal, by, since=100)) == [("changed", "firing")]


def test_a_fault_that_makes_a_signal_rough_is_one_case_too(model, pump):
    bursts = np.random.default_rng(0).exponential(4, len(pump)) * (pump.time > day(100))
    told = story(model, pump.assign(vibration=pump.vibration + bursts))
    # Until the case opens, nothing tells it from a sensor that spikes.
    assert told[told.index(("changed", "firing")) + 1 :] in ([], [("sensor", "cleared")])


def test_a_loggers_code_for_no_value_is_no_change(model, pump):
    dead = pump.assign(temperature=pump.temperature.mask(pump.time > day(100), 999.9))
    assert story(model, dead) == [("sensor", "firing")]


def test_spikes_another_duty_and_a_machine_that_always_reads_high_are_no_change(model, pump):
    spiky = pump.assign(vibration=pump.vibration + 10 * (np.arange(len(pump)) % 37 == 36))
    high = pump.assign(vibration=pump.vibration + 4, temperature=pump.temperature + 40)
    lighter = pump
    for signal, slope in (("load", 1), ("current", 0.36), ("vibration", 0.015), ("pressure", -0.024)):
        lighter = shifted(lighter, signal, -15 * slope, since=100)
    fleet = [one.assign(machine=name) for name, one in zip("abc", (spiky, high, lighter), strict=True)]
    assert story(model, pd.concat(fleet)) == []


def test_a_frozen_sensor_and_a_load_beyond_training_are_told_as_such(model, pump):
    frozen = pump.assign(current=pump.current.mask(pump.time > day(100), 40.0))
    assert story(model, frozen) == [("sensor", "firing")]
    assert story(model, shifted(pump, "load", 150, since=100)) == [("sensor", "firing")]


def test_a_faster_stream_is_judged_by_the_same_bands(model):
    fast = shifted(healthy_pumps(1, 60, step=1, seed=4, stops=False), "vibration", 1.2, since=40)
    (fired,) = wearline.replay(model, fast).alerts.itertuples()
    assert day(40) < fired.time < day(44)


@pytest.mark.parametrize("seed", range(3))
def test_batches_and_restarts_change_nothing(model, seed):
    random = np.random.default_rng(seed)
    stream = items(shifted(healthy_pumps(3, 120, STEP, seed=seed), "current", 3, since=40, until=70))
    whole, rig, alerts = Rig(model.bundle.model).send(*stream), Rig(model.bundle.model), []
    for part in np.split(np.arange(len(stream)), np.unique(random.integers(1, len(stream), 12))):
        rig = Rig(model.bundle.model).take_over(rig).send(*(stream[k] for k in part))
        alerts += rig.alerts
    assert [(a.id, a.status, a.reasons) for a in alerts] == [
        (a.id, a.status, a.reasons) for a in whole.alerts
    ]
    assert [a.status for a in alerts] == ["firing", "resolved"]
    for machine in ("pump-1", "pump-2", "pump-3"):
        for name in (name for name in whole.record(machine).dtype.names if name.startswith("normal")):
            np.testing.assert_allclose(rig.record(machine)[name], whole.record(machine)[name], rtol=1e-6)


def test_a_new_model_keeps_each_machines_level_and_its_open_case(model):
    other = wearline.train(healthy_pumps(3, 365, STEP, seed=7), conditions=["load"], follow=model)
    stream = items(shifted(healthy_pumps(2, 160, STEP, seed=5), "vibration", 1.5, since=70, until=120))
    first = Rig(model.bundle.model).send(*stream[:400])
    second = Rig(other.bundle.model).take_over(first).send(*stream[400:])
    (fired,), (resolved,) = first.alerts, second.alerts
    assert (resolved.id, resolved.resolution) == (fired.id, "cleared")
    assert resolved.forecast["time"] > day(120).isoformat()


def test_the_normal_range_follows_the_load_and_holds_a_healthy_machine(model, pump):
    parts, row = Rig(model.bundle.model).send(*items(pump)).place("pump-1")
    values = pump[list(parts.layout.names)].to_numpy()
    low, high = parts.tracker.watcher.normal_range(parts.records[row : row + 1], values)
    load, current = (parts.layout.names.index(name) for name in ("load", "current"))
    assert np.isnan(low[:, load]).all()
    assert np.polyfit(values[:, load], high[:, current], 1)[0] == pytest.approx(0.36, abs=0.02)
    assert np.mean((low < values) & (values < high), axis=0)[current] > 0.9

from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.models import wear_layout, wear_model, wearing
from tests.support.rig import T0, Rig
from wearline.core.events import Event

FIRING, RESOLVED = ("sensor", "firing"), ("sensor", "resolved")


def model(**changes):
    """Leaps must last 8 values, and sensors freeze after 10, as `train` sets them for long histories."""
    signals = tuple(replace(s, repeats=10, **changes.get(s.name, {})) for s in wear_layout().signals)
    return wear_model(wear_layout(signals=signals, life=300.0))


def spoilt(signal, shown, start=20, hours=60, **options):
    """A healthy machine, whose `signal` shows those values from reading `start` on."""
    readings = wearing("m", hours, rate=0, **options)
    for reading, value in zip(readings[start:], shown, strict=False):
        reading.values[signal] = value(reading.values[signal]) if callable(value) else value
    return readings


def drift(rig):
    return abs(rig.record()["averages"][:, 0]).max()


@pytest.mark.parametrize(
    ("value", "fault"),
    [(nan, "missing"), (inf, "bad quality"), (-9999, "out of range"), (0, "out of range"), (60.5, "frozen")],
)
def test_a_lasting_fault_raises_one_sensor_alert_that_names_it_and_ends_with_it(value, fault):
    readings = spoilt("temperature", [value] * 20)
    rig = Rig(model()).send(*readings[:40])
    assert rig.story() == [FIRING]
    assert f"temperature is {fault}" in rig.alerts[0].summary
    assert "sensor_fault" in rig.forecast()["flags"]
    assert rig.send(*readings[40:]).story() == [FIRING, RESOLVED]
    assert abs(rig.record()["averages"][:, 1]).max() < 1


@pytest.mark.parametrize("value", [nan, inf, -9999, 500])
def test_a_brief_fault_raises_nothing(value):
    rig = Rig(model()).send(*spoilt("vibration", [value] * 4, hours=24))
    assert (rig.story(), drift(rig)) == ([], pytest.approx(0, abs=1e-5))


@given(st.lists(st.floats(5, 500), min_size=1, max_size=7), st.sampled_from(["vibration", "load"]))
def test_a_burst_of_spikes_never_reaches_the_averages(sizes, signal):
    readings = spoilt(signal, [lambda true, size=size: true + size for size in sizes], hours=20 + len(sizes))
    rig = Rig(model()).send(*readings)
    assert drift(rig) == pytest.approx(0, abs=1e-5)
    assert "held_back" in rig.forecast()["flags"]
    assert rig.story() == [FIRING] * (len(sizes) >= 5)


def test_a_long_burst_that_keeps_falling_back_is_still_no_wear():
    rig = Rig(model()).send(*spoilt("vibration", [90.0, 50.0, 95.0, 60.0, 80.0, 40.0] * 2, hours=32))
    assert (rig.story(), drift(rig)) == ([FIRING], pytest.approx(0, abs=1e-5))


def test_erratic_wear_is_believed_in_the_end():
    rig = Rig(model()).send(*spoilt("vibration", [20.0, 12.0] * 12, hours=44))
    assert ("replace", "firing") in rig.story()


def test_the_way_back_from_spikes_that_crept_in_is_no_leap():
    rig = Rig(model()).send(*spoilt("vibration", [lambda true: true + 3, lambda true: true + 6], hours=23))
    assert rig.record()["level"][0] == pytest.approx(0, abs=1e-5)


def test_a_spike_in_the_load_skews_no_sensor_even_by_less_than_a_leap():
    layout = model().layout
    vibration, temperature, load = layout.signals
    signals = (vibration, replace(temperature, reference=(60.0, 0.5)), load)
    readings = wearing("m", 24, rate=0)
    for reading in readings:
        reading.values["temperature"] = 60 + 0.5 * (reading.values["load"] - 1)
    for reading in readings[20:]:
        reading.values["load"] += 5
    rig = Rig(wear_model(replace(layout, signals=signals))).send(*readings)
    assert abs(rig.record()["averages"][:, :2]).max() < 1e-4


def test_a_sensor_stuck_at_its_rail_is_a_sensor_fault_and_not_wear():
    rig = Rig(model()).send(*spoilt("vibration", [25.0] * 40))
    assert (rig.story(), drift(rig)) == ([FIRING], pytest.approx(0, abs=1e-5))


@pytest.mark.parametrize("signal", ["vibration", "load"])
def test_a_frozen_signal_makes_no_drift_as_the_load_moves(signal):
    last = wearing("m", 20, rate=0)[-1].values[signal]
    readings = spoilt(signal, [last] * 40)
    rig = Rig(model(vibration={"jump": 1})).send(*readings[:28])  # so that following the load is no noise
    assert drift(rig) == pytest.approx(0, abs=1e-5)
    assert rig.send(*readings[28:]).story() == [FIRING]


def test_a_missing_load_makes_little_drift():
    rig = Rig(model()).send(*spoilt("load", [nan] * 4, start=22, hours=26))
    first_error = 3 * abs(wearing("m", 23)[-1].values["load"] - wearing("m", 22)[-1].values["load"])
    assert drift(rig) <= first_error


@pytest.mark.parametrize("start", [0, 1])
def test_a_spike_among_the_first_values_stays_out_of_the_baseline(start):
    rig = Rig(model()).send(*spoilt("vibration", [50], start=start))
    assert rig.record()["baseline"][0] == pytest.approx(0, abs=0.01)


def test_a_wild_first_value_is_missing_until_it_has_lasted():
    readings = spoilt("vibration", [lambda true: true + 300] * 60, start=0)
    rig = Rig(model()).send(*readings[:7])
    assert "missing_signal" in rig.forecast()["flags"]
    assert rig.send(*readings[7:]).record()["baseline"][0] == pytest.approx(300)


def test_a_machine_unlike_the_others_is_scored_from_its_first_reading():
    readings = spoilt("vibration", [lambda true: true + 30] * 60, start=0)
    rig = Rig(model()).send(readings[0])
    assert (rig.forecast()["action"], rig.record()["baseline"][0]) == ("run", pytest.approx(30))
    assert rig.send(*readings[1:]).story() == []


def test_a_new_part_is_not_a_leap_from_the_worn_one():
    rig = Rig(model()).send(*wearing("m", 95), Event("m", "replaced", meter=95))
    rig.send(*wearing("m", 1, start=95, installed=95))
    assert rig.record()["exposure"][0] == 1


@pytest.mark.parametrize(
    ("rises", "within"),
    [([2, 5, 8, 11, 14, 17], 6), ([1, 2, 4, 7, 10, 14, 20, 29], 7)],
    ids=["ramp", "runaway"],
)
def test_fast_real_wear_raises_replace_and_no_sensor_alert(rises, within):
    readings = spoilt("vibration", [lambda true, rise=rise: true + rise for rise in rises])
    story = Rig(model()).send(*readings[: 20 + within]).story()
    assert story[-1] == ("replace", "firing")
    assert FIRING not in story


@pytest.mark.parametrize("rises", [[30] * 20, range(10, 200, 10)], ids=["step", "steep ramp"])
def test_wear_that_leaps_asks_for_a_look_while_it_is_doubted_and_then_raises_replace(rises):
    readings = spoilt("vibration", [lambda true, rise=rise: true + rise for rise in rises])
    assert Rig(model()).send(*readings[:28]).story() == [FIRING, ("replace", "firing")]


def test_a_short_life_waits_only_three_values():
    readings = spoilt("vibration", [lambda true: true + 30] * 3, hours=23)
    assert Rig(wear_model()).send(*readings).story() == [("replace", "firing")]


def test_a_sensor_fault_does_not_resolve_replace():
    readings = wearing("m", 130)
    for reading in readings[100:]:
        reading.values.update(vibration=inf, temperature=inf)
    rig = Rig(model()).send(*readings)
    assert (rig.story()[-2:], rig.forecast()["action"]) == ([("replace", "firing"), FIRING], "replace")


def test_a_fast_stream_that_repeats_its_values_is_not_frozen():
    readings = wearing("m", 30, step=0.05, time=T0)
    for reading in readings:
        reading.values["temperature"] = round(reading.values["temperature"])
    assert Rig(model()).send(*readings).story() == []


@pytest.mark.parametrize(("seed", "size"), list(enumerate([1, 2, 3, 5, 7, 11, 17, 40])))
def test_screening_does_not_depend_on_batch_boundaries(seed, size):
    random = np.random.default_rng(seed)
    readings = [r for trio in zip(*(wearing(name, 30) for name in "abc"), strict=True) for r in trio]
    for start in random.integers(0, len(readings), 12):
        signal = random.choice(["vibration", "temperature", "load"])
        value, scatter = random.choice([nan, inf, 0, 20, 90]), random.integers(2)
        for reading in readings[start : start + 3 * random.integers(1, 12) : 3]:
            reading.values[signal] = float(value + scatter * random.random())
    whole, cut = Rig(model()).send(*readings), Rig(model())
    for start in range(0, len(readings), size):
        cut.send(*readings[start : start + size])
    for name in "abc":
        for field in ("averages", "exposure", "baseline", "level", "strikes", "held", "absent"):
            np.testing.assert_allclose(cut.record(name)[field], whole.record(name)[field], atol=1e-9)

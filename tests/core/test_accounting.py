"""Whatever is held back or rejected is flagged at once, and alerts if it lasts."""

from dataclasses import replace

import pytest

from tests.support.models import wear_layout, wear_model, wearing
from tests.support.rig import HOUR, T0, Rig
from wearline.core.events import Batch, Event

SENSOR = ("sensor", "firing")


def model():
    """As `train` sets it: hourly values, with the range that it saw."""
    seen = {"vibration": (0.5, 14.0), "temperature": (58.0, 62.0), "load": (0.5, 1.5)}
    signals = tuple(
        replace(s, repeats=10, patience=10, seen_low=seen[s.name][0], seen_high=seen[s.name][1])
        for s in wear_layout().signals
    )
    return wear_model(wear_layout(signals=signals, life=300.0))


def healthy_then(minutes, count, change):
    """A rig that has seen 20 healthy hours, and so many changed readings that come after."""
    readings = wearing("m", count * minutes / 60, start=20, step=minutes / 60, time=T0, rate=0)
    for number, reading in enumerate(readings):
        reading.values = change(reading.values, number)
    return Rig(model()).send(*wearing("m", 20, step=minutes / 60, time=T0, rate=0)), readings


def test_seven_wild_readings_are_flagged_at_the_first_and_no_run_from_the_second():
    rig, readings = healthy_then(
        60, 7, lambda values, k: values | {"vibration": 45 + k, "temperature": 90 + k}
    )
    assert "held_back" in rig.send(readings[0]).forecast()["flags"]
    assert [rig.send(reading).forecast()["action"] for reading in readings[1:]] == ["unknown"] * 6
    assert rig.story() == [SENSOR]
    assert rig.alerts[0].faults == {"vibration": "leaping", "temperature": "leaping"}


@pytest.mark.parametrize(
    ("minutes", "change", "within"),
    [
        (1, lambda values, k: values | {"vibration": 2000.0 + k}, 10),
        (5, lambda values, k: values | {"vibration": 25.0}, 30),
        (5, lambda values, k: {}, 70),
    ],
    ids=["out of range", "pinned", "no values"],
)
def test_a_stream_that_is_sent_more_often_is_judged_sooner(minutes, change, within):
    rig, readings = healthy_then(minutes, within // minutes, change)
    assert (rig.send(*readings).story(), rig.forecast()["action"]) == ([SENSOR], "unknown")


def test_another_unit_gives_unknown_and_no_replace_outlives_it():
    readings = wearing("m", 60, time=T0, rate=0)
    for reading in readings[:30]:
        reading.values["temperature"] = 1.8 * reading.values["temperature"] + 32
    rig = Rig(model())
    assert {rig.send(reading).forecast()["action"] for reading in readings[:30]} == {"unknown"}
    assert "another unit" in rig.alerts[0].summary
    assert rig.send(*readings[30:]).story() == [SENSOR, ("sensor", "resolved")]
    assert rig.forecast()["action"] == "run"


def test_wear_beyond_the_range_of_training_is_still_wear():
    rig = Rig(model()).send(*wearing("m", 60, time=T0, rate=1.0))
    assert rig.forecast()["action"] == "replace"
    assert SENSOR not in rig.story()
    assert rig.record()["level"][0] == pytest.approx(60)


def test_a_feed_with_no_meter_after_a_metered_history_still_wears_out():
    history, live = wearing("m", 20, time=T0), wearing("m", 80, start=20, time=T0)
    rig = Rig(model()).send(Event("m", "installed", T0, 0), *history)
    rig.send(*(replace(reading, meter=float("nan")) for reading in live))
    assert (rig.age(), rig.forecast()["action"]) == (pytest.approx(100), "replace")


@pytest.mark.parametrize("known", [True, False])
def test_a_machine_whose_readings_are_all_rejected_raises_an_alert_that_says_why(known):
    rig, why = Rig(model()), {"m": "its clock is 10 minutes ahead of the worker's"}
    if known:
        rig.send(*wearing("m", 5, time=T0), now=T0 + 5 * HOUR)
    for minute in range(12):
        now = T0 + 6 * HOUR + 60 * minute
        rig.engine.step(Batch.of([], rig.fleet.signals, why), now)
        assert not known or "rejected" in rig.forecast()["flags"]
        rig.tick(now)
    assert (rig.story(), rig.forecast()["action"]) == ([("silent", "firing")], "unknown")
    assert why["m"] in rig.alerts[0].summary

import time
from math import isnan, nan

import numpy as np
import pytest

from tests.support.models import wear_model, wearing
from tests.support.plant import Plant
from tests.support.rig import T0, Rig
from wearline.core.events import BAD, Batch, Event, Reading
from wearline.formats.wearline import encode


def send(payload, **how):
    return Plant().send("wearline/in/m", payload, **how)


@pytest.mark.parametrize("vibration", [b"NaN", b"1e999", b"-Infinity", b'"n/a"', b"[1]", b"1" + b"0" * 400])
@pytest.mark.parametrize("end", [b"", b"\0"])
def test_a_bad_value_is_counted_and_the_others_are_used(vibration, end):
    payload = b'{"machine":"m","meter":6,"values":{"vibration":%b,"temperature":61,"load":1}}' % vibration
    rig = Rig(wear_model()).send(*wearing("m", 5))
    items = send(payload + end).items
    outcome = rig.engine.step(Batch.of(items, rig.fleet.signals))
    assert (outcome.readings["applied"], outcome.unusable_values) == (1, 1)
    assert rig.record()["last"][1] == 61
    assert np.isfinite(rig.record()["averages"]).all()


@pytest.mark.parametrize(
    "stamp",
    [
        1767225600,
        1767225600000,
        1767225600000000,
        1767225600000000000,
        "1767225600",
        "2026-01-01T00:00:00Z",
        "2026-01-01t00:00:00.0000000z",
        "2026-01-01 01:00:00+01:00",
    ],
)
@pytest.mark.parametrize("value", [1, "1"], ids=["tidy", "untidy"])
def test_every_spelling_of_a_time_means_the_same(stamp, value):
    assert send({"machine": "m", "time": stamp, "values": {"x": value}}).readings[0].time == T0


def test_readings_with_no_time_or_meter_get_rising_times_of_receipt():
    first, second = send([{"machine": "m", "values": {"x": 1}}] * 2).readings
    assert time.time() - 60 < first.time < second.time < time.time() + 60


def test_a_retained_reading_needs_a_time_or_meter():
    assert "retained" in send({"machine": "m", "values": {"x": 1}}, retained=True).reason
    assert isnan(send({"machine": "m", "meter": 3, "values": {"x": 1}}, retained=True).readings[0].time)


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"\xff\xfe", "not JSON"),
        (b"", "not JSON"),
        (5, "expected a JSON object"),
        ({"values": {"x": 1}}, "`machine` is missing"),
        ({"machine": "a\nb", "values": {"x": 1}}, "control character"),
        ({"machine": "m"}, "no `values`"),
        ({"machine": "m", "values": [1]}, "must be an object"),
        ({"machine": "m", "meter": -1, "values": {}}, "0 or more"),
        ({"machine": "m", "time": "2026-01-01T00:00:00", "values": {}}, "has no zone"),
        ({"machine": "m", "time": "yesterday", "values": {}}, "neither RFC 3339"),
        ({"machine": "m", "time": 9e10, "values": {"x": 1}}, "in the future"),
        ({"machine": "m", "event": "replaced"}, "needs a `time` or `meter`"),
        ({"machine": "m", "event": "installed", "time": "0001-01-01T00:00:00Z"}, "before 1800"),
        ({"machine": "m", "meter": 1, "event": "repaired"}, "`event` must be"),
        ({"machine": "m", "attributes": {"a": [1]}}, "finite number or short text"),
    ],
)
def test_a_bad_message_is_rejected_with_its_cause(payload, reason):
    assert reason in send(payload).reason


def test_one_bad_item_costs_only_itself():
    plant = send([{"machine": "a", "meter": 1}, {"meter": 1}, {"machine": 7, "meter": 2}])
    assert [reading.machine for reading in plant.readings] == ["a", "7"]
    assert plant.rejected == ["item 2: `machine` is missing"]


@pytest.mark.parametrize(("kind", "order"), [("failed", [Reading, Event]), ("Installed", [Event, Reading])])
def test_values_sent_with_an_event_belong_to_the_right_life(kind, order):
    assert [*map(type, send({"machine": "m", "meter": 5, "event": kind, "values": {"x": 1}}).items)] == order


def test_encoding_keeps_everything():
    items = [
        Reading('Pümpe "7"', T0 + 0.25, 3.5, {"x": 1.5, "y": BAD}, steady=True),
        Event("m", "replaced", T0, 3.0, "seal", {"maker": "A", "size": 2.0}),
        Event("m", "retracted", nan, 3.0),
        Event("m", "described", attributes={"a": "b"}),
        Event("m", "offline"),
    ]
    assert repr(send(encode(items)).items) == repr(items)

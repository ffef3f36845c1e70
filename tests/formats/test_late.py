"""Readings that a gateway sends late, or newest first, reach the engine and count."""

import pytest

from tests.support.models import wear_model, wearing
from tests.support.plant import Plant
from tests.support.rig import T0, Rig
from wearline.formats.sparkplug_schema import DOUBLE, Payload

LIFE = wearing("P1", 105, time=T0)
EARLY, BUFFERED, LIVE = LIFE[:70], LIFE[70:-1], LIFE[-1:]


def fields(reading):
    return reading.values | {"meter": reading.meter}


def sparkplug(readings):
    payload = Payload(timestamp=int(LIFE[-1].time * 1000))
    for reading in readings:
        stamp, late = int(reading.time * 1000), reading in BUFFERED
        for name, value in fields(reading).items():
            payload.metrics.add(
                name=name.encode(), datatype=DOUBLE, double_value=value, timestamp=stamp, is_historical=late
            )
    return payload.SerializeToString()


ENCODERS = {
    "wearline": lambda rs: [
        {"machine": "P1", "time": r.time, "meter": r.meter, "values": r.values} for r in rs
    ],
    "json": lambda rs: [{"machine": "P1", "time": r.time} | fields(r) for r in rs],
    "thingsboard": lambda rs: {"P1": [{"ts": r.time * 1000, "values": fields(r)} for r in rs]},
    "telegraf": lambda rs: [
        {"tags": {"machine": "P1"}, "timestamp": r.time, "fields": fields(r)} for r in rs
    ],
    "opcua": lambda rs: [{"Timestamp": r.time, "Payload": {"machine": "P1"} | fields(r)} for r in rs],
    "sparkplug": sparkplug,
}
TOPICS = {"sparkplug": "spBv1.0/plant/DDATA/edge/P1", "thingsboard": "v1/gateway/telemetry"}


@pytest.mark.parametrize("kind", ENCODERS)
@pytest.mark.parametrize(
    "messages",
    [[EARLY, LIVE, BUFFERED], [EARLY, LIVE, BUFFERED[::-1]], [LIFE[::-1]]],
    ids=["a buffer after a live reading", "a buffer, newest first", "all newest first"],
)
def test_the_order_of_arrival_does_not_change_the_action(kind, messages):
    topic, rig = TOPICS.get(kind, "plant"), Rig(wear_model())
    plant = Plant(topic=topic, format=kind, **({"machine": "machine"} if kind == "opcua" else {}))
    for readings in messages:
        rig.send(*plant.send(topic, ENCODERS[kind](readings)).items)
        assert not plant.rejected
    found, ordered = rig.forecast("P1"), Rig(wear_model()).send(*LIFE).forecast("P1")
    assert rig.readings["applied"] == len(LIFE)
    assert found["action"] == ordered["action"] == "replace"
    assert found["remaining_median"] == pytest.approx(ordered["remaining_median"], rel=0.1)

    for readings in messages:
        rig.send(*plant.send(topic, ENCODERS[kind](readings)).items)
    assert rig.forecast("P1") == found

import random
import time
from itertools import permutations
from math import isnan, nan

import pytest

from tests.support.models import wear_model, wearing
from tests.support.plant import Plant
from tests.support.rig import HOUR, T0, Rig
from wearline.core.events import BAD, Event
from wearline.formats.tags import Tag
from wearline.formats.wearline import encode
from wearline.mqtt import router


def plant(**settings):
    return Plant(**{"topic": "plant/{machine}/{signal}", "format": "value"} | settings)


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (b"2.1", 2.1),
        (b" 2.1\r\n", 2.1),
        (b"2.1\0", 2.1),
        (b'"2.1"', 2.1),
        (b"+.5e1", 5),
        (b"007", 7),
        (b"true", 1),
        (b"OFF", 0),
        (b"nan", BAD),
        (b"1e999", BAD),
        (b'{"value": 2.1, "unit": "mm/s"}', 2.1),
    ],
)
def test_a_value_is_read_as_devices_write_it(body, value):
    assert plant().send("plant/P1/vib", body).values == [("P1", {"vib": value})]


def test_text_is_a_bad_value_of_a_signal_but_makes_no_machine_of_a_status():
    site = plant()
    assert "`ignore`" in site.send("plant/gateway/status", b"online").reason
    assert "not a number" in site.send("plant/P1/vib", b"2,1").reason
    site.send("plant/P1/vib", 2.1)
    assert site.send("plant/P1/vib", b"Shutdown").values == [("P1", {"vib": BAD})]


@pytest.mark.parametrize("ignore", ["status", "plant/gateway/*"])
def test_names_and_topics_can_be_ignored(ignore):
    assert plant(ignore=(ignore,)).send("plant/gateway/status", {"up": [1]}).values == []


def test_a_retained_value_counts_only_where_the_plant_publishes_changes():
    assert "retained" in plant().send("plant/P1/vib", 2.1, retained=True).reason
    assert plant().send("plant/P1/vib", b"", retained=True).values == []
    assert plant(steady=True).send("plant/P1/vib", 2.1, retained=True).readings[0].steady
    (reading,) = plant().send("plant/P1/meter", 80, retained=True).readings
    assert reading.meter == 80
    assert isnan(reading.time)


def test_the_meter_signals_and_attributes_take_the_plants_names():
    site = plant(meter="hours", signals={"vibration": "vib"}, attributes=("maker",))
    bodies = {"hours": b"5", "vib": b"2", "meter": b"9", "vibration": b"9", "maker": b"Acme"}
    site.batch([(f"plant/P1/{name}", body, False) for name, body in bodies.items()])
    assert site.values == [("P1", {"vibration": 2, "meter": 5})]
    assert [(event.kind, event.attributes) for event in site.events] == [("described", {"maker": "Acme"})]
    assert site.send("plant/P1/maker", b"Acme").items == []


def test_a_bad_meter_is_rejected_alone():
    site = plant().batch([("plant/P1/meter", b"-1", False), ("plant/P1/vib", b"2", False)])
    assert [(isnan(r.meter), r.values) for r in site.readings] == [(True, {"vib": 2})]
    assert "meter" in site.rejected[0]


@pytest.mark.parametrize(
    ("settings", "topic", "expected"),
    [
        ({"topic": "plant/{machine}/#"}, "plant/P1/motor/temp", ("P1", {"motor/temp": 1})),
        ({"topic": "+/pump-{machine}/{signal}"}, "a/pump-7/x", ("7", {"x": 1})),
        ({"topic": "{line}/{unit}/+", "machine": "{line}-{unit}"}, "A/7/x", ("A-7", {"x": 1})),
        ({"topic": "fan/rpm", "machine_name": "fan-1"}, "fan/rpm", ("fan-1", {"rpm": 1})),
        ({"topic": "plc/+", "names": "{machine}_{signal}"}, "plc/P1_oil_temp", ("P1", {"oil_temp": 1})),
        ({}, "plant/a%2Fb%23%2B/100%", ("a/b#+", {"100%": 1})),
    ],
)
def test_patterns_name_the_machine_and_signal(settings, topic, expected):
    assert plant(**settings).send(topic, 1).values == [expected]


def test_the_tag_table_maps_scales_and_leaves_the_rest_out():
    tags = {"plc/1/TT101": Tag("P1", "temp", 0.1, -40), "HRS": Tag("P1", "meter", 1 / 60)}
    site = plant(topic="plc/#", tags=tags)
    site.batch([("plc/1/TT101", b"1000", False), ("plc/HRS", b"120", False), ("plc/1/other", b"x", False)])
    assert site.values == [("P1", {"temp": 60, "meter": 2})]


def apart(items, order):
    for item in items:
        if isinstance(item, Event):
            yield "wearline/in/m", encode([item]), False
        else:
            values = item.values | {"meter": item.meter}
            yield from ((f"plant/m/{name}", str(values[name]).encode(), False) for name in order())


NAMES = ("vibration", "temperature", "load", "meter")
LIVES = [
    *wearing("m", 12),
    Event("m", "replaced", nan, 12),
    *wearing("m", 18, start=12, installed=12, rate=0.3),
]


def trace(items):
    """The forecast after each item."""
    rig, fields = Rig(wear_model()), ("age", "remaining_mean", "hazard", "flags")
    return [[rig.send(item).forecast()[name] for name in fields] for item in items]


def test_values_in_any_order_give_the_forecasts_of_whole_readings():
    whole = trace(LIVES)
    for order in list(permutations(NAMES))[::5]:
        assert trace(plant().batch(list(apart(LIVES, lambda order=order: order))).items) == whole


def test_neither_batch_boundaries_nor_restarts_nor_a_changing_order_alter_the_forecasts():
    chance, site, items = random.Random(1), plant(), []
    for message in apart(LIVES, lambda: chance.sample(NAMES, 4)):
        items += site.batch([message], flush=False).items
        if chance.random() < 0.2:
            site.restart()
    items += site.batch([]).items
    assert trace(items) == trace(LIVES)
    assert not any(key.startswith(b"round") for key in site.memory)


def test_values_scored_as_they_come_would_give_other_forecasts():
    items = plant(gather=0).batch(list(apart(LIVES, lambda: NAMES))).items
    assert trace(items)[-1] != trace(LIVES)[-1]


def test_timed_values_join_only_those_of_their_own_moment():
    site = plant()
    sent = [("a", T0), ("b", T0 + 0.01), ("c", T0 + HOUR), ("a", T0 + HOUR)]
    site.batch([(f"plant/m/{name}", b'{"value": 1, "ts": %f}' % at, False) for name, at in sent])
    assert [(r.time, set(r.values)) for r in site.readings] == [
        (T0 + 0.01, {"a", "b"}),
        (T0 + HOUR, {"a", "c"}),
    ]


def test_a_lone_value_goes_on_after_a_pause_but_a_stalled_worker_is_no_pause(monkeypatch):
    site, now = plant(), [time.monotonic()]
    monkeypatch.setattr(router.time, "monotonic", lambda: now[0])
    timer = site.router.ticking(
        lambda messages, _: site.take(site.router.decode(messages)), lambda since: 2.0
    )
    site.send("plant/P1/vib", 2.1, flush=False)
    now[0] += 60
    assert timer(0) == 0.25
    assert not site.items
    for _ in range(3):
        now[0] += 0.3
        wait = timer(0)
    assert (site.values, wait) == ([("P1", {"vib": 2.1})], 2.0)


def test_once_a_machines_signals_are_known_its_readings_do_not_wait():
    site = plant()
    messages = list(apart(wearing("m", 2), lambda: NAMES))
    assert len(site.batch(messages, flush=False).readings) == 2


def test_attributes_that_come_apart_or_retained_are_told_together():
    site = plant(attributes=("kind", "size")).send("plant/P1/kind", b"pump", retained=True)
    site.send("plant/P1/size", b"3", retained=True)
    assert ([event.attributes for event in site.items], site.rejected) == ([{"kind": "pump", "size": 3}], [])


@pytest.mark.parametrize(
    ("fields", "settings", "value"),
    [
        ({"quality": "Bad"}, {}, BAD),
        ({"quality": 0}, {}, BAD),
        ({"quality": 192}, {}, 2.1),
        ({"quality": 0}, {"good_quality": (0,)}, 2.1),
        ({"q": False}, {"quality": "q"}, BAD),
    ],
)
def test_a_value_keeps_its_quality_and_its_time(fields, settings, value):
    site = plant(**settings).send("plant/P1/vib", {"value": 2.1, "timestamp_ms": T0 * 1000} | fields)
    assert (site.values, site.readings[0].time) == ([("P1", {"vib": value})], T0)

import pytest

from tests.support.plant import Plant
from tests.support.rig import DAY, T0
from wearline.core.events import BAD, Event
from wearline.formats import items
from wearline.formats.tags import Tag


def send(payload, on="plant", **settings):
    return Plant(**{"topic": "plant", "format": "json"} | settings).send(on, payload)


def test_a_flat_object_needs_no_paths():
    plant = send({"Timestamp": T0, "vib": "2.1", "state": "ok"}, "plant/P1", topic="plant/{machine}")
    assert (plant.values, plant.readings[0].time) == ([("P1", {"vib": 2.1})], T0)


def test_paths_reach_into_objects_and_arrays():
    payload = {"dev": {"id": 7, "h": 80}, "at": [T0], "d": {"axes": [1, 2], "wave": [0] * 500, "t": 61}}
    signals = {"x": "d.axes.0", "temp": "$.d.t"}
    plant = send(payload, machine="dev.id", time="at.0", meter="dev.h", signals=signals)
    assert plant.values == [("7", {"x": 1, "d.axes.1": 2, "d.t": 61, "temp": 61, "meter": 80})]
    assert plant.readings[0].time == T0


def test_a_list_of_tags_with_quality():
    rows = [
        ("Line.P1.vib", 2.1, True),
        ("Line.P1.temp", 0, False),
        ("Line.P2.vib", 3, True),
        ("Uptime", 1, True),
    ]
    payload = {"timestamp": T0 * 1000, "values": [{"id": tag, "v": v, "q": q} for tag, v, q in rows]}
    plant = send(payload, items="values", signal="id", value="v", quality="q", names="*.{machine}.{signal}")
    assert plant.values == [("P1", {"vib": 2.1, "temp": BAD}), ("P2", {"vib": 3})]
    assert {reading.time for reading in plant.readings} == {T0}


@pytest.mark.parametrize(
    ("quality", "good", "value"),
    [
        ("Good", (), 1),
        (192, (), 1),
        (192.0, (), 1),
        (0, (), BAD),
        ("uncertain", (), BAD),
        (0, (0,), 1),
        (192, (0,), BAD),
    ],
)
def test_quality(quality, good, value):
    plant = send({"machine": "m", "x": 1, "q": quality}, quality="q", good_quality=good)
    assert plant.values == [("m", {"x": value})]


def test_one_message_may_hold_the_tags_of_many_machines():
    tags = {"A.V": Tag("P1", "vib"), "B.V": Tag("P2", "vib", 2)}
    assert send({"A": {"V": 1}, "B.V": 2, "C": 3}, tags=tags).values == [
        ("P1", {"vib": 1}),
        ("P2", {"vib": 4}),
    ]


@pytest.mark.parametrize(
    ("payload", "settings", "reason"),
    [
        ({"x": 1}, {}, "nothing names its machine"),
        ({"x": 1}, {"machine": "id"}, "lacks `id`"),
        ({"machine": "m", "x": 1}, {"time": "at"}, "no `at`"),
        ({"machine": "m", "x": 1}, {"values": "data"}, "no `data`"),
        ({"machine": "m", "x": 1}, {"value": "v"}, "no `v`"),
        ({"machine": "m", "x": 1, "time": "2026-01-01 00:00"}, {}, "`timezone`"),
        ({"machine": "m", "x": 1, "ts": 86_400_000}, {}, "`receipt_time = true`"),
        ({"machine": "m"}, {}, "no values"),
    ],
)
def test_a_message_that_does_not_fit_the_settings_says_which(payload, settings, reason):
    assert reason in send(payload, **settings).reason


def test_a_wrong_device_clock_can_be_disregarded():
    assert send({"machine": "m", "x": 1, "ts": 5}, receipt_time=True).readings[0].time > T0 - 1000 * DAY


@pytest.mark.parametrize("moment", [1761438600, 1761442200], ids=["summer", "winter"])
def test_a_local_time_in_the_repeated_hour_is_the_one_nearer_to_now(moment, monkeypatch):
    monkeypatch.setattr(items.time, "time", lambda: moment + 2)
    plant = send({"machine": "m", "x": 1, "time": "2025-10-26 02:30:00"}, timezone="Europe/Berlin")
    assert plant.readings[0].time == moment


def test_work_orders_become_events_by_the_plants_codes():
    events = {"replaced": ("PM01",), "failed": ("BD", 9)}
    settings = {"machine": "asset", "time": "done", "event": "type", "events": events, "component": "part"}
    order = {"asset": "P1", "done": T0, "type": 9, "part": "seal", "cost": 120}
    assert repr(send(order, **settings).items) == repr([Event("P1", "failed", T0, component="seal")])
    assert "not among" in send(order | {"type": "INSPECT"}, **settings).reason
    assert "`part` is missing" in send(order | {"part": None}, **settings).reason
    assert "a time or meter" in send({"machine": "m", "e": "replaced"}, event="e").reason

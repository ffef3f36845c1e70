"""Spoilt messages in every format, through to the engine. For a long run, set WEARLINE_FUZZ to a number of examples."""

import json
import os
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.models import wear_model, wearing, weibull
from tests.support.plant import Plant
from tests.support.rig import DAY, T0, Rig
from wearline.core.events import Event
from wearline.core.forecast.policy import Policy
from wearline.core.parts import Component
from wearline.formats.settings import FORMATS, Topic
from wearline.formats.sparkplug_schema import Payload
from wearline.formats.tags import Tag
from wearline.formats.wearline import encode
from wearline.stores.codec import fleet_commit
from wearline_simulators.payloads import Encoder, topics

EXAMPLES = int(os.environ.get("WEARLINE_FUZZ", 0))
fuzz = settings(
    max_examples=EXAMPLES or 25, derandomize=not EXAMPLES, suppress_health_check=list(HealthCheck)
)

WORDS = [
    *(
        "machine",
        "time",
        "meter",
        "values",
        "event",
        "component",
        "attributes",
        "steady",
        "reply",
        "ts",
        "value",
    ),
    *(
        "installed",
        "replaced",
        "failed",
        "retired",
        "retracted",
        "offline",
        "online",
        "main",
        "seal",
        "m",
        "maker",
    ),
    *(
        "vibration",
        "temperature",
        "load",
        "Value",
        "Status",
        "Body",
        "Code",
        "Messages",
        "MessageType",
        "Payload",
    ),
    *(
        "ua-deltaframe",
        "ua-keepalive",
        "SourceTimestamp",
        "metrics",
        "Quality",
        "name",
        "asset",
        "id",
        "0",
        "²",
    ),
    *("", "\0", "\ud800", "x" * 300, "9" * 5000, "nan", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59"),
]
NUMBERS = [
    0,
    -1,
    1,
    2.5,
    61,
    1e-320,
    3e38,
    1e39,
    -1e300,
    1e14,
    9.9e14,
    2**64,
    10**400,
    -1e18,
    T0,
    T0 * 1e3,
    T0 + DAY,
]
PLAIN = st.sampled_from([*WORDS, *NUMBERS, None, True, float("nan")]) | st.floats() | st.text(max_size=3)
JUNK = st.recursive(
    PLAIN,
    lambda x: st.lists(x, max_size=3) | st.dictionaries(st.sampled_from(WORDS), x, max_size=3),
    max_leaves=5,
)
VARIANTS = [
    {},
    {"attributes": ("maker", "load"), "gather": 0, "ignore": ("x*",)},
    {"signals": {"temperature": "name"}, "receipt_time": True},
    {"names": "{machine}r{signal}"},
]
JSON_VARIANTS = [
    {"event": "event", "component": "component", "timezone": "Europe/Berlin"},
    {"values": None, "items": "data", "signal": "{name}.{id}", "quality": "Quality", "time": "time.0"},
    {"values": None, "quality": "data.load", "machine": "asset.0", "steady": True},
]
TAGS = {"vibration": Tag("m", "vibration", -1e300, 1), "load": Tag("other", "meter")}


@cache
def sound_messages(format):
    events = [
        Event("m", kind, T0 + 7200, 2, "seal", {"maker": "A"})
        for kind in ("installed", "failed", "retracted")
    ]
    return Encoder(format).encode([*wearing("m", 3, time=T0), *events[: 3 * (format == "wearline")]])


def spoil_json(data, document):
    """Replace, rename, drop or add something, somewhere in it."""
    keys = (
        list(document)
        if isinstance(document, dict)
        else range(len(document))
        if isinstance(document, list)
        else []
    )
    action = (
        data.draw(st.sampled_from(["descend"] * 6 + ["add", "add", "rename", "rename", "drop", "replace"]))
        if keys
        else "replace"
    )
    if action == "replace":
        return data.draw(JUNK)
    key = data.draw(st.sampled_from(keys))
    if action == "add" and isinstance(document, dict):
        document[data.draw(st.sampled_from(WORDS))] = data.draw(PLAIN)
    elif action == "rename" and isinstance(document, dict):
        document[data.draw(st.sampled_from(WORDS))] = document.pop(key)
    elif action == "drop":
        del document[key]
    else:
        document[key] = spoil_json(data, document[key])
    return document


def spoil(data, topic, payload):
    how = data.draw(st.sampled_from(["none", "bytes", "topic", "json", "json", "json"]))
    if how == "topic":
        levels = topic.split("/")
        levels[data.draw(st.integers(0, len(levels) - 1))] = data.draw(
            st.sampled_from(["", "a/b", "é" * 300, "attributes"])
        )
        topic = "/".join(levels)
    elif how == "bytes" or (how == "json" and topic.startswith("spB")):
        start = data.draw(st.integers(0, len(payload)))
        payload = (
            payload[:start]
            + data.draw(st.binary(max_size=3))
            + payload[start + data.draw(st.integers(0, 3)) :]
        )
    elif how == "json":
        payload = json.dumps(spoil_json(data, spoil_json(data, json.loads(payload)))).encode()
    return topic, payload, data.draw(st.sampled_from([False] * 5 + [True]))


def survives(plant, messages):
    rig = Rig(wear_model(), Component(weibull(), Policy(), "seal"), every=True)
    for number, message in enumerate(messages):
        plant.batch([message], flush=number % 3 == 0)
        assert not [reason for reason in plant.rejected if "cannot be decoded" in reason]
        assert not Plant().send("wearline/in/bridge", encode(plant.items)).rejected
        rig.send(*plant.items, now=T0 + DAY)
        if number % 4 == 1:
            plant.restart()
    rig.tick(T0 + 9 * DAY)
    fleet_commit(rig.fleet)
    msgspec.json.encode(rig.alerts)
    for parts in rig.fleet.tables:
        assert np.isfinite(parts.records["averages"][: len(parts)]).all()
        for machine in parts.rows:
            json.dumps(
                rig.forecast(machine, parts.component.name), allow_nan=False, ensure_ascii=False
            ).encode()
    assert rig.send(*plant.send("wearline/in/x", encode(wearing("sound", 3))).items).age("sound") == 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", FORMATS)
@fuzz
@given(st.data())
def test_no_spoilt_message_harms_the_worker(format, data):
    variant = data.draw(st.sampled_from(VARIANTS + JSON_VARIANTS * (format == "json")))
    configured = [msgspec.structs.replace(topic, **variant) for topic in topics(format)]
    plant = Plant(*configured, tags=data.draw(st.sampled_from([None, None, TAGS])))
    survives(plant, [spoil(data, *message) for message in sound_messages(format)])


STAMPS = st.sampled_from([0, 1, int(T0) * 1000, int(T0) * 1000 + 5000, 2**64 - 1])
NAMES = st.sampled_from(
    [b"", b"bdSeq", b"vibration", b"meter", b"load", b"\xff", b"x" * 300, b"Properties/a", b"\0/a"]
)
FIELDS = {
    "name": NAMES,
    "alias": st.sampled_from([0, 1, 2**64 - 1]),
    "timestamp": STAMPS,
    "datatype": st.sampled_from([0, 1, 4, 8, 10, 11, 12, 13, 19, 2**32 - 1]),
    "is_historical": st.booleans(),
    "properties": st.sampled_from(
        [{"keys": [b"Quality"]}, {"keys": [b"Quality"], "values": [{"int_value": 0}]}]
    ),
}
VALUES = st.one_of(
    st.fixed_dictionaries({name: values})
    for name, values in {
        "int_value": st.integers(0, 2**32 - 1),
        "long_value": st.integers(0, 2**64 - 1),
        "double_value": st.floats(),
        "string_value": st.binary(max_size=3),
        "is_null": st.booleans(),
        "template_value": st.deferred(lambda: st.fixed_dictionaries({"metrics": METRICS})),
    }.items()
)
METRICS = st.lists(st.builds(dict.__or__, st.fixed_dictionaries({}, optional=FIELDS), VALUES), max_size=3)
SPARKPLUG = st.tuples(
    st.builds(
        "spBv1.0/g/{}".format,
        st.sampled_from(
            ["NBIRTH/m", "NDATA/m", "NDEATH/m", "DBIRTH/m/d", "DDATA/m/d", "DDEATH/m/d", "DBIRTH/n/d"]
        ),
    ),
    st.builds(Payload, timestamp=STAMPS, seq=st.sampled_from([0, 1, 255, 2**64 - 1]), metrics=METRICS).map(
        lambda payload: payload.SerializeToString()
    ),
    st.sampled_from([False, False, True]),
)


@pytest.mark.filterwarnings("error")
@fuzz
@given(
    st.lists(SPARKPLUG, min_size=3, max_size=8), st.sampled_from([*VARIANTS, {"names": "{machine}/{signal}"}])
)
def test_no_order_of_odd_sparkplug_messages_harms_the_worker(messages, variant):
    survives(Plant(Topic(topic="spBv1.0/#", format="sparkplug", rebirth=True, **variant)), messages)


OWN = st.fixed_dictionaries(
    {"machine": st.just("m")},
    optional={
        "time": st.sampled_from([*NUMBERS, "0001-01-01T00:00:00+23:59"]),
        "meter": st.sampled_from(NUMBERS),
        "values": st.dictionaries(
            st.sampled_from(["vibration", "temperature", "load"]), st.sampled_from(NUMBERS)
        ),
        "event": st.sampled_from(["installed", "replaced", "failed", "retired", "retracted", "offline"]),
        "steady": st.booleans(),
    },
)


@pytest.mark.filterwarnings("error")
@fuzz
@given(st.lists(OWN, min_size=3, max_size=10))
def test_no_history_of_extreme_numbers_harms_the_worker(objects):
    survives(Plant(), [("wearline/in/m", json.dumps(one).encode(), False) for one in objects])


@pytest.mark.parametrize("topic", ["json", "wearline/in/m"])
def test_a_signal_named_by_half_a_character_is_skipped(topic):
    """It could be neither stored while it waited nor passed on by the bridge."""
    plant = Plant(topic="json", format="json", values="values")
    plant.send(topic, {"machine": "m", "values": {"\ud800": 1, "x": 2}}, flush=False)
    plant.take(plant.router.flush())
    assert plant.values == [("m", {"x": 2})]

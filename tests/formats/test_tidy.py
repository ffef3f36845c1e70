"""The quick decoders must give what the careful one does."""

import json
from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wearline.core.events import Batch, Row
from wearline.formats import wearline
from wearline.mqtt.router import Router

SIGNALS = ("a", "b", "Pümpe 7")
ODD = st.sampled_from([None, "2", "x", True, -1, 1e300, 10**400, [], float("nan")])
NUMBER = st.one_of(st.integers(0, 1000), st.floats(0, 1000))


def mostly(usual, odd=ODD):
    return st.integers(0, 14).flatmap(lambda roll: usual if roll else odd)


READING = st.fixed_dictionaries(
    {
        "machine": mostly(st.just("m"), st.sampled_from(["", "a\n", "é", "x" * 257, "a\u00a0b", 7])),
        "values": st.dictionaries(mostly(st.sampled_from(SIGNALS), st.just("other")), mostly(NUMBER)),
        "time": mostly(
            st.sampled_from([1767225600, 1767225600500, 1767225600 * 10**9, "2026-01-01T01:00:00+01:00"])
        ),
    },
    optional={
        "meter": mostly(NUMBER),
        "steady": mostly(st.booleans()),
        "event": mostly(st.none(), st.just("failed")),
    },
)


def decoded(document, signals):
    with mock.patch("time.time", return_value=1.8e9):
        found = Router().decode([("t", json.dumps(document).encode(), False)], signals)
    batch = Batch.of(found.items, SIGNALS)
    events = [(place, repr(event)) for place, event in batch.events]
    return [batch.machines, batch.time, batch.meter, batch.values, batch.steady, events, found.rejected]


@settings(max_examples=300)
@given(st.one_of(READING, st.lists(READING, max_size=3)))
def test_every_road_gives_the_same_batch(document):
    with mock.patch.object(wearline, "decode_tidy", return_value=None):
        careful = decoded(document, ())
    for signals in ((), SIGNALS, ("b", "a"), ('a"', "b")):
        np.testing.assert_equal(decoded(document, signals), careful)


def test_a_packed_reading_can_be_sent_on():
    payload = b'{"machine":"m","meter":3.0,"values":{"b":2.5}}'
    (row,) = Router().decode([("t", payload, False)], SIGNALS).items
    assert (type(row), wearline.encode([row])) == (Row, payload)

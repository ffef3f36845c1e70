"""Partitioning, packing and the order of records, without a broker."""

import json
import time
from itertools import chain
from math import nan

import pytest
from aiokafka import ConsumerRecord
from hypothesis import given
from hypothesis import strategies as st

from wearline.core.events import Event, Reading
from wearline.formats.items import Receipt
from wearline.formats.wearline import decode
from wearline.kafka.backlog import Backlog
from wearline.kafka.decoding import Decoder, restore_order
from wearline.kafka.member import Fetch, Share
from wearline.kafka.records import PACK, key_hash, pack

NOW = 1_767_225_600_000


def record(partition=0, offset=0, stamp=NOW, value=b"{}", key=b"m"):
    size = -1 if value is None else len(value)
    return ConsumerRecord("in", partition, offset, stamp, 0, key, value, None, 1, size, ())


@pytest.mark.parametrize(
    ("key", "java"), [("21", -973932308), ("foobar", -790332482), ("a-little-bit-long-string", -985981536)]
)
def test_keys_hash_as_in_java(key, java):
    assert key_hash(key) == java & 0x7FFFFFFF


def test_a_machine_with_many_readings_is_packed_in_order_into_bounded_records():
    readings = [Reading(name, 1.0 + n, n, {"x": 1.5}) for n in range(9000) for name in "ab"]
    records, rejected = pack(readings)
    assert not rejected and 2 < len(records) < 20 and max(len(value) for _, value in records) <= PACK
    unpacked = [item for key, value in records if key == "a" for item in decode(value, Receipt())]
    assert unpacked == readings[::2]


def test_a_reading_too_large_for_kafka_is_rejected_alone():
    huge = Reading("m", 2.0, nan, {"x" * 2_000_000: 1.0})
    records, rejected = pack([Reading("m", 1.0, nan, {"x": 1.0}), huge, Reading("m", 3.0, nan, {"x": 1.0})])
    assert [json.loads(value)["time"] for _, value in records] == [1, 3]
    assert "larger than a Kafka record" in rejected[0].reason


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), max_size=40), st.randoms(use_true_random=True)
)
def test_records_come_out_oldest_first_however_they_are_fetched(writes, random):
    share, logs, stamp = Share((0, 1, 2), 3), {0: [], 1: [], 2: []}, NOW - 10_000
    for partition, step in writes:
        stamp += step
        logs[partition].append(record(partition, len(logs[partition]), stamp))
    backlog, fetched, taken = Backlog(share), dict.fromkeys(logs, 0), []
    while backlog.behind:
        partition = random.choice(backlog.wanted)
        new = logs[partition][fetched[partition] :][: random.randint(1, 5)]
        fetched[partition] += len(new)
        span = {partition: (fetched[partition], len(logs[partition]))}
        backlog.add(Fetch(share, {partition: new} if new else {}, span), NOW)
        taken += chain(*backlog.take(NOW))
        for partition, offset in backlog.offsets().items():  # never past what was given out
            assert [r.offset for r in taken if r.partition == partition] == list(range(offset))
    assert [r.timestamp for r in taken] == sorted(r.timestamp for log in logs.values() for r in log)


def test_records_that_all_have_one_timestamp_do_not_stall():
    share = Share((0, 1), 2)
    backlog, records = Backlog(share), [record(0, n, 0, b"x" * 100_000) for n in range(12)]
    backlog.add(Fetch(share, {0: records}, {0: (12, 500), 1: (0, 0)}), NOW)
    assert list(chain(*backlog.take(NOW))) == records and backlog.wanted == [0, 1]


def test_a_burst_of_small_records_is_cut_into_bounded_batches():
    share = Share((0,), 1)
    backlog, records = Backlog(share), [record(offset=n) for n in range(50_000)]
    backlog.add(Fetch(share, {0: records}, {0: (50_000, 50_000)}), NOW)
    batches = backlog.take(NOW)
    assert list(chain(*batches)) == records and max(map(len, batches)) < 11_000


def test_a_record_with_no_key_waits_a_moment_for_older_ones():
    share = Share((0, 1), 2)
    backlog, newer, older = Backlog(share), record(0, key=None), record(1, stamp=NOW - 5, key=None)
    backlog.add(Fetch(share, {0: [newer]}, {0: (1, 1), 1: (0, 0)}), NOW)
    assert backlog.take(NOW) == []
    backlog.add(Fetch(share, {1: [older]}, {1: (1, 1)}), NOW + 100)
    assert backlog.take(NOW + 1000) == [[older, newer]]


def stamps(records):
    return [item.time for item in Decoder(1, 10_000).decode(records)[0].items]


def test_readings_with_no_time_take_the_records_and_a_replay_is_never_newer():
    one = {"machine": "m", "values": {"x": 1}}
    values = [json.dumps(value).encode() for value in (one, [one, one], one, one)]
    records = [record(offset=998 + n, value=value) for n, value in enumerate(values)]
    first = stamps(records)
    assert first == sorted(set(first)) and first == pytest.approx([NOW / 1000] * 5, abs=0.002, rel=0)
    assert stamps(records) == first
    assert all(again <= before for again, before in zip(stamps(records[2:]), first[3:], strict=True))


def test_a_record_stamped_in_the_future_does_not_age_the_next():
    value, now = b'{"machine": "m", "values": {"x": 1}}', int(time.time() * 1000)
    decoded, _ = Decoder(1, 10_000).decode(
        [record(stamp=now + 10**9, value=value), record(stamp=now, value=value)]
    )
    assert [item.time for item in decoded.items] == [now / 1000]
    assert "in the future" in decoded.rejected[0].reason


def test_only_the_named_machines_are_put_in_order():
    a2, b2, a1, b1 = (Reading(name, nan, meter, {}) for meter in (2.0, 1.0) for name in "ab")
    failed = Event("a", "failed", meter=2.0)
    items = [a2, b2, failed, a1, b1]
    restore_order(items, {"a"})
    assert items == [a1, b2, a2, failed, b1]

"""`wearline run --kafka` on awkward records, wrong keys and a topic that grows."""

import asyncio
import json
import random
import signal
import time
import zlib
from contextlib import ExitStack
from itertools import chain

import pytest
from aiokafka import AIOKafkaProducer
from msgspec.structs import replace

from tests.support.kafka import KAFKA_TESTS, kafka_worker, wait_until_shared
from tests.support.models import wear_model, wearing
from tests.support.rig import T0, Rig
from tests.support.servers import wait_for
from tests.support.worker import wearline
from wearline.core.events import Event
from wearline.formats.wearline import encode

pytestmark = KAFKA_TESTS

MACHINES = [f"pump-{number}" for number in range(12)]


def fleet(hours, start=0):
    """Every machine's readings, an hour at a time."""
    return list(chain(*zip(*(wearing(machine, hours, start) for machine in MACHINES), strict=True)))


def total(workers, name, **labels):
    return sum(worker.metric(name, **labels) for worker in workers)


def check_all_applied_in_order(workers, readings):
    def handled():
        return total(workers, "wearline_readings_total") >= len(readings)

    wait_for(handled, lambda: "\n".join(worker.log[-1500:] for worker in workers), every=0.3)
    assert total(workers, "wearline_readings_total", outcome="applied") == len(readings)
    rig = Rig(wear_model()).send(*readings)
    found = {machine: one["remaining_mean"] for (machine, _), one in workers[0].forecasts().items()}
    assert found == pytest.approx({name: rig.forecast(name)["remaining_mean"] for name in MACHINES}, rel=1e-3)


@pytest.fixture
def workers(tmp_path, wear_bundle, redis_server):
    """Starts so many workers of one group, all at once."""
    with ExitStack() as stack:

        def start(settings, count=1, *arguments):
            new = [
                kafka_worker(tmp_path, settings, wear_bundle, redis_server.url, *arguments)
                for _ in range(count)
            ]
            for worker in new:
                stack.callback(worker.spawn().kill)
            wait_for(lambda: all(worker.ready() for worker in new), lambda: new[0].log, every=0.2)
            return new

        yield start


def test_bad_records_are_rejected_and_everything_reaches_its_topic(kafka, workers):
    settings = kafka.settings()
    settings = replace(settings, rejected=f"{settings.group}.rejected")
    kafka.create(settings.rejected)
    kafka.create(settings.forecasts)
    bad = [None, b"", b"\xff\xfe", b'{"values": {}}', b"[" * 100_000]
    kafka.send(settings.topic, [{"key": b"\xff", "value": value} for value in bad])
    for hour, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        kafka.send(settings.topic, wearing("m", 24, 24 * hour), compression_type=codec)
    (worker,) = workers(settings, 1, "--publish-forecasts")
    worker.wait_for_readings(96)
    wait_for(
        lambda: len(kafka.records(settings.rejected)) == len(bad) and kafka.lag(settings) == 0, every=0.3
    )
    rejected = kafka.values(settings.rejected)
    assert (
        rejected[0]["source"] == f"{settings.topic}[0]@0"
        and rejected[0]["reason"] == "the record has no value"
    )
    wait_for(lambda: 96 in [forecast["age"] for forecast in kafka.values(settings.forecasts)], every=0.3)
    alerts = wait_for(lambda: kafka.records(settings.alerts), every=0.3)
    assert {(record.key, json.loads(record.value)["status"]) for record in alerts} == {(b"m", "firing")}


def test_an_aborted_transaction_is_not_read(kafka, workers):
    settings = kafka.settings()

    async def write():
        async with AIOKafkaProducer(bootstrap_servers=kafka.address, transactional_id="test") as producer:
            for machine, end in (
                ("aborted", producer.abort_transaction),
                ("kept", producer.commit_transaction),
            ):
                await producer.begin_transaction()
                await producer.send_and_wait(settings.topic, encode(wearing(machine, 1)), machine.encode())
                await end()

    asyncio.run(write())
    (worker,) = workers(settings)
    wait_for(lambda: kafka.lag(settings) == 0, every=0.3)
    assert list(worker.forecasts()) == [("kept", "main")]


def test_a_new_group_reads_from_the_start_and_knows_every_replay(kafka, workers):
    settings = kafka.settings(2)
    untimed = {"key": b"u", "value": b'{"machine": "u", "values": {"vibration": 2}}'}
    kafka.send(settings.topic, [*[untimed] * 30, *wearing("m", 20), Event("m", "failed", meter=20.0)])
    (first,) = workers(settings)
    first.wait_for_readings(50)
    assert first.stop() == 0 and kafka.lag(settings) == 0
    (second,) = workers(replace(settings, group="another"))
    second.wait_for_metric("wearline_readings_total", 50, outcome="duplicate")
    second.wait_for_metric("wearline_events_total", 1, outcome="duplicate")


def test_while_the_store_is_down_lag_grows_and_no_offset_is_committed(kafka, workers, redis_server):
    settings = kafka.settings()
    (worker,) = workers(settings)
    redis_server.stop()
    kafka.send(settings.topic, wearing("m", 40))
    worker.wait_for_metric("wearline_consumer_lag_messages", 40)
    wait_for(lambda: not worker.ready())
    assert worker.stop() == 0 and kafka.lag(settings) == 40
    redis_server.start()
    kafka.send(settings.topic, wearing("m", 10, 40))
    (worker,) = workers(settings)
    worker.wait_for_readings(50)
    wait_for(lambda: worker.metric("wearline_consumer_lag_messages") == 0, every=0.2)


def test_records_deleted_before_they_were_read_are_reported(kafka, workers):
    settings = kafka.settings()
    kafka.send(settings.topic, wearing("m", 5))
    (worker,) = workers(settings)
    worker.wait_for_readings(5)
    worker.stop()
    kafka.send(settings.topic, wearing("m", 20, 5))
    kafka.expire(settings.topic, before=15)
    (worker,) = workers(settings)
    worker.wait_for_readings(10)
    wait_for(lambda: "deleted 10 records" in worker.log, lambda: worker.log)


def test_a_lone_worker_puts_records_with_no_key_in_order(kafka, workers):
    settings, readings = kafka.settings(6), fleet(90)
    records = [{"value": encode([reading])} for reading in readings]
    kafka.send(settings.topic, records)
    (worker,) = workers(settings)
    check_all_applied_in_order([worker], readings)
    assert len(kafka.records(settings.topic)) == len(readings)  # it had no need to forward any
    assert worker.log.count("it has no key") == 1


def test_several_workers_leave_a_burst_of_records_with_no_key_to_one(kafka, workers):
    settings, chance = kafka.settings(6), random.Random(1)
    readings = list(chain(*zip(*(wearing(machine, 105, time=T0) for machine in MACHINES), strict=True)))
    at_once = {"timestamp_ms": int(time.time() * 1000)}
    records = [at_once | {"value": encode([one]), "partition": chance.randrange(6)} for one in readings]
    pair = workers(settings, 2)
    wait_until_shared(pair, 6)
    kafka.send(settings.topic, records)
    check_all_applied_in_order(pair, readings)
    assert sum("have no key" in str(worker.get("/api/summary")["warnings"]) for worker in pair) == 1


def test_wrong_keys_are_forwarded_in_order_and_reported(kafka, workers):
    settings, readings = kafka.settings(6), fleet(90)
    pair = workers(settings, 2)
    wait_until_shared(pair, 6)
    by_crc, in_arrays = (
        [r for r in readings if (r.machine in MACHINES[:6]) == half] for half in (True, False)
    )
    kafka.send(settings.topic, by_crc, partitioner=lambda key, every, live: zlib.crc32(key) % 6)
    wait_for(lambda: any("partitioner=murmur2_random" in worker.log for worker in pair))
    arrays = [
        {"key": b"gateway", "value": encode(in_arrays[at : at + 10])} for at in range(0, len(in_arrays), 10)
    ]
    kafka.send(settings.topic, arrays)
    check_all_applied_in_order(pair, readings)
    assert total(pair, "wearline_misrouted_total") > len(readings) / 2
    assert total(pair, "wearline_machines") == len(MACHINES)


def test_one_machine_on_two_partitions_has_one_writer(kafka, workers):
    settings = kafka.settings(2)
    pair = workers(settings, 2)
    wait_until_shared(pair, 2)
    for partition, signal_name in enumerate(("vibration", "temperature")):
        values = [
            {"machine": "m", "meter": hour, "values": {signal_name: 50 + hour % 2}} for hour in range(1, 21)
        ]
        place = {"key": signal_name.encode(), "partition": partition}
        kafka.send(settings.topic, [place | {"value": json.dumps(one).encode()} for one in values])
    wait_for(lambda: total(pair, "wearline_readings_total", outcome="applied") == 40, every=0.3)
    assert sorted(worker.metric("wearline_machines") for worker in pair) == [0, 1]
    assert sum("'m' belongs on partition" in worker.log for worker in pair) == 1


def test_a_topic_that_grows_under_a_backlog_loses_no_reading(kafka, workers, redis_server):
    settings = kafka.settings(2)
    pair = workers(settings, 2)
    wait_until_shared(pair, 2)
    for worker in pair:
        worker.process.send_signal(signal.SIGSTOP)
    kafka.send(settings.topic, fleet(40))
    kafka.grow(settings.topic, 5)
    kafka.send(settings.topic, fleet(40, 40))
    for worker in pair:
        worker.process.send_signal(signal.SIGCONT)
    wait_until_shared(pair, 5)
    kafka.send(settings.topic, fleet(10, 80))
    wait_for(
        lambda: total(pair, "wearline_readings_total", outcome="applied") >= 90 * len(MACHINES), every=0.3
    )
    assert total(pair, "wearline_readings_total", outcome="applied") == 90 * len(MACHINES)


def test_a_second_worker_on_sqlite_is_refused_and_the_first_carries_on(kafka, tmp_path, wear_bundle):
    settings = kafka.settings(2, session_timeout=2)
    with kafka_worker(tmp_path, settings, wear_bundle, "one.db") as first:
        for store, problem in (("one.db", "another worker is using"), ("two.db", "must share one Redis")):
            second = kafka_worker(tmp_path, settings, wear_bundle, store).spawn()
            try:
                assert second.process.wait(90) == 1 and problem in second.log, second.log
            finally:
                second.kill()
        kafka.send(settings.topic, fleet(2))
        first.wait_for_readings(2 * len(MACHINES))


def test_two_sources_are_refused(tmp_path, wear_bundle):
    sources = ["--mqtt", "mqtt://127.0.0.1:1", "--kafka", "127.0.0.1:1"]
    assert "one source" in wearline("run", "--model", wear_bundle, *sources, check=False, cwd=tmp_path).stderr

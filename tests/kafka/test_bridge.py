"""`wearline bridge` loses nothing when Kafka, or the bridge itself, goes away."""

import json
import signal
from math import nan

from msgspec.structs import replace

from tests.support.kafka import KAFKA_TESTS, Bridge
from tests.support.models import wearing
from tests.support.servers import wait_for
from tests.support.worker import publish, wearline
from wearline.core.events import Reading
from wearline.formats.items import Receipt
from wearline.formats.wearline import decode
from wearline.kafka.records import key_hash
from wearline_simulators.payloads import Encoder, settings_text

pytestmark = KAFKA_TESTS


def carried(kafka, settings):
    return [item for record in kafka.records(settings.topic) for item in decode(record.value, Receipt())]


def test_an_array_of_many_machines_is_split_by_machine(kafka, mosquitto, tmp_path):
    settings = kafka.settings(5)
    settings = replace(settings, rejected=f"{settings.group}.rejected")
    kafka.create(settings.rejected)
    names = ["a", "b/#", "pompe-é", "d", "e"]
    with Bridge(tmp_path, settings, mosquitto.url) as bridge:
        array = [{"machine": name, "values": {"x": value}} for value in (1, 2) for name in names]
        publish(mosquitto.url, [b"\xff\xfe", array])
        bridge.wait_for_metric("wearline_readings_total", 10, outcome="forwarded")
        assert "not JSON" in bridge.get("/api/rejected")["items"][0]["reason"]
        wait_for(lambda: kafka.records(settings.rejected), every=0.3)
        assert bridge.stop() == 0
    records = kafka.records(settings.topic)
    assert sorted(record.key.decode() for record in records) == sorted(names)
    for record in records:
        first, second = json.loads(record.value)
        assert first["machine"] == second["machine"] == record.key.decode() and first["time"] < second["time"]
        assert record.partition == key_hash(first["machine"]) % 5
    assert kafka.values(settings.rejected)[0]["source"] == "wearline/in/test"


def test_nothing_is_acknowledged_until_kafka_has_it(kafka, mosquitto, tmp_path):
    settings = kafka.settings()
    with Bridge(tmp_path, settings, mosquitto.url) as bridge:
        kafka.process.send_signal(signal.SIGSTOP)
        try:
            publish(mosquitto.url, wearing("m", 50))
            wait_for(lambda: not bridge.ready(), every=0.3)
            bridge.kill()
        finally:
            kafka.process.send_signal(signal.SIGCONT)
        publish(mosquitto.url, wearing("m", 10, 50))
        bridge.start()
        wait_for(lambda: 60 in [item.meter for item in carried(kafka, settings)], every=0.3)
    assert list(dict.fromkeys(item.meter for item in carried(kafka, settings))) == list(range(1, 61))


def test_a_sparkplug_birth_outlasts_the_bridge(kafka, mosquitto, tmp_path):
    settings, node = kafka.settings(), Encoder("sparkplug")

    def report(second, value):
        for topic, payload in node.encode([Reading("m", 1767225600.0 + second, nan, {"temp": value})]):
            publish(mosquitto.url, [payload], topic)
        wait_for(
            lambda: {"temp": value} in [getattr(i, "values", 0) for i in carried(kafka, settings)], every=0.3
        )

    with Bridge(tmp_path, settings, mosquitto.url, more=settings_text("sparkplug")) as bridge:
        report(0, 21.5)
        wait_for(lambda: bridge.metric("wearline_readings_total", outcome="forwarded"))
        bridge.kill()
        bridge.start()
        report(1, -3.0)  # by alias alone
        assert bridge.get("/api/rejected")["items"] == []


def test_the_bridge_needs_both_ends(tmp_path):
    done = wearline("bridge", "--mqtt", "mqtt://127.0.0.1:1", check=False, cwd=tmp_path)
    assert done.returncode == 1 and "needs both" in done.stderr and not list(tmp_path.iterdir())

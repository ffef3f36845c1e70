import socket
from contextlib import closing, suppress

import pytest

from tests.support.models import wearing
from tests.support.proxy import Proxy
from tests.support.servers import Mosquitto, wait_for
from tests.support.worker import Listener, Worker, publish
from wearline.config.settings import MqttSettings
from wearline.core.alerts import Alert
from wearline.delivery.sink import Refused, Unavailable
from wearline.mqtt.broker import Broker
from wearline.mqtt.sink import MqttSink


def alert(machine="pump"):
    return Alert("00ff", "replace", "firing", machine, "main", "Replace it.", {})


def sink_at(url, **settings):
    return MqttSink(Broker(MqttSettings(url=url, **settings)))


def send_once_connected(sink, alerts):
    def sent():
        with suppress(Unavailable):
            sink.send(alerts)
            return True

    wait_for(sent, "the sink to connect")


class OldBroker(Proxy):
    """Hangs up on version 5, as a broker that knows only 3.1.1 does."""

    def _serve(self, client):
        if b"MQTT\x05" in client.recv(100, socket.MSG_PEEK):
            client.close()
        else:
            super()._serve(client)


def test_a_name_is_one_level_of_the_topic(mosquitto):
    with Listener(mosquitto.port) as listener, closing(sink_at(mosquitto.url)) as sink:
        send_once_connected(sink, [alert("a/b#+"), alert("\ufdd0\U0001ffff"), alert('Pümpe "7"')])
        wait_for(lambda: len(listener.messages) == 3)
    levels = [topic.removeprefix("wearline/alerts/") for topic in listener.topics]
    assert levels == ["a%2Fb%23%2B", "%EF%B7%90%F0%9F%BF%BF", 'Pümpe "7"']


def test_an_alert_that_the_brokers_rules_discard_does_not_count_as_delivered(tmp_path):
    (tmp_path / "acl").write_text("topic readwrite wearline/alerts/allowed\n")
    with (
        Mosquitto(tmp_path, f"acl_file {tmp_path / 'acl'}") as broker,
        closing(sink_at(broker.url)) as sink,
    ):
        with pytest.raises(Refused, match="Not authorized"):
            send_once_connected(sink, [alert("allowed"), alert("forbidden")])
        sink.send([alert("allowed")])


def test_a_broker_without_version_5_gets_alerts_too(mosquitto):
    with (
        OldBroker(mosquitto.port) as old,
        Listener(mosquitto.port) as listener,
        closing(sink_at(f"mqtt://127.0.0.1:{old.port}")) as sink,
    ):
        send_once_connected(sink, [alert()])
        assert wait_for(lambda: listener.messages)[0]["id"] == "00ff"


def test_an_empty_topic_turns_the_sink_off(tmp_path, mosquitto, wear_bundle):
    (tmp_path / "w.toml").write_text(f'[mqtt]\nurl = "{mosquitto.url}"\nalerts = ""')
    with Worker(tmp_path, "--model", wear_bundle, "-c", "w.toml") as worker:
        publish(mosquitto.url, wearing("pump", 105))
        worker.wait_for_metric("wearline_deliveries_total", 2, sink="log", outcome="delivered")
        assert {sample.labels["sink"] for sample in worker.samples() if "sink" in sample.labels} == {"log"}


def test_a_brokers_limits_on_size_and_qos_are_kept(tmp_path):
    with (
        Mosquitto(tmp_path, "max_packet_size 600\nmax_qos 0") as broker,
        Listener(broker.port) as listener,
        closing(sink_at(broker.url)) as sink,
    ):
        with pytest.raises(Refused, match="no packet past 600 bytes"):
            sink.send([alert("x" * 250)])
        sink.send([alert()])
        assert wait_for(lambda: listener.topics) == ["wearline/alerts/pump"]

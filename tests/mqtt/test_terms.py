"""Brokers with rules of their own, and what they answer."""

import resource
import select
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.certificates import Certificates
from tests.support.models import wearing
from tests.support.proxy import Proxy
from tests.support.servers import Mosquitto, program, wait_for
from tests.support.worker import Listener, Worker, publish, wearline
from wearline.config.brokers import MqttSettings
from wearline.config.login import tls_context
from wearline.core.errors import WearlineError
from wearline.core.events import Event
from wearline.mqtt.broker import Broker
from wearline.mqtt.losses import Losses
from wearline.mqtt.retained import Retained
from wearline.mqtt.source import MqttSource
from wearline.runtime.recording import send_to_mqtt
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health

PROTOCOLS = ["5", "3.1.1"]


@contextmanager
def listening(url, filters=("in/#",), memory=None, **settings):
    """A worker's source on a thread. Yields its health, and the messages that it hands over."""
    health, stop, messages, memory = Health(), threading.Event(), [], {} if memory is None else memory
    broker = Broker(MqttSettings(url=url, client_id="worker", **settings), has_input=True)
    source = MqttSource(broker, filters, health, Losses(health, Counts(), memory, memory.__setitem__))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(source.run, lambda batch, _: messages.extend(batch), lambda _: 0.05, stop)
        try:
            wait_for(lambda: running.done() or "source" not in health.problems, lambda: str(health.problems))
            yield health, messages
        finally:
            stop.set()
            running.result()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_with_one_connection_for_each_login_the_session_and_the_alerts_both_last(
    tmp_path, wear_bundle, protocol
):
    (tmp_path / "w.toml").write_text(f'mqtt.protocol = "{protocol}"')
    with Mosquitto(tmp_path, "use_username_as_clientid true") as broker:
        ours, theirs = (broker.url.replace("//", f"//{user}@") for user in ("worker", "plant"))
        with (
            Worker(tmp_path, "--model", wear_bundle, "--mqtt", ours, "-c", "w.toml") as worker,
            Listener(broker.port, user="listener") as alerts,
        ):
            worker.stop()
            publish(theirs, wearing("pump", 105))
            with pytest.raises(WearlineError, match="a login of your own"):
                send_to_mqtt(MqttSettings(url=ours), Event("pump", "replaced", meter=105), 1)
            worker.start().wait_for_readings(105)
            wait_for(lambda: any(alert["kind"] == "replace" for alert in alerts.messages), lambda: worker.log)
            assert (
                send_to_mqtt(MqttSettings(url=theirs), Event("pump", "replaced", meter=105), 60).outcome
                == "applied"
            )
        assert "source:" not in worker.log and "no session" not in worker.log


def test_every_connection_has_an_id_that_begins_with_ours_and_leaves_no_session(tmp_path):
    rules = "allow_zero_length_clientid false\nclientid_prefixes plant7\nsys_interval 1"
    with Mosquitto(tmp_path, rules) as server:
        broker = Broker(MqttSettings(url=server.url, client_id="plant7"))
        broker.connect("first").close()
        with closing(broker.connect("second")) as link:
            link.subscribe("$SYS/broker/clients/total", 0)
            assert link.wait(lambda: link.client.inbox and link.client.inbox[-1][1] == b"1", 30)
        with pytest.raises(WearlineError, match="it refuses us as wearline-record"):
            Broker(MqttSettings(url=server.url)).connect("record")


def test_a_dry_run_and_record_work_where_empty_ids_are_forbidden(tmp_path, wear_bundle):
    with (
        Mosquitto(tmp_path, "allow_zero_length_clientid false") as broker,
        Worker(tmp_path, "--model", wear_bundle, "--mqtt", broker.url),
    ):
        dry = wearline("run", "--dry-run", "--duration", 0.1, "--mqtt", broker.url, cwd=tmp_path)
        assert "Dry run" in dry.stdout and "cannot" not in dry.stderr
        event = Event("pump", "installed", meter=0)
        assert send_to_mqtt(MqttSettings(url=broker.url), event, 60).outcome == "applied"


def test_each_filter_has_a_packet_of_its_own(tmp_path):
    filters = [f"line/{number}/with/a/rather/long/name/#" for number in range(12)]
    with (
        Mosquitto(tmp_path, "max_packet_size 100") as broker,
        listening(broker.url, filters) as (_, messages),
    ):
        publish(broker.url, [b"1"], filters[-1].replace("#", "x"))
        wait_for(lambda: messages)


def test_a_grant_of_qos_0_is_a_warning(tmp_path):
    with Mosquitto(tmp_path, "max_qos 0") as broker, listening(broker.url) as (health, _):
        assert "only QoS 0 for in/#" in health.warnings()["qos"]


def test_input_at_qos_0_is_a_warning_once_we_have_been_away(mosquitto):
    memory = {}
    for away in (False, True):
        with (
            listening(mosquitto.url, memory=memory) as (health, messages),
            closing(Broker(MqttSettings(url=mosquitto.url)).connect("telegraf")) as sender,
        ):
            sender.publish("in/telegraf", b"1", qos=0)
            wait_for(lambda: messages)
        assert list(health.warnings()) == ["qos"] * away


def test_the_reason_for_which_a_broker_hangs_up_is_told():
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        broker = Broker(MqttSettings(url=f"mqtt://127.0.0.1:{server.getsockname()[1]}"))
        broker.merges_ids = False
        connecting = pool.submit(broker.connect, "test")
        with server.accept()[0] as client:
            client.recv(1000)
            client.sendall(b"\x20\x03\x00\x00\x00" + b"\xe0\x09\x97\x07\x1f\x00\x04slow")
            link = connecting.result()
            link.wait(lambda: False, 30)
    assert link.ending == "it hung up: Quota exceeded ('slow')"


@pytest.mark.parametrize(
    ("before", "total", "new"), [(None, 7, 0), (b"7", 7, 0), (b"7", 2008, 2001), (b"7", 3, 3)]
)
def test_drops_count_from_the_last_that_any_run_saw(before, total, new):
    health, counts, memory = Health(), Counts(), {b"mqtt:dropped": before}
    Losses(health, counts, memory, memory.__setitem__).count_drops(total)
    assert (counts.broker_dropped, "dropped" in health.warnings()) == (new, bool(new))
    assert memory[b"mqtt:dropped"] == b"%d" % total


def test_a_retained_message_waits_for_the_backlog_and_gives_way_to_its_topics_own():
    retained, queued = Retained(holding=True), [("a", b"1", False), ("a", b"2", False)]
    assert retained.in_order([("a", b"2", True), ("b", b"9", True), *queued], subscribed=True) == queued
    assert wait_for(lambda: retained.in_order([], subscribed=True)) == [("b", b"9", True)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_huge_message_costs_only_itself(tmp_path, mosquitto, wear_bundle, protocol):
    (tmp_path / "w.toml").write_text(f'mqtt.protocol = "{protocol}"')
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(200_000_000)
    send = [program("mosquitto_pub"), "-h", "127.0.0.1", "-p", str(mosquitto.port), "-q", "1"]
    with Worker(tmp_path, "--model", wear_bundle, "--mqtt", mosquitto.url, "-c", "w.toml") as worker:
        resource.prlimit(worker.process.pid, resource.RLIMIT_DATA, (10**9, 10**9))
        publish(mosquitto.url, wearing("pump", 10))
        worker.wait_for_readings(10)
        before = peak_megabytes(worker)
        subprocess.run([*send, "-t", "wearline/in/huge", "-f", tmp_path / "huge"], check=True)
        publish(mosquitto.url, wearing("pump", 10, start=10))
        worker.wait_for_readings(20)
        assert [one["reason"] for one in worker.items("/api/rejected")] == [
            "the message is larger than 4,194,304 bytes"
        ]
        print(f"\n    peak memory went from {before:.0f} to {peak_megabytes(worker):.0f} MB")
        assert peak_megabytes(worker) - before < 40
    assert worker.log.count("listening to") == 1


def peak_megabytes(worker):
    return int(Path(f"/proc/{worker.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e3


class SharedPort(Proxy):
    """Ends TLS, and passes on only those who ask for MQTT by ALPN, as AWS IoT does on port 443."""

    def __init__(self, target_port, certificates):
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(certificates.server_cert, certificates.server_key)
        self._context.set_alpn_protocols(["x-amzn-mqtt-ca"])
        self._broker_port = target_port
        super().__init__(target_port)

    def _serve(self, client):
        with self._context.wrap_socket(client, server_side=True) as secure:
            if secure.selected_alpn_protocol():
                with socket.create_connection(("127.0.0.1", self._broker_port)) as server:
                    relay(secure, server)


def relay(one, other):
    """On one thread, because two cannot share a TLS socket."""
    with suppress(OSError):
        while True:
            for source in select.select([one, other], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (other if source is one else one).sendall(data)


def test_alpn_reaches_a_broker_that_shares_its_port(tmp_path, mosquitto):
    certificates = Certificates(tmp_path, names=["127.0.0.1"])
    with SharedPort(mosquitto.port, certificates) as front:
        login = {"url": f"mqtts://127.0.0.1:{front.port}", "ca_file": certificates.ca}
        with pytest.raises(WearlineError, match="hung up"):
            Broker(MqttSettings(**login)).connect("test")
        with listening(alpn="x-amzn-mqtt-ca", **login) as (_, messages):
            publish(mosquitto.url, [b"1"], "in/a")
            wait_for(lambda: messages)


def test_a_plants_own_authority_need_not_meet_the_strict_profile(tmp_path, monkeypatch):
    def strict(**options):  # as Python 3.13 and later make it
        context = default(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    default = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", strict)
    for command in (
        "req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=plant",
        "req -newkey rsa:2048 -nodes -keyout server.key -out server.csr -subj /CN=localhost",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ):
        subprocess.run([program("openssl"), *command.split()], cwd=tmp_path, check=True, capture_output=True)
    with Mosquitto(tmp_path, f"certfile {tmp_path}/server.crt\nkeyfile {tmp_path}/server.key") as broker:
        settings = MqttSettings(url=f"mqtts://localhost:{broker.port}", ca_file=tmp_path / "ca.crt")
        Broker(settings).connect("test").close()
        with (
            socket.create_connection(("127.0.0.1", broker.port)) as plain,
            pytest.raises(ssl.SSLCertVerificationError),
        ):
            strict(cafile=settings.ca_file).wrap_socket(plain, server_hostname="localhost")
    assert tls_context(MqttSettings()).verify_flags & ssl.VERIFY_X509_STRICT

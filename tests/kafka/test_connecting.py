"""Addresses, TLS and logins, and what a worker says when they are wrong."""

import pytest
from msgspec.structs import replace

from tests.support.certificates import Certificates
from tests.support.kafka import KAFKA_TESTS, PASSWORD, USER, config_file, kafka_worker, wait_until_shared
from tests.support.models import wearing
from tests.support.servers import free_port, wait_for
from tests.support.worker import http, wearline
from wearline.config.settings import KafkaSettings
from wearline.core.errors import WearlineError
from wearline.formats.wearline import encode
from wearline.kafka.cluster import Cluster, Denied, Unavailable
from wearline.kafka.producer import Producer
from wearline.kafka.records import key_hash

pytestmark = KAFKA_TESTS


@pytest.fixture
def secured(kafka, monkeypatch):
    """Settings for the port of a protocol."""

    def settings(protocol, partitions=1, password=PASSWORD, **changes):
        login = {"brokers": f"127.0.0.1:{kafka.ports[protocol]}"}
        if "SASL" in protocol:
            monkeypatch.setenv("WEARLINE_KAFKA_PASSWORD", password)
            login["username"] = USER
        if "SSL" in protocol:
            login |= kafka.certificates.login if protocol == "SSL" else {"ca_file": kafka.certificates.ca}
        return kafka.settings(partitions, **login | changes)

    return settings


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"brokers": "host:port"}, "HOST:PORT"),
        ({"brokers": "a:1,,b:2"}, "HOST:PORT"),
        ({"brokers": "a..b:1"}, "not a host name"),
        ({"brokers": "ssl://host:9093"}, r"\[kafka\] settings"),
        ({"brokers": "me:hunter2@host:9092"}, r"\[kafka\] settings"),
        ({"topic": "plant/in"}, "cannot name a Kafka topic"),
        ({"alerts": "wearline.in"}, "both the input and an output"),
        ({"username": "me"}, "WEARLINE_KAFKA_PASSWORD"),
    ],
)
def test_bad_settings_are_refused_before_connecting(changes, problem):
    with pytest.raises(WearlineError, match=problem) as caught:
        Cluster(replace(KafkaSettings(brokers="127.0.0.1:9092"), **changes))
    assert "hunter2" not in str(caught.value)


def test_one_broker_that_answers_is_enough(kafka):
    with Producer(kafka.settings(3, brokers=f"127.0.0.1:{free_port()}, {kafka.address}")) as producer:
        assert producer.partitions() == 3


@pytest.mark.parametrize(
    ("protocol", "mechanism"),
    [
        ("SSL", "PLAIN"),
        ("SASL_SSL", "PLAIN"),
        ("SASL_SSL", "SCRAM-SHA-256"),
        ("SASL_PLAINTEXT", "SCRAM-SHA-512"),
    ],
)
def test_a_worker_reads_and_alerts_through_tls_and_logins(
    kafka, secured, tmp_path, wear_bundle, protocol, mechanism
):
    settings = secured(protocol, mechanism=mechanism)
    with Producer(settings) as producer:
        producer.publish(wearing("m", 99))
    with kafka_worker(tmp_path, settings, wear_bundle, "state.db") as worker:
        wait_for(lambda: "replace" in [alert["kind"] for alert in kafka.values(settings.alerts)], every=0.3)
        assert worker.stop() == 0
    assert PASSWORD not in worker.log and "Traceback" not in worker.log


def test_each_refusal_names_its_cause(secured, tmp_path, monkeypatch):
    def refusal(settings, kind=Denied):
        with pytest.raises(kind) as caught, Producer(settings):
            pass
        monkeypatch.delenv("WEARLINE_KAFKA_PASSWORD", raising=False)
        return str(caught.value)

    assert "certificate cannot be trusted" in refusal(secured("SSL", ca_file=Certificates(tmp_path).ca))
    assert "user name or password" in refusal(secured("SASL_SSL", password="wrong", mechanism="PLAIN"))
    assert "does not offer PLAIN" in refusal(secured("SASL_PLAINTEXT", mechanism="PLAIN"))
    assert "TLS and login" in refusal(secured("SSL", cert_file=None, key_file=None), Unavailable)
    assert "TLS and login" in refusal(
        secured("SSL", ca_file=None, cert_file=None, key_file=None), Unavailable
    )
    assert "TLS and login" in refusal(secured("SASL_PLAINTEXT", password="", username=None), Unavailable)


def test_a_wrong_password_ends_the_worker_with_one_message(secured, tmp_path, wear_bundle):
    config = config_file(tmp_path, secured("SASL_SSL", password="not-the-one"))
    listen = f"127.0.0.1:{free_port()}"
    done = wearline(
        "run", "-c", config, "--model", wear_bundle, "--listen", listen, check=False, cwd=tmp_path
    )
    assert done.returncode == 1 and done.stderr.count("refuses the user name or password") == 1
    assert "not-the-one" not in done.stderr


def test_a_worker_is_not_ready_until_its_topic_exists(kafka, tmp_path, wear_bundle):
    settings = kafka.settings(topic="made-later")
    worker = kafka_worker(tmp_path, settings, wear_bundle, "state.db").spawn()
    try:
        wait_for(lambda: "made-later does not exist" in http(worker.url + "/readyz")[1], every=0.2)
        assert not worker.ready() and http(worker.url + "/healthz")[0] == 200
        kafka.create("made-later")
        kafka.send("made-later", wearing("m", 3))
        worker.wait_for_readings(3)
        assert worker.ready() and worker.log.count("does not exist") == 1
    finally:
        worker.kill()


def test_a_worker_with_no_broker_says_so_and_still_stops(tmp_path, wear_bundle):
    worker = kafka_worker(
        tmp_path, KafkaSettings(brokers=f"127.0.0.1:{free_port()}"), wear_bundle, "state.db"
    )
    try:
        worker.spawn()
        wait_for(lambda: "connection is refused" in http(worker.url + "/readyz")[1], every=0.2)
        assert worker.stop() == 0 and "Traceback" not in worker.log
    finally:
        worker.kill()


def test_a_stray_that_may_not_be_forwarded_is_rejected_and_stalls_nothing(
    kafka, secured, tmp_path, wear_bundle, redis_server
):
    settings = secured("SASL_PLAINTEXT", partitions=2)
    kafka.allow_only_reading(settings.topic)
    first, second = (kafka_worker(tmp_path, settings, wear_bundle, redis_server.url) for _ in range(2))
    with first, second:
        wait_until_shared([first, second], 2)
        stray = {"value": encode(wearing("m", 1)), "partition": 1 - key_hash("m") % 2}
        kafka.send(settings.topic, [stray, *wearing("m", 2, start=1)])
        wait_for(lambda: kafka.lag(settings) == 0, every=0.3)
        assert "may not write to the topic" in first.get("/api/rejected")["items"][0]["reason"]
        assert first.get("/api/machines/m")["age"] == 3

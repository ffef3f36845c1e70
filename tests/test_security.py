"""TLS, client certificates and passwords on real servers, and that no secret is ever shown."""

import base64
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from tests.support.certificates import Certificates
from tests.support.models import wearing
from tests.support.receiver import Receiver
from tests.support.servers import Mosquitto, Redis, free_port, program, wait_for
from tests.support.worker import Worker, http, publish
from wearline.config.settings import MqttSettings, RedisSettings, Settings, redact
from wearline.core.errors import WearlineError
from wearline.mqtt.broker import Broker
from wearline.mqtt.publisher import Publisher
from wearline.mqtt.source import MqttSource
from wearline.stores import open_store
from wearline.vitals.health import Health

# Every secret here holds the word "hush".
MQTT_PASSWORD, REDIS_PASSWORD, TOKEN = "hush/mqtt@#", "hush redis", "hush-token-0123456789"


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("ours"), names=["127.0.0.1"])


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("strangers"))


@pytest.fixture(scope="module")
def broker(tmp_path_factory, ours):
    """`url` is open to all. `secure_port` needs a client certificate and a password."""
    folder, port = tmp_path_factory.mktemp("broker"), free_port()
    passwords = folder / "passwords"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", passwords, "worker", MQTT_PASSWORD], check=True)
    secure = (
        f"listener {port} 127.0.0.1\nallow_anonymous false\npassword_file {passwords}\nrequire_certificate true\n"
        f"cafile {ours.ca}\ncertfile {ours.server_cert}\nkeyfile {ours.server_key}"
    )
    server = Mosquitto(folder, secure)
    settings = server.folder / "mosquitto.conf"
    settings.write_text("per_listener_settings true\n" + settings.read_text())
    server.secure_port = port
    with server:
        yield server


@pytest.fixture(scope="module")
def store(tmp_path_factory, ours):
    port = free_port()
    tls = ["--tls-port", port, "--tls-ca-cert-file", ours.ca]
    tls += ["--tls-cert-file", ours.server_cert, "--tls-key-file", ours.server_key]
    users = ["--user", "default", "off", "--user", "worker", "on", f">{REDIS_PASSWORD}"]
    users += [
        "~wearline:*",
        "&wearline:*",
        "+@all",
        "-@dangerous",
        "+info",
    ]  # as docs/how-to/deploy.md gives them
    with Redis(tmp_path_factory.mktemp("store"), *tls, *users) as server:
        server.secure_port = port
        yield server


def section(name, **values):
    return f"[{name}]\n" + "".join(f'{key} = "{value}"\n' for key, value in values.items() if value)


def test_a_worker_runs_through_tls_and_logins_and_shows_no_secret(tmp_path, wear_bundle, ours, broker, store):
    (tmp_path / "redis_password").write_text(REDIS_PASSWORD + "\n")
    (tmp_path / "wearline.toml").write_text(
        section("mqtt", **ours.login)
        + section("redis", username="worker", password_file="redis_password", **ours.login)
    )
    env = {"WEARLINE_TOKEN": TOKEN, "WEARLINE_WEBHOOK_SECRET": "hush", "WEARLINE_ALERTMANAGER_TOKEN": "hush"}
    with Receiver(400) as refusing:
        arguments = ["--model", wear_bundle, "-c", "wearline.toml"]
        arguments += ["--mqtt", f"mqtts://worker:hush%2Fmqtt%40%23@127.0.0.1:{broker.secure_port}"]
        arguments += ["--store", f"rediss://127.0.0.1:{store.secure_port}"]
        arguments += ["--webhook", f"http://hush:hush@127.0.0.1:{refusing.port}/hush?key=hush"]
        arguments += ["--alertmanager", f"http://127.0.0.1:{free_port()}/hush"]
        with Worker(tmp_path, *arguments, env=env) as worker:

            def get(path):
                return http(worker.url + path, {"Authorization": f"Bearer {TOKEN}"})[1]

            publish(broker.url, wearing("pump", 105))
            wait_for(lambda: 'outcome="delivered",sink="mqtt"} 3' in get("/metrics"), lambda: worker.log)
            wait_for(lambda: "is refused" in worker.log and "alertmanager: cannot deliver" in worker.log)
            assert "Replace pump" in get("/api/alerts")
            paths = ["/", "/metrics", "/healthz", "/readyz"]
            paths += [f"/api/{name}" for name in ("summary", "alerts", "rejected", "machines/pump")]
            shown = [*map(get, paths)]
            for server, part in ((broker, "source"), (store, "store")):
                server.kill()
                wait_for(lambda part=part: f'"{part}"' in get("/readyz"))
            shown += map(get, paths)
            broker.start(), store.start()
            wait_for(worker.ready, lambda: worker.log)
            worker.stop()
    shown += [worker.log, *(file.read_text("latin-1") for file in store.folder.rglob("*.aof"))]
    for text in shown:
        assert "hush" not in text and base64.b64encode(b"hush:hush").decode() not in text


MISTAKES = {
    "an unknown authority": "certificate cannot be trusted",
    "another name": "certificate cannot be trusted",
    "a wrong password": "it refuses us",
    "no client certificate": "may want a client certificate",
    "a stranger's client certificate": "may want another client certificate",
}


def login(mistake, ours, strangers):
    """The host, the password's prefix and the TLS files of someone who makes this mistake."""
    files = {
        "an unknown authority": {"ca_file": None},
        "no client certificate": {"cert_file": None, "key_file": None},
        "a stranger's client certificate": strangers.login | {"ca_file": ours.ca},
    }
    host = "localhost" if mistake == "another name" else "127.0.0.1"
    return host, "not " * (mistake == "a wrong password"), ours.login | files.get(mistake, {})


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_in_the_brokers_login_is_named(
    tmp_path, monkeypatch, wear_bundle, ours, strangers, broker, mistake
):
    host, wrong, files = login(mistake, ours, strangers)
    monkeypatch.setenv("WEARLINE_MQTT_PASSWORD", wrong + MQTT_PASSWORD)
    (tmp_path / "w.toml").write_text(
        section("mqtt", url=f"mqtts://worker@{host}:{broker.secure_port}", **files)
    )
    worker = Worker(tmp_path, "--model", wear_bundle, "-c", "w.toml").spawn()
    try:
        wait_for(lambda: MISTAKES[mistake] in worker.log, lambda: worker.log, 40)
        assert not worker.ready()
    finally:
        worker.stop()
    assert "hush" not in worker.log and "Traceback" not in worker.log


def test_tls_to_a_plain_port_and_a_login_with_no_name_are_named(ours, broker):
    with pytest.raises(WearlineError, match="may want mqtt://"):
        publish(f"mqtts://127.0.0.1:{broker.port}", [])
    nameless = MqttSettings(url=f"mqtts://127.0.0.1:{broker.secure_port}", **ours.login)
    with pytest.raises(WearlineError, match=r"no `mqtt\.username` is set"), Publisher(nameless):
        pass


def test_a_busy_broker_is_tried_again_and_its_reason_is_told():
    def answer():
        while not stop.is_set():
            with suppress(TimeoutError), server.accept()[0] as client:
                version_5 = b"MQTT\x05" in client.recv(1000)
                client.sendall(b"\x20\x03\x00\x88\x00" if version_5 else b"\x20\x02\x00\x03")

    health, stop = Health(), threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(0.1)
        settings = MqttSettings(url=f"mqtt://127.0.0.1:{server.getsockname()[1]}")
        pool.submit(answer)
        running = pool.submit(MqttSource(Broker(settings), ["a"], health).run, print, lambda _: 0.1, stop)
        try:
            wait_for(lambda: health.problems["source"] != "starting")
        finally:
            stop.set()
        running.result()
    assert "Server unavailable" in health.problems["source"]


def test_a_tls_file_of_the_store_that_is_missing_is_named(tmp_path):
    with pytest.raises(WearlineError, match=r"gone\.pem"):
        open_store(Settings(store="rediss://127.0.0.1:1", redis=RedisSettings(ca_file=tmp_path / "gone.pem")))


@pytest.mark.parametrize("mistake", [None, *MISTAKES])
def test_a_mistake_in_the_stores_login_is_refused(monkeypatch, ours, strangers, store, mistake):
    host, wrong, files = login(mistake, ours, strangers)
    monkeypatch.setenv("WEARLINE_REDIS_PASSWORD", wrong + REDIS_PASSWORD)
    settings = Settings(store=f"rediss://worker@{host}:{store.secure_port}", redis=RedisSettings(**files))
    if not mistake:
        with closing(open_store(settings)) as opened:
            assert opened.identity
        return
    with pytest.raises(WearlineError) as caught:
        open_store(settings)
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "redis://me:hush@host:1/0",
        "redis://me:a@hush@host:1/0",
        "redis://me:hush://a@host:1/0",
        "redis://me:hush?#/@host:1/0",
        "redis://host:1/0?password=hush",
        "redis://host:1/0?password=a@hush",
        "redis://me:hush@host:1/0?next=a://b",
        "me:hush@host:1",
    ],
)
def test_no_way_of_writing_a_password_in_a_url_shows_it(url):
    assert "hush" not in redact(url)

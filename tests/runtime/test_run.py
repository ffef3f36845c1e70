"""`wearline run` on a real broker and store."""

import socket
import subprocess
import sys
import time

import pytest

from tests.support.models import wear_model, wearing
from tests.support.rig import Rig
from tests.support.servers import Mosquitto, wait_for
from tests.support.worker import Listener, Worker, publish, wearline
from wearline.core.events import Event
from wearline.formats.wearline import encode


def test_readings_become_forecasts_and_alerts_that_resolve(tmp_path, mosquitto, store_url, wear_bundle):
    arguments = ["--model", wear_bundle, "--mqtt", mosquitto.url, "--store", store_url, "--publish-forecasts"]
    expected = Rig(wear_model()).send(*wearing("a/b#+", 105))
    with (
        Worker(tmp_path, *arguments) as worker,
        Listener(mosquitto.port) as alerts,
        Listener(mosquitto.port, "wearline/forecasts/#") as forecasts,
    ):
        publish(mosquitto.url, wearing("a/b#+", 105))
        worker.wait_for_readings(105)
        found = worker.forecasts()["a/b#+", "main"]
        assert found["remaining_mean"] == pytest.approx(
            expected.forecast("a/b#+")["remaining_mean"], rel=1e-4
        )
        wait_for(lambda: forecasts.messages and forecasts.messages[-1]["age"] == 105)
        assert {alert["kind"] for alert in worker.items("/api/alerts")} == {"replace"}

        publish(mosquitto.url, [Event("a/b#+", "replaced", meter=105)])
        wait_for(lambda: len(alerts.messages) >= 4)
        expected.send(Event("a/b#+", "replaced", meter=105))
        assert [(a["id"], a["status"]) for a in alerts.messages] == [
            (a.id, a.status) for a in expected.alerts
        ]
        assert set(alerts.topics) == {"wearline/alerts/a%2Fb%23%2B"}
        assert worker.items("/api/alerts") == []
        assert worker.stop() == 0
        assert "Replace a/b#+" in worker.log


def test_malformed_messages_stop_neither_the_stream_nor_their_batch(tmp_path, mosquitto, wear_bundle):
    future = {"machine": "m", "time": time.time() + 1e6, "meter": 90, "values": {"vibration": 1}}
    bad = [b"\xff\xfe", b"", b"[" * 100_000, {"values": {}}, future]
    mixed = b"[1," + encode(wearing("m", 2, start=5))[1:]
    with Worker(tmp_path, "--model", wear_bundle, "--mqtt", mosquitto.url) as worker:
        publish(mosquitto.url, [*bad, *wearing("m", 5), mixed])
        worker.wait_for_readings(7)
        assert worker.metric("wearline_readings_total", outcome="rejected") == 6
        assert worker.forecasts()["m", "main"]["age"] == 7
        assert "rejected a message" in worker.log


@pytest.mark.parametrize("protocol", ["3.1.1", "5"])
def test_what_is_sent_while_the_worker_is_stopped_is_waiting_for_it(tmp_path, wear_bundle, protocol):
    (tmp_path / "wearline.toml").write_text(f'mqtt.protocol = "{protocol}"')
    with (
        Mosquitto(tmp_path) as broker,
        Worker(tmp_path, "--model", wear_bundle, "--mqtt", broker.url, "-c", "wearline.toml") as worker,
    ):
        assert worker.stop() == 0
        publish(broker.url, wearing("m", 90, step=0.1))
        worker.start().wait_for_readings(900)
        assert worker.forecasts()["m", "main"]["age"] == 90


def test_a_retained_replacement_resets_once_over_two_restarts(tmp_path, mosquitto, wear_bundle):
    with Worker(tmp_path, "--model", wear_bundle, "--mqtt", mosquitto.url) as worker:
        publish(mosquitto.url, [Event("m", "installed", meter=0)])
        publish(mosquitto.url, [Event("m", "replaced", meter=10)], "wearline/in/events", retain=True)
        for start in (10, 20, 30):
            publish(mosquitto.url, wearing("m", 10, start, 10))
            worker.wait_for_readings(10)
            worker.stop()
            worker.start().wait_for_metric("wearline_events_total", 1, outcome="duplicate")
        expected = (
            Rig(wear_model()).send(Event("m", "replaced", meter=10), *wearing("m", 30, 10, 10)).forecast()
        )
        found = worker.forecasts()["m", "main"]
        assert (found["age"], found["remaining_mean"]) == pytest.approx(
            (30, expected["remaining_mean"]), rel=1e-4
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "absent"], "cannot read absent"),
        (["--listen", "127.0.0.1:{taken}"], "in use"),
        (["--listen", "nonsense"], "HOST:PORT"),
        (["--mqtt", "http://127.0.0.1:{taken}"], "mqtt://HOST:PORT"),
        (["--store", "no/such/folder/state.db"], "no/such/folder"),
        (["--lead-time", "-1"], "lead_time"),
        (["-c", "absent.toml"], "cannot read absent.toml"),
    ],
)
def test_a_bad_start_gets_one_clear_message(tmp_path, wear_bundle, arguments, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        usual = ["--model", wear_bundle, "--mqtt", f"mqtt://127.0.0.1:{port}", "--listen", "127.0.0.1:0"]
        words = [word.format(taken=port) for word in arguments]
        done = wearline("run", *usual, *words, check=False, cwd=tmp_path, timeout=120)
    assert done.returncode == 1
    assert message in done.stderr.splitlines()[-1]


def test_the_worker_loads_no_training_library():
    code = "import sys, wearline.runtime.worker, wearline.cli.run; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "onnxruntime" in modules
    assert not {"torch", "pandas", "lifelines", "onnx"} & set(modules)

import signal
import socket

import pytest

from tests.support.rig import T0
from tests.support.servers import Process, free_port, wait_for
from tests.support.worker import WEARLINE, Worker, publish, wearline
from wearline.config.settings import MqttSettings, Settings
from wearline.core.errors import WearlineError
from wearline.formats.sparkplug_schema import DOUBLE, Payload
from wearline.mqtt import link
from wearline.runtime.dry_run import dry_run

SETTINGS = """
[mqtt]
client_id = "the-worker"
[[mqtt.topics]]
topic = "plant/{machine}/{signal}"
format = "value"
[[mqtt.topics]]
topic = "spBv1.0/#"
format = "sparkplug"
rebirth = true
"""


class DryRun(Process):
    def __init__(self, folder, command, *arguments):
        words = [*WEARLINE, command, "-c", "wearline.toml", "--dry-run", "--duration", 600, *arguments]
        super().__init__(words, folder, "dry")

    def ready(self):
        return "Dry run for" in self.log

    def finish(self, last):
        wait_for(lambda: last in self.log, lambda: self.log)
        assert self.stop(signal.SIGINT) == 0
        return self.log


def test_it_shows_what_topics_decode_to_and_what_the_model_lacks(tmp_path, mosquitto, wear_bundle):
    (tmp_path / "wearline.toml").write_text(SETTINGS)
    with DryRun(tmp_path, "run", "--mqtt", mosquitto.url, "--model", wear_bundle) as dry:
        for topic, body in {"P1/Vib": b"2.5", "P1/temperature": b"nan", "P2/load": b"1"}.items():
            publish(mosquitto.url, [body], f"plant/{topic}")
        publish(mosquitto.url, [{"machine": "P1", "values": {"\x1b[2J": 1}}, b"\xff"])
        said = dry.finish("rejected  wearline/in/test")
    for expected in (
        "Vib=2.5",
        "Messages: 5.",
        "1 × not JSON",
        'vibration never arrived; if it is Vib, give its topic signals."vibration" = "Vib"',
        "temperature never arrived from P2, and was never a good number from P1",
        "load never arrived from P1",
        "no meter arrives",
    ):
        assert expected in said
    assert "\x1b" not in said
    assert not list(tmp_path.glob("*.db*"))


def test_beside_a_worker_it_uses_its_births_and_disturbs_nothing(tmp_path, mosquitto, wear_bundle):
    def sparkplug(topic, seconds, **metric):
        payload = Payload(
            timestamp=int(T0 + seconds) * 1000, metrics=[{"alias": 1, "double_value": 7} | metric]
        )
        publish(mosquitto.url, [payload.SerializeToString()], f"spBv1.0/g/{topic}")

    (tmp_path / "wearline.toml").write_text(SETTINGS)
    with Worker(tmp_path, "-c", "wearline.toml", "--mqtt", mosquitto.url, "--model", wear_bundle) as worker:
        sparkplug("NBIRTH/pump", 0, name=b"vibration", datatype=DOUBLE)
        worker.wait_for_readings(1)
        with DryRun(tmp_path, "run", "--mqtt", mosquitto.url) as dry:
            sparkplug("NDATA/pump", 60)
            worker.wait_for_readings(2)
            assert "WARNING" not in worker.log
            worker.stop()
            sparkplug("NDATA/pump", 120)
            sparkplug("NDATA/unborn", 120)
            said = dry.finish("aliases are unknown")
        assert "vibration=7" in said
        assert "Messages: 3." in said  # a request for a rebirth would have been a fourth
        worker.start().wait_for_readings(1)


def test_the_bridges_dry_run_needs_no_kafka_and_says_when_nothing_came(tmp_path, mosquitto):
    said = wearline("bridge", "--dry-run", "--duration", 0.1, "--mqtt", mosquitto.url, cwd=tmp_path).stdout
    assert "Nothing arrived on wearline/in/#" in said


def test_an_unreachable_broker_ends_it(tmp_path):
    done = wearline(
        "run", "--dry-run", "--mqtt", f"mqtt://127.0.0.1:{free_port()}", check=False, cwd=tmp_path
    )
    assert (done.returncode, "cannot reach the broker" in done.stderr) == (1, True)


def test_a_server_that_is_no_broker_ends_it(monkeypatch):
    monkeypatch.setattr(link, "ANSWER", 0.0)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        settings = Settings(mqtt=MqttSettings(url=f"mqtt://127.0.0.1:{mute.getsockname()[1]}"))
        with pytest.raises(WearlineError, match="does not answer as an MQTT broker"):
            dry_run(settings, {}, {}, 600, print)

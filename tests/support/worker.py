"""A real `wearline run` process, and MQTT clients to feed it and hear it."""

import json
import subprocess
import sys
import threading
import urllib.error
import urllib.parse
import urllib.request

import paho.mqtt.client as paho
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import Process, free_port, wait_for
from wearline.config.settings import MqttSettings
from wearline.core.forecast.figures import FIGURES
from wearline.formats.wearline import encode
from wearline.mqtt.publisher import Publisher

WEARLINE = [sys.executable, "-m", "wearline"]
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wearline(*arguments, check=True, **options):
    """Run a command to its end."""
    done = subprocess.run(
        [*WEARLINE, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def http(url, headers=None):
    """The status and body; status 0 if nothing answers."""
    try:
        with _direct.open(urllib.request.Request(url, headers=headers or {}), timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


class Reader:
    """Reads the API and the metrics at `self.url`."""

    def get(self, path):
        status, body = http(self.url + path)
        assert status == 200, f"{path}: {status} {body}\n{self.log[-2000:]}"
        return json.loads(body)

    def items(self, path):
        """Every page of a listing."""
        page = self.get(f"{path}?limit=1000")
        items = page["items"]
        while page["next"]:
            page = self.get(f"{path}?limit=1000&cursor={urllib.parse.quote(page['next'])}")
            items += page["items"]
        return items

    def forecasts(self):
        return {(item["machine"], item["component"]): item for item in self.items("/api/machines")}

    def samples(self):
        families = text_string_to_metric_families(http(self.url + "/metrics")[1])
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        return sum(s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items())

    def wait_for_metric(self, name, least, timeout=120, **labels):
        def what():
            return f"{name}{labels} to reach {least}, from {self.metric(name, **labels)}:\n{self.log[-2000:]}"

        wait_for(lambda: self.metric(name, **labels) >= least, what, timeout, every=0.2)

    def wait_for_readings(self, count, timeout=120):
        """Until this process has applied so many."""
        self.wait_for_metric("wearline_readings_total", count, timeout, outcome="applied")


class Worker(Reader, Process):
    """Started, it is ready: subscribed, with its state loaded."""

    def __init__(self, folder, *arguments, env=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*WEARLINE, "run", "--listen", f"127.0.0.1:{self.port}", *arguments]
        super().__init__(command, folder, f"worker-{self.port}", env)

    def ready(self):
        return http(self.url + "/readyz")[0] == 200


def publish(url, messages, topic="wearline/in/test", retain=False):
    """Each message is bytes, a JSON value, a Reading or an Event."""
    with Publisher(MqttSettings(url=url)) as publisher:
        for message in messages:
            if isinstance(message, dict | list):
                message = json.dumps(message).encode()
            publisher.publish(topic, message if isinstance(message, bytes) else encode([message]), retain)


class Listener:
    """Collects the JSON published on a topic filter, in a session that outlasts its connection."""

    def __init__(self, port, topic="wearline/alerts/#", user=None):
        self.topics, self.messages, subscribed = [], [], threading.Event()
        self._client = paho.Client(
            paho.CallbackAPIVersion.VERSION2, f"listener-{free_port()}", clean_session=False
        )
        self._client.username_pw_set(user)
        self._client.on_connect = lambda client, *details: client.subscribe(topic, 1)
        self._client.on_subscribe = lambda *details: subscribed.set()
        self._client.on_message = self._on_message
        self._client.reconnect_delay_set(1, 1)
        self._client.connect("127.0.0.1", port)
        self._client.loop_start()
        assert subscribed.wait(60)

    def _on_message(self, client, userdata, message):
        self.topics.append(message.topic)
        self.messages.append(json.loads(message.payload))

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._client.disconnect()
        self._client.loop_stop()


def as_served(replayed):
    """`replay` shows the model's own figures. The worker withholds those that are at odds with the action."""
    changes = {
        "unknown": dict.fromkeys((*FIGURES, "replace_date", "failure_date", "risk_group")),
        "replace": {"replace_in": 0.0},
    }
    return replayed | changes.get(replayed["action"], {})

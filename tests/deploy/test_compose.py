import json
import re
import shutil
import subprocess
import time
from contextlib import ExitStack

import pytest
import redis
import yaml

from tests.deploy.containers import DEPLOY, Network, instruction
from tests.support.alertmanager import alertmanager_program
from tests.support.models import wearing
from tests.support.servers import program, wait_for
from tests.support.worker import http, publish, wearline
from tests.web.writing import post
from wearline.core.errors import WearlineError
from wearline.formats.wearline import encode

COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
SERVICES = COMPOSE["services"]


class Stack(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.network, self._secrets = Network(folder), folder / "secrets"
        subprocess.run([shutil.copy(DEPLOY / "make-secrets.sh", folder)], check=True, capture_output=True)

    def secret(self, name):
        return (self._secrets / name).read_text()

    def mqtt(self, user):
        return f"mqtt://{user}:{self.secret(f'mqtt_{user}_password')}@127.0.0.1:{self.network.ports[1883]}"

    def up(self, name, port=None, model=None):
        service = SERVICES[name]
        mounts = dict.fromkeys(service.get("tmpfs", ()))
        mounts |= {f"/run/secrets/{one}": self._secrets / one for one in service.get("secrets", ())}
        for volume in service.get("volumes", ()):
            source, inside = re.sub(r"\$\{\w+:-(.*)\}", r"\1", volume).split(":")[:2]
            mounts[inside] = None if source in COMPOSE["volumes"] else model or DEPLOY / source
        details = service.get("environment", {}), mounts, port
        if "build" in service:
            return self.enter_context(self.network.wearline(name, service["command"], *details))
        command = service.get("entrypoint") or [alertmanager_program(), *service["command"]]
        return self.enter_context(self.network.container(name, command, *details))

    def healthy(self, container, check):
        words = [self.network.translate(word.replace("$$", "$"), container.folder) for word in check]
        wait_for(
            lambda: subprocess.run(words, env=container.env, capture_output=True).returncode == 0,
            lambda: container.log,
            every=0.5,
        )

    def servers(self):
        broker, store = self.up("mosquitto", 1883), self.up("redis", 6379)
        self.healthy(store, ["sh", "-c", SERVICES["redis"]["healthcheck"]["test"][1]])
        return broker, store

    def get(self, path):
        headers = {"Authorization": f"Bearer {self.secret('wearline_token')}"}
        return http(f"http://127.0.0.1:{self.network.ports[8470]}{path}", headers)[1]


@pytest.fixture
def stack(tmp_path):
    with Stack(tmp_path) as started:
        yield started


def test_the_stack_scores_the_simulator_alerts_and_lets_no_stranger_in(stack):
    broker, store = stack.servers()
    alertmanager, worker = stack.up("alertmanager", 9093), stack.up("worker", 8470)
    stack.healthy(worker, instruction("HEALTHCHECK"))
    stack.up("simulator")
    wait_for(lambda: len(json.loads(stack.get("/api/machines"))["items"]) == 20, lambda: worker.log)

    reading = {"machine": "old", "meter": 1, "values": {"load": 1}, "steady": True}
    publish(stack.mqtt("plant"), [reading, {"machine": "old", "meter": 1, "event": "offline"}])
    wait_for(lambda: '"machine":"old"' in http(f"http://127.0.0.1:{alertmanager.port}/api/v2/alerts")[1])
    recorded = wearline("record", "replaced", "old", "--meter", 2, "--mqtt", stack.mqtt("plant"))
    assert recorded.stdout.startswith("Applied")  # the reply came through the ACL

    event = {"machine": "old", "event": "replaced", "meter": 3}
    for token, status in (("wearline_token", 403), ("wearline_operator_token", 200)):
        headers = {"Authorization": f"Bearer {stack.secret(token)}"}
        assert post(f"http://127.0.0.1:{worker.port}/api/events", event, headers)[0] == status

    assert http(f"http://127.0.0.1:{worker.port}/api/machines")[0] == 401
    with pytest.raises(WearlineError, match="Not authorized"):
        publish(f"mqtt://127.0.0.1:{broker.port}", [b"{}"])
    with pytest.raises(redis.AuthenticationError), redis.Redis(port=store.port, retry=None) as client:
        client.ping()


def test_killing_the_broker_and_redis_loses_neither_state_nor_a_backlog(stack, wear_bundle):
    """The backlog is three times Mosquitto's default limit, and its last message has QoS 0."""
    broker, store = stack.servers()
    worker, readings = stack.up("worker", 8470, wear_bundle), wearing("pump", 31, step=0.01)
    stack.healthy(worker, instruction("HEALTHCHECK"))
    publish(stack.mqtt("plant"), readings[:100] + wearing("fan", 5))
    wait_for(lambda: 'readings_total{outcome="applied"} 105' in stack.get("/metrics"), lambda: worker.log)
    worker.kill()
    store.kill()
    publish(stack.mqtt("plant"), readings[100:-1])
    careless = ["-L", stack.mqtt("plant") + "/wearline/in/pump", "-q", "0", "-m", encode(readings[-1:])]
    subprocess.run([program("mosquitto_pub"), *careless], check=True)
    publish(stack.mqtt("plant"), wearing("fan", 5))  # repeats, confirmed after that
    published, saved = time.time(), broker.folder / "mosquitto/data/mosquitto.db"
    wait_for(lambda: saved.exists() and saved.stat().st_mtime > published, "the broker to save", 30)
    broker.kill()
    broker.start()
    store.start()
    stack.healthy(store, ["sh", "-c", SERVICES["redis"]["healthcheck"]["test"][1]])
    worker.start()
    wait_for(lambda: 'readings_total{outcome="applied"} 3000' in stack.get("/metrics"), lambda: worker.log)
    assert [item["age"] for item in json.loads(stack.get("/api/machines"))["items"]] == [5, 31]
    assert "WARNING" not in worker.log.replace("WARNING alertmanager", "")


def test_ports_are_on_loopback_and_every_password_is_a_file_made_at_random(stack, tmp_path):
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        for name, value in service.get("environment", {}).items():
            if re.search("PASSWORD|TOKEN|SECRET", name):
                assert name.endswith("_FILE") and value.removeprefix("/run/secrets/") in service["secrets"]
    made = {name: (tmp_path / secret["file"]).read_text() for name, secret in COMPOSE["secrets"].items()}
    assert len(set(made.values())) == len(made) and all(len(text) == 48 for text in made.values())
    assert (tmp_path / "secrets").stat().st_mode & 0o077 == 0
    subprocess.run([tmp_path / "make-secrets.sh"], check=True, capture_output=True)
    assert all(stack.secret(name) == text for name, text in made.items())


def test_compose_accepts_the_file_and_finds_what_it_mounts():
    command = [program("docker-compose"), "--profile", "kafka", "config", "--format", "json"]
    services = json.loads(subprocess.run(command, cwd=DEPLOY, check=True, capture_output=True).stdout)[
        "services"
    ]
    assert services.keys() == SERVICES.keys()
    mounts = [volume for service in services.values() for volume in service.get("volumes", ())]
    assert all((DEPLOY / mount["source"]).is_dir() for mount in mounts if mount["type"] == "bind")


def test_amtool_accepts_the_configuration():
    command = [program("amtool"), "check-config", DEPLOY / "alertmanager/alertmanager.yml"]
    assert "SUCCESS" in subprocess.run(command, check=True, capture_output=True, text=True).stdout

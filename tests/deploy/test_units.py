"""The systemd unit and the Kubernetes manifests."""

import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import redis
import yaml

from tests.deploy.containers import DEPLOY, Network
from tests.support.servers import program, wait_for
from tests.support.worker import http

MANIFESTS = {
    (manifest["kind"], manifest["metadata"]["name"]): manifest
    for file in sorted((DEPLOY / "kubernetes").glob("*.yaml"))
    for manifest in yaml.safe_load_all(file.read_text())
}


def test_systemd_has_no_complaint_about_the_unit(tmp_path):
    text = (DEPLOY / "systemd/wearline.service").read_text()
    unit = tmp_path / "wearline.service"
    unit.write_text(text.replace("/opt/wearline/bin", str(Path(sys.executable).parent)))
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and "wearline" not in done.stderr, done.stderr


@pytest.mark.parametrize("name", MANIFESTS, ids="/".join)
def test_a_manifest_follows_the_kubernetes_schema(name):
    assert kubernetes_validate.validate(MANIFESTS[name], "1.33", strict=True)


def test_the_pods_commands_run_and_answer_their_probes(tmp_path, wear_bundle, mosquitto):
    network, secrets, settings = Network(tmp_path), tmp_path / "secrets", tmp_path / "settings"
    secrets.mkdir(), settings.mkdir()
    (secrets / "wearline_token").write_text("a-token-that-is-long-enough")
    (secrets / "redis_password").write_text("a-password")
    (settings / "wearline.toml").write_text(f'[mqtt]\nurl = "{mosquitto.url}"')
    sources = {"secrets": secrets, "settings": settings, "model": wear_bundle}

    def pod(*name):
        [container] = MANIFESTS[name]["spec"]["template"]["spec"]["containers"]
        env = {variable["name"]: variable.get("value", "") for variable in container.get("env", ())}
        mounts = {mount["mountPath"]: sources.get(mount["name"]) for mount in container["volumeMounts"]}
        return container, env, mounts, container["ports"][0]["containerPort"]

    store, *store_details = pod("StatefulSet", "wearline-redis")
    worker, *worker_details = pod("Deployment", "wearline")
    with (
        network.container("redis", store["command"], *store_details) as server,
        network.wearline("worker", worker["args"], *worker_details) as process,
        redis.Redis(port=server.port, password="a-password", decode_responses=True) as client,
    ):
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            url = f"http://127.0.0.1:{process.port}{worker[probe]['httpGet']['path']}"
            wait_for(lambda url=url: http(url, {"Host": "10.1.2.3:8470"})[0] == 200, lambda: process.log)
        lines = (DEPLOY / "redis/durable.conf").read_text().splitlines()
        durable = dict(line.split() for line in lines if line and not line.startswith("#"))
        assert client.config_get(*durable) == durable

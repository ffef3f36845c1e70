"""The Dockerfile's own lines, run in a clean virtual environment."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.deploy.containers import DEPLOY, DOCKERFILE
from tests.faults.plant import long_only
from tests.support.servers import ROOT, Process, free_port, wait_for
from tests.support.worker import http, publish

CLEAN = {"PYTHONPATH": ""}
COPIED = [
    name for line in re.findall(r"^COPY (?!--)(.*) \S+$", DOCKERFILE, re.MULTILINE) for name in line.split()
]


def test_the_build_is_given_just_what_it_copies():
    allowed = re.findall(r"^!(.*)$", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert allowed == COPIED and all((ROOT / name).exists() for name in COPIED)


@long_only
@pytest.mark.timeout(1800)
def test_the_install_has_no_torch_and_serves_the_demos_model(tmp_path, mosquitto):
    source, prefix = tmp_path / "src", tmp_path / "opt"
    source.mkdir()
    for name in COPIED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    [install] = re.findall(r"^RUN python (.*)$", DOCKERFILE.replace("\\\n", ""), re.MULTILINE)
    subprocess.run(
        ["sh", "-c", f"{sys.executable} {install.replace('/opt/wearline', str(prefix))}"],
        cwd=source,
        check=True,
        env=os.environ | CLEAN,
    )
    shutil.rmtree(source)
    [packages] = prefix.glob("lib/*/site-packages")
    assert not list(packages.glob("torch*"))

    listen, model = f"127.0.0.1:{free_port()}", packages / "wearline_simulators/demo/model"
    command = [prefix / "bin/wearline", "run", "--model", model, "--mqtt", mosquitto.url, "--listen", listen]
    with Process(command, tmp_path / "state", "worker", CLEAN) as worker:
        wait_for(lambda: http(f"http://{listen}/readyz")[0] == 200, lambda: worker.log)
        publish(mosquitto.url, [{"machine": "pump", "meter": 1, "values": {"vibration": 2}}])
        wait_for(lambda: http(f"http://{listen}/api/machines/pump")[0] == 200, lambda: worker.log)
        assert http(f"http://{listen}/")[0] == 200
        assert worker.stop() == 0

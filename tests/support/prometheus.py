"""A real Prometheus, on the shipped configuration with only its addresses and its pace changed."""

import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from tests.support.servers import ROOT, Server, free_port, program
from tests.support.worker import http

DEPLOYED = ROOT / "deploy" / "prometheus"


def promtool(*arguments, text=None):
    done = subprocess.run(
        [program("promtool"), *map(str, arguments)],
        input=text,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def _changed(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


class Prometheus(Server):
    def __init__(self, folder, worker_ports, token_file):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        command.append(f"--web.listen-address=127.0.0.1:{self.port}")
        super().__init__(command, Path(folder) / "prometheus", "prometheus")
        changes = {
            "15s": "1s",
            '["worker:8470"]': json.dumps([f"127.0.0.1:{port}" for port in worker_ports]),
            '["alertmanager:9093"]': "[]",
            "/run/secrets/wearline_token": str(token_file),
        }
        self.config = self.folder / "prometheus.yml"
        self.config.write_text(_changed((DEPLOYED / "prometheus.yml").read_text(), changes))
        (self.folder / "rules.yml").write_text(
            re.sub(r"interval: \w+", "interval: 1s", (DEPLOYED / "rules.yml").read_text())
        )

    def ready(self):
        return http(self.url + "/-/ready")[0] == 200

    def query(self, expression):
        """The labels and value of each series."""
        status, body = http(f"{self.url}/api/v1/query?{urlencode({'query': expression})}")
        assert status == 200, f"{expression}: {body}"
        return [(one["metric"], float(one["value"][1])) for one in json.loads(body)["data"]["result"]]

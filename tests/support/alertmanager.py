"""A real Alertmanager on loopback, without clustering."""

import json
import shutil
from pathlib import Path

from tests.support.servers import Server, free_port, program
from tests.support.worker import http


def alertmanager_program():
    return shutil.which("alertmanager") or program("prometheus-alertmanager")  # Debian's name


class Alertmanager(Server):
    def __init__(self, folder, configuration):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [
            alertmanager_program(),
            "--config.file=alertmanager.yml",
            "--storage.path=data",
            f"--web.listen-address=127.0.0.1:{self.port}",
            "--cluster.listen-address=",
        ]
        super().__init__(command, Path(folder) / f"alertmanager-{self.port}", "alertmanager")
        (self.folder / "alertmanager.yml").write_text(json.dumps(configuration))

    def ready(self):
        return http(self.url + "/-/ready")[0] == 200

    def alerts(self):
        """Those that are firing."""
        return json.loads(http(self.url + "/api/v2/alerts")[1])

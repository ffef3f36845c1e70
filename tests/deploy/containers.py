"""Running a container's own command, environment and files as a plain process, with no Docker engine.

Each container gets a folder for its files, and each `host:port` becomes a free port on loopback.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from tests.support.servers import ROOT, Server, free_port, program

DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
_FOLDERS = r"(?<![\w/.:])/(?:run/secrets|tmp|data|model|mosquitto|alertmanager|etc)\b"


def instruction(name):
    """The JSON form of the Dockerfile's last instruction of this name."""
    return json.loads(re.findall(rf"^{name} [^[]*(\[.*\])$", DOCKERFILE, re.MULTILINE)[-1])


class Network:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.ports = {port: free_port() for port in (1883, 6379, 8470, 9093)}

    def translate(self, text, root):
        text = re.sub(_FOLDERS, lambda match: f"{root}{match[0]}", text)
        text = re.sub(
            r"(?<=[/@])(mosquitto|(wearline-)?redis|alertmanager)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text
        )
        ports = "|".join(map(str, self.ports))
        return re.sub(rf"(?<=[: ])({ports})\b", lambda match: str(self.ports[int(match[0])]), text)

    def container(self, name, command, env, mounts, port=None):
        """`mounts` maps a path in the container to a file or folder, or to None for an empty folder."""
        root = self.folder / name
        for inside, source in mounts.items():
            target = root / inside.lstrip("/")
            (target.parent if source and source.is_file() else target).mkdir(parents=True, exist_ok=True)
            if source and source.is_file():
                shutil.copy(source, target)
            elif source:
                shutil.copytree(source, target, dirs_exist_ok=True)
        for file in (*root.rglob("*.conf"), *root.rglob("*.sh"), *root.rglob("*.toml")):
            # Started by root, Mosquitto would change to a user that cannot read the test's folder.
            user = "user root\n" * (file.name == "mosquitto.conf" and os.geteuid() == 0)
            file.write_text(user + self.translate(file.read_text(), root))
        programs = [sys.executable, *map(program, ("mosquitto", "mosquitto_passwd", "redis-server"))]
        path = os.pathsep.join([*(str(Path(one).parent) for one in programs), os.environ["PATH"]])
        env = {key: self.translate(str(value), root) for key, value in env.items()} | {"PATH": path}
        words = [command[0], *(self.translate(word, root) for word in command[1:])]
        server = Server(words, root, name, env)
        if port:
            server.port = self.ports[port]
        else:
            server.ready = lambda: True
        return server

    def wearline(self, name, arguments, env, mounts, port=None):
        """A container of Wearline's own image."""
        built_in = dict(re.findall(r"(WEARLINE_\w+)=(\S+)", DOCKERFILE))
        return self.container(name, [*instruction("ENTRYPOINT"), *arguments], built_in | env, mounts, port)

"""A real RabbitMQ with its MQTT plugins, on free loopback ports. It hangs up on whatever it refuses."""

import json
import os
from pathlib import Path

import pytest

from tests.support.servers import Process, Server, free_port, program

RABBITMQ_TESTS = [pytest.mark.xdist_group("rabbitmq")]  # one process runs them all, and they share a broker

_INPUT, _ALERTS = r"wearline\.in\.", r"wearline\.alerts\."  # RabbitMQ writes a topic's / as a dot
# What each user may read and write. The password is the name.
RIGHTS = {
    "anything": (".*", ".*"),
    "narrow": (f"^({_INPUT}|{_ALERTS})", f"^({_INPUT}|{_ALERTS})"),
    "least": (f"^{_INPUT}", rf"^{_ALERTS}(?!forbidden)"),
}
_LOOPBACK = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
_ONE_CORE = "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none"


def _definitions():
    return {
        "vhosts": [{"name": "/"}],
        "users": [{"name": name, "password": name, "tags": []} for name in RIGHTS],
        "permissions": [
            {"user": name, "vhost": "/", "configure": ".*", "read": ".*", "write": ".*"} for name in RIGHTS
        ],
        "topic_permissions": [
            {"user": name, "vhost": "/", "exchange": "amq.topic", "read": read, "write": write}
            for name, (read, write) in RIGHTS.items()
        ],
    }


class RabbitMQ(Server):
    """`url` may do anything, as may a client with no login."""

    patience = 300  # its first start is slow on a busy machine

    def __init__(self, folder):
        self.port, self.websocket_port, names_port = free_port(), free_port(), free_port()
        self.url, folder = self.url_of("anything"), Path(folder) / f"rabbitmq-{self.port}"
        server = program("rabbitmq-server")
        env = {
            "PATH": f"{Path(server).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": folder,
            "ERL_EPMD_PORT": names_port,
            "ERL_AFLAGS": f"{_LOOPBACK} {_ONE_CORE}",
            "RABBITMQ_NODENAME": f"test{self.port}@localhost",
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_LOG_BASE": folder,
            "RABBITMQ_LOGS": "-",
            "RUNNING_UNDER_SYSTEMD": "true",  # so that its script becomes the server, and a kill ends that
        }
        super().__init__([server], folder, "rabbitmq", {name: str(value) for name, value in env.items()})
        # Erlang's name server. Left to RabbitMQ, it would listen on every interface and outlive the test.
        self._epmd = Process([program("epmd"), "-address", "127.0.0.1", "-port", names_port], folder, "epmd")
        (folder / "plugins").write_text("[rabbitmq_mqtt,rabbitmq_web_mqtt].")
        (folder / "definitions.json").write_text(json.dumps(_definitions()))
        (folder / "rabbitmq.conf").write_text(
            "listeners.tcp = none\n"
            "distribution.listener.interface = 127.0.0.1\n"
            f"mqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            f"web_mqtt.tcp.ip = 127.0.0.1\nweb_mqtt.tcp.port = {self.websocket_port}\n"
            "anonymous_login_user = anything\nanonymous_login_pass = anything\n"
            f"load_definitions = {folder / 'definitions.json'}\n"
        )

    def url_of(self, user, port=None):
        return f"mqtt://{user}:{user}@127.0.0.1:{port or self.port}"

    def ready(self):
        return "Server startup complete" in self.log and super().ready()

    def __enter__(self):
        self._epmd.start()
        try:
            return self.start()
        except BaseException:
            self._epmd.kill()
            raise

    def __exit__(self, *details):
        self.kill()
        self._epmd.kill()

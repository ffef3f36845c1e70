"""Real servers on free loopback ports. A missing one fails in CI and skips elsewhere."""

import os
import random
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SERVERS = ROOT / ".servers"
_PATH = os.pathsep.join(
    [
        *(str(SERVERS / part) for part in ("conda/bin", "conda/sbin", "debian/usr/bin", "rabbitmq/bin")),
        os.environ["PATH"],
        "/usr/sbin",
    ]
)
_used_ports = set()
_PATIENCE = 600 if os.environ.get("WEARLINE_SOAK") else 90  # seconds; a soak runs many tests at once


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name, path=_PATH) or unavailable(f"{name} is not installed: run `make servers`")


def data_folder(name):
    folder = Path(os.environ.get("WEARLINE_DATA", ROOT.parent / "shared" / "data")) / name
    return folder if folder.exists() else unavailable(f"no public data at {folder}: set WEARLINE_DATA")


def free_port():
    """Below the range that the system gives to outgoing connections, so it stays free across a restart."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _used_ports:
            _used_ports.add(port)
            return port


def wait_for(condition, what="the condition", timeout=_PATIENCE, every=0.05):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if callable(what) else what}"
        time.sleep(every)
    return value


class Process:
    """A child process with its output in a file. It can be stopped and started again."""

    patience = 90  # seconds for it to become ready

    def __init__(self, command, folder, name, env=None):
        self.command, self.folder, self.env = [str(word) for word in command], Path(folder), env or {}
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log_file, self.process = self.folder / f"{name}.log", None

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def spawn(self):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=os.environ | self.env,
            )
        return self

    def start(self):
        def up():
            assert self.process.poll() is None, f"{self.command[0]} exited:\n{self.log[-3000:]}"
            return self.ready()

        self.spawn()
        try:
            wait_for(up, lambda: f"{self.command[0]} to start:\n{self.log[-3000:]}", self.patience)
        except BaseException:
            self.kill()
            raise
        return self

    def ready(self):
        return True

    def stop(self, how=signal.SIGTERM):
        """Returns the exit code."""
        if self.process.poll() is None:
            self.process.send_signal(how)
            self.process.send_signal(signal.SIGCONT)
        try:
            return self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def kill(self):
        return self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, *details):
        self.kill()


class Server(Process):
    port: int

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Redis(Server):
    def __init__(self, folder, *options, port=None):
        """Durable unless `options` say otherwise."""
        self.port = port or free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        command = [
            program("redis-server"),
            "--port",
            self.port,
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--appendonly",
            "yes",
        ]
        super().__init__([*command, *options], Path(folder) / f"redis-{self.port}", "redis")

    def ready(self):
        return super().ready() and self.log.rfind("Ready to accept") > self.log.rfind("Redis is starting")


# What keeps a test's burst of messages, or a stopped worker's backlog, from being dropped.
DEEP_QUEUE = "max_queued_messages 0\n"


class Mosquitto(Server):
    def __init__(self, folder, settings="", port=None):
        """Mosquitto's defaults, but for the listener and whatever `settings` adds."""
        self.port = port or free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        super().__init__(
            [program("mosquitto"), "-c", "mosquitto.conf"],
            Path(folder) / f"mosquitto-{self.port}",
            "mosquitto",
        )
        user = "user root\n" if os.geteuid() == 0 else ""  # or it drops to a user that cannot read the folder
        text = f"{user}listener {self.port} 127.0.0.1\nallow_anonymous true\n{settings}\n"
        (self.folder / "mosquitto.conf").write_text(text)

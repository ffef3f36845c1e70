"""The tutorial, run as it is written. `pytest -rP` shows all that its commands printed."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack

from tests.support.servers import ROOT, Server, free_port, program, wait_for
from tests.support.worker import WEARLINE, Worker

PAGE = ROOT / "docs" / "tutorial.md"
_FIGURE = r"\b\d[\d,.]*(?:e-\d+)?"


def pattern(shown):
    """Any text may stand for `…`, and any figure for a figure. Ids and the names of pumps must be the same."""
    parts = re.split(rf"(\s*…\s*|\s+|pump-\d+|\b[0-9a-f]{{16}}\b|{_FIGURE})", shown.strip())

    def loosened(part):
        if "…" in part:
            return ".*?"
        if part.isspace():
            return r"\s+"
        return _FIGURE if re.fullmatch(_FIGURE, part) else re.escape(part)

    return re.compile("".join(map(loosened, parts)), re.S)


class Terminal:
    """Does what each kind of block on the page asks of the reader."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.worker = folder, stack, None
        self.ports, self.printed = {"1883": free_port()}, None

    def here(self, text):
        """With free ports for the usual ones."""
        return re.sub(r"\b(1883|8470)\b", lambda port: str(self.ports.get(port[0], port[0])), text)

    def sh(self, script):
        script = f'wearline() {{ {shlex.join(WEARLINE)} "$@"; }}\n{self.here(script)}'
        return self._run("bash", "-ec", script)

    def toml(self, text):
        (self.folder / "wearline.toml").write_text(self.here(text))

    def python(self, code):
        self.printed = self._run(sys.executable, "-c", code)

    def text(self, shown):
        """What the Python before it printed, or else lines of the worker's log."""
        if self.printed is not None:
            assert pattern(shown).fullmatch(self.printed.strip()), self.printed
        else:
            wait_for(lambda: pattern(shown).search(self.worker.log), lambda: f"{shown}in\n{self.worker.log}")

    def console(self, text):
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", text.replace("\\\n", ""), re.M):
            if command.startswith("mosquitto "):
                self._start_broker(self.here(command).partition(" 2>")[0].split()[1:])
            elif command.startswith("wearline run "):
                self.worker = self.stack.enter_context(Worker(self.folder, *shlex.split(command)[2:]))
                self.ports["8470"] = self.worker.port
                self.text(shown)
            else:
                printed = self.sh(command)
                assert pattern(shown).fullmatch(printed.strip()), printed
                if published := re.search(r"Published ([\d,]+) readings", printed):
                    self.worker.wait_for_readings(int(published[1].replace(",", "")))

    def _start_broker(self, arguments):
        broker = Server([program("mosquitto"), *arguments], self.folder, "mosquitto")
        broker.port = self.ports["1883"]
        self.stack.enter_context(broker)

    def _run(self, *command):
        settings = {"WEARLINE_LISTEN": self.here("127.0.0.1:8470"), "no_proxy": "*", "PYTHONUNBUFFERED": "1"}
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        print(done.stdout)
        assert done.returncode == 0, done.stdout
        return done.stdout


def test_the_tutorial_leads_to_an_alert_a_repair_and_a_new_model(tmp_path):
    with ExitStack() as stack:
        terminal = Terminal(tmp_path, stack)
        for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S):
            getattr(terminal, kind)(block)
        worker = terminal.worker
        print(worker.log)
        assert worker.metric("wearline_model_reloads_total", outcome="loaded") == 1
        assert worker.get("/api/machines/pump-11")["alerts"] == []
        assert worker.get("/api/rejected")["items"] == []
        assert terminal.printed


def test_output_may_differ_from_the_page_only_in_its_figures():
    shown = pattern("… Replace pump-11: about 304 hours left (151 to 1,601)…")
    assert shown.fullmatch("WARNING Replace pump-11: about 98.5 hours\nleft (20 to 300), with flow")
    assert not shown.fullmatch("WARNING Replace pump-12: about 304 hours left (151 to 1,601)")
    assert not shown.fullmatch("WARNING Replace pump-11: about 304 days left (151 to 1,601)")

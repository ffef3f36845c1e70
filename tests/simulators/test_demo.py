import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from tests.support.servers import ROOT, Process, free_port, wait_for
from tests.support.worker import WEARLINE, Listener, Reader, http, wearline
from wearline.core.alerts import Alert
from wearline.core.events import Event, Reading
from wearline_simulators.demo.broker import bind
from wearline_simulators.demo.plant import LEAD_TIME, PAST, Plant
from wearline_simulators.demo.screen import verdict
from wearline_simulators.demo.seals import SIGNAL
from wearline_simulators.pumps import STEP

HANG_UP = signal.SIGTERM if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else signal.SIGHUP  # nohup


class Demo(Reader, Process):
    """Started, it has shown an alert. Its working folder holds only its log, and TMPDIR is `scratch`."""

    def __init__(self, folder, *arguments, command=WEARLINE, env=None):
        self.scratch = folder / "scratch"
        self.scratch.mkdir(parents=True, exist_ok=True)
        env = {"TMPDIR": str(self.scratch), **(env or {})}
        super().__init__([*command, "demo", *arguments], folder / "work", "demo", env)

    def ready(self):
        return "alert firing" in self.log

    def wait_for(self, text):
        wait_for(lambda: text in self.log, lambda: f"{text!r} in:\n{self.log}")

    @property
    def page(self):
        return re.search(r"Fleet page: (\S+)", self.log)[1]

    @property
    def url(self):
        return self.page.removesuffix("/")

    def post(self, path, **body):
        request = Request(self.url + path, json.dumps(body).encode(), {"Content-Type": "application/json"})
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return json.load(response)

    def ends_cleanly(self, how):
        assert self.stop(how) == 0, self.log
        assert "Running to failure" in self.log
        assert "Traceback" not in self.log
        assert [*self.scratch.iterdir(), *self.folder.iterdir()] == [self.log_file]


def test_the_mechanic_obeys_the_alerts_and_beats_running_to_failure(tmp_path):
    with Demo(tmp_path, "--speed", 2000) as demo:
        wait_for(lambda: demo.log.count("replace alert resolved") >= 15, lambda: demo.log)
        assert "<html" in http(demo.page)[1]
        demo.ends_cleanly(signal.SIGINT)
    ordered = set()
    for what, pump in re.findall(r"(replace alert firing|Fitted|failed).*?(pump-\d+)", demo.log):
        assert what == "failed" or (pump in ordered) == (what == "Fitted")
        ordered = ordered | {pump} if what.endswith("firing") else ordered - {pump}
    (replaced, failed, cost), (_, _, otherwise) = (
        [int(number.replace(",", "")) for number in row.split()[3:]]
        for row in re.findall(r"Obeying the alerts.*|Running to failure.*", demo.log)
    )
    assert (replaced, failed) == (demo.log.count("Fitted"), demo.log.count("broke down"))
    assert cost == 1000 * replaced + 5000 * failed < otherwise / 2
    assert "\x1b" not in demo.log


def test_two_run_at_once_and_the_printed_command_reaches_its_own(tmp_path):
    production = {"WEARLINE_STORE": str(tmp_path / "real.db"), "WEARLINE_MQTT": f"127.0.0.1:{free_port()}"}
    first, second = Demo(tmp_path / "1", env=production).spawn(), Demo(tmp_path / "2").spawn()
    try:
        first.wait_for("alert firing")
        second.wait_for("alert firing")
        subprocess.run(re.search(r".* --send .*", second.log)[0], shell=True, check=True)
        second.wait_for("my-pump was scored")
        assert json.loads(http(second.page + "api/machines/my-pump")[1])["age"] == 1500
        assert http(first.page + "api/machines/my-pump")[0] == 404
        first.ends_cleanly(signal.SIGTERM)
    finally:
        first.kill()
        second.kill()
    assert not (tmp_path / "real.db").exists()


def test_it_uses_the_users_broker_and_store_again_and_again(tmp_path, mosquitto):
    arguments = ("--mqtt", mosquitto.url, "--store", tmp_path / "kept.db", "--speed", 2000)
    stories = []
    for run, ending in (("1", signal.SIGTERM), ("2", HANG_UP)):
        with Listener(mosquitto.port) as listener, Demo(tmp_path / run, *arguments) as demo:
            wait_for(lambda demo=demo: demo.log.count("Fitted") >= 4, "four replacements")
            demo.ends_cleanly(ending)
        assert any(alert["kind"] == "replace" for alert in listener.messages)
        stories.append(re.findall(r".*Fitted.*", demo.log)[:4])
    assert stories[0] == stories[1]


def test_it_starts_with_a_past_and_follows_what_is_recorded_on_the_page(tmp_path):
    with Demo(tmp_path, "--speed", 40) as demo:
        demo.wait_for("changed alert firing")
        [record] = demo.get("/api/track-record")["components"]
        assert record["warned"] >= 10
        assert record["needless"] == 1
        [alert] = [one for one in demo.items("/api/alerts") if one["kind"] == "changed"]
        pump = alert["machine"]
        assert alert["reasons"][0]["signal"] == SIGNAL
        history = demo.get(f"/api/history/{pump}")
        assert len(history["signals"]["vibration"]) >= PAST
        assert "failed" in [event["kind"] for event in history["events"]]

        assert demo.post(f"/api/alerts/{alert['id']}/acknowledge", by="me")["outcome"] == "applied"
        demo.wait_for(f"changed alert of {pump} was acknowledged")
        repair = {"machine": pump, "event": "replaced", "time": time.time()}
        assert demo.post("/api/events", **repair)["outcome"] == "applied"
        demo.wait_for(f"{pump} was recorded as replaced")

        def seal():
            return [point["mean"] for point in demo.get(f"/api/history/{pump}")["signals"][SIGNAL]]

        hot = len(seal())
        wait_for(lambda: len(seal()) > hot + 2)
        assert seal()[-1] < max(seal()[hot - 5 : hot]) - 3
        assert not any("meter_fault" in one["flags"] for one in demo.forecasts().values())
        demo.ends_cleanly(signal.SIGINT)


def test_the_plant_makes_true_what_the_user_records():
    plant, stamps = Plant(0), count(1e9)
    plant.history(next(stamps))

    def after(kind):
        plant.follow(Event("pump-01", kind))
        return [type(item) for item in plant.step(next(stamps)) if item.machine == "pump-01"]

    assert plant.pumps.damage[0] > 0.05
    assert after("failed") == [Reading]  # and no second event of its own
    assert (plant.pumps.damage[0], plant.counts["failed"]) == (0, 1)
    assert (after("retired"), after("installed")) == ([], [Reading])


def test_a_taken_port_gives_way_to_a_free_one():
    with bind(0) as holder, bind(holder.getsockname()[1]) as other:
        assert other.getsockname()[1] != holder.getsockname()[1]


def test_a_taken_port_that_the_user_asked_for_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        done = wearline("demo", "--listen", f"127.0.0.1:{holder.getsockname()[1]}", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot listen" in done.stderr


def test_a_terminal_gets_a_table_that_fits_it():
    ours, theirs = pty.openpty()
    env = {"PATH": "", "TERM": "xterm", "COLUMNS": "80", "LINES": "24", "PYTHONUTF8": "1"}
    shown = b""
    with subprocess.Popen(
        [*WEARLINE, "demo", "--speed", "100"], stdout=theirs, stderr=theirs, env=env
    ) as process:
        os.close(theirs)
        try:
            while b"mechanic" not in shown:
                shown += os.read(ours, 65536)
        finally:
            process.terminate()
            with suppress(OSError):  # how a terminal says that its program has gone
                while more := os.read(ours, 65536):
                    shown += more
    os.close(ours)
    text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode())
    frame = text[text.rindex("Day ") : text.index("After ")].strip().splitlines()
    assert sum(line.startswith("pump-") for line in frame) == 10
    assert len(frame) <= 18
    assert max(map(len, frame)) <= 80


def test_with_no_alerts_the_fleet_fails_just_as_its_twin_does():
    plant = Plant(0)
    plant.history(1e9)
    for step in range(400):
        plant.step(1e9 + step)
    assert plant.counts["failed"] == plant.unwatched_failures > 10
    assert verdict(plant).count(f"{plant.cost:,}") == 2


def test_the_mechanic_takes_the_lead_time_and_the_verdict_can_be_bad():
    plant = Plant(0)
    plant.history(1e9)
    for step in range(200):
        for pump in set(plant.pumps.names) - plant.orders.keys():
            plant.hear(Alert("id", "replace", "firing", pump, "main", "", {}))
        replaced = [
            item for item in plant.step(1e9 + step) if isinstance(item, Event) and item.kind == "replaced"
        ]
        assert not replaced or step >= LEAD_TIME / STEP - 1
    assert "% more" in verdict(plant)


def test_the_wheel_holds_every_file_and_runs_the_demo_with_no_training_library(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = set(wheel.namelist())
    sources = {
        str(path.relative_to(ROOT / root))
        for root in ("worker", "training", "simulators")
        for path in (ROOT / root).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert sources <= packed
    assert {".onnx", ".lua", ".html"} <= {Path(name).suffix for name in packed}

    program = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys(["torch", "onnx", "lifelines", "scipy", "matplotlib", "jinja2"]))
        import wearline.cli, wearline_simulators.demo as demo
        assert all(module.__file__.startswith({str(tmp_path)!r}) for module in (wearline.cli, demo))
        wearline.cli.main()"""
    options = {"command": [sys.executable, "-c", program], "env": {"PYTHONPATH": str(tmp_path / "site")}}
    with Demo(tmp_path, "--duration", 5, "--speed", 500, **options) as demo:
        assert demo.process.wait(120) == 0
        demo.ends_cleanly(signal.SIGTERM)

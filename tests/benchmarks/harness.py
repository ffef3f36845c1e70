"""What the speed benchmarks share: the workload, and the CPU that a consumer spends on a backlog."""

import mmap
import platform
import signal
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from tests.support.servers import ROOT, Process, Redis, wait_for
from tests.support.worker import Worker, wearline
from wearline.core.events import Reading
from wearline.formats.wearline import encode
from wearline_simulators.batches import items
from wearline_simulators.pumps import Pumps

SIGNALS, MACHINES = 24, 10_000


def default_model():
    """`wearline train` with its defaults on simulated pumps. Delete the folder to train again."""
    folder = ROOT / "build" / "bench-model"
    if not (folder / "manifest.json").exists():
        print("Training the model", file=sys.stderr)
        with TemporaryDirectory() as files:
            wearline("simulate", "--out", files, "--signals", SIGNALS)
            tables = ["--readings", f"{files}/readings.csv", "--events", f"{files}/events.csv"]
            wearline("train", *tables, "--conditions", "load", "--unit", "hours", "--out", folder)
    return folder


class Workload:
    """Pumps of all ages that report in turn, an hour of wear apart, and now and then fail or are replaced."""

    def __init__(self, machines=MACHINES):
        self.machines, self._waiting = machines, []
        self._steps = Pumps(machines, signals=SIGNALS, step=1.0, worn=True).steps(100_000)

    def take(self, readings):
        """The next so many readings, with the events among them."""
        taken = []
        while readings:
            self._waiting = self._waiting or items(next(self._steps))[::-1]
            taken.append(self._waiting.pop())
            readings -= type(taken[-1]) is Reading
        return taken

    def messages(self, readings, pack=1):
        """(machine, payload) pairs, each of `pack` items."""
        taken = self.take(readings)
        return [(taken[at].machine, encode(taken[at : at + pack])) for at in range(0, len(taken), pack)]


class Tally:
    """A count that a rival raises and the benchmark reads, at no cost to either."""

    def __init__(self, path):
        with Path(path).open("a+b") as file:
            file.truncate(8)
            self.cell = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")  # cell[0] += 1


class Rival(Process):
    """`python -m MODULE TALLY ARGUMENTS`: it sets its tally to 1 once listening, and adds each reading done."""

    def __init__(self, folder, module, *arguments, python=sys.executable):
        tally = Path(folder) / "tally"
        super().__init__(
            [python, "-m", module, tally, *arguments], folder, "rival", {"PYTHONPATH": str(ROOT)}
        )
        self._tally = Tally(tally)

    def ready(self):
        return self._tally.cell[0] > 0

    def done(self):
        return self._tally.cell[0] - 1


class Wearline(Worker):
    def done(self):
        return self.metric("wearline_readings_total", outcome="applied")

    def stages(self):
        return {
            s.labels["stage"]: s.value for s in self.samples() if s.name == "wearline_stage_cpu_seconds_total"
        }


class Contender(NamedTuple):
    consumer: Rival | Wearline
    send: Callable  # publishes (machine, payload) pairs, and returns once the broker has them
    store: Redis | None = None
    broker: Process | None = None


def cpu(consumer):
    """Seconds of user and system time, over all threads."""
    return sum(psutil.Process(consumer.process.pid).cpu_times()[:2])


def settle(consumer):
    """Wait until it has stopped working, without asking it anything. Returns its CPU time."""
    spent = cpu(consumer)
    while True:
        time.sleep(0.3)
        before, spent = spent, cpu(consumer)
        if spent - before < 0.015:
            return spent


def drain(contender, workload, readings, pack=1):
    """Microseconds of CPU a reading, to work through a backlog that is sent while the consumer is paused."""
    consumer, messages = contender.consumer, workload.messages(readings, pack)
    expected = consumer.done() + readings
    before = settle(consumer)
    consumer.process.send_signal(signal.SIGSTOP)
    try:
        contender.send(messages)
    finally:
        consumer.process.send_signal(signal.SIGCONT)
    looks = []

    def finished():
        settle(consumer)
        looks.append(consumer.done())
        return looks[-1] >= expected

    wait_for(finished, lambda: f"{expected} readings, from {looks[-1]}:\n{consumer.log[-2000:]}", timeout=300)
    after = settle(consumer)
    consumer.done()
    look = settle(consumer) - after  # asking a worker is a scrape, which is no part of a reading's cost
    return (after - before - len(looks) * look) / readings * 1e6


def spread(values):
    return f"{statistics.median(values):.1f} ({min(values):.1f}–{max(values):.1f})"


def hardware():
    lines = Path("/proc/cpuinfo").read_text().splitlines() if Path("/proc/cpuinfo").exists() else []
    name = next(
        (line.partition(":")[2].strip() for line in lines if "model name" in line), platform.machine()
    )
    return f"{name}, {psutil.cpu_count()} cores, Python {platform.python_version()}"

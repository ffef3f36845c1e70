"""This checkout's CPU for a reading beside an earlier commit's: python -m tests.benchmarks.against COMMIT [--live]

Both workers serve the model that the earlier commit trains, on MQTT and Redis, and they take turns.
"""

import argparse
import os
import subprocess
import sys
import tarfile
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BytesIO
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from tests.benchmarks.harness import Contender, Wearline, cpu, default_model, hardware, settle
from tests.benchmarks.latency import stream
from tests.benchmarks.mqtt_contenders import SETTINGS, sender
from tests.benchmarks.speed import PACK, Entrant, race
from tests.support.servers import ROOT, Mosquitto, Redis

RATE, SECONDS, ROUNDS = 5000, 10, 3


def checkout(commit):
    """The environment in which Python runs that commit, and the model that it trained."""
    folder = ROOT / "build" / commit
    if not folder.exists():
        with tarfile.open(
            fileobj=BytesIO(subprocess.check_output(["git", "archive", commit], cwd=ROOT))
        ) as tar:
            tar.extractall(folder, filter="data")
    paths = {
        "PYTHONPATH": os.pathsep.join(str(folder / name) for name in ("worker", "training", "simulators"))
    }
    code = "from tests.benchmarks.harness import default_model; default_model()"
    subprocess.run([sys.executable, "-c", code], cwd=folder, env=os.environ | paths, check=True)
    return paths, folder / "build" / "bench-model"


@contextmanager
def worker(folder, model, environment):
    with Mosquitto(folder, SETTINGS) as broker, Redis(folder) as store:
        arguments = ("--model", model, "--mqtt", broker.url, "--store", store.url)
        with Wearline(folder, *arguments, env=environment) as process:
            yield Contender(process, sender(broker), store, broker)


def live(entrants):
    costs, delays = {name: [] for name in entrants}, {name: [] for name in entrants}
    for _ in range(ROUNDS):
        for name, entrant in entrants.items():
            items, before = entrant.workload.take(RATE * SECONDS), cpu(entrant.worker)
            delays[name].append(np.percentile(stream(entrant.contender, items, RATE), 99))
            costs[name].append((settle(entrant.worker) - before) / (RATE * SECONDS) * 1e6)
    for name in entrants:
        print(
            f"  {name + ', live':<26}{median(costs[name]):.1f}, with a p99 of {median(delays[name]):.0f} ms"
        )
    return {f"{name}, live": median(found) for name, found in costs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument(
        "--live", action="store_true", help=f"also a live stream of {RATE:,} readings a second"
    )
    parser.add_argument("--own-model", action="store_true", help="serve the model that this checkout trains")
    arguments = parser.parse_args()
    environment, model = checkout(arguments.commit)
    starts = {
        "then": partial(worker, model=model, environment=environment),
        "now": partial(worker, model=default_model() if arguments.own_model else model, environment={}),
    }
    print(f"{hardware()}\nµs of CPU a reading: median (range), then by stage")
    with TemporaryDirectory() as folder, ExitStack() as stack:
        entrants = {name: Entrant(stack, start, folder) for name, start in starts.items()}
        loads = {"backlog": (30_000, 1), "packed": (100_000, PACK)}
        costs = race([(f"{n}, {load}", e, *loads[load]) for load in loads for n, e in entrants.items()], 9)
        costs |= live(entrants) if arguments.live else {}
    for load in [name.removeprefix("now, ") for name in costs if name.startswith("now")]:
        print(f"  {load}: {costs[f'now, {load}'] / costs[f'then, {load}']:.2f} times")


if __name__ == "__main__":
    main()

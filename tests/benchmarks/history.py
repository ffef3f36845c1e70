"""What the kept history costs, and what it is good for: python -m tests.benchmarks.history [cost|budget|retraining]"""

import json
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import redis

from examples.cmapss import CONDITIONS
from tests.benchmarks.harness import Contender, Wearline, cpu, default_model, drain, hardware, settle
from tests.benchmarks.latency import stream
from tests.benchmarks.mqtt_contenders import SETTINGS, sender
from tests.benchmarks.speed import PACK, Entrant
from tests.support.keeping import Keeping
from tests.support.servers import DEEP_QUEUE, Mosquitto, Redis, wait_for
from tests.support.trained import fd001_bundle, fd001_files
from tests.support.worker import Worker, wearline
from wearline.history.bins import MERGED
from wearline_simulators.batches import join
from wearline_simulators.pumps import Pumps

RATE = 5000
HORIZON = 125


@contextmanager
def _worker(folder, megabytes):
    (folder / "w.toml").write_text(f"[history]\nmegabytes = {megabytes}")
    with Mosquitto(folder, SETTINGS) as broker, Redis(folder) as store:
        arguments = ("--model", default_model(), "--mqtt", broker.url, "--store", store.url, "-c", "w.toml")
        with Wearline(folder, *arguments) as process:
            yield Contender(process, sender(broker), store, broker)


def _live(contender, workload, readings):
    before = settle(contender.consumer)
    stream(contender, workload.take(readings), RATE)
    return (settle(contender.consumer) - before) / readings * 1e6


def cost(folder, machines=1000, megabytes=25.6, readings=33_000, rounds=6):
    """Two workers take turns, one with history and one without.

    Each machine has the room that 10,000 have by default, and it is full. Thinning comes in waves, about one in two
    rounds, so these are means.
    """
    loads = {
        "backlog": drain,
        "100 a message": partial(drain, pack=PACK),
        f"live at {RATE:,} a second": _live,
    }
    with ExitStack() as stack:
        pair = [Entrant(stack, partial(_worker, megabytes=size), folder, machines) for size in (0, megabytes)]
        for one in pair:
            drain(one.contender, one.workload, 200 * machines, PACK)
        for name, load in loads.items():
            worker, store = np.zeros((2, 2))
            for _ in range(rounds):
                for place, one in enumerate(pair):
                    before = cpu(one.contender.store)
                    worker[place] += load(one.contender, one.workload, readings) / rounds
                    store[place] += (cpu(one.contender.store) - before) / readings * 1e6 / rounds
            print(
                f"{name}: {worker[0]:.1f} µs a reading without history and {worker[1]:.1f} with it, "
                f"or {worker[1] / worker[0] - 1:+.1%}. In Redis, {store[0]:.1f} and {store[1]:.1f}",
                flush=True,
            )


def budget(folder, machines=20, megabytes=5.12):
    """Ten years of hourly readings of six signals, with the room that 1,000 machines have by default."""
    with Redis(folder) as server, redis.Redis.from_url(server.url) as client:

        def in_redis():
            patterns = ("*series*", "*timeline", "*kept")
            return sum(client.memory_usage(key, samples=0) for one in patterns for key in client.keys(one))

        def in_sqlite():
            return (folder / "ten.db").stat().st_size

        for name, url, size in (("Redis", server.url, in_redis), ("SQLite", folder / "ten.db", in_sqlite)):
            steps, most = Pumps(machines, step=1.0).steps(87_660), 0
            with Keeping(url, megabytes=megabytes) as site:
                for _ in range(87_660 // 60):
                    site.pipeline.apply_batch(join([next(steps) for _ in range(60)]))
                    most = max(most, size())
                history = site.history("pump-01")
            bins = history.bins
            widths, merged = np.diff(bins.position), bins.has(MERGED)[1:]
            failures = [event.position for event in history.events if event.kind == "failed"]
            last = widths[bins.position.searchsorted(failures, "right") - 2]
            print(
                f"{name}: at most {most / 1e6:.2f} MB of {megabytes}. One machine has {len(bins):,} bins and "
                f"{len(failures)} failures. Bins are {np.median(widths[merged]):.0f} hours wide, at most "
                f"{widths.max():.0f}, and {np.median(last):.0f} just before a failure"
            )


def retraining(folder, megabytes=None):
    """FD001's training engines through a worker that knows only their ages, then a model trained on its export."""
    files, store, model = fd001_files(), folder / f"{megabytes}.db", folder / f"model-{megabytes}"
    history = ("--readings", files.train_readings, "--events", files.train_events)
    wearline("assume", "--scale", 225, "--shape", 4, "--unit", "cycles", "--out", model)
    (folder / "w.toml").write_text(f"[history]\nmegabytes = {megabytes}" if megabytes else "")
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder, DEEP_QUEUE))
        arguments = ("--model", model, "--store", store, "--mqtt", broker.url, "-c", folder / "w.toml")
        arguments += ("--horizon", HORIZON)
        worker = stack.enter_context(Worker(folder, *arguments))
        wearline("simulate", *history, "--mqtt", broker.url, "--rate", 0)
        count = len(pd.read_csv(files.train_readings))
        worker.wait_for_readings(count)
        wait_for(lambda: worker.metric("wearline_events_total") >= len(pd.read_csv(files.train_events)))
        out = folder / f"export-{megabytes}"
        print(wearline("export", "--store", store, "--out", out).stdout, end="")
        # The test engines are in mid-life when the new model comes.
        engines = pd.read_csv(files.test_readings)
        engines.assign(machine="test-" + engines["machine"]).to_csv(folder / "test.csv", index=False)
        wearline("simulate", "--readings", folder / "test.csv", "--mqtt", broker.url, "--rate", 0)
        worker.wait_for_readings(count + len(engines))
        exported = ("--readings", out / "readings.csv", "--events", out / "events.csv")
        wearline(
            "train",
            *exported,
            "--unit",
            "cycles",
            "--conditions",
            ",".join(CONDITIONS),
            "--afresh",
            "--out",
            model,
        )
        wait_for(lambda: "rebuilt the averages" in worker.log, lambda: worker.log[-2000:])
        time.sleep(5)  # for the timer to score every part
        live = pd.Series(
            {name: one["remaining_within_horizon"] for (name, _), one in worker.forecasts().items()}
        )
    truth = pd.read_csv(files.test_truth, index_col="machine")["remaining"].clip(upper=HORIZON)
    live = live["test-" + truth.index].set_axis(truth.index)
    replayed = _last_forecasts(model)
    scores = {
        "the files": _last_forecasts(fd001_bundle()),
        "the export": replayed,
        "the export, swapped in": live,
    }
    for name, found in scores.items():
        print(f"RMSE of a model trained on {name}: {np.sqrt(((found - truth) ** 2).mean()):.2f}")
    print(f"Swapped in, its forecasts are within {(live - replayed).abs().max():.3f} cycles of a replay's")


def _last_forecasts(model):
    arguments = ["--readings", fd001_files().test_readings, "--horizon", HORIZON, "--last", "--json"]
    lines = wearline("replay", "--model", model, *arguments).stdout.splitlines()
    return pd.Series({one["machine"]: one["remaining_within_horizon"] for one in map(json.loads, lines)})


def main():
    print(hardware())
    for name in sys.argv[1:] or ("cost", "budget", "retraining"):
        with TemporaryDirectory() as folder:
            {"cost": cost, "budget": budget, "retraining": retraining}[name](Path(folder))


if __name__ == "__main__":
    main()

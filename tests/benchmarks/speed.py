"""Wearline beside the bare clients, the usual way and a peer: python -m tests.benchmarks.speed [SECTION ...]"""

import argparse
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from threading import Event, Thread

import numpy as np
import psutil
import redis

from tests.benchmarks import mqtt_contenders
from tests.benchmarks.harness import (
    MACHINES,
    Contender,
    Wearline,
    Workload,
    cpu,
    default_model,
    drain,
    hardware,
    spread,
)
from tests.benchmarks.latency import over_kafka, over_mqtt, stream
from tests.support.servers import Mosquitto, Redis, wait_for
from tests.support.worker import http
from wearline.core.events import Reading

PACK = 100
ROUNDS = 5


class Entrant:
    """A contender with a workload of its own, which has met every machine before it is timed."""

    def __init__(self, stack, start, folder, machines=MACHINES, packs=True):
        self.contender = stack.enter_context(start(Path(mkdtemp(dir=folder))))
        self.worker, self.workload = self.contender.consumer, Workload(machines)
        for _ in range(machines // MACHINES):
            drain(self.contender, self.workload, *((6 * MACHINES, PACK) if packs else (MACHINES, 1)))


def race(rows, rounds=ROUNDS):
    """Each row is a name, an entrant, readings a round and readings a message. The rows take turns."""
    costs, stages = {name: [] for name, *_ in rows}, {name: [] for name, *_ in rows}
    for _ in range(rounds):
        for name, entrant, readings, pack in rows:
            staged = isinstance(entrant.worker, Wearline)
            before = staged and entrant.worker.stages()
            costs[name].append(drain(entrant.contender, entrant.workload, readings, pack))
            if staged:
                stages[name].append(
                    {k: (v - before[k]) / readings * 1e6 for k, v in entrant.worker.stages().items()}
                )
    for name, found in stages.items():
        parts = ", ".join(
            f"{stage} {median(one[stage] for one in found):.1f}" for stage in (found[0] if found else ())
        )
        print(f"  {name:<26}{spread(costs[name]):<24}{parts}")
    return {name: median(values) for name, values in costs.items()}


def compare(stack, folder, starts):
    others = {
        name: Entrant(stack, start, folder, packs=False)
        for name, start in starts.items()
        if name != "Wearline"
    }
    ours = Entrant(stack, starts["Wearline"], folder)
    rows = [(name, entrant, 30_000 if name == "floor" else 3_000, 1) for name, entrant in others.items()]
    costs = race([*rows, ("Wearline", ours, 30_000, 1), ("Wearline, 100 a message", ours, 100_000, PACK)])
    single, packed = costs["Wearline"], costs["Wearline, 100 a message"]
    print(f"  Wearline costs {single / costs['floor']:.2f} times the floor")
    for name in list(others)[1:]:
        print(
            f"  {name}: {costs[name] / single:.1f} times Wearline, and {costs[name] / packed:.1f} at 100 a message"
        )


def mqtt(stack, folder):
    """µs of CPU a reading on MQTT: median (range), then by stage"""
    c = mqtt_contenders
    compare(stack, folder, {"floor": c.floor, "usual way": c.usual, "Wearline": c.wearline})


def kafka(stack, folder):
    """µs of CPU a reading on Kafka: median (range), then by stage"""
    from tests.benchmarks import kafka_contenders as c

    broker = stack.enter_context(c.broker(folder))
    starts = {"floor": c.floor, "usual way": c.usual, "Quix Streams": c.peer, "Wearline": c.wearline}
    compare(stack, folder, {name: partial(start, broker=broker) for name, start in starts.items()})


def scale(stack, folder):
    """From 10,000 machines to 100,000, on MQTT"""
    small, large = (
        Entrant(stack, mqtt_contenders.wearline, folder, size) for size in (MACHINES, 10 * MACHINES)
    )
    costs = race([("10,000 machines", small, 30_000, 1), ("100,000 machines", large, 30_000, 1)])
    print(f"  growth: {costs['100,000 machines'] / costs['10,000 machines'] - 1:+.0%}")
    small.worker.kill()

    worker, scrapes, enough = large.worker, [], Event()

    def scrape():
        while not enough.wait(0.5):
            started = time.monotonic()
            assert http(worker.url + "/metrics")[0] == 200
            scrapes.append(1e3 * (time.monotonic() - started))

    _delays("2,000 a second", large, 2000)
    scraper = Thread(target=scrape)
    scraper.start()
    _delays("the same, scraped twice a second", large, 2000)
    enough.set()
    scraper.join()
    print(f"  a scrape: {spread(scrapes)} ms")
    print(f"  idle: {_idle(worker):.2%} of a core")
    print(f"  worker's peak memory: {_peak_memory(worker) / 1e6:.0f} MB")
    with closing(redis.Redis.from_url(large.contender.store.url)) as store:
        sizes = {
            key: store.memory_usage(key, samples=0) / large.workload.machines for key in store.scan_iter()
        }
    charts = sizes.pop(b"wearline:charts")
    alerts = sum(sizes.pop(key) for key in list(sizes) if key.endswith(b":alerts"))
    state = sum(sizes.values())
    print(f"  Redis, bytes a machine: {state:.0f} of state, {alerts:.0f} of alerts, {charts:.0f} of chart")

    worker.kill()
    large.contender.send(large.workload.messages(1))
    started = time.monotonic()
    wait_for(worker.spawn().done, every=0.1)
    print(f"  from a restart to its first commit: {time.monotonic() - started:.1f} s")


def latency(stack, folder):
    """From publication to committed forecast, on MQTT"""
    ours = Entrant(stack, mqtt_contenders.wearline, folder)
    _at_half_the_top_rate(ours, over_mqtt)
    _delays("2,000 a second", ours, 2000)

    items = ours.workload.take(40_000)
    sample = next(item for item in items if type(item) is Reading)
    for number in range(20_000):
        values = {name: value + number % 7 / 100 for name, value in sample.values.items()}
        hot = replace(
            sample, machine="hot", time=sample.time + number / 1e3, meter=number / 3.6e6, values=values
        )
        items.insert(3 * number, hot)
    _report("the same, and one machine at 1,000", stream(ours.contender, items, 3000, ignore="hot"))
    print(f"  idle: {_idle(ours.worker):.2%} of a core")


def kafka_latency(stack, folder):
    """From publication to committed forecast, on Kafka"""
    from tests.benchmarks import kafka_contenders as c

    ours = Entrant(stack, partial(c.wearline, broker=stack.enter_context(c.broker(folder))), folder)
    _at_half_the_top_rate(ours, over_kafka)
    _delays("2,000 a second", ours, 2000, over_kafka)
    print(f"  idle: {_idle(ours.worker):.2%} of a core")


def defaults(stack, folder):
    """2,000 readings a second from 1,000 machines for a minute, on Mosquitto's default settings"""
    for protocol in ("5", "3.1.1"):
        (folder / "wearline.toml").write_text(f'mqtt.protocol = "{protocol}"')
        with Mosquitto(folder) as broker, Redis(folder) as store:
            arguments = [
                "--model",
                default_model(),
                "--mqtt",
                broker.url,
                "--store",
                store.url,
                "-c",
                "wearline.toml",
            ]
            with Wearline(folder, *arguments) as worker:
                delays = stream(Contender(worker, None, store, broker), Workload(1000).take(120_000), 2000)
                time.sleep(1)
                _report(f"MQTT {protocol}: {120_000 - worker.done():.0f} of 120,000 dropped", delays)


def _at_half_the_top_rate(entrant, over):
    rates = []
    for _ in range(3):
        items = entrant.workload.take(100_000)
        rates.append(len(items) / stream(entrant.contender, items, rate=1e6, over=over)[-1] * 1e3)
    print(
        f"  top rate: {median(rates):,.0f} messages a second, with the sender and servers on the same cores"
    )
    _delays("at half of it", entrant, median(rates) / 2, over)


def _delays(name, entrant, rate, over=over_mqtt, seconds=20):
    _report(name, stream(entrant.contender, entrant.workload.take(int(rate * seconds)), rate, over=over))


def _report(name, delays):
    print(f"  {name}: median {np.median(delays):.0f} ms, p99 {np.percentile(delays, 99):.0f} ms")


def _idle(worker, seconds=20):
    wait_for(lambda: worker.metric("wearline_outbox_alerts") == 0, every=1)
    before = cpu(worker)
    time.sleep(seconds)
    return (cpu(worker) - before) / seconds


def _peak_memory(worker):
    status = Path(f"/proc/{worker.process.pid}/status")
    if not status.exists():
        return psutil.Process(worker.process.pid).memory_info().rss
    return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])


def main():
    sections = {
        section.__name__: section for section in (mqtt, kafka, scale, latency, kafka_latency, defaults)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(sections)}; by default all"
    )
    names = parser.parse_args().sections or sections
    if unknown := set(names) - sections.keys():
        parser.error(f"no section {unknown.pop()}")
    print(hardware())
    for name in names:
        print(f"\n{sections[name].__doc__}", flush=True)
        with TemporaryDirectory() as folder, ExitStack() as stack:
            sections[name](stack, Path(folder))


if __name__ == "__main__":
    main()

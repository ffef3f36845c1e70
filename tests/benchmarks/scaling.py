"""Kafka workers: cost from one to two, takeovers, and what sizing rests on. python -m tests.benchmarks.scaling"""

import argparse
import signal
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
import redis

from tests.benchmarks.harness import MACHINES, Workload, cpu, hardware, settle, spread
from tests.benchmarks.kafka_contenders import sender, worker
from tests.benchmarks.latency import over_kafka, stream
from tests.support.kafka import Bridge, Kafka, wait_until_shared
from tests.support.servers import DEEP_QUEUE, Mosquitto, Redis, wait_for
from tests.support.worker import publish
from wearline.core.outcome import POINT
from wearline.stores.contract import CHART_BYTES

PARTITIONS, READINGS = 12, 40_000
RATE, SECONDS = 5000, 15  # of the live stream


class Cluster:
    """Workers with a topic, a Redis and a fleet of their own, which they have met before they are timed."""

    def __init__(self, stack, folder, kafka, workers, machines=MACHINES, passes=8):
        settings, self.store = kafka.settings(PARTITIONS), stack.enter_context(Redis(folder))
        self.send, self.workload = stack.enter_context(sender(settings)), Workload(machines)
        self.workers = [stack.enter_context(worker(folder, settings, self.store)) for _ in range(workers)]
        wait_until_shared(self.workers, PARTITIONS)
        self.caught_up = lambda: kafka.lag(settings) == 0
        self.empty = self.memory()
        for _ in range(round(passes * machines / READINGS)):
            self.drain(READINGS)

    def done(self):
        return sum(one.done() for one in self.workers)

    def memory(self):
        return sum(psutil.Process(one.process.pid).memory_info().rss for one in self.workers)

    def drain(self, readings):
        """Microseconds of CPU a reading in the workers and in Redis, for a backlog sent while they are paused."""
        messages, expected = self.workload.messages(readings), self.done() + readings
        before, store = sum(map(settle, self.workers)), cpu(self.store)
        with paused(*self.workers):
            self.send(messages)
        wait_for(self.caught_up, timeout=600, every=1)  # asked of Kafka, because a scrape would cost CPU
        after = sum(map(settle, self.workers))
        assert self.done() == expected
        return (after - before) / readings * 1e6, (cpu(self.store) - store) / readings * 1e6

    def takeover(self, how):
        """Seconds from the signal to one worker until the other has scored a reading of each of its partitions."""
        leaver, heir = self.workers
        messages, before = self.workload.messages(300), heir.done()
        started = time.monotonic()
        leaver.stop(how)
        self.send(messages)
        wait_for(lambda: heir.done() >= before + 300, every=0.1)
        seconds = time.monotonic() - started
        leaver.start()
        wait_until_shared(self.workers, PARTITIONS)
        return seconds


@contextmanager
def paused(*processes):
    for one in processes:
        one.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for one in processes:
            one.process.send_signal(signal.SIGCONT)


def takeovers(cluster, rounds):
    for name, how in (("SIGTERM", signal.SIGTERM), ("kill -9", signal.SIGKILL)):
        print(
            f"  takeover after {name}: {spread([cluster.takeover(how) for _ in range(rounds)])} s", flush=True
        )


def one_and_two(stack, folder, kafka, rounds):
    print(f"{MACHINES:,} machines on {PARTITIONS} partitions; µs of CPU a reading, median (range)")
    clusters = [Cluster(stack, folder, kafka, workers) for workers in (1, 2)]
    costs = list(
        zip(*([cluster.drain(READINGS) for cluster in clusters] for _ in range(rounds)), strict=True)
    )
    for name, found in zip(("one worker", "two workers"), costs, strict=True):
        print(
            f"  {name}: {spread([one[0] for one in found])}, and {spread([one[1] for one in found])} in Redis"
        )
    one, two = (median(cost for cost, _ in found) for found in costs)
    print(f"  from one to two: {two / one - 1:+.0%}", flush=True)
    alone = clusters[0]
    items, before = alone.workload.take(RATE * SECONDS), cpu(alone.workers[0])
    stream(alone, items, RATE, over=over_kafka)
    live = (cpu(alone.workers[0]) - before) / (RATE * SECONDS) * 1e6
    print(f"  one worker, live at {RATE:,} a second: {live:.0f} µs a reading")
    takeovers(clusters[1], min(rounds, 3))


def large(stack, folder, kafka, rounds):
    machines = 10 * MACHINES
    print(f"{machines:,} machines, two workers", flush=True)
    cluster = Cluster(stack, folder, kafka, 2, machines, passes=1.2)
    print(f"  a worker with no machines: {cluster.empty / 2e6:.0f} MB")
    print(f"  workers: {(cluster.memory() - cluster.empty) / machines:.0f} bytes more a machine")
    with closing(redis.Redis.from_url(cluster.store.url)) as store:
        keys = [key for key in store.scan_iter() if not key.endswith((b":charts", b":alerts"))]
        state = sum(store.memory_usage(key, samples=0) for key in keys)
        alerts = sum(store.memory_usage(key, samples=0) for key in store.scan_iter("*:alerts"))
        print(f"  Redis: {alerts / store.hlen('wearline:alerts'):.0f} bytes an open alert")
    chart = f"{CHART_BYTES:,} for a full chart of {CHART_BYTES // POINT.itemsize} points"
    print(f"  Redis: {state / machines:.0f} bytes a machine, and up to {chart}", flush=True)
    takeovers(cluster, 1)


def bridge(stack, folder, kafka, rounds):
    mosquitto, workload = stack.enter_context(Mosquitto(folder, DEEP_QUEUE)), Workload()
    running, costs = stack.enter_context(Bridge(folder, kafka.settings(PARTITIONS), mosquitto.url)), []
    for number in range(1, rounds + 1):
        messages, before = workload.messages(MACHINES), settle(running)
        with paused(running):
            publish(mosquitto.url, [payload for _, payload in messages])
        settle(running)
        running.wait_for_metric("wearline_readings_total", number * MACHINES, outcome="forwarded")
        costs.append((cpu(running) - before) / MACHINES * 1e6)
    size = sum(len(payload) for _, payload in messages) / len(messages)
    print(f"The bridge, on messages of {size:.0f} bytes: {spread(costs)} µs of CPU a reading")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    sections = {section.__name__: section for section in (one_and_two, large, bridge)}
    parser.add_argument("--only", choices=sections)
    arguments = parser.parse_args()
    print(hardware())
    with TemporaryDirectory() as folder, Kafka(folder) as kafka:
        for name in [arguments.only] if arguments.only else sections:
            with ExitStack() as stack:
                sections[name](stack, Path(folder), kafka, arguments.rounds)


if __name__ == "__main__":
    main()

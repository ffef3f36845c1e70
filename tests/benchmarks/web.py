"""What watching a large fleet costs the worker: python -m tests.benchmarks.web [--machines N]"""

import argparse
import statistics
import tempfile
import threading
import time
from pathlib import Path

from tests.support.servers import Redis
from tests.support.site import Site
from tests.support.worker import http
from wearline.web import ranking
from wearline_simulators.demo import MODEL
from wearline_simulators.pumps import Pumps


class TimedLock:
    """Notes the CPU time spent while holding it."""

    def __init__(self):
        self._lock, self.held = threading.Lock(), []

    def __enter__(self):
        self._lock.acquire()
        self._since = time.thread_time()

    def __exit__(self, *details):
        self.held.append(time.thread_time() - self._since)
        self._lock.release()


def report(name, url, runs=5):
    cpu, wall = [], []
    for _ in range(runs):
        started = time.process_time(), time.monotonic()
        status, body = http(url)
        assert status == 200, body
        cpu.append(time.process_time() - started[0])
        wall.append(time.monotonic() - started[1])
    figures = (1000 * statistics.median(cpu), 1000 * statistics.median(wall), len(body) / 1000)
    print("  {:<34}{:>8.0f} ms CPU{:>8.0f} ms wall{:>9.0f} kB".format(name, *figures))


def measure(store, machines):
    with Site(MODEL, store) as site:
        for batch in Pumps(machines=machines, worn=True).steps(2):
            for piece in batch.split(4096):
                site.pipeline.apply_batch(piece)
        print(
            f"{machines:,} machines and {len(site.worker.outbox.open_alerts()):,} open alerts in {site.store.name}"
        )
        lock = site.pipeline._lock = TimedLock()
        report("scrape", site.url + "/metrics")
        print(f"  {'of which holding the lock':<34}{1000 * statistics.median(lock.held):>8.0f} ms CPU")
        reuse, ranking._REUSE = ranking._REUSE, 0
        report("ranking the fleet", site.url + "/api/summary")
        ranking._REUSE = 1e6
        name = site.get("/api/machines?order=urgency&limit=1")["items"][0]["machine"]
        report("a page by urgency, once ranked", site.url + "/api/machines?order=urgency&limit=25")
        report("a search, once ranked", site.url + "/api/machines?search=123&limit=25")
        report("a page by name", site.url + "/api/machines")
        report("one machine, explained", f"{site.url}/api/machines/{name}?explain=true")
        report("the CSV", site.url + "/api/machines.csv", runs=1)
        ranking._REUSE = reuse


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=100_000)
    count = parser.parse_args().machines
    with tempfile.TemporaryDirectory() as folder, Redis(folder) as redis:
        measure(redis.url, count)
        measure(Path(folder) / "state.db", count)

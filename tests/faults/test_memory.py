import signal
import threading
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from tests.faults import gauged, history
from tests.faults.plant import LONG, Plant, long_only, report
from tests.faults.test_kills import committed
from tests.support.servers import wait_for
from tests.support.worker import http, publish
from wearline.config.settings import Settings
from wearline.stores import open_store
from wearline.stores.contract import ALL, PARTS, Commit

MB = 1e6


def megabytes(plant, *fields):
    """The sum of some lines of the worker's status in /proc."""
    status = Path(f"/proc/{plant.worker.process.pid}/status").read_text()
    return sum(int(status.partition(f"{field}:")[2].split()[0]) for field in fields) * 1024 / MB


@pytest.mark.parametrize("protocol", ["5", *["3.1.1"] * LONG])
def test_a_backlog_stays_in_the_broker(tmp_path, wear_bundle, protocol):
    """First the store is down, and then the backlog comes faster than the worker can take it."""
    with Plant(tmp_path, wear_bundle, settings=f'[mqtt]\nprotocol = "{protocol}"') as plant:
        plant.script = (payload + b" " * 200_000 for payload in history.messages(1000 if LONG else 400, 5))
        plant.feed(20)
        plant.settle()
        before = megabytes(plant, "VmRSS")
        plant.to_redis.cut()
        plant.feed(10**9)
        plant.suffer("store")
        plant.to_redis.mend()
        plant.settle()
        growth = megabytes(plant, "VmHWM") - before
        report(f"a backlog of {sum(map(len, plant.sent)) / MB:.0f} MB raised peak memory by {growth:.1f} MB")
        assert growth < 20
        plant.finish()


def test_threads_that_read_a_large_sqlite_store_keep_little_of_it(tmp_path):
    with closing(open_store(Settings(store=str(tmp_path / "state.db")))) as store:
        keys = [b"%d" % number for number in range(4000)]
        store.commit(store.claim([ALL]), Commit({PARTS: (keys, [bytes(1000)] * len(keys))}))
        before = gauged.sqlite_bytes()
        for _ in range(8):
            (reader := threading.Thread(target=lambda: list(store.scan(PARTS)))).start()
            reader.join()
        assert 0 < gauged.sqlite_bytes() - before < 4 * MB


def a_minute_of_work(plant, minute):
    """1,000 readings a second, with alerts, bad messages, scrapes, API reads and a model reload.

    Each second's messages follow once the last are stored. So a busy machine makes no backlog, whose larger batches
    would need more memory, and a fast one need not wait.
    """
    worker = plant.worker
    worker.process.send_signal(signal.SIGHUP)
    for second in range(60 * minute, 60 * minute + 60):
        publish(plant.broker.url, [b"junk %d" % second], f"wearline/in/junk/{second}")
        plant.feed(5)
        if second % 5 == 0:
            for path in ("/metrics", "/api/machines", "/api/alerts"):
                assert http(worker.url + path)[0] == 200
        wait_for(lambda: committed(plant.store) == len(plant.sent), lambda: worker.log[-3000:], every=0.02)
        if second % 5 == 0:
            worker.get(f"/api/machines/pump-{second % 200}")
    worker.wait_for_metric("wearline_model_reloads_total", minute + 1, outcome="loaded")
    plant.drain()


def gauge(plant):
    """In MB: the worker's size, what it has in use apart from SQLite's caches, and those."""
    worker = plant.worker
    count = len(gauged.gauges(worker.log))
    worker.process.send_signal(signal.SIGUSR1)
    [(in_use, caches)] = wait_for(lambda: gauged.gauges(worker.log)[count:])
    # Not the resident size: the kernel may drop libraries' pages from that, and hide a leak.
    return megabytes(plant, "RssAnon", "VmSwap"), in_use / MB, caches / MB


@long_only
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("store", ["redis", "sqlite"])
def test_memory_is_flat(tmp_path, wear_bundle, store):
    """The worker's list of its last 1,000 resolutions fills in ten minutes, so only the next ten are judged.

    In those, 100 events a minute still add 0.04 MB to the parts' logs, which stop at 200 entries each.
    """
    minutes, warm, samples = 20, 10, []
    plant = Plant(tmp_path, wear_bundle, store)
    plant.worker.command[1:3] = [gauged.__file__]  # in place of `-m wearline`
    with plant:
        # Cut short, because at a history's end half of the fleet alerts, and open alerts rightly take memory.
        plant.script = islice(history.messages(375 * minutes, 200, lives=25), 300 * minutes)
        for minute in range(minutes):
            a_minute_of_work(plant, minute)
            samples.append(gauge(plant))
        size, in_use, caches = np.array(samples).T
        slope = np.polyfit(np.arange(warm, minutes), in_use[warm:], 1)[0]
        for name, series in (("size", size), ("in use", in_use), ("SQLite's caches", caches)):
            report(f"{name}, MB after each minute's traffic: {' '.join(f'{one:.1f}' for one in series)}")
        report(f"in use: {slope:+.3f} MB a minute after the tenth")
        plant.finish()
    assert slope < 0.1
    assert caches.max() < 6  # the writer's, and those of a dozen readers
    assert size.max() - size[warm - 1] < 6  # a burst of alerts can take it up by a step of 3

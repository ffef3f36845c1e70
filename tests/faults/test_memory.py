import signal
import time
from pathlib import Path

import numpy as np
import pytest

from tests.faults import history
from tests.faults.plant import LONG, Plant, long_only, report
from tests.support.worker import http, publish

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


@long_only
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("store", ["redis", "sqlite"])
def test_memory_is_flat(tmp_path, wear_bundle, store):
    """1,000 readings a second, with alerts, bad messages, scrapes, API reads and model reloads."""
    seconds, machines, sizes = 1200, 200, []
    with Plant(tmp_path, wear_bundle, store) as plant:
        plant.script, began = history.messages(5 * seconds, machines, lives=20), time.monotonic()
        for second in range(seconds):
            plant.feed(5)
            publish(plant.broker.url, [b"junk %d" % second], f"wearline/in/junk/{second}")
            if second % 5 == 0:
                for path in (
                    "/metrics",
                    "/api/machines",
                    "/api/alerts",
                    f"/api/machines/pump-{second % 200}",
                ):
                    assert http(plant.worker.url + path)[0] == 200
            if second % 60 == 0:
                plant.worker.process.send_signal(signal.SIGHUP)
            # Not the resident size: the kernel may drop libraries' pages from that, and hide a leak.
            sizes.append((time.monotonic() - began, megabytes(plant, "RssAnon", "VmSwap")))
            time.sleep(max(began + second + 1 - time.monotonic(), 0))
        minutes, held = np.array(sizes).T / [[60], [1]]
        warm = minutes > 5
        slope = np.polyfit(minutes[warm], held[warm], 1)[0]
        at = ", ".join(f"{np.interp(m, minutes, held):.1f}" for m in (1, 5, 10, 15, 20))
        report(f"MB at 1, 5, 10, 15 and 20 minutes: {at}; {slope:+.3f} MB a minute after the fifth")
        plant.finish()
    assert slope < 0.1

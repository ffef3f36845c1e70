import random
import time

import numpy as np
import pytest

from tests.faults import history
from tests.faults.plant import LONG, Plant, report
from tests.support.rabbitmq import RABBITMQ_TESTS
from tests.support.servers import wait_for
from tests.support.worker import Listener
from wearline.core.forecast.figures import FORECAST
from wearline.core.outcome import part_key
from wearline.stores.contract import FORECASTS

STEPS, MACHINES, LIVES, KILLS = (10_000, 100, 10, 50) if LONG else (1200, 40, 3, 4)


def committed(store):
    """How many messages the store has."""
    [stored] = store.get(FORECASTS, [part_key("pump-1", "main")])
    return int(np.frombuffer(stored, FORECAST)["time"][0] - history.START) if stored else 0


@pytest.mark.timeout(3600 if LONG else 600)
@pytest.mark.parametrize(
    ("store", "broker"),
    [("redis", None), ("sqlite", None), pytest.param("sqlite", "rabbitmq", marks=RABBITMQ_TESTS)],
)
def test_killing_the_worker_loses_nothing(request, tmp_path, wear_bundle, store, broker):
    rabbitmq = broker and request.getfixturevalue(broker)
    chance, share, busy = random.Random(1), STEPS // (KILLS + 1), 0
    with (
        Plant(tmp_path, wear_bundle, store, rabbitmq=rabbitmq) as plant,
        Listener(plant.broker.port) as listener,
    ):
        plant.script, worker = history.messages(STEPS, MACHINES, LIVES), plant.worker
        for kill in range(KILLS):
            target = kill * share + chance.randrange(1, share)
            plant.feed(max(target + 2 * share - len(plant.sent), 1))
            if kill:
                worker.spawn()
            wait_for(lambda: committed(plant.store) >= target, lambda: worker.log[-3000:], 300, 0.005)  # noqa: B023
            time.sleep(chance.choice([0, chance.uniform(0, 0.1)]))
            worker.kill()
            busy += committed(plant.store) < len(plant.sent)
            if kill % 5 == 1:  # and once more while it starts
                worker.spawn()
                time.sleep(chance.uniform(0, 2))
                worker.kill()
        worker.start()
        expected = plant.finish()
        wait_for(lambda: len({(a["id"], a["status"]) for a in listener.messages}) >= len(expected.alerts))
        expected.check_alerts(listener.messages)
    assert expected.readings == STEPS * MACHINES
    assert {alert.kind for alert in expected.alerts.values()} == {"plan", "replace", "sensor"}
    report(f"{KILLS} kills, {busy} with input uncommitted, and {len(range(1, KILLS, 5))} more while starting")


def test_the_comparison_notices_one_lost_message(tmp_path, wear_bundle):
    with Plant(tmp_path, wear_bundle, "sqlite") as plant:
        plant.feed()
        plant.sent.append(next(plant.script))  # as if the broker had dropped it
        plant.feed(10**9)
        plant.settle()
        plant.worker.stop()
        with pytest.raises(AssertionError, match="Not equal to tolerance"):
            history.Replayed(wear_bundle, plant.sent).check_store(plant.store)

import json
import random
import time

import numpy as np
import pytest

from tests.faults import history
from tests.faults.plant import LONG, Plant, report
from tests.faults.test_kills import committed
from tests.support.servers import wait_for
from wearline.history.kept import read_history

STEPS, MACHINES, KILLS = (5000, 50, 25) if LONG else (500, 12, 3)
SIGNALS = ("vibration", "temperature", "load", "unread")


def script(bundle):
    """The usual messages, with a signal that no model reads. Each alert is acknowledged in the next message."""
    plain = list(history.messages(STEPS, MACHINES))
    messages, acknowledged = [json.loads(payload) for payload in plain], set()
    for step, message in enumerate(messages):
        for item in message[:MACHINES]:
            item["values"]["unread"] = step
    alerts = history.Replayed(bundle, plain).alerts

    def step_of(alert):
        return int(np.datetime64(alert.forecast["time"].removesuffix("Z"), "s").astype(int) - history.START)

    for (identity, status), alert in alerts.items():
        ended = alerts.get((identity, "resolved"))
        step = step_of(alert)
        if status == "firing" and step < (step_of(ended) if ended else STEPS):
            told = {"event": "acknowledged", "alert": identity, "by": "Ann", "note": f"order {identity}"}
            messages[step].insert(0, {"machine": alert.machine, "time": history.START + step, **told})
            acknowledged.add(identity)
    return messages, acknowledged


@pytest.mark.timeout(3600 if LONG else 600)
@pytest.mark.parametrize("store", ["redis", "sqlite"])
def test_killing_the_worker_leaves_the_history_whole_with_nothing_doubled(tmp_path, wear_bundle, store):
    (messages, acknowledged), chance, share = script(wear_bundle), random.Random(2), STEPS // (KILLS + 1)
    budget = f"[history]\nmegabytes = {MACHINES * STEPS * 4e-5}\n"  # so small that it thins all along
    with Plant(tmp_path, wear_bundle, store, settings=budget) as plant:
        plant.script = (json.dumps(message).encode() for message in messages)
        for kill in range(KILLS):
            target = kill * share + chance.randrange(1, share)
            plant.feed(max(target + share - len(plant.sent), 1))
            wait_for(lambda: committed(plant.store) >= target, lambda: plant.worker.log[-3000:], 300, 0.005)  # noqa: B023
            time.sleep(chance.choice([0, chance.uniform(0, 0.05)]))
            plant.worker.kill()
            plant.worker.start()
        plant.feed(10**9)
        plant.settle()
        kept = [read_history(plant.store, f"pump-{number}", most=STEPS) for number in range(MACHINES)]

    for one in kept:
        sent = [item for message in messages for item in message if item["machine"] == one.machine]
        values = np.array([[item["values"][name] for name in SIGNALS] for item in sent if "values" in item])
        ends, unread = (one.bins.time - history.START).astype(int), one.bins.signals.index("unread")
        assert len(ends) < STEPS == ends[-1]
        assert one.bins.weight[:, unread].tolist() == np.diff(ends, prepend=0).tolist()
        highs = np.maximum.reduceat(values, np.append(0, ends[:-1]))
        np.testing.assert_allclose(one.bins.with_signals(SIGNALS).high, highs, 1e-6)
        renewals = [
            (item["event"], item["time"]) for item in sent if item.get("event") in ("failed", "replaced")
        ]
        assert [(event.kind, event.time) for event in one.events] == renewals
    alerts, expected = (
        [alert for one in kept for alert in one.alerts],
        history.Replayed(wear_bundle, plant.sent),
    )
    changes = [(a.id, "firing") for a in alerts] + [(a.id, "resolved") for a in alerts if a.resolution]
    assert sorted(changes) == sorted(expected.alerts)
    notes = {alert.id: alert.acknowledged.note for alert in alerts if alert.acknowledged}
    assert notes == {identity: f"order {identity}" for identity in acknowledged}
    assert len(notes) >= MACHINES
    report(
        f"{KILLS} kills: {STEPS * MACHINES:,} readings, {len(alerts)} alerts and {len(notes)} acknowledgements kept"
    )

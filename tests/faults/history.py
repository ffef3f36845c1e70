"""A seeded history to send through a worker, and what `replay` makes of the same messages."""

from collections import defaultdict

import numpy as np
import pytest

from wearline.config.settings import Settings
from wearline.core.events import ACCELERATED, Batch, Event, Reading
from wearline.core.fleet import Fleet
from wearline.core.forecast.figures import advise
from wearline.formats.wearline import encode
from wearline.history.replay import replay
from wearline.models.catalog import load_catalog
from wearline.mqtt.router import Router
from wearline.stores.codec import load_fleet

TOPIC = "wearline/in/plant"
START = 1_700_000_000.0
_RECEIPT = {"seen", "gap", "heard", "clock"}  # a worker notes when it heard; the clock shows in the forecast


def messages(steps, machines, lives=3, seed=0):
    """One message a step, with a reading of every machine.

    Even machines wear out `lives` times. Odd ones live once, so that every message leaves a mark on the final
    state. Every fifth loses its thermometer for a while.
    """
    random, number = np.random.default_rng(seed), np.arange(machines)
    pace = np.where(number % 2, 1, lives + 0.9) * 98 / steps * random.uniform(0.9, 1, machines)
    names, installed = [f"pump-{n}" for n in number], np.zeros(machines)
    for step in range(1, steps + 1):
        time, meter, items = START + step, step * pace, []
        load = random.uniform(0.5, 1.5, machines)
        vibration = 2 + 3 * (load - 1) + 0.1 * (meter - installed) + random.normal(0, 0.1, machines)
        broken = (number % 5 == 0) & (0.4 < step / steps < 0.6)
        temperature = np.where(broken, 0, random.normal(60, 0.3, machines))
        rows = np.column_stack([vibration, temperature, load]).round(4).tolist()
        for name, at, row in zip(names, meter.tolist(), rows, strict=True):
            values = dict(zip(("vibration", "temperature", "load"), row, strict=True))
            items.append(Reading(name, time, at, values))
        if step == 1:  # or the meters would count as faulty, and leave no forecasts to compare
            items += [Event(name, "described", time, attributes={ACCELERATED: "true"}) for name in names]
        for worn in np.flatnonzero(meter - installed > 98):
            installed[worn] = meter[worn]
            items.append(Event(names[worn], "failed" if worn % 4 else "replaced", time, float(meter[worn])))
        yield encode(items)


def new_fleet(bundle):
    return Fleet([served.component for served in load_catalog(Settings(model=bundle))])


class Replayed:
    def __init__(self, bundle, payloads):
        self.bundle, self.fleet, self.alerts, self.readings = bundle, new_fleet(bundle), {}, 0
        router = Router()
        for start in range(0, len(payloads), 500):
            decoded = router.decode([(TOPIC, payload, False) for payload in payloads[start : start + 500]])
            for outcome in replay(self.fleet, Batch.of(decoded.items, self.fleet.signals), every=False):
                self.alerts |= {(alert.id, alert.status): alert for alert in outcome.alerts}
                self.readings += outcome.readings["applied"]

    def check_store(self, store):
        """Every part's stored averages, sensor checks, life and alert state."""
        stored = new_fleet(self.bundle)
        load_fleet(store, stored, lambda machine: True)
        assert stored.machines.keys() == self.fleet.machines.keys()
        assert all(
            stored.machines[name].meter.value == one.meter.value for name, one in self.fleet.machines.items()
        )
        [ours], [theirs] = stored.tables, self.fleet.tables
        rows = [ours.rows[machine] for machine in theirs.machines]
        for name in set(theirs.records.dtype.names) - _RECEIPT - {"layout"}:  # 1 and 1.0 differ in a digest
            found, expected = ours.records[name][rows], theirs.records[name][: len(rows)]
            if expected.dtype.kind == "f":
                tolerance = 1e-9 if expected.itemsize == 8 else 1e-5
                np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=name)
            else:
                np.testing.assert_array_equal(found, expected, err_msg=name)

    def check_forecasts(self, served):
        [parts] = self.fleet.tables
        assert len(served) == len(parts)
        # Blank forecasts would agree whatever the state. Only a part that was renewed last has no readings to go by.
        assert all(forecast["hazard"] is not None or forecast["age"] == 0 for forecast in served.values())
        for machine, row in parts.rows.items():
            _check_forecast(served[machine, "main"], advise(machine, "main", parts.forecasts[row]))

    def check_alerts(self, received):
        """Each came at least once, under one id, and first came before its resolution."""
        ids, firsts = defaultdict(set), {}
        for alert in received:
            moment = alert["machine"], alert["kind"], alert["status"], alert["forecast"]["time"]
            ids[moment].add(alert["id"])
            assert alert["status"] == "firing" or (alert["id"], "firing") in firsts, alert
            firsts.setdefault((alert["id"], alert["status"]), alert)
        assert all(len(found) == 1 for found in ids.values())
        assert firsts.keys() == self.alerts.keys()
        for key, alert in firsts.items():
            _check_forecast(alert["forecast"], self.alerts[key].forecast)


def _check_forecast(found, expected):
    for name, value in expected.items():
        close = pytest.approx(value, rel=1e-4, abs=1e-6) if isinstance(value, float) else value
        assert found[name] == close, (name, found, expected)

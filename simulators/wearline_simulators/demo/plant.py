"""The demo's pumps, the mechanic who obeys their alerts, and the same pumps with nobody watching."""

from collections import Counter
from dataclasses import replace

from wearline.core.alerts import Alert
from wearline.core.events import Event, Reading
from wearline_simulators.batches import items, join
from wearline_simulators.faults import Faults
from wearline_simulators.pumps import STEP, Pumps

PUMPS = 10
PLANNED_COST, FAILURE_COST = 1000, 5000
LEAD_TIME = 72.0  # hours
_PAST = 500  # steps before the demo begins, so that the pumps are of all ages
_TICK = 0.002  # seconds between the stamps of past steps


class Plant:
    def __init__(self, seed: int) -> None:
        self.pumps, self._twins = (Pumps(PUMPS, seed, planned=0) for _ in range(2))
        shape = (PUMPS, len(self.pumps.signals))
        self._faults = Faults(("frozen", "out-of-range", "spikes"), shape, seed, scale=0.3)
        self.hours = 0.0
        self.orders: dict[str, float] = {}  # the hour at which the mechanic gets to each pump
        self.counts: Counter[str] = Counter()  # of `replaced` and `failed` events
        self.unwatched_failures = 0
        self.life_used: list[float] = []  # by each part that the mechanic took out

    def history(self, now: float) -> list[Reading | Event]:
        """Each pump's present life so far, as a worker would have heard it."""
        stamps = [round(now - _TICK * left, 3) for left in range(_PAST, 0, -1)]
        for stamp in stamps:
            self._twins.step(stamp)
        past = items(join(map(self.pumps.step, stamps)))
        fitted = {item.machine: item for item in past if isinstance(item, Event)}
        # Meters that start from 0 tell a store that was used before that these are other pumps.
        self.pumps.meter = self.pumps.age.copy()
        events = [replace(event, kind="installed", meter=0.0) for event in fitted.values()]
        return events + [
            replace(reading, meter=reading.meter - fitted[reading.machine].meter)
            for reading in past
            if isinstance(reading, Reading) and reading.time >= fitted[reading.machine].time
        ]

    def hear(self, alert: Alert) -> None:
        """The mechanic knows nothing of the pumps but their alerts."""
        if alert.kind == "replace" and alert.status == "firing" and alert.machine in self.pumps.names:
            self.orders[alert.machine] = self.hours + LEAD_TIME

    def step(self, now: float) -> list[Reading | Event]:
        self.hours += STEP
        for machine, hour in self.orders.items():
            if hour <= self.hours:
                self.life_used.append(float(self.pumps.damage[self.pumps.names.index(machine)]))
                self.pumps.replace(machine)
        step = self._faults.apply(self.pumps.step(now))
        for _, event in step.events:
            self.counts[event.kind] += 1
            self.orders.pop(event.machine, None)
        self.unwatched_failures += len(self._twins.step(now).events)
        return items(step)

    @property
    def cost(self) -> int:
        return PLANNED_COST * self.counts["replaced"] + FAILURE_COST * self.counts["failed"]

    @property
    def unwatched_cost(self) -> int:
        return FAILURE_COST * self.unwatched_failures

"""The demo's pumps, the mechanic who obeys their alerts, and the same pumps with nobody watching."""

from collections import Counter
from dataclasses import replace

import numpy as np

from wearline.core.alerts import Alert
from wearline.core.events import ACCELERATED, Batch, Event, Reading
from wearline_simulators.batches import items
from wearline_simulators.demo.seals import Seals
from wearline_simulators.faults import Faults
from wearline_simulators.pumps import STEP, Pumps

Items = list[Reading | Event]

PUMPS = 10
PLANNED_COST, FAILURE_COST = 1000, 5000
LEAD_TIME = 72.0  # hours
MECHANIC = "the demo's mechanic"  # signs the plant's own events, which tells them from the user's
PAST = 500  # steps before the demo begins: about two lives
_TICK = 0.002  # the fewest seconds between two steps, which leaves room for an event

# A seal runs dry once in the past, just before the demo begins, and then once in about a life.
_FIRST_DRY, _DRY_EVERY = PAST // 2 - 15, PAST // 2
_LOOKED_AT = _FIRST_DRY + 20  # the step at which the mechanic saw to the first
_SETTLED = 40 * STEP  # the age by which the worker knows a part's normal


class Plant:
    """In the past nobody obeyed the alerts and the pumps ran to failure, which gives the worker a track record."""

    def __init__(self, seed: int) -> None:
        self.pumps, self._twins = (Pumps(PUMPS, seed, planned=0) for _ in range(2))
        shape = (PUMPS, len(self.pumps.signals))
        self._faults = Faults(("frozen", "out-of-range", "spikes"), shape, seed, scale=0.3)
        self._seals, self._steps = Seals(PUMPS, seed), 0
        self._notes: list[Event] = []  # the mechanic's, for the next step
        self._repaired: dict[str, str] = {}  # the kind of event, for each pump whose repair the user recorded
        self._retired: set[str] = set()
        self.hours = 0.0
        self.orders: dict[str, float] = {}  # the hour at which the mechanic gets to each pump
        self.counts: Counter[str] = Counter()  # of `replaced` and `failed` events
        self.unwatched_failures = 0
        self.life_used: list[float] = []  # by each part that the mechanic took out

    def history(self, now: float, interval: float = 0.0) -> list[Items]:
        """The steps before the demo begins, as a worker would have heard them, so many seconds apart."""
        steps = []
        for left in range(PAST, 0, -1):
            stamp = round(now - min(max(interval, _TICK), STEP * 3600) * left, 3)
            if self._steps == _LOOKED_AT:
                self._look_at_seals()
            self._twins.step(stamp)
            step = self.pumps.step(stamp)
            steps.append(self._report(step, step))
        return steps

    def step(self, now: float) -> Items:
        self.hours += STEP
        for machine, hour in self.orders.items():
            if hour <= self.hours:
                self.life_used.append(float(self.pumps.damage[self.pumps.names.index(machine)]))
                self.pumps.replace(machine)
        step = self.pumps.step(now)
        for _, event in step.events:
            if event.machine not in self._retired:
                self.counts[self._repaired.get(event.machine, event.kind)] += 1
            self.orders.pop(event.machine, None)
        twins = self._twins.step(now).events
        self.unwatched_failures += sum(event.machine not in self._retired for _, event in twins)
        return self._report(step, self._faults.apply(step))

    def _report(self, step: Batch, shown: Batch) -> Items:
        """What the plant sends of a step. `shown` is that step as the sensors have it."""
        self._steps += 1
        for _, event in step.events:
            self._seals.dry[self.pumps.names.index(event.machine)] = False
        if self._steps % _DRY_EVERY == _FIRST_DRY:  # on a sound part, so that it is no sign of wear
            self._seals.dry[np.argmin(self.pumps.damage + (self.pumps.age < _SETTLED))] = True
        sent: Items = [replace(note, time=float(step.time[0])) for note in self._notes]
        for item in items(self._seals.measure(shown, load=step.values[:, 0])):
            if isinstance(item, Reading):
                sent.append(item)
            elif item.machine not in self._repaired:
                sent.append(_signed(item))
        self._notes, self._repaired = [], {}
        return [item for item in sent if item.machine not in self._retired]

    def _look_at_seals(self) -> None:
        for pump in np.flatnonzero(self._seals.dry).tolist():
            note = "The seal's flush valve was half shut. No damage."
            self._notes.append(Event(self.pumps.names[pump], "inspected", note=note, by=MECHANIC))
        self._seals.dry[:] = False

    def hear(self, alert: Alert) -> None:
        """The mechanic knows nothing of the pumps but their alerts, and leaves all but `replace` to the user."""
        if alert.kind != "replace" or alert.machine not in self.pumps.names:
            return
        if alert.status == "firing" and not alert.acknowledged:
            self.orders[alert.machine] = self.hours + LEAD_TIME
            note = "A new part is on order."
            self._notes.append(Event(alert.machine, "acknowledged", note=note, by=MECHANIC, alert=alert.id))
        elif alert.resolution == "inspected":
            self.orders.pop(alert.machine, None)

    def follow(self, event: Event) -> None:
        """Make true what the user has recorded. Undoing a repair does not put the worn part back."""
        machine = event.machine
        if machine not in self.pumps.names:
            return
        if event.kind in ("replaced", "failed", "installed"):
            self.pumps.replace(machine)
            self._repaired[machine] = "failed" if event.kind == "failed" else "replaced"
            self.orders.pop(machine, None)
        elif event.kind == "inspected":
            self._seals.dry[self.pumps.names.index(machine)] = False
        if event.kind == "retired":
            self._retired.add(machine)
            self.orders.pop(machine, None)
        elif event.kind in ("installed", "retracted"):
            self._retired.discard(machine)

    @property
    def cost(self) -> int:
        return PLANNED_COST * self.counts["replaced"] + FAILURE_COST * self.counts["failed"]

    @property
    def unwatched_cost(self) -> int:
        return FAILURE_COST * self.unwatched_failures


def _signed(event: Event) -> Event:
    """A pump says when it is installed that its meter runs faster than the clock."""
    return replace(event, by=MECHANIC, attributes={ACCELERATED: "true"} if event.kind == "installed" else {})

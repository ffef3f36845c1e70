"""A machine: its one meter, and the event log of each of its parts."""

from copy import deepcopy
from dataclasses import dataclass, field
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from wearline.core.age.log import Entry, Log
from wearline.core.age.meter import AgeRules, Meter
from wearline.core.age.placing import place
from wearline.core.arrays import Floats, Indices
from wearline.core.events import Batch

WHOLE = ""  # the log of what was told of the whole machine, which a part that is added later starts from


@dataclass(slots=True)
class Machine:
    meter: Meter = field(default_factory=Meter)
    logs: dict[str, Log] = field(default_factory=dict)  # by component
    rules: AgeRules = field(default_factory=AgeRules)
    waiting: bool = False  # some entry's position is not final

    def log(self, component: str) -> Log:
        if component not in self.logs:
            self.logs[component] = deepcopy(self.logs.get(WHOLE, Log()))
        return self.logs[component]

    def attributes(self, component: str) -> dict[str, float | str]:
        log = self.logs.get(component) or self.logs.get(WHOLE)
        return log.attributes if log else {}

    def place_waiting(self) -> dict[str, Entry]:
        """Place again the entries that the meter had not passed. Returns each part's latest one."""
        self.waiting = False
        for log in self.logs.values():
            for entry in log.entries:
                if not entry.final:
                    place(entry, log, self.meter, self.rules, waited=True)
                    self.waiting |= not entry.final
        self.meter.track.changed = True  # the logs are stored with the track
        return {component: log.entries[-1] for component, log in self.logs.items() if log.entries}


class Start(NamedTuple):
    """A part's life is found to have begun at this position, as of one reading."""

    reading: int
    position: float
    doubted: bool


@dataclass(frozen=True)
class Metered:
    """What the meters made of a batch: one entry a reading, NaN for a machine that has no meter."""

    at: Floats  # the position at which the reading was taken; NaN too if that cannot be told
    position: Floats  # the machine's, after the reading
    step: Floats  # the usage that the reading added; NaN too for a meter's first
    pace: Floats
    starts: dict[str, list[Start]]  # by component


def read_meters(
    machines: list[Machine], batch: Batch, readings: Indices, runs: Floats, now: float
) -> Metered:
    """Advance the meters. `machines` has an entry for each of `readings`, and `runs` for each of the batch's."""
    columns = (batch.time, batch.meter, runs, batch.steady)
    found: list[float] = []
    starts: dict[str, list[Start]] = {}
    rows = zip(readings.tolist(), machines, *(column[readings].tolist() for column in columns), strict=True)
    for reading, machine, time, value, running, steady in rows:
        meter = machine.meter
        before, stamp = meter.position, meter.stamp
        if isnan(before) and isnan(value):
            found += (nan, nan, nan, nan)
            continue
        if steady and isnan(value):  # reported by exception, so it has not changed
            value = (
                meter.candidate.value if meter.candidate and not meter.candidate.announced else meter.value
            )
        in_doubt = meter.candidate is not None and meter.usual_step == 0
        at = meter.advance(time, value, running, now, machine.rules)
        step = meter.position - before
        if in_doubt and meter.usual_step > 0:  # the first value may have been the glitch
            step = meter.usual_step
        found += (at, meter.position, step, meter.pace)
        if machine.waiting and meter.candidate is None and (step != 0 or meter.stamp > stamp):
            for component, entry in machine.place_waiting().items():
                starts.setdefault(component, []).append(Start(reading, entry.position, entry.doubted))
    table = np.full((len(batch), 4), nan)
    table[readings] = np.array(found).reshape(-1, 4)
    return Metered(table[:, 0], table[:, 1], np.maximum(table[:, 2], 0), table[:, 3], starts)

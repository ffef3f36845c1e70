"""A seeded fleet of centrifugal pumps that wear, fail and are repaired.

Each part gathers damage from 0 to 1, faster under load, and fails at 1. Its symptoms grow exponentially with
the damage, so they hide in the noise for the first half of a life, or for nearly all of a steep one.
"""

from collections.abc import Iterator

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.events import ACCELERATED, Batch, Event, EventKind

LIFE = 2000.0  # typical, in running hours
STEP = 8.0  # hours between two readings
END = 1767225600.0  # histories end on 2026-01-01, so a seed always gives the same one

# Each sensor's value when stopped, its healthy value at 75% load, its change for 100% more load, its spread
# between pumps, its noise, and its change at failure if the bearing wears or if the impeller does.
_SENSORS = {
    "vibration": (0.05, 2.2, 1.5, 0.25, 0.16, 5.0, 1.8),  # mm/s
    "temperature": (22.0, 58.0, 24.0, 2.0, 1.1, 20.0, 4.0),  # °C
    "current": (0.0, 41.0, 36.0, 1.0, 0.45, 3.0, 1.5),  # A
    "pressure": (0.3, 6.2, -2.4, 0.12, 0.06, -0.1, -1.0),  # bar
    "flow": (0.0, 150.0, 190.0, 3.0, 1.8, -3.0, -22.0),  # m³/h
}
SIGNALS = ("load", *_SENSORS)  # `load`, in percent, is the operating condition
_WEAR_HOURS, _STEEPNESS, _BEARING, _IMPELLER, _SERVICE_AGE = range(5)


class Pumps:
    """The n-th part fitted to a pump is the same part whenever it is fitted, so policies can be compared.

    `planned` is the share of parts with a service date, which ignores their wear. `worn` starts the pumps at
    random points of their first life. `idle` is the share of time that a pump stands still. `signals` pads or
    cuts SIGNALS to that many. `accelerated` pumps say that their meters outrun the clock, so that it is no fault.
    """

    def __init__(
        self,
        machines: int = 20,
        seed: int = 0,
        *,
        signals: int = len(SIGNALS),
        step: float = STEP,
        planned: float = 0.3,
        worn: bool = False,
        idle: float = 0.0,
        accelerated: bool = False,
    ) -> None:
        self.names = [f"pump-{number:0{max(len(str(machines)), 2)}d}" for number in range(1, machines + 1)]
        self.signals = (*SIGNALS, *(f"sensor_{n}" for n in range(len(SIGNALS) + 1, signals + 1)))[:signals]
        self.hours, self._seed, self._planned, self._idle = step, seed, planned, idle
        self._attributes = {ACCELERATED: "true"} if accelerated else {}
        self._random = random = np.random.default_rng([seed, 0])
        self._sensors = _sensor_table(signals - 1)
        self._offsets = random.standard_normal((machines, signals - 1), np.float32) * self._sensors[3]
        self._duty = random.uniform(0.6, 0.9, machines)
        self._swing = random.standard_normal(machines)
        self._parts = self._draw(random, machines)
        self._fitted = np.zeros(machines, np.intp)
        self._ordered = np.zeros(machines, np.bool_)
        self._time: float | None = None
        self.running = np.ones(machines, np.bool_)
        self.damage = random.uniform(0, 0.9, machines) * worn
        self.age = np.floor(self.damage * self._parts[:, _WEAR_HOURS] / _stress(self._duty) / step) * step
        self.meter = self.age.copy()
        self._parts[self._parts[:, _SERVICE_AGE] <= self.age, _SERVICE_AGE] = np.inf

    def replace(self, machine: str) -> None:
        """Have this pump's part replaced during the next step."""
        self._ordered[self.names.index(machine)] = True

    def step(self, time: float) -> Batch:
        """Run for one step that ends at `time`: the events on the way, then a reading from every pump."""
        count, random = len(self.names), self._random
        memory = np.exp(-self.hours / 24)
        self._swing = memory * self._swing + np.sqrt(1 - memory**2) * random.standard_normal(count)
        load = np.clip(self._duty + 0.08 * self._swing, 0.3, 1.1)
        if self._time is None:
            events = [Event(name, "installed", time, 0.0, attributes=self._attributes) for name in self.names]
        else:
            events = self._run(load, round((self._time + time) / 2, 3))
        self._time = time
        return Batch(
            self.names,
            np.arange(count),
            np.full(count, float(time)),
            self.meter.round(6),
            self.signals,
            self._measure(load),
            np.zeros(count, np.bool_),
            [(0, event) for event in events],
        )

    def steps(self, count: int, end: float = END) -> Iterator[Batch]:
        """So many steps on the calendar, the last of them at `end`."""
        for left in range(count - 1, -1, -1):
            yield self.step(end - left * self.hours * 3600)

    def _run(self, load: Floats, midway: float) -> list[Event]:
        count, random = len(self.names), self._random
        if self._idle:
            restarts = -np.expm1(-self.hours / 72)  # a stop lasts about three days
            stops = restarts * self._idle / (1 - self._idle)
            self.running ^= random.random(count) < np.where(self.running, stops, restarts)
        hours = self.hours * self.running
        roughness = 4.0  # wear comes in fits, as a gamma process
        worked = random.gamma(self.hours / roughness, roughness, count) * self.running
        self.damage += worked * _stress(load) / self._parts[:, _WEAR_HOURS]
        self.age += hours
        self.meter += hours
        replaced = self._ordered | (self.age >= self._parts[:, _SERVICE_AGE])
        failed = (self.damage >= 1) & ~self._ordered
        return self._renew(failed, "failed", midway) + self._renew(replaced & ~failed, "replaced", midway)

    def _renew(self, which: Mask, kind: EventKind, time: float) -> list[Event]:
        pumps: Indices = np.flatnonzero(which)
        self._fitted[pumps] += 1
        self.damage[pumps], self._ordered[pumps] = 0, False
        self.age[pumps] = self.hours / 2 * self.running[pumps]
        events = []
        for pump in pumps.tolist():
            random = np.random.default_rng([self._seed, 1, pump, int(self._fitted[pump])])
            self._parts[pump] = self._draw(random, 1)[0]
            meter = round(float(self.meter[pump] - self.age[pump]), 6)
            events.append(Event(self.names[pump], kind, time, meter))
        return events

    def _draw(self, random: np.random.Generator, count: int) -> Floats:
        parts = np.empty((count, 5))
        parts[:, _WEAR_HOURS] = LIFE * (0.2 + 0.9 * random.weibull(3.0, count))
        steep = random.random(count) < 0.1
        parts[:, _STEEPNESS] = random.uniform(3.5, 6.0, count) * np.where(steep, 3, 1)
        share, severity = random.beta(1.2, 0.8, count), random.lognormal(0, 0.12, count)
        parts[:, _BEARING], parts[:, _IMPELLER] = severity * share, severity * (1 - share)
        due = LIFE * random.uniform(0.4, 1.1, count)
        parts[:, _SERVICE_AGE] = np.where(random.random(count) < self._planned, due, np.inf)
        return parts

    def _measure(self, load: Floats) -> Floats:
        stopped, healthy, slope, _, noise, bearing, impeller = self._sensors
        steepness = self._parts[:, _STEEPNESS]
        symptom = np.expm1(steepness * self.damage) / np.expm1(steepness)
        causes = np.column_stack((load - 0.75, symptom[:, None] * self._parts[:, [_BEARING, _IMPELLER]]))
        values = self._random.standard_normal(self._offsets.shape, np.float32) * noise
        values[~self.running] = np.abs(stopped + 0.1 * values[~self.running] * (stopped > 0))
        working = healthy + self._offsets + causes @ np.array([slope, bearing, impeller])
        values += working * self.running[:, None]
        measured = np.column_stack((np.round(100 * load * self.running, 1), values.astype(float).round(2)))
        return measured.astype(np.float32)


def _stress(load: Floats) -> Floats:
    return (load / 0.75) ** 1.5


def _sensor_table(count: int) -> Floats:
    """The named sensors, then made-up ones that are the same in every fleet. A third of those ignore wear."""
    rows = list(_SENSORS.values())
    for number in range(len(rows), count):
        random = np.random.default_rng(number)
        level, slope = random.uniform(50, 500), random.uniform(-30, 30)
        bearing, impeller = random.uniform(-12, 12, 2) * (number % 3 > 0)
        rows.append((level / 3, level, slope, 1.5, 1.0, bearing, impeller))
    return np.array(rows[:count], np.float32).reshape(count, 7).T

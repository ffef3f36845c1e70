"""What goes wrong between a pump and the worker: its sensors, its link, its meter and its paperwork.

Faults change only what is reported. The pumps wear and fail exactly as they would without them.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.events import BAD, Batch, Event

# Episodes a pump in 1,000 steps, which is about four lives.
_SENSOR_FAULTS = {
    "missing": 1.0,
    "frozen": 2.0,
    "out-of-range": 1.0,
    "bad-quality": 1.0,
    "spikes": 20.0,
    "dropouts": 10.0,
}
_FREQUENCY = _SENSOR_FAULTS | {"silence": 1.0, "meter-reset": 1.0}
SENSOR_FAULTS = tuple(_SENSOR_FAULTS)
KINDS = (*_FREQUENCY, "rollover", "late-orders", "repeated-orders")
WORKING = -1
ROLLOVER = 6553.6  # a 16-bit register that counts tenths of an hour

_MISSING, _FROZEN, _OUT_OF_RANGE, _BAD_QUALITY, _SPIKES, _DROPOUTS = range(len(SENSOR_FAULTS))
_ORDERS = 0.3  # the share of work orders that come late, and the share that come twice


class Faults:
    """Spoils the steps of one fleet, in order. `scale` multiplies how often each fault begins."""

    def __init__(self, kinds: Collection[str], shape: tuple[int, int], seed: int = 0, scale: float = 1.0):
        """`shape` is the number of machines and of signals."""
        self._kinds, self._scale, self._step = frozenset(kinds), scale, 0
        self._random = np.random.default_rng([seed, 2])
        self.active = np.full(shape, WORKING, np.int8)  # each sensor's present fault, into SENSOR_FAULTS
        self._until = np.zeros(shape, np.int32)
        self._stuck = np.zeros(shape, np.float32)  # the value shown, or a spike's relative size
        self._silent_until = np.zeros(shape[0], np.intp)
        self._meter_zero = np.zeros(shape[0])
        self._orders: dict[int, list[Event]] = defaultdict(list)  # by the step at which they arrive
        self._codes: dict[str, int] = {}

    def apply(self, step: Batch) -> Batch:
        """`step` has one reading for each machine, after its events."""
        self._step += 1
        self._codes = self._codes or {name: code for code, name in enumerate(step.machines)}
        for _, event in step.events:
            meter = self._shown(event.meter, self._meter_zero[self._codes[event.machine]])
            self._post(replace(event, meter=float(meter)))
        reset = self._begins("meter-reset")
        self._meter_zero[reset] = step.meter[reset]
        cut = self._begins("silence")
        self._silent_until[cut] = self._step + self._until_repaired(cut.sum())
        heard = self._silent_until <= self._step
        return Batch(
            step.machines,
            step.machine[heard],
            step.time[heard],
            self._shown(step.meter, self._meter_zero)[heard],
            step.signals,
            self._spoil(step.values)[heard],
            step.steady[heard],
            [(0, event) for event in self._orders.pop(self._step, ())],
        )

    def _begins(self, kind: str) -> Mask:
        count = len(self.active)
        if kind not in self._kinds:
            return np.zeros(count, np.bool_)
        return self._random.random(count) < _FREQUENCY[kind] * self._scale / 1000

    def _until_repaired(self, count: int) -> Array:
        """Usually a dozen steps; one in twenty lasts over sixty."""
        return np.ceil(self._random.lognormal(np.log(12), 1.0, count))

    def _shown(self, meter: Floats | float, zero: Floats) -> Floats:
        shown: Floats = np.maximum(meter - zero, 0)
        return (shown % ROLLOVER if "rollover" in self._kinds else shown).round(6)

    def _post(self, event: Event) -> None:
        random, arrival = self._random, self._step
        if event.kind != "installed":
            if "late-orders" in self._kinds and random.random() < _ORDERS * self._scale:
                arrival += int(random.integers(1, 22))
            if "repeated-orders" in self._kinds and random.random() < _ORDERS * self._scale:
                self._orders[arrival + int(random.integers(0, 400))].append(event)
        self._orders[arrival].append(event)

    def _spoil(self, true: Floats) -> Floats:
        self.active[self._until <= self._step] = WORKING
        for code, kind in enumerate(SENSOR_FAULTS):
            self._start(code, np.flatnonzero(self._begins(kind)), true)
        values = np.where(self.active == WORKING, true, self._stuck)
        spiking = self.active == _SPIKES
        size = self._stuck[spiking] * self._random.uniform(0.5, 1.0, spiking.sum())
        values[spiking] = (true[spiking] * np.exp(size)).round(2)
        return values

    def _start(self, code: int, pumps: Array, true: Floats) -> None:
        random = self._random
        signals = random.integers(0, true.shape[1], len(pumps))
        free = self.active[pumps, signals] == WORKING
        place, count = (pumps[free], signals[free]), int(free.sum())
        value, length = true[place], self._until_repaired(count)
        if code == _OUT_OF_RANGE:  # a historian's marker, a full register, a burnt-out probe or a cut loop
            value = np.choose(random.integers(0, 4, count), (-9999, 32767, np.ceil(3 * value), -0.75 * value))
        elif code == _SPIKES:  # by 10% to fivefold, mostly upward; three in ten go on to the next reading
            value = np.exp(random.uniform(np.log(0.1), np.log(1.6), count))
            value, length = value * random.choice((1, 1, 1, -1), count), random.geometric(0.7, count)
        elif code == _DROPOUTS:
            value, length = np.zeros(count), random.geometric(0.3, count)
        elif code != _FROZEN:
            value = np.full(count, BAD if code == _BAD_QUALITY else np.nan)
        self.active[place], self._stuck[place], self._until[place] = code, value, self._step + length

"""Screening: which values are new, which are usable, and which sensors are faulty."""

from dataclasses import dataclass
from math import inf, nan

import numpy as np

from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.layout import Layout
from wearline.core.runs import Runs

FAULTS = ("missing", "bad quality", "out of range", "frozen", "unlike training", "leaping")  # by code
MISSING, BAD_QUALITY, OUT_OF_RANGE, FROZEN, UNLIKE_TRAINING, LEAPING = range(len(FAULTS))
_SLACK = np.float32(1e-3)  # so that ten tenths of a step make a step
_ROUNDING = np.float32(1e-7)  # of a step: a shorter span is only an error of rounding
_MOVED = 0.7  # of a jump, or about 3.5 standard deviations of the change between two values
_CONTRADICTED = 12  # the most readings for which a repeated condition is doubted after the sensors have moved


@dataclass(frozen=True)
class Screened:
    """All (n, signals), in the order of the runs."""

    fresh: Mask  # newer than that signal's last
    judged: Mask  # fresh or known to be unchanged, while the machine ran
    usable: Mask
    value: Floats  # the newest value
    change: Floats  # from the value before
    fault: Array  # why the newest value was unusable, or 0
    span: Floats  # the usage since that signal's value before; infinite for its first
    faulty: Mask
    held: Floats  # the steps for which the value has not changed
    absent: Floats  # the steps since a usable value
    familiar: Mask  # in this life it has shown a value like those of training


class Checks:
    """A layout's per-signal limits, as rows that broadcast over readings."""

    def __init__(self, layout: Layout, slopes: Floats) -> None:
        """`slopes` is (conditions, signals): how each sensor follows each condition."""

        def row(name: str, off: float) -> Floats:
            values = [getattr(signal, name) for signal in layout.signals]
            return np.array([off if value is None else value for value in values], np.float32)

        self.low, self.high, self.jump = row("low", -inf), row("high", inf), row("jump", inf)
        self.repeats, self.patience = row("repeats", inf) - _SLACK, row("patience", inf) - _SLACK
        self.step = row("step", 1.0)
        self.dropout = np.where(row("zero_is_dropout", 0) > 0, np.float32(0), np.float32(nan))
        self.used = np.array([s.used and s.role != "attribute" for s in layout.signals], np.bool_)
        self._banded = row("band", 0) > 0
        self._is_condition = np.array([s.role == "condition" for s in layout.signals], np.bool_)
        self.conditions: Indices = np.flatnonzero(self._is_condition)

        # What training saw, widened by half its range. Below a third of a positive range is another unit too.
        self._seen = low, high = tuple(
            np.where(self.used, row(name, nan), nan) for name in ("seen_low", "seen_high")
        )
        self._too_small = np.where(low > 0, low / 3, -inf)
        self._like_low, self._like_high = np.fmax(1.5 * low - high / 2, self._too_small), 1.5 * high - low / 2

        # In units of their jumps, the direction in which the sensors move when each condition does.
        direction = slopes / self.jump
        size = np.linalg.norm(direction, axis=1, keepdims=True)
        self._follows = (direction / np.maximum(size, 1e-30) / self.jump).T.astype(np.float32)
        self.witnessed = size[:, 0] > 0

        # A machine that stands still shows it in signals that fall to half their healthy value.
        healthy = np.array([(*signal.reference, 0.0)[0] for signal in layout.signals], np.float32)
        self._half = np.where(healthy > 0, healthy / 2, -inf)
        self.show_running = bool(self.used.any() and (healthy > 0).any())

    def needed(self, value: Floats) -> Mask:
        """The signals whose faults are alerted: the model's, and those that `changed` watches once they are sent."""
        needed: Mask = self.used | (self._banded & ~np.isnan(value))
        return needed

    def is_unlike_training(self, value: Floats) -> Mask:
        unlike: Mask = (value < self._like_low) | (value > self._like_high)
        return unlike

    def faults(self, value: Floats, familiar: Mask) -> Array:
        """What a value shows by itself.

        A sensor that leaves the range of training is wearing. That cannot be said of a condition, of a sensor that
        was never in it, or of a value that is what another unit would give.
        """
        fault = np.zeros(value.shape, np.uint8)
        if (unlike := self.is_unlike_training(value)).any():
            (low, high), celsius = self._seen, (value - 32) / 1.8
            other_unit = (value < self._too_small) | ((low <= celsius) & (celsius <= high) & (high > 20))
            fault[unlike & (~familiar | self._is_condition | other_unit)] = UNLIKE_TRAINING
        fault[(value < self.low) | (value > self.high) | (value == self.dropout)] = OUT_OF_RANGE
        fault[np.isinf(value)] = BAD_QUALITY
        return fault

    def looks_running(self, values: Floats) -> Mask:
        """For a machine with no `running` signal: whether a reading has values, and they are not those of a stop."""
        halved, sent = values < self._half, (np.isfinite(values) & (self._half > 0)).sum(axis=1)
        looks: Mask = (3 * halved.sum(axis=1) < sent) & ~halved[:, self.conditions].any(axis=1)
        return looks

    def sensors_moved(self, change: Floats) -> Mask:
        """(n, conditions): whether the sensors have changed as they would if that condition had."""
        # No sensor counts for more than its jump, or one that leaps would pass for all of them.
        change = np.clip(np.where(np.isfinite(change), change, 0), -self.jump, self.jump)
        moved: Mask = np.abs(change @ self._follows) > _MOVED
        return moved


@dataclass(frozen=True)
class Timing:
    """When readings were taken, one entry each."""

    time: Floats
    usage: Floats
    step: Floats  # the usage that it added
    running: Mask
    steady: Mask  # a signal that it leaves out is unchanged


def screen(records: Array, runs: Runs, checks: Checks, values: Floats, timing: Timing) -> Screened:
    """Update the records' per-signal state."""
    unchanged = (timing.steady & (timing.step > 0))[:, None]
    fresh, span = _fresh(records, runs, checks, values, timing, unchanged)
    value = runs.hold(values, fresh, records["last"])
    present = fresh | (unchanged & ~np.isnan(value)) if timing.steady.any() else fresh
    judged = present & timing.running[:, None]  # a stopped machine's values say nothing about its sensors
    before = runs.before(value, records["last"])
    with np.errstate(invalid="ignore", over="ignore"):
        same, change = value == before, value - before
    # A reading counts as at most one step here, since a fast stream repeats its values by nature.
    held = runs.streak(np.clip(span / checks.step, 0, 1) * judged, same, records["held"])
    records["last"], records["held"] = value[runs.last], held[runs.last]
    if timing.steady.any():  # reported by exception, a value that stays is believed in the end
        held = held * ~(timing.steady[:, None] & (held >= checks.repeats))
    held = _without_set_points(records, runs, checks, held, change, judged)

    familiar = records["familiar"][runs.run] > 0
    if not familiar.all():
        like = judged & np.isfinite(value) & ~checks.is_unlike_training(value)
        familiar = runs.accumulate(np.logical_or, like, records["familiar"] > 0)
        records["familiar"] = familiar[runs.last]
    fault = checks.faults(value, familiar)
    fault[(held >= checks.repeats) & (fault == 0)] = FROZEN
    usable = judged & (fault == 0)
    fault = runs.hold(fault, judged, records["fault"])
    steps = np.minimum(timing.step.astype(np.float32)[:, None] / checks.step, 1)
    absent = runs.streak(steps * timing.running[:, None], ~usable, records["absent"])
    records["fault"], records["absent"] = fault[runs.last], absent[runs.last]
    return Screened(
        fresh=fresh,
        judged=judged,
        usable=usable,
        value=value,
        change=change,
        fault=fault,
        span=span,
        faulty=absent >= checks.patience,
        held=held,
        absent=absent,
        familiar=familiar,
    )


def _fresh(
    records: Array, runs: Runs, checks: Checks, values: Floats, timing: Timing, unchanged: Mask
) -> tuple[Mask, Floats]:
    """The values that are newer than their signal's last, by time or else by usage, and the usage since that one."""
    sent, timed = ~np.isnan(values), ~np.isnan(timing.time)
    time, usage = timing.time[:, None], timing.usage[:, None]
    fresh = sent
    if timed.any():
        newest = runs.accumulate(np.fmax, np.where(sent, time, -inf), records["last_time"])
        fresh = sent & ~(time <= runs.before(newest, records["last_time"]))
        records["last_time"] = newest[runs.last]
    newest = runs.accumulate(np.fmax, np.where(fresh | unchanged, usage, -inf), records["last_usage"])
    span = (usage - runs.before(newest, records["last_usage"])).astype(np.float32)
    records["last_usage"] = newest[runs.last]
    if not timed.all():
        fresh = fresh & (timed[:, None] | (span > _ROUNDING * checks.step))
    return fresh, span


def _without_set_points(
    records: Array, runs: Runs, checks: Checks, held: Floats, change: Floats, judged: Mask
) -> Floats:
    """A condition that repeats itself is at its set point, and not frozen, while the sensors stay as still as it."""
    columns = checks.conditions[checks.witnessed]
    repeated = held[:, columns] > 0
    if not repeated.any():
        records["contradicted"] = 0
        return held
    steps = np.where(checks.sensors_moved(change)[:, checks.witnessed], _CONTRADICTED // 2, -1)
    steps *= judged.any(axis=1, keepdims=True)  # a repeated message changes nothing
    doubt, before = np.empty(repeated.shape, np.int8), records["contradicted"][:, columns].astype(np.int8)
    for rows, count in runs.rounds:
        # One more than the readings that are left in doubt, so that a first repeat can start with two.
        before = np.where(before[:count] == 0, 4, before[:count])
        before = doubt[rows] = np.clip(before + steps[rows], 1, _CONTRADICTED + 1) * repeated[rows]
    records["contradicted"][:, columns] = doubt[runs.last]
    held = held.copy()
    held[:, columns] *= doubt > 1
    return held

"""Screening: which values are new, which are usable, and which sensors are faulty."""

from dataclasses import dataclass
from math import inf

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.layout import Layout
from wearline.core.runs import Runs

FAULTS = ("missing", "bad quality", "out of range", "frozen")  # by the `fault` code in a record
_SLACK = np.float32(1e-3)  # so that ten tenths of a step make a step
_ROUNDING = np.float32(1e-7)  # of a step: a shorter span is only an error of rounding


@dataclass(frozen=True)
class Screened:
    """All (n, signals), in the order of the runs."""

    fresh: Mask  # newer than that signal's last
    usable: Mask
    value: Floats  # the newest value
    change: Floats  # from the value before
    fault: Array  # why the newest value was unusable, or 0
    span: Floats  # the usage since that signal's value before; infinite for its first
    faulty: Mask
    held: Floats  # the steps for which the value has not changed
    absent: Floats  # the steps since a usable value


class Checks:
    """A layout's per-signal limits, as rows that broadcast over readings."""

    def __init__(self, layout: Layout) -> None:
        def row(name: str, off: float) -> Floats:
            values = [getattr(signal, name) for signal in layout.signals]
            return np.array([off if value is None else value for value in values], np.float32)

        self.low, self.high = row("low", -inf), row("high", inf)
        self.repeats, self.patience = row("repeats", inf) - _SLACK, row("patience", inf) - _SLACK
        self.step = row("step", 1.0)
        self.dropout = np.where(row("zero_is_dropout", 0) > 0, np.float32(0), np.float32("nan"))


def screen(
    records: Array,
    runs: Runs,
    checks: Checks,
    values: Floats,
    time: Floats,
    at: Floats,
    aged: Floats,
    running: Mask,
    steady: Mask,
) -> Screened:
    """Update the records' per-signal state. `at` is each reading's usage and `aged` what it added to the clock."""
    sent = ~np.isnan(values)
    timed = ~np.isnan(time)
    fresh = sent
    if timed.any():
        newest = runs.accumulate(np.fmax, np.where(sent, time[:, None], -inf), records["last_time"])
        fresh = sent & ~(time[:, None] <= runs.before(newest, records["last_time"]))
        records["last_time"] = newest[runs.last]
    unchanged = (steady & (aged > 0))[:, None]
    newest = runs.accumulate(np.fmax, np.where(fresh | unchanged, at[:, None], -inf), records["last_usage"])
    span = (at[:, None] - runs.before(newest, records["last_usage"])).astype(np.float32)
    records["last_usage"] = newest[runs.last]
    if not timed.all():
        fresh = fresh & (timed[:, None] | (span > _ROUNDING * checks.step))

    value = runs.hold(values, fresh, records["last"])
    present = fresh | (unchanged & ~np.isnan(value)) if steady.any() else fresh
    judged = present & running[:, None]  # a stopped machine's values say nothing about its sensors
    # A reading counts as at most one step, so neither a fast nor a slow stream trips the checks.
    before = runs.before(value, records["last"])
    with np.errstate(invalid="ignore", over="ignore"):
        same, change = value == before, value - before
    held = runs.streak(np.clip(span / checks.step, 0, 1) * judged, same, records["held"])
    records["last"], records["held"] = value[runs.last], held[runs.last]

    if steady.any():  # reported by exception, a value that stays is not frozen: in the end it is believed
        held = held * ~(steady[:, None] & (held >= checks.repeats))
    fault = (held >= checks.repeats).view(np.uint8) * np.uint8(3)
    fault[(value < checks.low) | (value > checks.high) | (value == checks.dropout)] = 2
    fault[np.isinf(value)] = 1
    usable = judged & (fault == 0)
    fault = runs.hold(fault, judged, records["fault"])
    steps = np.minimum(aged.astype(np.float32)[:, None] / checks.step, 1)
    absent = runs.streak(steps * running[:, None], ~usable, records["absent"])
    records["fault"], records["absent"] = fault[runs.last], absent[runs.last]
    return Screened(fresh, usable, value, change, fault, span, absent >= checks.patience, held, absent)

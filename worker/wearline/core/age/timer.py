"""What changes with no input: parts age, machines fall silent, and restored parts get a forecast."""

from contextlib import suppress

import numpy as np

from wearline.core.age.lifecycle import Refused
from wearline.core.age.silence import is_silent, overdue
from wearline.core.alerts import COLUMN
from wearline.core.arrays import Floats, Indices
from wearline.core.fleet import Fleet
from wearline.core.forecast.decide import REPLACE
from wearline.core.parts import Parts

MOST = 2000  # parts of one table in one tick, so that readings never wait long
_QUIET = 5.0  # seconds without input before the timer ages a part


def wake(parts: Parts, now: float, listening_since: float, silent_after: float | None) -> None:
    """Mark for scoring the parts whose forecast is out of date."""
    count = len(parts)
    records, forecasts = parts.records[:count], parts.forecasts[:count]
    silent = overdue(records, now, listening_since, silent_after, parts.touched[:count]) & ~is_silent(records)
    due = parts.unscored[:count] | silent
    _, added = _ageing(parts, slice(count), now)
    if added.any():
        gained = records["position"] + added - records["installed"] - forecasts["age"]
        due |= (added > 0) & (gained > parts.tracker.resolution / 10)
    # A reading between checkpoints can call for replacement, and may be the machine's last.
    due |= (forecasts["action"] == REPLACE) & ~parts.open[:count, COLUMN["replace"]]
    rows = np.flatnonzero(due)
    rows = rows[records["retired"][rows] == 0][:MOST]
    if len(rows):
        records["offline"][rows] |= silent[rows]
        mark(parts, rows, now)


def silence_unheard(fleet: Fleet, now: float) -> None:
    """A machine none of whose readings can be used is as good as silent, even if it is new or reports by exception."""
    for machine in [name for name, unheard in fleet.unheard.items() if unheard.has_lasted]:
        if machine not in fleet.machines:
            with suppress(Refused):
                fleet.admit(machine, now)
        for parts, row in fleet.places(machine):
            if not (parts.records["offline"][row] or parts.records["retired"][row]):
                parts.records["offline"][row] = True
                mark(parts, np.array([row]), now)


def mark(parts: Parts, rows: Indices, now: float) -> None:
    """Have these parts scored at the age that they have reached by now. Their records stay as they are."""
    elapsed, added = _ageing(parts, rows, now)
    moments, records = parts.mark(rows), parts.records
    moments.age = np.maximum(records["position"][rows] + added - records["installed"][rows], 0)
    unseen = np.isnan(records["first_usage"][rows])
    moments.first_age[unseen] = moments.age[unseen]
    aged = added > 0
    moments.time[aged] = np.fmax(moments.time, records["time"][rows] + elapsed)[aged]
    moments.stamp[aged] = moments.time[aged]


def _ageing(parts: Parts, rows: Indices | slice, now: float) -> tuple[Floats, Floats]:
    """The seconds since each meterless part's last input, and the age that they add."""
    rules, records = parts.tracker.rules, parts.records
    meterless = records["metered"][rows] == 0
    if not (rules.per_second and meterless.any()):
        return np.zeros(len(meterless)), np.zeros(len(meterless))
    # Counted from receipt where there was one, so a device's wrong clock adds no age.
    seen = records["seen"][rows]
    elapsed = np.fmax(now - np.where(np.isnan(seen), records["time"][rows], seen), 0) * meterless
    added = np.minimum(elapsed * rules.per_second, rules.max_gap) * records["running"][rows]
    added[(now - parts.touched[rows] < _QUIET) | (added < parts.tracker.resolution / 10)] = 0
    return elapsed, added


def follow_clock(fleet: Fleet, step: float) -> None:
    """The wall clock has stepped by so many seconds, in which no part aged and no machine was silent."""
    for parts in fleet.tables:
        rows = np.flatnonzero(~np.isnan(parts.touched[: len(parts)]))  # the rest were heard by an earlier run
        parts.records["seen"][rows] += step
        parts.touched[rows] += step
        parts.dirty.append(rows)


def forget_undo(fleet: Fleet) -> None:
    """Drop the saved averages of a life once its successor has outgrown the baseline span."""
    for parts in fleet.tables:
        rows = np.fromiter(parts.undoable, np.intp)
        age = parts.records["position"][rows] - parts.records["installed"][rows]
        for row in rows[age > parts.layout.baseline].tolist():
            if undo := fleet.part(parts, row).log.undo:
                undo.record = b""
            fleet.changed_logs.add(parts.machines[row])
            parts.undoable.remove(row)

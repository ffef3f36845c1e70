"""What changes with no input: parts age, machines fall silent, and restored parts get a forecast."""

import numpy as np

from wearline.core.age.clock import FIELDS
from wearline.core.age.lifecycle import Undo
from wearline.core.age.silence import is_silent, overdue
from wearline.core.arrays import Floats, Indices
from wearline.core.fleet import Fleet
from wearline.core.forecast import figures as forecast
from wearline.core.parts import Parts
from wearline.core.state import REPLACE
from wearline.core.tracker import INSTALLED, METER, RUNNING, TIME, USAGE

MOST = 2000  # parts of one table in one tick, so that readings never wait long
_QUIET = 5.0  # seconds without input before the timer ages a part


def wake(parts: Parts, now: float, listening_since: float, silent_after: float | None) -> None:
    count = len(parts)
    records, clock = parts.records[:count], parts.records["clock"][:count]
    silent = overdue(records, now, listening_since, silent_after, parts.touched[:count]) & ~is_silent(records)
    due = parts.unscored[:count] | silent
    _, added = _ageing(parts, slice(count), now)
    if added.any():
        gained = clock[:, USAGE] + added - clock[:, INSTALLED] - parts.forecasts["age"][:count]
        due |= (added > 0) & (gained > parts.tracker.resolution / 10)
    # A reading between checkpoints can call for replacement, and may be the machine's last.
    urgent = np.flatnonzero(parts.forecasts["action"][:count] == forecast.REPLACE)
    due[urgent] |= records["open"][urgent] & REPLACE == 0
    rows = np.flatnonzero(due)
    rows = rows[records["retired"][rows] == 0][:MOST]
    if len(rows):
        records["offline"][rows] |= silent[rows]
        mark(parts, rows, now)


def mark(parts: Parts, rows: Indices, now: float) -> None:
    """Have these parts scored at the age that they have reached by now."""
    elapsed, added = _ageing(parts, rows, now)
    moments = parts.mark(rows)
    moments.clock[:, USAGE] += added
    moments.clock[:, [TIME, FIELDS["stamp"]]] += (elapsed * (added > 0))[:, None]


def _ageing(parts: Parts, rows: Indices | slice, now: float) -> tuple[Floats, Floats]:
    """The seconds since each meterless part's last input, and the age that they add."""
    rules, clock = parts.tracker.rules, parts.records["clock"][rows]
    elapsed, added = np.zeros(len(clock)), np.zeros(len(clock))
    if rules.per_second and (timed := np.flatnonzero(np.isnan(clock[:, METER]))).size:
        # Counted from receipt where there was one, so a device's wrong clock adds no age.
        seen = parts.records["seen"][rows][timed]
        elapsed[timed] = np.fmax(now - np.where(np.isnan(seen), clock[timed, TIME], seen), 0)
        added = np.minimum(elapsed * rules.per_second, rules.max_gap) * clock[:, RUNNING]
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
        clock = parts.records["clock"][rows]
        for row in rows[clock[:, USAGE] - clock[:, INSTALLED] > parts.layout.baseline].tolist():
            machine = parts.machines[row]
            fleet.notes[machine].undo.get(parts.component.name, Undo()).record = b""
            fleet.noted.add(machine)
            parts.undoable.remove(row)

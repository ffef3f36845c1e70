"""Noticing that a machine has stopped reporting. All times here are the worker's wall clock.

A silence that ends by itself becomes a *habit*, and excuses one as long at that time of the day or the week.
"""

import numpy as np

from wearline.core.age.meter import DAY, HOUR, WEEK
from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.runs import Runs

_LEARNING = 60.0  # a part's usual gap is trusted after this long, because one report may be many messages
_UNLEARNT = 86400.0
_SHORTEST = 600.0
_GAPS = 5
_LONGEST_HABIT = 4 * DAY
_PUNCTUAL = 2 * HOUR  # how much a shift's start and end may vary
_FORGOTTEN = 7.5  # days or weeks after which a habit that has not recurred is none


def hear(records: Array, runs: Runs, applied: Mask, now: float) -> Mask:
    """Learn how often each part reports. Returns the readings of the parts that were silent."""
    was_silent: Mask = is_silent(records)[runs.run]
    heard = np.bincount(runs.run, applied, len(records)) > 0
    gap = np.where(heard, np.fmax(now - records["seen"], 0), 0)
    gap[_learn_habits(records, gap)] = 0
    # It rises at most threefold at a time, so one outage does not become the usual gap.
    ceiling = np.where(records["heard"] < _LEARNING, gap, 3 * np.maximum(records["gap"], _LEARNING))
    records["gap"] = np.maximum(np.minimum(gap, ceiling), records["gap"] - gap / 20)
    records["heard"] = np.minimum(records["heard"] + gap, _LEARNING)
    records["seen"] = np.where(heard, now, records["seen"])
    records["offline"] &= ~heard
    records["rejected"] &= ~heard
    return was_silent


def _learn_habits(records: Array, gap: Floats) -> Indices:
    """Remember each long silence that has just ended, in place of the one that it repeats or else the oldest.

    Returns the parts whose silence was a known habit, and so says nothing of their usual gap.
    """
    long = (gap > np.maximum(_GAPS / 2 * records["gap"], _SHORTEST)) & (gap <= _LONGEST_HABIT)
    rows = np.flatnonzero(long & (records["heard"] >= _LEARNING))
    if rows.size:
        habits, start = records["habits"][rows], records["seen"][rows]
        repeats = _recurs(habits, start) & ((habits[:, :, 1] > DAY) == (gap[rows, None] > DAY))
        slot = np.where(repeats, -np.inf, habits[:, :, 0] + _period(habits)).argmin(axis=1)
        records["habits"][rows, slot] = np.column_stack((start, gap[rows]))
        rows = rows[repeats.any(axis=1)]
    return rows


def _period(habits: Floats) -> Floats:
    """A night comes again in a day, and a weekend in a week."""
    return np.where(habits[:, :, 1] > DAY, WEEK, DAY)


def _recurs(habits: Floats, start: Floats) -> Mask:
    """(parts, habits): whether a silence that began then is at that habit's time of the day or week."""
    periods = (start[:, None] - habits[:, :, 0]) / _period(habits)
    recurs: Mask = (np.abs(periods - np.round(periods)) * _period(habits) <= _PUNCTUAL) & (
        periods < _FORGOTTEN
    )
    return recurs


def is_silent(records: Array) -> Mask:
    silent: Mask = records["offline"] > 0  # not the open alert, which lags until the batch is scored
    return silent


def overdue(
    records: Array, now: float, listening_since: float, silent_after: float | None, touched: Floats
) -> Mask:
    """Parts unheard for too long. Time in which the worker was not listening is not the machine's fault."""
    learnt = np.maximum(_GAPS * records["gap"], _SHORTEST)
    limit = silent_after or np.where(records["heard"] < _LEARNING, _UNLEARNT, learnt)
    since = np.maximum(records["seen"], listening_since)
    # Known only from history or events. Unless the calendar alone can age it, it needs readings like any other.
    unheard = np.flatnonzero(np.isnan(since))
    by_calendar = (records["metered"][unheard] == 0) & ~np.isnan(records["time"][unheard])
    needy = unheard[~by_calendar | records["exposure"][unheard].any(axis=1)]
    since[needy] = np.fmax(touched[needy], listening_since)
    late: Mask = (now - since > limit) & (records["steady"] == 0)
    if silent_after is None and (rows := np.flatnonzero(late)).size:
        habits, seen = records["habits"][rows], records["seen"][rows]
        usual = (habits[:, :, 1] * _recurs(habits, seen)).max(axis=1)
        late[rows] = ~((usual > 0) & (now - seen <= usual + 2 * _PUNCTUAL))
    return late

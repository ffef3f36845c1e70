"""Noticing that a machine has stopped reporting. All times here are the worker's wall clock."""

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.runs import Runs

_LEARNING = 60.0  # a part's usual gap is trusted after this long, because one report may be many messages
_UNLEARNT = 86400.0
_SHORTEST = 600.0
_GAPS = 5


def hear(records: Array, runs: Runs, applied: Mask, now: float) -> Mask:
    """Learn how often each part reports. Returns the readings of the parts that were silent."""
    was_silent: Mask = is_silent(records)[runs.run]
    heard = np.bincount(runs.run, applied, len(records)) > 0
    gap = np.where(heard, np.fmax(now - records["seen"], 0), 0)
    # It rises at most threefold at a time, so one outage does not become the usual gap.
    ceiling = np.where(records["heard"] < _LEARNING, gap, 3 * np.maximum(records["gap"], _LEARNING))
    records["gap"] = np.maximum(np.minimum(gap, ceiling), records["gap"] - gap / 20)
    records["heard"] = np.minimum(records["heard"] + gap, _LEARNING)
    records["seen"] = np.where(heard, now, records["seen"])
    records["offline"] &= ~heard
    return was_silent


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
    return late

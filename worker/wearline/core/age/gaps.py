"""The gaps in a part's record, which tell a late reading from a repeat.

A gap is the open interval between the times of two readings that lie unusually far apart, or before the first. A
repeat falls on an end of one at most, so a reading inside one is new.
"""

from math import nan

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.runs import Runs

KEPT = 8
_LONG_AGO = -1e12
_WIDE, _LONG = 1.5, 10  # times the usual spacing


def note_gaps(records: Array, runs: Runs, time: Floats, before: Floats) -> Floats:
    """`time` is the newest after each reading, and `before` that before it. Returns the usual spacing before each."""
    seconds, usual = time - before, np.empty(len(time))
    spacing = records["spacing"]  # updated in place
    for rows, count in runs.rounds:
        usual[rows] = spacing[:count]
        # It falls at once and at most doubles, so that one gap does not hide the next.
        bounded = np.where(usual[rows] > 0, np.minimum(seconds[rows], 2 * usual[rows]), seconds[rows])
        np.copyto(spacing[:count], bounded, where=seconds[rows] > 0)
    opens = (seconds > _WIDE * usual) | (np.isnan(before) & ~np.isnan(time))
    if opens.any():
        start = np.nan_to_num(before, nan=_LONG_AGO)
        for rows, _ in runs.rounds:
            if (run := np.flatnonzero(opens[rows])).size:
                end = time[rows][run]
                slot = _worth(records["gaps"][run], end[:, None], usual[rows][run, None]).argmin(axis=1)
                records["gaps"][run, slot] = np.column_stack((start[rows][run], end))
    return usual


def _worth(gaps: Floats, now: Floats | float, spacing: Floats | float) -> Floats:
    """Wide and recent gaps are the ones to remember."""
    width = gaps[..., 1] - gaps[..., 0]
    worth: Floats = (width - _WIDE * spacing) / (np.abs(now - gaps[..., 0]) + 1)
    return np.where(width > 0, worth, -np.inf)


def is_filling_a_long_one(records: Array) -> Mask:
    long: Mask = records["filling"][:, 1] - records["filling"][:, 0] > _LONG * records["spacing"]
    return long


def claim(record: Array, time: float, oldest: float) -> tuple[float, float]:
    """Enter one part's late reading. Returns the ends of the gap that it fell in, or NaN if it fell in none."""
    gaps = record["gaps"][0]
    inside = np.flatnonzero((gaps[:, 0] < time) & (time < gaps[:, 1]))
    if not inside.size or time < oldest:
        return nan, nan
    start, end = gaps[inside[0]].tolist()
    nearest = min(time - start, end - time)
    record["spacing"] = min(float(record["spacing"][0]) or nearest, nearest)
    gaps[inside[0]] = start, time
    pieces = np.vstack((gaps, (time, end)))
    least = _worth(pieces, float(record["time"][0]), float(record["spacing"][0])).argmin()
    gaps[:] = np.delete(pieces, least, axis=0)
    return start, end

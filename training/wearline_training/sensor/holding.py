"""Histories that have a row only when a value changes, as a historian exports them.

The engine takes a value to stand for the time before it. In such a history it stands for the time after it, so the
rows in between are put back before anything is learnt.
"""

from dataclasses import replace

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.events import RENEWALS, Batch
from wearline.files.history import History

_MOST_VALUES = 20_000_000  # after filling
_NEARLY_ALL = 0.95
_UNEVEN = 3  # the mean gap between rows, as a multiple of a short one


def held(history: History) -> History:
    """The history with each value repeated at the pace of its quickest changes. Any other history, as it is."""
    batch = history.batch
    if not (len(batch) and batch.signals):
        return history
    following = _following(batch)
    clock = batch.time if np.isnan(batch.meter).any() else batch.meter
    gaps = np.where(following >= 0, clock[following] - clock, np.nan)
    if not (gaps > 0).any():
        return history
    step = float(np.quantile(gaps[gaps > 0], 0.01, method="lower"))
    uneven = gaps[gaps > 0].mean() > _UNEVEN * step
    if not (batch.steady.any() or (uneven and _only_changes(batch.values, following))):
        return history

    time, meter = _held_until(batch, following)
    spans = np.fmax((meter if clock is batch.meter else time) - clock, 0)
    step = max(step, spans.sum() * max(len(batch.signals), 7) / _MOST_VALUES)
    copies = np.maximum(np.rint(spans / step), 1).astype(np.intp)
    return replace(history, batch=_repeated(_carried_forward(batch), copies, time, meter))


def _following(batch: Batch) -> Indices:
    """Each row's successor on the same machine, or -1."""
    order = np.argsort(batch.machine, kind="stable")
    same = batch.machine[order[1:]] == batch.machine[order[:-1]]
    following = np.full(len(batch), -1)
    following[order[:-1][same]] = order[1:][same]
    return following


def _only_changes(values: Floats, following: Indices) -> bool:
    """Nearly every row changes something, though no one signal changes in every row.

    A machine's last row may repeat the one before, since it marks the end of the export.
    """
    rows = np.flatnonzero(following >= 0)
    after = values[following[rows]]
    changed: Mask = (after != values[rows]) & ~np.isnan(after)
    inner = following[following[rows]] >= 0
    if not inner.any() or changed[inner].any(axis=1).mean() < _NEARLY_ALL:
        return False
    # A signal that changes whenever it is given was read on a round, however irregular.
    given = np.count_nonzero(~np.isnan(after) & ~np.isnan(values[rows]), axis=0)
    moved = np.count_nonzero(changed & ~np.isnan(values[rows]), axis=0)
    return bool(given.any() and (moved < _NEARLY_ALL * given)[given > 0].all())


def _held_until(batch: Batch, following: Indices) -> tuple[Floats, Floats]:
    """The time and meter up to which each row holds: its machine's next row, or the end of its part's life."""
    time, meter = (np.where(following >= 0, x[following], np.nan) for x in (batch.time, batch.meter))
    order = np.argsort(batch.machine, kind="stable")
    starts = np.searchsorted(batch.machine[order], np.arange(len(batch.machines) + 1))
    codes = {machine: code for code, machine in enumerate(batch.machines)}
    for place, event in reversed(batch.events):
        if event.machine in codes and (event.kind in RENEWALS or event.kind == "retired"):
            rows = order[starts[codes[event.machine]] : starts[codes[event.machine] + 1]]
            if before := int(np.searchsorted(rows, place)):
                row = rows[before - 1]
                time[row], meter[row] = _end_at(batch, row, time[row], meter[row], event.time, event.meter)
    return time, meter


def _end_at(
    batch: Batch, row: int, next_time: float, next_meter: float, time: float, meter: float
) -> tuple[float, float]:
    """An event's time and meter. One that it lacks is read off the line to the next row."""
    to_time, to_meter = next_time - batch.time[row], next_meter - batch.meter[row]
    if np.isnan(meter) and to_time > 0:
        meter = batch.meter[row] + to_meter * (time - batch.time[row]) / to_time
    if np.isnan(time) and to_meter > 0:
        time = batch.time[row] + to_time * (meter - batch.meter[row]) / to_meter
    return time, meter


def _carried_forward(batch: Batch) -> Batch:
    """With each signal that a row leaves out at its machine's last value."""
    order = np.argsort(batch.machine, kind="stable")
    values = batch.values[order]
    given = ~np.isnan(values) | (np.diff(batch.machine[order], prepend=-1) != 0)[:, None]
    source = np.maximum.accumulate(np.where(given, np.arange(len(order))[:, None], 0))
    values[order] = np.take_along_axis(values, source, axis=0)
    return replace(batch, values=values)


def _repeated(batch: Batch, copies: Indices, time: Floats, meter: Floats) -> Batch:
    """Each row so many times, spread evenly up to this time and meter."""
    rows, starts = np.arange(len(batch)).repeat(copies), np.r_[0, copies.cumsum()]
    share = (np.arange(len(rows)) - starts[rows]) / copies[rows]

    def spread(first: Floats, last: Floats) -> Floats:
        return np.where(share > 0, first[rows] + share * (last - first)[rows], first[rows])

    return replace(
        batch,
        machine=batch.machine[rows],
        time=spread(batch.time, time),
        meter=spread(batch.meter, meter),
        values=batch.values[rows],
        steady=np.zeros(len(rows), np.bool_),  # every value is now spelt out
        events=[(int(starts[place]), event) for place, event in batch.events],
    )

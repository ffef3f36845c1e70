"""Failures that a column of the readings marks: with a 1 at the failure, or for as long as the machine is down."""

from dataclasses import replace

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.errors import WearlineError
from wearline.core.events import Event
from wearline.core.words import counted, listed
from wearline.files.events import Entered
from wearline.files.report import log
from wearline.files.signals import MARK
from wearline.files.stream import Stream


def take_failures(stream: Stream, column: str, component: str | None) -> tuple[Stream, list[Entered]]:
    """The readings without that column, and one failure for each run of marked readings.

    A failure has the time and meter of the run's first reading. Readings of a machine that is down would teach
    a model what a stopped machine looks like, so they are left out. A column whose runs are mostly one reading
    long marks the part's last reading instead, and that one stays.
    """
    batch = stream.batch
    if MARK not in batch.signals:
        raise WearlineError(
            f"`failed=` names {column!r}, but the readings have only {listed(batch.signals, 30) or 'no signals'}"
        )
    place = batch.signals.index(MARK)
    marked, first = _runs(batch.machine, batch.values[:, place], bool(batch.steady.any()))
    starts = np.flatnonzero(first)
    entered = []
    for at in starts.tolist():
        machine, time, meter = batch.machines[batch.machine[at]], batch.time[at], batch.meter[at]
        event = Event(machine, "failed", float(time), float(meter), component)
        entered.append(Entered(event, stream.reports[stream.file[at]], int(stream.rows[at]), "mark"))

    down = marked if 2 * _longer_than_one(batch.machine, marked, first) >= len(starts) else marked & ~first
    found = f"{column!r} marks {counted(len(starts), 'failure')}"
    if down.any():
        found += f"; {counted(int(down.sum()), 'reading')} of machines that were down left out"
    (log.info if len(starts) else log.warning)("%s", found)
    for number, report in enumerate(stream.reports):
        report.list_rows(stream.rows[down & (stream.file == number)], "left out: the machine was down")
    signals = batch.signals[:place] + batch.signals[place + 1 :]
    batch = replace(batch, signals=signals, values=np.delete(batch.values, place, axis=1))
    return replace(stream, batch=batch).take(~down), entered


def _runs(machine: Indices, marks: Floats, steady: bool) -> tuple[Mask, Mask]:
    """Which readings are marked, and which of those begin a run.

    An empty cell goes on with what the machine's last one said. In a column that never says 0 it is a 0.
    """
    order = np.argsort(machine, kind="stable")
    marks, new_machine = marks[order], np.diff(machine[order], prepend=-1) != 0
    if steady or (marks == 0).any():
        told = np.isfinite(marks) | new_machine
        marks = marks[np.maximum.accumulate(np.where(told, np.arange(len(marks)), 0))]
    marked = marks == 1
    first = marked & (new_machine | ~np.roll(marked, 1))
    back = np.argsort(order)
    return marked[back], first[back]


def _longer_than_one(machine: Indices, marked: Mask, first: Mask) -> int:
    """How many runs have a second reading."""
    order = np.argsort(machine, kind="stable")
    return int((first[order][:-1] & (marked & ~first)[order][1:]).sum())

"""Every machine's meter in one array, so that a batch of plain readings costs a few array operations.

`Meter` has the rules. A reading that is anything but the usual small step forward goes to a `Meter` that is taken
out of the array, and put back before the array is next used.
"""

from dataclasses import fields
from math import isnan, nan
from operator import attrgetter
from typing import Any

import numpy as np

from wearline.core.age.meter import HOUR, SPURT, WEEK, Candidate, Meter, Track
from wearline.core.arrays import Floats, Indices, Mask

# A row is stored as it stands: a meter's numbers, then its candidate's.
_NUMBERS = [field.name for field in fields(Meter) if field.name not in ("candidate", "track")]
_NO_CANDIDATE = (nan,) * len(Candidate._fields)
_numbers_of = attrgetter(*_NUMBERS)
POSITION, _VALUE, _CANDIDATE = _NUMBERS.index("position"), _NUMBERS.index("value"), len(_NUMBERS)
WIDTH = len(_NUMBERS) + len(_NO_CANDIDATE)


def row_of(meter: Meter) -> tuple[float, ...]:
    return (*_numbers_of(meter), *(meter.candidate or _NO_CANDIDATE))


class Meters:
    """A row for each machine, in arrays that have room to grow."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.keys: list[bytes] = []  # the names, as a store wants them
        self.special = np.zeros(0, np.bool_)  # each of its readings needs the full rules
        self.taken_since: set[int] = set()  # rows whose track may have changed since it was stored
        self.dirty: list[Indices] = []  # not yet stored
        self._numbers = np.zeros((0, WIDTH))
        self._taken: dict[int, Meter] = {}

    def add(self, name: str) -> int:
        row = len(self.names)
        if row == len(self._numbers):
            self._numbers = np.concatenate((self._numbers, np.tile(row_of(Meter()), (row + 16, 1))))
            self.special = np.concatenate((self.special, np.zeros(row + 16, np.bool_)))
        self.names.append(name)
        self.keys.append(name.encode())
        return row

    def take(self, row: int, track: Track) -> Meter:
        """One meter, to read or change until `numbers` is next called."""
        if row not in self._taken:
            numbers = self._numbers[row].tolist()
            meter = self._taken[row] = Meter(*numbers[:_CANDIDATE])
            meter.track = track
            value, stamp, position, rate, announced = numbers[_CANDIDATE:]
            if not isnan(value):
                meter.candidate = Candidate(value, stamp, position, rate, bool(announced))
        return self._taken[row]

    def numbers(self) -> Floats:
        """The array, with every meter that was taken out put back."""
        if self._taken:
            rows = np.fromiter(self._taken, np.intp)
            self._numbers[rows] = [row_of(meter) for meter in self._taken.values()]
            self.dirty.append(rows)
            self.taken_since.update(self._taken)
            self._taken = {}
        return self._numbers

    def columns(self, rows: Indices) -> tuple[Any, Floats]:
        """A copy of these meters, as one whose fields are columns, and their candidates' values."""
        numbers = self.numbers()[rows].T
        return Meter(*numbers[:_CANDIDATE]), numbers[_CANDIDATE]

    def are_read(self, rows: Indices) -> Mask:
        read: Mask = ~np.isnan(self.numbers()[rows, _VALUE])
        return read


def advance_plainly(
    numbers: Floats, time: Floats, value: Floats, running: Floats, steady: Mask, now: float
) -> tuple[Mask, Floats, Meter]:
    """`Meter.advance` for rows of meters, a reading each.

    Returns which readings were plain, and the rows after them, both as an array and as a meter of its columns.
    The other rows are to be ignored.
    """
    after = numbers.copy()
    old: Any = Meter(*numbers.T[:_CANDIDATE])  # each field is a column
    new: Any = Meter(*after.T[:_CANDIDATE])
    timed = ~np.isnan(time)
    value = np.where(steady & np.isnan(value), old.value, value)
    stamp, step = np.where(timed, time, now), value - old.value
    moved = step > 0

    plain = np.where(timed, time > old.newest, moved) & (moved | ((step == 0) & (old.running != 1)))
    plain &= (step <= SPURT * old.usual_step) & (old.stuck_for == 0) & np.isnan(numbers[:, _CANDIDATE])
    latest = np.fmax(stamp, old.stamp)
    plain &= np.isnan(latest) | (latest - old.waypoint_stamp < WEEK)

    new.value[:], new.value_stamp[:], new.stamp[:] = value, stamp, latest
    new.position[:] = value + old.offset
    np.copyto(new.newest, time, where=timed)
    np.copyto(new.running, running, where=~np.isnan(running))
    np.copyto(new.previous, old.value, where=moved)
    new.usual_step += (np.minimum(step, 4 * old.usual_step) - old.usual_step) / 8 * moved
    seconds = latest - old.pace_stamp
    new.pace[:] = np.maximum(new.position - old.pace_position, 0) / np.where(seconds >= HOUR, seconds, nan)

    unmetered = np.isnan(old.value) & np.isnan(value)
    after[unmetered] = numbers[unmetered]
    return plain | unmetered, after, new

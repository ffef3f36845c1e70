"""Signals in bins, each with the mean and the extremes of the readings that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np

from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.layout import SECONDS, unit_seconds

# A bin's flags.
TIMED = 1  # its time is the reading's own, and not that of receipt
METERED = 2  # its position is on a meter, and not the running time
RUNNING = 4
STEADY = 8  # reported by exception
MERGED = 16  # it stands for more than one reading
PROVISIONAL = 32  # its position is running time in hours, because no model had named the unit yet

# The weight of a value that should count in a mean only if there is no better, such as that of a stopped machine.
FAINT = np.float32(2.0**-20)
_LOWEST = np.finfo(np.float32).min
_ROUNDS = 32


class Renewal(NamedTuple):
    """An event that began or ended a life. NaN means not known."""

    kind: str
    time: float
    meter: float  # as the event gave it
    position: float


@dataclass(frozen=True)
class Bins:
    """A bin's time and position are those of its last reading. A lone reading is a bin too."""

    signals: tuple[str, ...]
    time: Floats  # (n,) float64; NaN only for a file that had no times
    position: Floats  # (n,) float64
    flags: Array  # (n,)
    mean: Floats  # (n, signals) float32; NaN where the signal was absent
    low: Floats
    high: Floats
    weight: Floats  # the number of values in the mean, less those of a standstill

    def __len__(self) -> int:
        return len(self.time)

    @classmethod
    def empty(cls, signals: tuple[str, ...] = ()) -> "Bins":
        none = np.zeros((0, len(signals)), np.float32)
        return cls(signals, np.zeros(0), np.zeros(0), np.zeros(0, np.uint8), none, none, none, none)

    @classmethod
    def join(cls, pieces: Sequence["Bins"]) -> "Bins":
        """The pieces must have the same signals."""
        if len(pieces) == 1:
            return pieces[0]
        columns = zip(*(piece._columns() for piece in pieces), strict=True)
        return cls(pieces[0].signals, *map(np.concatenate, columns))

    def _columns(self) -> tuple[Array, ...]:
        return self.time, self.position, self.flags, self.mean, self.low, self.high, self.weight

    def take(self, rows: Indices) -> "Bins":
        return Bins(self.signals, *(column.take(rows, axis=0) for column in self._columns()))

    def with_signals(self, signals: tuple[str, ...]) -> "Bins":
        """The same bins with these columns, which must include theirs."""
        if signals == self.signals:
            return self
        places = [signals.index(name) for name in self.signals]

        def spread(values: Floats, absent: float) -> Floats:
            wide = np.full((len(self), len(signals)), absent, np.float32)
            wide[:, places] = values
            return wide

        return replace(
            self,
            signals=signals,
            mean=spread(self.mean, nan),
            low=spread(self.low, nan),
            high=spread(self.high, nan),
            weight=spread(self.weight, 0),
        )

    def in_unit(self, unit: str) -> "Bins":
        """With every position in the unit that the machine's age is now counted in."""
        factor = SECONDS["hours"] / (unit_seconds(unit) or inf)
        return replace(self, position=self.position * np.where(self.has(PROVISIONAL), factor, 1))

    def has(self, flag: int) -> Mask:
        found: Mask = self.flags & flag > 0
        return found

    @property
    def timed(self) -> Mask:
        return self.has(TIMED)

    @property
    def running(self) -> Mask:
        return self.has(RUNNING)

    def merged(self, rows: Indices, starts: Indices) -> "Bins":
        """One bin for each run of these rows, given where the runs start among them."""
        sizes = np.diff(starts, append=len(rows))
        if sizes.max() > _ROUNDS:  # in two stages, so that one long run does not take a round for each row
            finer = np.flatnonzero((np.arange(len(rows)) - starts.repeat(sizes)) % _ROUNDS == 0)
            return self.merged(rows, finer).merged(np.arange(len(finer)), finer.searchsorted(starts))
        last = rows[starts + sizes - 1]
        flags = self.flags[last] | (np.bitwise_or.reduceat(self.flags[rows], starts) & RUNNING)
        flags[sizes > 1] |= MERGED
        values = self._summarise(rows, starts, sizes)
        return Bins(self.signals, self.time[last], self.position[last], flags, *values)

    def _summarise(self, rows: Indices, starts: Indices, sizes: Indices) -> list[Floats]:
        """The mean, low, high and weight of each run.

        Each round takes in one more row of every run that has one, which is three times as fast as `reduceat`.
        """
        longest = np.argsort(-sizes, kind="stable")
        starts, shape = starts[longest], (len(starts), len(self.signals))
        low, high = np.full((2, *shape), nan, np.float32)
        total, weight = np.zeros(shape), np.zeros(shape, np.float32)
        for offset, count in enumerate((len(sizes) - np.bincount(sizes).cumsum()[:-1]).tolist()):
            taken = rows[starts[:count] + offset]
            np.fmin(low[:count], self.low.take(taken, axis=0), out=low[:count])
            np.fmax(high[:count], self.high.take(taken, axis=0), out=high[:count])
            its_weight = self.weight.take(taken, axis=0)
            weight[:count] += its_weight
            # An absent value has no weight, so any number may stand for its NaN.
            total[:count] += np.multiply(
                np.fmax(self.mean.take(taken, axis=0), _LOWEST), its_weight, dtype=float
            )
        total /= np.maximum(weight, FAINT**3)
        # Held between the extremes, the mean of a constant is exact, and that of nothing is NaN.
        mean = np.minimum(np.maximum(total, low), high).astype(np.float32)
        back = np.argsort(longest)
        return [values.take(back, axis=0) for values in (mean, low, high, weight)]


def first_after(renewal: Renewal, time: Floats | None, position: Floats) -> int:
    """The first of one machine's bins that follows a renewal. `time` is None unless each bin has its own.

    A reading at the very moment of a renewal is the old part's last, or a newly installed part's first.
    """
    is_start = renewal.kind == "installed"
    if time is not None and not isnan(renewal.time) and (isnan(renewal.meter) or isnan(renewal.position)):
        return int(time.searchsorted(renewal.time, "left" if is_start else "right"))
    if isnan(renewal.position):
        return 0
    return int(position.searchsorted(renewal.position, "left" if is_start else "right"))

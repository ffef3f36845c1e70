"""How many bytes each machine's history takes, and its share of the budget."""

import struct
from collections.abc import Sequence

import numpy as np

from wearline.core.arrays import Indices
from wearline.stores.codec import Owns, owned
from wearline.stores.contract import BUDGET, KEPT, Commit, Store

# What a store spends beyond the bytes that it is given, at most: on a machine, a piece of a series, and an entry.
MACHINE_COST, PIECE_COST, ENTRY_COST = 300, 40, 250
_HALF_PAGE = 2048  # SQLite leaves the end of a page empty where the next piece does not fit
MOST_SHARE = 4_000_000  # a machine's history is read whole, so more would be slow
LEAST_SHARE = 2_000  # less holds too few bins to be of use

_DEFAULT = 256_000_000
_MEGABYTES = b"megabytes"
_STORED = struct.Struct("<QQ")  # a machine's series and its timeline


def budget_of(store: Store, megabytes: float | None, commit: Commit) -> int:
    """In bytes. One that was set stays with the store, so a command run without the settings thins nothing."""
    if megabytes is not None:
        commit.put(BUDGET, {_MEGABYTES: repr(float(megabytes)).encode()})
        return int(megabytes * 1e6)
    if stored := store.get(BUDGET, [_MEGABYTES])[0]:
        return int(float(stored) * 1e6)
    capacity = store.capacity()
    return min(_DEFAULT, capacity // 4) if capacity else _DEFAULT


class Ledger:
    """A row for each machine, in arrays that have room to grow.

    The store is told a series' size in steps, rounded up. That spares most commits a write, and a new owner that
    believes a series to be larger than it is only looks at it sooner.
    """

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self.keys: list[bytes] = []
        self.series = np.zeros(0, np.int64)
        self.timeline = np.zeros(0, np.int64)
        self._stored = np.zeros(0, np.int64)  # the size of the series that the store was told
        self._changed: set[int] = set()

    def __len__(self) -> int:
        return len(self.keys)

    def load(self, store: Store, owns: Owns) -> None:
        for chunk in owned(store, KEPT, owns):
            rows = self.rows_of([key.decode() for key, _ in chunk])
            sizes = np.frombuffer(b"".join(value for _, value in chunk), "<u8").reshape(-1, 2)
            self.series[rows], self.timeline[rows] = sizes.T
        self._stored, self._changed = self.series.copy(), set()

    def rows_of(self, machines: Sequence[str]) -> Indices:
        """A machine that is new gets one."""
        try:
            return np.fromiter(map(self.rows.__getitem__, machines), np.intp, len(machines))
        except KeyError:
            for machine in machines:
                if machine not in self.rows:
                    self.rows[machine] = len(self.keys)
                    self.keys.append(machine.encode())
        if len(self) > len(self.series):
            more = (0, 2 * len(self) - len(self.series))
            self.series, self.timeline, self._stored = (
                np.pad(sizes, more) for sizes in (self.series, self.timeline, self._stored)
            )
        return self.rows_of(machines)

    def grow_series(self, rows: Indices, sizes: Indices) -> None:
        """No row may come twice."""
        self.series[rows] += sizes + PIECE_COST + np.minimum(sizes, _HALF_PAGE) ** 2 // _HALF_PAGE
        self._changed.update(rows[self.series[rows] > self._stored[rows]].tolist())

    def set_series(self, rows: Indices, sizes: Sequence[int]) -> None:
        self.series[rows] = sizes
        self._changed.update(rows.tolist())

    def grow_timeline(self, row: int, size: int) -> None:
        self.timeline[row] = max(self.timeline[row] + size, 0)
        self._changed.add(row)

    def write(self, commit: Commit, everything: bool = False) -> None:
        """Put in the commit what the store must be told."""
        changed = list(range(len(self)) if everything else self._changed)
        if changed:
            self._stored[changed] = self.series[changed] * 9 // 8 + 512
            sizes = map(_STORED.pack, self._stored[changed].tolist(), self.timeline[changed].tolist())
            commit.extend(KEPT, [self.keys[row] for row in changed], list(sizes))
            self._changed = set()

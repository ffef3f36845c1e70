"""Keeping history: what each commit adds to it, and the thinning that holds it within its budget.

History is written in the same commit as the state, so it has exactly the readings and events that the state has.
The budget is shared equally among the machines. Only the size of each one's history is held in memory.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from math import inf

import numpy as np

from wearline.config.settings import Settings
from wearline.core.arrays import Indices
from wearline.core.events import Batch
from wearline.core.fleet import Fleet
from wearline.core.outcome import Outcome, Taken, part_key
from wearline.formats.items import MAX_SIGNALS
from wearline.history import timeline
from wearline.history.appending import Appender, Pieces, Readings
from wearline.history.bins import METERED, PROVISIONAL, RUNNING, STEADY, TIMED, Renewal
from wearline.history.entries import entries_of, size_of, spare
from wearline.history.kept import read_entries
from wearline.history.ledger import LEAST_SHARE, MACHINE_COST, MOST_SHARE, Ledger, budget_of
from wearline.history.thinning import Ranges, thin_series
from wearline.history.vocabulary import Strays
from wearline.stores.codec import Owns
from wearline.stores.contract import KEPT, PREDICTED, TIMELINE, Commit, Store, StoreDown
from wearline.vitals.health import Health

# Shares of a series' room. It is due well before it is full, since a whole fleet may fall due at once.
_DUE, _THINNED = 0.8, 0.45
_CATCH_UP = 8  # bytes that a commit may thin for each that it adds; with fewer, such a fleet would overflow
_WORTHWHILE = 1_000_000  # bytes, to thin in one go
_LOOKS = 16  # at all the sizes, in the time that each series takes to grow once
_FEW_ENTRIES = 16_000  # bytes; a smaller timeline has no alerts to spare


class Keeper:
    """For the machines that one worker owns, under one lease."""

    def __init__(self, store: Store, settings: Settings, health: Health) -> None:
        self._store, self._settings, self._health = store, settings, health
        self._ledger, self._appender = Ledger(), Appender()
        self._budget = self._machines = 0  # the latter over all workers
        self._shard = ""
        self._predicted: dict[bytes, float] = {}
        self._pieces: list[Pieces] = []  # for the next commit
        self._recent: deque[tuple[bytes, bytes]] = deque(maxlen=1000)  # entries, in case the store loses them
        self._looked = -1, 0  # the share when the sizes were last found in order, and the pieces added since
        self._next_trim: dict[int, int] = {}  # by row: the size at which a timeline is worth another look

    def load(self, shards: Sequence[str], owns: Owns, expected: int = 0) -> Commit:
        """Returns what is to be stored. `expected` is how many machines there are about to be."""
        commit = Commit()
        self._budget = budget_of(self._store, self._settings.history.megabytes, commit)
        self._ledger.load(self._store, owns)
        self._shard, self._machines = min(shards, default=""), expected
        stored = (pair for chunk in self._store.scan(PREDICTED) for pair in chunk)
        self._predicted = {key: float(value) for key, value in stored}
        self.look_around()
        return commit

    def look_around(self) -> None:
        """Call it now and then: other workers' machines share the budget too."""
        with suppress(StoreDown):
            self._machines = max(self._machines, self._store.count(KEPT))
        if self._budget and self._share() < LEAST_SHARE:
            text = "no readings are kept, as the budget is too small for so many machines"
            self._health.warn("history", f"{text}: raise `history.megabytes`", 60)
        if self._appender.overflowed:
            self._health.warn("history signals", f"only a machine's first {MAX_SIGNALS:,} signals are kept")

    def _share(self) -> int:
        """The bytes that each machine may have."""
        return min(self._budget // max(self._machines, len(self._ledger), 1) - MACHINE_COST, MOST_SHARE)

    def add_readings(
        self, batch: Batch, taken: Sequence[Taken], fleet: Fleet, now: float, strays: Strays
    ) -> None:
        """Those of a batch that the engine has found to be new."""
        if not (self._budget and taken) or not len(chosen := np.concatenate([one.readings for one in taken])):
            return
        position, metered, running = (
            np.concatenate([getattr(one, name) for one in taken])
            for name in ("position", "metered", "running")
        )
        rows = self._rows(batch, chosen)
        if self._share() < LEAST_SHARE:
            return
        time = batch.time[chosen]
        timed = ~np.isnan(time)
        flags = timed * TIMED + metered * METERED + running * RUNNING + batch.steady[chosen] * STEADY
        if all(component.model.layout.provisional for component in fleet.components):
            flags += ~metered * PROVISIONAL
        values = batch.values.take(chosen, axis=0)
        readings = Readings(rows, np.where(timed, time, now), position, flags, batch.signals, values)
        if strays:
            is_stray = np.isin(chosen, list(strays))
            self._add_strays(readings.take(is_stray), [strays[place] for place in chosen[is_stray].tolist()])
            readings = readings.take(~is_stray)
        if len(readings.row):
            self._pieces += self._appender.pieces(readings)

    def _rows(self, batch: Batch, chosen: Indices) -> Indices:
        """Each reading's machine's. A machine whose readings were all refused gets none."""
        codes = batch.machine[chosen]
        if len(chosen) == len(batch):
            return self._ledger.rows_of(batch.machines)[codes]
        used, which = np.unique(codes, return_inverse=True)
        return self._ledger.rows_of([batch.machines[code] for code in used.tolist()])[which]

    def _add_strays(self, readings: Readings, values: list[dict[str, float]]) -> None:
        pieces: dict[int, bytes] = defaultdict(bytes)
        columns = (readings.row, readings.time, readings.position, readings.flags)
        for row, time, position, flags, its in zip(*(x.tolist() for x in columns), values, strict=True):
            pieces[row] += self._appender.piece(row, time, position, flags, its)
        self._pieces.append((np.array(list(pieces), np.intp), list(pieces.values())))

    def write(self, commit: Commit, outcome: Outcome, fleet: Fleet, now: float) -> None:
        """Put in the commit the readings added since the last, the outcome's events and alerts, and any thinning."""
        self._write_timeline(commit, outcome, fleet, now)
        self._write_predicted(commit, outcome)
        rows, pieces = self._gathered()
        sizes = np.fromiter(map(len, pieces), np.intp, len(pieces))
        self._ledger.grow_series(rows, sizes)
        if self._may_be_due(rows) and len(due := self._due(_CATCH_UP * int(sizes.sum()), idle=not pieces)):
            with suppress(StoreDown):  # the commit will wait for the store, and a later one can thin
                rows, pieces = self._thin(commit, due, fleet, dict(zip(rows.tolist(), pieces, strict=True)))
        if pieces:
            commit.appends = list(map(self._ledger.keys.__getitem__, rows.tolist())), pieces
        self._ledger.write(commit)

    def committed(self) -> None:
        self._appender.committed()

    def _gathered(self) -> Pieces:
        """One piece for each machine."""
        waiting, self._pieces = self._pieces, []
        if len(waiting) == 1 and all(waiting[0][1]):
            return waiting[0]
        joined: dict[int, bytes] = {}
        for rows, pieces in waiting:
            for row, piece in zip(rows.tolist(), pieces, strict=True):
                if piece:
                    joined[row] = joined.get(row, b"") + piece
        return np.array(list(joined), np.intp), list(joined.values())

    def _room(self, rows: Indices | slice) -> Indices:
        """The bytes that these machines' series may have."""
        share = max(self._share(), 0)
        return np.maximum(share - self._ledger.timeline[rows], share // 4)

    def _may_be_due(self, grown: Indices) -> bool:
        """Spares most commits a look at the whole fleet, so that their cost does not grow with it."""
        share, pieces = self._looked[0], self._looked[1] + len(grown)
        self._looked = share, pieces
        if not len(grown) or share != self._share() or _LOOKS * pieces >= len(self._ledger):
            return True
        return bool((self._ledger.series[grown] > self._room(grown)).any())

    def _due(self, allowance: int, idle: bool) -> Indices:
        """The series to thin now, fullest first. Thinning many at once costs little more than thinning one."""
        ours = slice(len(self._ledger))
        sizes, room = self._ledger.series[ours], self._room(ours)
        due = np.flatnonzero(sizes > _DUE * room) if self._budget else np.zeros(0, np.intp)
        if not (idle or sizes[due].sum() >= _WORTHWHILE or (sizes[due] > room[due]).any()):
            self._looked = self._share(), 0
            return due[:0]
        self._looked = -1, 0  # there may be more than one commit can take
        due = due[np.argsort(room[due] - sizes[due], kind="stable")]
        return due[: sizes[due].cumsum().searchsorted(max(allowance, _WORTHWHILE)) + 1]

    def _thin(self, commit: Commit, due: Indices, fleet: Fleet, pieces: dict[int, bytes]) -> Pieces:
        """Returns the commit's pieces, in which each of these series now stands whole."""
        ranges = sensor_ranges(fleet, self._settings)
        stored = self._store.series([self._ledger.keys[row] for row in due.tolist()])
        # In groups, because bins take several times the memory of their series.
        groups = np.cumsum([len(data) for data in stored]) // _WORTHWHILE
        for places in np.split(np.arange(len(due)), np.flatnonzero(np.diff(groups)) + 1):
            rows = due[places].tolist()
            keys = [self._ledger.keys[row] for row in rows]
            whole = [
                stored[place] + self._appender.header_before(row) + pieces.pop(row, b"")
                for place, row in zip(places.tolist(), rows, strict=True)
            ]
            room = (_THINNED * self._room(due[places])).astype(int).tolist()
            thinned = thin_series(whole, room, [renewals(fleet, key.decode()) for key in keys], ranges)
            for row, data in zip(rows, thinned, strict=True):
                header = self._appender.header_of(row)
                pieces[row] = data if data.startswith(header) else data + header
            self._ledger.set_series(due[places], [len(data) for data in thinned])
            commit.restarts += keys
        return np.array(list(pieces), np.intp), list(pieces.values())

    def is_within_budget(self) -> bool:
        return not len(self._due(0, idle=True))

    def _write_timeline(self, commit: Commit, outcome: Outcome, fleet: Fleet, now: float) -> None:
        if not (outcome.recorded or outcome.alerts):
            return
        entries, added = {}, defaultdict(list)
        for kept in entries_of(outcome, fleet, now):
            key, value = kept.key, timeline.encode(kept)
            row = int(self._ledger.rows_of([kept.machine])[0])
            self._ledger.grow_timeline(row, size_of(key, value))
            entries[key] = value
            added[kept.machine, row].append(kept)
        self._recent.extend(entries.items())
        room = self._share() // 2 if self._budget else MOST_SHARE // 2
        for (machine, row), new in added.items():
            if self._ledger.timeline[row] > max(room, self._next_trim.get(row, 0), _FEW_ENTRIES):
                with suppress(StoreDown):
                    entries |= self._trim(machine, row, new, room)
        commit.put(TIMELINE, entries)

    def _trim(self, machine: str, row: int, new: list[timeline.Kept], room: int) -> dict[bytes, bytes]:
        """The deletions that bring a timeline well within its room, as far as it can be."""
        everything = {kept.key: kept for kept in (*read_entries(self._store, machine), *new)}
        keys, size = spare([everything[key] for key in sorted(everything)], room * 3 // 4)
        self._ledger.grow_timeline(row, size - int(self._ledger.timeline[row]))
        self._next_trim[row] = size * 9 // 8
        return dict.fromkeys(keys, b"")

    def _write_predicted(self, commit: Commit, outcome: Outcome) -> None:
        """Each worker adds to the totals of one shard of its own."""
        for component, expected in outcome.predicted_failures.items():
            if 0 < expected < inf:
                key = part_key(self._shard, component)
                self._predicted[key] = self._predicted.get(key, 0.0) + expected
                commit.put(PREDICTED, {key: repr(self._predicted[key]).encode()})

    def rewrite(self) -> Commit:
        """For a store that has lost writes. The readings in them are gone, but the series stay readable."""
        commit = Commit()
        commit.put(TIMELINE, dict(self._recent))
        self._ledger.write(commit, everything=True)
        commit.appends = (
            list(self._ledger.keys),
            list(map(self._appender.header_before, range(len(self._ledger)))),
        )
        return commit


def renewals(fleet: Fleet, machine: str) -> list[Renewal]:
    """The recent ones of all of a machine's parts."""
    if (found := fleet.machines.get(machine)) is None or not found.logs:
        return []
    metered = bool(fleet.meters.are_read(np.array([found.row]))[0])
    return [
        Renewal(entry.kind, entry.time, entry.meter, entry.position if metered else entry.usage)
        for component, log in found.logs.items()
        for entry in log.entries
        if component and entry.kind in timeline.BOUNDS
    ]


def sensor_ranges(fleet: Fleet, settings: Settings) -> Ranges:
    """The widest that any model allows each signal, unless the settings give one."""
    ranges: dict[str, tuple[float, float]] = {}
    for signal in (signal for parts in fleet.tables for signal in parts.layout.signals):
        low, high = ranges.get(signal.name, (inf, -inf))
        ranges[signal.name] = min(low, _or(signal.low, -inf)), max(high, _or(signal.high, inf))
    for name, given in settings.signals.items():
        low, high = ranges.get(name, (-inf, inf))
        ranges[name] = _or(given.low, low), _or(given.high, high)
    return ranges


def _or(limit: float | None, default: float) -> float:
    return default if limit is None else limit

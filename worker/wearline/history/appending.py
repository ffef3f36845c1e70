"""From a batch's new readings to the pieces that their machines' series grow by."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isfinite, nan

import numpy as np

from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.formats.items import MAX_SIGNALS
from wearline.history.series import Names, cut, header, reading_records

Pieces = tuple[Indices, list[bytes]]  # machines' rows, none of them twice, and a piece for each


@dataclass(frozen=True)
class Readings:
    """Columns, in the order of arrival."""

    row: Indices  # the machine's, in the ledger
    time: Floats
    position: Floats
    flags: Array
    signals: Names
    values: Floats  # (n, signals)

    def take(self, which: Indices | Mask) -> "Readings":
        columns = self.row[which], self.time[which], self.position[which], self.flags[which]
        return Readings(*columns, self.signals, self.values[which])


class Appender:
    """Remembers the header in force at the end of each machine's series, which names all that it has sent."""

    def __init__(self) -> None:
        self._headers: list[Names] = [()]
        self._numbers: dict[Names, int] = {(): 0}
        self._number = np.zeros(0, np.intp)  # of each machine's header; 0 until this owner has written one
        self._committed: dict[int, int] = {}  # the numbers that the commit in hand changes, as they were
        self._plans: dict[tuple[int, Names], tuple[Indices, Indices]] = {}
        self.overflowed = False  # some machine has sent more signals than are kept

    def pieces(self, readings: Readings) -> Iterator[Pieces]:
        """Machines with one header are encoded together, and most fleets have only one or two."""
        self._make_room(int(readings.row.max()))
        for number, ours in self._by_header(readings):
            _, others = self._plan(number, readings.signals)
            if len(others) and np.isfinite(ours.values[:, others]).any():
                yield self._widen(number, ours, others)
                for widened, some in self._by_header(ours):
                    if widened:
                        yield self._encode(widened, some)
            elif number:
                yield self._encode(number, ours)

    def piece(self, row: int, time: float, position: float, flags: int, values: Mapping[str, float]) -> bytes:
        """For a single reading, whose signals need be no batch's."""
        self._make_room(row)
        start = self._add_signals(row, tuple(name for name, x in values.items() if isfinite(x)))
        if not (signals := self._headers[self._number[row]]):
            return b""
        with np.errstate(over="ignore"):
            line = np.array([[values.get(name, nan) for name in signals]], np.float32)
        return (
            start + reading_records(np.array([time]), np.array([position]), np.array([flags]), line).tobytes()
        )

    def _make_room(self, row: int) -> None:
        if row >= len(self._number):
            self._number = np.pad(self._number, (0, 2 * row + 1 - len(self._number)))

    def _by_header(self, readings: Readings) -> list[tuple[int, Readings]]:
        numbers = self._number[readings.row]
        if (numbers == numbers[0]).all():
            return [(int(numbers[0]), readings)]
        return [(number, readings.take(numbers == number)) for number in np.unique(numbers).tolist()]

    def _plan(self, number: int, signals: Names) -> tuple[Indices, Indices]:
        """The column of each of a header's signals, or -1, and the columns that the header does not name."""
        if (number, signals) not in self._plans:
            if len(self._plans) > 1000:
                self._plans.clear()
            places = {name: place for place, name in enumerate(signals)}
            columns = np.array([places.pop(name, -1) for name in self._headers[number]], np.intp)
            self._plans[number, signals] = columns, np.array(list(places.values()), np.intp)
        return self._plans[number, signals]

    def _widen(self, number: int, readings: Readings, others: Indices) -> Pieces:
        """New headers, for the machines that have sent a signal that theirs lacks."""
        order, rows, starts = _by_machine(readings.row)
        sent = np.logical_or.reduceat(np.isfinite(readings.values[:, others])[order], starts)
        rows, sent = rows[sent.any(axis=1)], sent[sent.any(axis=1)]
        patterns = np.ascontiguousarray(sent).view(f"V{len(others)}")[:, 0].tolist()
        widened = {
            pattern: self._widened(
                number, [readings.signals[k] for k in others[np.frombuffer(pattern, bool)]]
            )
            for pattern in dict.fromkeys(patterns)
        }
        numbers = [widened[pattern] for pattern in patterns]
        self._committed = dict.fromkeys(rows.tolist(), number) | self._committed
        self._number[rows] = numbers
        texts = {new: b"" if new == number else header(self._headers[new]) for new in widened.values()}
        return rows, [texts[new] for new in numbers]

    def _widened(self, number: int, signals: list[str] | Names) -> int:
        names = tuple(dict.fromkeys((*self._headers[number], *signals)))
        self.overflowed |= len(names) > MAX_SIGNALS
        names = names[:MAX_SIGNALS]
        if names not in self._numbers:
            self._numbers[names] = len(self._headers)
            self._headers.append(names)
        return self._numbers[names]

    def _add_signals(self, row: int, signals: Names) -> bytes:
        """The header that one machine needs before it can have these signals, if it needs any."""
        before = int(self._number[row])
        if (number := self._widened(before, signals)) == before:
            return b""
        self._committed.setdefault(row, before)
        self._number[row] = number
        return header(self._headers[number])

    def _encode(self, number: int, readings: Readings) -> Pieces:
        values = readings.values
        if self._headers[number] != readings.signals:
            columns, _ = self._plan(number, readings.signals)
            absent = np.full((len(values), 1), nan, np.float32)
            values = np.concatenate((values, absent), axis=1).take(columns, axis=1)
        records = reading_records(readings.time, readings.position, readings.flags, values)
        records = records.view(f"V{records.itemsize}")
        order, rows, starts = _by_machine(readings.row)
        if len(rows) == len(records):
            return readings.row, records.tolist()
        return rows, cut(records[order], np.diff(starts, append=len(records)))

    def committed(self) -> None:
        self._committed = {}

    def header_of(self, row: int) -> bytes:
        """The one that the next readings count on finding at the end of a machine's series."""
        self._make_room(row)
        return header(self._headers[self._number[row]])

    def header_before(self, row: int) -> bytes:
        """The one that the readings in the commit in hand count on."""
        return header(self._headers[self._committed[row]]) if row in self._committed else self.header_of(row)


def _by_machine(row: Indices) -> tuple[Indices, Indices, Indices]:
    """The order that brings each machine's readings together, the machines, and where each one's start."""
    order = np.argsort(row, kind="stable")
    in_order = row[order]
    starts = np.flatnonzero(np.concatenate(([True], in_order[1:] != in_order[:-1])))
    return order, in_order[starts], starts

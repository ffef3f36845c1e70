"""The values of a readings file, gathered by chunks. A signal's words are judged once all are seen."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf, nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.events import BAD
from wearline.core.words import listed, quoted
from wearline.files.cells import Cells, Chunk, key, mask, names, text
from wearline.files.numbers import Numbers
from wearline.files.table import Table
from wearline.files.words import GOOD, OFF, ON

# What a cell held in place of a number. "Off" is 0 in a column of on and off, and missing among temperatures.
_WORD, _BAD_QUALITY, _ON, _OFF = inf, -inf, float(np.finfo("f4").max), float(np.finfo("f4").min)
_LARGEST = 1e37
MARK = ""  # the signal under which the column of `failed=` is handed over; no real one has an empty name


@dataclass(frozen=True)
class Column:
    """Cells, their numbers with a mark for each kind of cell that holds none, and their units if any has one."""

    cells: Cells
    values: Floats
    units: Array | None = None

    def take(self, keep: Mask) -> "Column":
        units = None if self.units is None else self.units[keep]
        return Column(self.cells.filter(pa.array(keep)), self.values[keep], units)

    def scaled(self, scale: Floats | float, offset: Floats | float) -> "Column":
        if np.all(scale == 1) and np.all(offset == 0):
            return self
        with np.errstate(over="ignore"):
            values = np.where(np.abs(self.values) < _LARGEST, self.values * scale + offset, self.values)
        return replace(self, values=values)


class Signals:
    """The values of one file, by signal."""

    def __init__(self, table: Table) -> None:
        self._table, self.numbers = table, Numbers(table)
        self._names: dict[str, str] = {}  # signals match in any letter case
        self._places: dict[str, list[slice | Indices]] = defaultdict(list)
        # One growing buffer a signal: unlike many small arrays, it goes back to the system when freed.
        self._values: dict[str, bytearray] = defaultdict(bytearray)
        self._words: dict[str, Counter[str]] = defaultdict(Counter)
        self._units: dict[str, set[str]] = defaultdict(set)
        self._with_unit: dict[str, list[Indices]] = defaultdict(list)  # the entries that have one
        self.skipped: list[str] = []  # columns that hold only text
        self._any_good, self._quality = False, ("", list[str]())  # a quality column, and what it says

    def read(self, chunk: Chunk, place: int, quality: int | None) -> Column:
        values, units = self.numbers.with_units(chunk, place)
        if (words := np.abs(values) > _LARGEST).any():
            cells = pc.utf8_lower(text(chunk.columns[place].filter(pa.array(words))))
            on, off = (mask(pc.is_in(cells, pa.array(kind))) for kind in (ON, OFF))
            values[words] = np.where(on, _ON, np.where(off, _OFF, _WORD))
        if quality is not None:
            good, sent = self._good(chunk, quality), ~np.isnan(values)
            values[sent & ~good] = _BAD_QUALITY
            self._any_good |= bool((sent & good).any())
            if not self._any_good and sent.any():
                self._quality = self._table.header[quality], names(chunk.columns[quality])[0][:5]
        return Column(chunk.columns[place], values, units)

    def as_meter(self, column: Column) -> Floats:
        if column.units is None:
            return column.values
        return self.numbers.in_one_unit(column.values, column.units)

    def _good(self, chunk: Chunk, place: int) -> Mask:
        distinct, codes = names(chunk.columns[place])
        stated = {key(str(word)) for word in self._table.settings.good_quality}
        # As a quality, 1 is good in one system and bad in the next. As a validity it is a yes.
        usual = GOOD | {"1"} if self._table.keys[place] == "validity" else GOOD
        words = [key(name).removesuffix(".0") for name in distinct]
        good = [
            not word or (word in stated if stated else word in usual or word[:4] == "good") for word in words
        ]
        return np.array(good, np.bool_)[codes]

    def put(self, name: str, places: slice | Indices, column: Column) -> None:
        name, values = self._names.setdefault(name.casefold(), name), column.values
        with np.errstate(over="ignore"):
            self._values[name] += values.astype(np.float32).tobytes()
        self._places[name].append(places)
        size = np.abs(values)
        numbers, shown = size < _LARGEST, (size > _LARGEST) & (values != _BAD_QUALITY)
        if column.units is not None:
            with_unit = numbers & (column.units != "")
            self._units[name].update(column.units[with_unit])
            self._with_unit[name].append(np.r_[places][with_unit])
            shown |= with_unit
        if shown.any() and len(self._words[name]) < 10:
            self._words[name].update(text(column.cells.filter(pa.array(shown))[:100]).to_pylist())

    def __len__(self) -> int:
        return len(self._places)

    def owners(self, count: int) -> Indices:
        """A number for the signal of each entry of a long file; 0 for none."""
        owners = np.zeros(count, np.intp)
        for number, pieces in enumerate(self._places.values(), 1):
            for places in pieces:
                owners[places] = number
        return owners

    def _column(self, name: str, count: int) -> Floats:
        values, rest = np.full(count, nan, np.float32), np.frombuffer(self._values.pop(name), np.float32)
        for places in self._places.pop(name):
            size = len(values[places])
            values[places], rest = rest[:size], rest[size:]
        return values

    def _check_units(self, name: str, values: Floats, rows: Indices) -> None:
        """A signal keeps its bare numbers or those with its one unit, whichever are more: 950 W is not 950 kW."""
        units, report = sorted(self._units[name]), self._table.report
        if not units:
            return
        stated = np.zeros(len(values), np.bool_)
        stated[np.concatenate(self._with_unit[name])] = True
        bare = ~stated & (np.abs(values) < _LARGEST)
        if len(units) == 1 and stated.sum() > bare.sum():
            report.note(f"{name!r} in {units[0]}")
            report.mark(rows[bare], f"with no unit for {name!r}, taken as missing")
            values[bare] = nan
        else:
            values[stated] = _WORD
            if not bare.any():
                report.warn(f"{name!r} mixes the units {listed(units)}; export it in one")

    def finish(self, rows: Indices) -> Iterator[tuple[str, Floats]]:
        """Each signal that holds numbers, with a value for each of `rows`. It lets go of the buffers."""
        report = self._table.report
        if not self._any_good and self._quality[1]:
            says = listed(map(quoted, dict.fromkeys(self._quality[1])))
            raise report.error(
                f"no value has good quality: {self._quality[0]!r} says {says}. "
                "Say which is good with `good_quality=`, or skip the column with `ignore=`"
            )
        for name in list(self._places):
            values = self._column(name, len(rows))
            if name == MARK:  # the marks of failures, which are already 1, 0 or empty
                yield name, values
                continue
            self._check_units(name, values, rows)
            if np.isin(values[np.abs(values) < _LARGEST], (0, 1)).all():
                values[values == _ON], values[values == _OFF] = 1, 0
            poor, words = values == _BAD_QUALITY, np.abs(values) > _LARGEST
            shown = listed((quoted(word) for word, _ in self._words[name].most_common()), 3)
            if not (np.abs(values) <= _LARGEST).any() and not poor.any():
                report.warn(f"{name!r} is skipped: it holds no numbers{shown and ', only '}{shown}")
                self.skipped += [name] if shown else []
                continue
            report.mark(rows[poor], f"with bad quality for {name!r}, taken as missing (see `good_quality=`)")
            report.mark(rows[words & ~poor], f"with no number for {name!r} ({shown}), taken as missing")
            values[words] = BAD
            yield name, values

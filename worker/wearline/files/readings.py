"""A readings file, wide or long, as columns in the file's own order."""

import re
from collections import Counter
from dataclasses import dataclass
from math import nan

import numpy as np

from wearline.core.arrays import Floats, Indices
from wearline.core.events import name_problem
from wearline.core.signals.names import without_unit
from wearline.core.words import listed, quoted
from wearline.files.cells import Chunk, key, names
from wearline.files.numbers import blank
from wearline.files.outcomes import column_and_value, outcomes, refuse_unknown
from wearline.files.repeats import names_machines
from wearline.files.settings import FileSettings
from wearline.files.signals import MARK, Column, Signals
from wearline.files.source import Source, machine_of
from wearline.files.table import Table, mapping_hint
from wearline.files.tags import read_tags
from wearline.files.times import Times
from wearline.files.unused import UnusedColumns
from wearline.formats.tags import Tag

MAX_SIGNALS = 2000
_SOUGHT = ("machine", "time", "meter", "tag", "signal", "value")
_NO_NAME = "no machine, or one whose name cannot be used"
NO_CLOCK = 'Say which it is with `column="time=NAME"` or `column="meter=NAME"`'


@dataclass
class Entries:
    """An entry is what one row says of one machine. Its values are in `signals`."""

    table: Table
    long: bool
    machines: list[str]
    machine: Indices  # -1 where the row was left out
    rows: Indices
    time: Floats  # infinite where it cannot be read
    meter: Floats
    signals: Signals
    series: Indices | None  # of a long file: a number for each machine and signal
    times: Times
    named_by_file: bool  # the machine is the one that the file is named after


def no_machine(table: Table) -> Exception:
    return table.missing(
        "'machine'",
        f"{mapping_hint('machine')}, or map tags to machines with `tags=`. A file that is named after its one "
        "machine needs no such column, if those that might name machines are skipped with `ignore=`",
    )


def read_entries(path: Source, settings: FileSettings) -> Entries:
    return _Reader(path, settings).read()


class _Reader:
    """Finds the columns, and gathers the entries a chunk at a time."""

    def __init__(self, path: Source, settings: FileSettings) -> None:
        self.table = table = Table(path, settings, _SOUGHT, lenient=True)
        self.tags = read_tags(settings.tags, settings) if settings.tags else {}
        self._folded = {name.casefold(): tag for name, tag in self.tags.items()}
        self.report, self.times, self.signals = table.report, Times(table), Signals(table)
        self.machine, self.meter, self.quality = map(table.find, ("machine", "meter", "quality"))
        self.tag, self.value = table.find("tag"), table.find("value")
        self.tag = table.find("signal") if self.tag is None else self.tag
        self.long = self.tag is not None and self.value is not None
        if self.times.place is None and self.meter is None:
            raise table.missing("'time' or 'meter'", NO_CLOCK)
        table.clock_or_machine = (self.machine, self.meter, self.times.place, self.times.date)
        used = (*table.clock_or_machine, self.quality)
        self.only_machine = self._file_machine(path) if self.machine is None and not self.tags else None
        self.failed, self.failure = column_and_value(table, settings.failed or "")
        self._headings = Counter(without_unit(name).casefold() for name in table.header)
        self.columns = {} if self.long else self._wide_columns(dict(table.others(*used)))
        self.unused = UnusedColumns(table, *used, self.tag, self.value) if self.long else None
        self.codes: dict[str, int] = {}
        # Of each entry: the machine, its row's place among all rows, and the meter.
        self.buffers = (bytearray(), bytearray(), bytearray())
        self.count = 0

    def _file_machine(self, path: Source) -> str:
        """The machine that the file is named after, unless it may hold several, as a plant's tags do."""
        machine, table = machine_of(path), self.table
        if not machine or table.find("tag") is not None or any(map(names_machines, table.others())):
            raise no_machine(table)
        self.report.note("the machine taken from the file's name")
        return machine

    def _wide_columns(self, others: dict[str, int]) -> dict[str | None, list[tuple[Tag, int, int | None]]]:
        """Each column's meaning, place and quality column, by machine; under None if the row names it."""
        spellings = {key(without_unit(name)): name for name in others} | {key(name): name for name in others}
        qualities = {
            spellings[match[1]]: others.pop(name)
            for spelling, name in spellings.items()
            if (match := re.fullmatch(r"(.+?)\.?quality", spelling)) and match[1] in spellings
        }
        columns: dict[str | None, list[tuple[Tag, int, int | None]]] = {}
        unknown = []
        for name, place in others.items():
            if tag := self._meaning(name):
                columns.setdefault(tag.machine or None, []).append(
                    (tag, place, qualities.get(name, self.quality))
                )
            else:
                unknown.append(name)
        if unknown and not columns:
            raise self.table.missing(
                "that the tag table lists", 'For a long file, name `column="tag="` and value='
            )
        if unknown:
            self.report.warn(
                f"the tag table does not list these columns, so they are skipped: {listed(unknown, 20)}"
            )
        return columns or {None: []}

    def _meaning(self, name: str) -> Tag | None:
        """A name that the tag table lacks is a signal of the row's machine, if rows name one."""
        bare = self._bare(name)
        if (
            tag := self.tags.get(name)
            or self._folded.get(name.casefold())
            or self._folded.get(bare.casefold())
        ):
            if not self.long and self.machine is not None:
                tag = Tag("", tag.signal, tag.scale, tag.offset)
        elif name and (self.machine is not None or self.only_machine):
            tag = Tag("", "meter" if key(name) in self.table.spellings("meter") else bare)
        else:
            return None
        if self.failed and key(self.failed) in (key(name), key(tag.signal)):
            return Tag(tag.machine, MARK)
        return tag

    def _bare(self, name: str) -> str:
        """A heading without its unit, unless the unit tells it from another or the user has chosen the name."""
        bare = without_unit(name)
        return (
            bare if self._headings[bare.casefold()] == 1 and name not in self.table.settings.columns else name
        )

    def _marks(self, chunk: Chunk, place: int) -> Column:
        """The column of `failed=`: 1, 0, or NaN where it is empty."""
        marks, empty = outcomes(self.table, chunk, place, self.failure, "failed"), blank(chunk.columns[place])
        refuse_unknown(self.table, chunk, place, np.isnan(marks) & ~empty, "failed")
        return Column(chunk.columns[place], np.where(empty, nan, marks))

    def read(self) -> Entries:
        rows, seen = [], 0
        for chunk in self.table.chunks():
            if len(chunk.rows):
                self.times.add(chunk)
                meter = np.full(len(chunk.rows), nan)
                if self.meter is not None:
                    meter = self.signals.numbers.ages(chunk, self.meter)
                (self._long if self.long else self._wide)(chunk, np.arange(seen, seen + len(meter)), meter)
                rows.append(chunk.rows)
                seen += len(meter)
            if len(self.signals) > MAX_SIGNALS:
                raise self.report.error(f"over {MAX_SIGNALS:,} signals; map tags to signals with `tags=`")
        if not rows:
            raise self.report.error("there are no rows under the header")
        machine, source = (np.frombuffer(buffer, np.intp) for buffer in self.buffers[:2])
        meter = np.frombuffer(self.buffers[2], np.float64)
        series = np.zeros(seen, np.intp)
        if self.machine is not None or self.long:
            series[source] = machine * (MAX_SIGNALS + 1) + (self.signals.owners(seen) if self.long else 0)
        time = self.times.finish(series)[source]
        numbers, own = np.concatenate(rows)[source], series if self.long else None
        return Entries(
            table=self.table,
            long=self.long,
            machines=list(self.codes),
            machine=machine,
            rows=numbers,
            time=time,
            meter=meter,
            signals=self.signals,
            series=own,
            times=self.times,
            named_by_file=self.only_machine is not None,
        )

    def _code(self, machine: str) -> int:
        return -1 if name_problem(machine) else self.codes.setdefault(machine, len(self.codes))

    def _named(self, chunk: Chunk) -> Indices:
        """The machine that each row names."""
        if self.machine is None:
            return np.full(len(chunk.rows), self._code(self.only_machine or ""))
        distinct, codes = names(chunk.columns[self.machine])
        return np.array([self._code(name) for name in distinct], np.intp)[codes]

    def _add(self, machine: Indices, source: Indices, meter: Floats) -> None:
        for buffer, column in zip(self.buffers, (machine, source, meter), strict=True):
            buffer += column.tobytes()
        self.count += len(machine)

    def _wide(self, chunk: Chunk, source: Indices, meter: Floats) -> None:
        for name, columns in self.columns.items():
            machine = self._named(chunk) if name is None else np.full(len(source), self._code(name))
            self.report.leave_out(chunk.rows[machine < 0], _NO_NAME)
            own = meter
            for tag, place, quality in columns:
                if tag.signal == MARK:
                    column = self._marks(chunk, place)
                else:
                    column = self.signals.read(chunk, place, quality).scaled(tag.scale, tag.offset)
                if tag.signal == "meter":
                    own = self.signals.as_meter(column)
                else:
                    self.signals.put(tag.signal, slice(self.count, self.count + len(source)), column)
            self._add(machine, source, own)

    def _long(self, chunk: Chunk, source: Indices, meter: Floats) -> None:
        assert self.tag is not None and self.value is not None and self.unused
        distinct, codes = names(chunk.columns[self.tag])
        tags = [self._meaning(name) for name in distinct]
        known = np.array([tag is not None for tag in tags])[codes]
        meanings = [tag or Tag("", "?") for tag in tags]
        machine = np.array([self._code(tag.machine) for tag in meanings], np.intp)[codes]
        machine = np.where((machine < 0) & known, self._named(chunk), machine)
        for code in (code for code, tag in enumerate(tags) if tag is None):
            self.report.leave_out(chunk.rows[codes == code], f"the tag table lacks {quoted(distinct[code])}")
        self.report.leave_out(chunk.rows[known & (machine < 0)], _NO_NAME)
        scale, offset = np.array([(tag.scale, tag.offset) for tag in meanings]).T
        column = self.signals.read(chunk, self.value, self.quality).scaled(scale[codes], offset[codes])
        for signal in dict.fromkeys(tag.signal for tag in tags if tag):
            chosen = np.array([tag.signal == signal for tag in meanings])[codes]
            own = self._marks(chunk.take(chosen), self.value) if signal == MARK else column.take(chosen)
            if signal == "meter":
                meter[chosen] = self.signals.as_meter(own)
            else:
                self.signals.put(signal, self.count + np.flatnonzero(chosen), own)
        self.unused.check(chunk, machine, distinct, codes)
        self._add(machine, source, meter)

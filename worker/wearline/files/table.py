"""A user's table in any format, as named columns, a chunk at a time."""

import re
import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wearline.core.words import listed
from wearline.files import grids
from wearline.files.cells import Chunk, from_parquet, from_rows, key, mask, text
from wearline.files.grids import Row
from wearline.files.remarks import without_remarks
from wearline.files.report import Report, too_many
from wearline.files.settings import FileSettings
from wearline.files.source import Frame, Source

_CHUNK_CELLS = 400_000
_USUAL_NAMES = {
    "machine": ("machineid", "machinename", "asset", "assetid", "equipment", "equipmentid"),
    "time": ("timestamp", "datetime", "date"),
    "meter": tuple(
        form.format(unit)
        for unit in ("h", "hr", "hrs", "hours", "cycles", "km")
        for form in ("meter({})", "meter[{}]")
    ),
    "tag": ("tagname",),
    "signal": ("sensor", "variable", "parameter", "metric", "measurement"),
    "quality": ("dataquality",),
    "mode": ("failuremode",),
    "note": ("notes", "comment"),
}
_NAMELESS = r"|unnamed:\d+|indexlevel\d+"  # as pandas saves its index
_RAGGED = "more cells than the header has; a cell that holds the separator needs quotes"


class Table:
    """`sought` are the columns by which the header is known. With `lenient`, a stray long row is no error."""

    def __init__(
        self, path: Source, settings: FileSettings, sought: Sequence[str], lenient: bool = False
    ) -> None:
        self.settings, self.report = settings, Report(path, settings.left_out)
        self.separator = ""  # none in a workbook or Parquet file
        self._mapped = [(key(name), key(column)) for name, column in settings.mapped()]
        self._sought, self._lenient, self._ragged = sought, lenient, list[int]()
        with self._errors():
            self.header, self._chunks = self._open(path)
        self.keys = [key(name) for name in self.header]
        self._ignored = {key(name) for name in settings.ignore}

    def find(self, name: str) -> int | None:
        """The place of the column that is mapped to `name`, else of one called that."""
        for spelling in self.spellings(name):
            if spelling in self.keys and spelling not in self._ignored:
                if self.keys.count(spelling) > 1:
                    raise self._doubled(spelling)
                return self.keys.index(spelling)
        return None

    def need(self, name: str, remedy: str = "") -> int:
        place = self.find(name)
        if place is None:
            called = [column for ours, column in self.settings.mapped() if ours == name] or [name]
            raise self.missing(" or ".join(map(repr, called)), remedy or mapping_hint(name))
        return place

    def own(self, name: str, remedy: str) -> int:
        """The place of a column by the file's name for it, whatever the mapping makes of that."""
        return self.keys.index(key(name)) if self.keys.count(key(name)) == 1 else self.need(name, remedy)

    def missing(self, what: str, remedy: str) -> Exception:
        return self.report.error(
            f"there is no column {what}, only {listed(filter(None, self.header), 30)}. {remedy}"
        )

    def others(self, *used: int | None) -> Mapping[str, int]:
        """The remaining columns that have a name, under the name that the mapping gives them."""
        renamed = {key(column): name for name, column in self.settings.mapped()}
        found, seen = dict[str, int](), set[str]()
        for place, (name, spelling) in enumerate(zip(self.header, self.keys, strict=True)):
            if place in used or spelling in self._ignored or re.fullmatch(_NAMELESS, spelling):
                continue
            name = renamed.get(spelling, name)
            if name.casefold() in seen:
                raise self._doubled(name)
            found[name] = place
            seen.add(name.casefold())
        return found

    def chunks(self) -> Iterator[Chunk]:
        with self._errors():
            for chunk in self._chunks:
                yield self._data(chunk)

    def read(self, empty_ok: bool = False) -> Chunk:
        """The whole table."""
        chunks = [chunk for chunk in self.chunks() if len(chunk.rows)]
        if not chunks and empty_ok:
            return Chunk(np.zeros(0, np.intp), [pa.array([], pa.string())] * len(self.header))
        if not chunks:
            raise self.report.error("there are no rows under the header")
        columns = [
            pa.concat_arrays(list(pieces)) for pieces in zip(*(c.columns for c in chunks), strict=True)
        ]
        return Chunk(np.concatenate([chunk.rows for chunk in chunks]), columns)

    def spellings(self, name: str) -> list[str]:
        """The keys of the columns that may stand for `name`, best first."""
        taken = {column for _, column in self._mapped}
        usual = [spelling for spelling in (key(name), *_USUAL_NAMES.get(name, ())) if spelling not in taken]
        return [column for ours, column in self._mapped if ours == key(name)] + usual

    def _score(self, row: Sequence[str]) -> int:
        keys = {key(name) for name in row}
        return sum(not keys.isdisjoint(self.spellings(name)) for name in self._sought)

    def _doubled(self, name: str) -> Exception:
        return self.report.error(f"two columns are called {name!r}; rename or remove one")

    @contextmanager
    def _errors(self) -> Generator[None]:
        try:
            yield
        except UnicodeError as error:
            raise self.report.error(
                f"the text is not {self.settings.encoding or 'UTF-8'}. Save it as CSV UTF-8, or name its "
                'encoding: `encoding="cp1252"` for Excel\'s plain CSV in western Europe and the Americas, or '
                '`encoding="utf-16"` for its Unicode Text'
            ) from error
        except (
            OSError,
            EOFError,
            zlib.error,
            BadZipFile,
            ParseError,
            LookupError,
            pa.ArrowException,
        ) as error:
            raise self.report.error(f"cannot be read: {getattr(error, 'strerror', None) or error}") from error

    def _open(self, path: Source) -> tuple[list[str], Iterator[Chunk]]:
        if isinstance(path, Frame):
            return _parquet(pa.BufferReader(path.as_parquet()))
        if path.exists() and not path.is_file():
            raise self.report.error("this is a folder or a pipe, not a file")
        with path.open("rb") as file:
            start = file.read(4)
        if start == b"PAR1":
            return _parquet(path)
        if start == b"\xd0\xcf\x11\xe0":
            raise self.report.error(
                "this is an old .xls workbook, or has a password; save it as .xlsx or CSV"
            )
        if start == b"PK\x03\x04":
            rows = grids.sheet_rows(path, self.settings, self._score, self.report)
        else:
            self.separator, rows = grids.text_rows(path, self.settings, self._score, self.report)
        top = list(islice(rows, grids.TOP))
        merit, place = grids.find_header(top, self._score)
        if not any(any(row) for row in top):
            raise self.report.error("the file is empty")
        if not merit[0]:
            widths = [sum(cell != "" for cell in row) for row in top]
            place = widths.index(max(widths))
        if place:
            self.report.note(f"header in row {place + 1}")
        header = [" ".join(str(cell).split()) for cell in top[place]]
        return header, self._gather(chain(top[place + 1 :], rows), place + 2, len(header))

    def _gather(self, rows: Iterator[Row], first: int, width: int) -> Iterator[Chunk]:
        number = first
        while some := list(islice(rows, _CHUNK_CELLS // width + 1)):
            for place in [place for place, row in enumerate(some) if len(row) != width]:
                some[place] = self._fit(some[place], width, number + place)
            cells = list(chain.from_iterable(some))
            yield Chunk(
                np.arange(number, number + len(some)), [from_rows(cells[c::width]) for c in range(width)]
            )
            number += len(some)
        if too_many(len(self._ragged), number - first):
            raise self.report.error(_RAGGED, self._ragged[0])
        self.report.leave_out(self._ragged, _RAGGED)

    def _fit(self, row: Row, width: int, number: int) -> Row:
        if self.separator and any(cell.strip() for cell in row[width:]):
            if not self._lenient:
                raise self.report.error(_RAGGED, number)
            self._ragged.append(number)
            row = []
        elif self.separator and 1 < len(row) < width and any(row):
            self.report.mark([number], "with fewer cells than the header; the last are taken as empty")
        return (row + [""] * width)[:width]

    def _data(self, chunk: Chunk) -> Chunk:
        chunk = without_remarks(chunk, self.header, self.report)
        named = [place for place, name in enumerate(self.header) if name] or [0]
        for place in sorted(set(range(named[0], len(self.header))) - set(named)):
            filled = mask(pc.not_equal(text(chunk.columns[place]), ""))
            self.report.mark(
                chunk.rows[filled], f"with a cell in column {place + 1}, which has no name to read it by"
            )
        return chunk


def mapping_hint(name: str) -> str:
    return f'Say which it is with `column="{name}=NAME"`'


def _parquet(path: "Path | pa.BufferReader") -> tuple[list[str], Iterator[Chunk]]:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path)
    header = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]

    def chunks() -> Iterator[Chunk]:
        number = 1
        with file:
            for batch in file.iter_batches(_CHUNK_CELLS // max(len(header), 1) + 1, columns=header):
                yield Chunk(
                    np.arange(number, number + batch.num_rows), list(map(from_parquet, batch.columns))
                )
                number += batch.num_rows

    return [" ".join(name.split()) for name in header], chunks()

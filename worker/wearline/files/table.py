"""A user's table in any format, as named columns, a chunk at a time."""

import re
import zlib
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wearline.core.words import listed
from wearline.files.cells import Chunk, from_parquet, from_rows, key, mask, text
from wearline.files.delimited import text_pieces
from wearline.files.grids import Block, Piece, Row, find_header
from wearline.files.remarks import without_remarks
from wearline.files.report import Report, too_many
from wearline.files.settings import FileSettings
from wearline.files.source import Frame, Source
from wearline.files.workbooks import OLD_EXCEL, ZIP, sheet_pieces

_CHUNK_CELLS = 400_000
_USUAL_NAMES = {
    "machine": ("machineid", "machinename", "asset", "assetid", "equipment", "equipmentid"),
    "time": ("timestamp", "datetime", "timestring", "date"),
    "meter": tuple(
        form.format(unit)
        for unit in ("h", "hr", "hrs", "hours", "cycles", "km")
        for form in ("meter({})", "meter[{}]")
    ),
    "tag": ("tagname", "varname"),
    "value": ("varvalue",),
    "signal": ("field", "sensor", "variable", "parameter", "metric", "measurement"),
    "quality": ("dataquality", "validity"),
    "mode": ("failuremode",),
    "note": ("notes", "comment"),
}
_LIST = "age"  # what a single column of numbers with no header is called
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
        self._sought = [self.spellings(name) for name in sought]
        self._lenient, self._ragged = lenient, list[int]()
        with self._errors():
            self.header, self._chunks = self._open(path)
        self.keys = [key(name) for name in self.header]
        self._ignored = {key(name) for name in settings.ignore}
        # The reader of readings sets these: in them, "Total" is a label and not a name.
        self.clock_or_machine: Collection[int | None] = ()
        self.has_nameless_cells = False  # in the rows so far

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
            f"there is no column {what}, only {listed(filter(None, self.header), 30) or 'none'}. {remedy}"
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

    def note_unused(self, *used: int | None) -> None:
        if unused := [name for place, name in enumerate(self.header) if name and place not in used]:
            self.report.note(f"columns not used: {listed(unused, 30)}")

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
        return Chunk.joined(chunks)

    def spellings(self, name: str) -> list[str]:
        """The keys of the columns that may stand for `name`, best first."""
        taken = {column for _, column in self._mapped}
        usual = [spelling for spelling in (key(name), *_USUAL_NAMES.get(name, ())) if spelling not in taken]
        return [column for ours, column in self._mapped if ours == key(name)] + usual

    def _score(self, row: Sequence[str]) -> int:
        keys = {key(name) for name in row}
        return sum(not keys.isdisjoint(spellings) for spellings in self._sought)

    def _doubled(self, name: str) -> Exception:
        return self.report.error(f"two columns are called {name!r}; rename or remove one")

    @contextmanager
    def _errors(self) -> Generator[None]:
        try:
            yield
        except UnicodeError as error:
            raise self.report.error(f"the text is not {self.settings.encoding}; check `encoding=`") from error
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
        """The header, and the rows under it. A file's first bytes tell its format."""
        if isinstance(path, Frame):
            return _parquet(pa.BufferReader(path.as_parquet()), self.report)
        if path.exists() and not path.is_file():
            raise self.report.error("this is a folder or a pipe, not a file")
        with path.open("rb") as file:
            start = file.read(4)
        if start == b"PAR1":
            return _parquet(path, self.report)
        if start in (ZIP, OLD_EXCEL):
            pieces = sheet_pieces(path, self.settings, self._score, self.report)
        else:
            self.separator, pieces = text_pieces(path, self.settings, self._score, self.report)
        top = next(pieces)
        assert isinstance(top, list)
        if not any(any(row) for row in top):
            raise self.report.error("the file is empty")
        header, above = self._header(top)
        return header, self._gather(chain([top[above:]], pieces), above + 1, len(header))

    def _header(self, top: list[Row]) -> tuple[list[str], int]:
        """The columns' names, and how many rows come before the data."""
        (found, _), place = find_header(top, self._score)
        if not found:
            widths = [sum(cell != "" for cell in row) for row in top]
            place = widths.index(max(widths))
        header = [" ".join(str(cell).split()) for cell in top[place]]
        if not found and all(name[0].isdigit() for name in header if name):
            if len(header) > 1:
                raise self.report.error("there is no header; add a first row that names the columns")
            self.report.note("a list with no header")
            return [_LIST], 0
        if place:
            self.report.note(f"header in row {place + 1}")
        return header, place + 1

    def _gather(self, pieces: Iterator[Piece], first: int, width: int) -> Iterator[Chunk]:
        """Pieces joined into chunks: what a chunk's cells prove, such as the decimal mark, holds for all of it."""
        start, end, held = first, first, list[Chunk]()
        for piece in pieces:
            held.append(self._as_chunk(piece, end, width))
            end += len(held[-1].rows)
            if (end - start) * width >= _CHUNK_CELLS:
                yield Chunk.joined(held)
                start, held = end, []
        if end > start:
            yield Chunk.joined(held)
        if too_many(len(self._ragged), end - first):
            raise self.report.error(_RAGGED, self._ragged[0])
        self.report.leave_out(self._ragged, _RAGGED)

    def _as_chunk(self, piece: Piece, first: int, width: int) -> Chunk:
        if isinstance(piece, Block) and len(piece.columns) == width:
            return Chunk(np.arange(first, first + len(piece.columns[0])), piece.columns)
        rows = piece.rows() if isinstance(piece, Block) else piece
        fitted = (
            row if len(row) == width else self._fit(row, width, at) for at, row in enumerate(rows, first)
        )
        cells = list(chain.from_iterable(fitted))
        return Chunk(np.arange(first, first + len(rows)), [from_rows(cells[c::width]) for c in range(width)])

    def _fit(self, row: Row, width: int, number: int) -> Row:
        """A row as wide as the header."""
        beyond = any(str(cell).strip() for cell in row[width:])
        if beyond and not self.separator:
            self.report.mark([number], "with a cell beyond the header, which has no name to read it by")
        elif beyond and not self._lenient:
            raise self.report.error(_RAGGED, number)
        elif beyond:
            self._ragged.append(number)
            row = []
        elif self.separator and 1 < len(row) < width and any(row):
            self.report.mark([number], "with fewer cells than the header; the last are taken as empty")
        return (row + [""] * width)[:width]

    def _data(self, chunk: Chunk) -> Chunk:
        """Without remarks. Cells under no heading are reported, except a first column that counts the rows."""
        chunk = without_remarks(chunk, self.header, self.report, self.clock_or_machine)
        for place in (place for place, name in enumerate(self.keys) if re.fullmatch(_NAMELESS, name)):
            cells = text(chunk.columns[place])
            filled = ~mask(pc.match_substring_regex(cells, "^$" if place else r"^\d*$"))
            self.has_nameless_cells |= bool(filled.any())
            what = f"with a cell in column {place + 1}, which has no name to read it by"
            self.report.mark(chunk.rows[filled], what)
        return chunk


def mapping_hint(name: str) -> str:
    return f'Say which it is with `column="{name}=NAME"`'


def _parquet(path: "Path | pa.BufferReader", report: Report) -> tuple[list[str], Iterator[Chunk]]:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(path)
    header = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    if nested := [name for name in file.schema_arrow.names if name not in header]:
        report.warn(f"columns of lists or records are skipped: {listed(nested, 30)}")

    def chunks() -> Iterator[Chunk]:
        number = 1
        with file:
            for batch in file.iter_batches(_CHUNK_CELLS // max(len(header), 1) + 1, columns=header):
                yield Chunk(
                    np.arange(number, number + batch.num_rows), list(map(from_parquet, batch.columns))
                )
                number += batch.num_rows

    return [" ".join(name.split()) for name in header], chunks()

"""The rows of a text file.

pyarrow tokenises each block whose lines are all rows of one width, as nearly every block is. The csv module takes
the top of the file and any other block, because it can say which row is wrong and why.
"""

import csv
import gzip
from collections.abc import Iterator
from io import StringIO
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from wearline.files import grids
from wearline.files.cells import Cells, characters_of
from wearline.files.grids import Block, Piece, Row, Score, find_header
from wearline.files.report import Report
from wearline.files.settings import FileSettings

_BLOCK = 1 << 20  # characters
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}


def text_pieces(
    path: Path, settings: FileSettings, score: Score, report: Report
) -> tuple[str, Iterator[Piece]]:
    """The separator, and the rows."""
    encoding = settings.encoding or _encoding(path, report)
    with _open(path, "rt", encoding=encoding, newline="") as file:
        top = [line[: csv.field_size_limit()] for line in file.read(1 << 20).splitlines()[: grids.TOP]]

    split = {mark: [next(csv.reader([line], delimiter=mark)) for line in top] for mark in _SEPARATORS}
    separator = max(split, key=lambda mark: find_header(split[mark], score)[0])
    if separator != ",":
        report.note(f"separated by {_SEPARATORS[separator]}")
    rows = split[separator]
    one_column = rows and len(rows[find_header(rows, score)[1]]) == 1  # then a comma is part of a number
    return separator, _Tokeniser("\t" if one_column else separator, report).pieces(path, encoding)


def _open(path: Path, mode: str, **details: Any) -> IO[Any]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return cast(IO[Any], opener(path, mode, **details))


def _encoding(path: Path, report: Report) -> str:
    # A table is no prose, so none of it is judged as such: the first encoding in which all of it decodes is taken.
    with _open(path, "rb") as file:
        match = from_bytes(
            file.read(), steps=1, chunk_size=0, cp_isolation=list(_ENCODINGS), preemptive_behaviour=False
        ).best()
    if match is None:
        raise report.error(
            "the text is not UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8, or name its encoding with `encoding=`"
        )
    if match.encoding != "utf_8":
        report.note(f"text in {_ENCODINGS[match.encoding]}")
    return match.encoding


class _Tokeniser:
    """Cuts one file into pieces, and counts its rows for messages."""

    def __init__(self, separator: str, report: Report) -> None:
        self._separator, self._report = separator, report
        self._style: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
        self._count = 0  # of rows so far
        self._frame: list[int] = []  # in a list whose columns are drawn with bars, their places

    def pieces(self, path: Path, encoding: str) -> Iterator[Piece]:
        with _open(path, "rt", encoding=encoding, newline="") as file:
            top = "".join(islice(file, grids.TOP)).removeprefix("\ufeff")
            yield self._rows(top, file)
            while text := file.read(_BLOCK) + file.readline():
                yield self._block(text) or self._rows(text, file)

    def _block(self, text: str) -> Block | None:
        """None unless each line is one row, all are equally wide, and the quotes are plain."""
        if '"' in text and (
            text.count('"') % 2 or '\\"' in text or f"{self._separator} " in text or text[0] == " "
        ):
            return None
        try:
            width = len(next(csv.reader([text.partition("\n")[0].partition("\r")[0]], **self._style))) or 1
            names = list(map(str, range(width)))
            table = pa.csv.read_csv(
                pa.py_buffer(data := text.encode()),
                pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pa.csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
                pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except (pa.ArrowInvalid, csv.Error):
            return None
        columns = [column.combine_chunks() for column in table.columns]
        if '"' in text and any(map(_spans_lines, columns)):
            return None
        self._count += table.num_rows
        return Block(columns)

    def _rows(self, text: str, rest: Iterator[str]) -> list[Row]:
        """The rows that begin in `text`. A quoted cell in the last may run on into `rest`."""
        own, taken = StringIO(text, newline=""), list[str]()

        def remembered() -> Iterator[str]:
            for line in chain(own, rest):
                taken.append(line)
                yield line

        reader, rows = csv.reader(remembered(), strict=True, **self._style), []
        while own.tell() < len(text):
            self._count += 1
            taken.clear()
            try:
                row = next(reader)
            except csv.Error:
                if len(taken) > 1:
                    raise self._report.error(
                        "a quote opens here and is never properly closed", self._count
                    ) from None
                row = self._stray_quotes(taken[0])
            rows.append(self._framed(taken[0].rstrip(), row) if self._separator == "|" else row)
        return rows

    def _stray_quotes(self, line: str) -> Row:
        """A line with quotes inside a quoted cell, bare or after a backslash."""
        try:
            return next(csv.reader([line], escapechar="\\" if '\\"' in line else None, **self._style))
        except csv.Error as error:
            raise self._report.error(f"this is not a row of a table: {error}", self._count) from None

    def _framed(self, line: str, row: Row) -> Row:
        """In a list drawn with bars, as SAP's are, only a bar under the one above it ends a cell."""
        if line and not line.strip("-|+="):
            return []
        if not line.startswith("|"):
            return row
        bars, frame = [place for place, char in enumerate(line) if char == "|"], self._frame
        if len(frame) > 2 and frame[-1] == bars[-1] and set(frame) < set(bars):
            return ["", *(line[start + 1 : end] for start, end in pairwise(frame)), ""]
        self._frame = bars
        return row


def _spans_lines(column: Cells) -> bool:
    characters = characters_of(column)
    return b"\n" in characters or b"\r" in characters

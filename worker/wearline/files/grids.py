"""The rows of a text file or a workbook, before anything is known of what they mean."""

import csv
import gzip
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, time, timedelta
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast
from zipfile import ZipFile

from wearline.core.words import listed
from wearline.files.report import Report
from wearline.files.settings import FileSettings

Row = list[Any]  # text; from a workbook, floats too
Score = Callable[[Sequence[str]], int]  # how many of the columns sought a row names

TOP = 100  # the header is among this many rows
_SAMPLE = 1 << 20
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def find_header(rows: Sequence[Row], score: Score) -> tuple[tuple[int, int], int]:
    """The merit and place of the row that looks most like the header: titles above it are narrower."""
    merits = []
    for row in rows:
        names = [cell for cell in row if isinstance(cell, str) and re.search(r"[^\W\d_]", cell)]
        merits.append((score(names), len(names)))
    best = max(merits, default=(0, 0))
    return best, merits.index(best) if merits else 0


def _open_text(path: Path, settings: FileSettings) -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return cast(IO[str], opener(path, "rt", encoding=settings.encoding or "utf-8-sig", newline=""))


def text_rows(path: Path, settings: FileSettings, score: Score, report: Report) -> tuple[str, Iterator[Row]]:
    """The separator, and the rows."""
    with _open_text(path, settings) as file:
        top = [line[: csv.field_size_limit()] for line in file.read(_SAMPLE).splitlines()[:TOP]]

    def merit(separator: str) -> tuple[int, int]:
        return find_header([next(csv.reader([line], delimiter=separator)) for line in top], score)[0]

    separator = max(_SEPARATORS, key=merit)
    if separator != ",":
        report.note(f"separated by {_SEPARATORS[separator]}")
    return separator, _records(path, settings, separator, report)


def _records(path: Path, settings: FileSettings, separator: str, report: Report) -> Iterator[Row]:
    with _open_text(path, settings) as file:
        taken: list[str] = []

        def remembered() -> Iterator[str]:
            for line in file:
                taken.append(line)
                yield line

        style: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
        reader, number = csv.reader(remembered(), strict=True, **style), 0
        while True:
            number += 1
            taken.clear()
            try:
                row = next(reader, None)
            except csv.Error:
                if len(taken) > 1:
                    raise report.error("a quote opens here and is never properly closed", number) from None
                row = _stray_quotes(taken[0], style, report, number)
            if row is None:
                return
            yield row


def _stray_quotes(line: str, style: dict[str, Any], report: Report, number: int) -> Row:
    """A line with quotes inside a quoted cell, bare or after a backslash."""
    try:
        return next(csv.reader([line], escapechar="\\" if '\\"' in line else None, **style))
    except csv.Error as error:
        raise report.error(f"this is not a row of a table: {error}", number) from None


def sheet_rows(path: Path, settings: FileSettings, score: Score, report: Report) -> Iterator[Row]:
    import openpyxl

    with path.open("rb") as file:
        if "[Content_Types].xml" not in ZipFile(file).namelist():
            raise report.error("this is a zip archive or an .ods file; unpack it, or save it as .xlsx or CSV")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        named = [name for name in sheets if name.casefold() == (settings.sheet or "").casefold()]
        if settings.sheet and not named:
            raise report.error(f"there is no sheet {settings.sheet!r}, only {listed(sheets, 20)}")
        visible = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
        scores = {
            name: find_header(list(islice(_cells(sheets[name]), TOP)), score)[0][0]
            for name in named or visible
        }
        fitting = [name for name in scores if scores[name] == max(scores.values())]
        if len(fitting) > 1 and scores[fitting[0]]:
            raise report.error(f"the sheets {listed(fitting, 20)} all fit; choose one with `sheet=`")
        report.note(f"sheet {fitting[0]!r}")
        yield from _cells(sheets[fitting[0]])


def _cells(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut the table short
    for row in sheet.iter_rows():
        yield [_shown(cell) for cell in row]


def _shown(cell: Any) -> str | float:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):  # hours, formatted as [h]:mm
        return value.total_seconds() / 3600
    if type(value) is int:
        return str(value).zfill(len(cell.number_format) if not cell.number_format.strip("0") else 0)
    return value if type(value) is float else str(value)

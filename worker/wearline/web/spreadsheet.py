"""Forecasts as CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator

from wearline.core.forecast import FIGURES
from wearline.files.report import inert
from wearline.web.queries import Json

_COLUMNS = ["machine", "component", "action", "time", "age", "unit", *FIGURES]
_COLUMNS += ["replace_date", "failure_date", "risk_group", "flags"]


def csv_chunks(chunks: Iterable[list[Json]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8 + _lines([_COLUMNS])  # without the mark, Excel misreads every accent
    for forecasts in chunks:
        yield _lines([_cell(forecast[name]) for name in _COLUMNS] for forecast in forecasts)


def _cell(value: object) -> object:
    if isinstance(value, list):
        return " ".join(value)
    return inert(value) if isinstance(value, str) else value


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    # All text is quoted, or a spreadsheet that also splits at semicolons would find a formula in `a;=1+1`.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()

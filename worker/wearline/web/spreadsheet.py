"""Forecasts as CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator
from operator import itemgetter

from wearline.core.forecast.figures import FIGURES
from wearline.files.report import inert
from wearline.web.queries import Json

_COLUMNS = ["machine", "component", "action", "time", "age", "unit", *FIGURES]
_COLUMNS += ["replace_date", "failure_date", "risk_group", "flags"]
_CELLS = itemgetter(*_COLUMNS)
_USERS_TEXT = ("machine", "component", "unit")


def csv_chunks(chunks: Iterable[list[Json]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8 + _lines([_COLUMNS])  # without the mark, Excel misreads every accent
    for forecasts in chunks:
        yield _lines(map(_row, forecasts))


def _row(forecast: Json) -> Iterable[object]:
    texts = {name: inert(forecast[name]) for name in _USERS_TEXT}
    cells: tuple[object, ...] = _CELLS(forecast | texts | {"flags": " ".join(forecast["flags"])})
    return cells


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    # All text is quoted, or a spreadsheet that also splits at semicolons would find a formula in `a;=1+1`.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()

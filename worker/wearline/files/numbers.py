"""Numbers as people and spreadsheets write them."""

import re
from math import inf, nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wearline.core.arrays import Floats, Mask
from wearline.core.words import quoted
from wearline.files.cells import EXACT, Cells, Chunk, from_rows, mask, text
from wearline.files.table import Table

BLANKS = ("", "na", "n/a", "n.a.", "#n/a", "#nv", "nan", "null", "none", "-", "--", "–", "—", "?")

_EXPONENT = r"([eE][+-]?\d+)?"
_PLAIN = rf"^[+-]?(\d+\.?\d*|\.\d+){_EXPONENT}$"
# Either a fraction or a thousand and more: 1.234 or 1,234.
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_WITH = {
    ".": rf"^[+-]?(\d*\.\d+{_EXPONENT}|[1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}}(\.\d*)?)$",
    ",": rf"^[+-]?(\d*,\d+{_EXPONENT}|[1-9]\d{{0,2}}(\.\d{{3}})+(,\d*)?)$",
}
_RESPELLINGS = (
    ("−", "-"),
    ("[\\s\u00a0]*[$€£¥₹][\\s\u00a0]*", ""),
    ("(\\d)[ \u00a0\u202f\u2009'’](\\d{3})", r"\1\2"),
    ("(\\d)[ \u00a0\u202f\u2009'’](\\d{3})", r"\1\2"),  # matches cannot overlap, and millions have two
    (r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2"),
)


def blank(cells: Cells) -> Mask:
    return mask(pc.is_in(pc.utf8_lower(text(cells)), pa.array(BLANKS)))


def _matches(cells: Cells, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(cells, pattern))


class Numbers:
    """Reads the numbers of one file. Its decimal mark is stated, or shown by a value such as 0,5."""

    def __init__(self, table: Table) -> None:
        self._table, self._mark = table, table.settings.decimal

    def read(self, chunk: Chunk, place: int) -> Floats:
        """NaN where a cell is empty and infinity where it is not a number."""
        if _typed(chunk.columns[place]):
            return _floats(chunk.columns[place])
        values = self._parse(chunk, place)
        if (
            not self._table.settings.decimal
            and (at := _lost_thousands(chunk.columns[place], values)) is not None
        ):
            raise self._doubt(chunk, place, text(chunk.columns[place])[at].as_py(), at)
        return values

    def ages(self, chunk: Chunk, place: int) -> Floats:
        """As `read`, for a meter or an age."""
        return self.read(in_hours(chunk, place), place)

    def _parse(self, chunk: Chunk, place: int) -> Floats:
        cells = chunk.columns[place]
        if _matches(cells, _PLAIN + "|^$").all() and (
            self._mark == "." or not _matches(cells, _EITHER).any()
        ):
            return _floats(pc.if_else(pc.equal(cells, ""), None, cells))
        return self._spelled(chunk, place)

    def finite(self, chunk: Chunk, place: int, empty: float | None = None) -> Floats:
        """For a column that must hold numbers. An empty cell is `empty`, if that is given."""
        values = self.read(chunk, place)
        wrong = ~np.isfinite(values)
        if empty is not None:  # a failed lookup is not an empty cell
            wrong &= ~_matches(text(chunk.columns[place]), "^(|-|–|—|NA|NULL)$")
        if wrong.any():
            at = int(wrong.argmax())
            cell = text(chunk.columns[place])[at].as_py()
            problem = f"{quoted(cell)}, which is not a number" if cell else "empty"
            raise self._table.report.error(f"{self._table.header[place]!r} is {problem}", chunk.rows[at])
        return values if empty is None else np.where(np.isnan(values), empty, values)

    def _spelled(self, chunk: Chunk, place: int) -> Floats:
        cells = text(chunk.columns[place])
        odd = ~_matches(cells, r"^[+-]?[\d.,]*$")
        if odd.any():
            cells = _respelled(cells)
        comma, either = _matches(cells, _WITH[","]), _matches(cells, _EITHER) & ~_exact(chunk.columns[place])
        comma &= ~_matches(cells, _EITHER)
        if either.any():
            at = int(either.argmax())
            comma |= either & (self._decimal(chunk, place, cells[at].as_py(), at) == ",")
        if comma.any():
            self._table.report.note("decimal commas")
        grouped = _matches(cells, _WITH["."])
        cells = pc.if_else(
            pa.array(comma),
            pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", "."),
            pc.if_else(pa.array(grouped), pc.replace_substring(cells, ",", ""), cells),
        )
        plain = _matches(cells, _PLAIN)
        values = _floats(pc.if_else(pa.array(plain), cells, None))
        if not plain.all():
            values[~plain] = np.where(blank(cells.filter(pa.array(~plain))), nan, inf)
        return values

    def _decimal(self, chunk: Chunk, place: int, example: str, at: int) -> str:
        if self._mark:
            return self._mark
        shown = [_marks(column) for column in chunk.columns]
        everywhere = set().union(*shown)
        if not everywhere and "." in example and self._table.separator in (",", ""):
            everywhere = {"."}  # locales with a decimal comma separate cells by something else
        if len(everywhere) == 1:
            self._mark = "." if "." in everywhere else ","
            return self._mark
        if len(shown[place]) == 1:
            return shown[place].pop()
        raise self._doubt(chunk, place, example, at)

    def _doubt(self, chunk: Chunk, place: int, example: str, at: int) -> Exception:
        return self._table.report.error(
            f"{self._table.header[place]!r} is {example}, which may be {re.sub('[.,]', '', example)} or a "
            'fraction. State the decimal mark with `decimal="."` or `decimal=","`',
            chunk.rows[at],
        )


def in_hours(chunk: Chunk, place: int) -> Chunk:
    """With a column's 268:30:00 as 268.5, which is how a spreadsheet saves a duration cell as text."""
    cells, pattern = chunk.columns[place], r"^(\d+):([0-5]\d):([0-5]\d)$"
    if _typed(cells) or not _matches(cells, pattern).any():
        return chunk
    hours = [
        int(match[1]) + int(match[2]) / 60 + int(match[3]) / 3600
        if (match := re.match(pattern, cell))
        else cell
        for cell in cells.fill_null("").to_pylist()
    ]
    return chunk.with_column(place, from_rows(hours))


def _lost_thousands(cells: Cells, values: Floats) -> int | None:
    """Where a column of 268, 940 and 1.847 was read with a fraction: its own numbers speak against that."""
    whole = np.floor(values) == values
    wholes, others = values[whole & np.isfinite(values)], ~whole & np.isfinite(values)
    if not others.any() or wholes.max(initial=0) >= 1000 or len(np.unique(wholes[wholes >= 100])) < 3:
        return None
    either = _matches(text(cells), _EITHER) & ~_exact(cells)
    apart = np.median(values[others]) * 10 < np.median(wholes[wholes >= 100])
    return int(others.argmax()) if apart and either[others].all() else None


def _typed(cells: Cells) -> bool:
    return bool(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type))


def _floats(cells: Cells) -> Floats:
    return np.array(cells.cast(pa.float64(), safe=False), np.float64)


def _respelled(cells: Cells) -> Cells:
    if (wide := _matches(cells, "^[－０-９．，]+$")).any():
        cells = pc.if_else(pa.array(wide), pc.utf8_normalize(cells, "NFKC"), cells)
    for pattern, replacement in _RESPELLINGS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _exact(cells: Cells) -> Mask:
    return mask(pc.ends_with(cells.cast(pa.string()), EXACT))


def _marks(cells: Cells) -> set[str]:
    """The decimal marks that a column's text proves."""
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return set()
    typed, cells = _exact(cells), _respelled(text(cells))
    clear = ~_matches(cells, _EITHER) & ~typed
    return {mark for mark, pattern in _WITH.items() if (_matches(cells, pattern) & clear).any()}

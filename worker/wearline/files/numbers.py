"""Numbers as people and spreadsheets write them."""

import re
from math import inf, nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.words import quoted
from wearline.files.cells import EXACT, Cells, Chunk, characters_of, from_rows, mask, names, text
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
# A percent sign alone is no unit here: 55% may be 55 or 0.55.
_MEASURED = r"^(?P<number>[-+−]?[\d.,]*\d(?:[eE][+-]?\d+)?)\pZ?(?P<unit>[\pL°℃℉][\pL°/²³·]{0,7}[23]?(?:/\pL+)?|%\pL+)$"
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
        self._age_units: set[str] = set()

    def read(self, chunk: Chunk, place: int) -> Floats:
        """NaN where a cell is empty and infinity where it is not a number."""
        if _typed(chunk.columns[place]):
            return _floats(chunk.columns[place])
        values = self._parse(chunk, place)
        values[values == -inf] = inf
        if (
            not self._table.settings.decimal
            and (at := _lost_thousands(chunk.columns[place], values)) is not None
        ):
            raise self._doubt(chunk, place, text(chunk.columns[place])[at].as_py(), at)
        return values

    def ages(self, chunk: Chunk, place: int) -> Floats:
        """As `read`, for a meter or an age. It may be a duration, or have one and the same unit in each cell."""
        values = self.read(chunk, place)
        if not np.isinf(values).any():
            return values
        values, units = self.with_units(_in_hours(chunk, place), place)
        return values if units is None else self.in_one_unit(values, units)

    def with_units(self, chunk: Chunk, place: int) -> tuple[Floats, Array | None]:
        """As `read`, with 60.5 for a cell that says 60.5 °C. Also each cell's unit, if any has one."""
        values = self.read(chunk, place)
        words = np.isinf(values)
        if _typed(chunk.columns[place]) or not words.any():
            return values, None
        cells = text(chunk.columns[place])
        parts = pc.extract_regex(pc.if_else(pa.array(words), cells, ""), _MEASURED)
        if parts.null_count == len(parts):
            return values, None
        bare = pc.if_else(parts.is_valid(), parts.field("number"), chunk.columns[place].cast(pa.string()))
        distinct, codes = names(pc.if_else(parts.is_valid(), parts.field("unit"), ""))
        return self.read(chunk.with_column(place, bare), place), np.array(distinct, object)[codes]

    def in_one_unit(self, ages: Floats, units: Array) -> Floats:
        """Ages with a unit are no numbers, unless all the file's ages have the same one."""
        self._age_units.update(units[np.isfinite(ages)])
        if len(self._age_units) != 1:
            return np.where(units == "", ages, inf)
        self._table.report.note(f"ages in {min(self._age_units)}")
        return ages

    def _parse(self, chunk: Chunk, place: int) -> Floats:
        cells = chunk.columns[place]
        if plain := _plain(cells):
            mark, values = plain
            if self._mark == mark or not _may_be_thousands(cells, values):
                if mark == ",":
                    self._table.report.note("decimal commas")
                return values
        return self._spelled(chunk, place)

    def finite(self, chunk: Chunk, place: int, empty: float | None = None, ages: bool = False) -> Floats:
        """For a column that must hold numbers, or `ages`. An empty cell is `empty`, if that is given."""
        values = (self.ages if ages else self.read)(chunk, place)
        wrong = ~np.isfinite(values)
        if empty is not None:  # a failed lookup is not an empty cell
            wrong &= ~_matches(text(chunk.columns[place]), r"^(|-|–|—|\*|NA|NULL)$")
        if wrong.any():
            at = int(wrong.argmax())
            cell = text(chunk.columns[place])[at].as_py()
            problem = f"{quoted(cell)}, which is not a number" if cell else "empty"
            raise self._table.report.error(f"{self._table.header[place]!r} is {problem}", chunk.rows[at])
        return values if empty is None else np.where(np.isfinite(values), values, empty)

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
        """The mark by which to read a number such as 1,234: the whole file's, or else its column's."""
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


def _in_hours(chunk: Chunk, place: int) -> Chunk:
    """With a column's 268:30:00 as 268.5, which is how a spreadsheet saves a duration cell as text."""
    cells, pattern = chunk.columns[place], r"^ *(\d+):([0-5]\d):([0-5]\d) *$"
    if _typed(cells) or not _matches(cells, pattern).any():
        return chunk
    hours = [
        int(match[1]) + int(match[2]) / 60 + int(match[3]) / 3600
        if (match := re.match(pattern, cell))
        else cell
        for cell in cells.fill_null("").to_pylist()
    ]
    return chunk.with_column(place, from_rows(hours))


def _plain(cells: Cells) -> tuple[str, Floats] | None:
    """The fast way, for a column of empty cells and numbers with nothing but a decimal mark: that, and them."""
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    characters = characters_of(cells)
    mark = "," if b"," in characters and b"." not in characters else "."
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    try:
        cells[:50].cast(pa.float64())  # failing is slow, so fail early
        return mark, _floats(cells)
    except pa.ArrowInvalid:
        return None


def _may_be_thousands(cells: Cells, values: Floats) -> bool:
    """Whether any is written as 1.234 is."""
    size = np.abs(values)
    near = (size >= 1) & (size < 1000)
    return bool(near.any() and _matches(cells.filter(pa.array(near)), _EITHER).any())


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
    if (early := _proven(cells[:50])) and _plain(cells):
        return early  # it has one kind of mark, so the rest can add nothing
    return _proven(pc.unique(cells))


def _proven(cells: Cells) -> set[str]:
    cells = cells.filter(pa.array(_matches(cells, "[.,．，]") & ~_exact(cells)))
    cells = _respelled(text(cells))
    clear = ~_matches(cells, _EITHER)
    return {mark for mark, pattern in _WITH.items() if (_matches(cells, pattern) & clear).any()}

"""Attributes of machines and lives: columns of numbers, or of categories."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd

from wearline.core.arrays import Array
from wearline.core.signals.names import UNIT
from wearline.core.words import counted, listed, quoted
from wearline.files.cells import Chunk, from_rows, strings
from wearline.files.numbers import BLANKS, Numbers, blank
from wearline.files.settings import FileSettings
from wearline.files.source import Source
from wearline.files.table import Table

Machines = dict[str, dict[str, float | str]]
_ERROR = r"#(N/A|NV|[A-Z/0]+[!?])"  # a formula's, such as #DIV/0!
# Among names, `NA` may be a region and `none` a coating.
_NO_VALUE = set(BLANKS) - {"na", "none"}
_CODE = r"0\d+|\d{16,}|\d+E\d+"  # a spreadsheet writes an exponent with its sign
_MEASURED = re.compile(rf"([-+]?[\d.,' ]*\d) ?(?!%|[AVWg]$)({UNIT})", re.IGNORECASE)  # 12A is a lot's code
_PERCENT = r"[-+]?[\d.,]+\s*%"


def one_spelling(names: Iterable[str], fold: Callable[[str], str] = str.casefold) -> dict[str, str]:
    """Each name's commonest spelling, among those that differ only in what `fold` takes away."""
    counts, best = Counter(names), dict[str, str]()
    for name, _ in counts.most_common():
        best.setdefault(fold(name), name)
    return {name: best[fold(name)] for name in counts}


def read_attributes(table: Table, chunk: Chunk, columns: Mapping[str, int]) -> dict[str, Array]:
    """Floats with NaN for missing, or objects with None. Codes such as 007 stay text."""
    numbers, found = Numbers(table), {}
    for name, place in columns.items():
        cells = _values(strings(chunk.columns[place]))
        if bare := _without_unit(cells):
            cells, chunk = bare, chunk.with_column(place, from_rows(bare))
        filled = ~blank(chunk.columns[place]) & np.array(list(map(bool, cells)))
        coded = any(re.fullmatch(_CODE, cell) for cell in set(cells))
        if not any(cells):
            continue
        values = np.full(len(cells), np.inf) if coded else numbers.read(chunk, place)
        values[~filled] = np.nan
        words = np.isinf(values)
        if percent := [at for at in np.flatnonzero(words).tolist() if re.fullmatch(_PERCENT, cells[at])]:
            raise table.report.error(
                f"{name!r} is {cells[percent[0]]}, which a machine may send as a percentage or as a fraction. "
                "Format the column as plain numbers, or skip it with `ignore=`",
                chunk.rows[percent[0]],
            )
        # A few words among many numbers are a historian's, or a typist's, way to say missing.
        lettered = any(any(map(str.isdigit, cells[at])) for at in np.flatnonzero(words).tolist())
        if filled.any() and words.sum() <= filled.sum() * (0.05 if lettered else 0.34):
            shown = [cells[at] for at in np.flatnonzero(words).tolist()]
            table.report.mark(chunk.rows[words], f"with no number for {name!r}, taken as missing", shown)
            found[name] = np.where(words, np.nan, values)
        else:
            if 0 < words.sum() <= filled.sum() / 2:
                at = int(words.argmax())
                table.report.warn(
                    f"{name!r} is read as categories: row {chunk.rows[at]} has {quoted(cells[at])}"
                )
            spelling = one_spelling(cells)
            found[name] = np.array([spelling[cell] or None for cell in cells], object)
    return found


def attributes_by_row(table: Table, chunk: Chunk, columns: Mapping[str, int]) -> list[dict[str, float | str]]:
    """Each row's attributes, without those whose cell is empty."""
    found = {name: values.tolist() for name, values in read_attributes(table, chunk, columns).items()}
    return [
        {name: values[at] for name, values in found.items() if not pd.isna(values[at])}
        for at in range(len(chunk.rows))
    ]


def _values(cells: list[str]) -> list[str]:
    """Empty where a cell says that it has no value."""
    empty = {cell for cell in set(cells) if cell.lower() in _NO_VALUE or re.fullmatch(_ERROR, cell)}
    return ["" if cell in empty else cell for cell in cells]


def _without_unit(cells: list[str]) -> list[str] | None:
    """The numbers alone, if those that carry a unit all carry the same one."""
    found = {cell: match for cell in set(cells) if (match := _MEASURED.fullmatch(cell))}
    if len({match[2].lower() for match in found.values()}) != 1:
        return None
    bare = [found[cell][1] if cell in found else cell for cell in cells]
    return None if any(re.search(r"\d.*[^\W\d]|[^\W\d].*\d", cell) for cell in set(bare)) else bare


def read_machines(path: Source, settings: FileSettings) -> Machines:
    """Each machine's attributes, without those whose cell is empty."""
    table = Table(path, settings, ["machine"])
    place, report = table.need("machine"), table.report
    chunk = table.read()
    attributes = attributes_by_row(table, chunk, table.others(place))
    machines: Machines = {}
    for row, machine, known in zip(
        chunk.rows.tolist(), strings(chunk.columns[place]), attributes, strict=True
    ):
        if not machine:
            report.leave_out([row], "no machine")
        elif machines.setdefault(machine, known) != known:
            raise report.error(f"{machine!r} is listed again with other attributes; keep one row", row)
    if not machines:
        raise report.error("no row names a machine")
    columns = dict.fromkeys(name for known in attributes for name in known)
    report.finish(f"{counted(len(machines), 'machine')} with {listed(columns, 12) or 'no attributes'}")
    return machines

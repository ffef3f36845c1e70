"""Rows of a lifetimes table that count lives again: repeats and sums."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from wearline.core.arrays import Floats, Mask
from wearline.files.cells import Chunk, mask, strings, text, words_in
from wearline.files.numbers import Numbers, blank
from wearline.files.table import Table

_NUMBER = "id|no|nr|num|number"
_OF_LIFE = re.compile(
    f"(serial|order|workorder|wo|notification|ticket|record|row|life)({_NUMBER})?|id|uuid|guid|sn|index|unnamed"
)
_OF_MACHINE = re.compile(f"(machine|asset|unit|equipment|item|part|engine|device|pump)({_NUMBER}|name|tag)?")
_SUM = r"(?i)\b((sub)?totals?|sum|summe|(gesamt)?ergebnis|gesamt)\b"
_ENOUGH = 10  # rows, to show that each machine has one life, or that the last row is their sum


def identifies(name: str) -> bool:
    """Whether a column so named tells lives or machines apart."""
    return names_machines(name) or bool(_OF_LIFE.fullmatch("".join(words_in(name))))


def names_machines(name: str) -> bool:
    """As `unit` and `Engine No` do."""
    return bool(_OF_MACHINE.fullmatch("".join(words_in(name))))


def numbered(name: str) -> bool:
    """As `Motor No` and `supplier_id` are."""
    return bool(re.search(rf"\w ({_NUMBER}|serial)$", " ".join(words_in(name))))


def without_repeats(table: Table, chunk: Chunk, roles: Sequence[int]) -> Chunk:
    """A row is a repeat if it equals another, and an identifier differs between all the rows that differ."""
    ids = [
        at for at, name in enumerate(table.header) if at not in roles and (identifies(name) or numbered(name))
    ]
    if not ids:
        return chunk
    named = (column for column, name in zip(chunk.columns, table.header, strict=True) if name)
    rows = list(zip(*map(strings, named), strict=True))
    first: dict[tuple[str, ...], int] = {}
    original = np.array([first.setdefault(row, at) for at, row in enumerate(rows)], np.intp)
    again = original != np.arange(len(rows))
    for place in ids if again.any() else ():
        known = ~blank(chunk.columns[place])
        counts = Counter(np.array(strings(chunk.columns[place]), object)[known & ~again])
        # If most machines have equal rows, each may hold several such parts.
        few = len(counts) >= _ENOUGH and 2 * len(set(original[again])) < len(counts)
        if (
            counts
            and max(counts.values()) == 1
            and (few or _OF_LIFE.fullmatch("".join(words_in(table.header[place]))))
        ):
            again &= known
            reason = f"a repeat of another row, with the same {table.header[place]!r}"
            table.report.leave_out(
                chunk.rows[again], reason, [f"row {row}" for row in chunk.rows[original[again]]]
            )
            return chunk.take(~again)
    return chunk


def without_sums(table: Table, chunk: Chunk, duration: int, event: int | None) -> Chunk:
    """Leave out rows that add up the ages above them, and are the last or have a label somewhere."""
    numbers, gaps = Numbers(table), np.array([mask(pc.equal(text(c), "")) for c in chunk.columns])
    ages = numbers.ages(chunk, duration)
    if len(ages) < 3 or not np.isfinite(ages).all():
        return chunk
    labelled = np.any([mask(pc.match_substring_regex(text(c), _SUM)) for c in chunk.columns], axis=0)
    # A last life can equal the others' sum by chance, above all in a short table.
    unusual = len(ages) > _ENOUGH or (gaps[:, -1] & ~gaps[:, :-1].any(axis=1)).any()
    last = np.zeros(len(ages), np.bool_)
    last[-1] = unusual
    if event is not None:
        events = numbers.read(chunk, event)
        last[-1] = gaps[event, -1] or 1 < events[-1] < np.inf or (unusual and events[-1] == events[:-1].sum())
    sums = _sums(ages, labelled | last)
    if not sums[labelled].all():  # the word is a supplier's name, or part of a remark
        sums = _sums(ages, last)
    table.report.leave_out(chunk.rows[sums], "the total of rows above")
    return chunk.take(~sums)


def _sums(ages: Floats, candidates: Mask) -> Mask:
    """Those that add up the lives since the last sum, or all lives so far."""
    before, sums = np.r_[0, ages.cumsum()], np.zeros(len(ages), np.bool_)
    start, counted = 0, 0.0
    for at in np.flatnonzero(candidates).tolist():
        if np.isclose([before[at] - before[start], before[at] - counted], ages[at], 1e-3, 0).any():
            sums[at], start, counted = True, at + 1, counted + ages[at]
    return sums

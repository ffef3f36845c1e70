"""Rows that are no data: repeated headers, totals, comments, units and notes."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wearline.core.arrays import Mask
from wearline.files.cells import Chunk, mask, strings, text
from wearline.files.report import Report

_ANNOTATIONS = ("#group", "#datatype", "#default")
_SUM = "(grand |sub-?)?totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale|average|mean"
_TOTAL = rf"(?i)^({_SUM})( [a-zé]+){{0,2}}( ?\(.*\))?\s*:?$"
# These may be names too, so it takes more to leave their rows out.
_LABEL = (
    r"(?i)^(min(imum)?|max(imum)?|median|avg|count|st(d|andard)?\.? ?dev[a-z]*)\.?$|\S (total|ergebnis)$|:$"
)


def without_remarks(
    chunk: Chunk, header: Sequence[str], report: Report, labelled: Collection[int | None]
) -> Chunk:
    """Without empty rows, repeats of the header, totals and comments.

    A row that begins with "Total" or "#" may be a supplier's or a machine's. It stays if it is as complete as the
    others, unless it stands among other statistics or the word is in one of the columns `labelled`.
    """
    named = [place for place, name in enumerate(header) if name] or [0]
    if named[0]:  # InfluxDB's annotations begin in a column that has no name
        chunk = chunk.take(~mask(pc.is_in(chunk.columns[0].cast(pa.string()), pa.array(_ANNOTATIONS))))
    lead = text(chunk.columns[named[0]])
    distinct = lead.dictionary_encode()
    totals, labels, odd = (
        mask(pc.match_substring_regex(distinct.dictionary, pattern))[np.array(distinct.indices, np.intp)]
        for pattern in (_TOTAL, _LABEL, "^$|^#")
    )
    odd |= totals | labels | mask(pc.equal(lead, header[named[0]]))
    if not odd.any():
        return chunk
    plain, keep = chunk.take(~odd), np.ones(len(odd), np.bool_)
    sample = [mask(pc.not_equal(text(column[:1000]), "")) for column in plain.columns]
    usual = [place for place in named if sample[place].sum() >= 0.9 * len(sample[place])]
    summary = _summary(chunk, named[0], totals, labels)
    if summary.sum() == 1 and named[0] not in labelled:
        summary[:] = False
    rows = list(zip(*(strings(column) for column in chunk.take(odd).columns), strict=True))
    names = {row[named[0]] for row in rows if all(row[place] for place in usual)}
    for at, row in zip(np.flatnonzero(odd).tolist(), rows, strict=True):
        marked = totals[at] or labels[at] or re.match(r"#(\s|$)", row[named[0]])
        if not any(row):
            keep[at] = False
        elif summary[at] or (marked and row[named[0]] not in names) or list(row) == header:
            keep[at] = False
            report.leave_out([int(chunk.rows[at])], "a heading, total or comment", [row[named[0]]])
    return chunk.take(keep)


def _summary(chunk: Chunk, lead: int, totals: Mask, labels: Mask) -> Mask:
    """Labelled rows above or below all the data, each label once: a total, or several statistics."""
    marked = totals | labels
    if not marked.any():
        return marked
    filled = np.sum([mask(pc.not_equal(text(column), "")) for column in chunk.columns], axis=0)
    outer = marked & _outside(~marked & (filled > 1))
    names = np.array(strings(chunk.columns[lead]), object)
    for name in set(names[outer]):
        outer &= (names != name) | ((names == name).sum() == 1)
    return outer if outer.sum() > 1 else outer & totals


def _outside(data: Mask) -> Mask:
    """The rows before the first that is data, and after the last."""
    return np.asarray(~(np.logical_or.accumulate(data) & np.logical_or.accumulate(data[::-1])[::-1]))


def without_notes(chunk: Chunk, outcome: Mask, clocks: Sequence[int], report: Report) -> Chunk:
    """Without units above the data and notes below: rows that tell no `outcome`, and no figure in `clocks`."""
    if not outcome.any():
        return chunk
    data, outer = outcome.copy(), _outside(outcome)
    rows = list(zip(*(strings(column) for column in chunk.take(outer).columns), strict=True))
    shown = [" ".join(filter(None, row)) for row in rows]
    for at, row, line in zip(np.flatnonzero(outer), rows, shown, strict=True):
        phrase = len(row) > 1 and line in row and " " in line  # a sentence, alone in its row
        data[at] = not phrase and any(re.search(r"\d", row[place]) for place in clocks)
    notes = _outside(data)
    report.leave_out(
        chunk.rows[notes], "units or a note", [line for line, x in zip(shown, notes[outer], strict=True) if x]
    )
    return chunk.take(~notes)

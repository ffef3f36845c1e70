"""The cells of a text file or a workbook, before anything is known of what they mean."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from wearline.files.cells import Cells

Row = list[Any]  # text; from a workbook, floats too
Score = Callable[[Sequence[str]], int]  # how many of the columns sought a row names

TOP = 100  # the header is among this many rows


@dataclass(frozen=True)
class Block:
    """Rows that all have the same number of cells, as columns."""

    columns: Sequence[Cells]

    def rows(self) -> list[Row]:
        return [list(row) for row in zip(*(column.to_pylist() for column in self.columns), strict=True)]


Piece = list[Row] | Block  # a file comes in pieces, of which the first is a list of its top rows


def find_header(rows: Sequence[Row], score: Score) -> tuple[tuple[int, int], int]:
    """The merit and place of the row that looks most like the header: titles above it are narrower."""
    merits = []
    for row in rows:
        names = [cell for cell in row if isinstance(cell, str) and re.search(r"[^\W\d_]", cell)]
        merits.append((score(names), len(names)))
    best = max(merits, default=(0, 0))
    return best, merits.index(best) if merits else 0

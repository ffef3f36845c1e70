"""Columns of cells, as pyarrow holds them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wearline.core.arrays import Indices, Mask

Cells = Any  # a pyarrow array: text, or whatever type a Parquet file gave the column

EXACT = "\u2003"  # a kind of space, so it goes when text is trimmed


def key(name: str) -> str:
    """Names match in any letter case and spacing."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name)).casefold()


def typed_key(word: str) -> str:
    """As `key`, for a word that people type again and again, sometimes with a full stop."""
    return key(word).rstrip(".")


def words_in(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def text(cells: Cells) -> Cells:
    """Trimmed text, empty where there is none."""
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")


def characters_of(cells: Cells) -> bytes:
    """The text of a column end to end, to search it quickly. That of a slice may hold more than its own."""
    characters = cells.buffers()[2]
    return bytes(characters.to_pybytes() if characters else b"")


def mask(flags: Cells) -> Mask:
    return np.array(flags.fill_null(False) if flags.null_count else flags, np.bool_)


def names(cells: Cells) -> tuple[list[str], Indices]:
    """The distinct texts of a column, and which one each cell holds."""
    coded = text(cells).dictionary_encode()
    return list(map(_tidied, coded.dictionary.to_pylist())), np.array(coded.indices, np.intp)


def _tidied(cell: str) -> str:
    """With single spaces, accents in one form, and no apostrophe that guards against formulas."""
    cell = unicodedata.normalize("NFC", " ".join(cell.strip("\0").split()))
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def strings(cells: Cells) -> list[str]:
    distinct, codes = names(cells)
    return [distinct[code] for code in codes.tolist()]


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table."""

    rows: Indices  # as a spreadsheet numbers them
    columns: Sequence[Cells]  # in the order of the header

    @staticmethod
    def joined(chunks: Sequence["Chunk"]) -> "Chunk":
        columns = zip(*(chunk.columns for chunk in chunks), strict=True)
        rows = np.concatenate([chunk.rows for chunk in chunks])
        return Chunk(rows, [pa.concat_arrays(list(pieces)) for pieces in columns])

    def take(self, keep: Mask) -> "Chunk":
        if keep.all():
            return self
        return Chunk(self.rows[keep], [column.filter(pa.array(keep)) for column in self.columns])

    def with_column(self, place: int, cells: Cells) -> "Chunk":
        return Chunk(self.rows, [*self.columns[:place], cells, *self.columns[place + 1 :]])


def from_rows(cells: list[Any]) -> Cells:
    """A column of a text file or a workbook, as text."""
    try:
        return pa.array(cells, pa.string())
    except pa.ArrowTypeError:
        # A workbook's numbers carry a mark, so that 1.234 is never taken for a thousand and more.
        return pa.array(
            [repr(c).removesuffix(".0") + EXACT if type(c) is float else c for c in cells],
            pa.string(),
        )


def from_parquet(cells: Cells) -> Cells:
    """A Parquet column as text or numbers. A duration is in hours, as in a workbook."""
    if pa.types.is_duration(cells.type):
        return pc.divide(cells.cast(pa.duration("ms"), safe=False).cast(pa.int64()), 3.6e6)
    if pa.types.is_dictionary(cells.type):
        return from_parquet(cells.dictionary_decode())
    if pa.types.is_decimal(cells.type) or pa.types.is_float16(cells.type):
        return cells.cast(pa.float64())
    typed = pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
    return cells if typed else cells.cast(pa.string())

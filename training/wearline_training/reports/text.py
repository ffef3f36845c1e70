"""A report's blocks as plain text for a terminal."""

import textwrap
from collections.abc import Iterable

from wearline_training.reports.page import Block, Command, Note, Table, number

_WIDTH = 100


def as_text(blocks: Iterable[Block]) -> str:
    """Pictures are left out."""
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append(_table(block))
        elif isinstance(block, Note):
            parts.append(
                textwrap.fill(_plain(block.text), _WIDTH, initial_indent="! ", subsequent_indent="  ")
            )
        elif isinstance(block, Command):
            parts.append("  " + _plain(block.text))
        elif isinstance(block, str):
            parts.append(textwrap.fill(_plain(block), _WIDTH, break_long_words=False, break_on_hyphens=False))
    return "\n\n".join(parts)


def _plain(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else " " for c in text)


def _table(table: Table) -> str:
    rows = [[_plain(number(cell)) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [_plain(table.caption)] if table.caption else []
    for place, row in enumerate(rows):
        cells = [
            c.ljust(w) if at < table.labels else c.rjust(w)
            for at, (c, w) in enumerate(zip(row, widths, strict=True))
        ]
        lines.append(("* " if place - 1 == table.marked else "  ") + "  ".join(cells).rstrip())
    return "\n".join(lines)

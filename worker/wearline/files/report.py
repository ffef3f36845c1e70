"""What was read from a file, and what was left out and why."""

import csv
import logging
from collections.abc import Sequence
from pathlib import Path

from wearline.core.arrays import Indices
from wearline.core.errors import WearlineError
from wearline.core.words import SHOWN, counted, listed, quoted
from wearline.files.source import Source

log = logging.getLogger("wearline")
_HEADER = "file,row,reason,cells\r\n"


def too_many(wrong: int, rows: int) -> bool:
    """More than stray rows: the file as a whole is not what it was taken for."""
    return wrong > min(2 + rows / 10, rows / 2)


def inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. The reader takes the apostrophe off again."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def start_list(path: Path) -> None:
    """Empty the list of rows left out, unless the file is something else."""
    try:
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if file.readline(100) != _HEADER.encode("utf-8-sig"):
                    raise WearlineError(f"`left_out=` would overwrite {path}; name another file")
        path.write_text(_HEADER, "utf-8-sig", newline="")
    except OSError as error:
        raise WearlineError(f"cannot write {path}: {error.strerror}") from error


class Report:
    """Rows are numbered as a spreadsheet shows them."""

    def __init__(self, path: Source, full_list: Path | None) -> None:
        self.path, self._full_list = path, full_list
        self.facts: dict[str, None] = {}  # how the file was read, in order
        self._counts: dict[str, int] = {}
        self._examples: dict[str, list[str]] = {}

    def error(self, cause: str, row: object = None) -> WearlineError:
        return WearlineError(f"{self.path}: {cause}" if row is None else f"{self.path}, row {row}: {cause}")

    def note(self, fact: str) -> None:
        self.facts[fact] = None

    def warn(self, text: str) -> None:
        log.warning("%s: %s", self.path, text)

    def leave_out(self, rows: Indices | Sequence[int], reason: str, cells: Sequence[str] = ()) -> None:
        self.mark(rows, f"left out: {reason}", cells)

    def mark(self, rows: Indices | Sequence[int], what: str, cells: Sequence[str] = ()) -> None:
        """Record that something happened to these rows. `cells`, if given, has a text for each."""
        if not len(rows):
            return
        self._counts[what] = self._counts.get(what, 0) + len(rows)
        examples = self._examples.setdefault(what, [])
        for place, row in enumerate(rows[: SHOWN + 1 - len(examples)]):
            examples.append(f"{row} {quoted(cells[place])}" if len(cells) else str(row))
        self.list_rows(rows, what, cells)

    def list_rows(self, rows: Indices | Sequence[int], what: str, cells: Sequence[str] = ()) -> None:
        """Add rows to the full list, if one is kept."""
        if self._full_list:
            name, reason = inert(str(self.path)), inert(what)
            with self._full_list.open("a", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(
                    (name, row, reason, inert(cells[place]) if len(cells) else "")
                    for place, row in enumerate(rows)
                )

    def findings(self) -> list[str]:
        """A line for each reason, commonest first."""
        return [
            f"{counted(count, 'row')} {what} (row {listed(self._examples[what])})"
            for what, count in sorted(self._counts.items(), key=lambda item: -item[1])
        ]

    def finish(self, summary: str) -> None:
        log.info("%s: %s", self.path, "; ".join([summary, *self.facts]))
        for line in self.findings():
            self.warn(line)
        if not self._full_list and any(count > SHOWN for count in self._counts.values()):
            log.info("%s: `left_out=FILE` lists every such row", self.path)

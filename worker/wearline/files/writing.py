"""Tables that Wearline writes, fit to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import getpid
from pathlib import Path
from typing import Any, TextIO

from wearline.core.errors import WearlineError
from wearline.files.report import inert


def write_csv(file: TextIO, rows: Iterable[Mapping[Any, object]]) -> None:
    """The first row's keys are the header."""
    writer = csv.writer(file, lineterminator="\n")
    for number, row in enumerate(rows):
        if number == 0:
            writer.writerow(map(inert, row))
        writer.writerow(inert(cell) if isinstance(cell, str) else cell for cell in row.values())


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A file that takes the place of `path` only once it is whole."""
    if path.exists() and not path.is_file():
        raise WearlineError(f"cannot write {path}: it is not a file")
    draft = path.with_name(f".{path.name}.{getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Without the byte order mark, Excel garbles names that are not ASCII.
        encoding = "utf-8-sig" if path.suffix.lower() == ".csv" else "utf-8"
        with draft.open("w", encoding=encoding, errors="replace", newline="") as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise WearlineError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if draft.exists():
            draft.unlink()

"""The tag table: `tag`, `machine`, `signal`, and optionally `scale` and `offset`."""

from pathlib import Path

import numpy as np

from wearline.core.words import counted
from wearline.files.cells import strings
from wearline.files.numbers import Numbers
from wearline.files.settings import FileSettings
from wearline.files.table import Table
from wearline.formats.tags import Tag


def read_tags(path: Path, settings: FileSettings) -> dict[str, Tag]:
    table = Table(path, settings, ["tag", "machine", "signal"])
    places = [table.need(name) for name in ("tag", "machine", "signal")]
    chunk, numbers, report = table.read(), Numbers(table), table.report
    factors = [
        np.full(len(chunk.rows), empty) if place is None else numbers.finite(chunk, place, empty)
        for place, empty in ((table.find("scale"), 1.0), (table.find("offset"), 0.0))
    ]
    table.note_unused(*places, table.find("scale"), table.find("offset"))
    tags: dict[str, Tag] = {}
    texts = (strings(chunk.columns[place]) for place in places)
    for row, name, machine, signal, scale, offset in zip(chunk.rows, *texts, *factors, strict=True):
        tag = Tag(machine, "meter" if signal.casefold() == "meter" else signal, float(scale), float(offset))
        if not machine and not signal:
            report.leave_out([row], "no machine and no signal", [name])
        elif not (name and machine and signal):
            raise report.error("a row needs a tag, a machine and a signal", row)
        elif scale == 0:
            raise report.error("a scale of 0 would erase the signal; leave the cell empty for 1", row)
        elif tags.setdefault(name, tag) != tag:
            raise report.error(f"the tag {name!r} is listed again with another meaning; keep one row", row)
    report.finish(
        f"{counted(len(tags), 'tag')} of {counted(len({t.machine for t in tags.values()}), 'machine')}"
    )
    return tags

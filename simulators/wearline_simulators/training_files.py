"""A simulated history as the readings and events files that `train` and `replay` read."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.events import Batch, Event
from wearline_simulators.batches import join

READINGS, EVENTS = "readings.csv", "events.csv"
_RECEIPT = ".simulated.json"  # the sizes of the files that we wrote, so that only those are ever replaced
_CHUNK = 100_000


def write_files(folder: Path, steps: Iterable[Batch]) -> tuple[int, list[Event]]:
    """Returns the number of readings, and the events."""
    try:
        _refuse_others_files(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as name:
            draft = Path(name)
            written = _write(draft, steps)
            sizes = {file: (draft / file).stat().st_size for file in (READINGS, EVENTS)}
            (draft / _RECEIPT).write_text(json.dumps(sizes))
            for file in (READINGS, EVENTS, _RECEIPT):
                (draft / file).replace(folder / file)
    except OSError as error:
        raise WearlineError(f"cannot write to {folder}: {error.strerror or error}") from error
    return written


def _refuse_others_files(folder: Path) -> None:
    try:
        sizes = dict(json.loads((folder / _RECEIPT).read_bytes()))
    except (OSError, ValueError, TypeError):
        sizes = {}
    for path in (folder / READINGS, folder / EVENTS):
        if path.exists() and path.stat().st_size != sizes.get(path.name):
            raise WearlineError(f"{path} exists and is not the simulator's: move it, or give another --out")


def _write(folder: Path, steps: Iterable[Batch]) -> tuple[int, list[Event]]:
    count, events = 0, []
    with (folder / READINGS).open("wb") as file:
        for chunk in _chunks(steps):
            columns = {
                "machine": pa.array(chunk.machines).take(chunk.machine),
                "time": _times(chunk.time),
                "meter": chunk.meter,
                **{name: _values(chunk.values[:, place]) for place, name in enumerate(chunk.signals)},
            }
            if not file.tell():
                file.write(",".join(columns).encode() + b"\n")
            csv.write_csv(
                pa.table(columns), file, csv.WriteOptions(include_header=False, quoting_style="none")
            )
            count += len(chunk)
            events += [event for _, event in chunk.events]
    times = _times(np.array([event.time for event in events])).to_pylist()
    rows = (f"{e.machine},{time},{e.meter:.12g},{e.kind}\n" for e, time in zip(events, times, strict=True))
    (folder / EVENTS).write_text("machine,time,meter,event\n" + "".join(rows), "utf-8")
    return count, events


def _chunks(steps: Iterable[Batch]) -> Iterator[Batch]:
    waiting = []
    for step in steps:
        waiting.append(step)
        if len(waiting) * len(step.machines) >= _CHUNK:
            yield join(waiting)
            waiting = []
    if waiting:
        yield join(waiting)


def _times(seconds: Floats) -> pa.Array:
    distinct, which = np.unique(seconds, return_inverse=True)
    return pa.array(np.datetime_as_string(distinct.astype("datetime64[s]"), timezone="UTC")).take(which)


def _values(column: Floats) -> pa.Array:
    """As a historian exports them: an empty cell for no value, and a word for a bad one."""
    text = pa.array(column, from_pandas=True).cast(pa.string())
    return pc.if_else(np.isinf(column), "Bad", text)

"""The kept history as the files that `train` reads."""

import csv
import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from io import BytesIO
from math import isnan, nan
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.forecast.figures import rfc3339
from wearline.core.words import listed, natural_order
from wearline.files.report import inert
from wearline.files.writing import replacing
from wearline.history.bins import MERGED, METERED, Bins
from wearline.history.kept import History, read_history
from wearline.history.timeline import KeptAlert
from wearline.stores.contract import KEPT, LOGS, Store

log = logging.getLogger(__name__)

FILES = ("readings.csv", "events.csv", "alerts.csv")
_EVENT_COLUMNS = "machine time meter event component mode note by"
_ALERT_COLUMNS = "machine component kind id time age summary acknowledged by note resolved resolution"
_ALL = 2**62


@dataclass
class Exported:
    machines: int = 0
    rows: int = 0
    merged: int = 0  # the rows that are means of several readings
    events: int = 0
    failures: int = 0
    alerts: int = 0


@dataclass(frozen=True)
class _Columns:
    """Those that depend on what is kept."""

    time: bool
    meter: bool
    signals: dict[str, str]  # each one's first spelling, by its name in lower case
    attributes: list[str]


def export(store: Store, folder: Path) -> Exported:
    """Write the files, one machine at a time. A worker may be running meanwhile."""
    if present := [name for name in FILES if (folder / name).exists()]:
        raise WearlineError(f"{folder} already has {listed(present)}: give a new folder as `out=`")
    keys = {key for table in (KEPT, LOGS) for chunk in store.scan(table) for key, _ in chunk}
    if not (machines := sorted((key.decode() for key in keys), key=natural_order)):
        raise WearlineError(f"{store.name} has no history yet")
    columns, counts = _survey(store, machines), Exported(len(machines))
    with ExitStack() as stack:
        readings, events, alerts = (stack.enter_context(replacing(folder / name)) for name in FILES)
        clocks = [name for name in ("time", "meter") if getattr(columns, name)] or ["time"]
        _write(readings, [["machine", *clocks, *columns.signals.values()]])
        _write(events, [[*_EVENT_COLUMNS.split(), *(f"attributes.{name}" for name in columns.attributes)]])
        _write(alerts, [_ALERT_COLUMNS.split()])
        for machine in machines:
            history = read_history(store, machine, most=_ALL)
            readings.write(_reading_lines(machine, history.bins, columns))
            _write(events, _event_rows(history, columns.attributes))
            _write(alerts, map(_alert_row, history.alerts))
            _count(counts, history)
    return counts


def _count(counts: Exported, history: History) -> None:
    kinds = [event.kind for event in history.events if not event.retracted]
    counts.rows += len(history.bins)
    counts.merged += int(history.bins.has(MERGED).sum())
    counts.events += len(kinds)
    counts.failures += kinds.count("failed")
    counts.alerts += len(history.alerts)


def _survey(store: Store, machines: Sequence[str]) -> _Columns:
    time, meter, signals = False, False, dict[str, str]()
    attributes: set[str] = set()
    for machine in machines:
        history = read_history(store, machine, most=_ALL)
        attributes.update(*(event.attributes for event in history.events), *history.described.values())
        bins = history.bins
        time |= bool(bins.timed.any())
        meter |= not np.isnan(_meter(bins)).all()
        for name in bins.signals:
            signals.setdefault(name.casefold(), name)
    for name in signals.keys() & {"machine", "time", "meter"}:
        log.warning(
            "the signal %r is left out, as a column of that name means something else", signals.pop(name)
        )
    return _Columns(time, meter, signals, sorted(attributes))


def _meter(bins: Bins) -> Floats:
    """The meter as the engine cleaned it, without its resets and glitches.

    A machine that has none gets its running time, if merging has hidden when it stood still.
    """
    metered = bins.has(METERED)
    if not metered.any() and bins.has(MERGED).any() and bins.time[-1] > bins.time[0]:
        steady_pace = np.interp(bins.time, bins.time[[0, -1]], bins.position[[0, -1]])
        if not np.allclose(bins.position, steady_pace):
            return bins.position
    return np.where(metered, bins.position, nan)


def _reading_lines(machine: str, bins: Bins, columns: _Columns) -> str:
    if not len(bins):
        return ""
    cells = [pa.repeat(inert(machine), len(bins))]
    if columns.time:
        cells.append(pa.array(map(rfc3339, np.where(bins.timed, bins.time, nan).tolist()), pa.string()))
    if columns.meter:
        cells.append(pa.array(_meter(bins).round(9), from_pandas=True))
    values = {name: np.full(len(bins), nan, np.float32) for name in columns.signals}
    for name, mean in zip(map(str.casefold, bins.signals), bins.mean.T, strict=True):
        if name in values:
            np.copyto(values[name], mean, where=~np.isnan(mean))
    cells += [pa.array(column, from_pandas=True) for column in values.values()]
    table, text = pa.table(cells, names=list(map(str, range(len(cells))))), BytesIO()
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
    return text.getvalue().decode()


def _event_rows(history: History, attributes: list[str]) -> Iterable[list[object]]:
    """An event's meter is on the same cleaned scale as the readings'."""
    on_meter = not np.isnan(_meter(history.bins)).all()
    for event in history.events:
        if not event.retracted:
            meter = round(event.position, 9) if on_meter and not isnan(event.position) else event.meter
            told = [event.kind, event.component, event.mode, event.note, event.by]
            yield [event.machine, rfc3339(event.time), meter, *told, *map(event.attributes.get, attributes)]
    for component, described in history.described.items():
        if described and len(
            history.bins
        ):  # when they were told is not kept, so they count from the last reading
            time = rfc3339(history.bins.time[-1]) if history.bins.timed[-1] else None
            told = ["described", component, None, None, None]
            yield [
                history.machine,
                time,
                float(_meter(history.bins)[-1]),
                *told,
                *map(described.get, attributes),
            ]


def _alert_row(alert: KeptAlert) -> list[object]:
    taken = alert.acknowledged
    return [
        *(
            alert.machine,
            alert.component,
            alert.kind,
            alert.id,
            rfc3339(alert.time),
            alert.age,
            alert.summary,
        ),
        *((taken.time, taken.by, taken.note) if taken else (None, None, None)),
        *(rfc3339(alert.resolved_time), alert.resolution),
    ]


def _write(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, float) and isnan(value):
        return None
    return inert(value) if isinstance(value, str) else value

"""Readings, events and machines together, in the order that a live stream would have had."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import isnan, nan
from typing import Literal

import numpy as np

from wearline.core.age.meter import AgeRules, Meter
from wearline.core.age.placing import positions_of
from wearline.core.arrays import Floats, Indices
from wearline.core.errors import WearlineError
from wearline.core.events import Batch, Event
from wearline.core.words import counted, listed
from wearline.files.attributes import Machines, one_spelling, read_machines
from wearline.files.cells import key
from wearline.files.events import Entered, read_events
from wearline.files.report import log
from wearline.files.settings import FileSettings
from wearline.files.source import Source
from wearline.files.stream import read_readings, sort_keys, untie
from wearline.files.table import Table

__all__ = ["History", "read_history", "read_machines", "rows_by_machine"]

_RANK = {"failed": 0, "replaced": 1, "retired": 2, "installed": 3}  # among events of one moment


@dataclass(frozen=True)
class History:
    batch: Batch
    attributes: Machines
    sightings: Sequence[Event] = ()  # the machine, time and meter of each work order that is no event


def read_history(
    readings: Source | None, events: Source | None, machines: Source | None, settings: FileSettings
) -> History:
    """Any file may be left out, as long as there are readings or events."""
    if not (readings or events or settings.work_orders):
        raise WearlineError("no history: pass `readings=`, `events=` or both")
    # The small files come first, so that a mistake in one shows at once.
    attributes = read_machines(machines, settings) if machines else {}
    logs = read_events(events, settings)
    entered, reports = [one for file in logs for one in file.entered], [file.report for file in logs]
    if readings:
        _check_mapping([readings, *(report.path for report in reports), *filter(None, [machines])], settings)
    batch = read_readings(readings, settings) if readings else Batch.of([], ())
    entered = _one_a_job(_respelled(entered, batch.machines), settings.same_job_days * 86400)
    for report in reports:
        kinds = Counter(one.event.kind for one in entered if one.report is report)
        detail = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
        report.finish(counted(kinds.total(), "event") + (f" ({detail})" if detail else ""))
    if not (entered or len(batch)):
        raise reports[0].error("no row fits a rule" if settings.work_orders else "there are no events in it")
    known = list(dict.fromkeys([*batch.machines, *(one.event.machine for one in entered)]))
    if rounded := [name for name in known if re.fullmatch(r"\d[.,]\d+E\+\d\d", name)]:
        raise WearlineError(
            f"a spreadsheet has rounded a machine's name to {rounded[0]}. Export it again with that column as text"
        )
    spelling = _matches((event.machine for file in logs for event in file.unused), known)
    sightings = [replace(e, machine=spelling.get(e.machine, e.machine)) for file in logs for e in file.unused]
    if machines:
        attributes = _attributes_of(known, attributes, machines)
    batch = replace(batch, events=_placed(entered, batch))
    untie(batch)
    return History(batch, attributes, sightings)


def _check_mapping(paths: Sequence[Source], settings: FileSettings) -> None:
    """A mistyped name would leave a meter to pass for a signal, or a column meant to be skipped in place."""
    if not (settings.columns or settings.ignore):
        return
    tables = [Table(path, settings, ["machine", "time", "meter", *settings.columns]) for path in paths]
    for name, column in settings.mapped():
        absent = all(table.find(name) is None for table in tables)
        if absent and name in ("time", "meter", "quality"):
            raise tables[0].missing(repr(column), f"It is mapped to {name}")
    for column in settings.ignore:
        if not any(key(column) in table.keys for table in tables):
            log.warning("no file has the column %r, which is to be ignored", column)


def _loose(name: str) -> str:
    """What is left of a name after typing and spreadsheets: 007, 7 and 7.0 are alike, as are P1 and p1."""
    number = re.fullmatch(r"0*(\d+?)(\.0+)?", name)
    return number[1] if number else name.casefold()


def _matches(names: Iterable[str], known: Sequence[str]) -> dict[str, str]:
    """For each name that is not known, the one known name that it can stand for."""
    alike, names, exact = defaultdict(list), set(names), set(known)
    for name in known:
        alike[_loose(name)].append(name)
    return {name: alike[_loose(name)][0] for name in names - exact if len(alike[_loose(name)]) == 1}


def _respelled(entered: list[Entered], known: Sequence[str]) -> list[Entered]:
    """Events under the names that the readings use."""
    names, exact = [one.event.machine for one in entered], set(known)
    # A spreadsheet strips a whole column, so 007 and 7 in one file are two machines.
    listed_in = {(one.report, one.event.machine.casefold()) for one in entered}
    fold = (
        _loose if len({(file, _loose(name)) for file, name in listed_in}) == len(listed_in) else str.casefold
    )
    spelling = one_spelling((name for name in names if name not in exact), fold) | _matches(names, known)
    result = []
    for one in entered:
        if (name := spelling.get(one.event.machine, one.event.machine)) != one.event.machine:
            what = "with another spelling of the machine's name"
            one.report.mark([one.row], what, [f"{one.event.machine} for {name}"])
        if known and name not in exact:
            one.report.mark([one.row], "of machines that have no readings", [name])
        result.append(replace(one, event=replace(one.event, machine=name)))
    if known and result and exact.isdisjoint(one.event.machine for one in result):
        raise result[0].report.error(
            f"none of its machines ({listed(spelling, 3)}) is in the readings ({listed(known, 3)})"
        )
    return result


def _attributes_of(known: Sequence[str], attributes: Machines, path: Source) -> Machines:
    attributes = attributes | {
        name: attributes[row] for name, row in _matches(known, list(attributes)).items()
    }
    absent = [name for name in known if name not in attributes]
    if len(absent) == len(known):
        raise WearlineError(
            f"{path}: none of its machines ({listed(attributes, 3)}) is in the history ({listed(known, 3)})"
        )
    if absent:
        log.warning("%s: no row for %s (%s)", path, counted(len(absent), "machine"), listed(absent))
    return attributes


def _one_a_job(entered: list[Entered], seconds: float) -> list[Entered]:
    """In order, with one event a renewal. A job is dated by its first row, and is a failure if any row is."""
    if not entered:
        return []
    machine = np.unique([one.event.machine for one in entered], return_inverse=True)[1]
    time, meter, rank = np.array([(e.event.time, e.event.meter, _RANK[e.event.kind]) for e in entered]).T
    kept: list[Entered] = []
    latest: dict[tuple[str, str | None], int] = {}
    for at in np.lexsort((rank, meter, sort_keys(machine, time, meter))).tolist():
        one = entered[at]
        part = (one.event.machine, one.event.component)
        if part in latest and _same_job(first := kept[latest[part]], one, seconds):
            where = "" if first.report is one.report else f" of {first.report.path.name}"
            one.report.leave_out([one.row], "the same job as another row", [f"row {first.row}{where}"])
            if one.event.kind == "failed":
                kept[latest[part]] = replace(first, event=replace(first.event, kind="failed"))
        else:
            latest[part] = len(kept)
            kept.append(one)
    return kept


def _same_job(first: Entered, second: Entered, seconds: float) -> bool:
    one, other = first.event, second.event
    renewal = one.kind in ("failed", "replaced") and other.kind != "retired"
    if not (renewal or one.kind == other.kind):
        return False
    if isnan(one.time) or isnan(other.time):
        return one.meter == other.meter
    if first.order or second.order:
        return other.time - one.time <= seconds
    return one.time == other.time and not one.meter < other.meter


def rows_by_machine(batch: Batch) -> dict[str, Indices]:
    order = np.argsort(batch.machine, kind="stable")
    return dict(zip(batch.machines, np.split(order, np.cumsum(np.bincount(batch.machine))), strict=False))


def _placed(entered: Sequence[Entered], batch: Batch) -> list[tuple[int, Event]]:
    """Each event with the number of readings before it."""
    if not entered:
        return []
    keys = sort_keys(batch.machine, batch.time, batch.meter)
    own, placed = rows_by_machine(batch), []
    for number, one in sorted(enumerate(entered), key=lambda pair: pair[1].event.machine):
        event = one.event
        near = int(np.searchsorted(keys, event.meter if isnan(event.time) else event.time, _side(event)))
        if event.machine in own:
            rows = own[event.machine]
            before = _readings_before(one, batch, rows, keys[rows])
            low, high = (
                rows[before - 1] + 1 if before else 0,
                rows[before] if before < len(rows) else len(batch),
            )
            near = min(max(near, int(low)), int(high))
        placed.append((near, number, event))
    return [(place, event) for place, _, event in sorted(placed)]


def _side(event: Event) -> Literal["left", "right"]:
    """A reading at the very moment of a renewal is the old part's last; at an installation, the first."""
    return "left" if event.kind == "installed" else "right"


@lru_cache(maxsize=1)
def _clean(times: bytes, values: bytes) -> tuple[Meter, Floats]:
    meter, rules = Meter(), AgeRules()
    readings = zip(np.frombuffer(times).tolist(), np.frombuffer(values).tolist(), strict=True)
    positions = [meter.advance(time, value, nan, nan, rules) for time, value in readings]
    return meter, np.fmax.accumulate(np.array(positions))


def _cleaned(times: Floats, values: Floats) -> tuple[Meter, Floats]:
    """A machine's meter as the engine will clean it, and each reading's position."""
    return _clean(times.tobytes(), values.tobytes())


def _readings_before(one: Entered, batch: Batch, rows: Indices, keys: Floats) -> int:
    """How many of its machine's readings come before an event."""
    event, meter, start = one.event, batch.meter[rows], 0
    if not isnan(event.time) and not np.isnan(batch.time[rows]).all():
        start, end = int(keys.searchsorted(event.time)), int(keys.searchsorted(event.time, "right"))
        if end - start < 2 or isnan(event.meter):
            return start if event.kind == "installed" else end
        meter = meter[start:end]  # dates without a time of day: the meter tells
    known = np.flatnonzero(~np.isnan(meter))
    if isnan(event.meter) or not len(known):
        has, lacks = ("time", "meter") if isnan(event.meter) else ("meter", "time")
        raise one.report.error(
            f"the event has only a {has} and the readings of {event.machine!r} only a {lacks}",
            one.row,
        )
    cleaned, positions = _cleaned(batch.time[rows[start : start + len(meter)]], meter)
    options = positions_of(event.meter, cleaned, within_reach=not cleaned.track.segments)
    if len(options) > 1:
        raise one.report.error(
            f"the meter of {event.machine!r} starts again, so the event needs a time", one.row
        )
    after = int(
        np.searchsorted(
            positions[known], options[0] if options else event.meter + cleaned.offset, _side(event)
        )
    )
    if event.kind == "installed" and after == 0:
        return start
    return start + (int(known[after]) if after < len(known) else len(meter))

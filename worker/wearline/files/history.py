"""Readings, events and machines together, in the order that a live stream would have had."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from wearline.core.errors import WearlineError
from wearline.core.events import Batch, Event
from wearline.core.words import counted, listed
from wearline.files.attributes import Machines, one_spelling, read_machines
from wearline.files.cells import key
from wearline.files.events import Entered, read_events
from wearline.files.jobs import one_a_job
from wearline.files.joining import joined
from wearline.files.outages import take_failures
from wearline.files.placing import placed, rows_by_machine
from wearline.files.report import log
from wearline.files.settings import FileSettings
from wearline.files.source import Source, Sources, each_table
from wearline.files.stream import read_readings, untie
from wearline.files.table import Table

__all__ = ["History", "read_history", "read_machines", "rows_by_machine"]


@dataclass(frozen=True)
class History:
    """What a plant's files say, as the engine takes it."""

    batch: Batch
    attributes: Machines
    sightings: Sequence[Event] = ()  # the machine, time and meter of each row that is no event


def read_history(
    readings: Sources,
    events: Sources,
    machines: Source | None,
    settings: FileSettings,
    component: str | None = None,
) -> History:
    """Any table may be left out, as long as there are readings or events. Several of a kind add up.

    `component` is the one whose failures the column of `settings.failed` marks.
    """
    readings, events = each_table(readings), each_table(events)
    if not (readings or events or settings.work_orders):
        raise WearlineError("no history: pass `readings=`, `events=` or both")
    if settings.failed and not readings:
        raise WearlineError("`failed=` names a column of the readings, so it needs `readings=`")
    if settings.failed and key(settings.failed.partition("=")[0]) in map(key, settings.ignore):
        raise WearlineError(
            "`ignore=` skips the column that `failed=` names. It is never a signal, so leave it in"
        )
    # The small files come first, so that a mistake in one shows at once.
    attributes = read_machines(machines, settings) if machines else {}
    logs = read_events(events, settings)
    entered, reports = [one for file in logs for one in file.entered], [file.report for file in logs]
    batch, marked = Batch.of([], ()), list[Entered]()
    if readings:
        _check_mapping([*readings, *(report.path for report in reports), *filter(None, [machines])], settings)
        stream = joined([read_readings(path, settings) for path in readings])
        if settings.failed:
            stream, marked = take_failures(stream, settings.failed, component)
        batch = stream.batch
    entered = one_a_job([*_respelled(entered, batch.machines), *marked], settings.same_job_days * 86400)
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
    batch = replace(batch, events=placed(entered, batch))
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

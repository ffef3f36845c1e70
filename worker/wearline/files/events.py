"""Lifecycle events, from an events file or from exports of work orders."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import isinf, isnan, nan
from pathlib import Path
from typing import Literal, cast

import msgspec
import numpy as np

from wearline.core.errors import WearlineError
from wearline.core.events import Event, EventKind, name_problem
from wearline.core.words import counted, quoted
from wearline.files.attributes import attributes_by_row, one_spelling
from wearline.files.cells import Chunk, key, names, strings, typed_key
from wearline.files.numbers import BLANKS, Numbers
from wearline.files.outcomes import could_be_outcomes, speaks_of_failure
from wearline.files.readings import NO_CLOCK
from wearline.files.remarks import without_notes
from wearline.files.report import Report
from wearline.files.settings import FileSettings, Rule, WorkOrders
from wearline.files.source import Source, machine_of
from wearline.files.table import Table
from wearline.files.times import Times

_COLUMNS = ("machine", "time", "date", "meter", "event", "component", "mode", "note", "by")
_ATTRIBUTE = "attributes."  # as the members of an event's `attributes` are headed in a flat table
_KINDS = {
    word: kind
    for kind, words in {
        "installed": "install installation commissioned",
        "replaced": "replace replacement planned preventive",
        "failed": "fail failure breakdown broken",
        "retired": "retire retirement decommissioned scrapped",
        "inspected": "inspect inspection",
        "described": "running stillrunning inservice censored",  # it changes nothing, but shows a part's age
    }.items()
    for word in (kind, *words.split())
}


@dataclass(frozen=True)
class Entered:
    """An event, and where it is written: in an events file, a work order or the column of `failed=`."""

    event: Event
    report: Report
    row: int
    origin: Literal["event", "order", "mark"] = "event"


@dataclass
class Log:
    """One file's events."""

    report: Report  # not yet finished
    entered: list[Entered] = field(default_factory=list)
    unused: list[Event] = field(default_factory=list)  # other rows: they show that a machine was in use


def read_events(paths: Sequence[Source], settings: FileSettings) -> list[Log]:
    """From `paths`, and from the work orders that the settings name.

    Work orders that name no file are read from each of `paths`, except one that has an `event` column of its own
    beside others that have none.
    """
    named = [(orders.file, orders) for orders in settings.work_orders if orders.file]
    loose = [orders for orders in settings.work_orders if not orders.file]
    if loose and not paths:
        raise WearlineError("[[files.work_orders]] names no `file`: add one, or pass the export as `events=`")
    exports = [path for path in paths if loose and not _has_events(path, settings)] or paths
    sources = [*named, *((path, orders) for orders in loose for path in exports)]
    found = [_work_orders(file, settings, orders) for file, orders in sources]
    found += [
        _plain(path, settings) for path in paths if not any(_is_same(file, path) for file, _ in sources)
    ]
    _spell_alike(found)
    return found


def _spell_alike(logs: Sequence[Log]) -> None:
    """Give each component and each failure mode its commonest spelling."""
    events = [one.event for log in logs for one in log.entered]
    parts = one_spelling((e.component for e in events if e.component), lambda x: x.casefold().rstrip("."))
    modes = one_spelling((e.mode for e in events if e.mode), typed_key)
    for log in logs:
        for at, one in enumerate(log.entered):
            part, mode = parts.get(one.event.component or ""), modes.get(one.event.mode or "")
            log.entered[at] = replace(one, event=replace(one.event, component=part, mode=mode))


def _has_events(path: Source, settings: FileSettings) -> bool:
    return Table(path, settings, _COLUMNS).find("event") is not None


def _is_same(one: Source, other: Source) -> bool:
    if isinstance(one, Path) and isinstance(other, Path):
        return one.resolve() == other.resolve()
    return one is other


def _plain(path: Source, settings: FileSettings) -> Log:
    """A file whose rows are events. One that cannot be used stops it, since it may be a failure."""
    table = Table(path, settings, _COLUMNS)
    place, log = table.find("event"), Log(table.report)
    others = dict(table.others(*map(table.find, _COLUMNS)))
    given = {
        name[len(_ATTRIBUTE) :]: others.pop(name) for name in list(others) if name.startswith(_ATTRIBUTE)
    }
    table.note_unused(*map(table.find, _COLUMNS), *given.values())
    chunk = table.read(empty_ok=True)
    if place is None:
        _check_failure_log(table, chunk, [*others.values(), table.find("note")])
        words = ["failed"] * len(chunk.rows)
    else:
        clocks = [at for at in map(table.find, ("time", "date", "meter")) if at is not None]
        known = np.array([typed_key(word) in _KINDS for word in strings(chunk.columns[place])], np.bool_)
        chunk = without_notes(chunk, known, clocks, table.report)
        words = strings(chunk.columns[place])
    # Any other column might be the machine's, under a name that is not known.
    events = _moments(table, chunk, None if others or table.has_nameless_cells else machine_of(path))
    if place is None:
        table.report.warn("there is no column 'event', so every row is taken as a failure")
    rows = zip(chunk.rows.tolist(), words, events, attributes_by_row(table, chunk, given), strict=True)
    for row, word, event, attributes in rows:
        if isinstance(event, str):
            raise table.report.error(event, row)
        if (kind := _KINDS.get(typed_key(word))) is None:
            raise table.report.error(
                f"the event is {quoted(word) if word else 'empty'}, not installed, replaced, failed, inspected "
                "or retired. Map your own codes in [[files.work_orders]]",
                row,
            )
        if kind == "described" and key(word) != kind:
            table.report.mark([row], "taken to say only that the part had not failed by then", [word])
        log.entered.append(Entered(replace(_as(kind, event), attributes=attributes), table.report, row))
    return log


def _check_failure_log(table: Table, chunk: Chunk, others: Iterable[int | None]) -> None:
    """Without an `event` column every row is a failure, unless the table may as well hold other work."""
    columns = [set(strings(chunk.columns[place])) for place in others if place is not None]
    tells_kinds = any(could_be_outcomes(cells) or any(key(c) in _KINDS for c in cells) for cells in columns)
    titles = [table.report.path.name, *table.header]
    if tells_kinds or (columns and not any(map(speaks_of_failure, titles))):
        raise table.missing(
            "'event'",
            'Name it with `column="event=NAME"`, or map work orders in [[files.work_orders]]. If every row is a '
            "failure, skip the other columns with `ignore=`",
        )


def _as(kind: str, event: Event) -> Event:
    """Only a failure has a mode."""
    return replace(event, kind=cast(EventKind, kind), mode=event.mode if kind == "failed" else None)


def _work_orders(path: Source, settings: FileSettings, orders: WorkOrders) -> Log:
    """An export whose rows the rules turn into events."""
    tested = list(dict.fromkeys(name for rule in orders.rules for name in (*rule.codes, *rule.patterns)))
    settings = msgspec.structs.replace(settings, columns=settings.columns | orders.columns)
    table = Table(path, settings, ["machine", "time", "meter", "component", *tested], lenient=True)
    places = {name: table.own(name, "A rule in [[files.work_orders]] names it") for name in tested}
    report, chunk, entered = table.report, table.read(empty_ok=True), []
    table.note_unused(*places.values(), *(table.find(name) for name in _COLUMNS if name != "event"))
    texts = {name: strings(chunk.columns[place]) for name, place in places.items()}
    rules = [*orders.rules, *([Rule(orders.event)] if orders.event else [])]
    hits, unused = [0] * len(rules), []
    for at, (row, event) in enumerate(zip(chunk.rows.tolist(), _moments(table, chunk), strict=True)):
        cells = {name: column[at] for name, column in texts.items()}
        shown = [" | ".join(cells.values())] if cells else []
        number = next((number for number, rule in enumerate(rules) if _fits(rule, cells)), None)
        if isinstance(event, Event) and (number is None or rules[number].event == "ignore"):
            unused.append(event)
        if number is None:
            report.leave_out([row], "matches no rule", shown)
            continue
        rule = rules[number]
        hits[number] += 1
        if rule.event == "ignore":
            report.leave_out([row], f"ignored by rule {number + 1}", shown)
        elif isinstance(event, str):
            report.leave_out([row], event, shown)
        else:
            event = replace(event, component=rule.component or event.component, mode=rule.mode or event.mode)
            entered.append(Entered(_as(rule.event, event), report, row, "order"))
    for number, count in enumerate(hits[: len(orders.rules)], 1):
        report.note(f"rule {number} fits {counted(count, 'row')}")
    return Log(report, entered, unused)


def _fits(rule: Rule, cells: dict[str, str]) -> bool:
    return all(
        cells[name].casefold() in (str(code).strip().casefold() for code in codes)
        for name, codes in rule.codes.items()
    ) and all(re.search(pattern, cells[name], re.IGNORECASE) for name, pattern in rule.patterns.items())


def _moments(table: Table, chunk: Chunk, only_machine: str | None = None) -> list[Event | str]:
    """Each row as an event whose kind is still to be set, or why it cannot be used."""

    def texts(name: str) -> list[str]:
        place = table.find(name)
        return [""] * len(chunk.rows) if place is None else strings(chunk.columns[place])

    if only_machine and table.find("machine") is None:
        table.report.note("the machine taken from the file's name")
        machines, series = [only_machine] * len(chunk.rows), np.zeros(len(chunk.rows), np.intp)
    else:
        series, machines = names(chunk.columns[table.need("machine")])[1], texts("machine")
    times, meter = Times(table), table.find("meter")
    if times.place is None and meter is None:
        raise table.missing("'time' or 'meter'", NO_CLOCK)
    if not len(chunk.rows):
        return []
    times.add(chunk)
    stamps = times.finish(series).tolist()
    meters = [nan] * len(stamps) if meter is None else Numbers(table).ages(chunk, meter).tolist()
    parts, notes, authors = ([cell or None for cell in texts(name)] for name in ("component", "note", "by"))
    modes = [None if cell.lower() in BLANKS else cell for cell in texts("mode")]
    shown, found = texts("meter"), list[Event | str]()
    for at, row in enumerate(chunk.rows.tolist()):
        event = Event(machines[at], "described", time=stamps[at], meter=meters[at], component=parts[at])
        event = replace(event, mode=modes[at], note=notes[at], by=authors[at])
        found.append(times.problem(row) if isinf(event.time) else _problem(event, shown[at]) or event)
    return found


def _problem(event: Event, meter: str) -> str | None:
    """Why the event cannot be used, if it cannot. `meter` is that cell's text."""
    if problem := name_problem(event.machine):
        return f"the machine's name {problem}" if event.machine else "the machine is empty"
    if event.component and (problem := name_problem(event.component)):
        return f"the component's name {problem}"
    if event.meter < 0 or event.meter >= 1e15:
        return f"the meter is not a number from 0 up: {quoted(meter)}"
    if isnan(event.time) and isnan(event.meter):
        return "there is neither a time nor a meter"
    return None

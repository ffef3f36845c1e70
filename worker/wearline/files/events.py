"""Lifecycle events, from an events file or from exports of work orders."""

import re
from dataclasses import dataclass, field, replace
from math import isinf, isnan, nan
from pathlib import Path
from typing import cast

import msgspec
import numpy as np

from wearline.core.errors import WearlineError
from wearline.core.events import Event, EventKind, name_problem
from wearline.core.words import counted, listed, quoted
from wearline.files.attributes import one_spelling
from wearline.files.cells import Chunk, key, names, strings
from wearline.files.numbers import Numbers
from wearline.files.readings import NO_CLOCK
from wearline.files.remarks import without_notes
from wearline.files.report import Report
from wearline.files.settings import FileSettings, Rule, WorkOrders
from wearline.files.source import Source
from wearline.files.table import Table
from wearline.files.times import UNREADABLE, Times

_KINDS = {
    word: kind
    for kind, words in {
        "installed": "install installation commissioned",
        "replaced": "replace replacement planned preventive",
        "failed": "fail failure breakdown broken",
        "retired": "retire retirement decommissioned scrapped",
    }.items()
    for word in (kind, *words.split())
}


@dataclass(frozen=True)
class Entered:
    """An event, and where it is written."""

    event: Event
    report: Report
    row: int
    order: bool = False  # from a work order, so one job may have several


@dataclass
class Log:
    """One file's events."""

    report: Report  # not yet finished
    entered: list[Entered] = field(default_factory=list)
    unused: list[Event] = field(
        default_factory=list
    )  # other work orders: they show that a machine was in use


def read_events(path: Source | None, settings: FileSettings) -> list[Log]:
    """From `path`, and from the work orders that the settings name."""
    sources = [(orders.file or path, orders) for orders in settings.work_orders]
    if any(file is None for file, _ in sources):
        raise WearlineError("[[files.work_orders]] names no `file`: add one, or pass the export as `events=`")
    found = [_work_orders(file, settings, orders) for file, orders in sources if file]
    if path and not any(file and _is_same(file, path) for file, _ in sources):
        found.append(_plain(path, settings))
    parts = one_spelling(one.event.component or "" for log in found for one in log.entered)
    for log in found:
        log.entered = [
            replace(one, event=replace(one.event, component=parts[one.event.component or ""] or None))
            for one in log.entered
        ]
    return found


def _is_same(one: Source, other: Source) -> bool:
    if isinstance(one, Path) and isinstance(other, Path):
        return one.resolve() == other.resolve()
    return one is other


def _plain(path: Source, settings: FileSettings) -> Log:
    table = Table(path, settings, ["machine", "time", "meter", "event", "component"])
    place = table.need(
        "event", 'Name it with `column="event=NAME"`, or map work orders in [[files.work_orders]]'
    )
    report, entered = table.report, []
    if others := table.others(place, *map(table.find, ("machine", "time", "date", "meter", "component"))):
        report.note(f"columns not used: {listed(others, 10)}")
    chunk, clocks = (
        table.read(empty_ok=True),
        [at for at in map(table.find, ("time", "date", "meter")) if at is not None],
    )
    known = np.array([key(word) in _KINDS for word in strings(chunk.columns[place])], np.bool_)
    chunk = without_notes(chunk, known, clocks, report)
    words = strings(chunk.columns[place])
    for row, word, event in zip(chunk.rows.tolist(), words, _moments(table, chunk), strict=True):
        if isinstance(event, str):
            raise report.error(event, row)
        if key(word) not in _KINDS:
            raise report.error(
                f"the event is {quoted(word) if word else 'empty'}, not installed, replaced, failed or "
                "retired. Map your own codes in [[files.work_orders]]",
                row,
            )
        entered.append(Entered(replace(event, kind=cast(EventKind, _KINDS[key(word)])), report, row))
    return Log(report, entered)


def _work_orders(path: Source, settings: FileSettings, orders: WorkOrders) -> Log:
    tested = list(dict.fromkeys(name for rule in orders.rules for name in (*rule.codes, *rule.patterns)))
    settings = msgspec.structs.replace(settings, columns=settings.columns | orders.columns)
    table = Table(path, settings, ["machine", "time", "meter", "component", *tested], lenient=True)
    places = {name: table.own(name, "A rule in [[files.work_orders]] names it") for name in tested}
    report, chunk, entered = table.report, table.read(empty_ok=True), []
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
            event = replace(event, kind=rule.event, component=rule.component or event.component)
            entered.append(Entered(event, report, row, order=True))
    for number, count in enumerate(hits[: len(orders.rules)], 1):
        report.note(f"rule {number} fits {counted(count, 'row')}")
    return Log(report, entered, unused)


def _fits(rule: Rule, cells: dict[str, str]) -> bool:
    return all(
        cells[name].casefold() in (str(code).strip().casefold() for code in codes)
        for name, codes in rule.codes.items()
    ) and all(re.search(pattern, cells[name], re.IGNORECASE) for name, pattern in rule.patterns.items())


def _moments(table: Table, chunk: Chunk) -> list[Event | str]:
    """Each row's machine, component, time and meter, or why they cannot be used."""
    place, times = table.need("machine"), Times(table)
    meter, component = table.find("meter"), table.find("component")
    if times.place is None and meter is None:
        raise table.missing("'time' or 'meter'", NO_CLOCK)
    if not len(chunk.rows):
        return []
    times.add(chunk)
    stamps = times.finish(names(chunk.columns[place])[1]).tolist()
    meters = np.full(len(stamps), nan) if meter is None else Numbers(table).ages(chunk, meter)
    parts = [""] * len(stamps) if component is None else strings(chunk.columns[component])
    rows = zip(strings(chunk.columns[place]), stamps, meters.tolist(), parts, strict=True)
    return [_moment(*row) for row in rows]


def _moment(machine: str, time: float, meter: float, component: str) -> Event | str:
    if problem := name_problem(machine):
        return f"the machine's name {problem}" if machine else "the machine is empty"
    if component and (problem := name_problem(component)):
        return f"the component's name {problem}"
    if isinf(time):
        return UNREADABLE
    if meter < 0 or meter >= 1e15:
        return "the meter is not a number from 0 up"
    if isnan(time) and isnan(meter):
        return "there is neither a time nor a meter"
    return Event(machine, "described", time, meter, component or None)

"""Lifecycle events: each applies exactly once, however late or often it comes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import isnan, nan
from operator import attrgetter
from typing import Literal

import numpy as np

from wearline.core.age.clock import Clock, Rules, row_of
from wearline.core.arrays import Array
from wearline.core.events import Event
from wearline.core.layout import Layout
from wearline.core.packing import pack
from wearline.core.state import AVERAGED, digest

Verdict = Literal["applied", "repeated", "superseded"]
Mark = tuple[str, float | None, float | None]  # an event's kind, time and meter

_RETRACTIONS = 16
_EARLIER = 8
_LIFE = attrgetter("installed", "assumed", "start_time", "start_meter", "meter")


class Refused(Exception):
    """An event or reading that cannot be applied, with the reason."""


@dataclass
class Undo:
    """What it takes to go back on a part's latest event."""

    latest: Mark | None = None
    life: tuple[float, ...] = ()  # before it: the clock's _LIFE fields, then the record's `first_usage`
    record: bytes = b""  # before it; dropped once the new life has outgrown its baseline
    retracted: list[Mark] = field(default_factory=list)  # so that their replays stay undone
    earlier: list[Mark] = field(default_factory=list)  # those before it, whose replays may have no other sign


@dataclass
class Notes:
    """The part of a machine's state that only events change."""

    attributes: dict[str, float | str] = field(default_factory=dict)
    undo: dict[str, Undo] = field(default_factory=dict)  # by component


def _known(value: float) -> float | None:
    return None if isnan(value) else value


def _names(event: Event, mark: Mark) -> bool:
    _, time, meter = mark
    return event.time == time if time is not None and not isnan(event.time) else event.meter == meter


def _among(event: Event, marks: list[Mark]) -> bool:
    return any(mark[0] == event.kind and _names(event, mark) for mark in marks)


def _place(clock: Clock, record: Array, undo: Undo, event: Event, rules: Rules, now: float) -> float:
    """The usage at an event."""
    time, meter = event.time, event.meter
    if isnan(time) and isnan(clock.meter):  # its meter places nothing, so it happened at the timer's age
        seen = float(record["seen"][0])
        unheard = now - (clock.time if isnan(seen) else seen)
        if unheard * rules.per_second > rules.jitter / 10:
            time = clock.time + unheard
    at = clock.locate(time, meter, rules)
    dated = undo.latest is not None and undo.latest[1] is not None
    if dated and isnan(meter) and at < clock.installed and clock.start_time < time < clock.older_stamp:
        # The recent pace overshot: by its date, the event is within this life.
        known = (clock.start_time, clock.older_stamp), (clock.installed, clock.older_usage)
        return float(np.interp(time, *known))
    if record["retired"][0] and time >= clock.start_time:  # it may come back with another meter
        return max(at, clock.installed)
    return at


def _into(clock: Clock, event: Event, at: float, rules: Rules) -> float:
    """Above 0 if the event falls after the start of this life, 0 if at it, and NaN if that cannot be told."""
    if not isnan(clock.meter):
        return at - clock.installed
    metered = event.meter - clock.start_meter
    if not event.time > clock.start_time:
        return metered if event.time != clock.start_time else 0.0
    return at - clock.installed if rules.per_second else abs(metered)


def apply_event(record: Array, undo: Undo, event: Event, rules: Rules, now: float = nan) -> Verdict:
    """Begin a life or retire the part. `record` is an array of one, changed in place."""
    clock = Clock(*record["clock"][0].tolist())
    retired, ending = bool(record["retired"][0]), event.kind == "retired"
    if _among(event, undo.retracted) or _among(event, undo.earlier):
        return "superseded"
    if event.time < clock.start_time or (retired and ending):
        return "superseded"
    returning = retired and event.kind == "installed"
    if event.time == clock.start_time and not (ending or returning):
        return _again(clock, record, event, rules)

    first = float(record["first_usage"][0])
    before, earlier = pack(record)[0], (*_LIFE(clock), first)
    at = _place(clock, record, undo, event, rules, now)
    if undo.latest and not (retired and event.time > clock.start_time):
        into = _into(clock, event, at, rules)
        if into < 0:
            return "superseded"
        if into == 0 and not (ending or returning):
            return _again(clock, record, event, rules)
    if not isnan(clock.meter) and at > max(clock.usage, clock.installed) + rules.absurd / 10:
        raise Refused(f"its meter is over ten typical lives past the machine's, which is {clock.meter:g}")
    if retired and not returning:
        raise Refused("the machine is retired; send `installed` to bring it back")
    if returning:
        _wake(clock, record, at, event.time, now)

    undo.earlier = [*undo.earlier, undo.latest][-_EARLIER:] if undo.latest else []
    undo.latest = (event.kind, _known(event.time), _known(event.meter))
    undo.life, undo.record = earlier, b""
    record["former"] = nan
    if not (at < first or (at == first and event.kind == "installed")):  # else all we saw was this life
        undo.record = before if record["exposure"].any() else b""
        record["former"] = np.where(record["exposure"] > 0, record["baseline"], nan)
        record["first_usage"] = nan
        for name in AVERAGED:
            record[name] = 0
    if at != clock.installed or retired or event.kind != "installed":
        record["life"] = digest(int(record["life"][0]), undo.latest)
    clock.installed, clock.assumed = at, 0.0
    clock.start_time = float(np.fmax(clock.start_time, event.time))
    clock.announce(event.meter, rules)
    record["clock"], record["retired"] = row_of(clock), ending
    return "applied"


def _again(clock: Clock, record: Array, event: Event, rules: Rules) -> Verdict:
    """The same job, entered again. After a `failed` at the old meter, an `installed` may name the new one."""
    if event.time >= clock.start_time and event.meter < min(clock.start_meter, rules.near_zero):
        clock.announce(event.meter, rules)
    clock.start_time = float(np.fmax(clock.start_time, event.time))
    record["clock"] = row_of(clock)
    return "repeated"


def _wake(clock: Clock, record: Array, at: float, time: float, now: float) -> None:
    """A machine was neither silent nor ageing while it was retired."""
    record["offline"] = False
    if not isnan(now) and not isnan(record["seen"][0]):
        record["seen"] = now
        if isnan(clock.meter) and time > clock.time:  # the timer counts on from `seen`
            clock.usage, clock.time = at, time


def retract(
    record: Array, undo: Undo, event: Event, layout: Layout, unpack: Callable[[bytes], Array]
) -> Verdict:
    """Take back the latest event, as if it had never been sent."""
    if undo.latest is None or not undo.life or not _names(event, undo.latest):
        if any(_names(event, mark) for mark in undo.retracted):
            return "repeated"
        raise Refused("only a part's latest event can be taken back, and this names another time or meter")
    clock = Clock(*record["clock"][0].tolist())
    installed, assumed, start_time, start_meter, meter, first_usage = undo.life
    if isnan(meter) and not isnan(clock.meter):  # the meter was first read after the mistake
        installed = clock.offset + (0.0 if isnan(start_meter) else start_meter)
    if undo.record and clock.usage - clock.installed <= layout.baseline:
        _rejoin(record, unpack(undo.record), layout)
    elif not np.isnan(record["former"]).all():
        _rejoin(record, _sketch(record, clock.installed - first_usage), layout)
    record["first_usage"] = np.fmin(record["first_usage"], first_usage)
    clock.installed, clock.assumed = installed, assumed
    clock.start_time, clock.start_meter, clock.suspect = start_time, start_meter, nan
    # A new name for the life: its alerts were announced as resolved, so they must fire under new ids.
    record["life"] = digest(int(record["life"][0]), "retracted")
    undo.retracted = [*undo.retracted, undo.latest][-_RETRACTIONS:]
    undo.latest = undo.earlier.pop() if undo.earlier else None
    record["clock"], record["retired"] = row_of(clock), bool(undo.latest and undo.latest[0] == "retired")
    undo.life, undo.record = (), b""
    return "applied"


def _sketch(record: Array, span: float) -> Array:
    """The earlier half of a life, from its baseline and the level at which the later half began."""
    earlier, known = record.copy(), ~np.isnan(record["former"])
    earlier["baseline"], earlier["exposure"] = np.nan_to_num(record["former"]), known * span
    earlier["averages"] = np.where(record["exposure"] > 0, record["baseline"], earlier["baseline"])[:, None]
    earlier["averages"][:, 0] = (earlier["averages"][:, 0] + earlier["baseline"]) / 2
    return earlier


def _rejoin(record: Array, earlier: Array, layout: Layout) -> None:
    """Averages are weighted sums, so the two halves of a life add up to the whole."""
    old, new = earlier["exposure"][0], record["exposure"][0]
    scales = np.array(layout.scales)[:, None]
    old_weight = np.vstack((old, -np.expm1(-old / scales) * np.exp(-new / scales)))
    new_weight = np.vstack((new, -np.expm1(-new / scales)))
    total = earlier["averages"][0] * old_weight + record["averages"][0] * new_weight
    record["averages"] = total / np.maximum(old_weight + new_weight, 1e-300)
    record["baseline"] = np.where(old < layout.baseline, record["averages"][0, 0], earlier["baseline"][0])
    record["exposure"] = old + new

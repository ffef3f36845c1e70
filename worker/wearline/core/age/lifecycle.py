"""Lifecycle events on one part. Each enters the log exactly once, however late or often it comes."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isclose, isnan, nan
from typing import Literal

import numpy as np

from wearline.core.age.log import RECENT, Entry, Log, Undo
from wearline.core.age.machine import Machine
from wearline.core.age.meter import WEEK, AgeRules
from wearline.core.age.placing import SLACK, place
from wearline.core.age.usage import running_time_at
from wearline.core.arrays import Array
from wearline.core.events import Event
from wearline.core.layout import Layout
from wearline.core.normal.record import learn_afresh
from wearline.core.packing import pack
from wearline.core.signals.rejoining import rejoin, sketch
from wearline.core.state import AVERAGED, digest

Verdict = Literal[
    "applied",
    "entered",  # it is new to the log, but the part has had a later event
    "repeated",  # the log already tells of it, or of the same job
    "taken back",  # it was retracted before
]


class Refused(Exception):
    """An event or reading that cannot be applied, with the reason."""


@dataclass(frozen=True)
class Part:
    """One part, for changing in place."""

    record: Array  # an array of one
    log: Log
    machine: Machine
    layout: Layout
    rules: AgeRules

    def start_of(self, entry: Entry) -> float:
        """The part's position at an entry."""
        return entry.position if self.machine.meter.is_read else entry.usage

    def age_at(self, entry: Entry) -> float:
        """In the life that was under way just before the entry."""
        others = [other for other in self.log.entries[-RECENT:] if other is not entry]
        before = next((other for other in reversed(others) if not _precedes(self, entry, other)), None)
        return max(self.start_of(entry) - (self.start_of(before) if before else 0.0), 0.0)

    def follow_log(self) -> None:
        """Make the record agree with the latest entry."""
        record, latest = self.record, self.log.latest
        record["installed"] = self.start_of(latest) if latest else 0.0
        record["assumed"] = latest is None or latest.doubted
        record["retired"] = latest is not None and latest.kind == "retired"
        dated = (entry.time for entry in reversed(self.log.entries) if not isnan(entry.time))
        record["start_time"] = next(dated, nan)


def adopt(part: Part) -> None:
    """Give a new record the age that its machine's meter and log already tell."""
    meter, latest = part.machine.meter, part.log.latest
    if meter.is_read:
        part.record["metered"], part.record["position"] = True, meter.position
    if latest is not None:
        latest.usage, part.record["time"] = 0.0, latest.time
        part.follow_log()


def apply_event(part: Part, event: Event, now: float) -> Verdict:
    """Begin a life or retire the part. `now` is the time of receipt, or NaN for history."""
    log, entry = part.log, Entry.of(event)
    if known := log.find(event):
        known.attributes |= entry.attributes
        return "taken back" if any(known is one for one in log.retracted) else "repeated"
    _locate(part, entry, now)
    index = len(log.entries)
    while index and _precedes(part, entry, log.entries[index - 1]):
        index -= 1
    before = log.entries[index - 1] if index else None
    out_of_service = before is not None and before.kind == "retired"
    if out_of_service and entry.kind == "retired":
        return "repeated"
    if out_of_service and entry.kind != "installed":
        raise Refused("the machine is retired; send `installed` to bring it back")
    if index < len(log.entries):
        if entry.kind == "retired" and log.entries[index].kind != "installed":
            raise Refused("the part has been renewed since")
        log.entries.insert(index, entry)
        return "entered"

    meter = part.machine.meter
    if entry.kind == "installed" and event.component is None and entry.time > meter.stamp + WEEK:
        meter.stand_until(entry.time)  # a machine that is installed was not in service
    if meter.is_read and not entry.time + SLACK < meter.stamp:
        meter.announce(entry.time, entry.meter, part.machine.rules)
    renews = before is not None and not out_of_service and entry.kind != "retired"
    entry.same_job = before is not None and renews and _is_same_job(part, entry, before)
    if out_of_service:
        _return_to_service(part, entry, now)
    if not entry.same_job:
        _end_life(part, entry, out_of_service)
    entry.life = int(part.record["life"][0])
    log.append(entry)
    part.follow_log()
    return "repeated" if entry.same_job else "applied"


def inspect(part: Part, event: Event, now: float) -> Verdict:
    """Enter an inspection. It is `applied` if it is of the part that is now in service."""
    log, entry = part.log, Entry.of(event)
    if known := log.find(event):
        return "taken back" if any(known is one for one in log.retracted) else "repeated"
    _locate(part, entry, now)
    log.inspections = [*log.inspections, entry][-RECENT:]
    return "entered" if log.latest and _precedes(part, entry, log.latest) else "applied"


def _locate(part: Part, entry: Entry, now: float) -> None:
    """Place an entry on the machine's meter, and on the part's running time."""
    meter, record = part.machine.meter, part.record
    entry.received_stamp, entry.received_position = meter.stamp, meter.position
    place(entry, part.log, meter, part.machine.rules)
    time = entry.time
    if isnan(record["time"][0]) and not meter.is_read:
        record["time"] = time  # running time counts from the first that is heard of a part
    if isnan(time):  # it happened when it was received, at the age that the timer has reached
        seen = float(np.fmax(record["seen"][0], -np.inf))
        time = now if np.isinf(seen) else float(record["time"][0]) + now - seen
    earlier = part.log.dated_before(entry)
    entry.usage = running_time_at(record, time, earlier, part.rules)
    if earlier is not None and entry.usage < earlier.usage:
        entry.usage = earlier.usage


def _precedes(part: Part, entry: Entry, other: Entry) -> bool:
    if not isnan(entry.time + other.time):
        return entry.time < other.time
    if not isnan(entry.position + other.position):
        return entry.position < other.position
    return not isnan(entry.time) and entry.usage < other.usage


def _is_same_job(part: Part, entry: Entry, before: Entry) -> bool:
    """Whether no time, or no usage, lies between two renewals."""
    if entry.time == before.time:
        return True
    if entry.meter > 0 and entry.meter == before.meter:
        return not isnan(entry.position) and entry.position == before.position
    return entry.final and entry.position == before.position


def _return_to_service(part: Part, entry: Entry, now: float) -> None:
    """A machine was neither silent nor ageing while it was retired."""
    record = part.record
    record["offline"] = False
    if not isnan(now) and not isnan(record["seen"][0]):
        record["seen"] = now
        if not part.machine.meter.is_read and entry.time > record["time"][0]:  # the timer counts from `seen`
            record["usage"] = record["position"] = entry.usage
            record["time"] = entry.time


def _end_life(part: Part, entry: Entry, out_of_service: bool) -> None:
    """Put the old part's averages aside, and name the new life."""
    record, start = part.record, part.start_of(entry)
    undo = part.log.undo = Undo(float(record["first_usage"][0]))
    age, seen_for = float(record["position"][0]) - start, float(record["usage"][0]) - undo.first_usage
    # An event that comes late may show that every reading so far was of this life.
    all_ours = entry.kind == "installed" if isclose(age, seen_for) else age > seen_for
    if not all_ours and record["exposure"].any():
        undo.record = pack(record)[0]
    record["former"] = nan
    if not all_ours:
        record["former"] = np.where(record["exposure"] > 0, record["baseline"], nan)
        record["first_usage"] = nan
        for name in (*AVERAGED, "familiar", "filling", "limit_since"):
            record[name] = 0
        learn_afresh(record)
    only_confirms = entry.kind == "installed" and start == record["installed"][0] and not out_of_service
    if part.log.entries or not only_confirms:
        record["life"] = digest(int(record["life"][0]), entry.kind, entry.time, entry.meter)


def retract(part: Part, event: Event, unpack: Callable[[bytes], Array]) -> Verdict:
    """Take back the latest event, as if it had never been sent. `unpack` reads a stored record."""
    log, record, undo = part.log, part.record, part.log.undo
    if log.inspections and log.inspections[-1].is_at(event.time, event.meter):
        log.retracted.append(log.inspections.pop())
        record["excused"] = 0
        return "applied"
    if undo is None or log.latest is None or not log.latest.is_at(event.time, event.meter):
        if any(entry.is_at(event.time, event.meter) for entry in log.retracted):
            return "repeated"
        raise Refused("only a part's latest event can be taken back, and this names another time or meter")
    while log.retract().same_job:
        pass
    age = float(record["position"][0] - record["installed"][0])
    if undo.record and age <= part.layout.baseline:
        rejoin(record, unpack(undo.record), part.layout)
    elif not np.isnan(record["former"]).all():
        span = float(record["usage"][0]) - max(age, 0.0) - undo.first_usage
        rejoin(record, sketch(record, span), part.layout)
    record["familiar"] |= ~np.isnan(record["level"])
    record["first_usage"] = np.fmin(record["first_usage"], undo.first_usage)
    # A new id for the life: its alerts were announced as resolved, so they must fire under new ids.
    record["life"] = digest(int(record["life"][0]), "retracted")
    log.undo = None
    if (candidate := part.machine.meter.candidate) and candidate.announced:
        part.machine.meter.candidate = None
    part.follow_log()
    return "applied"

"""Events on a machine: which of its parts each is about, and what follows from it."""

import difflib
from dataclasses import replace
from itertools import islice
from math import isnan

import numpy as np

from wearline.core.age import lifecycle, timer
from wearline.core.age.lifecycle import Refused, Verdict
from wearline.core.age.log import Entry
from wearline.core.age.machine import WHOLE
from wearline.core.alerts import Acknowledgement, acknowledge
from wearline.core.events import MAIN, MAX_ATTRIBUTES, RENEWALS, Event
from wearline.core.fleet import Fleet, Place
from wearline.core.forecast.figures import rfc3339
from wearline.core.judging import close_after_inspection
from wearline.core.layout import NO_MODEL
from wearline.core.outcome import Outcome, Recorded
from wearline.core.packing import unpack

_SUGGEST_AMONG = 5000  # machines
_MOST_PARTS = 32  # of a machine that has no model
_SUGGESTIONS = 5  # in one batch, since each takes a while


def record(fleet: Fleet, event: Event, now: float, outcome: Outcome) -> bool:
    """Apply an event, and mark the parts that it changed for scoring. Returns whether it changed any."""
    name, told = event.machine, Entry.of(event).attributes
    is_new = name not in fleet.machines
    if is_new:
        _admit(fleet, event, now, outcome)
    if event.kind == "acknowledged":
        return _acknowledge(fleet, event, now, outcome)
    _add_part_without_model(fleet, event)
    places = _named(event, fleet.places(name))
    components = [parts.component.name for parts, _ in places]
    attributes = [fleet.attributes(name, component) for component in components]
    if any(len({**known, **told}) > MAX_ATTRIBUTES for known in attributes):
        raise Refused(f"a part may have at most {MAX_ATTRIBUTES} attributes")

    entered = len(outcome.recorded)
    changed = _apply_to_each(fleet, places, event, now, outcome)
    if event.component is None and event.kind not in RENEWALS:
        _tell_whole_machine(fleet, event, components[0])
    fleet.changed_logs.add(name)
    fleet.machines[name].note_waiting()
    described = attributes != [fleet.attributes(name, component) for component in components]
    if described:
        fleet.settle(name, (event.time, event.meter))
    if fleet.choose_lead(name) or is_new or described:
        changed = fleet.places(name)
    for parts, row in changed:
        timer.mark(parts, np.array([row]), now)
    return bool(changed) or len(outcome.recorded) > entered


def _admit(fleet: Fleet, event: Event, now: float, outcome: Outcome) -> None:
    """Add a machine that is first heard of in an event. A refused event adds none."""
    if event.kind in ("online", "offline", "retracted", "acknowledged"):
        raise Refused("the machine is unknown")
    # A history names its machines by their events. Live, a mistyped name must not pass for the real machine.
    if event.kind not in ("installed", "described") and not isnan(now) and event.machine not in fleet.listed:
        hint = _nearest(fleet, event.machine) if len(outcome.rejections) < _SUGGESTIONS else ""
        raise Refused(
            f"the worker knows no machine {event.machine!r}.{hint} To add a machine, record `installed`"
        )
    told = Entry.of(event).attributes
    if (served := list(fleet.route(event.machine, told))) and not _is_open_to_any(fleet):
        _components_named(event, served)
    fleet.admit(event.machine, (event.time, event.meter), told)
    for parts, row in fleet.places(event.machine):
        parts.touched[row] = now


def _acknowledge(fleet: Fleet, event: Event, now: float, outcome: Outcome) -> bool:
    for parts, row in fleet.places(event.machine):
        for alert in fleet.alerts.get(parts.keys[row], {}).values():
            if alert.id == event.alert:
                time = rfc3339(now if isnan(event.time) else event.time) or ""
                taken = acknowledge(alert, Acknowledgement(event.by or "", event.note or "", time))
                if taken is not alert:
                    parts.open_alert(row, taken)
                    outcome.alerts.append(taken)
                return taken is not alert
    raise Refused(f"{event.machine!r} has no open alert with the id {event.alert!r}")


def _add_part_without_model(fleet: Fleet, event: Event) -> None:
    """Until there is a model, nothing says which components a machine has, so its events may name any."""
    places = fleet.places(event.machine)
    names = {parts.component.name.casefold() for parts, _ in places}
    is_new = event.component is not None and event.component.casefold() not in names
    if event.component and is_new and _is_open_to_any(fleet) and len(places) < _MOST_PARTS:
        fleet.add_part(event.machine, event.component, NO_MODEL)


def _is_open_to_any(fleet: Fleet) -> bool:
    return all(component.model.layout.provisional for component in fleet.components)


def _nearest(fleet: Fleet, machine: str) -> str:
    names = {name.casefold(): name for name in islice(fleet.machines, _SUGGEST_AMONG)}
    close = difflib.get_close_matches(machine.casefold(), names, 1)
    return f" Did you mean {names[close[0]]!r}?" if close else ""


def _named(event: Event, places: list[Place]) -> list[Place]:
    """The parts that an event is about. One that has lost its model still follows its events."""
    serving = [place for place in places if place[0].serving]
    if event.component is None and event.kind in RENEWALS:
        places = serving or places
    named = _components_named(event, [parts.component.name for parts, _ in places])
    return [place for place in places if place[0].component.name in named]


def _components_named(event: Event, components: list[str]) -> list[str]:
    names = ", ".join(components)
    if event.component is None:
        if event.kind not in RENEWALS or len(components) == 1:
            return components
        if MAIN not in components:
            raise Refused(f"it must name a component: {names}")
        return [MAIN]
    found = [name for name in components if name.casefold() == event.component.casefold()]
    if not found:
        raise Refused(f"no model serves the component {event.component!r}; this machine has {names}")
    return found


def _apply_to_each(
    fleet: Fleet, places: list[Place], event: Event, now: float, outcome: Outcome
) -> list[Place]:
    """Returns the parts that changed. The event is refused only if all of them refuse it."""
    changed, refusals = [], []
    for parts, row in places:
        try:
            if _apply(fleet, (parts, row), event, now, outcome) == "applied":
                changed.append((parts, row))
            parts.dirty.append(np.array([row]))
        except Refused as refusal:
            refusals.append(refusal)
    if len(refusals) == len(places):
        raise refusals[0]
    return changed


def _apply(fleet: Fleet, place: Place, event: Event, now: float, outcome: Outcome) -> Verdict:
    parts, row = place
    part = fleet.part(parts, row)
    if event.kind in ("described", "online", "offline"):
        part.log.describe(Entry.of(event))
        return "repeated" if event.kind == "described" else _set_session(part, online=event.kind == "online")
    if event.kind == "retracted":
        verdict = lifecycle.retract(
            part, event, lambda blob: unpack([blob], fleet.layouts, parts.layout, True)
        )
    elif event.kind == "inspected":
        verdict = lifecycle.inspect(part, event, now)
    else:
        verdict = lifecycle.apply_event(part, event, now)
    outcome.taken_back += verdict == "taken back"
    if verdict in ("applied", "entered"):
        entry = part.log.retracted[-1] if event.kind == "retracted" else part.log.find(event)
        assert entry is not None
        position, age = part.start_of(entry), part.age_at(entry)
        outcome.recorded.append(
            Recorded(event, parts.component.name, position, age, parts.component.model.forecasts)
        )
    if verdict == "applied" and event.kind == "inspected":
        outcome.alerts += close_after_inspection(parts, row, event.time)
        return verdict
    if not isnan(now):  # a history is cut into lives, so it keeps them all
        part.log.trim()
    if verdict == "applied":
        parts.touched[row] = now  # the timer waits, as the readings that follow may be as old
        outcome.observed_failures[parts.component.name] += event.kind == "failed"
        if part.log.undo and part.log.undo.record:
            parts.undoable.add(row)
    return verdict


def _set_session(part: lifecycle.Part, online: bool) -> Verdict:
    before = bool(part.record["steady"][0]), bool(part.record["offline"][0])
    part.record["steady"], part.record["offline"] = online, not online
    return "repeated" if before == (online, not online) else "applied"


def _tell_whole_machine(fleet: Fleet, event: Event, witness: str) -> None:
    """Keep the latest word on the machine itself, from which a part that is added later takes its start."""
    machine = fleet.machines[event.machine]
    whole, latest = machine.log(WHOLE), machine.log(witness).latest
    if event.kind == "retracted":
        if whole.latest and whole.latest.is_at(event.time, event.meter):
            whole.retract()
    elif event.kind not in ("installed", "retired"):
        whole.describe(Entry.of(event))
    elif latest and latest is machine.log(witness).find(event) and not whole.find(event):
        whole.append(replace(latest))
        whole.trim()

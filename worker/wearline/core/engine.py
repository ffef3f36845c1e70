"""The one engine: state and a batch in; state, forecasts and alert changes out.

The worker, `replay`, `backfill` and `backtest` all call `Engine.step`. Results do not depend on where batches
are cut.
"""

from collections import defaultdict
from math import nan

import numpy as np

from wearline.core.age import lifecycle as lives
from wearline.core.age import timer
from wearline.core.age.lifecycle import Notes, Refused, Undo
from wearline.core.arrays import Indices
from wearline.core.events import MAIN, MAX_ATTRIBUTES, Batch, Event
from wearline.core.fleet import Fleet, Place
from wearline.core.outcome import Outcome, Rejection
from wearline.core.packing import unpack
from wearline.core.runs import Runs
from wearline.core.scoring import score
from wearline.core.tracker import METER, START_TIME

_DUPLICATE, _REJECTED, _APPLIED = range(3)  # a reading's fate is the best that any of its parts gave it


class Engine:
    def __init__(self, fleet: Fleet, every: bool = False) -> None:
        """With `every`, an outcome has a forecast for each reading and event, not only each part's latest."""
        self.fleet, self._every = fleet, every

    def step(self, batch: Batch, now: float = nan) -> Outcome:
        """`now` is the wall-clock time of receipt, or NaN for history."""
        outcome = Outcome()
        self.update(batch, now, outcome)
        return self.score(outcome)

    def update(self, batch: Batch, now: float, outcome: Outcome) -> None:
        """The first half of a step: it changes state and leaves the moments to score in each table's `pending`."""
        for chosen, events in _phases(batch):
            if len(chosen):
                self._read(batch, chosen, now, outcome)
            for event in events:
                try:
                    applied = self._apply(event, now, outcome)
                    outcome.events["applied" if applied else "duplicate"] += 1
                except Refused as refusal:
                    outcome.events["rejected"] += 1
                    outcome.rejections.append(Rejection(event.machine, f"`{event.kind}` event: {refusal}"))

    def tick(self, now: float, listening_since: float, silent_after: float | None = None) -> Outcome:
        """Age the parts that send nothing and notice silent machines, a bounded number at a time.

        Call it only when input is up to date: a backlog may hold the reading or replacement that is missed.
        """
        for parts in self.fleet.tables:
            timer.wake(parts, now, listening_since, silent_after)
        timer.forget_undo(self.fleet)
        return self.score(Outcome())

    def score(self, outcome: Outcome) -> Outcome:
        """The second half of a step."""
        for parts in self.fleet.tables:
            score(parts, outcome, self._every)
        return outcome

    def _read(self, batch: Batch, chosen: Indices, now: float, outcome: Outcome) -> None:
        fate = np.full(len(batch), _DUPLICATE)
        reasons = self._admit(batch, chosen)
        if reasons:
            fate[np.isin(batch.machine, list(reasons))] = _REJECTED
        for parts in self.fleet.tables:
            rows = np.array([parts.rows.get(machine, -1) for machine in batch.machines])[
                batch.machine[chosen]
            ]
            served = rows >= 0
            if served.any() and (retired := served & (parts.records["retired"][rows] > 0)).any():
                served &= ~retired
                clock, late = parts.records["clock"][rows[retired]], chosen[retired]
                newer = late[
                    ~(batch.time[late] <= clock[:, START_TIME]) & ~(batch.meter[late] <= clock[:, METER])
                ]
                fate[newer] = np.maximum(fate[newer], _REJECTED)
                reasons |= dict.fromkeys(batch.machine[newer].tolist(), "the machine is retired")
            if not served.any():
                continue
            runs = Runs(rows[served])
            records = parts.get(runs.parts)
            tracked = parts.tracker.track(
                records, parts.attributes[runs.parts], runs, batch, chosen[served], now
            )
            parts.put(runs.parts, records)
            moments = tracked.moments
            if tracked.unplaced.any():
                odd = moments.position[tracked.unplaced]
                fate[odd] = np.maximum(fate[odd], _REJECTED)
                reasons |= dict.fromkeys(
                    batch.machine[odd].tolist(), "the meter leapt by over 100 typical lives"
                )
                parts.dirty.append(np.unique(moments.row[tracked.unplaced]))
            if not tracked.applied.all():
                moments = moments.take(tracked.applied)
            if len(moments):
                parts.pending.append(moments)
                fate[moments.position], parts.touched[moments.row] = _APPLIED, now
            outcome.unusable_values += tracked.unusable
        fate = fate[chosen]
        duplicate, rejected, applied = np.bincount(fate, minlength=3).tolist()
        outcome.readings.update(duplicate=duplicate, rejected=rejected, applied=applied)
        if rejected:
            codes, counts = np.unique(batch.machine[chosen][fate == _REJECTED], return_counts=True)
            for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
                outcome.rejections.append(Rejection(batch.machines[code], reasons[code], count))

    def _admit(self, batch: Batch, chosen: Indices) -> dict[int, str]:
        """Make parts for new machines. Returns why any were refused, by machine code."""
        refused: dict[int, str] = {}
        if not self.fleet.machines.issuperset(batch.machines):
            _, firsts = np.unique(batch.machine[chosen], return_index=True)
            for first in np.sort(chosen[firsts]).tolist():
                code = int(batch.machine[first])
                if batch.machines[code] not in self.fleet.machines:
                    try:
                        self.fleet.settle(
                            batch.machines[code], (float(batch.time[first]), float(batch.meter[first]))
                        )
                    except Refused as refusal:
                        refused[code] = str(refusal)
        return refused

    def _apply(self, event: Event, now: float, outcome: Outcome) -> bool:
        fleet, machine = self.fleet, event.machine
        new = machine not in fleet.machines
        if new:
            self._add(event, now)
        notes = fleet.notes.setdefault(machine, Notes())
        verdicts = self._verdicts(event, notes, now, outcome)
        changed = [place for place, verdict in verdicts.items() if verdict == "applied"]
        for parts, row in verdicts:
            parts.dirty.append(np.array([row]))
        fleet.noted.add(machine)

        # An event from before the current life only fills in what is not known.
        old = "superseded" in verdicts.values()
        told = {**event.attributes, **notes.attributes} if old else {**notes.attributes, **event.attributes}
        if told != notes.attributes and len(told) <= MAX_ATTRIBUTES:
            notes.attributes = told
            if any(parts.component.where for parts in fleet.tables):
                self.score(outcome)  # the part may move to another table, and its alert state with it
            fleet.settle(machine, (event.time, event.meter))
            new = True
        if fleet.choose_lead(machine) or new:
            changed = fleet.places(machine)
        for parts, row in changed:
            timer.mark(parts, np.array([row]), now)
        return bool(changed)

    def _add(self, event: Event, now: float) -> None:
        """Make the parts of a machine that is first heard of in an event. A refused event adds none."""
        fleet, machine = self.fleet, event.machine
        if event.kind in ("online", "offline", "retracted"):
            raise Refused("the machine is unknown")
        fleet.check_room(machine)
        fleet.notes[machine] = Notes(dict(event.attributes))
        try:
            if served := list(fleet.route(machine)):
                _named(event, served)
            fleet.settle(machine, (event.time, event.meter))
        except Refused:
            del fleet.notes[machine]
            raise
        fleet.noted.add(machine)
        for parts, row in fleet.places(machine):
            parts.touched[row] = now

    def _verdicts(
        self, event: Event, notes: Notes, now: float, outcome: Outcome
    ) -> dict[Place, lives.Verdict]:
        """Apply an event to each part that it is about. It is refused only if all of them refuse it."""
        places = self.fleet.places(event.machine)
        named = _named(event, [parts.component.name for parts, _ in places])
        verdicts, refusals = {}, []
        for place in places:
            if place[0].component.name in named:
                try:
                    verdicts[place] = self._apply_to(place, event, notes, now, outcome)
                except Refused as refusal:
                    refusals.append(refusal)
        if not verdicts:
            raise refusals[0]
        return verdicts

    def _apply_to(
        self, place: Place, event: Event, notes: Notes, now: float, outcome: Outcome
    ) -> lives.Verdict:
        parts, row = place
        record = parts.records[row : row + 1]
        if event.kind == "described":
            return "repeated"
        if event.kind in ("online", "offline"):
            online, was = event.kind == "online", (bool(record["steady"][0]), bool(record["offline"][0]))
            record["steady"], record["offline"] = online, not online
            return "repeated" if was == (online, not online) else "applied"
        undo = notes.undo.setdefault(parts.component.name, Undo())
        if event.kind == "retracted":
            layout = parts.layout
            return lives.retract(
                record, undo, event, layout, lambda x: unpack([x], self.fleet.layouts, layout, True)
            )
        verdict = lives.apply_event(record, undo, event, parts.tracker.rules, now)
        if verdict == "applied":
            parts.touched[row] = now  # the timer waits, as the readings that follow may be as old
            outcome.observed_failures[parts.component.name] += event.kind == "failed"
            if undo.record:
                parts.undoable.add(row)
        return verdict


def _named(event: Event, components: list[str]) -> list[str]:
    """Which of a machine's components an event is about."""
    names = ", ".join(components)
    if event.component is None:
        if event.kind not in ("replaced", "failed") or len(components) == 1:
            return components
        if MAIN not in components:
            raise Refused(f"it must name a component: {names}")
        return [MAIN]
    found = [name for name in components if name.casefold() == event.component.casefold()]
    if not found:
        raise Refused(f"no model serves the component {event.component!r}; this machine has {names}")
    return found


def _phases(batch: Batch) -> list[tuple[Indices, list[Event]]]:
    """Cut a batch so that each machine's readings and events keep their order: readings, then one event each."""
    if not batch.events:
        return [(np.arange(len(batch)), [])]
    by_machine: dict[str, list[int]] = defaultdict(list)
    events: list[list[Event]] = [[]]
    for place, event in batch.events:
        phase = len(by_machine[event.machine])
        events[phase].append(event)
        if phase + 1 == len(events):
            events.append([])
        by_machine[event.machine].append(place)
    # A reading's phase is the number of its machine's events before it.
    width = len(batch) + 1
    marks = [code * width + p for code, name in enumerate(batch.machines) for p in by_machine.get(name, ())]
    starts = batch.machine * width
    phases = np.searchsorted(marks, starts + np.arange(len(batch)), side="right") - np.searchsorted(
        marks, starts
    )
    order = np.argsort(phases, kind="stable")
    cuts = np.searchsorted(phases[order], np.arange(1, len(events)))
    return list(zip(np.split(order, cuts), events, strict=True))

"""The one engine: state and a batch in; state, forecasts and alert changes out.

The worker, `replay`, `backfill`, `backtest`, `lifetimes` and training all run it. Its results do not depend on where
batches are cut.
"""

from collections import defaultdict
from dataclasses import replace
from math import nan

import numpy as np

from wearline.core.age import gaps, timer
from wearline.core.age.lifecycle import Refused
from wearline.core.age.metering import Metered, read_meters
from wearline.core.age.receipt import takes_its_time
from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.events import Batch, Event
from wearline.core.fleet import UNSERVED, Fleet
from wearline.core.moments import Moments
from wearline.core.outcome import Outcome, Rejection, Taken
from wearline.core.parts import Parts
from wearline.core.recording import record
from wearline.core.runs import Runs
from wearline.core.scoring import score
from wearline.core.tracker import Tracked

_UNPLACED = "its meter leapt, and it has no time to place it by"
_DUPLICATE, _REJECTED, _APPLIED = range(3)  # a reading's fate is the best that any of its parts gave it


class Engine:
    """Changes a fleet. It has no state of its own, no I/O and no clock."""

    def __init__(self, fleet: Fleet, every: bool = False) -> None:
        """With `every`, an outcome has a forecast for each reading and event, not only each part's latest."""
        self.fleet, self._every = fleet, every
        self._scoring = any(
            c.model.forecasts or c.model.checksum or c.model.layout.provisional for c in fleet.components
        )

    def step(self, batch: Batch, now: float = nan) -> Outcome:
        """`now` is the wall-clock time of receipt, or NaN for history."""
        outcome = Outcome()
        self.update(batch, now, outcome)
        return self.score(outcome)

    def update(self, batch: Batch, now: float, outcome: Outcome) -> None:
        """The first half of a step: it changes state and leaves the moments to score in each table's `pending`."""
        for machine, reason in batch.rejected.items():
            self._note_rejected(machine, reason, now)
        for readings, events in _phases(batch):
            if len(readings):
                self._read(batch, readings, now, outcome)
            for event in events:
                self._record(event, now, outcome)

    def score(self, outcome: Outcome) -> Outcome:
        """The second half of a step."""
        for parts in self.fleet.tables:
            score(parts, outcome, self._every)
        return outcome

    def tick(self, now: float, listening_since: float, silent_after: float | None = None) -> Outcome:
        """Age the parts that send nothing and notice silent machines, a bounded number at a time.

        Call it only when input is up to date: a backlog may hold the reading or replacement that is missed.
        """
        timer.silence_unheard(self.fleet, now)
        for parts in self.fleet.tables:
            if parts.serving:
                timer.wake(parts, now, listening_since, silent_after)
        timer.forget_undo(self.fleet)
        return self.score(Outcome())

    def resolve_unserved(self) -> Outcome:
        """After a load: drop the forecasts and resolve the alerts of the parts that have lost their model."""
        for parts in self.fleet.tables:
            if not parts.serving and parts.rows:
                parts.mark(np.fromiter(parts.rows.values(), np.intp))
        return self.score(Outcome())

    def _note_rejected(self, machine: str, reason: str, now: float) -> None:
        self.fleet.unheard.note(machine, reason, now)
        for parts, row in self.fleet.places(machine):
            if not parts.records["rejected"][row]:
                parts.records["rejected"][row] = True
                timer.mark(parts, np.array([row]), now)

    def _record(self, event: Event, now: float, outcome: Outcome) -> None:
        # What is pending is scored first if the event acts on open alerts, or may move a part to another table.
        may_move = (event.attributes or event.kind == "retracted") and any(
            c.where for c in self.fleet.components
        )
        if (may_move or event.kind in ("inspected", "acknowledged")) and self._scoring:
            self.score(outcome)
        try:
            outcome.events["applied" if record(self.fleet, event, now, outcome) else "duplicate"] += 1
        except Refused as refusal:
            outcome.events["rejected"] += 1
            outcome.rejections.append(Rejection(event.machine, f"`{event.kind}` event: {refusal}"))

    def _read(self, batch: Batch, readings: Indices, now: float, outcome: Outcome) -> None:
        """Admit new machines, advance each machine's meter, then update each of its parts."""
        fates = _Fates(batch)
        self._admit(batch, readings, fates)
        rows = {parts: self._rows_in_service(parts, batch, readings, fates) for parts in self.fleet.tables}
        meter_rows = np.full(len(readings), -1)  # of the machines that have a part with a model
        for parts, found in rows.items():
            if parts.serving:
                meter_rows[found >= 0] = parts.meter_rows[found[found >= 0]]
        if not np.isnan(now) and np.isnan(batch.time[readings]).any():
            batch = self._with_receipt_times(batch, readings, rows, now)
        served, fleet = meter_rows >= 0, self.fleet
        if served.any():
            running, runs = self._running(batch, readings, rows), Runs(meter_rows[served])
            meters = read_meters(fleet.meters, fleet.machines, batch, readings[served], runs, running, now)
        for parts, found in rows.items():
            if (ours := served & (found >= 0)).any():
                for runs, chosen in _stages(parts, batch, found[ours], readings[ours]):
                    self._track(parts, runs, batch, chosen, meters, now, fates, outcome)
            if not parts.serving:
                fates.reject(readings[~served & (found >= 0)], UNSERVED)
        fates.count(readings, outcome)

    def _admit(self, batch: Batch, readings: Indices, fates: "_Fates") -> None:
        machines = self.fleet.machines
        if all(map(machines.__contains__, batch.machines)):
            return
        _, firsts = np.unique(batch.machine[readings], return_index=True)
        for first in np.sort(readings[firsts]).tolist():
            code = int(batch.machine[first])
            if batch.machines[code] not in machines:
                try:
                    self.fleet.admit(
                        batch.machines[code], (float(batch.time[first]), float(batch.meter[first]))
                    )
                except Refused as refusal:
                    fates.reject(readings[batch.machine[readings] == code], str(refusal))

    def _rows_in_service(self, parts: Parts, batch: Batch, readings: Indices, fates: "_Fates") -> Indices:
        """Each reading's row in a table, or -1. A retired part rejects those from after its retirement."""
        rows = np.array([parts.rows.get(machine, -1) for machine in batch.machines])[batch.machine[readings]]
        if len(parts) and (retired := (rows >= 0) & (parts.records["retired"][rows] > 0)).any():
            late = readings[retired]
            value = [self.fleet.machines[batch.machines[code]].meter.value for code in batch.machine[late]]
            old = batch.time[late] <= parts.records["start_time"][rows[retired]]
            old |= batch.meter[late] <= np.array(value)
            fates.reject(late[~old], "the machine is retired")
            rows[retired] = -1
        return rows

    def _with_receipt_times(
        self, batch: Batch, readings: Indices, rows: dict[Parts, Indices], now: float
    ) -> Batch:
        """A batch has one time of receipt, so only each machine's first reading can take it."""
        _, first = np.unique(batch.machine[readings], return_index=True)
        first = first[np.isnan(batch.time[readings[first]])]
        time, meters = batch.time.copy(), self.fleet.meters
        for parts, found in rows.items():
            if parts.serving and len(ours := first[found[first] >= 0]):
                row, untimed = found[ours], readings[ours]
                records, meter_rows, value = parts.get(row), parts.meter_rows[row], batch.meter[untimed]
                stamped = takes_its_time(records, meters, meter_rows, value, parts.tracker.rules, now)
                time[untimed[stamped]] = now
        return replace(batch, time=time)

    def _running(self, batch: Batch, readings: Indices, rows: dict[Parts, Indices]) -> Floats:
        """For each reading, 1 if any of its parts takes the machine to be running, else 0, or NaN if none can tell."""
        running = np.full(len(batch), nan)
        for parts, found in rows.items():
            if parts.layout.running:
                ours = readings[found >= 0]
                running[ours] = np.fmax(running[ours], parts.tracker.running(batch)[ours])
        return running

    def _track(
        self,
        parts: Parts,
        runs: Runs,
        batch: Batch,
        readings: Indices,
        meters: Metered,
        now: float,
        fates: "_Fates",
        outcome: Outcome,
    ) -> None:
        records = parts.get(runs.parts)
        tracked = parts.tracker.track(
            records, parts.attributes[runs.parts], runs, batch, readings, meters, now
        )
        parts.put(runs.parts, records)
        moments, new = tracked.moments, tracked.applied | tracked.late
        fates.reject(moments.position[tracked.unplaced], _UNPLACED)
        if new.any():
            parts.touched[moments.row[new]] = now
            is_first_part = fates.apply(moments.position[new])
            first = np.flatnonzero(new)[is_first_part]
            outcome.taken.append(
                Taken(
                    moments.position[first],
                    tracked.taken_at[first],
                    moments.metered[first],
                    moments.running[first],
                )
            )
        if tracked.applied.any():
            parts.pending.append(moments if tracked.applied.all() else moments.take(tracked.applied))
        if tracked.late.any():
            self._revise(parts, np.unique(moments.row[tracked.late]), outcome)
        outcome.unusable_values += tracked.unusable
        _note_unread(parts, batch, moments)
        if not np.isnan(now):
            self._note_unheard(parts, batch, tracked, now)

    def _revise(self, parts: Parts, rows: Indices, outcome: Outcome) -> None:
        """Late readings have changed these parts. An alert that was raised across a long gap is judged again."""
        across = rows[gaps.is_filling_a_long_one(parts.records[rows])]
        if len(across) and self._scoring:
            score(parts, outcome, self._every)
            parts.records["judge"][across] = 0
        parts.mark(rows)

    def _note_unheard(self, parts: Parts, batch: Batch, tracked: Tracked, now: float) -> None:
        unheard, moments = self.fleet.unheard, tracked.moments
        for moment in np.flatnonzero(tracked.unplaced).tolist():
            unheard.note(parts.machines[moments.row[moment]], _UNPLACED, now)
        if tracked.repeated.any():
            lags = now - batch.time[moments.position[tracked.repeated]]
            for row, lag in dict(
                zip(moments.row[tracked.repeated].tolist(), lags.tolist(), strict=True)
            ).items():
                unheard.note(parts.machines[row], "", now, lag)
        if unheard:
            for row in moments.row[tracked.applied].tolist():
                unheard.pop(parts.machines[row], None)


def _stages(parts: Parts, batch: Batch, rows: Indices, readings: Indices) -> list[tuple[Runs, Indices]]:
    """Cut a table's readings after each part's late ones, so that these are in its averages before any newer."""
    runs, stored = Runs(rows), parts.records["time"]
    time = batch.time[readings[runs.order]]
    old = time < runs.accumulate(np.fmax, time.copy(), stored[runs.parts])
    if not old.any():
        return [(runs, readings)]
    resumes = runs.before(old, np.zeros(len(runs.parts), np.bool_)) & ~old
    stage = np.empty(len(rows), np.intp)
    stage[runs.order] = runs.accumulate(np.add, resumes.astype(np.intp), np.zeros(len(runs.parts), np.intp))
    return [(Runs(rows[stage == number]), readings[stage == number]) for number in range(stage.max() + 1)]


def _note_unread(parts: Parts, batch: Batch, moments: Moments) -> None:
    """For the parts that lack a signal, remember what they were sent instead, so that their alert can name it."""
    lacking = np.flatnonzero(moments.faulty.any(axis=1))
    others = (
        [k for k, name in enumerate(batch.signals) if name not in parts.layout.inputs] if len(lacking) else []
    )
    for row, reading in dict(
        zip(moments.row[lacking].tolist(), moments.position[lacking].tolist(), strict=True)
    ).items():
        sent = [batch.signals[k] for k in others if not np.isnan(batch.values[reading, k])]
        parts.unread[row] = [*batch.unread.get(parts.machines[row], ()), *sent][:20]


class _Fates:
    """What became of each reading of a batch."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._fate = batch, np.full(len(batch), _DUPLICATE)
        self._reasons: dict[int, str] = {}  # by machine code

    def apply(self, readings: Indices) -> Mask:
        """Returns which of them no other part had applied."""
        first: Mask = self._fate[readings] != _APPLIED
        self._fate[readings] = _APPLIED
        return first

    def reject(self, readings: Indices, reason: str) -> None:
        if len(readings):
            self._fate[readings] = np.maximum(self._fate[readings], _REJECTED)
            self._reasons |= dict.fromkeys(self._batch.machine[readings].tolist(), reason)

    def count(self, readings: Indices, outcome: Outcome) -> None:
        fate = self._fate[readings]
        duplicate, rejected, applied = np.bincount(fate, minlength=3).tolist()
        outcome.readings.update(duplicate=duplicate, rejected=rejected, applied=applied)
        if rejected:
            codes, counts = np.unique(self._batch.machine[readings][fate == _REJECTED], return_counts=True)
            for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
                outcome.rejections.append(Rejection(self._batch.machines[code], self._reasons[code], count))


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

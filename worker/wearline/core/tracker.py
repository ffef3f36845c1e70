"""Readings into state: the clock, then screening, then the averages. The result is what a model sees."""

from dataclasses import dataclass, fields
from math import nan

import numpy as np

from wearline.core.age.clock import FIELDS, Clock, Rules, advance_plainly, row_of
from wearline.core.age.silence import hear, is_silent
from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.events import Batch
from wearline.core.layout import Layout
from wearline.core.runs import Runs
from wearline.core.signals.averages import Channels, average, hide
from wearline.core.signals.checks import Checks, screen
from wearline.core.signals.spikes import Spikes

USAGE, INSTALLED, TIME, METER = (FIELDS[name] for name in ("usage", "installed", "time", "meter"))
RUNNING, ASSUMED, START_TIME = (FIELDS[name] for name in ("running", "assumed", "start_time"))
_MANY = 24  # fewer clocks are cheaper one by one


@dataclass
class Moments:
    """Parts as they stood after a reading, an event or a timer. One part may appear many times."""

    row: Indices
    position: Indices  # of the reading in its batch; -1 for any other cause
    clock: Floats
    first_usage: Floats
    life: Array
    averages: Floats
    level: Floats  # (n, signals) the latest accepted values
    faulty: Mask  # (n, signals)
    fault: Array  # (n, signals) into FAULTS
    attributes: Floats  # (n, attributes) from tables and events
    checkpoint: Mask  # alerts are judged only here, so skipping other moments changes none
    silent: Mask
    retired: Mask

    def __len__(self) -> int:
        return len(self.row)

    @property
    def age(self) -> Floats:
        return np.maximum(self.clock[:, USAGE] - self.clock[:, INSTALLED], 0)

    @property
    def first_age(self) -> Floats:
        return np.fmin(np.maximum(self.first_usage - self.clock[:, INSTALLED], 0), self.age).astype(
            np.float32
        )

    def take(self, rows: Array) -> "Moments":
        return Moments(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def join(parts: "list[Moments]") -> "Moments":
        if len(parts) == 1:
            return parts[0]
        return Moments(
            *(np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(Moments))
        )


@dataclass(frozen=True)
class Tracked:
    """One entry a reading, in the order of the runs."""

    moments: Moments
    applied: Mask  # brought anything new
    unplaced: Mask  # its meter made no sense and it had no time
    aged: Floats  # the usage that it added
    unusable: int  # new values kept out of the averages


class Tracker:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.rules, self.checks, self.channels = Rules(layout), Checks(layout), Channels(layout)
        self.spikes = Spikes(layout, self.channels.coefficients)
        self.resolution = layout.life / 1000  # a reading is a checkpoint once in this much age, or a second
        self._inputs = layout.inputs
        self._running = layout.inputs.index(layout.running.signal) if layout.running else None

    def track(
        self, records: Array, attributes: Floats, runs: Runs, batch: Batch, chosen: Indices, now: float
    ) -> Tracked:
        """Apply the `chosen` readings of a batch to `records`. Records and attributes are one a run."""
        position = chosen[runs.order]
        time, meter, steady = batch.time[position], batch.meter[position], batch.steady[position]
        values = batch.columns(self._inputs)[position]
        checks, channels = self.checks, self.channels
        start = records["clock"].copy()
        at, clock = self._advance(records, runs, time, meter, values, now)
        usage, before = clock[:, USAGE], runs.before(clock, start)
        first = np.isnan(before[:, TIME]) & np.isnan(before[:, METER])
        aged = np.where(first, 0, usage - before[:, USAGE])
        unplaced = np.isnan(at)
        values = values[:, : len(checks.step)]
        if unplaced.any():
            at, values = np.where(unplaced, usage, at), np.where(unplaced[:, None], np.float32(nan), values)

        running = clock[:, RUNNING] > 0
        screened = screen(records, runs, checks, values, time, at, aged, running, steady)
        applied = screened.fresh.any(axis=1) | (aged > 0) | (time > before[:, TIME])
        applied |= np.isnan(before[:, METER]) & (first | ~np.isnan(meter))
        residuals, terms, usable = channels.residuals(screened)
        age = at - clock[:, INSTALLED]
        trust, residuals, level = self.spikes.weigh(records, runs, residuals, usable, screened, age)

        in_life = (age >= 0) & ~(time < clock[:, START_TIME])  # else a late reading of the part before
        reach = np.minimum(age.astype(np.float32)[:, None] + checks.step, np.float32(channels.baseline))
        span = np.where(np.isinf(screened.span), checks.step, screened.span)
        weight = np.maximum(np.minimum(span, reach), 0) * trust * in_life[:, None]
        channel_values = np.concatenate((residuals[:, channels.sensors], terms), axis=1)
        averages = average(records, runs, channels, channel_values, weight[:, channels.source])
        first_usage = np.where(applied & in_life & running, usage, nan)
        first_usage = runs.accumulate(np.fmin, first_usage, records["first_usage"])
        records["first_usage"] = first_usage[runs.last]

        checkpoint = usage // self.resolution != before[:, USAGE] // self.resolution
        checkpoint |= (
            first | (np.floor(time) > before[:, TIME]) | (clock[:, INSTALLED] != before[:, INSTALLED])
        )
        if now == now:
            # With no time, an idle machine repeats its meter. That averts a silence, but may be a replay and ends none.
            resting = np.isnan(time) & (meter == before[:, METER]) & ~is_silent(records)[runs.run]
            checkpoint |= hear(records, runs, applied | resting, now)
        no = np.zeros(len(at), np.bool_)
        moments = Moments(
            runs.parts[runs.run],
            position,
            clock,
            first_usage,
            records["life"][runs.run],
            self._hide_faulty(averages, screened.faulty),
            level,
            screened.faulty,
            screened.fault,
            attributes[runs.run],
            checkpoint & applied,
            no,
            no,
        )
        unusable = np.count_nonzero(screened.fresh & running[:, None] & (trust == 0))
        return Tracked(moments, applied, unplaced, aged, int(unusable))

    def _advance(
        self, records: Array, runs: Runs, time: Floats, meter: Floats, values: Floats, now: float
    ) -> tuple[Floats, Floats]:
        """Each reading's usage, and the clock after it."""
        running = np.full(len(time), nan)
        if self.layout.running:
            signal = values[:, self._running]
            running = np.where(np.isfinite(signal), signal > self.layout.running.above, nan)
        at, clock = np.empty(len(time)), np.empty((len(time), len(FIELDS)))
        latest, waiting = records["clock"], np.ones(len(time), np.bool_)  # `latest` is updated in place
        alike = np.ones(len(records), np.bool_)  # runs that have had only plain readings
        for rows, count in runs.rounds:
            if count < _MANY:
                break
            plain, after = advance_plainly(
                latest[:count], time[rows], meter[rows], running[rows], now, self.rules
            )
            alike[:count] &= plain
            at[rows], clock[rows], waiting[rows] = after[:, USAGE], after, ~alike[:count]
            np.copyto(latest[:count], after, where=alike[:count, None])

        if waiting.any():
            left = np.flatnonzero(waiting)
            used, run = np.unique(runs.run[left], return_inverse=True)
            clocks, rules, found = [Clock(*row) for row in latest[used].tolist()], self.rules, []
            for k, t, m, r in zip(
                *(x.tolist() for x in (run, time[left], meter[left], running[left])), strict=True
            ):
                found.append((clocks[k].advance(t, m, r, now, rules), *row_of(clocks[k])))
            table = np.array(found)
            at[left], clock[left] = table[:, 0], table[:, 1:]
            records["clock"] = clock[runs.last]
        return at, clock

    def _hide_faulty(self, averages: Floats, faulty: Mask) -> Floats:
        if not faulty.any():
            return averages
        # Without its conditions no sensor can be read.
        unreadable = faulty[:, self.channels.conditions].any(axis=1, keepdims=True)
        return hide(averages, faulty[:, self.channels.source] | unreadable)

    def standing(self, records: Array, attributes: Floats, rows: Indices) -> Moments:
        """The parts as they are now."""
        averages = np.concatenate(
            (records["baseline"][:, None], records["averages"]), axis=1, dtype=np.float32
        )
        faulty = records["absent"] >= self.checks.patience
        return Moments(
            rows,
            np.full(len(rows), -1),
            records["clock"].copy(),
            records["first_usage"].copy(),
            records["life"].copy(),
            self._hide_faulty(hide(averages, records["exposure"] == 0), faulty),
            records["level"].copy(),
            faulty,
            records["fault"].copy(),
            attributes,
            np.ones(len(rows), np.bool_),
            is_silent(records),
            records["retired"] > 0,
        )

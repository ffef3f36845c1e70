"""Readings into a part's state: its age, then the sensor checks, then the averages."""

from dataclasses import dataclass
from math import nan

import numpy as np

from wearline.core.age.metering import Metered
from wearline.core.age.silence import hear, is_silent
from wearline.core.age.usage import Ages, advance, age_rules
from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.events import Batch
from wearline.core.layout import Layout
from wearline.core.moments import Moments
from wearline.core.runs import Runs
from wearline.core.signals.averages import Channels, average, hide
from wearline.core.signals.checks import Checks, Screened, screen
from wearline.core.signals.spikes import Spikes


@dataclass(frozen=True)
class Tracked:
    """One entry a reading, in the order of the runs."""

    moments: Moments
    applied: Mask  # brought anything new
    taken_at: Floats  # the part's position when the reading was taken
    unplaced: Mask  # its meter is in doubt, and it has no time to go by
    unusable: int  # new values kept out of the averages


class Tracker:
    """Keeps the records of one layout up to date. It holds no state of its own."""

    def __init__(self, layout: Layout, component: str) -> None:
        self.layout, self._component = layout, component
        self.rules, self.checks, self.channels = age_rules(layout), Checks(layout), Channels(layout)
        self.spikes = Spikes(layout, self.channels.coefficients)
        self.resolution = layout.life / 1000  # a reading is a checkpoint once in this much age, or a second

    def running(self, batch: Batch) -> Floats:
        """For each reading, 1 if it says that the machine runs, 0 if not, and NaN if it does not say."""
        if self.layout.running is None:
            return np.full(len(batch), nan)
        signal = batch.columns([self.layout.running.signal])[:, 0]
        return np.where(np.isfinite(signal), signal > self.layout.running.above, nan)

    def track(
        self,
        records: Array,
        attributes: Floats,
        runs: Runs,
        batch: Batch,
        chosen: Indices,
        meters: Metered,
        now: float,
    ) -> Tracked:
        """Apply the `chosen` readings of a batch to `records`. Records and attributes are one a run."""
        readings = chosen[runs.order]
        time, values = batch.time[readings], batch.columns(self.layout.names)[readings]
        starts, running = meters.starts.get(self._component, []), self.running(batch)[readings]
        ages = advance(records, runs, readings, time, running, meters, starts, self.rules, self.resolution)
        unplaced = np.isnan(ages.behind)
        values[unplaced] = nan
        behind = np.where(unplaced, 0, ages.behind)

        steady = batch.steady[readings]
        screened = screen(
            records, runs, self.checks, values, time, ages.usage - behind, ages.step, ages.running, steady
        )
        applied = ages.moved | screened.fresh.any(axis=1)
        start_time = records["start_time"][runs.run]
        in_life = (ages.age >= behind) & ~(time < start_time)  # else it is a late reading of the part before
        averages, level, trust = self._average(records, runs, screened, ages.age - behind, in_life)

        checkpoint = ages.checkpoint
        if not np.isnan(now):
            # With no time, an idle machine repeats its meter. That averts a silence, but may be a replay and ends none.
            resting = np.isnan(time) & (ages.behind == 0) & ~is_silent(records)[runs.run]
            checkpoint = checkpoint | hear(records, runs, applied | resting, now)
        as_of, age = np.fmax(ages.time, start_time), np.maximum(ages.age, 0)
        moments = Moments(
            row=runs.parts[runs.run],
            position=readings,
            life=records["life"][runs.run],
            age=age,
            first_age=_first_age(age, ages.usage, _first_usage(records, runs, ages, applied & in_life)),
            time=as_of,
            stamp=np.where(np.isnan(time), np.fmax(as_of, now), as_of),
            pace=ages.pace,
            averages=self._hide_faulty(averages, screened.faulty),
            level=level,
            faulty=screened.faulty,
            fault=screened.fault,
            attributes=attributes[runs.run],
            assumed=ages.assumed,
            metered=ages.metered,
            running=ages.running,
            checkpoint=checkpoint & applied,
            silent=np.zeros(len(readings), np.bool_),
            retired=np.zeros(len(readings), np.bool_),
        )
        unusable = np.count_nonzero(screened.fresh & ages.running[:, None] & (trust == 0))
        return Tracked(moments, applied, ages.position - behind, unplaced, int(unusable))

    def _average(
        self, records: Array, runs: Runs, screened: Screened, age: Floats, in_life: Mask
    ) -> tuple[Floats, Floats, Floats]:
        """Fold the values in. Returns the averages, the levels, and the share of its weight that each value got."""
        checks, channels = self.checks, self.channels
        residuals, terms, usable = channels.residuals(screened)
        trust, residuals, level = self.spikes.weigh(records, runs, residuals, usable, screened, age)
        # A value stands for the usage since the one before it, but not from before this life or for long.
        span = np.where(np.isinf(screened.span), checks.step, screened.span)
        longest = np.minimum(age.astype(np.float32)[:, None] + checks.step, np.float32(channels.baseline))
        weight = np.maximum(np.minimum(span, longest), 0) * trust * in_life[:, None]
        values = np.concatenate((residuals[:, channels.sensors], terms), axis=1)
        return average(records, runs, channels, values, weight[:, channels.source]), level, trust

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
        age = np.maximum(records["position"] - records["installed"], 0)
        as_of = np.fmax(records["time"], records["start_time"])
        metered = records["metered"] > 0
        by_calendar = ~metered & self.rules.always_runs
        return Moments(
            row=rows,
            position=np.full(len(rows), -1),
            life=records["life"].copy(),
            age=age,
            first_age=_first_age(age, records["usage"], records["first_usage"]),
            time=as_of,
            stamp=np.where(np.isnan(records["time"]), np.fmax(as_of, records["seen"]), as_of),
            pace=np.where(by_calendar, self.rules.per_second or nan, records["pace"]),
            averages=self._hide_faulty(hide(averages, records["exposure"] == 0), faulty),
            level=records["level"].copy(),
            faulty=faulty,
            fault=records["fault"].copy(),
            attributes=attributes,
            assumed=records["assumed"] > 0,
            metered=metered,
            running=records["running"] > 0,
            checkpoint=np.ones(len(rows), np.bool_),
            silent=is_silent(records),
            retired=records["retired"] > 0,
        )


def _first_usage(records: Array, runs: Runs, ages: Ages, counts: Mask) -> Floats:
    """For each reading, the usage at which its life was first seen running."""
    seen = np.where(counts & ages.running, ages.usage, nan)
    first = runs.accumulate(np.fmin, seen, records["first_usage"])
    records["first_usage"] = first[runs.last]
    return first


def _first_age(age: Floats, usage: Floats, first_usage: Floats) -> Floats:
    """The age at which a life was first seen. Until it has been, that is its age now."""
    return np.maximum(age - np.fmax(usage - first_usage, 0), 0).astype(np.float32)

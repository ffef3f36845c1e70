"""Readings into a part's state: its age, then the sensor checks, then the averages."""

from dataclasses import dataclass
from functools import partial
from math import nan

import numpy as np

from wearline.core.age.metering import Metered
from wearline.core.age.silence import hear, is_silent
from wearline.core.age.usage import Ages, Readings, Scales, advance, age_rules
from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.events import Batch
from wearline.core.layout import Layout
from wearline.core.moments import Moments
from wearline.core.normal.watching import Watcher
from wearline.core.runs import Runs
from wearline.core.signals.accounting import count_held_back, is_starved
from wearline.core.signals.averages import Channels, average, hide
from wearline.core.signals.checks import Checks, Screened, Timing, screen
from wearline.core.signals.late import LateReadings
from wearline.core.signals.limits import Limits
from wearline.core.signals.spikes import Spikes, Weighed


@dataclass(frozen=True)
class Tracked:
    """One entry a reading, in the order of the runs."""

    moments: Moments
    applied: Mask  # brought anything new
    late: Mask  # was older than the newest, and filled a gap; it has no moment of its own
    repeated: Mask  # was older, and filled none
    taken_at: Floats  # the part's position when the reading was taken
    unplaced: Mask  # its meter is in doubt, and it has no time to go by
    unusable: int  # new values kept out of the averages


class Tracker:
    """Keeps the records of one layout up to date. It holds no state of its own."""

    def __init__(self, layout: Layout, component: str) -> None:
        self.layout, self._component = layout, component
        self.rules, self.channels, self.limits = age_rules(layout), Channels(layout), Limits(layout)
        self.checks = Checks(layout, self.channels.slopes)
        self.spikes = Spikes(layout, self.channels.coefficients)
        self.late = LateReadings(layout, self.checks, self.channels)
        self.watcher = Watcher(layout)
        self.resolution = layout.life / 1000
        self._scales = Scales(self.resolution, step=float(self.checks.step.min(initial=layout.life)))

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
        index = chosen[runs.order]
        time, steady, values = batch.time[index], batch.steady[index], batch.columns(self.layout.names)[index]
        by_sensors = self.checks.show_running and self.layout.running is None
        readings = Readings(
            index=index,
            time=time,
            meter=batch.meter[index],
            running=self.running(batch)[index],
            steady=steady,
            looks_running=partial(self.checks.looks_running, values) if by_sensors else None,
        )
        ages = advance(
            records, runs, readings, meters, meters.starts.get(self._component, []), self.rules, self._scales
        )
        unplaced = np.isnan(ages.behind)
        values[unplaced] = nan
        behind = np.where(unplaced, 0, ages.behind)
        breaches = self.limits.check(
            records, runs, batch.columns(self.limits.names)[index], time, ages.moved, ages.running
        )

        timing = Timing(time, ages.usage - behind, ages.step, ages.running, steady)
        screened = screen(records, runs, self.checks, values, timing)
        applied = ages.moved | screened.fresh.any(axis=1) | breaches.fresh.any(axis=1)
        start_time = records["start_time"][runs.run]
        in_life = (ages.age >= behind) & ~(time < start_time)  # else it is a late reading of the part before
        averages, weighed = self._average(records, runs, screened, ages.age - behind, in_life)
        held_back, holding = count_held_back(
            records, runs, self.checks, screened, weighed.leaping, ages, self.rules.per_second
        )
        faulty = screened.faulty | (
            is_starved(records, runs, self.checks, screened, ages)[:, None] & self.checks.used
        )

        watched = self.watcher.watch(
            records, runs, weighed.level, screened.span, weighed.trust, ages, in_life
        )
        checkpoint = ages.checkpoint | breaches.changed.any(axis=1)
        if not np.isnan(now):
            # With no time, an idle machine repeats its meter. That averts a silence, but may be a replay and ends none.
            resting = np.isnan(time) & (ages.behind == 0) & ~is_silent(records)[runs.run]
            checkpoint |= hear(records, runs, applied | resting, now)
        as_of, age = np.fmax(ages.time, start_time), np.maximum(ages.age, 0)
        no = np.zeros(len(index), np.bool_)
        moments = Moments(
            row=runs.parts[runs.run],
            position=index,
            life=records["life"][runs.run],
            age=age,
            first_age=_first_age(age, ages.usage, _first_usage(records, runs, ages, applied & in_life)),
            time=as_of,
            stamp=np.where(np.isnan(time), np.fmax(as_of, now), as_of),
            pace=ages.pace,
            averages=self._hide_faulty(averages, faulty),
            level=weighed.level,
            value=screened.value,
            held_back=held_back,
            holding=holding,
            familiar=screened.familiar,
            broken=breaches.broken,
            breach=breaches.value,
            meter_fault=ages.meter.fault,
            meter_lasting=ages.meter.lasting,
            meter_figure=ages.meter.figure,
            stood=ages.meter.stood,
            rejected=no,
            faulty=faulty,
            fault=screened.fault,
            changed=watched.changed,
            departure=watched.departure,
            attributes=attributes[runs.run],
            assumed=ages.assumed,
            metered=ages.metered,
            running=ages.running,
            checkpoint=checkpoint & applied,
            silent=no,
            retired=no,
        )
        unusable = np.count_nonzero(screened.fresh & ages.running[:, None] & (weighed.trust == 0))
        old = ~applied & (time < ages.time)
        late = self._fill_gaps(records, runs, old, ages, time, values, readings.running) if old.any() else no
        return Tracked(moments, applied, late, old & ~late, ages.position - behind, unplaced, int(unusable))

    def _fill_gaps(
        self, records: Array, runs: Runs, old: Mask, ages: Ages, time: Floats, values: Floats, running: Floats
    ) -> Mask:
        """Use the old readings that are no repeats, and return which those are."""
        rows, late = np.flatnonzero(old), np.zeros(len(old), np.bool_)
        gaps = records["gaps"][runs.run[rows]]
        rows = rows[((gaps[:, :, 0] < time[rows, None]) & (time[rows, None] < gaps[:, :, 1])).any(axis=1)]
        rows = rows[np.argsort(runs.run[rows], kind="stable")]
        for own in np.split(rows, np.flatnonzero(np.diff(runs.run[rows])) + 1) if len(rows) else ():
            rate = float(np.median(ages.behind[own] / (ages.time[own] - time[own]))) or self.rules.per_second
            record, taken_at = records[runs.run[own[0]] :][:1], ages.position[own] - ages.behind[own]
            sent = np.where(running[own, None] == 0, nan, values[own])
            late[own] = self.late.fill(record, time[own], taken_at, sent, rate)
        return late

    def _average(
        self, records: Array, runs: Runs, screened: Screened, age: Floats, in_life: Mask
    ) -> tuple[Floats, Weighed]:
        """Fold the values in, and return the averages."""
        checks, channels = self.checks, self.channels
        residuals, terms, usable = channels.residuals(screened.value, screened.fault, screened.usable)
        weighed = self.spikes.weigh(records, runs, residuals, usable, screened, age)
        # A value stands for the usage since the one before it, but not from before this life or for long.
        span = np.where(np.isinf(screened.span), checks.step, screened.span)
        longest = np.minimum(age.astype(np.float32)[:, None] + checks.step, np.float32(channels.baseline))
        weight = np.maximum(np.minimum(span, longest), 0) * weighed.trust * in_life[:, None]
        values = np.concatenate((weighed.values[:, channels.sensors], terms), axis=1)
        return average(records, runs, channels, values, weight[:, channels.source]), weighed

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
        faulty = (records["absent"] >= self.checks.patience) | (
            (records["starved"][:, None] > 0) & self.checks.used
        )
        age = np.maximum(records["position"] - records["installed"], 0)
        as_of = np.fmax(records["time"], records["start_time"])
        metered = records["metered"] > 0
        by_calendar = ~metered & self.rules.always_runs
        watched = self.watcher.standing(records)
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
            value=records["last"].copy(),
            held_back=records["held_back"].copy(),
            holding=records["holding"].copy(),
            familiar=records["familiar"] > 0,
            broken=records["limit_broken"] > 0,
            breach=records["limit_value"].copy(),
            meter_fault=records["meter_fault"].copy(),
            meter_lasting=records["meter_lasting"] > 0,
            meter_figure=records["meter_figure"].copy(),
            stood=records["stood"].copy(),
            rejected=records["rejected"] > 0,
            faulty=faulty,
            fault=records["fault"].copy(),
            changed=watched.changed,
            departure=watched.departure,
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

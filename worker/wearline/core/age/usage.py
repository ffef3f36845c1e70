"""Each part's age along a batch: by its machine's meter or, while there is none, by its own running time.

A part's *position* is that of the meter, or else its running time, and its age is the position less the one at
installation. Its *usage* only ever adds up the steps forward, and is what the averages run on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isnan, nan

import numpy as np

from wearline.core.age.gaps import note_gaps
from wearline.core.age.log import Entry
from wearline.core.age.meter import DAY, HOUR, AgeRules
from wearline.core.age.metering import Metered, Start
from wearline.core.age.watch import STUCK, MeterState, Shown, watch_meter
from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.layout import Layout, unit_seconds
from wearline.core.runs import Runs
from wearline.core.trouble import weight_of

_UNSET_CLOCK = 20 * 365 * DAY  # a gap so long shows that the device's clock had not been set


def age_rules(layout: Layout) -> AgeRules:
    seconds = unit_seconds(layout.unit)
    return AgeRules(
        per_second=1 / seconds if seconds else 0.0,
        max_gap=layout.max_gap or inf,
        rollover=layout.rollover or inf,
        always_runs=layout.running is None,
        unit_is_known=not layout.provisional,
    )


@dataclass(frozen=True)
class Ages:
    """One entry a reading, in the order of the runs. Each is as of that reading, unless it says otherwise."""

    age: Floats  # below 0 until the meter has reached the event that began this life
    position: Floats
    usage: Floats
    step: Floats  # the usage that the reading added
    behind: Floats  # how much usage has passed since the reading was taken; NaN if that cannot be told
    time: Floats  # of the newest reading
    seconds: Floats  # since the reading before, without any outage
    spacing: Floats  # the usual seconds between readings
    pace: Floats
    running: Mask
    metered: Mask
    assumed: Mask
    meter: MeterState
    moved: Mask  # the reading changed the time, the position or the start of the life
    checkpoint: Mask  # it began a new second, or a new `resolution` of usage, or moved the start


@dataclass(frozen=True)
class Readings:
    """A batch's readings for one table, in the order of the runs."""

    index: Indices  # into the batch
    time: Floats
    meter: Floats  # as it was sent
    running: Floats  # 1, 0, or NaN where no signal says
    steady: Mask
    looks_running: Callable[[], Mask] | None  # by the sensors' values, if no signal says and they can show it


@dataclass(frozen=True)
class Scales:
    """A layout's spans of age."""

    resolution: float  # a reading is a checkpoint once in this much, or in a second
    step: float  # between two readings in training


def advance(
    records: Array,
    runs: Runs,
    readings: Readings,
    meters: Metered,
    starts: list[Start],
    rules: AgeRules,
    scales: Scales,
) -> Ages:
    """Update `records`, which are one a run."""
    time, meter_position = readings.time, meters.position[readings.index]
    metered = ~np.isnan(meter_position)
    newest = runs.accumulate(np.fmax, time.copy(), records["time"])
    newest_before = runs.before(newest, records["time"])
    lateness = np.fmax(newest - time, 0) * rules.per_second
    behind = np.where(metered, meter_position - meters.at[readings.index], lateness)
    spacing = note_gaps(records, runs, newest, newest_before)

    is_current = ~np.isnan(readings.running) & ~(time < newest) & (behind == 0)
    running = runs.hold(readings.running, is_current, records["running"])
    seconds = np.fmax(newest - newest_before, 0)
    seconds[(seconds > _UNSET_CLOCK) & (records["assumed"][runs.run] > 0)] = 0
    by_time = np.minimum(seconds * rules.per_second, rules.max_gap) * runs.before(running, records["running"])
    step = meters.step[readings.index]
    step = np.where(np.isnan(step), by_time, step)

    watched = np.minimum(seconds, 2 * spacing)  # an outage says nothing of what happened in it
    meter = _watch(records, runs, readings, meters, running > 0, newest, watched, spacing, rules)
    # The signs of wear must reach the averages even while the meter is stuck and the age with it.
    stuck = (meter.fault == STUCK) & (step == 0) & (running > 0) & (watched > 0)
    if stuck.any() and readings.looks_running:
        stuck &= readings.looks_running()
        step[stuck] = (watched * rules.per_second if rules.per_second else weight_of(watched) * scales.step)[
            stuck
        ]

    usage = runs.accumulate(np.add, step.copy(), records["usage"])
    position = np.where(metered, meter_position, usage)
    pace = meters.pace[readings.index]
    if not metered.all():
        pace = np.where(metered, pace, _pace_without_meter(records, runs, usage, seconds * ~metered, rules))
    installed, assumed = _installations(records, runs, readings.index, starts)

    position_before = runs.before(position, records["position"])
    first = metered != runs.before(metered, records["metered"] > 0)
    first |= np.isnan(newest_before) & ~np.isnan(time)
    first |= installed != runs.before(installed, records["installed"])
    moved = first | (position != position_before) | (time > newest_before)
    checkpoint = first | (np.floor(time) > newest_before)
    checkpoint |= position // scales.resolution != position_before // scales.resolution

    latest = {"time": newest, "running": running, "usage": usage, "position": position, "pace": pace}
    latest |= {"metered": metered, "installed": installed, "assumed": assumed}
    for name, values in latest.items():
        records[name] = values[runs.last]
    return Ages(
        age=position - installed,
        position=position,
        usage=usage,
        step=step,
        behind=behind,
        time=newest,
        seconds=watched,
        spacing=spacing,
        pace=pace,
        running=running > 0,
        metered=metered,
        assumed=assumed > 0,
        meter=meter,
        moved=moved,
        checkpoint=checkpoint,
    )


def _watch(
    records: Array,
    runs: Runs,
    readings: Readings,
    meters: Metered,
    running: Mask,
    time: Floats,
    seconds: Floats,
    spacing: Floats,
    rules: AgeRules,
) -> MeterState:
    counted = meters.counted[readings.index]
    if readings.looks_running and (counted == 0).any():
        running = running & (readings.looks_running() | (np.isnan(readings.meter) & ~readings.steady))
    unchanged = readings.steady & np.isnan(readings.meter)
    value = np.where(unchanged, meters.position[readings.index], readings.meter)
    shown = Shown(
        value=value, counted=counted, should_count=running, time=time, seconds=seconds, spacing=spacing
    )
    return watch_meter(
        records, runs, shown, rules, can_tell=bool(readings.looks_running) or not rules.always_runs
    )


def _pace_without_meter(
    records: Array, runs: Runs, usage: Floats, seconds: Floats, rules: AgeRules
) -> Floats:
    """Age a second: for a machine that stops, the mean since it was first seen."""
    if rules.always_runs:
        return np.full(len(usage), rules.per_second or nan)
    watched = runs.accumulate(np.add, seconds.copy(), records["watched"])
    records["watched"] = watched[runs.last]
    return usage / np.where(watched >= HOUR, watched, nan)


def _installations(
    records: Array, runs: Runs, readings: Indices, starts: list[Start]
) -> tuple[Floats, Array]:
    """For each reading, the position at which its life began, and whether that is assumed."""
    if not starts:
        return records["installed"][runs.run], records["assumed"][runs.run]
    table = np.full((max(readings.max(), starts[-1].reading) + 1, 2), nan)
    table[[start.reading for start in starts]] = [(start.position, start.doubted) for start in starts]
    position, doubted = table[readings].T
    found = ~np.isnan(position)
    return runs.hold(position, found, records["installed"]), runs.hold(doubted > 0, found, records["assumed"])


def running_time_at(record: Array, time: float, earlier: Entry | None, rules: AgeRules) -> float:
    """The usage at a moment, for one part whose machine has no meter. `earlier` is the event before it."""
    usage, newest, pace = (float(record[name][0]) for name in ("usage", "time", "pace"))
    if isnan(time) or isnan(newest):
        return usage
    if time >= newest:
        return usage + min((time - newest) * rules.per_second, rules.max_gap) * float(record["running"][0])
    if earlier is not None and not rules.always_runs and earlier.usage <= usage:
        return float(np.interp(time, (earlier.time, newest), (earlier.usage, usage)))
    return usage - (newest - time) * (rules.per_second if rules.always_runs or isnan(pace) else pace)

"""Each part's age along a batch: by its machine's meter or, while there is none, by its own running time.

A part's *position* is that of the meter, or else its running time, and its age is the position less the one at
installation. Its *usage* only ever adds up the steps forward, and is what the averages run on.
"""

from dataclasses import dataclass
from math import inf, isnan, nan

import numpy as np

from wearline.core.age.log import Entry
from wearline.core.age.meter import DAY, HOUR, AgeRules
from wearline.core.age.metering import Metered, Start
from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.layout import Layout, unit_seconds
from wearline.core.runs import Runs

_UNSET_CLOCK = 20 * 365 * DAY  # a gap so long shows that the device's clock had not been set


def age_rules(layout: Layout) -> AgeRules:
    seconds = unit_seconds(layout.unit)
    return AgeRules(
        per_second=1 / seconds if seconds else 0.0,
        max_gap=layout.max_gap or inf,
        rollover=layout.rollover or inf,
        always_runs=layout.running is None,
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
    pace: Floats
    running: Mask
    metered: Mask
    assumed: Mask
    moved: Mask  # the reading changed the time, the position or the start of the life
    checkpoint: Mask  # it began a new second, or a new `resolution` of usage, or moved the start


def advance(
    records: Array,
    runs: Runs,
    readings: Indices,
    time: Floats,
    running: Floats,
    meters: Metered,
    starts: list[Start],
    rules: AgeRules,
    resolution: float,
) -> Ages:
    """Update `records`, which are one a run. `readings` index `meters`, and `running` is 1, 0 or NaN."""
    meter_position = meters.position[readings]
    metered = ~np.isnan(meter_position)
    newest = runs.accumulate(np.fmax, time.copy(), records["time"])
    newest_before = runs.before(newest, records["time"])
    lateness = np.fmax(newest - time, 0) * rules.per_second
    behind = np.where(metered, meter_position - meters.at[readings], lateness)

    is_current = ~np.isnan(running) & ~(time < newest) & (behind == 0)
    running = runs.hold(running, is_current, records["running"])
    seconds = np.fmax(newest - newest_before, 0)
    seconds[(seconds > _UNSET_CLOCK) & (records["assumed"][runs.run] > 0)] = 0
    by_time = np.minimum(seconds * rules.per_second, rules.max_gap) * runs.before(running, records["running"])
    step = meters.step[readings]
    step = np.where(np.isnan(step), by_time, step)
    usage = runs.accumulate(np.add, step.copy(), records["usage"])
    position = np.where(metered, meter_position, usage)
    pace = meters.pace[readings]
    if not metered.all():
        pace = np.where(metered, pace, _pace_without_meter(records, runs, usage, seconds * ~metered, rules))
    installed, assumed = _installations(records, runs, readings, starts)

    position_before = runs.before(position, records["position"])
    new_start = installed != runs.before(installed, records["installed"])
    first = (metered != runs.before(metered, records["metered"] > 0)) | (
        np.isnan(newest_before) & ~np.isnan(time)
    )
    moved = first | new_start | (position != position_before) | (time > newest_before)
    checkpoint = first | new_start | (np.floor(time) > newest_before)
    checkpoint |= position // resolution != position_before // resolution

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
        pace=pace,
        running=running > 0,
        metered=metered,
        assumed=assumed > 0,
        moved=moved,
        checkpoint=checkpoint,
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

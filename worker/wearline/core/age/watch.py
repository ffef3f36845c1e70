"""Whether a machine's meter can be relied on: it may be stuck, absent, or counting in another unit."""

from dataclasses import dataclass

import numpy as np

from wearline.core.age.meter import DAY, HOUR, AgeRules
from wearline.core.arrays import Array, Floats, Mask
from wearline.core.runs import Runs
from wearline.core.trouble import LASTING, SHOWS, accrue, standstill, weight_of

METER_FAULTS = ("", "stuck", "absent", "too fast")  # by code
STUCK, ABSENT, TOO_FAST = 1, 2, 3
_MARGIN = 1.5  # times the longest standstill so far, or the time that has passed
_MOST_DAYS = 3  # a meter that is seldom sent counts once for each day, but one step is never enough
# By what is known of the machine: how long its meter may stand before that is an alert, and before it is a habit.
_RUNS, _NOT_SENT, _CANNOT_TELL = (DAY, 3 * DAY), (8 * DAY, 10 * DAY), (14 * DAY, 14 * DAY)


@dataclass(frozen=True)
class MeterState:
    """One entry a reading."""

    fault: Array  # into METER_FAULTS
    lasting: Mask  # long enough for an alert
    figure: Floats  # the value that it shows or, if it is too fast, by how many times
    stood: Floats  # seconds


@dataclass(frozen=True)
class Shown:
    """What a batch's readings say of the meter, in the order of the runs."""

    value: Floats  # NaN where none was sent
    counted: Floats  # how far the meter moved and was believed; NaN where the machine has none
    should_count: Mask  # the machine runs, as far as anything tells
    time: Floats  # of the newest reading
    seconds: Floats  # since the reading before, without any outage
    spacing: Floats  # the usual seconds between readings


def watch_meter(records: Array, runs: Runs, shown: Shown, rules: AgeRules, can_tell: bool) -> MeterState:
    """`can_tell` says whether any signal shows if the machine runs."""
    count = len(shown.value)
    fault, lasting = np.zeros(count, np.uint8), np.zeros(count, np.bool_)
    figure, stood = shown.value, np.zeros(count, np.float32)
    standing = shown.counted == 0
    if standing.any() or records["stood"].any():
        stood, longest = standstill(records, "stood", runs, shown.seconds * shown.should_count, standing)
        absent = np.isnan(shown.value)
        limit, habit = np.where(absent[:, None], _NOT_SENT, _RUNS if can_tell else _CANNOT_TELL).T
        usual = _MARGIN * np.maximum(np.minimum(longest, habit), shown.spacing)
        lasting = stood > np.maximum(usual + shown.spacing, limit)
        overdue = lasting | ((stood > np.maximum(usual, HOUR)) & (absent | can_tell))
        fault[overdue] = np.where(absent, ABSENT, STUCK)[overdue]
    if rules.per_second and rules.unit_is_known:
        score, ratio = _outrun(records, runs, shown, rules)
        if (too_fast := score >= SHOWS).any():
            fault[too_fast], figure = TOO_FAST, np.where(too_fast, ratio, figure)
            lasting = lasting | (score >= LASTING)
    if fault.any() or records["meter_fault"].any():
        is_news = (shown.seconds > 0) | (shown.counted > 0)  # a repeat changes nothing
        found = {"meter_fault": fault, "meter_lasting": lasting, "meter_figure": np.where(fault, figure, 0)}
        for name, values in found.items():
            found[name] = runs.hold(values, is_news, records[name])
            records[name] = found[name][runs.last]
        fault, lasting, figure = found["meter_fault"], found["meter_lasting"] > 0, found["meter_figure"]
    return MeterState(fault, lasting, figure, stood)


def is_too_fast(pace: Floats, rules: AgeRules) -> Mask:
    """Whether a meter of time counts more in a second than there is."""
    return pace > (_MARGIN * rules.per_second if rules.per_second and rules.unit_is_known else np.inf)


def _outrun(records: Array, runs: Runs, shown: Shown, rules: AgeRules) -> tuple[Floats, Floats]:
    """How steadily a meter of time has counted more than the time that passed, and by how many times."""
    moved = shown.counted > 0
    last_moved = runs.hold(shown.time, moved, records["counted_time"])
    seconds = shown.time - runs.before(last_moved, records["counted_time"])
    records["counted_time"] = last_moved[runs.last]
    judged = moved & (seconds > 0) & (records["accelerated"][runs.run] == 0)
    ratio = shown.counted / (np.where(judged, seconds, np.nan) * rules.per_second)
    if not ((ratio > _MARGIN).any() or records["outrun"].any()):
        return np.zeros(len(ratio)), ratio
    weight = np.where(judged, np.clip(seconds / DAY, weight_of(seconds), _MOST_DAYS), 0)
    return accrue(records, "outrun", runs, ratio > _MARGIN, weight), ratio

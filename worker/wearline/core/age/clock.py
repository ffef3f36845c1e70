"""A part's age, from meters and timestamps.

*Usage* is the machine's own clock: it never runs backwards, whatever the meter does. Age is usage less the
usage at installation. The rules are full of rare cases, so they are plain Python; `advance_plainly` takes the
common case for many clocks at once.
"""

from dataclasses import astuple, dataclass, fields
from math import inf, isnan, nan
from operator import attrgetter
from typing import Any

import numpy as np

from wearline.core.arrays import Floats, Mask
from wearline.core.layout import Layout, unit_seconds

_DAY = 86400.0
_RECENT = 7 * _DAY  # the pace of usage is measured over one to two of these
_SHORTEST_PACE = 3600.0
_SPURT = 10  # times its usual pace that a meter may run and be believed at once
_SLACK = 2 * _DAY  # a work order's date may be this much before the work


class Rules:
    """A layout's clock settings, with the thresholds that follow from its typical life."""

    __slots__ = ("absurd", "always_runs", "jitter", "max_gap", "near_zero", "old", "per_second", "rollover")

    def __init__(self, layout: Layout) -> None:
        seconds = unit_seconds(layout.unit)
        self.per_second = 1 / seconds if seconds else 0.0
        self.max_gap = layout.max_gap or inf
        self.rollover = layout.rollover or inf
        self.always_runs = layout.running is None
        self.jitter = layout.life / 100  # a smaller step back is noise
        self.near_zero = layout.life / 10  # a meter that drops below this has restarted from 0
        self.old = layout.life * 3  # a first meter that makes a part older than this may be wild
        self.absurd = layout.life * 100  # a larger step forward is no usage


@dataclass(slots=True)
class Clock:
    """Stored as a row of floats, in this order. NaN means not known yet."""

    usage: float = 0.0
    installed: float = 0.0  # the usage at which this life began
    time: float = nan  # of the newest reading
    meter: float = nan  # the highest since its last reset
    offset: float = 0.0  # usage less meter
    running: float = 1.0
    assumed: float = 1.0  # 1 while no event has told when this life began
    suspect: float = nan  # an odd meter value, believed only once the meter counts on from it
    start_time: float = nan  # of the event that began this life
    start_meter: float = nan
    # Two earlier moments and their usage, and the latest moment: the pace of recent usage.
    stamp: float = nan
    older_stamp: float = nan
    older_usage: float = nan
    newer_stamp: float = nan
    newer_usage: float = nan

    def advance(self, time: float, meter: float, running: float, now: float, rules: Rules) -> float:
        """Take in a reading and return the usage at which it was taken: NaN if it cannot be placed."""
        late = time < self.time
        if meter != meter:  # NaN, and faster than a call
            at = self._by_time(time, rules)
        elif (
            self._credible(meter - self.meter, time, rules)
            and not (late and meter > self.meter)
            and not (self.suspect == self.start_meter and self._announced(time, meter, rules))
        ):
            at = meter + self.offset
            self.meter, self.suspect = meter, nan
        else:
            at = self._by_odd_meter(time, meter, now, rules)
        if late or at != at:
            return at
        if at > self.usage:
            self.usage = at
        elif at < self.usage and time != time:
            return at
        if at < self.installed and time > self.start_time + _SLACK:  # the event's meter was mistyped
            self.installed, self.assumed = at, 1.0
        if time == time:
            self.time = now = time
        if running == running:
            self.running = running
        if now == now:
            self.stamp = now
            if not now - self.newer_stamp < _RECENT:
                self._anchor()
        return at

    def _anchor(self) -> None:
        if isnan(self.newer_stamp):
            self.newer_stamp, self.newer_usage = self.stamp, self.usage
        self.older_stamp, self.older_usage = self.newer_stamp, self.newer_usage
        self.newer_stamp, self.newer_usage = self.stamp, self.usage

    def _by_time(self, time: float, rules: Rules) -> float:
        if not isnan(self.meter) or isnan(self.time) or isnan(time):
            return self.usage
        gap = (time - self.time) * rules.per_second
        if gap > rules.absurd and self.assumed:  # the device's clock had not been set
            return self.usage
        return self.usage + min(gap, rules.max_gap) * self.running

    def _credible(self, step: float, time: float, rules: Rules) -> bool:
        """Whether the meter can have run this far since the last reading."""
        span = self.stamp - self.older_stamp
        if not (rules.near_zero < step <= rules.absurd and span >= _SHORTEST_PACE):
            return 0 <= step <= rules.absurd
        rate = max(rules.per_second, (self.usage - self.older_usage) / span)
        return not step > _SPURT * rate * (time - self.time)

    def _by_odd_meter(self, time: float, meter: float, now: float, rules: Rules) -> float:
        if isnan(self.meter):
            return self._first_meter(time, meter, now, rules)
        step = meter - self.meter
        if time <= self.time:  # a replay, or a signal that arrives after the others
            return min(meter + self.offset, self.usage)
        if self._announced(time, meter, rules):
            self.offset, self.meter, self.suspect = self.installed - self.start_meter, meter, nan
            self.usage = meter + self.offset
            return self.usage
        wild = self.in_doubt(rules) and step < -(rules.absurd if isnan(time) else rules.near_zero)
        if step < 0 and isnan(time) and not wild:  # with no time, a reset cannot be told from a replay
            return meter + self.offset
        if -rules.jitter < step < 0 and meter > self.meter / 2:
            return self.usage
        if step + rules.rollover < rules.rollover / 10 and self._credible(step + rules.rollover, time, rules):
            self.offset += rules.rollover
        elif 0 < meter - self.suspect <= rules.absurd and not self.suspect < self.meter < meter:
            if wild:
                self._disown_first()
            elif not 0 < step <= rules.absurd:  # else the leap was real use
                self._restart(self.suspect, rules)
        else:
            self.suspect = meter
            return nan if isnan(time) else self.usage
        self.meter, self.suspect = meter, nan
        return meter + self.offset

    def in_doubt(self, rules: Rules) -> bool:
        """Whether a great age rests on the first meter value alone, which the meter has not counted on from."""
        unmoved = self.usage == self.older_usage and self.older_stamp == self.newer_stamp
        return unmoved and self.usage - self.installed > rules.old

    def _disown_first(self) -> None:
        """Take the suspect value for the first. Usage cannot run backwards, so the installation moves."""
        self.offset, self.installed = self.usage - self.suspect, self.installed + self.meter - self.suspect
        if self.installed > self.usage:
            self.installed, self.assumed = self.offset, 1.0

    def announce(self, meter: float, rules: Rules) -> None:
        """Note the meter at which this life began. If it is not the machine's, readings tell which counts on."""
        self.start_meter = meter
        if meter + self.offset < self.installed - rules.jitter:
            self.suspect = meter

    def _announced(self, time: float, meter: float, rules: Rules) -> bool:
        """Whether this is the other meter that the event which began this life has named."""
        named = self.start_meter + self.offset < self.installed - rules.jitter
        young = self.usage - self.installed < rules.near_zero
        if not (named and young and meter > self.start_meter) or time < self.start_time:
            return False
        if meter < (self.meter / 2 if isnan(time) else self.meter - rules.jitter):
            return True
        # It is level with the old meter or past it: could a new one have got so far?
        rate = rules.per_second or float(pace(np.array([row_of(self)]), rules)[0])
        far = meter - self.start_meter > 1.5 * rate * (time - self.start_time)
        return self.suspect == self.start_meter and time > self.time and not far

    def _restart(self, meter: float, rules: Rules) -> None:
        """A reset meter has counted from 0. Any other is a different meter, and its past is not ours."""
        self.offset = max(self.usage, self.installed) - (0.0 if meter < rules.near_zero else meter)

    def _first_meter(self, time: float, meter: float, now: float, rules: Rules) -> float:
        at = self._by_time(time, rules)
        age = meter
        if not isnan(self.start_meter):
            if meter >= self.start_meter or not time > self.start_time:
                age = meter - self.start_meter
        elif not self.assumed:  # the installation is known by its date alone
            if rules.per_second and not isnan(time):
                age = min(meter, at - self.installed)
            elif meter >= rules.near_zero:
                since = max((now if isnan(time) else time) - self.start_time, 0.0)
                if since < _DAY or 0 < since * rules.per_second < meter:
                    age = min(meter, since * rules.per_second)
                else:
                    self.assumed = 1.0
        if isnan(self.time):
            at = self.usage = meter
        self.meter, self.offset, self.installed = meter, at - meter, at - age
        return at

    def locate(self, time: float, meter: float, rules: Rules) -> float:
        """The usage at an event. Events do not move the clock, so a mistaken one can be taken back."""
        if not isnan(self.meter) and not isnan(meter):
            if time >= self.older_stamp and meter < rules.near_zero:
                at = self._looking_back(time, rules)
                then = at - self.offset  # an estimate, unless the event follows the latest reading
                if meter < then / 2 and (time >= self.stamp or meter < rules.jitter < then / 10):
                    return max(at, self.installed)  # the meter went with the part
            if not (time < self.time and meter > self.meter + rules.jitter):  # else from before a reset
                return meter + self.offset
        if time < self.stamp and not (rules.always_runs and isnan(self.meter)):
            return self._looking_back(time, rules)
        if isnan(self.time) and isnan(self.meter):
            self.time = time
        return self._by_time(time, rules)

    def _looking_back(self, time: float, rules: Rules) -> float:
        if time >= self.older_stamp:
            stamps = (self.older_stamp, self.newer_stamp, self.stamp)
            return float(np.interp(time, stamps, (self.older_usage, self.newer_usage, self.usage)))
        rate = float(pace(np.array([row_of(self)]), rules)[0])
        at = self.older_usage - (self.older_stamp - time) * (rules.per_second if isnan(rate) else rate)
        return at if isnan(self.meter) or not self.assumed else max(at, self.installed)


FIELDS = {field.name: column for column, field in enumerate(fields(Clock))}
NEW = astuple(Clock())
row_of = attrgetter(*FIELDS)


def advance_plainly(
    clocks: Floats, time: Floats, meter: Floats, running: Floats, now: float, rules: Rules
) -> tuple[Mask, Floats]:
    """`Clock.advance` for rows of clocks, a reading each. Returns which readings were plain, and the clocks after.

    A plain reading is taken at the clock's new usage. The other rows are to be ignored.
    """
    after = clocks.copy()
    old: Any = Clock(*clocks.T)  # each field is a column
    elapsed, metered = time - old.time, meter == meter
    gap = elapsed * rules.per_second
    by_time = old.usage + np.minimum(gap, rules.max_gap) * old.running
    usage = np.where(metered, meter + old.offset, by_time)
    stamp = np.where(time == time, time, now)
    plain = np.where(metered, old.meter <= meter, (old.meter != old.meter) & (gap <= rules.absurd)) & ~(
        elapsed < 0
    )
    plain &= (np.maximum(old.usage, old.installed) <= usage) & (usage < old.usage + rules.near_zero)
    plain &= ((stamp - old.newer_stamp < _RECENT) | (stamp != stamp)) & (old.suspect != old.suspect)
    new: Any = Clock(*after.T)
    changes = (
        (new.usage, usage),
        (new.time, time),
        (new.meter, meter),
        (new.running, running),
        (new.stamp, stamp),
    )
    for column, values in changes:
        np.copyto(column, values, where=values == values)
    return plain, after


def pace(clocks: Floats, rules: Rules) -> Floats:
    """Recent usage a second for rows of clocks; NaN where there is too little to tell."""
    span = clocks[:, FIELDS["stamp"]] - clocks[:, FIELDS["older_stamp"]]
    used = clocks[:, FIELDS["usage"]] - clocks[:, FIELDS["older_usage"]]
    rate = used / np.where(span >= _SHORTEST_PACE, span, nan)
    if rules.always_runs and rules.per_second:
        rate[np.isnan(clocks[:, FIELDS["meter"]])] = rules.per_second
    return rate

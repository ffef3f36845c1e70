"""A machine's one meter, cleaned once for all of its parts.

A difference between two values is usage if the machine could have run that much in the time between them. Any
other value is a *candidate*: the next newer reading either counts on from it, which begins a new *segment* (the
meter was reset or swapped), or does not, which drops it as a glitch. The step into a new segment is estimated from
time and pace, never taken from the jump. Where the meter is absent, or stuck while the machine runs, time carries
the usage on.

The result is the machine's *position*: its usage so far, in the meter's unit. No model's figure enters it.
"""

from dataclasses import dataclass, field
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np

HOUR, DAY, WEEK = 3600.0, 86400.0, 604800.0
SPURT = 10  # how many times its usual pace, or its usual step, a machine may run
_UNTIMED_SPURT = 100  # without times, readings may have been lost in between
_UNTIMED_FIRST_STEP = 10_000  # short of 65535, the commonest glitch
_BURST = 60.0  # seconds
_RESTART = 600.0  # seconds
_KEPT = 64  # waypoints, and segments


@dataclass(frozen=True)
class AgeRules:
    """What the settings say about counting age."""

    per_second: float = 0.0  # the age that a second of running adds; 0 if the unit is not a time
    max_gap: float = inf  # the most that time may add between two readings
    rollover: float = inf  # the value at which the meter wraps to 0
    always_runs: bool = True  # no signal tells when the machine stands still
    unit_is_known: bool = True  # until there is a model, a meter may count anything


class Waypoint(NamedTuple):
    stamp: float
    position: float


class Segment(NamedTuple):
    """Values from `low` to `high` that one meter counted through. Adding `offset` gives their positions."""

    offset: float
    low: float
    high: float


class Candidate(NamedTuple):
    value: float
    stamp: float
    position: float  # the machine's, estimated for that moment
    rate: float  # a second, from the value before
    announced: bool = False  # named by an event, and not yet by a reading


@dataclass(slots=True)
class Track:
    """The meter's past, for placing events that come late. It changes about once a week."""

    waypoints: list[Waypoint] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)  # those that have ended
    changed: bool = False  # since it was last stored


@dataclass(slots=True)
class Meter:
    """A *stamp* is a reading's time or, if it has none, the time of its receipt. NaN means not known."""

    position: float = nan
    stamp: float = nan  # of the position
    pace: float = nan  # usage a second, over the last one to two weeks
    running: float = nan  # 1 or 0, if a signal tells
    value: float = nan  # the latest that was believed
    value_stamp: float = nan
    previous: float = nan  # the value before that one
    usual_step: float = 0.0  # between two values; 0 until the meter has counted on from its first
    offset: float = 0.0  # position less value, in this segment
    low: float = 0.0  # where this segment began
    stuck_for: float = 0.0  # the usage that time has added while the value stood and the machine ran
    newest: float = nan  # the time of the newest reading that had a value
    waypoint_stamp: float = nan  # of the latest waypoint
    pace_stamp: float = nan  # the waypoint before that, from which the pace is measured
    pace_position: float = nan
    candidate: Candidate | None = None
    track: Track = field(default_factory=Track)

    @property
    def is_read(self) -> bool:
        return not isnan(self.value)

    @property
    def is_settled(self) -> bool:
        """Whether the position rests on more than one value."""
        return self.usual_step > 0 and self.candidate is None

    def advance(self, time: float, value: float, running: float, now: float, rules: AgeRules) -> float:
        """Take in a reading, and return the position at which it was taken: NaN if that cannot be told."""
        stamp = now if isnan(time) else time
        if isnan(value):
            if time < self.stamp:
                return self.position_at(time)
            self.position = self._carried(stamp, rules)
        elif isnan(self.value):
            self.position = self.value = value
            self.value_stamp, self.newest = stamp, time
        elif self._is_old(time, value, rules) and not self._has_restarted(time, stamp, value):
            return self._position_of_old(time, value, rules)
        elif not self._count(time, stamp, value, rules) and isnan(time):
            return nan
        if not isnan(running):
            self.running = running
        if stamp > self.stamp or isnan(self.stamp):
            self.stamp = stamp
        self._measure_pace()
        return self.position

    def _is_old(self, time: float, value: float, rules: AgeRules) -> bool:
        """Whether a reading is no newer than the last. Without a time, only its value can tell."""
        if time > self.newest:
            return False
        step = difference(value, self.value, rules)
        if time <= self.newest:
            return time < self.newest or step == 0 or not self.could_run(step, 0.0)
        if not isnan(time) or step > 0:
            return False
        restarted = self.candidate is not None and self.candidate.announced and value < self.value / 2
        return step == 0 or (self.usual_step > 0 and not restarted)

    def _has_restarted(self, time: float, stamp: float, value: float) -> bool:
        """Whether live values without a time, far below the highest, come too slowly to be a replay."""
        if not (isnan(time) and value < self.value / 2 and self.pace > 0) or isnan(stamp):
            return False
        first = self.candidate
        if first is None or value < first.value:
            position = self.position + self.usual_step
            self.candidate = Candidate(value, stamp, position, nan)
            return False
        seconds = stamp - first.stamp
        return seconds >= _RESTART and 0 < value - first.value <= SPURT * self.pace * seconds

    def _position_of_old(self, time: float, value: float, rules: AgeRules) -> float:
        if isnan(time):
            return self.value + self.offset + difference(value, self.value, rules)
        back = self.value - value
        if value >= self.low and (
            self.could_run(back, self.value_stamp - time) or (back > 0 and not self.usual_step)
        ):
            return value + self.offset
        return self.position_at(time)

    def _count(self, time: float, stamp: float, value: float, rules: AgeRules) -> bool:
        """Judge a new value. Returns whether it is believed."""
        if not isnan(time):
            self.newest = time
        step = difference(value, self.value, rules)
        # A fall that takes back no more than the last step shows that step to have been too large.
        corrects = self.previous <= value < self.value and -step <= SPURT * self.usual_step
        continues = self.could_run(step, time - self.value_stamp) or (corrects and not isnan(time))
        if self.candidate and self._confirms(self.candidate, time, stamp, value, continues, rules):
            self._accept_candidate(self.candidate, time, value, rules)
        elif not continues:
            self._doubt(time, stamp, value, rules)
            return False
        self.candidate = None
        self._believe(stamp, value, rules)
        return True

    def could_run(self, step: float, seconds: float) -> bool:
        """Whether the machine can have run this far in so many seconds, which are NaN if not known."""
        if step < 0:
            return False
        # A backlog that is stamped on receipt comes in a burst, so at the start a short time says nothing.
        if isnan(seconds) or (self.usual_step == 0 and 0 < seconds < _BURST):
            return step <= (_UNTIMED_SPURT * self.usual_step or _UNTIMED_FIRST_STEP)
        if step <= SPURT * (self.usual_step or 1):
            return True
        hours = seconds / HOUR
        usual = hours if isnan(self.pace) else self.pace * seconds
        return step <= max(SPURT * usual, hours + 1)  # an hour meter may always count every hour

    def _confirms(
        self, candidate: Candidate, time: float, stamp: float, value: float, continues: bool, rules: AgeRules
    ) -> bool:
        """Whether a value counts on from the candidate. `continues` tells whether it fits the old meter too."""
        step, seconds = difference(value, candidate.value, rules), time - candidate.stamp
        if step <= 0:
            return False
        if continues:
            if not candidate.announced or value == self.value:
                return False
            rate = self.rate(rules)  # an event has named a new meter, so the better fit decides
            misfit_if_new = abs(step - rate * (stamp - candidate.stamp))
            return misfit_if_new < abs(value - self.value - rate * (stamp - self.value_stamp))
        if self.could_run(step, seconds) or (self.usual_step == 0 and not isnan(time)):
            return True
        # Two alike steps that are both too fast: the machine has a new pace.
        if isnan(seconds):
            return self.usual_step == 0 and step <= SPURT * (candidate.value - self.value)
        return candidate.rate * seconds / SPURT <= step <= candidate.rate * seconds * SPURT

    def _accept_candidate(self, candidate: Candidate, time: float, value: float, rules: AgeRules) -> None:
        leap = difference(candidate.value, self.value, rules)
        step, seconds = difference(value, candidate.value, rules), time - candidate.stamp
        # Without times, nothing says that the machine could not have run so far.
        too_fast = leap * seconds > SPURT * step * (candidate.stamp - self.value_stamp)
        if leap >= 0 and not too_fast:
            offset = self.offset + (leap - (candidate.value - self.value))  # differs only after a wrap
        elif self.usual_step > 0 or candidate.announced:
            offset = candidate.position - candidate.value
        else:  # the meter never counted on from its first value, so that one was the glitch
            offset, self.track.waypoints = 0.0, []
        self._move_to(candidate.value, offset)
        self.value_stamp, self.stuck_for = candidate.stamp, 0.0

    def _move_to(self, value: float, offset: float) -> None:
        """Count on from this value, in a new segment if its offset is new."""
        if offset != self.offset:
            ended = Segment(self.offset, self.low, self.value)
            self.track.segments, self.track.changed = [*self.track.segments, ended][-_KEPT:], True
            self.offset, self.low = offset, value
        self.value = value

    def _doubt(self, time: float, stamp: float, value: float, rules: AgeRules) -> None:
        position = self._carried(stamp, rules)
        if isnan(stamp) or not self.rate(rules):
            position += self.usual_step
        if self.candidate is None or self.candidate.value != value:
            last = self.candidate or Candidate(self.value, self.value_stamp, nan, nan)
            rate = (value - last.value) / (time - last.stamp) if time > last.stamp else nan
            self.candidate = Candidate(value, stamp, position, rate)
            self.position = self.position if isnan(time) else position
        elif not isnan(time):
            self.position = self._carried(stamp, rules)

    def _believe(self, stamp: float, value: float, rules: AgeRules) -> None:
        step = difference(value, self.value, rules)
        if step == 0 and self.running == 1:
            self.position = self._carried(stamp, rules)
            self.stuck_for = self.position - self.value - self.offset
            return
        if step != 0:
            # A coarse meter catches up with its next step. One that was stuck does not, and the time stays.
            missed = self.stuck_for if self.stuck_for > SPURT * max(step, self.usual_step) else 0.0
            wrapped = step - (value - self.value)
            if step > 0:
                self.previous = self.value
                self.usual_step += (min(step, 4 * self.usual_step) - self.usual_step) / 8
                self.usual_step = self.usual_step or step
            self._move_to(value, self.offset + missed + wrapped)
            self.stuck_for = 0.0
        if not self.stuck_for:
            self.value_stamp = stamp
        self.position = self.value + self.offset + self.stuck_for

    def announce(self, time: float, value: float, rules: AgeRules) -> None:
        """An event names a value. If this meter cannot have shown it then, it may be that of a new one."""
        leaps = value > self.value and not self.could_run(value - self.value, time - self.value_stamp)
        if leaps or (value < self.value / 2 and not isnan(time)):
            position = self.position_at(time) if time < self.stamp else self._carried(time, rules)
            self.candidate = Candidate(value, time, position, nan, announced=True)

    def stand_until(self, time: float) -> None:
        """The machine has not run since its last reading, however long ago that was."""
        self.stamp = time
        self.add_waypoint(Waypoint(time, self.position))
        self.pace_stamp, self.pace_position = time, self.position

    def rate(self, rules: AgeRules) -> float:
        """The usage to expect in a second."""
        return rules.per_second if isnan(self.pace) else self.pace

    def _carried(self, stamp: float, rules: AgeRules) -> float:
        """The position at a later moment, by time alone."""
        if self.running == 0 or not stamp > self.stamp:
            return self.position
        return self.position + min(self.rate(rules) * (stamp - self.stamp), rules.max_gap)

    def _measure_pace(self) -> None:
        if isnan(self.stamp):
            return
        if not self.track.waypoints or self.stamp - self.waypoint_stamp >= WEEK:
            self.add_waypoint(Waypoint(self.stamp, self.position))
        seconds = self.stamp - self.pace_stamp
        self.pace = max(self.position - self.pace_position, 0.0) / seconds if seconds >= HOUR else nan

    def add_waypoint(self, waypoint: Waypoint) -> None:
        waypoints = self.track.waypoints
        self.pace_stamp, self.pace_position = waypoints[-1] if waypoints else waypoint
        self.waypoint_stamp, self.track.changed = waypoint.stamp, True
        waypoints.append(waypoint)
        if len(waypoints) > _KEPT:
            del waypoints[1]  # the first stays, for events from long ago

    def position_at(self, time: float, *known: Waypoint) -> float:
        """Interpolated between the waypoints, any others that are `known`, and the present."""
        if not time < self.stamp:
            return self.position
        points = [*self.track.waypoints, *known, Waypoint(self.stamp, self.position)]
        stamps, positions = zip(*sorted(p for p in points if not isnan(p.stamp + p.position)), strict=True)
        return min(float(np.interp(time, stamps, positions)), self.position)


def difference(value: float, origin: float, rules: AgeRules) -> float:
    """How far a value lies ahead of another, the shorter way round a meter that wraps."""
    step = value - origin
    if abs(step) > rules.rollover / 2:
        return step + rules.rollover if step < 0 else step - rules.rollover
    return step

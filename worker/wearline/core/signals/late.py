"""Readings that fall in a gap of the record, added to the averages with the weight that they would have by now.

An average is a weighted sum over the usage behind the part. When late readings begin to fill a gap, all of it is
given one *stand-in* value, and each late value then takes the stand-in's place over its own stretch. So their order
does not matter. A *distance* here is usage back from the newest reading.
"""

import numpy as np

from wearline.core.age import gaps
from wearline.core.age.meter import DAY
from wearline.core.arrays import Array, Floats, Mask
from wearline.core.layout import Layout
from wearline.core.signals.averages import Channels
from wearline.core.signals.checks import Checks

_OLDEST = 365 * DAY  # a reading from before that comes from a clock that has been reset
_ADJACENT = 2.5  # spacings


class LateReadings:
    """Each method takes one part's record, as an array of one."""

    def __init__(self, layout: Layout, checks: Checks, channels: Channels) -> None:
        self._layout, self._checks, self._channels = layout, checks, channels
        self._scales, self._step = (
            np.array(layout.scales)[:, None],
            float(checks.step.min(initial=layout.life)),
        )

    def fill(self, record: Array, time: Floats, taken_at: Floats, values: Floats, rate: float) -> Mask:
        """Add a part's old readings, and return those that were new. `rate` is its usage a second back then."""
        newest = float(record["time"][0])
        seconds, around = newest - time, np.array([gaps.claim(record, t, newest - _OLDEST) for t in time])
        new: Mask = ~np.isnan(around[:, 0])
        if new.any() and record["assumed"][0] and not record["metered"][0]:  # its age counts from first sight
            record["installed"] = np.minimum(record["installed"], taken_at[new].min())
        age = float(record["position"][0] - record["installed"][0])
        left = new & (seconds * rate <= age + self._step / 2) & ~(time < record["start_time"][0])
        while left.any() and rate > 0 and self._layout.channels:
            first = int(left.argmax())
            begins = not record["filling"][0, 0] < time[first] < record["filling"][0, 1]
            if begins:
                record["filling"] = around[first]
            start, end = record["filling"][0]
            ours = left & (start < time) & (time < end)
            spacing = float(record["spacing"][0]) * rate
            if ours.sum() == 1:  # a lone reading may be the first of many, whose spacing is not yet known
                spacing = min(spacing, self._step)
            distance, channels, usable = self._believed(record, seconds[ours] * rate, values[ours], spacing)
            if begins:
                self._begin(record, time[ours].min(), spacing, rate, usable.sum(axis=0) > 0)
            self._replace(record, distance, np.where(usable, channels - record["stand_in"], 0), spacing)
            left &= ~ours
        return new

    def _begin(self, record: Array, earliest: float, spacing: float, rate: float, sent: Mask) -> None:
        """Let a stand-in cover the whole of the gap that is `filling`."""
        newest, gap = float(record["time"][0]), record["filling"][0]
        record["first_usage"] = np.fmin(record["first_usage"], record["usage"] - (newest - earliest) * rate)
        covered = _covered(record, spacing)
        gap[0] = max(gap[0], newest - covered / rate)  # the gap before the first reading has no start
        far, near = (newest - gap) * rate
        # As nearly as can be told, it is the value that ended the gap, which already stands for some of it.
        record["stand_in"] = record["averages"][0, 1 + np.abs(self._scales - near).argmin()]
        if near == 0:
            level = record["level"][0, self._channels.sensors]
            np.copyto(record["stand_in"][0, : len(level)], level, where=~np.isnan(level))
        exposure = record["exposure"][0].copy()
        missing = np.clip(covered - exposure, 0, far - near) * (sent | (exposure > 0))
        self._insert(record, near, missing)
        if covered - far < (span := self._layout.baseline):  # the baseline reaches into the gap
            kept = np.maximum(
                np.minimum(exposure - near, covered - far + span), np.minimum(exposure, span) - missing
            )
            share = np.where(missing > 0, kept / np.clip(exposure + missing, 1e-20, span), 1)
            record["baseline"] = record["stand_in"] + share * (record["baseline"] - record["stand_in"])

    def _insert(self, record: Array, distance: float, usage: Floats) -> None:
        """Insert so much usage of the stand-in at a distance, which makes all that lies behind it older."""
        averages, stand_in, before = record["averages"][0], record["stand_in"][0], record["exposure"][0]
        after = np.maximum(before + usage, 1e-20)
        at, pushed = np.exp(-np.minimum(distance, before) / self._scales), -np.expm1(-usage / self._scales)
        behind = (
            at * averages[1:] + (1 - at) * record["baseline"]
        )  # the further back, the more like the start
        total = averages[1:] * -np.expm1(-before / self._scales)
        total += pushed * (at * stand_in - (at - np.exp(-before / self._scales)) * behind)
        averages[1:] = total / -np.expm1(-after / self._scales)
        averages[0] += (stand_in - averages[0]) * usage / after
        record["exposure"] += usage

    def _replace(self, record: Array, distance: Floats, change: Floats, spacing: float) -> None:
        """`change` is (readings, channels): each value less the stand-in."""
        exposure, span = np.maximum(record["exposure"][0], 1e-20), self._layout.baseline
        weights = np.exp(-distance / self._scales) * -np.expm1(-spacing / self._scales)
        record["averages"][0, 0] += spacing * change.sum(axis=0) / exposure
        record["averages"][0, 1:] += weights @ change / -np.expm1(-exposure / self._scales)
        early = np.clip(distance + spacing - (_covered(record, spacing) - span), 0, spacing)
        record["baseline"] += early @ change / np.minimum(exposure, span)

    def _believed(
        self, record: Array, distance: Floats, raw: Floats, spacing: float
    ) -> tuple[Floats, Floats, Mask]:
        """The distances, the channels' values, and which to use. Last comes the newest value, if they bear it out.

        A late value has no neighbours to tell a spike by, so it must lie near what the part has shown before or since.
        """
        channels, newest = self._channels, record["last"]
        raw = np.vstack((raw, newest))
        raw[:, channels.conditions] = np.where(np.isnan(raw), newest, raw)[:, channels.conditions]
        fault = self._checks.faults(raw, record["familiar"] > 0)
        residuals, terms, usable = channels.residuals(raw, fault, ~np.isnan(raw) & (fault == 0))
        shown = np.zeros((len(record["averages"][0]) + 2, len(newest[0])), np.float32)  # with 0, for healthy
        shown[2:, channels.sensors] = record["averages"][0][:, : len(channels.sensors)]
        shown[0] = np.where(usable[-1], residuals[-1], 0)
        jump = self._checks.jump
        usable &= ~((residuals < shown.min(axis=0) - jump) | (residuals > shown.max(axis=0) + jump))

        last = int(distance.argmin())
        adjacent = usable[last] & (distance[last] < _ADJACENT * spacing) & (record["strikes"][0] > 0)
        usable[-1] &= adjacent & (
            np.abs(residuals[-1] - residuals[last]) <= jump + np.abs(residuals[last]) / 2
        )
        record["level"][0, usable[-1]], record["strikes"][0, usable[-1]] = residuals[-1, usable[-1]], 0
        record["held_back"][0, usable[-1]] = record["holding"][0, usable[-1]] = 0
        values = np.concatenate((residuals[:, channels.sensors], terms), axis=1)
        return np.append(distance, 0), values, usable[:, channels.source]


def _covered(record: Array, spacing: float) -> float:
    """The usage that a life's readings span. The first stands for one spacing."""
    return float(record["usage"][0] - record["first_usage"][0]) + spacing

"""Readings that fall in a gap of the record, added to the averages with the weight that they would have by now.

An average is a weighted sum over the usage behind the part. Where the record has a gap, that weight is missing, and
a late value fills it in. A *distance* here is usage back from the newest reading.
"""

from dataclasses import dataclass

import numpy as np

from wearline.core.age import gaps
from wearline.core.age.meter import DAY
from wearline.core.arrays import Array, Floats, Mask
from wearline.core.layout import Layout
from wearline.core.signals.averages import Channels
from wearline.core.signals.checks import Checks

_OLDEST = 365 * DAY  # a reading from before that comes from a clock that has been reset
_ADJACENT = 2.5  # spacings


@dataclass(frozen=True)
class _Stretches:
    """Intervals of distance."""

    near: Floats
    far: Floats

    def weights(self, scales: Floats) -> Floats:
        """(intervals, 1 + scales): each one's weight in the running mean, then in the exponential averages."""
        length = np.maximum(self.far - self.near, 0)[:, None]
        return np.hstack((length, -np.exp(-self.near[:, None] / scales) * np.expm1(-length / scales)))

    def within(self, near: float, far: float) -> Floats:
        overlap: Floats = np.maximum(np.minimum(self.far, far) - np.maximum(self.near, near), 0)
        return overlap


class LateReadings:
    def __init__(self, layout: Layout, checks: Checks, channels: Channels) -> None:
        self._layout, self._checks, self._channels = layout, checks, channels
        self._scales, self._step = np.array(layout.scales), float(checks.step.min(initial=layout.life))

    def fill(self, record: Array, time: Floats, taken_at: Floats, values: Floats, rate: float) -> Mask:
        """Add one part's old readings, and return those that were new. `rate` is its usage a second back then."""
        seconds = float(record["time"][0]) - time
        nearest = np.array(
            [gaps.claim(record, t) if s < _OLDEST else None for t, s in zip(time, seconds, strict=True)],
            float,
        )
        new: Mask = ~np.isnan(nearest)
        distance = seconds * rate
        if new.any() and record["assumed"][0] and not record["metered"][0]:  # its age counts from first sight
            record["installed"] = np.minimum(record["installed"], taken_at[new].min())
        age = float(record["position"][0] - record["installed"][0])
        ours = new & (distance <= age + self._step / 2) & ~(time < record["start_time"][0])
        if ours.any() and rate > 0 and self._layout.channels:
            spacing = float(record["spacing"][0]) * rate
            span = np.minimum(
                nearest[ours] * rate, self._step if len(time) == 1 else max(self._step, spacing)
            )
            self._average(record, _Stretches(distance[ours], distance[ours] + span), values[ours], rate, age)
        return new

    def _average(self, record: Array, filled: _Stretches, values: Floats, rate: float, age: float) -> None:
        spacing = min(float(record["spacing"][0]) * rate, float((filled.far - filled.near).max()))
        start, end = (float(record["time"][0]) - record["gaps"][0]).T * rate
        reach = age + spacing
        missing = _Stretches(np.minimum(end + spacing, reach), np.minimum(start, reach))
        filled, values, usable = self._believed(record, filled, values, spacing)

        added = filled.weights(self._scales).T[:, :, None] * usable  # (averages, readings, channels)
        whole = _Stretches(np.zeros(1), np.array([reach])).weights(self._scales)[0]
        gathered = _Stretches(np.zeros(len(usable.T)), record["exposure"][0]).weights(self._scales).T
        left = whole - missing.weights(self._scales).sum(axis=0) - filled.weights(self._scales).sum(axis=0)
        known = np.minimum(np.maximum(left[:, None], 1e-9), gathered)
        record["averages"] = _blend(record["averages"][0], known, values, added)

        first_seen = max(
            float(np.nan_to_num(record["usage"][0] - record["first_usage"][0])), filled.near.max()
        )
        window = first_seen + spacing - self._layout.baseline, first_seen + spacing
        early = filled.within(*window)[None, :, None] * usable
        left = (
            min(self._layout.baseline, window[1])
            - missing.within(*window).sum()
            - filled.within(*window).sum()
        )
        known = np.minimum(max(left, 1e-9), record["exposure"])
        record["baseline"] = _blend(record["baseline"], known, values, early)
        record["exposure"] = np.minimum(record["exposure"] + added[0].sum(axis=0), reach)
        record["first_usage"] = record["usage"] - first_seen

    def _believed(
        self, record: Array, filled: _Stretches, raw: Floats, spacing: float
    ) -> tuple[_Stretches, Floats, Mask]:
        """The channels' values, and which to use. If they bear out a newest value that was in doubt, it joins them.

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

        last = int(filled.near.argmin())
        adjacent = usable[last] & (filled.near[last] < _ADJACENT * spacing) & (record["strikes"][0] > 0)
        usable[-1] &= adjacent & (
            np.abs(residuals[-1] - residuals[last]) <= jump + np.abs(residuals[last]) / 2
        )
        record["level"][0, usable[-1]], record["strikes"][0, usable[-1]] = residuals[-1, usable[-1]], 0
        record["held_back"][0, usable[-1]] = record["holding"][0, usable[-1]] = 0
        filled = _Stretches(np.append(filled.near, 0), np.append(filled.far, spacing * usable[-1].any()))
        values = np.concatenate((residuals[:, channels.sensors], terms), axis=1)
        return filled, np.where(usable[:, channels.source], values, 0), usable[:, channels.source]


def _blend(averages: Floats, known: Floats, values: Floats, weights: Floats) -> Floats:
    """Averages that carry the `known` weight, joined by (readings, channels) values of these weights."""
    total = known + weights.sum(axis=1)
    blended: Floats = (averages * known + (weights * values).sum(axis=1)) / np.maximum(total, 1e-300)
    return np.where(weights.sum(axis=1) > 0, blended, averages)

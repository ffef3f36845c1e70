"""Whether a part has left its normal behaviour.

Each watched signal is taken less its reference, which allows for the operating conditions. Its *recent* value is an
exponential average of that. Its *level* is the mean over the part's early life, since no two machines read alike.
The two may differ by the signal's *band*: how far healthy machines wandered in training, or more if this one is
noisier. A case opens when any signal leaves its band, and closes when all have been well inside for a while.
"""

from dataclasses import dataclass
from math import inf, nan
from typing import Any

import numpy as np

from wearline.core.age.usage import Ages
from wearline.core.arrays import Array, Floats, Mask
from wearline.core.layout import Layout, Normal
from wearline.core.normal.reference import Reference
from wearline.core.runs import Runs

FEWEST_STEPS = 3  # that a signal is smoothed over
# These are in a signal's smoothing spans.
YOUNG = 5  # it is not judged before
_SETTLE = 10  # the least that its level is learnt over
_NOISE = 15  # its noise is learnt over so many
_CALM = 3  # a case closes after so many well inside the bands
_LONGEST = 0.1  # the most that one value stands for, unless the usual step is longer

_INSIDE = 0.8  # of the band
_DEVIATIONS = 6.0  # a part's own band, in standard deviations of its recent value
_TINY = 1e-300
_MOST_NAMED = 5


@dataclass(frozen=True)
class Watched:
    changed: Mask  # (n,) a case is open
    # (n, 2, watched): recent less level, in bands and NaN while it is not judged; and the level.
    departure: Floats


class Watcher:
    """Keeps the normal behaviour in the records of one layout up to date."""

    def __init__(self, layout: Layout) -> None:
        self._names, self._normal = layout.watched, layout.normal or Normal(1.0, 1.0)
        self._reference = Reference(layout)
        signals = [layout.signals[place] for place in self._reference.places]
        step = np.array([signal.step for signal in signals])
        self._band = np.array([signal.band for signal in signals], np.float64)
        self._smoothing = np.maximum(self._normal.smoothing, FEWEST_STEPS * step)
        self._settle = np.maximum(self._normal.settle, _SETTLE * self._smoothing)
        self._longest = np.maximum(step, _LONGEST * self._smoothing)

    def watch(
        self,
        records: Array,
        runs: Runs,
        values: Floats,
        span: Floats,
        trust: Floats,
        ages: Ages,
        in_life: Mask,
    ) -> Watched:
        """Fold in (n, signals) values less their reference. Each stands for `span` of usage, times `trust`."""
        if not self._names:
            return _unwatched(len(values))
        places = self._reference.places
        weight = np.clip(span[:, places], 0, self._longest) * trust[:, places] * in_life[:, None]
        if self._normal.warm_up:
            warm = runs.streak(ages.step, ages.running, records["normal_warm"])
            records["normal_warm"] = warm[runs.last]
            weight *= (warm >= self._normal.warm_up)[:, None]
        values = values[:, places].astype(np.float64)
        weight[np.isnan(values)] = 0  # no value has been believed yet
        values[weight == 0] = 0
        seen = runs.accumulate(np.add, weight.copy(), records["normal_seen"])
        records["normal_seen"] = seen[runs.last]

        recent, noise = self._smooth(records, runs, values, weight, seen)
        band = self._bands(noise, seen)
        level = _learn(records, runs, values, weight * (seen <= self._settle), recent, _INSIDE * band)
        excess = (recent - level) / band
        worst = np.abs(excess).max(axis=1)
        calm = runs.streak(weight.max(axis=1), worst < _INSIDE, records["normal_calm"])
        outside, back = worst > 1, calm >= _CALM * self._normal.smoothing
        changed = runs.hold(outside, outside | back, records["changed"])
        records["normal_calm"], records["changed"] = calm[runs.last], changed[runs.last]
        return Watched(changed > 0, _departure(excess, band, level))

    def _smooth(
        self, records: Array, runs: Runs, values: Floats, weight: Floats, seen: Floats
    ) -> tuple[Floats, Floats]:
        """The recent values, and the sums of their squared early steps."""
        # At first the plain mean moves faster, and it owes nothing to a starting value.
        share = np.maximum(-np.expm1(-weight / self._smoothing), weight / np.maximum(seen, _TINY))
        recent, previous = values.copy(), records["normal_recent"]
        for rows, count in runs.rounds:
            now, previous = recent[rows], previous[:count]
            now -= previous
            now *= share[rows]
            now += previous
            previous = now
        early = (seen > self._smoothing) & (seen <= _NOISE * self._smoothing)
        steps = (recent - runs.before(recent, records["normal_recent"])) * early
        noise = runs.accumulate(np.add, steps * steps, records["normal_noise"])
        records["normal_recent"], records["normal_noise"] = recent[runs.last], noise[runs.last]
        return recent, noise

    def _bands(self, noise: Floats, seen: Floats) -> Floats:
        """Infinite while a signal is too young to judge.

        Over one smoothing span, the squared steps of an exponential average of noise add up to twice its variance.
        That holds at any rate of readings, and a drift hardly adds to it, so wear does not widen the band.
        """
        spans = seen / self._smoothing
        own = _DEVIATIONS * np.sqrt(noise / (2 * np.clip(spans - 1, 1, _NOISE - 1)))
        return np.where(spans < YOUNG, inf, np.maximum(self._band, own))

    def standing(self, records: Array) -> Watched:
        """The parts as they are now."""
        if not self._names:
            return _unwatched(len(records))
        band, level = self._bands(records["normal_noise"], records["normal_seen"]), records["normal_level"]
        excess = (records["normal_recent"] - level) / band
        return Watched(records["changed"] > 0, _departure(excess, band, level))

    def reasons(self, departure: Floats, latest: Floats) -> list[dict[str, Any]]:
        """The signals that hold one moment's case open, the furthest out first.

        `latest` has every signal's latest believed value, less its reference. `value` is that value, and `expected`
        is this part's normal under the same conditions.
        """
        reference, (excess, level) = self._reference, departure
        conditions = np.nan_to_num(latest[reference.conditions]) + reference.centre
        fleet = reference.at(conditions[None])[0]
        value, expected = fleet + latest[reference.places], fleet + level
        size = np.nan_to_num(np.abs(excess))
        return [
            {
                "signal": self._names[k],
                "value": float(f"{value[k]:.6g}"),
                "expected": float(f"{expected[k]:.6g}"),
                "drift": float(f"{value[k] - expected[k]:.4g}"),
            }
            for k in np.argsort(-size, kind="stable")[:_MOST_NAMED]
            if size[k] >= min(_INSIDE, size.max()) and np.isfinite(value[k])
        ]

    def normal_range(self, record: Array, values: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest normal values of one part, under the conditions in (n, signals) `values`.

        `record` is an array of one. Both results are (n, signals), and NaN for a signal that is not judged.
        """
        low, high = np.full((2, *values.shape), nan)
        if self._names:
            reference = self._reference
            band = self._bands(record["normal_noise"], record["normal_seen"])
            band[np.isinf(band)] = nan
            middle = reference.at(values[:, reference.conditions]) + record["normal_level"]
            low[:, reference.places], high[:, reference.places] = middle - band, middle + band
        return low, high


def _learn(
    records: Array, runs: Runs, values: Floats, weight: Floats, recent: Floats, reach: Floats
) -> Floats:
    """Each reading's level. It learns only while the recent value is within `reach`, so a fault is not learnt."""
    level, learnt = records["normal_level"], records["normal_learnt"]
    if not weight.any():
        held: Floats = level[runs.run]
        return held
    levels = np.empty(values.shape)
    for rows, count in runs.rounds:
        now, total = level[:count], learnt[:count]  # views, so the records are updated too
        taken = weight[rows] * (np.abs(recent[rows] - now) <= reach[rows])
        total += taken
        now += (values[rows] - now) * (taken / (total + _TINY))
        levels[rows] = now
    return levels


def _departure(excess: Floats, band: Floats, level: Floats) -> Floats:
    return np.stack((np.where(np.isinf(band), nan, excess), level), axis=1, dtype=np.float32)


def _unwatched(count: int) -> Watched:
    return Watched(np.zeros(count, np.bool_), np.empty((count, 2, 0), np.float32))

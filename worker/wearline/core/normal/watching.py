"""Whether a part has left its normal behaviour.

Each watched signal is taken less its reference, which allows for the operating conditions. Its *recent* value is an
exponential average of that. Its *level* is the mean over the part's early life, since no two machines read alike.
The two may differ by the signal's *band*: how far healthy machines wandered in training, or more if this one is
noisier. The band is drawn towards the reference by the signal's *slack*, or a fault that was already growing in early
life would pass for this machine's way. A case opens when any signal leaves its band, and closes when all have been
well inside for a while.
"""

from dataclasses import dataclass
from math import nan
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
_LONGEST = 0.05  # the most that one value stands for, unless the usual step is longer

_INSIDE = 0.8  # of the band
_DEVIATIONS = 6.0  # a part's own band, in standard deviations of its recent value
_TINY = 1e-300
_MOST_NAMED = 5


@dataclass(frozen=True)
class Watched:
    changed: Mask  # (n,) a case is open
    # (n, 2, watched): how far out the recent value is, in bands and NaN while it is not judged; and the level.
    departure: Floats


class Watcher:
    """Keeps the normal behaviour in the records of one layout up to date."""

    def __init__(self, layout: Layout) -> None:
        self._names, self._normal = layout.watched, layout.normal or Normal(1.0, 1.0)
        self._reference = Reference(layout)
        signals = [layout.signals[place] for place in self._reference.places]
        step = np.array([signal.step for signal in signals])
        self._band = np.array([signal.band for signal in signals], np.float64)
        self._slack = np.array([signal.slack for signal in signals], np.float64)
        self._smoothing = np.maximum(self._normal.smoothing, FEWEST_STEPS * step)
        self._settle = np.maximum(self._normal.settle / self._smoothing, _SETTLE)
        self._longest = np.maximum(step / self._smoothing, _LONGEST)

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
        places, counts = self._reference.places, in_life
        if self._normal.warm_up:
            warm = runs.streak(ages.step, ages.running, records["normal_warm"])
            records["normal_warm"] = warm[runs.last]
            counts = counts & (warm >= self._normal.warm_up)
        values = values.take(places, axis=1)
        known = ~np.isnan(values)  # else no value has been believed yet
        # From here on, ages are in smoothing spans.
        weight = np.minimum(np.maximum(span.take(places, axis=1), 0) / self._smoothing, self._longest)
        weight *= trust.take(places, axis=1) * (known & counts[:, None])
        values = np.where(known, values, 0)
        seen = runs.accumulate(np.add, weight.copy(), records["normal_seen"])
        records["normal_seen"] = seen[runs.last]

        # At first the plain mean moves faster than the exponential one, and it owes nothing to a starting value.
        mean_share = weight / (seen + _TINY)
        recent, noise = _smooth(records, runs, values, np.maximum(-np.expm1(-weight), mean_share), seen)
        band = self._bands(noise, seen)
        level = _learn(records, runs, values, mean_share * (seen <= self._settle), recent, band)
        excess = (recent - self._middle(level)) / band
        return Watched(_cases(records, runs, excess, weight), _departure(excess, level))

    def _bands(self, noise: Floats, seen: Floats) -> Floats:
        """NaN while a signal is too young to judge.

        Over one smoothing span, the squared steps of an exponential average of noise add up to twice its variance.
        That holds at any rate of readings, and a drift hardly adds to it, so wear does not widen the band.
        """
        spans = np.where(seen < YOUNG, nan, np.minimum(seen, _NOISE) - 1)
        bands: Floats = np.maximum(self._band, np.sqrt(noise * (_DEVIATIONS**2 / 2) / spans))
        return bands

    def _middle(self, level: Floats) -> Floats:
        middle: Floats = level - np.minimum(np.maximum(level, -self._slack), self._slack)
        return middle

    def standing(self, records: Array) -> Watched:
        """The parts as they are now."""
        if not self._names:
            return _unwatched(len(records))
        band, level = self._bands(records["normal_noise"], records["normal_seen"]), records["normal_level"]
        excess = (records["normal_recent"] - self._middle(level)) / band
        return Watched(records["changed"] > 0, _departure(excess, level))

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
            middle = reference.at(values[:, reference.conditions]) + self._middle(record["normal_level"])
            low[:, reference.places], high[:, reference.places] = middle - band, middle + band
        return low, high


def _smooth(records: Array, runs: Runs, values: Floats, share: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """The recent values, and the sums of their squared early steps."""
    recent, steps, previous = np.empty(share.shape), np.empty(share.shape), records["normal_recent"]
    for rows, count in runs.rounds:
        step = np.multiply(values[rows] - previous[:count], share[rows], out=steps[rows])
        previous = np.add(previous[:count], step, out=recent[rows])
    steps *= steps * ((seen > 1) & (seen <= _NOISE))
    noise = runs.accumulate(np.add, steps, records["normal_noise"])
    records["normal_recent"], records["normal_noise"] = recent[runs.last], noise[runs.last]
    return recent, noise


def _learn(records: Array, runs: Runs, values: Floats, share: Floats, recent: Floats, band: Floats) -> Floats:
    """Each reading's level. It learns only while the recent value is well inside the band, so a fault is not learnt."""
    level = records["normal_level"]
    if not share.any():
        held: Floats = level[runs.run]
        return held
    levels, reach = np.empty(share.shape), _INSIDE * band
    for rows, count in runs.rounds:
        now = level[:count]  # a view, so the records are updated too
        now += np.where(np.abs(recent[rows] - now) > reach[rows], 0, (values[rows] - now) * share[rows])
        levels[rows] = now
    return levels


def _cases(records: Array, runs: Runs, excess: Floats, weight: Floats) -> Mask:
    """Whether a case is open after each reading."""
    worst = np.fmax.reduce(np.abs(excess), axis=1, initial=0)
    outside: Mask = worst > 1
    if not (outside.any() or records["changed"].any()):
        return outside
    calm = runs.streak(weight.max(axis=1), worst < _INSIDE, records["normal_calm"])
    changed: Mask = runs.hold(outside, outside | (calm >= _CALM), records["changed"]) > 0
    records["normal_calm"], records["changed"] = (calm * changed)[runs.last], changed[runs.last]
    return changed


def _departure(excess: Floats, level: Floats) -> Floats:
    both = np.empty((len(excess), 2, excess.shape[1]), np.float32)
    both[:, 0], both[:, 1] = excess, level
    return both


def _unwatched(count: int) -> Watched:
    return Watched(np.zeros(count, np.bool_), np.empty((count, 2, 0), np.float32))

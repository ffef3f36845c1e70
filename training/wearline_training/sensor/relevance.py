"""Which signals and attributes say anything about failure.

At each failure, the failing part is ranked among the others that reached its age. A value that tells nothing
gives ranks spread evenly; wear puts them at one end, or with two failure modes at both.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import false_discovery_control, norm, rankdata

from wearline.core.arrays import Floats, Indices, Mask
from wearline_training.sensor.features import BASELINE, FAST, MEAN, MEDIUM, OneHot
from wearline_training.sensor.study import Study
from wearline_training.sensor.traces import Landmarks, column_signals

_FALSE_DISCOVERIES = 0.05
# Among so few signals a set point is kept untested: it sets the pace of wear, which ranks do not show.
_FEW = 6
_LAG = 0.01  # of a life
_MOST_FAILURES = 400
_MOST_PEERS = 60


@dataclass(frozen=True)
class ScoreStatistics:
    """One a failure, so that any set of lives can be judged alone."""

    life: Indices  # (failures,)
    score: Floats  # (failures, tests, columns)
    variance: Floats

    def strength(self, lives: Mask) -> Floats:
        """(tests, columns) z-scores from the failures of these lives."""
        rows = lives[self.life]
        z: Floats = np.abs(self.score[rows].sum(axis=0)) / np.sqrt(self.variance[rows].sum(axis=0) + 1e-9)
        return z


class Relevance:
    """The evidence on each signal and attribute, from the values `lag` before each failure."""

    def __init__(self, landmarks: Landmarks, study: Study, rng: np.random.Generator) -> None:
        layout, one_hot = study.layout, OneHot.of(study.attributes)
        lag = study.warning / 8 if study.brief else _LAG * layout.life
        self._set_points = np.array([signal.repeats is None for signal in column_signals(layout)], np.bool_)
        self._conditions = np.array(
            [signal.role == "condition" for signal in column_signals(layout)], np.bool_
        )
        averages = landmarks.inputs.averages
        recent = averages[:, MEDIUM]
        kinds = (
            recent - averages[:, BASELINE],
            averages[:, FAST] - averages[:, -1],
            recent,
            averages[:, MEAN],
        )
        self._signals = weigh(landmarks, np.stack(kinds, axis=1), study.weight, lag, rng)
        self._attributes = weigh(
            landmarks, one_hot(landmarks.inputs.attributes)[:, None], study.weight, lag, rng
        )

    def strongest(self, lives: Mask, most: int) -> Mask:
        """At most so many columns that tell in any way."""
        strength = self._signals.strength(lives)
        leading: Mask = rankdata(-strength.max(axis=0), method="ordinal") <= most
        return significant(strength) & leading

    def among(self, lives: Mask) -> tuple[Mask, Mask, Mask]:
        """The columns whose drift tells, those of which only the level does, and the attributes that do."""
        strength = self._signals.strength(lives)
        drifting = significant(strength[[0, 1, 4, 5]])
        steady = significant(strength)
        if drifting.any():  # how large a symptom is depends on the conditions that it was measured in
            steady |= self._conditions
        if drifting.any() and np.count_nonzero(strength.any(axis=0)) <= _FEW:
            steady |= self._set_points & strength.any(axis=0)
        return drifting, steady & ~drifting, significant(self._attributes.strength(lives))


def weigh(
    landmarks: Landmarks, values: Floats, weight: Floats, lag: float, rng: np.random.Generator
) -> ScoreStatistics:
    """Compare (landmarks, kinds, columns) values `lag` before each failure. Each kind gives two tests."""
    age = landmarks.inputs.age
    starts = np.flatnonzero(np.diff(landmarks.trace, prepend=-1))
    first, end = age[starts], (age + landmarks.remaining)[starts]
    width = end.max() + 1
    key = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(age))) * width + age
    failures = rng.permutation(np.flatnonzero(landmarks.failed[starts]))[:_MOST_FAILURES]
    score = np.zeros((len(failures), 2 * values.shape[1], values.shape[2]))
    variance = np.zeros_like(score)
    for k, failure in enumerate(failures):
        at = max(end[failure] - lag, first[failure])
        peers = np.flatnonzero((first <= at) & (end >= end[failure]) & (np.arange(len(starts)) != failure))
        peers = rng.permutation(peers)
        if (stands_for := weight[landmarks.life[starts[peers]]].astype(float)).max(initial=1) > 1:
            peers = rng.choice(peers, min(len(peers), _MOST_PEERS), p=stands_for / stands_for.sum())
        members = np.append(failure, peers[:_MOST_PEERS])
        seen = values[np.searchsorted(key, members * width + at, side="right") - 1]
        known = ~np.isnan(seen)
        count = np.maximum(known.sum(axis=0), 1)
        ranks = (rankdata(np.where(known, seen, np.inf), axis=0) - 0.5) / count - 0.5
        tests, known, count = (
            np.concatenate(x, axis=-2) for x in ((ranks, ranks**2), (known,) * 2, (count,) * 2)
        )
        tests = (tests - (tests * known).sum(axis=0) / count) * known
        score[k], variance[k] = tests[0], (tests**2).sum(axis=0) / count * known[0]
    return ScoreStatistics(landmarks.life[starts[failures]], score, variance)


def significant(strength: Floats) -> Mask:
    """The columns whose best test stands out, allowing for how many were tried."""
    p = np.minimum(2 * norm.sf(strength.max(axis=0)) * len(strength), 1)
    found: Mask = false_discovery_control(p) <= _FALSE_DISCOVERIES if len(p) else p > 0
    return found

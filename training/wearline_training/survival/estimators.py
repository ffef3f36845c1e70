"""Who was at risk, and who failed, at each age."""

from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.survival.lives import Lives


def at_risk(lives: Lives, ages: Floats) -> Floats:
    """The weight of the lives with entry < age ≤ duration, at rising ages."""

    def reaching(ends: Floats) -> Floats:
        counts = np.bincount(np.searchsorted(ages, ends, "right"), lives.weight, len(ages) + 1)
        return counts[::-1].cumsum()[::-1][1:]

    return np.maximum(reaching(lives.duration) - reaching(lives.entry), 0)


def failures_at(lives: Lives, ages: Floats) -> Floats:
    """The weight of the failures after the age before, up to each of these."""
    cell = np.searchsorted(ages, lives.duration[lives.failed])
    return np.bincount(cell, lives.weight[lives.failed], len(ages) + 1)[:-1].astype(np.float64)


@dataclass(frozen=True)
class Steps:
    """A function of age that jumps at `ages`."""

    ages: Floats
    values: Floats
    start: float = 0.0

    def __call__(self, ages: Floats) -> Floats:
        return np.append(self.start, self.values)[np.searchsorted(self.ages, ages, "right")]


def product_limit(lives: Lives) -> Steps:
    """−log of the Kaplan-Meier curve. Where all at risk fail, half a life is spared to keep it finite."""
    ages = np.unique(lives.duration[lives.failed])
    risk, failed = at_risk(lives, ages), failures_at(lives, ages)
    left = np.where(risk - failed > 1e-9 * risk, risk - failed, np.minimum(risk, 1) / 2)
    return Steps(ages, np.log(risk / left).cumsum())


def exposure(lives: Lives, start: float, end: float) -> Floats:
    """The age that each life spent under observation between two ages."""
    return np.clip(lives.duration, start, end) - np.clip(lives.entry, start, end)


def ranks(values: Floats, weight: Floats) -> Floats:
    """The weight below each value, plus half of that tied with it."""
    _, tie = np.unique(values, return_inverse=True)
    counts = np.bincount(tie, weight)
    return np.asarray((counts.cumsum() - counts / 2)[tie])


def failure_ages(lives: Lives, shares: Floats | float) -> Floats:
    """Quantiles of the observed failures, each the age of one of them."""
    failed = lives.failed
    return np.asarray(
        np.quantile(lives.upper[failed], shares, weights=lives.weight[failed], method="inverted_cdf")
    )


def knots_for(lives: Lives, count: int) -> Floats:
    """About `count` ages from 0 to the oldest seen, closest together where the failures are."""
    ages = np.unique(lives.duration[lives.failed])
    if len(ages) > count:
        even = ages[np.searchsorted(ages, np.linspace(0, ages[-1], count // 3))]
        ages = np.unique(np.r_[even, failure_ages(lives, np.linspace(0, 1, count - count // 3))])
    # A failure is spread over the gap before it, but not over a long quiet spell, and tied ones less far.
    gaps = np.diff(ages, prepend=0)
    usual, resolution = 2 * np.median(gaps), np.diff(np.unique(lives.duration), prepend=0).min()
    tied = np.maximum(failures_at(lives.take(np.isin(lives.duration, ages)), ages), 1)
    spread = np.maximum(np.where(gaps > 3 * usual, usual, gaps) / tied, resolution)
    return np.unique(np.r_[0, ages, (ages - spread)[spread < 0.6 * gaps], lives.oldest])

"""What a replacement policy comes to over many lives, some of them censored or first seen late.

Under a policy, a life ends in a planned replacement or in a failure. One that was cut short before either is
censored. The Aalen-Johansen estimator gives the share of each ending, and the mean life used.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from wearline.core.arrays import Floats, Mask
from wearline.core.forecast.policy import Policy
from wearline.history.lives import Life
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import Weibull, weibull_hazard


@dataclass(frozen=True)
class Observed:
    """What a policy comes to on the exposure that was observed. Each has an entry for every weighting of the lives."""

    failures: Floats
    replacements: Floats
    exposure: Floats  # less than the record's, by what the parts that it replaced went on to do


@dataclass(frozen=True)
class Renewal:
    """Each has an entry for every weighting of the lives."""

    failing: Floats  # the share of lives that end in failure
    used: Floats  # the mean age at which they end
    unseen: Floats  # the share that outlast the data, whose fate is extrapolated

    def cost_rate(self, policy: Policy) -> Floats:
        return policy.cost_of(self.failing) / self.used


def failures(lives: Lives, due: Floats) -> Mask:
    """A replacement that is due at the moment of failure comes too late."""
    return lives.failed & (due >= lives.duration)


def were_replaced(lives: Sequence[Life]) -> Mask:
    """The lives that the record ends with a planned replacement."""
    return np.array([life.ended is not None and life.ended.kind == "replaced" for life in lives], np.bool_)


def observed(lives: Lives, due: Floats, replaced: Mask, weights: Floats) -> Observed:
    """Count what would have happened, with nothing extrapolated.

    The planned replacements on record stand under every policy, since nothing shows what those parts would have done.
    """
    failed = failures(lives, due)
    planned = ~failed & (replaced | (due <= lives.duration))
    return Observed(
        weights @ failed,
        weights @ planned,
        weights @ (np.clip(due, lives.entry, lives.duration) - lives.entry),
    )


def renewal(lives: Lives, due: Floats, tails: Sequence[Weibull], weights: Floats | None = None) -> Renewal:
    """`due` is the age at which each life would be replaced, or infinity. `weights` are (weightings, lives).

    Lives that outlast the data go on along their weighting's tail. The policy is taken to fare with them as it did on
    record: with as many replacements, and as many failures missed, for each failure that would have come.
    """
    weights = np.ones((1, len(due))) if weights is None else weights
    seen = due >= lives.entry  # else the policy would have replaced it before it was first seen
    stop, failed = np.minimum(due, lives.duration), failures(lives, due)
    ended = seen & (failed | (due <= lives.duration))
    ages = np.unique(np.r_[stop[ended], stop.max()])

    def until(values: Floats, counted: Mask, side: str) -> Floats:
        """At each age, the weight of the counted lives whose value comes before it."""
        order = np.flatnonzero(counted)[np.argsort(values[counted])]
        totals = np.pad(weights[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
        return totals[:, np.searchsorted(values[order], ages, "left" if side == "before" else "right")]

    at_risk = np.maximum(until(lives.entry, seen, "to") - until(stop, seen, "before"), 1e-9)
    ending, failing = (
        np.diff(until(stop, kind, "to"), prepend=0) / at_risk for kind in (ended, failed & seen)
    )
    alive = np.pad(np.cumprod(1 - np.minimum(ending, 1), axis=1), ((0, 0), (1, 0)), constant_values=1)
    share, used = (alive[:, :-1] * failing).sum(axis=1), alive[:, :-1] @ np.diff(ages, prepend=0)
    unseen = alive[:, -1]
    endings = np.maximum(weights @ ended, 1e-9)
    hastening = np.maximum(endings / np.maximum(weights @ lives.failed, 1e-9), 1)
    beyond = [
        _mean_beyond(tail, factor, float(ages[-1])) for tail, factor in zip(tails, hastening, strict=True)
    ]
    share, used = share + unseen * (weights @ (failed & seen)) / endings, used + unseen * beyond
    return Renewal(share, np.maximum(used, 1e-9 * tails[0].mean), unseen)


def _mean_beyond(tail: Weibull, factor: float, age: float) -> float:
    """The mean life left at this age, with the tail's hazard multiplied by a factor."""
    weibull = Weibull(tail.scale / factor ** (1 / tail.shape), tail.shape)
    reached = min(float(weibull_hazard(age, weibull.scale, weibull.shape)), 50.0)
    return float(weibull.mean * gammaincc(1 / weibull.shape, reached) * np.exp(reached))

"""What a replacement policy comes to over many lives, some of them censored or first seen late.

Under a policy, a life ends in a planned replacement or in a failure. One that was cut short before either is
censored. The Aalen-Johansen estimator gives the share of each ending, and the mean life used.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from wearline.core.arrays import Floats, Mask
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import Weibull, weibull_hazard


@dataclass(frozen=True)
class Renewal:
    """Each has an entry for every weighting of the lives."""

    failing: Floats  # the share of lives that end in failure
    used: Floats  # the mean age at which they end
    unseen: Floats  # the share that outlast the data, whose fate is extrapolated

    def cost_rate(self, planned_cost: float, failure_cost: float) -> Floats:
        return (planned_cost + (failure_cost - planned_cost) * self.failing) / self.used


def failures(lives: Lives, due: Floats) -> Mask:
    """A replacement that is due at the moment of failure comes too late."""
    return lives.failed & (due >= lives.duration)


def renewal(lives: Lives, due: Floats, tail: Weibull, weights: Floats | None = None) -> Renewal:
    """`due` is the age at which each life would be replaced, or infinity. `weights` are (weightings, lives).

    Lives that outlast the data run to failure along `tail` if the policy never replaces; else they are replaced then.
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
    if np.isinf(due).all():
        share, used = share + unseen, used + unseen * _mean_beyond(tail, float(ages[-1]))
    return Renewal(share, np.maximum(used, 1e-9 * tail.mean), unseen)


def _mean_beyond(weibull: Weibull, age: float) -> float:
    reached = min(float(weibull_hazard(age, weibull.scale, weibull.shape)), 50.0)
    return float(weibull.mean * gammaincc(1 / weibull.shape, reached) * np.exp(reached))

"""Survival as observed, with no model."""

import warnings
from dataclasses import dataclass

import numpy as np
from lifelines import KaplanMeierFitter, NelsonAalenFitter
from lifelines.exceptions import StatError

from wearline.core.arrays import Floats, Indices
from wearline_training.survival.lives import Lives

_RESAMPLES = 200


@dataclass(frozen=True)
class Observed:
    """Steps from age 0. Each curve is (3, ages): the estimate, then its 95% band."""

    ages: Floats
    survival: Floats
    cumulative_hazard: Floats

    @property
    def median(self) -> float | None:
        reached = self.ages[self.survival[0] <= 0.5 + 1e-12]
        return float(reached[0]) if len(reached) else None


def observed(lives: Lives) -> Observed | None:
    """Kaplan-Meier and Nelson-Aalen, or Turnbull for intervals. None where late entry leaves them undefined."""
    if lives.interval.any():
        return None if lives.entry.any() else _turnbull(lives)
    data = {"durations": lives.duration, "event_observed": lives.failed, "weights": lives.weight}
    data |= {"entry": lives.entry} if lives.entry.any() else {}
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # of weights that are not whole
        try:
            product, summed = (
                KaplanMeierFitter().fit(**data),
                NelsonAalenFitter(nelson_aalen_smoothing=False).fit(**data),
            )
        except StatError:  # for a while, no part was under observation
            return None
    survival = np.column_stack([product.survival_function_, product.confidence_interval_]).T
    hazard = np.column_stack([summed.cumulative_hazard_, summed.confidence_interval_]).T
    steps = np.r_[True, np.diff(hazard[0]) != 0]
    steps[-1] = True
    return Observed(np.asarray(product.timeline)[steps], survival[:, steps], hazard[:, steps])


def _turnbull(lives: Lives) -> Observed:
    """Turnbull's curve. Its band has no formula, so it comes from resampling the lives."""
    lives = lives.sample(20_000)
    ages = np.r_[np.unique(lives.upper[lives.failed]), np.inf]
    last = np.where(lives.failed, np.searchsorted(ages, lives.upper) + 1, len(ages))
    first = np.minimum(np.searchsorted(ages, lives.duration, "right"), last - 1)
    spans, span = np.unique(np.column_stack([first, last]), axis=0, return_inverse=True)
    weight = np.bincount(span.ravel(), lives.weight).astype(np.float64)
    even = np.full(len(ages), 1 / len(ages))
    mass = _settle(even, spans, weight, 2000)
    resampled = np.random.default_rng(0).multinomial(
        max(round(lives.count), 1), weight / lives.count, _RESAMPLES
    )
    start = 0.99 * mass + 0.01 * even  # near the answer, but with no age ruled out
    masses = np.array([mass, *(_settle(start, spans, counts, 60) for counts in resampled)])
    curve, *others = np.clip(1 - masses.cumsum(axis=1) + masses, 0, 1)
    low, high = np.quantile(others, [0.025, 0.975], axis=0)
    survival = np.array([curve, np.minimum(low, curve), np.maximum(high, curve)])
    hazard = -np.log(np.where(survival > 1e-6, survival, np.nan))
    return Observed(np.r_[0, ages[:-1]], survival, hazard[[0, 2, 1]])


def _settle(mass: Floats, spans: Indices, weight: Floats, rounds: int) -> Floats:
    """Shares out each life over the span of ages at which it may have failed, until the shares settle."""
    (first, last), share = np.ascontiguousarray(spans.T), weight / weight.sum()
    for _ in range(rounds):
        below = np.append(0, mass.cumsum())
        claim = share / np.maximum(below[last] - below[first], 1e-15)
        gain = (np.bincount(first, claim, len(below)) - np.bincount(last, claim, len(below))).cumsum()[:-1]
        mass, change = mass * gain, np.abs(mass * (gain - 1)).sum()
        if change < 1e-7:
            break
    return mass

"""Survival as observed, with no model."""

import warnings
from dataclasses import dataclass

import numpy as np
from lifelines import KaplanMeierFitter, NelsonAalenFitter
from lifelines.exceptions import StatError

from wearline.core.arrays import Floats
from wearline_training.survival.lives import Lives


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
    """Shares out each life over the ages at which it may have failed, until the shares settle. No band."""
    lives = lives.sample(20_000)
    ages = np.r_[np.unique(lives.upper[lives.failed]), np.inf]
    last = np.where(lives.failed, np.searchsorted(ages, lives.upper) + 1, len(ages))
    first = np.minimum(np.searchsorted(ages, lives.duration, "right"), last - 1)
    mass = np.full(len(ages), 1 / len(ages))
    for _ in range(2000):
        below = np.r_[0, mass.cumsum()]
        claim = lives.weight / lives.count / np.maximum(below[last] - below[first], 1e-15)
        gain = (np.bincount(first, claim, len(below)) - np.bincount(last, claim, len(below))).cumsum()[:-1]
        mass, change = mass * gain, np.abs(mass * (gain - 1)).sum()
        if change < 1e-7:
            break
    survival = np.tile(np.clip(1 - np.r_[0, mass[:-1].cumsum()], 0, 1), (3, 1))
    return Observed(np.r_[0, ages[:-1]], survival, -np.log(np.where(survival > 1e-6, survival, np.nan)))

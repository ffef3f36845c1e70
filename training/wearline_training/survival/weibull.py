"""The two-parameter Weibull: its curves, and the one fit of it that every command uses."""

from contextlib import suppress
from dataclasses import dataclass, field
from math import gamma, log
from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.model import Attribute
from wearline_training.lifetimes.fit import CannotFit
from wearline_training.survival.bounds import Draws
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull_fit import MIN_FAILURES, Estimate, estimate_weibull

_USUAL_SHAPE = 2.0  # for wear, when the failures are too few to tell
_STEEPEST = 40.0
# The grid's points are where remaining life's cumulative hazard reaches these, whatever the shape and age.
LEVELS = np.r_[np.geomspace(1e-15, 1e-5, 30, endpoint=False), np.geomspace(1e-5, 30, 140)]
_WORN_OUT = 1e12  # a cumulative hazard past which a part gets no older


@dataclass(frozen=True)
class Weibull:
    scale: float
    shape: float
    notes: dict[str, Any] = field(default_factory=dict)
    estimate: Estimate | None = None
    attributes: tuple[Attribute, ...] = ()
    draws: Draws | None = None  # for its likelihood bounds

    @property
    def mean(self) -> float:
        return self.scale * gamma(1 + 1 / self.shape)

    def life(self, failed: float) -> float:
        """The age by which this share has failed: B10 for 0.1."""
        return float(self.scale * (-log(1 - failed)) ** (1 / self.shape))

    def cumulative_hazard(self, values: Floats, ages: Floats) -> Floats:
        return np.asarray(weibull_hazard(ages, np.full((len(values), 1), self.scale), self.shape))

    def curves(self, age: Any, values: Any) -> tuple[Any, Any]:
        return weibull_curves(age, self.scale, self.shape, levels_for(self.shape))


def weibull_hazard(ages: Any, scale: Any, shape: Any) -> Any:
    """The cumulative hazard, kept finite."""
    return np.minimum(ages / scale, 1e200 ** (1 / np.maximum(shape, 1.0))) ** shape


def levels_for(shape: float) -> Floats:
    """Without the levels that a falling hazard passes in less time than float32 can hold."""
    levels: Floats = LEVELS[1e-15**shape <= LEVELS]
    return levels


def weibull_curves(age: Any, scale: Any, shape: Any, levels: Floats) -> tuple[Any, Any]:
    """Remaining life at `age`, (n, 1). The scale and shape are numbers or (n, 1)."""
    levels = np.r_[0, levels]
    return weibull_wait(age, scale, shape, levels), levels + 0 * age


def weibull_wait(age: Any, scale: Any, shape: Any, levels: Any) -> Any:
    """How long after `age` the cumulative hazard has grown by each level."""
    age = np.clip(age, 0.0, scale * _WORN_OUT ** (1 / shape))
    reached = (age / scale) ** shape
    exact = scale * (reached + levels) ** (1 / shape) - age
    # The subtraction loses a short step at a great age, and there the hazard is as good as constant.
    straight = levels * (age / (shape * np.maximum(reached, 1e-250)))
    return np.where(levels <= 1e-6 * reached, straight, exact)


def fit_weibull(lives: Lives) -> Weibull:
    """By maximum likelihood. Where the failures cannot give a shape, one is held and only the scale is fitted."""
    with suppress(CannotFit):
        estimate = estimate_weibull(lives)
        return Weibull(estimate.scale, estimate.shape, estimate=estimate)
    ages = lives.upper[lives.failed]
    alike = lives.failures >= MIN_FAILURES and np.ptp(ages) < ages.mean() / _STEEPEST
    estimate = estimate_weibull(lives, shape=_STEEPEST if alike else _USUAL_SHAPE)
    return Weibull(estimate.scale, estimate.shape, estimate=estimate)

"""The two-parameter Weibull, fitted freely or under a given shape (Weibayes)."""

from dataclasses import dataclass, field
from math import gamma, log
from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.model import Attribute
from wearline_training.lifetimes.fit import Options
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull_fit import SHAPES, Estimate, estimate_weibull

Z95 = 1.959964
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


def check_shape(shape: float) -> None:
    if not SHAPES[0] <= shape <= SHAPES[1]:
        raise WearlineError(
            f"the shape must be from {SHAPES[0]:g} to {SHAPES[1]:g}, not {shape:g}: "
            "1 means random failures, and 2 to 4 is usual for wear"
        )


def fit(lives: Lives, options: Options) -> Weibull:
    if options.shape is not None:
        check_shape(options.shape)
        if not lives.failures:
            return _bound(lives, options.shape)
    estimate = estimate_weibull(lives, shape=options.shape)
    scale, shape = estimate.scale, estimate.shape
    notes: dict[str, Any] = {"scale": scale, "shape": shape}
    notes["scale_interval"] = life_interval(estimate, 1 - 1 / np.e)
    if options.shape is None:
        notes["shape_interval"] = interval_on_log(shape, np.sqrt(estimate.covariance[0, 0]) / shape)
    else:
        notes["assumed"] = "The shape was given, and only the scale was fitted (Weibayes)."
    return Weibull(scale, shape, notes, estimate)


def _bound(lives: Lives, shape: float) -> Weibull:
    """With no failures, suppose that the first is about to happen."""
    exposure = lives.weight @ (
        (lives.duration / lives.oldest) ** shape - (lives.entry / lives.oldest) ** shape
    )
    scale = float(lives.oldest * exposure ** (1 / shape))
    text = "The shape was given. With no failures, the scale is a lower bound at 63% confidence (Weibayes)."
    return Weibull(scale, shape, {"scale": scale, "shape": shape, "lower_bound": True, "assumed": text})


def interval_on_log(value: float, error: float) -> list[float]:
    """The 95% interval of a positive value, from the standard error of its logarithm."""
    return [float(value * np.exp(sign * min(Z95 * error, 200))) for sign in (-1, 1)]


def life_interval(estimate: Estimate, failed: float) -> list[float]:
    """The 95% interval of the age by which this share has failed, by the delta method."""
    log_age = (log(-log(1 - failed)) - estimate.parameters[1]) / estimate.shape
    slope = np.array([log_age, 1]) / estimate.shape
    return interval_on_log(
        estimate.unit * np.exp(log_age), np.sqrt(slope @ estimate.covariance[:2, :2] @ slope)
    )

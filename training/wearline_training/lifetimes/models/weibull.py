"""The Weibull family: fitted freely or under a given shape (Weibayes)."""

from math import log
from typing import Any

import numpy as np

from wearline.core.errors import WearlineError
from wearline_training.lifetimes.fit import Options
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import Weibull
from wearline_training.survival.weibull_fit import SHAPES, Estimate, estimate_weibull

Z95 = 1.959964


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

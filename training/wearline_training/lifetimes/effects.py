"""A regression's coefficients as ratios that people read."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from wearline.core.arrays import Floats
from wearline_training.lifetimes.design import Design

_Z95 = 1.959964


def _interval(value: float, error: float) -> list[float]:
    """The 95% interval of a positive value, from the standard error of its logarithm."""
    return [float(value * np.exp(sign * min(_Z95 * error, 200))) for sign in (-1, 1)]


def ratios(design: Design, coefficients: Floats, covariance: Floats) -> list[dict[str, Any]]:
    """For each term: the ratio against the reference category, or for a number that is `step` higher.

    `coefficient` and `error` are the ratio's logarithm and its standard error for one unit of the number.
    """
    errors = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    return [
        design.describe(term)
        | {
            "ratio": float(np.exp(np.clip(value, -200, 200))),
            "interval": _interval(np.exp(np.clip(value, -200, 200)), error),
            "p": float(2 * ndtr(-abs(value) / error)),
            "coefficient": float(value / design.spread[term]),
            "error": float(error / design.spread[term]),
        }
        for term, (value, error) in enumerate(zip(coefficients, errors, strict=True))
    ]

"""Newton's method for the likelihoods that have an exact Hessian."""

from collections.abc import Callable

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.lifetimes.fit import CannotFit

# The log-likelihood, its gradient, and the information (the negative Hessian).
Slopes = tuple[float, Floats, Floats]
_STEPS, _HALVINGS = 200, 40


def maximise(likelihood: Callable[[Floats], Slopes], start: Floats, ridge: Floats) -> tuple[Floats, Floats]:
    """The parameters that maximise the likelihood less ridge·parameter²/2, and their covariance."""

    def penalised(point: Floats) -> Slopes:
        with np.errstate(all="ignore"):
            value, gradient, information = likelihood(point)
        if not (np.isfinite(value) and np.isfinite(information).all()):
            return -np.inf, gradient, information
        return value - float(ridge @ point**2) / 2, gradient - ridge * point, information + np.diag(ridge)

    point = start
    value, gradient, information = penalised(point)
    for _ in range(_STEPS if np.isfinite(value) else 0):
        covariance = _inverse(information)
        step = covariance @ gradient
        if step @ gradient < 1e-10 + 1e-14 * abs(value):
            return point + step, covariance
        for _ in range(_HALVINGS):
            if (trial := penalised(point + step))[0] > value:
                break
            step = step / 2
        else:
            if covariance @ gradient @ gradient < 1e-3:  # as close as rounding allows
                return point, covariance
            break
        point, (value, gradient, information) = point + step, trial
    raise CannotFit("the fit does not converge: use fewer attributes, or the family weibull with `shape=`")


def _inverse(information: Floats) -> Floats:
    """Made positive definite, because late entry can bend a likelihood the wrong way far from its peak."""
    size = np.sqrt(np.maximum(np.abs(np.diag(information)), 1e-300))
    sizes = np.outer(size, size)
    curvature, axes = np.linalg.eigh(information / sizes)
    inverse: Floats = (axes / np.maximum(np.abs(curvature), 1e-12)) @ axes.T / sizes
    return inverse

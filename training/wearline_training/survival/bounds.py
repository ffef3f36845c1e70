"""Likelihood bounds for a Weibull, from which every interval of the life analysis is read.

The usual normal approximation is too hopeful when failures are few. Here each shape and scale counts in
proportion to its likelihood. Where all parts have failed, equal steps in log scale and log shape give the exact
conditional bounds of Lawless (Statistical Models and Methods for Lifetime Data). Where hardly any have, equal
steps in log hazard and log shape are exact instead. The two weights differ by a factor of the shape, which is
raised to the share that has failed by the oldest age.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import gammaincinv

from wearline.core.arrays import Floats
from wearline_training.lifetimes.fit import CannotFit
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull_fit import SHAPES, Estimate, Likelihood

# Two Fibonacci numbers. Their lattice covers a square far more evenly than random points do.
_COUNT, _STRIDE = 2584, 1597
_SHAPES_TRIED = 25
_BELOW, _ABOVE = 8, 5  # standard errors of the log shape. The likelihood falls off more slowly below


@dataclass(frozen=True)
class Draws:
    """Weibulls that the lives make equally plausible, in no order. Each array is (draws, 1)."""

    scale: Floats
    shape: Floats

    def life(self, failed: float) -> Floats:
        """The age by which this share has failed."""
        return np.asarray(self.scale * (-np.log1p(-failed)) ** (1 / self.shape))


def interval(values: Floats) -> list[float]:
    """The middle 95% of a figure that was worked out for each draw."""
    return [float(end) for end in np.quantile(values, [0.025, 0.975], method="nearest")]


def draws_of(lives: Lives, estimate: Estimate, seed: int = 0) -> Draws:
    """For a fit without attributes. A shape that the fit held stays as it is. `seed` sets only the order."""
    points = np.random.default_rng(seed).permutation(_COUNT)
    first, second = (points + 0.5) / _COUNT, (points * _STRIDE % _COUNT + 0.5) / _COUNT
    if estimate.shape_error:
        shape, intercept, variance = _shapes(lives, estimate, first)
    else:
        held = (estimate.shape, estimate.parameters[1], estimate.covariance[1, 1])
        shape, intercept, variance = (np.full(_COUNT, value) for value in held)
    # Given the shape, the hazard's level has a gamma distribution.
    intercept = intercept + np.log(np.maximum(gammaincinv(1 / variance, second) * variance, 1e-300))
    scale = estimate.unit * np.exp(np.clip(-intercept / shape, -40, 40))
    return Draws(scale[:, None], shape[:, None])


def _shapes(lives: Lives, estimate: Estimate, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """The shapes at these quantiles, and for each the best intercept and its variance."""
    likelihood, profile = Likelihood(lives), []
    failed = -np.expm1(-np.exp(min(estimate.parameters[1], 5)))  # by the oldest age
    ends = np.log(estimate.shape) + estimate.shape_error * np.array([-_BELOW, _ABOVE])
    lowest, highest = np.clip(ends, *np.log(SHAPES))
    for log_shape in np.linspace(lowest, highest, _SHAPES_TRIED):
        with suppress(CannotFit):  # so far out that the likelihood underflows
            intercept, variance, value = likelihood.best_at(float(np.exp(log_shape)))
            log_density = value + np.log(variance) / 2 - failed * log_shape
            profile.append((log_shape, log_density, intercept, np.log(variance)))
    table = np.array(profile)
    curves = CubicSpline(table[:, 0], table[:, 1:])
    fine = np.linspace(table[0, 0], table[-1, 0], 1000)
    density = np.exp(curves(fine)[:, 0] - table[:, 1].max())
    log_shapes = np.interp(shares, (density.cumsum() - density / 2) / density.sum(), fine)
    _, intercepts, log_variances = curves(log_shapes).T
    return np.exp(log_shapes), intercepts, np.exp(log_variances)

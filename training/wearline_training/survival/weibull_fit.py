"""The Weibull likelihood, with right, left and interval censoring, late entry and weights."""

from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.lifetimes.fit import CannotFit
from wearline_training.survival.lives import Lives
from wearline_training.survival.newton import Slopes, maximise

MIN_FAILURES = 3
SHAPES = (0.1, 1000.0)  # outside these a life spans more orders of magnitude than a bundle can hold, or none
_ADVICE = (
    "Give the shape with `shape=K` (1 for random failures, 2 to 4 for wear), and only the scale is fitted"
)


@dataclass(frozen=True)
class Estimate:
    """log H(t) = shape · log(t / unit) + intercept + x · effects."""

    parameters: Floats  # the shape, the intercept, then the effects
    covariance: Floats
    unit: float

    @property
    def shape(self) -> float:
        return float(self.parameters[0])

    @property
    def scale(self) -> float:
        """Where x is 0."""
        return float(self.unit * np.exp(-self.parameters[1] / self.shape))


def require_failures(lives: Lives) -> None:
    """Refuse lives that cannot show how the hazard changes with age."""
    if lives.failures < MIN_FAILURES:
        raise CannotFit(
            f"a free fit needs at least {MIN_FAILURES} failures, and these lives have {lives.failures:g}. "
            f"{_ADVICE}; or write a model from an estimate with `wearline assume`"
        )
    if np.ptp(lives.upper[lives.failed]) == 0:
        raise CannotFit(f"every failure is at the same age, which says nothing of their spread. {_ADVICE}")


def estimate_weibull(
    lives: Lives,
    x: Floats | None = None,
    ridge: Floats | None = None,
    offset: Floats | float = 0.0,
    shape: float | None = None,
) -> Estimate:
    """Maximum likelihood. `offset` is added to each life's log hazard; a given `shape` is held."""
    if shape is None:
        require_failures(lives)
    x = np.empty((len(lives), 0)) if x is None else x
    likelihood = _Likelihood(lives, x, offset + np.zeros(len(lives)))
    start = np.zeros(2 + x.shape[1])
    start[0] = shape or 1.0
    exposure = (lives.upper / lives.oldest) ** start[0] - (lives.entry / lives.oldest) ** start[0]
    start[1] = np.log(lives.failures / (lives.weight * np.exp(offset) @ exposure))
    free = slice(0 if shape is None else 1, None)
    parameters, covariance = start.copy(), np.zeros((len(start), len(start)))

    def slopes(point: Floats) -> Slopes:
        value, gradient, information = likelihood(np.r_[start[: free.start], point])
        return value, gradient[free], information[free, free]

    penalty = np.r_[0, 0, np.zeros(x.shape[1]) if ridge is None else ridge]
    parameters[free], covariance[free, free] = maximise(slopes, start[free], penalty[free])
    if not SHAPES[0] <= parameters[0] <= SHAPES[1]:
        raise CannotFit(
            f"the fitted shape is {parameters[0]:.3g}, which no real part has: check the durations, and look "
            f"for a column that gives them away. {_ADVICE}"
        )
    return Estimate(parameters, covariance, lives.oldest)


class _Likelihood:
    def __init__(self, lives: Lives, x: Floats, offset: Floats) -> None:
        def rows(ages: Floats, chosen: np.ndarray) -> tuple[Floats, Floats, Floats]:
            """The terms of log H at these ages, its offset (−∞ at age 0) and the lives' weights."""
            logs = np.log(np.where(ages > 0, ages / lives.oldest, 1))
            terms = np.column_stack([logs, np.ones(len(x)), x])
            return terms[chosen], np.where(ages > 0, offset, -np.inf)[chosen], lives.weight[chosen]

        self._exits, self._entries = (
            rows(lives.duration, lives.duration > 0),
            rows(lives.entry, lives.entry > 0),
        )
        self._lows, self._highs = rows(lives.duration, lives.interval), rows(lives.upper, lives.interval)
        terms, _, weight = rows(lives.duration, lives.failed & ~lives.interval)
        self._exact, self._exact_terms = weight.sum(), weight @ terms

    def __call__(self, point: Floats) -> Slopes:
        shape = point[0]
        value = self._exact * np.log(shape) + self._exact_terms @ point
        gradient, information = self._exact_terms.copy(), np.zeros((len(point), len(point)))
        gradient[0] += self._exact / shape
        information[0, 0] = self._exact / shape**2
        for sign, (terms, offset, weight) in ((1, self._exits), (-1, self._entries)):
            hazard = sign * weight * np.exp(terms @ point + offset)
            value -= hazard.sum()
            gradient -= hazard @ terms
            information += (terms.T * hazard) @ terms

        # An interval adds log(1 − exp(−gap)), where gap is the hazard between its ends.
        (low_terms, low_offset, weight), (high_terms, high_offset, _) = self._lows, self._highs
        low, high = np.exp(low_terms @ point + low_offset), np.exp(high_terms @ point + high_offset)
        odds = 1 / np.expm1(high - low)
        slope = high[:, None] * high_terms - low[:, None] * low_terms
        value += weight @ np.log(-np.expm1(low - high))
        gradient += (weight * odds) @ slope
        information += (slope.T * (weight * odds * (1 + odds))) @ slope
        information -= (high_terms.T * (weight * odds * high)) @ high_terms
        information += (low_terms.T * (weight * odds * low)) @ low_terms
        return float(value), gradient, information

"""The Weibull likelihood, with right, left and interval censoring, late entry and weights."""

from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.lifetimes.fit import CannotFit
from wearline_training.survival.lives import Lives
from wearline_training.survival.newton import Slopes, maximise

MIN_FAILURES = 3
SHAPES = (0.1, 1000.0)  # outside these a life spans more orders of magnitude than a bundle can hold, or none
_VAGUE = 1.5  # a standard error of the log shape, at which its interval spans over a hundredfold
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
    def shape_error(self) -> float:
        """The standard error of the shape's logarithm, or 0 if the shape was held."""
        return float(np.sqrt(self.covariance[0, 0]) / self.shape)

    @property
    def centre(self) -> float:
        """The cumulative hazard at the age where an error in the shape changes nothing."""
        (variance, covariance), intercept = self.covariance[0, :2], self.parameters[1]
        return float(np.exp(intercept - self.shape * covariance / variance))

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
    if lives.duration.max() < lives.upper[lives.failed].min():  # so the steepest shape fits best
        raise _too_coarse()


def _too_coarse() -> CannotFit:
    return CannotFit(
        "No recommendation can be made: the inspections do not show how the failures are spread over age, so "
        f"almost any shape fits them. Add lives that were inspected at other ages. {_ADVICE}"
    )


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
    likelihood = Likelihood(lives, x, offset)
    start = np.zeros(2 + x.shape[1])
    start[0] = shape or 1.0
    start[1] = _rough_intercept(lives, start[0], offset)
    free = slice(0 if shape is None else 1, None)
    parameters, covariance = start.copy(), np.zeros((len(start), len(start)))

    def slopes(point: Floats) -> Slopes:
        value, gradient, information = likelihood(np.r_[start[: free.start], point])
        return value, gradient[free], information[free, free]

    penalty = np.r_[0, 0, np.zeros(x.shape[1]) if ridge is None else ridge]
    parameters[free], covariance[free, free] = maximise(slopes, start[free], penalty[free])
    estimate = Estimate(parameters, covariance, lives.oldest)
    if lives.interval.any() and not 0 <= estimate.shape_error < _VAGUE:
        raise _too_coarse()
    if not SHAPES[0] <= parameters[0] <= SHAPES[1]:
        raise CannotFit(
            f"the fitted shape is {parameters[0]:.3g}, which no real part has: check the durations, and look "
            f"for a column that gives them away. {_ADVICE}"
        )
    return estimate


def _rough_intercept(lives: Lives, shape: float, offset: Floats | float = 0.0) -> float:
    """The best one for this shape, if every failure's age is exact."""
    exposure = (lives.upper / lives.oldest) ** shape - (lives.entry / lives.oldest) ** shape
    return float(np.log(lives.failures / (lives.weight * np.exp(offset) @ exposure)))


class Likelihood:
    """Called with the parameters of an `Estimate`, it gives the log-likelihood and its slopes."""

    def __init__(self, lives: Lives, attributes: Floats | None = None, offset: Floats | float = 0.0) -> None:
        self._lives, x = lives, np.empty((len(lives), 0)) if attributes is None else attributes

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

    def best_at(self, shape: float) -> tuple[float, float, float]:
        """Without attributes: the best intercept for this shape, its variance, and the log-likelihood there."""

        def slopes(intercept: Floats) -> Slopes:
            value, gradient, information = self(np.r_[shape, intercept])
            return value, gradient[1:], information[1:, 1:]

        best, covariance = maximise(slopes, np.array([_rough_intercept(self._lives, shape)]), np.zeros(1))
        with np.errstate(all="ignore"):
            return float(best[0]), float(covariance[0, 0]), slopes(best)[0]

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

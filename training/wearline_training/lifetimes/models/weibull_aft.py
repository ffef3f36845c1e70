"""The Weibull accelerated failure time model: attributes stretch or shrink a life of one shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.model import Attribute
from wearline_training.lifetimes.design import Design, unknown
from wearline_training.lifetimes.effects import ratios
from wearline_training.lifetimes.fit import Options
from wearline_training.lifetimes.models.weibull import check_shape
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import levels_for, weibull_curves, weibull_hazard
from wearline_training.survival.weibull_fit import SHAPES, Estimate, estimate_weibull, require_failures

_GUMBEL = np.pi**2 / 6  # the variance of log life, times the shape squared


@dataclass(frozen=True)
class WeibullRegression:
    design: Design
    scale: float  # of an average part
    shape: float
    effects: Floats  # of each term on log life
    variation: Floats  # (attributes, attributes): the covariance of their effects over the training lives
    notes: dict[str, Any]

    @classmethod
    def of(
        cls, lives: Lives, design: Design, scale: float, shape: float, effects: Floats, notes: dict[str, Any]
    ) -> "WeibullRegression":
        each = (design.matrix(lives.values) * effects) @ np.eye(len(lives.attributes))[design.source]
        variation = (each.T * lives.weight) @ each / lives.count
        return cls(design, scale, shape, effects, variation, {"scale": scale, "shape": shape} | notes)

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return self.design.attributes

    def parameters(self, values: Any) -> tuple[Any, Any]:
        """Each part's scale and shape, (n, 1).

        Unknown attributes widen the curve: it is the Weibull with the mean and variance of log life that
        the training lives' values of them would give.
        """
        gaps = unknown(self.attributes, values).astype(np.float64)
        variance = ((gaps @ self.variation) * gaps).sum(axis=1, keepdims=True)
        width = np.minimum(np.sqrt(self.shape**-2 + variance / _GUMBEL), 1 / SHAPES[0])
        effect = self.design.matrix(values) @ self.effects[:, None] + np.euler_gamma * (
            width - 1 / self.shape
        )
        return self.scale * np.exp(np.clip(effect, -14.0, 14.0)), 1 / width

    def cumulative_hazard(self, values: Floats, ages: Floats) -> Floats:
        return np.asarray(weibull_hazard(ages, *self.parameters(values)))

    def curves(self, age: Any, values: Any) -> tuple[Any, Any]:
        widest = np.sqrt(self.shape**-2 + np.abs(self.variation).sum() / _GUMBEL)
        return weibull_curves(age, *self.parameters(values), levels_for(max(1 / widest, SHAPES[0])))


def estimate_regression(lives: Lives, shape: float | None = None) -> tuple[Design, Estimate]:
    if shape is None:
        require_failures(lives)
    design = Design.of(lives)
    design.require_evidence(lives)
    return design, estimate_weibull(lives, design.matrix(lives.values), design.ridge, shape=shape)


def fit(lives: Lives, options: Options) -> WeibullRegression:
    if options.shape is not None:
        check_shape(options.shape)
    design, estimate = estimate_regression(lives, options.shape)
    effects = -estimate.parameters[2:] / estimate.shape
    slopes = -np.column_stack([effects, np.zeros(len(design)), np.eye(len(design))]) / estimate.shape
    notes: dict[str, Any] = {
        "life_ratios": ratios(design, effects, slopes @ estimate.covariance @ slopes.T),
        "cautions": design.cautions(estimate.covariance[2:, 2:]),
    }
    if options.shape is not None:
        notes["assumed"] = "The shape was given, and only the scale and the effects were fitted."
    return WeibullRegression.of(lives, design, estimate.scale, estimate.shape, effects, notes)

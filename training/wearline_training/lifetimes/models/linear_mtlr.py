"""Multi-task logistic regression (Yu, Greiner, Lin and Baracos, 2011): a softmax over the cell of failure."""

from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.lifetimes.design import Design
from wearline_training.lifetimes.fit import Options
from wearline_training.lifetimes.network import (
    Network,
    Weights,
    dense,
    fit_network,
    layer,
    pooled_steps,
    roughness,
)
from wearline_training.lifetimes.tabulated import Tabulated
from wearline_training.survival.estimators import knots_for
from wearline_training.survival.lives import Lives

_L2, _SMOOTHNESS = 0.05, 0.03


def cells_for(lives: Lives) -> Floats:
    return knots_for(lives, int(np.clip(2.5 * np.sqrt(lives.failures), 12, 60)))


class Head:
    """From features to the cumulative hazard. The last of its classes is "outlives every knot"."""

    def __init__(self, steps: Floats) -> None:
        cells = len(steps)
        survival = np.exp(-np.r_[0, steps.cumsum()])
        self._start = np.log(np.r_[-np.diff(survival), survival[-1]] + 1e-12)
        self._later = np.tri(cells + 1, cells, -1)  # sums, for each knot, the classes after it
        # A cell's logit is the sum of its own score and all later ones. Taking away a constant leaves the
        # softmax as it is, and keeps one cell's gradient from moving all the others.
        self._sums = (np.tri(cells, cells + 1) - np.linspace(0, 1, cells)[:, None]) * 4 / cells

    def __call__(self, library: Any, weights: Weights, features: Any) -> Any:
        sums, start, later = map(library.asarray, (self._sums, self._start, self._later))
        logits = dense(weights, "head", features) @ sums + start
        odds = library.exp(logits - library.amax(logits, axis=1, keepdims=True)) + 1e-200
        return library.log(odds.sum(axis=1, keepdims=True)) - library.log(odds @ later)


def head_penalty(weights: Weights) -> Any:
    head = weights["head"]
    return _L2 * (head**2).sum() / head.shape[1] + _SMOOTHNESS * roughness(head) * head.shape[1]


def fit(lives: Lives, options: Options) -> Tabulated:
    design, knots = Design.of(lives, every_category=True), cells_for(lives)
    head = Head(pooled_steps(lives, knots))
    weights = layer(np.random.default_rng(options.seed), "head", len(design), len(knots) - 1, gain=0)
    return fit_network(lives, design, knots, Network(weights, head, head_penalty, 0.1), options.seed)

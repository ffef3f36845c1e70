"""Neural multi-task logistic regression (Fotso, 2018): the same softmax on features that a network learns."""

from typing import Any

import numpy as np

from wearline_training.lifetimes.design import Design
from wearline_training.lifetimes.fit import Options
from wearline_training.lifetimes.models.linear_mtlr import Head, cells_for, head_penalty
from wearline_training.lifetimes.network import (
    Network,
    Weights,
    dense,
    fit_network,
    layer,
    pooled_steps,
    silu,
)
from wearline_training.lifetimes.tabulated import Tabulated
from wearline_training.survival.lives import Lives

_WIDTH, _L2 = 32, 0.5


def _penalty(weights: Weights) -> Any:
    return head_penalty(weights) + _L2 * sum((weights[name] ** 2).sum() for name in ("first", "second"))


def fit(lives: Lives, options: Options) -> Tabulated:
    design, knots = Design.of(lives, every_category=True), cells_for(lives)
    head, random = Head(pooled_steps(lives, knots)), np.random.default_rng(options.seed)
    weights = layer(random, "first", len(design), _WIDTH) | layer(random, "second", _WIDTH, _WIDTH)
    weights |= layer(random, "head", _WIDTH, len(knots) - 1, gain=0)

    def forward(library: Any, weights: Weights, x: Any) -> Any:
        for name in ("first", "second"):
            x = silu(library, dense(weights, name, x))
        return head(library, weights, x)

    return fit_network(lives, design, knots, Network(weights, forward, _penalty, 0.02), options.seed)

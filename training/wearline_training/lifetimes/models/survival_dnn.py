"""A residual network whose outputs are the survival curve itself, at about 100 ages.

Each point is the one before times a sigmoid, so the curve can only fall. It is held as −log survival.
"""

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
    silu,
)
from wearline_training.lifetimes.tabulated import Tabulated
from wearline_training.survival.estimators import knots_for
from wearline_training.survival.lives import Lives

_POINTS, _WIDTH, _BLOCKS, _SPLINES = 100, 32, 2, 24
_L2, _SMOOTHNESS = 2.0, 100.0


def _support(lives: Lives) -> Floats:
    """Half follow the failures, and the rest fill the widest gaps, at ages that lives have reached."""
    knots, seen = knots_for(lives, _POINTS // 2), np.unique(lives.duration)
    while len(knots) <= _POINTS:
        middles = seen[np.searchsorted(seen, (knots[1:] + knots[:-1]) / 2)]
        room = np.minimum(middles - knots[:-1], knots[1:] - middles)
        if room.max() <= 0:
            break
        knots = np.insert(knots, room.argmax() + 1, middles[room.argmax()])
    return knots


def _splines(steps: Floats) -> Floats:
    """(splines, points): neighbouring points share the head's outputs, most where few parts fail."""
    failed = 1 - np.exp(-steps.cumsum())
    place = (3 * failed / failed[-1] + np.linspace(0, 1, len(steps))) / 4 * (_SPLINES - 1)
    return np.asarray(np.maximum(1 - np.abs(place - np.arange(_SPLINES)[:, None]), 0))


def _penalty(weights: Weights) -> Any:
    inner = sum((value**2).sum() for name, value in weights.items() if "bias" not in name and name != "head")
    return _L2 * inner + _SMOOTHNESS * (roughness(weights["head"]) + roughness(weights["head bias"]))


def fit(lives: Lives, options: Options) -> Tabulated:
    design, random = Design.of(lives, every_category=True), np.random.default_rng(options.seed)
    knots = _support(lives)
    steps = pooled_steps(lives, knots)
    start, splines = np.log(np.expm1(steps)), _splines(steps)
    weights = layer(random, "first", len(design), _WIDTH) | layer(random, "head", _WIDTH, _SPLINES, gain=0)
    for block in range(_BLOCKS):
        weights |= layer(random, f"in {block}", _WIDTH, _WIDTH) | layer(
            random, f"out {block}", _WIDTH, _WIDTH, 0.3
        )

    def forward(library: Any, weights: Weights, x: Any) -> Any:
        x = dense(weights, "first", x)
        for block in range(_BLOCKS):
            x = x + dense(weights, f"out {block}", silu(library, dense(weights, f"in {block}", x)))
        logits = dense(weights, "head", x) @ library.asarray(splines) + library.asarray(start)
        return library.log(1 + library.exp(library.clip(logits, -200.0, 200.0))).cumsum(axis=1)

    return fit_network(lives, design, knots, Network(weights, forward, _penalty, 0.01), options.seed)

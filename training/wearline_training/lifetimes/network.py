"""Training the networks on the censored likelihood.

A network is its weights and a function of them. The function is written once, for `torch` while it learns
and for `numpy` afterwards, so the bundle holds the very code that was trained.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from wearline.core.arrays import Floats
from wearline_training.lifetimes.design import Design
from wearline_training.lifetimes.fit import CannotFit
from wearline_training.lifetimes.tabulated import Tabulated, overdue, tabulate
from wearline_training.survival.estimators import exposure, failures_at
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull_fit import estimate_weibull

Weights = dict[str, Any]
_LEAST_FAILURES = 20
_STEPS, _BATCH, _CHECK_EVERY, _PATIENCE = 800, 256, 10, 15
_HELD_BACK, _MOST_HELD_BACK = 6, 3000  # one life in six tells when to stop


@dataclass(frozen=True)
class Network:
    weights: Weights
    # From the array library, the weights and the terms to the cumulative hazard at each knot after 0.
    forward: Callable[[Any, Weights, Any], Any]
    penalty: Callable[[Weights], Any]  # set against the log-likelihood of all the lives
    rate: float


def silu(library: Any, x: Any) -> Any:
    return x * (0.5 + 0.5 * library.tanh(x / 2))


def layer(random: np.random.Generator, name: str, inputs: int, outputs: int, gain: float = 1.0) -> Weights:
    return {
        name: random.normal(0, gain / np.sqrt(inputs), (inputs, outputs)),
        f"{name} bias": np.zeros(outputs),
    }


def dense(weights: Weights, name: str, x: Any) -> Any:
    return x @ weights[name] + weights[f"{name} bias"]


def roughness(weights: Any) -> Any:
    """The squared differences between neighbouring ages, which are the last axis."""
    return ((weights[..., 1:] - weights[..., :-1]) ** 2).sum()


def pooled_steps(lives: Lives, knots: Floats) -> Floats:
    """An average part's cumulative hazard in each cell, from which a network starts.

    Where failures are few it leans on a Weibull, which counts for five of them.
    """
    if lives.failures < _LEAST_FAILURES:
        raise CannotFit(
            f"a network needs at least {_LEAST_FAILURES} failures, and these lives have {lives.failures:g}: "
            "use the family weibull-aft"
        )
    weibull = estimate_weibull(lives)
    prior = np.clip(np.diff(np.minimum(knots / weibull.scale, 1e3) ** min(weibull.shape, 50)), 1e-6, 5)
    present = np.array([lives.weight @ exposure(lives, a, b) / (b - a) for a, b in pairwise(knots)])
    return np.asarray((failures_at(lives, knots[1:]) + 5) / (present + 5 / prior))


class _Loss:
    """The negative log-likelihood. A failure counts as falling somewhere in its cell."""

    def __init__(self, lives: Lives, x: Floats, knots: Floats, network: Network) -> None:
        entry, end = (np.interp(age, knots, np.arange(len(knots))) for age in (lives.entry, lives.duration))
        cell = np.searchsorted(knots, lives.duration)
        places = np.column_stack([entry, np.where(lives.failed, np.maximum(cell - 1, entry), end), cell])
        below = np.minimum(places.astype(np.int64), len(knots) - 2)
        self._columns = [torch.tensor(a) for a in (x, below, places - below, lives.failed, lives.weight)]
        self._forward = network.forward

    def __call__(self, weights: Weights, rows: Any) -> Any:
        x, below, share, failed, weight = (column[rows] for column in self._columns)
        table = torch.nn.functional.pad(self._forward(torch, weights, x), (1, 0))
        entry, survived, end = torch.lerp(table.gather(1, below), table.gather(1, below + 1), share).T
        failing = torch.log(-torch.expm1(-(end - survived).clamp(min=0)) + 1e-9)
        return weight @ (survived - entry - failed * failing) / weight.sum()


def train(lives: Lives, x: Floats, knots: Floats, network: Network, seed: int) -> tuple[Weights, Weights]:
    """The weights that did best on the lives held back, and the losses along the way."""
    torch.set_num_threads(1)  # the matrices are small, and results then repeat exactly
    random, loss = np.random.default_rng(seed), _Loss(lives, x, knots, network)
    order = np.lexsort((random.random(len(lives)), lives.failed))
    held = order[:: max(_HELD_BACK, len(lives) // _MOST_HELD_BACK)]
    taught = np.setdiff1d(order, held)
    watched = random.permutation(taught)[:_MOST_HELD_BACK]
    weights = {name: torch.tensor(start, requires_grad=True) for name, start in network.weights.items()}
    optimiser = torch.optim.Adam(weights.values(), network.rate, fused=True)
    losses: dict[str, list[float]] = {"step": [], "training": [], "validation": []}
    average = {name: value.detach().clone() for name, value in weights.items()}  # steadier than the last step
    best, steps = network.weights, _STEPS * (1 if len(lives) < 10_000 else 3)
    for step in range(steps):
        if step % _CHECK_EVERY == 0:
            for name, value in zip(losses, (step, loss(average, watched), loss(average, held)), strict=True):
                losses[name].append(float(value))
            since = len(losses["step"]) - 1 - np.nanargmin(losses["validation"])
            if since == 0:
                best = {name: value.numpy().copy() for name, value in average.items()}
            elif since >= _PATIENCE * steps // _STEPS:
                break
        optimiser.param_groups[0]["lr"] = network.rate * min((step + 1) / 30, 1 - step / steps)
        optimiser.zero_grad()
        rows = random.choice(taught, min(_BATCH, len(taught)), replace=False)
        (loss(weights, rows) + network.penalty(weights) / lives.count).backward()
        optimiser.step()
        for name, value in weights.items():
            average[name].lerp_(value.detach(), 0.1)
    return best, losses


def fit_network(lives: Lives, design: Design, knots: Floats, network: Network, seed: int) -> Tabulated:
    weights, losses = train(lives, design.matrix(lives.values), knots, network, seed)

    def known(values: Any) -> Any:
        table = network.forward(np, weights, design.matrix(values))
        return overdue(np.concatenate([0 * table[:, :1], table], 1), knots)

    return tabulate(lives, knots, known, {"points": len(knots) - 1}, losses=losses)

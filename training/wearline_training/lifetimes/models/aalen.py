"""Aalen's additive model: each term adds to the hazard, by an amount that changes with age."""

from typing import Any

import numpy as np

from wearline_training.lifetimes.design import Design
from wearline_training.lifetimes.fit import Options
from wearline_training.lifetimes.tabulated import Tabulated, overdue, tabulate
from wearline_training.survival.estimators import exposure, knots_for
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull_fit import require_failures

_RIDGE = 0.5  # in lives at risk; it matters only where few are left


def fit(lives: Lives, options: Options) -> Tabulated:
    """Least squares between each pair of knots."""
    require_failures(lives)
    design = Design.of(lives)
    design.require_evidence(lives)
    knots = knots_for(lives, int(np.clip(lives.failures / (len(design) + 1), 9, 60)))
    x = np.column_stack([np.ones(len(lives)), design.matrix(lives.values)])
    cell, ridge = np.searchsorted(knots, lives.duration), np.diag([1e-9] + [_RIDGE] * len(design))
    steps = np.zeros((len(knots), x.shape[1]))
    for at in np.unique(cell[lives.failed]):
        present = lives.weight * exposure(lives, knots[at - 1], knots[at]) / (knots[at] - knots[at - 1])
        failing = lives.weight * (lives.failed & (cell == at))
        if present.sum() < failing.sum() / 100:  # the lives entered as they failed
            present = np.maximum(present, failing)
        steps[at] = np.linalg.solve((x.T * present) @ x + ridge, failing @ x)
    effects = steps.cumsum(axis=0).T

    def known(values: Any) -> Any:
        table = design.matrix(values) @ effects[1:] + effects[0]
        # A sum of effects can fall, and a cumulative hazard cannot: keep its running maximum.
        for shift in 2 ** np.arange(int(np.log2(len(knots) - 1)) + 1):
            table = np.maximum(table, table[:, np.maximum(np.arange(len(knots)) - shift, 0)])
        return overdue(table, knots)

    return tabulate(lives, knots, known, {})

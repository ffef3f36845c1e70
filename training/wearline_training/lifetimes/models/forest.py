"""A random survival forest from scikit-survival, with its trees as tables that the bundle can walk."""

from typing import Any

import numpy as np
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

from wearline.core.arrays import Floats
from wearline_training.export.graph import take
from wearline_training.lifetimes.design import Design
from wearline_training.lifetimes.fit import Options
from wearline_training.lifetimes.tabulated import Tabulated, overdue, tabulate
from wearline_training.survival.estimators import knots_for
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull_fit import require_failures

_TREES, _DEPTH, _LEAVES, _ROWS_A_TREE = 60, 10, 96, 4000


def grow(lives: Lives, x: Floats, knots: Floats, seed: int) -> Any:
    """The forest's time is the index of a knot: the next for a failure, the last passed for a survivor."""
    cell = np.where(
        lives.failed,
        np.searchsorted(knots, lives.duration),
        np.searchsorted(knots, lives.duration, "right") - 1,
    )
    rows = int(min(max(lives.count, len(lives)), _ROWS_A_TREE))
    forest = RandomSurvivalForest(
        _TREES,
        max_depth=_DEPTH,
        max_leaf_nodes=_LEAVES,
        min_weight_fraction_leaf=min(np.sqrt(lives.count / lives.failures / rows) / 2.5, 0.25),
        min_samples_split=2,
        min_samples_leaf=1,
        max_features=0.6,
        max_samples=min(rows, len(lives)),
        random_state=seed,
    )
    weight = None if (lives.weight == 1).all() else lives.weight
    return forest.fit(x, Surv.from_arrays(lives.failed, cell), sample_weight=weight)


class Trees:
    """Every tree's nodes in one table. A leaf leads to itself."""

    def __init__(self, forest: Any, points: int) -> None:
        trees = [tree.tree_ for tree in forest.estimators_]
        sizes = np.array([tree.node_count for tree in trees])
        self._roots, self._depth = sizes.cumsum() - sizes, max(tree.max_depth for tree in trees)
        left, right, feature, self._threshold = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold")
        )
        leaf, itself, offset = left < 0, np.arange(len(left)), np.repeat(self._roots, sizes)
        self._left, self._right = (np.where(leaf, itself, child + offset) for child in (left, right))
        self._feature, self._leaf = np.maximum(feature, 0), np.maximum(leaf.cumsum() - 1, 0)
        survival = np.concatenate([tree.value[:, :, 1] for tree in trees])[leaf]
        times = np.searchsorted(forest.unique_times_, np.arange(points), "right")
        self._survival = np.column_stack([np.ones(len(survival)), survival])[:, times].astype(np.float32)

    def survival(self, x: Any) -> Any:
        x = x.astype(np.float32).astype(np.float64)  # as the trees saw it
        node = (0 * x[:, :1]).astype(np.int64) + self._roots
        for _ in range(self._depth):
            low = np.take_along_axis(x, take(self._feature, node), 1) <= take(self._threshold, node)
            node = np.where(low, take(self._left, node), take(self._right, node))
        leaves = take(self._leaf, node)
        total: Any = sum(take(self._survival, leaves[:, tree]) for tree in range(len(self._roots)))
        return total.astype(np.float64) / len(self._roots)


def fit(lives: Lives, options: Options) -> Tabulated:
    require_failures(lives)
    design, knots = Design.of(lives, every_category=True), knots_for(lives, 60)
    trees = Trees(grow(lives, design.matrix(lives.values), knots, options.seed), len(knots))

    def known(values: Any) -> Any:
        return overdue(-np.log(np.maximum(trees.survival(design.matrix(values)), 1e-4)), knots)

    return tabulate(lives, knots, known, {"trees": _TREES})

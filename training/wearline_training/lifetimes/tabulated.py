"""A model that gives the cumulative hazard at fixed ages: its tail, its pooling and its remaining life."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.model import Attribute
from wearline_training.export.graph import take
from wearline_training.lifetimes.design import Design, unknown
from wearline_training.lifetimes.fit import CannotFit, still_rising
from wearline_training.survival.estimators import Steps, failure_ages
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import weibull_hazard, weibull_wait
from wearline_training.survival.weibull_fit import estimate_weibull

_DONORS, _TAIL_POINTS = 16, 70
_FIRST_LEVEL, _LAST_LEVEL = 1e-5, 30.0


@dataclass(frozen=True)
class Tail:
    """Past the oldest age seen, the hazard is a Weibull's, at the level that each curve had after `start`."""

    shape: float
    start: float
    scale: float  # of an average part

    @classmethod
    def of(cls, lives: Lives, attributes: bool) -> "Tail":
        """Fitted to all of life, or to the older half of the failures where they clearly have another shape."""
        lives = lives.sample(20_000)
        start, estimate, design = 0.0, estimate_weibull(lives), Design.of(lives)
        scale = estimate.scale

        def fitted(some: Lives) -> Any:
            if attributes and 5 * len(design) <= some.failures:
                return estimate_weibull(some, design.matrix(some.values), design.ridge)
            return estimate_weibull(some)

        with suppress(CannotFit):
            estimate, middle = fitted(lives), float(failure_ages(lives, 0.5))
            old = lives.take(lives.duration > middle)
            late = fitted(replace(old, entry=np.maximum(old.entry, middle)))
            if old.failures >= 20 and abs(late.shape - estimate.shape) > 2.5 * np.sqrt(late.covariance[0, 0]):
                start, estimate = middle, late
        return cls(float(np.clip(estimate.shape, 0.3, 50)), start, scale)


@dataclass(frozen=True)
class Tabulated:
    knots: Floats  # rising from 0 to the oldest age seen
    known: Callable[[Any], Any]  # from the values of n parts to their cumulative hazard at the knots
    tail: Tail
    attributes: tuple[Attribute, ...]
    donors: Floats  # (16, attributes): values spread like the training ones, to stand in for unknown ones
    notes: dict[str, Any]
    losses: dict[str, list[float]] = field(default_factory=dict)  # a network's, as it learnt

    def table(self, values: Any) -> Any:
        """With unknown values, the survival is the average over the donors' values."""
        own = self.known(values)
        if not self.attributes:
            return own
        gaps = unknown(self.attributes, values)
        incomplete = gaps.astype(np.float64).sum(axis=1) > 0
        rows = np.concatenate([np.zeros(1, np.int64), np.flatnonzero(incomplete)])  # never empty
        filled = np.where(gaps[rows][:, None], self.donors, values[rows][:, None])
        each = self.known(filled.reshape(-1, len(self.attributes))).reshape(-1, _DONORS, len(self.knots))
        least = each.min(axis=1, keepdims=True)
        pooled = least[:, 0] - np.log(np.exp(least - each).mean(axis=1))
        return np.where(incomplete[:, None], pooled[incomplete.astype(np.int64).cumsum(axis=0)], own)

    def _tail_scale(self, table: Any) -> Any:
        shape, end = self.tail.shape, self.knots[-1]
        first = int(np.searchsorted(self.knots[:-1], self.tail.start, "right")) - 1
        level = (table[:, -1:] - table[:, first : first + 1]) / (1 - (self.knots[first] / end) ** shape)
        least = 0.01 * min((end / self.tail.scale) ** shape, 1)  # no part is immortal
        return end * np.maximum(level, max(least, 1e-9)) ** (-1 / shape)

    def cumulative_hazard(self, values: Floats, ages: Floats) -> Floats:
        table = self.table(values) + np.zeros((len(values), 1))
        ages, end = ages + np.zeros((len(values), 1)), self.knots[-1]
        place = np.interp(ages, self.knots, np.arange(len(self.knots)))
        cell = np.minimum(place.astype(int), len(self.knots) - 2)
        low, high = np.take_along_axis(table, cell, 1), np.take_along_axis(table, cell + 1, 1)
        scale, shape = self._tail_scale(table), self.tail.shape
        beyond = weibull_hazard(np.maximum(ages, end), scale, shape) - weibull_hazard(end, scale, shape)
        total: Floats = low + (high - low) * (place - cell) + beyond
        return total

    def curves(self, age: Any, values: Any) -> tuple[Any, Any]:
        """The grid holds the knots still ahead; the rest of its points go to the tail."""
        knots, count, age = self.knots, len(self.knots), np.maximum(age, 0.0)
        table, points = self.table(values) + 0 * age, count + _TAIL_POINTS
        passed = (age * (1 + 1e-9) >= knots).astype(np.int64).sum(axis=1, keepdims=True)
        cell = np.minimum(passed, count - 1) - 1
        low, high = np.take_along_axis(table, cell, 1), np.take_along_axis(table, cell + 1, 1)
        share = np.minimum((age - take(knots, cell)) / take(np.diff(knots), cell), 1.0)
        reached = low + (high - low) * share

        index = passed + np.arange(points)
        knot, past = np.minimum(index, count - 1), (index - count).astype(np.float64)
        progress = np.maximum(past, 0.0) / past[:, -1:]
        levels = np.where(past < 0, 0.0, _FIRST_LEVEL * np.exp(progress * np.log(_LAST_LEVEL / _FIRST_LEVEL)))
        wait = weibull_wait(np.maximum(age, knots[-1]), self._tail_scale(table), self.tail.shape, levels)
        grid = np.maximum(take(knots, knot) - age, 0.0) + wait
        cumulative = np.maximum(np.take_along_axis(table, knot, 1) - reached, 0.0) + levels
        return np.concatenate([0 * age, grid], 1), np.concatenate(
            [0 * age, still_rising(cumulative, points)], 1
        )


def tabulate(
    lives: Lives,
    knots: Floats,
    known: Callable[[Any], Any],
    notes: dict[str, Any],
    tail: Tail | None = None,
    losses: dict[str, list[float]] | None = None,
) -> Tabulated:
    tail = tail or Tail.of(lives, attributes=True)
    told = {"tail": {"after": lives.oldest, "weibull_shape": tail.shape, "fitted_from": tail.start}}
    return Tabulated(knots, known, tail, lives.attributes, _donors(lives), notes | told, losses or {})


def _donors(lives: Lives) -> Floats:
    random, gaps = np.random.default_rng(0), unknown(lives.attributes, lives.values)
    donors = np.zeros((_DONORS, len(lives.attributes)))
    for place in np.flatnonzero(~gaps.all(axis=0)):
        known, shares = ~gaps[:, place], random.permutation(np.arange(_DONORS) + 0.5) / _DONORS
        values, weight = lives.values[known, place], lives.weight[known]
        donors[:, place] = np.quantile(values, shares, weights=weight, method="inverted_cdf")
    return donors


def extended(steps: Steps, oldest: float, knots: Floats, tail: Tail) -> Floats:
    """A group's cumulative hazard at the knots, with the tail's shape past the group's own oldest age."""
    return np.asarray(steps(knots) * np.maximum(knots / oldest, 1) ** tail.shape)


def overdue(table: Any, knots: Floats) -> Any:
    """Keeps the hazard up for a part that has outlived 95% of its kind.

    A flexible model has seen next to nothing there, and often gives such a part a hazard near 0. The floor
    is the curve's own average hazard while its survival fell from 37% to 5%.
    """
    steps, widths = np.maximum(np.diff(table, axis=1), 0.0), np.diff(knots)
    counted = np.diff(np.clip(table, 1.0, 3.0), axis=1) / np.maximum(steps, 1e-300)
    within = np.where((table[:, :-1] >= 1) & (table[:, 1:] <= 3), 1.0, counted)
    floor = 2 * widths / np.maximum((within * widths).sum(axis=1, keepdims=True), widths.min())
    steps = np.where(table[:, :-1] >= 3, np.maximum(steps, floor), steps)
    return np.concatenate([0 * table[:, :1], steps.cumsum(axis=1)], 1)

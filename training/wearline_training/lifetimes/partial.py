"""Cox's partial likelihood with Efron's ties, late entry and weights, in time linear in the lives.

The formulas are those of Therneau and Grambsch, Modeling Survival Data (2000).
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from wearline.core.arrays import Array, Floats, Indices
from wearline_training.survival.estimators import Steps, failures_at
from wearline_training.survival.lives import Lives
from wearline_training.survival.newton import Slopes

_TERMS = 400_000


@dataclass(frozen=True)
class _Sums:
    """At one set of coefficients. `risk` and `expected` are by life, the rest by failure age."""

    value: float
    risk: Floats
    expected: Floats  # the failures that the model expects of each life
    jumps: Floats  # of the baseline cumulative hazard
    means: Floats  # of x over the lives at risk
    drift: Floats  # the jumps times those means
    spared: Floats  # the part of `drift` that a life failing at that age escapes
    squares: Floats  # the sum over failures of the means' outer products


class Stratum:
    def __init__(self, lives: Lives, x: Floats) -> None:
        self.lives, self.x = lives, x
        self.ages = np.unique(lives.duration[lives.failed])
        self._failures = failures_at(lives, self.ages)
        # A life is at risk at the failure ages from `_first` up to, and without, `_last`.
        self._first = np.searchsorted(self.ages, lives.entry, "right")
        self._last = np.searchsorted(self.ages, lives.duration, "right")
        self._entering, self._leaving = self._adder(self._first), self._adder(self._last)
        # Efron: d tied failures leave the risk set in d equal steps.
        steps = np.clip(np.round(self._failures), 1, _TERMS // len(self.ages) + 1).astype(np.intp)
        self._age = np.repeat(np.arange(len(steps)), steps)
        self._gone = (np.arange(len(self._age)) - (steps.cumsum() - steps)[self._age]) / steps[self._age]
        self._share = (self._failures / steps)[self._age]

    def _adder(self, cells: Indices) -> csr_array:
        count = len(cells)
        return csr_array((self.lives.weight, (cells, np.arange(count))), (len(self.ages) + 1, count))

    def _while_at_risk(self, by_age: Floats, spared: Floats) -> Floats:
        """For each life, the sum over its failure ages at risk, less `spared` at its own failure."""
        total = np.concatenate([0 * by_age[:1], by_age.cumsum(axis=0)])
        own = (spared[self._last - 1].T * self.lives.failed).T
        return np.asarray(total[self._last] - total[self._first] - own)

    def _sums(self, coefficients: Floats) -> _Sums:
        failed, predictor = self.lives.failed, self.x @ coefficients
        risk = np.exp(predictor)
        terms = np.column_stack([risk, risk[:, None] * self.x])
        alive = (self._leaving @ terms - self._entering @ terms)[::-1].cumsum(axis=0)[::-1][1:]
        dying = (self._leaving @ (terms * failed[:, None]))[1:]
        size = np.maximum(alive[:, 0], dying[:, 0])[self._age] - self._gone * dying[self._age, 0]

        def total(gone: int, power: int) -> Array:
            return np.bincount(self._age, self._share * self._gone**gone / size**power)[:, None]

        alive, dying = alive[:, 1:], dying[:, 1:]
        drift, spared = alive * total(0, 2) - dying * total(1, 2), alive * total(1, 2) - dying * total(2, 2)
        jumps = total(0, 1)[:, 0]
        return _Sums(
            float((self.lives.weight * failed) @ predictor - self._share @ np.log(size)),
            risk,
            risk * self._while_at_risk(jumps, total(1, 1)[:, 0]),
            jumps,
            (alive * total(0, 1) - dying * total(1, 1)) / self._failures[:, None],
            drift,
            spared,
            alive.T @ drift - dying.T @ spared,
        )

    def slopes(self, coefficients: Floats) -> Slopes:
        sums, weight = self._sums(coefficients), self.lives.weight
        gradient = (weight * (self.lives.failed - sums.expected)) @ self.x
        return sums.value, gradient, (self.x.T * (weight * sums.expected)) @ self.x - sums.squares

    def baseline(self, coefficients: Floats) -> Steps:
        """The cumulative hazard where x is 0."""
        return Steps(self.ages, self._sums(coefficients).jumps.cumsum())

    def residuals(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each life's Schoenfeld residuals (0 unless it failed) and score residuals."""
        sums = self._sums(coefficients)
        schoenfeld = (self.x - sums.means[self._last - 1]) * self.lives.failed[:, None]
        drift = sums.risk[:, None] * self._while_at_risk(sums.drift, sums.spared)
        return schoenfeld, schoenfeld - self.x * sums.expected[:, None] + drift

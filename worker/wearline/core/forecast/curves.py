"""Reading figures off survival curves. Every integral is exact for a hazard that is constant in each cell."""

import numpy as np

from wearline.core.arrays import Floats, Indices
from wearline.core.model import Curves

_TINY = 1e-30
_LARGE = 1e30
_UNDERFLOW = 60.0  # survival below exp(-60) is nothing, and float32 is slow where it underflows


class Survival:
    """n curves, held as (points, n) so that each step works on whole rows. The last cell is endless."""

    def __init__(self, grid: Floats, cumulative_hazard: Floats, hazard: Floats) -> None:
        self.grid, self.cumulative_hazard, self.hazard = grid, cumulative_hazard, hazard
        self.parts = np.arange(grid.shape[1])
        self.survival = np.exp(-np.minimum(cumulative_hazard, _UNDERFLOW))
        self.failing = self.survival.copy()  # the probability of failing in each cell
        self.failing[:-1] *= -np.expm1(-hazard[:-1] * (grid[1:] - grid[:-1]))
        self.lived = self.failing / hazard  # the expected time spent in each cell

    @classmethod
    def of(cls, curves: Curves, rows: slice = slice(None)) -> "Survival":
        grid = np.ascontiguousarray(curves.grid[rows].T)
        cumulative = np.minimum(np.ascontiguousarray(curves.cumulative_hazard[rows].T), _LARGE)
        hazard = np.empty_like(grid)
        with np.errstate(over="ignore", invalid="ignore"):
            hazard[:-1] = (cumulative[1:] - cumulative[:-1]) / np.maximum(grid[1:] - grid[:-1], _TINY)
        hazard[-1] = hazard[-2]
        return cls(grid, cumulative, np.minimum(np.maximum(hazard, _TINY), _LARGE))

    def take(self, rows: Indices) -> "Survival":
        return Survival(*(x.take(rows, axis=1) for x in (self.grid, self.cumulative_hazard, self.hazard)))

    def _cell(self, table: Floats, value: float | Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The cell in which a rising table reaches a value: its index, start, cumulative hazard and hazard."""
        cell = (table[1:] < value).sum(axis=0)
        flat = cell * len(self.parts) + self.parts
        return cell, self.grid.take(flat), self.cumulative_hazard.take(flat), self.hazard.take(flat)

    def cumulative_at(self, time: float | Floats) -> Floats:
        _, start, cumulative, hazard = self._cell(self.grid, time)
        return cumulative + hazard * (time - start)

    def failure_probability(self, within: float | Floats) -> Floats:
        probability: Floats = -np.expm1(-self.cumulative_at(within))
        return probability

    def quantile(self, probability: float) -> Floats:
        level = -float(np.log1p(-probability))
        _, start, cumulative, hazard = self._cell(self.cumulative_hazard, level)
        return start + (level - cumulative) / hazard

    def mean(self) -> Floats:
        total: Floats = self.lived.sum(axis=0)
        return total

    def mean_within(self, horizon: float | Floats) -> Floats:
        """E[min(remaining, horizon)]."""
        _, start, cumulative, hazard = self._cell(self.grid, horizon)
        whole = (self.lived[:-1] * (self.grid[1:] < horizon)).sum(axis=0)
        total: Floats = whole - np.exp(-cumulative) * np.expm1(-hazard * (horizon - start)) / hazard
        return total

    def after(self, time: float) -> "Survival":
        """The same curves given survival to `time`, still counted from now."""
        if time == 0:
            return self
        cumulative = np.maximum(self.cumulative_hazard - self.cumulative_at(time), 0)
        return Survival(np.maximum(self.grid, time), cumulative, self.hazard)


def risk_score(remaining_mean: Floats, mean_life: float) -> Floats:
    """From 0 to 1, higher for a part that fails sooner. A typical new part scores 0.5."""
    return mean_life / (mean_life + remaining_mean)

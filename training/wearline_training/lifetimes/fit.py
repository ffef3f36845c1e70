"""What every family takes and gives."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.curves import Survival
from wearline.core.errors import WearlineError
from wearline.core.model import Attribute, Curves


class CannotFit(WearlineError):
    """These lives do not allow this fit. A comparison leaves the family out and gives the reason."""


@dataclass(frozen=True)
class Options:
    shape: float | None = None
    strata: str | None = None
    robust: bool = False
    seed: int = 0


class Fit(Protocol):
    """A fitted model. `values` is (n, attributes) float64, as `Attribute.encode` gives them."""

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        """Those of the lives, or none for a model of age alone."""

    @property
    def notes(self) -> dict[str, Any]:
        """Facts about the fit, for people."""

    def cumulative_hazard(self, values: Floats, ages: Floats) -> Floats:
        """From new, (n, points), at ages given as (n, points) or (1, points)."""

    def curves(self, age: Any, values: Any) -> tuple[Any, Any]:
        """The grid and cumulative hazard of remaining life at `age`, (n, 1). `graph.trace` can record it."""


def remaining_life(fit: Fit, values: Floats, age: Floats | float = 0.0) -> Survival:
    """The curves as the worker would hold them."""
    grid, cumulative = fit.curves(np.reshape(age + np.zeros(len(values)), (-1, 1)), values)
    return Survival.of(Curves(grid, cumulative))


def mean_lives(fit: Fit, values: Floats) -> Floats:
    """The expected life of a new part for each row."""
    if not fit.attributes:
        return np.repeat(remaining_life(fit, values[:1]).mean(), len(values))
    blocks = np.array_split(values, len(values) // 2000 + 1)
    return np.concatenate([remaining_life(fit, block).mean() for block in blocks])

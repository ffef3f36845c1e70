"""What every family takes and gives."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.forecast.curves import Survival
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


def still_rising(cumulative: Any, points: int) -> Any:
    """Caps a cumulative hazard long after survival is 0, so that its last slope stays above 0 in float32."""
    return np.minimum(cumulative, 1e4 + np.arange(points))


def remaining_life(fit: Fit, values: Floats, age: Floats | float = 0.0) -> Survival:
    """The curves as the worker would hold them."""
    grid, cumulative = fit.curves(np.reshape(age + np.zeros(len(values)), (-1, 1)), values)
    return Survival.of(Curves(grid, cumulative))


def mean_lives(fit: Fit, values: Floats) -> Floats:
    """The expected life of a new part for each row."""
    kinds, kind = np.unique(values[:, : len(fit.attributes)], axis=0, return_inverse=True)
    blocks = np.array_split(kinds, len(kinds) // 2000 + 1)
    return np.asarray(np.concatenate([remaining_life(fit, block).mean() for block in blocks])[kind])

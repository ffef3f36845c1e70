"""The age-only model: what the sensors must beat, and what ships if they do not."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gamma

import numpy as np
from scipy.optimize import minimize_scalar

from wearline.core.arrays import Floats
from wearline_training.sensor.lives import Life

_SHAPES = (0.4, 40.0)


@dataclass(frozen=True)
class Weibull:
    scale: float
    shape: float

    @property
    def mean(self) -> float:
        return self.scale * gamma(1 + 1 / self.shape)

    def cumulative_hazard(self, age: Floats | float) -> Floats:
        return np.asarray((age / self.scale) ** self.shape)


def fit_weibull(lives: Sequence[Life]) -> Weibull:
    """Censored and left-truncated. The shape is penalised: fitted freely to few failures, it is too sure."""
    entry, end = np.array([(life.entry, life.end) for life in lives]).T
    failed = np.array([life.failed for life in lives])
    count, oldest = failed.sum(), end.max()
    entry, end = entry / oldest, end / oldest

    def exposure(shape: float) -> float:
        return float((end**shape - entry**shape).sum())

    def loss(shape: float) -> float:
        fit = shape * np.log(end[failed]).sum() - count * np.log(exposure(shape))
        return -float(fit + max(count - 2.5, count / 3) * np.log(shape))

    shape = float(minimize_scalar(loss, bounds=_SHAPES, method="bounded").x)
    return Weibull(float(oldest * (exposure(shape) / count) ** (1 / shape)), shape)

"""How many of the parts still running will fail within the horizon."""

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.reports.analysis.study import Study
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import weibull_hazard

_ROWS, _REPEATS = 1000, 20


def failures_within(study: Study, horizon: float) -> tuple[float, list[float]] | None:
    """The number to expect, and a 90% interval that allows both for chance and for the error of the fit."""
    alive = study.lives.take(~study.lives.failed)
    if not len(alive):
        return None
    expected = float(alive.weight @ -np.expm1(-_hazard(study, alive, horizon)))
    some = alive.sample(_ROWS)
    hazard, ages = _hazard(study, some, horizon), some.duration[None]
    weight = some.weight * expected / max(float(some.weight @ -np.expm1(-hazard)), 1e-300)
    if draws := study.overall.draws:
        # Each draw moves a part's hazard by as much as it moves that of an average part of the same age.
        drawn = sum(
            weibull_hazard(ages + horizon, d.scale, d.shape) - weibull_hazard(ages, d.scale, d.shape)
            for d in draws
        )
        fitted = np.diff(
            study.overall.life.cumulative_hazard(
                np.empty((len(some), 0)), some.duration[:, None] + [0, horizon]
            )
        )
        hazard = hazard * drawn / np.maximum(fitted.T, 1e-300)
    chances = np.atleast_2d(-np.expm1(-hazard))
    # For each draw, the binomial with the mean and variance of the sum of the parts' own chances.
    mean = chances @ weight
    trials = np.clip(
        np.ceil(mean**2 / np.maximum(chances**2 @ weight, 1e-300) - 1e-6), 1, np.ceil(alive.count)
    )
    repeats = _REPEATS if draws else 2000 * _REPEATS
    counts = np.random.default_rng(0).binomial(
        trials.astype(np.int64), np.minimum(mean / trials, 1), (repeats, len(mean))
    )
    return expected, np.quantile(counts, [0.05, 0.95], method="inverted_cdf").tolist()


def _hazard(study: Study, lives: Lives, horizon: float) -> Floats:
    total = study.risk.fit.cumulative_hazard(lives.values, lives.duration[:, None] + [0, horizon])
    return np.asarray(total[:, 1] - total[:, 0])

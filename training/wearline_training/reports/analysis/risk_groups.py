"""Risk scores and their low, medium and high groups."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gamma

from wearline.core.arrays import Floats, Indices
from wearline.core.forecast.curves import risk_score
from wearline.core.forecast.figures import RISK_GROUPS
from wearline_training.export.lifetimes import typical_fleet
from wearline_training.lifetimes.fit import Fit, remaining_life
from wearline_training.lifetimes.models.weibull_aft import WeibullRegression
from wearline_training.survival.lives import Lives
from wearline_training.survival.risk import risk_cuts


@dataclass(frozen=True)
class Risk:
    """Each life's score: as a new part if the model has attributes, or else at the age it reached."""

    fit: Fit
    age: Floats
    remaining: Floats  # the mean
    scores: Floats
    cuts: tuple[float, float]

    @property
    def by_attributes(self) -> bool:
        return bool(self.fit.attributes)

    @property
    def group(self) -> Indices:
        return np.searchsorted(self.cuts, self.scores, side="right")

    def members(self) -> dict[str, Indices]:
        """The rows of each group that has any, from the lowest score to the highest."""
        order = np.argsort(self.scores, kind="stable")
        rows = {name: order[self.group[order] == level] for level, name in enumerate(RISK_GROUPS)}
        return {name: chosen for name, chosen in rows.items() if len(chosen)}


def risk_of(lives: Lives, overall: Fit, regression: WeibullRegression | None) -> Risk:
    fit: Fit = regression or overall
    age: Floats
    if regression:
        scale, shape = regression.parameters(lives.values)
        age, remaining = np.zeros(len(lives)), (scale * gamma(1 + 1 / shape))[:, 0]
    else:
        age, knots = lives.duration, np.quantile(lives.duration, np.linspace(0, 1, 1000))
        remaining = np.interp(age, knots, remaining_life(fit, np.empty((len(knots), 0)), knots).mean())
    scores = risk_score(remaining, typical_fleet(fit, lives)[2])
    return Risk(fit, age, remaining, scores, risk_cuts(scores, lives.weight))

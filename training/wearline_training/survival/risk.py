"""Low, medium and high risk: one-dimensional k-means on the risk score."""

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.model import Model

_POINTS = 400
_ALIKE = 1e-4


def risk_cuts(scores: Floats, weights: Floats | None = None) -> tuple[float, float]:
    """The scores at which `medium` and `high` begin, for scores from `core.curves.risk_score`.

    Every pair of splits of the scores' quantiles is tried, so the result depends on no random start.
    """
    levels = (np.arange(_POINTS) + 0.5) / _POINTS
    sample = np.quantile(np.asarray(scores, np.float64), levels, weights=weights, method="inverted_cdf")
    values, counts = np.unique(np.round(sample / _ALIKE) * _ALIKE, return_counts=True)
    if len(values) == 1:
        return Model.risk_cuts
    if len(values) == 2:
        low, high = values.tolist()
        return (2 * low + high) / 3, (low + 2 * high) / 3
    size, total = np.cumsum(counts), np.cumsum(counts * values)
    first, second = np.triu_indices(len(values) - 1, 1)  # the last value of `low` and of `medium`
    sizes = np.stack([size[first], size[second] - size[first], size[-1] - size[second]])
    totals = np.stack([total[first], total[second] - total[first], total[-1] - total[second]])
    best = (totals**2 / sizes).sum(axis=0).argmax()  # the least squared distance to the three centres
    low, medium, high = (totals[:, best] / sizes[:, best]).tolist()
    return (low + medium) / 2, (medium + high) / 2

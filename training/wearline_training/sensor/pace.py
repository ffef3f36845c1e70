"""How long before a failure its symptoms show: the P-F interval, as the signals have it.

At each of a range of times before a failure, the failing part is ranked among others of its age. The ranks stand
out most just before the failure. The warning time is that at which they stand out half as much.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import norm, rankdata

from wearline.core.arrays import Floats
from wearline_training.sensor.traces import Trace

_MOST_FAILURES, _PEERS, _LAGS = 200, 40, 24
_FALSE_ALARM = 0.01


def warning_time(
    traces: Sequence[Trace], weight: Floats, life: float, rng: np.random.Generator
) -> float | None:
    """None if no signal stands out. `weight` has how many lives each trace stands for."""
    gaps = np.concatenate([np.diff(trace.age) for trace in traces])
    if not traces[0].values.shape[1] or not (gaps > 0).any():
        return None
    step = float(np.median(gaps[gaps > 0]))
    lags = np.geomspace(step, max(life / 2, 2 * step), _LAGS)
    entry, end = np.array([(trace.age[0], trace.end) for trace in traces]).T
    score, variance, count = 0.0, 0.0, 0
    for failure in rng.permutation([k for k, trace in enumerate(traces) if trace.failed])[:_MOST_FAILURES]:
        chance = weight * ((entry <= end[failure] - step) & (end >= end[failure]))
        chance[failure] = 0
        if chance.any():
            peers = rng.choice(len(traces), _PEERS, p=chance / chance.sum())
            seen = np.stack([_values_at(traces[k], end[failure] - lags) for k in (failure, *peers)])
            ranks = (rankdata(seen, axis=0) - 0.5) / len(seen) - 0.5
            score, variance, count = score + ranks[0], variance + ranks.var(axis=0), count + 1
    if not count:
        return None
    scores, variances = np.asarray(score), np.asarray(variance)  # (lags, columns)
    strength = np.abs(scores[0]) / np.sqrt(variances[0] + 1e-9)
    if strength.max() < norm.isf(_FALSE_ALARM / 2 / len(strength)):
        return None
    telling = scores[:, np.abs(scores[0] * (strength >= strength.max() / 2)).argmax()]
    faded = np.flatnonzero(telling / telling[0] < 0.5)
    return float(lags[faded[0] if len(faded) else -1])


def _values_at(trace: Trace, ages: Floats) -> Floats:
    """(ages, 2 × columns): each signal's latest level, and its change since the life was first seen."""
    levels = trace.values[np.maximum(np.searchsorted(trace.age, ages, side="right") - 1, 0)]
    values: Floats = np.nan_to_num(np.hstack((levels, levels - trace.values[0])))
    return values

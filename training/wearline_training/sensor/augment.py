"""More lives from few: the same wear at another pace, with other noise, seen from another age."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.ndimage import correlate1d
from scipy.signal import savgol_coeffs

from wearline.core.arrays import Floats
from wearline.core.signals.averages import hide
from wearline_training.sensor.traces import Landmarks, Trace

_STRETCH, _MOST_STRETCH = 1.2, 0.9
_WARP = 0.5  # the most by which the pace at either end of a distorted life differs from its mean
_SIZE, _LASTING, _FADING = 0.06, 1.0, 1.0
_LATE = 0.4
_WINDOWS = (5, 11, 23, 47, 95)
_NEARBY = 8  # noise is drawn from this many readings either side, since it may grow with wear
_FEWEST = 8  # readings that a smooth curve can be told from its noise in


def augmented(traces: Sequence[Trace], copies: int, metered: bool, rng: np.random.Generator) -> list[Trace]:
    """`copies` faithful variants of each trace, then as many distorted ones.

    A censored life stays censored, at its stretched age.
    """
    ends = np.log([trace.end for trace in traces if trace.failed])
    spread = float(min(np.std(ends), 0.8 * np.ptp(np.quantile(ends, [0.5, 0.95]))))  # early failures aside
    # A stretch wider than the lives' own spread would teach the model to ignore age.
    stretch = min(_STRETCH * spread, _MOST_STRETCH)
    filled = [_filled(trace.values) for trace in traces]
    windows = _best_windows(filled)
    starts = np.array([values[: 1 + len(values) // 8].mean(axis=0) for values in filled])
    faithful, distorted = [], []
    for trace, values, start in zip(traces, filled, starts, strict=True):
        smooth = values.copy()
        if len(values) >= _FEWEST:
            for window in np.unique(windows):
                smooth[:, windows == window] = _smoothed(values[:, windows == window], window)[0]
        for paces in np.exp(rng.uniform(-stretch, stretch, (copies, 2))).tolist():
            faithful.append(_variant(trace, smooth, values - smooth, paces[0], 0.0, rng))
            other = _distorted(smooth, start, starts, rng)
            distorted.append(
                _variant(trace, other, values - smooth, paces[1], rng.uniform(-_WARP, _WARP), rng)
            )
    return [started_late(v, metered, rng) if rng.random() < _LATE else v for v in faithful + distorted]


def _distorted(smooth: Floats, start: Floats, starts: Floats, rng: np.random.Generator) -> Floats:
    """The same wear on a part with other healthy levels, so that a level cannot serve as a life's fingerprint."""
    lasting, fading = (starts[rng.integers(len(starts), size=2)] - starts.mean(axis=0)) * rng.normal(
        size=(2, 1)
    )
    size = np.exp(_SIZE * (rng.normal(size=len(start)) + rng.normal()))
    moved: Floats = (
        start + (smooth - start) * size + _LASTING * lasting + _FADING * np.linspace(fading, 0, len(smooth))
    )
    return moved.astype(np.float32)


def started_late(trace: Trace, metered: bool, rng: np.random.Generator) -> Trace:
    """The life as seen from a random reading on. With no meter, its age at that point may be unknown."""
    late = trace.since(int(rng.integers(len(trace.age))))
    if not metered and rng.random() < 0.3:
        return replace(late, age=late.age - late.age[0], end=late.end - float(late.age[0]))
    return late


def with_outages(landmarks: Landmarks, share: float, rng: np.random.Generator) -> Landmarks:
    """Blank some signals, or all, in a share of the landmarks, in place. The worker does so for a faulty sensor."""
    inputs = landmarks.inputs
    count, _, columns = inputs.averages.shape
    severity = np.where(rng.random(count) < share, 1.5 * rng.random(count) ** 2, 0)
    hide(inputs.averages, rng.random((count, columns)) < severity[:, None])
    unheard = severity > 1.2  # a part with no reading yet
    inputs.first_age[unheard] = inputs.age[unheard]
    inputs.attributes[rng.random(inputs.attributes.shape) < share / 3] = np.nan
    return landmarks


def with_newborns(landmarks: Landmarks, young: float) -> Landmarks:
    """For half of the lives seen from new, move the first landmark back to before any reading. In place."""
    inputs = landmarks.inputs
    rows = np.flatnonzero((np.diff(landmarks.trace, prepend=-1) > 0) & (inputs.age < young))[::2]
    landmarks.remaining[rows] += inputs.age[rows]
    inputs.age[rows], inputs.first_age[rows], inputs.averages[rows] = 0, 0, np.nan
    return landmarks


def _variant(
    trace: Trace, smooth: Floats, noise: Floats, stretch: float, warp: float, rng: np.random.Generator
) -> Trace:
    count = len(trace.age)
    share = np.linspace(0, 1, max(round(count * stretch), min(count, 2)))
    age = np.interp(share * (count - 1), np.arange(count), trace.age) * stretch
    at = np.clip(share + warp * np.sin(np.pi * share) / np.pi, 0, 1) * (count - 1)
    left, nearest = at.astype(np.intp), np.rint(at).astype(np.intp)
    step = (at - left).astype(np.float32)[:, None]
    values = smooth[left] * (1 - step) + smooth[np.minimum(left + 1, count - 1)] * step
    drawn = np.abs(nearest + rng.integers(-_NEARBY, _NEARBY + 1, len(at)))
    drawn = np.maximum(np.minimum(drawn, 2 * (count - 1) - drawn), 0)
    values += noise[drawn] * rng.choice(np.array([-1, 1], np.float32), (len(at), 1))
    values[np.isnan(trace.values[nearest])] = np.nan
    return replace(trace, age=age, values=values, end=trace.end * stretch)


def _filled(values: Floats) -> Floats:
    """Each gap takes the value that ends it, as it does in the averages."""
    filled = np.nan_to_num(values)
    for column in np.flatnonzero(np.isnan(values).any(axis=0)):
        if len(known := np.flatnonzero(~np.isnan(values[:, column]))):
            following = np.minimum(np.searchsorted(known, np.arange(len(values))), len(known) - 1)
            filled[:, column] = values[known[following], column]
    return filled


def _best_windows(series: Sequence[Floats]) -> Floats:
    """For each column, the smoothing window that best predicts a value from its neighbours."""
    errors = np.zeros((len(_WINDOWS), series[0].shape[1]))
    for values in series[:: 1 + len(series) // 100]:
        if len(values) >= _FEWEST:
            for k, window in enumerate(_WINDOWS):
                smooth, leverage = _smoothed(values, window)
                errors[k] += np.square((values - smooth) / (1 - leverage[:, None])).sum(axis=0)
    windows: Floats = np.array(_WINDOWS)[errors.argmin(axis=0)]
    return windows


def _smoothed(values: Floats, window: int) -> tuple[Floats, Floats]:
    """A local quadratic, and each value's weight in its own fit."""
    window = min(window, (len(values) - 1) | 1 if len(values) % 2 else len(values) - 1)
    hat, half = _hat(int(window)), window // 2
    smooth = correlate1d(values, hat[half], axis=0)
    smooth[:half], smooth[-half:] = hat[:half] @ values[:window], hat[-half:] @ values[-window:]
    leverage = np.full(len(values), hat[half, half])
    leverage[:half], leverage[-half:] = hat.diagonal()[:half], hat.diagonal()[-half:]
    return smooth, leverage


@cache
def _hat(window: int) -> Floats:
    return np.array([savgol_coeffs(window, 2, pos=place, use="dot") for place in range(window)])

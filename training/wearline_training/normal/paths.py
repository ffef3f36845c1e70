"""Remaining life from a signal's path towards the level at which the part is finished.

*Wear* is the share of the way from a new part's value to that level. Its rate is r·exp(c·wear): each part has its own
r, and the fleet shares the speed-up c, which is 0 for steady wear. On the scale of *progress*, (1 − exp(−c·wear))/c,
a path is then a straight line with Wiener noise, and the time to the limit has the Bernstein distribution. A history
seldom settles c, so the forecast is a mixture over a few values of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wearline.core.arrays import Floats

_BINS = 12  # of a path, so that the noise of single readings does not pass for uneven wear
_SPEED_UPS = np.linspace(0, 6, 121)
_STEADY, _USUAL_SPEED_UP = 0.5, 1.5  # the prior: the chance of none, and the mean of the others
_MOST_EVIDENCE = 60  # steps, since no real fleet follows the formula exactly
_NODES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_VARIATION = 0.4  # of the rate between parts, before any is seen; it counts as one part
_DOUBT = 0.08  # of a rate, however well it is measured
_SLOWEST = 0.05  # of the fleet's rate
_LOGISTIC = 1.7  # the logistic curve that is closest to the normal one
# A curve's grid, in multiples of the time to the limit at the expected rate.
_GRID = np.r_[0, np.geomspace(0.02, 0.45, 10), np.geomspace(0.5, 2, 23), np.geomspace(2.3, 30, 8)]
_TAIL = 8.0  # such multiples, beyond which even a part that stands still is taken to wear


@dataclass(frozen=True)
class Path:
    age: Floats  # rising
    wear: Floats


@dataclass(frozen=True)
class Averaging:
    """How the worker averages the signal. All are ages."""

    step: float
    baseline: float
    fast: float
    slow: float


@dataclass(frozen=True)
class Wear:
    """A fleet's paths. The arrays have one entry for each value of the speed-up."""

    speed_up: Floats
    rate: Floats  # the mean of progress for each unit of age
    between: Floats  # its variance between parts
    diffusion: Floats  # the variance that each unit of age adds to progress
    noise: float  # the standard deviation of one reading, as wear
    evidence: float  # that the fleet wears at all, in standard errors

    @property
    def life(self) -> float:
        """Of a typical new part."""
        return float(np.median(self._progress(1.0) / self.rate))

    def _progress(self, wear: Any) -> Any:
        return _progress(wear, self.speed_up)

    def curves(
        self, seen: Any, wait: Any, first: Any, slow: Any, fast: Any, averaging: Averaging
    ) -> tuple[Any, Any]:
        """The grid and the cumulative hazard of n parts.

        All inputs are (n, 1): the age over which each was seen, the most of that for which its first values were held
        back, and its wear by the baseline and by two averages.
        """
        step = averaging.step
        lag, slow_lag = (_lag(scale, seen, step) for scale in (averaging.fast, averaging.slow))
        noise = self.noise**2 * min(1, step / (2 * averaging.fast)) * np.exp(-2 * self.speed_up * fast)
        progress = self._progress(fast)

        # The part's own rate since it was first seen, weighed against the fleet's.
        elapsed = np.maximum(
            seen - wait - lag - np.minimum(seen, max(averaging.baseline - step, 0)) / 2, 1e-3 * step
        )
        error = (
            self.diffusion * np.maximum(elapsed, step) + 2 * noise + (wait * self.rate) ** 2
        ) / elapsed**2
        own = self.between / (self.between + error)
        rate = self.rate + own * ((progress - self._progress(first)) / elapsed - self.rate)
        # A part that has clearly sped up of late, beyond what the fleet does, is taken at its new rate.
        lately = np.maximum(slow_lag - lag, 1e-3 * step)
        scatter = np.sqrt(self.diffusion * np.maximum(lately, step) + 2 * noise)
        surge = np.maximum((progress - self._progress(slow) - 2 * scatter) / lately - (1 + _DOUBT) * rate, 0)
        rate = np.maximum(rate + surge, _SLOWEST * self.rate)
        variance = (1 - own) * self.between + (_DOUBT * rate) ** 2 + surge * surge

        left = np.maximum(self._progress(1.0) - progress - rate * lag, 1e-4 * np.exp(-self.speed_up))
        grid = (left / rate).mean(axis=1, keepdims=True) * _GRID
        ahead = grid[:, None]  # from here on, (n, speed-ups, points)
        spread = np.sqrt(
            (variance[:, :, None] * ahead + self.diffusion[:, None]) * ahead
            + np.minimum(noise, left * left / 9)[:, :, None]
            + 1e-30
        )
        score = np.clip(_LOGISTIC * (rate[:, :, None] * ahead - left[:, :, None]) / spread, -30, 30)
        survival = (1 / (1 + np.exp(score))).mean(axis=1)
        return grid, np.log(survival[:, :1] / survival) + (_GRID / _TAIL) ** 4


def _progress(wear: Any, speed_up: Any) -> Any:
    return (1 - np.exp(-speed_up * wear)) / speed_up


def _lag(scale: float, seen: Any, step: float) -> Any:
    """The mean age of the values in an exponential average of readings that came `step` apart."""

    def cut_short(span: Any) -> Any:
        return span / (np.exp(np.minimum(span / scale, 50)) - 1)

    return cut_short(step) - cut_short(seen + step)


def fit_wear(paths: Sequence[Path]) -> Wear:
    """Each path needs at least two points."""
    binned = [_binned(path) for path in paths]
    owner = np.repeat(np.arange(len(paths)), [len(path.age) - 1 for path in binned])
    elapsed = np.concatenate([np.diff(path.age) for path in binned])
    start, end = (
        np.concatenate([path.wear[ends] for path in binned]) for ends in (slice(-1), slice(1, None))
    )
    total, freedom = np.bincount(owner, elapsed), len(owner) - len(paths)

    def misfit(speed_up: float) -> float:
        shape = np.exp(speed_up * np.clip((start + end) / 2, 0, 1))
        rates = np.bincount(owner, (end - start) * shape) / np.bincount(owner, shape**2 * elapsed)
        return float(((end - start - rates[owner] * shape * elapsed) ** 2 / elapsed).sum()) + 1e-30

    misfits = np.array([misfit(speed_up) for speed_up in _SPEED_UPS])
    prior = np.exp(-_SPEED_UPS / _USUAL_SPEED_UP)
    prior[0] = prior[1:].sum() * _STEADY / (1 - _STEADY)
    posterior = (prior * (misfits.min() / misfits) ** (min(freedom, _MOST_EVIDENCE) / 2)).cumsum()
    speed_ups = np.maximum(_SPEED_UPS[np.searchsorted(posterior, _NODES * posterior[-1])], 1e-3)

    columns = []
    for speed_up in speed_ups:
        gained = _progress(end, speed_up) - _progress(start, speed_up)
        rates = np.bincount(owner, gained) / total
        rate = float(np.average(rates, weights=total))
        scatter = np.average((rates - rate) ** 2, weights=total)
        # One step of a typical part stands in where the history shows too few.
        uneven = ((gained - rates[owner] * elapsed) ** 2 / elapsed).sum() + (
            _DOUBT * rate
        ) ** 2 * elapsed.mean()
        columns.append((rate, scatter + (_VARIATION * rate) ** 2 / len(paths), uneven / max(freedom, 1)))
    rate, between, diffusion = np.array(columns).T
    evidence = float(np.median(rate / np.sqrt(diffusion / total.sum() + 1e-300)))
    return Wear(speed_ups, rate, between, diffusion, _noise(paths), evidence)


def _binned(path: Path) -> Path:
    starts = np.unique(np.linspace(0, len(path.age), _BINS, endpoint=False).astype(np.intp))
    counts = np.diff(starts, append=len(path.age))
    return Path(np.add.reduceat(path.age, starts) / counts, np.add.reduceat(path.wear, starts) / counts)


def _noise(paths: Sequence[Path]) -> float:
    """From second differences, which a steady rise does not enter."""
    bends = np.concatenate([np.diff(path.wear, 2) for path in paths])
    return float(np.sqrt(np.mean(bends**2) / 6)) if len(bends) else 0.0

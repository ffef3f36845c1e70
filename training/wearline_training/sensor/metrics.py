"""How good forecasts were on held-out lives, censored ones included."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.forecast.curves import Survival
from wearline.core.model import Curves
from wearline_training.sensor.traces import Landmarks
from wearline_training.survival.lives import Lives
from wearline_training.survival.renewal import renewal
from wearline_training.survival.weibull import fit_weibull

LAST = 0.25  # of a typical life: the stretch before failure in which decisions are made
_WINDOW = 0.02  # of a typical life: a failure counts as foreseen to within this
_HAZARDS = np.geomspace(1e-3, 100, 36)  # failures a life
_DOUBT = 0.4  # failures
_CERTAIN = 1e-5  # no forecast is charged for more surprise than this


@dataclass(frozen=True)
class HeldOut:
    """One entry a landmark."""

    life: Indices
    weight: Floats  # of that life
    age: Floats
    remaining: Floats  # to the failure, or to the last sign of life
    failed: Mask
    mean: Floats
    hazard: Floats  # around the next reading
    reached: Floats  # the forecast probability of failing within `remaining`
    surprise: Floats  # the negative log of the probability given to what happened
    near_surprise: Floats  # the same, for what happened within LAST

    @classmethod
    def of(
        cls, curves: Curves, landmarks: Landmarks, weight: Floats, life: float, look_ahead: float
    ) -> "HeldOut":
        survival, left, failed = Survival.of(curves), landmarks.remaining, landmarks.failed
        at: Any = survival.cumulative_at  # takes a time for each part too
        window = _WINDOW * life
        start = left // window * window
        chance = np.exp(-at(start)) - np.exp(-at(start + window))
        surprise = -np.log(np.where(failed, chance, np.exp(-at(left))) + _CERTAIN)
        near = np.where(left < LAST * life, surprise, np.minimum(at(LAST * life), -np.log(_CERTAIN)))
        forecast = survival.mean(), at(2 * look_ahead) / (2 * look_ahead), -np.expm1(-at(left))
        return cls(landmarks.life, weight, landmarks.inputs.age, left, failed, *forecast, surprise, near)

    @classmethod
    def join(cls, parts: "list[HeldOut]") -> "HeldOut":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def observed(self, levels: Floats) -> Floats:
        """How often failure came before each forecast quantile: Kaplan-Meier, so censored lives count.

        NaN at a level that every life was cut short of.
        """
        order = np.lexsort((~self.failed, self.reached))
        weight = self.weight[order].astype(float)
        alive: Floats = np.r_[1, np.cumprod(1 - self.failed[order] * weight / weight[::-1].cumsum()[::-1])]
        if not self.failed[order[-1]]:
            alive[-1] = np.nan
        return 1 - alive[np.searchsorted(self.reached[order], levels, side="right")]

    def figures(self, life: float) -> dict[str, float | None]:
        error = (self.mean - self.remaining)[self.failed]
        near = error[self.remaining[self.failed] <= LAST * life]
        low, high = self.observed(np.array([0.05, 0.95]))
        return {
            "rmse": float(np.sqrt(np.mean(error**2))),
            "rmse_near_failure": float(np.sqrt(np.mean(near**2))) if len(near) else None,
            "coverage": None if np.isnan(high) else float(high - low),
            "log_loss": float(np.average(self.surprise, weights=self.weight)),
        }


def tradeoff(held: HeldOut, lives: Lives, weight: Floats, chosen: Mask) -> dict[str, Any]:
    """What came of replacing the chosen lives at each of a range of hazards, as the manifest records it."""
    tail = fit_weibull(lives.take(chosen))
    chosen = chosen & (weight > 0)
    sample = lives.take(chosen)
    thresholds, pairs = (_HAZARDS / tail.mean).tolist(), []
    for limit in thresholds[:-1]:
        due, crossed = np.full(len(lives), np.inf), held.hazard >= limit
        np.minimum.at(due, held.life[crossed], held.age[crossed])
        outcome = renewal(sample, due[chosen], tail, weight[None, chosen].astype(float))
        pairs.append((float(outcome.failing[0]), float(outcome.used[0])))
    return {
        "tradeoff": (*pairs, (1.0, tail.mean)),  # the last stands for running to failure
        "thresholds": tuple(thresholds),
        "doubt": _DOUBT / int(sample.failed.sum()),
    }


def beats(first: HeldOut, second: HeldOut, lives: Mask) -> bool:
    """Is the first less surprised on these lives, overall or close to failure, by over a standard error?"""
    counts = np.bincount(first.life, minlength=len(lives))
    for gain in (second.surprise - first.surprise, second.near_surprise - first.near_surprise):
        totals = np.bincount(first.life, gain * first.weight, len(lives))[lives & (counts > 0)]
        if len(totals) > 1 and totals.mean() > totals.std(ddof=1) / np.sqrt(len(totals)):
            return True
    return False

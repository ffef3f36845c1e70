"""How good forecasts were on held-out lives, censored ones included."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.forecast.curves import Survival
from wearline.core.model import Curves
from wearline_training.sensor.study import Study
from wearline_training.sensor.traces import Landmarks
from wearline_training.survival.lives import Lives
from wearline_training.survival.renewal import observed, renewal, were_replaced
from wearline_training.survival.weibull import fit_weibull

LAST = 0.25  # of a typical life: the stretch before failure in which decisions are made
_WINDOW = 0.02  # of a typical life: a failure counts as foreseen to within this
_HAZARDS = np.geomspace(1e-3, 100, 36)  # failures a life
_RISKS = np.geomspace(1e-4, 10, 51)  # cumulative hazards over the risk span
_NEIGHBOURS = 2.0  # of those, as the standard deviation of a kernel
_DOUBT = 0.4  # failures
_CERTAIN = 1e-5  # no forecast is charged for a smaller chance than this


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
    risk: Floats  # the cumulative hazard over the risk span
    reached: Floats  # the forecast probability of failing within `remaining`
    log_loss: Floats  # the negative log of the probability given to what happened
    near_log_loss: Floats  # the same, for what happened within LAST

    @classmethod
    def of(
        cls, curves: Curves, landmarks: Landmarks, weight: Floats, life: float, look_ahead: float, span: float
    ) -> "HeldOut":
        survival, left, failed = Survival.of(curves), landmarks.remaining, landmarks.failed
        at = survival.cumulative_at
        window = _WINDOW * life
        start = left // window * window
        chance = np.exp(-at(start)) - np.exp(-at(start + window))
        log_loss = -np.log(np.where(failed, chance, np.exp(-at(left))) + _CERTAIN)
        near = np.where(left < LAST * life, log_loss, np.minimum(at(LAST * life), -np.log(_CERTAIN)))
        forecast = survival.mean(), at(2 * look_ahead) / (2 * look_ahead), at(span), -np.expm1(-at(left))
        return cls(landmarks.life, weight, landmarks.inputs.age, left, failed, *forecast, log_loss, near)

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

    def _top_share(self) -> float:
        """The share of failures whose last reading beforehand was among the riskiest 1% of all."""
        limit = np.quantile(self.risk, 0.99, weights=self.weight.astype(float), method="inverted_cdf")
        rows = np.flatnonzero(self.failed & (self.remaining > 0))
        last = rows[np.diff(self.life[rows], append=-1) != 0]
        return float(np.mean(self.risk[last] > limit)) if len(last) else 0.0

    def total_loss(self, lives: Mask) -> float:
        return float((self.log_loss + self.near_log_loss) @ (self.weight * lives[self.life]))

    def figures(self, life: float) -> dict[str, float | None]:
        error = (self.mean - self.remaining)[self.failed]
        near = error[self.remaining[self.failed] <= LAST * life]
        low, high = self.observed(np.array([0.05, 0.95]))
        return {
            "rmse": float(np.sqrt(np.mean(error**2))),
            "rmse_near_failure": float(np.sqrt(np.mean(near**2))) if len(near) else None,
            "coverage": None if np.isnan(high) else float(high - low),
            "top_share": self._top_share(),
            "log_loss": float(np.average(self.log_loss, weights=self.weight)),
        }


def tradeoff(held: HeldOut, lives: Lives, weight: Floats, chosen: Mask) -> dict[str, Any]:
    """What came of replacing the chosen lives at each of a range of hazards, as the manifest records it."""
    tail = fit_weibull(lives.take(chosen))
    chosen = chosen & (weight > 0)
    sample = lives.take(chosen)
    thresholds, pairs = (_HAZARDS / tail.mean).tolist(), []
    for limit in thresholds[:-1]:
        due = _first_crossing(held, held.hazard >= limit, len(lives))
        outcome = renewal(sample, due[chosen], [tail], weight[None, chosen].astype(float))
        pairs.append((float(outcome.failing[0]), float(outcome.used[0])))
    return {
        "tradeoff": (*pairs, (1.0, tail.mean)),  # the last stands for running to failure
        "thresholds": tuple(thresholds),
        "doubt": _DOUBT / int(sample.failed.sum()),
    }


def risk_tradeoff(held: HeldOut, study: Study, chosen: Mask, span: float) -> dict[str, Any]:
    """As `tradeoff`, for a threshold on the risk over a span, with every threshold priced on the observed exposure."""
    chosen = chosen & (study.weight > 0)
    sample, weights = study.table.take(chosen), study.weight[None, chosen].astype(float)
    replaced, totals = were_replaced(study.lives)[chosen], []
    for level in (*_RISKS, np.inf):
        due = _first_crossing(held, held.risk >= level, len(study.lives))
        outcome = observed(sample, due[chosen], replaced, weights)
        totals.append(np.concatenate((outcome.failures, outcome.replacements, outcome.exposure)))
    table = np.array(totals)
    # The very cheapest threshold is partly luck. Averaged with its neighbours, it is in the middle of a cheap stretch.
    table[:-1] = gaussian_filter1d(table[:-1], _NEIGHBOURS, axis=0, mode="nearest")
    failures, replacements, exposure = table.T
    ended = failures + replacements
    used = np.maximum(exposure / ended, 1e-9 * span)
    return {
        "tradeoff": tuple(zip((failures / ended).tolist(), used.tolist(), strict=True)),
        "thresholds": tuple((np.r_[_RISKS, 1e3 * _RISKS[-1]] / span).tolist()),
        "risk_span": span,
    }


def _first_crossing(held: HeldOut, crossed: Mask, lives: int) -> Floats:
    due = np.full(lives, np.inf)
    np.minimum.at(due, held.life[crossed], held.age[crossed])
    return due


def beats(first: HeldOut, second: HeldOut, lives: Mask) -> bool:
    """Has the first the lower log loss on these lives, overall or close to failure, by over a standard error?"""
    counts = np.bincount(first.life, minlength=len(lives))
    for gain in (second.log_loss - first.log_loss, second.near_log_loss - first.near_log_loss):
        totals = np.bincount(first.life, gain * first.weight, len(lives))[lives & (counts > 0)]
        if len(totals) > 1 and totals.mean() > totals.std(ddof=1) / np.sqrt(len(totals)):
            return True
    return False

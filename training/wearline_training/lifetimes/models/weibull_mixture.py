"""Two Weibull modes: an early one that strikes a share of the parts, and a main one.

If every part also meets the main mode, this is the general limited failure population of Chan and Meeker
(1999), and a bathtub curve when the share is 1. Otherwise it is a mixture of two separate populations.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from wearline.core.arrays import Floats
from wearline.core.model import Attribute
from wearline_training.lifetimes.fit import CannotFit, Options, still_rising
from wearline_training.survival.estimators import failure_ages
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import weibull_hazard, weibull_wait
from wearline_training.survival.weibull_fit import estimate_weibull

_LEVELS = np.geomspace(1e-6, 30, 110)
_LEAST_FAILURES = 10
_DECISIVE = 10  # a difference in BIC
_SHAPE, _SCALE = (np.log(0.25), np.log(60)), (-14, 7)
_BOUNDS = [(-9, 9), _SCALE, _SHAPE, _SCALE, _SHAPE]


@dataclass(frozen=True)
class Mixture:
    share: float
    early: tuple[float, float]  # the scale and the shape
    main: tuple[float, float]
    shared: bool  # the early mode's parts meet the main mode too
    needed: bool = True  # it fits decisively better than one Weibull
    attributes: tuple[Attribute, ...] = ()

    @property
    def notes(self) -> dict[str, Any]:
        modes = [{"share": self.share, "scale": self.early[0], "shape": self.early[1]}]
        modes += [
            {"share": 1 if self.shared else 1 - self.share, "scale": self.main[0], "shape": self.main[1]}
        ]
        doubt = "These lives do not show a second mode clearly, so its figures are uncertain."
        return {"modes": modes, "cautions": [] if self.needed else [doubt]}

    def _populations(self, ages: Any) -> tuple[Any, Any, Any, Any]:
        """Each mode's cumulative hazard, then the log of the share alive with and without the early mode."""
        early, main = weibull_hazard(ages, *self.early), weibull_hazard(ages, *self.main)
        weak = np.log(self.share) - (early + main if self.shared else early)
        return early, main, weak, np.log1p(-self.share) - main

    def _total(self, ages: Any) -> Any:
        _, _, weak, sound = self._populations(ages)
        return -(np.maximum(weak, sound) + np.log(1 + np.exp(-abs(weak - sound))))

    def log_likelihood(self, lives: Lives) -> float:
        exact, interval, late = lives.failed & ~lives.interval, lives.interval, lives.entry > 0
        total, ages = self._total(lives.duration), lives.duration[exact]
        early, main, weak, sound = self._populations(ages)
        prone = expit(weak - sound)
        hazard = prone * self.early[1] * early + (1 if self.shared else 1 - prone) * self.main[1] * main
        within = -np.expm1(total[interval] - self._total(lives.upper[interval]))
        value = lives.weight[late] @ self._total(lives.entry[late]) - lives.weight @ total
        value += lives.weight[exact] @ np.log((hazard + 1e-300) / ages)
        return float(value + lives.weight[interval] @ np.log(np.maximum(within, 1e-300)))

    def cumulative_hazard(self, values: Floats, ages: Floats) -> Floats:
        return np.asarray(np.maximum(self._total(ages), 0) + np.zeros((len(values), 1)))

    def curves(self, age: Any, values: Any) -> tuple[Any, Any]:
        """The grid merges those of the two modes."""
        worn = [scale * 1e6 ** (1 / shape) for scale, shape in (self.early, self.main)]
        age = np.clip(age, 0.0, worn[1] if self.shared else max(worn))  # older, and the subtraction cancels
        waits = np.concatenate([weibull_wait(age, *mode, _LEVELS) for mode in (self.early, self.main)], 1)
        points = 2 * len(_LEVELS)
        grid = np.sort(waits, axis=1) + np.arange(1, points + 1) * (1e-7 * age + 1e-9 * self.early[0])
        cumulative = np.maximum(self._total(age + grid) - self._total(age), 0.0)
        return np.concatenate([0 * age, grid], 1), np.concatenate(
            [0 * age, still_rising(cumulative, points)], 1
        )


def fit(lives: Lives, options: Options) -> Mixture:
    single = estimate_weibull(lives)
    if lives.failures < _LEAST_FAILURES:
        raise CannotFit(
            f"two modes need at least {_LEAST_FAILURES} failures, and these lives have {lives.failures:g}: "
            "use the family weibull"
        )

    def model(point: Floats, shared: bool) -> Mixture:
        scale, shape, main_scale, main_shape = np.exp(point[1:]).tolist()
        early, main = (scale * lives.oldest, shape), (main_scale * lives.oldest, main_shape)
        return Mixture(float(expit(point[0])), early, main, shared)

    def climb(some: Lives, start: Floats, shared: bool) -> tuple[float, Floats, bool]:
        def cost(point: Floats) -> float:
            # A weak prior keeps a mode from closing in on a few failures, or leaving the data altogether.
            prior = ((point[[2, 4]] - 0.7) ** 2).sum() / 2 + (point[[0, 1, 3]] ** 2).sum() / 100
            return float(prior - model(point, shared).log_likelihood(some)) / some.failures

        found = minimize(cost, start, method="L-BFGS-B", bounds=_BOUNDS, options={"maxiter": 150})
        # Separate populations must earn their place: in them the hazard may fall again at great ages.
        return found.fun * some.failures + (0 if shared else 2), found.x, shared

    some = lives.sample(2000, options.seed)
    first, low, high = np.log(failure_ages(lives, np.array([0.05, 0.3, 0.8])) / lives.oldest)
    whole = np.log([single.scale / lives.oldest, single.shape])
    starts = [
        (-2, first, 0, whole[0], whole[1] + 0.5),
        (0, low, 1, high, 1.5),
        (3, whole[0] + 2, -0.5, high, 1.4),
    ]
    starts += [(-2, low, 0.5, whole[0] + 2, 0.3)]
    with np.errstate(all="ignore"):
        tries = [climb(some, np.array(start), shared) for start in starts for shared in (True, False)]
        _, point, shared = min(tries, key=lambda found: np.nan_to_num(found[0], nan=np.inf))
        best = model(point if some is lives else climb(lives, point, shared)[1], shared)
        one = Mixture(0.5, (single.scale, single.shape), (single.scale, single.shape), shared=False)
        gain = 2 * (best.log_likelihood(lives) - one.log_likelihood(lives)) - 3 * np.log(lives.failures)
    # Among a few rounded ages, a narrow mode would only be a picture of the rounding.
    varied = lives.interval.any() or len(np.unique(lives.duration[lives.failed])) >= _LEAST_FAILURES
    return replace(best, needed=bool(varied and gain > _DECISIVE))

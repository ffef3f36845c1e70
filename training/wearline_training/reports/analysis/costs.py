"""The best age to replace at, found by the worker's own rule."""

from dataclasses import dataclass, replace
from math import isfinite

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy, best_cost_rate, replace_in
from wearline.core.model import Curves
from wearline_training.survival.weibull import levels_for, weibull_curves
from wearline_training.survival.weibull_fit import SHAPES, Estimate


@dataclass(frozen=True)
class Replacement:
    age: float | None  # None: run to failure
    order_at: float | None
    cost_rate: float
    run_to_failure_rate: float
    saving: float  # as a share of the cost of running to failure
    failing_first: float  # the share of parts that fail before the age


def _best_ages(new: Survival, policy: Policy) -> Floats:
    # A planned age is known in advance, so the lead time moves the order and not the replacement.
    return replace_in(new, best_cost_rate(new, policy), replace(policy, lead_time=0.0))


def cost_rate(new: Survival, policy: Policy, age: float | None) -> float:
    """The long-run cost of replacing at this age, for the first of the curves."""
    if age is None:
        return float(policy.failure_cost / new.mean()[0])
    extra = (policy.failure_cost - policy.planned_cost) * new.failure_probability(age)[0]
    return float((policy.planned_cost + extra) / new.mean_within(age)[0])


def replacement(new: Survival, policy: Policy) -> Replacement:
    age, unplanned = float(_best_ages(new, policy)[0]), cost_rate(new, policy, None)
    if not isfinite(age):
        return Replacement(None, None, unplanned, unplanned, 0.0, 1.0)
    rate, failing = cost_rate(new, policy, age), float(new.failure_probability(age)[0])
    return Replacement(
        age, max(age - policy.lead_time, 0), rate, unplanned, max(1 - rate / unplanned, 0), failing
    )


def age_interval(estimate: Estimate, policy: Policy) -> list[float | None]:
    """The best age's 95% interval, over draws from the fit's uncertainty. None stands for running to failure."""
    shape, log_scale = estimate.shape, np.log(estimate.scale / estimate.unit)
    slopes = np.array([[1, 0], [-log_scale, -1]]) / shape  # of log shape and log scale
    covariance = slopes @ estimate.covariance @ slopes.T
    draws = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 2000, check_valid="ignore")
    factors = np.exp(np.clip(draws, -20, 20))
    shapes, scales = np.clip(shape * factors[:, :1], *SHAPES), estimate.scale * factors[:, 1:]
    curves = Curves(*weibull_curves(0 * scales, scales, shapes, levels_for(1)))
    ages = np.nan_to_num(_best_ages(Survival.of(curves), policy), nan=np.inf)
    return [
        float(age) if isfinite(age) else None for age in np.quantile(ages, [0.025, 0.975], method="nearest")
    ]

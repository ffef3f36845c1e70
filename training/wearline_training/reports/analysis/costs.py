"""The best age to replace at, found by the worker's own rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy, best_age
from wearline.core.model import Curves
from wearline_training.lifetimes.models.weibull_modes import competing_curves
from wearline_training.survival.bounds import Draws, interval


@dataclass(frozen=True)
class Replacement:
    age: float | None  # None: run to failure
    order_at: float | None
    cost_rate: float
    run_to_failure_rate: float
    saving: float  # as a share of the cost of running to failure
    failing_first: float  # the share of parts that fail before the age


def _cost_rates(new: Survival, policy: Policy, age: float | None) -> Floats:
    if age is None:
        return policy.failure_cost / new.mean()
    return policy.cost_of(new.failure_probability(age)) / new.mean_within(age)


def cost_rate(new: Survival, policy: Policy, age: float | None) -> float:
    """The long-run cost of replacing at this age, for the first of the curves."""
    return float(_cost_rates(new, policy, age)[0])


def replacement(new: Survival, policy: Policy) -> Replacement:
    age, unplanned = float(best_age(new, policy)[0]), cost_rate(new, policy, None)
    if not isfinite(age):
        return Replacement(None, None, unplanned, unplanned, 0.0, 1.0)
    rate, failing = cost_rate(new, policy, age), float(new.failure_probability(age)[0])
    return Replacement(
        age, max(age - policy.lead_time, 0), rate, unplanned, max(1 - rate / unplanned, 0), failing
    )


def intervals(modes: Sequence[Draws], policy: Policy, age: float | None) -> dict[str, Any]:
    """The 95% intervals of the best age, in which None is running to failure, and of what `age` saves."""
    new_parts = np.zeros_like(modes[0].scale)
    with np.errstate(all="ignore"):
        new = Survival.of(Curves(*competing_curves(new_parts, [(mode.scale, mode.shape) for mode in modes])))
        ages = interval(np.nan_to_num(best_age(new, policy), nan=np.inf, posinf=np.inf))
        savings = 1 - _cost_rates(new, policy, age) / _cost_rates(new, policy, None)
    return {
        "age_interval": [end if isfinite(end) else None for end in ages],
        "saving_interval": None if age is None else interval(savings),
    }

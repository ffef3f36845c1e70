"""The decision: when is replacing cheaper than running on?"""

from dataclasses import dataclass, replace
from math import inf, isfinite

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.forecast.curves import Survival
from wearline.core.model import Model

_NO_GAIN = 1e-7  # as a share of what a failure costs extra


@dataclass(frozen=True)
class Policy:
    """Costs are in any one currency, times in the model's unit. A threshold that is crossed means `replace`."""

    planned_cost: float = 1.0
    failure_cost: float = 5.0
    lead_time: float = 0.0
    horizon: float | None = None  # None: see `horizon_of`
    min_remaining: float | None = None  # on the median
    max_failure_probability: float | None = None  # within the horizon
    max_hazard: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            may_be_zero = name == "lead_time"
            if value is not None and not (isfinite(value) and (value > 0 or (may_be_zero and value == 0))):
                wanted = "0 or more" if may_be_zero else "above 0"
                raise WearlineError(f"{name} must be a finite number {wanted}, not {value:g}")
        if self.max_failure_probability is not None and self.max_failure_probability >= 1:
            raise WearlineError("max_failure_probability must be below 1: write 20% as 0.2")

    @property
    def extra_cost(self) -> float:
        """What a failure costs more than a planned replacement."""
        return self.failure_cost - self.planned_cost

    def cost_of(self, failing: Floats) -> Floats:
        """The mean cost of lives of which this share end in failure, and the others in a planned replacement."""
        return self.planned_cost + self.extra_cost * failing

    def horizon_for(self, mean_life: float) -> float:
        return self.horizon or mean_life / 10


def horizon_of(model: Model, policy: Policy) -> float:
    """The user's horizon. By default it is the span that symptoms foretell, or else a share of the life on record."""
    return (
        policy.horizon
        or model.risk_span
        or policy.horizon_for(min(model.mean_life, model.supported_age or inf))
    )


def best_cost_rate(new: Survival, policy: Policy) -> Floats:
    """The long-run cost rate of the best age replacement, or of running to failure if that is cheaper."""
    rates = policy.cost_of(new.failing.cumsum(axis=0)) / np.maximum(new.lived.cumsum(axis=0), 1e-30)
    best: Floats = rates.min(axis=0)
    return best


def best_age(new: Survival, policy: Policy) -> Floats:
    """The cheapest age at which to replace parts with these curves, or NaN if running to failure is cheaper."""
    # A planned age is known in advance, so the lead time moves the order and not the replacement.
    return replace_in(new, best_cost_rate(new, policy), replace(policy, lead_time=0.0))


def held_out_rates(model: Model, policy: Policy, more_failing: Floats | float = 0.0) -> Floats:
    """The cost rate that a sensor model reached at each of its thresholds."""
    failing, used = np.array(model.tradeoff).T
    rates: Floats = policy.cost_of(failing + more_failing) / used
    return rates


def held_out_rate(model: Model, policy: Policy) -> float:
    """The best cost rate that a sensor model reached; without a record, as if it foresaw every failure."""
    if policy.extra_cost <= 0 or not model.tradeoff:
        return policy.planned_cost / model.mean_life
    return float(held_out_rates(model, policy).min())


def hazard_threshold(model: Model, policy: Policy) -> float:
    """The mean hazard over the model's span at which to replace. Infinite if running to failure was cheapest."""
    rates = held_out_rates(model, policy)
    # The last entry stands for running to failure, and wins a tie.
    if policy.extra_cost <= 0 or rates.min() >= rates[-1] * (1 - 1e-6):
        return inf
    return model.thresholds[int(rates.argmin())]


def sensed_cost_rate(model: Model, policy: Policy) -> float:
    """The cost rate to hold a sensor model's forecasts against.

    That is the long-run rate of acting on the model, if its hazards are exact. They are noisy, and the first
    excess raises an alert, so the rate is raised to the threshold that was clearly cheaper on held-out lives.
    """
    extra, rate = policy.extra_cost, held_out_rate(model, policy)
    if extra > 0 and model.risk_span:
        return extra * min(hazard_threshold(model, policy), model.thresholds[-1])
    if extra <= 0 or not (model.tradeoff and model.thresholds):
        return rate
    rates = np.maximum(extra * np.array(model.thresholds), rate)
    # The further a threshold lies above the exact one, the more failures the held-out lives may have hidden.
    hidden = model.doubt * np.log(rates / rate)
    return float(rates[held_out_rates(model, policy, hidden).argmin()])


def expected_costs(survival: Survival, cost_rate: float, policy: Policy, ahead: Floats) -> Floats:
    """For one part, what `replace_in` minimises, plus a constant that makes never replacing cost one failure."""
    failing = np.array([survival.failure_probability(time)[0] for time in ahead], np.float64)
    used = np.array([survival.mean_within(time)[0] for time in ahead], np.float64)
    unused = float(survival.mean()[0]) - used
    return policy.cost_of(failing) + cost_rate * unused


def replace_in(survival: Survival, cost_rate: Floats | float, policy: Policy) -> Floats:
    """The τ ≥ lead time that minimises (cf − cp)·(1 − S(τ)) − g·∫S, or NaN if none beats running to failure.

    The whole curve is searched, because a hazard that is high now may fall before it rises again.
    """
    extra = policy.extra_cost
    if extra <= 0:
        return np.full(len(survival.parts), np.nan, np.float32)
    # Given survival to the lead time, or a part sure to fail before then would seem to have nothing to gain.
    curve = survival.after(policy.lead_time)
    limit = np.asarray(cost_rate / extra, np.float32)  # the hazard at which running on breaks even
    gain = curve.failing - limit * curve.lived
    for point in range(len(gain) - 2, -1, -1):  # what replacing at each point saves over never replacing
        gain[point] += gain[point + 1]
    point = gain.argmax(axis=0)

    # The hazard crosses the limit between the middles of the two cells that meet at the best point.
    parts, last = curve.parts, len(gain) - 1
    before, after = np.maximum(point - 1, 0), np.minimum(point + 1, last)
    at = survival.grid[point, parts]
    left, right = (survival.grid[before, parts] + at) / 2, (at + survival.grid[after, parts]) / 2
    low, high = curve.hazard[before, parts], curve.hazard[point, parts]
    share = np.clip(limit - low, 0, np.maximum(high - low, 0)) / np.maximum(high - low, 1e-30)
    best = np.maximum(left + share * (right - left), policy.lead_time)
    return np.where(gain[point, parts] > _NO_GAIN, best, np.nan)

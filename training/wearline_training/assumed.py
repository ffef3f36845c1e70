"""What a life that was assumed, and not learnt, will come to in the worker."""

from math import exp, isnan

import numpy as np

from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy, best_age
from wearline.core.model import Curves
from wearline.core.words import percent, rounded
from wearline_training.survival.weibull import Weibull

_HARDLY_ANY = 0.01  # of parts
_RATIOS = (10, 20, 50, 100, 1000)  # of a failure's cost to a planned replacement's


def advice(life: Weibull, unit: str) -> str:
    """When it will call for a replacement at the default costs, or that it never will."""
    if life.shape <= 1:
        return (
            "With a shape of 1 or less, age does not raise the hazard: it will advise running to failure, "
            "and never alert."
        )
    policy = Policy()
    costs = f"At the default costs ({policy.planned_cost:g} planned, {policy.failure_cost:g} for a failure)"
    age, reached = _due(life, policy)
    if reached >= _HARDLY_ANY:
        return f"{costs} it calls for a replacement at {rounded(age)} {unit}, which {percent(reached)} of parts reach."
    enough = next((n for n in _RATIOS if _due(life, Policy(failure_cost=n))[1] >= _HARDLY_ANY), None)
    return (
        f"{costs} it will in practice never alert: the hazard rises so slowly that over {1 - _HARDLY_ANY:.0%} of parts "
        "fail before a replacement pays."
        + (f" That changes if a failure costs {enough:,} times as much as a replacement." if enough else "")
    )


def _due(life: Weibull, policy: Policy) -> tuple[float, float]:
    """The cheapest age at which to replace, and the share of parts that live to it."""
    age = float(best_age(Survival.of(Curves(*life.curves(np.zeros((1, 1)), None))), policy)[0])
    return age, 0.0 if isnan(age) else exp(-((age / life.scale) ** life.shape))

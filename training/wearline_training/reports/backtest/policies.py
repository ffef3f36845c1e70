"""Four policies on the same held-out lives: run to failure, the best fixed age, Wearline, and an oracle."""

from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.forecast.policy import Policy
from wearline_training.sensor.study import Study
from wearline_training.survival.lives import Lives
from wearline_training.survival.renewal import Renewal, failures, renewal
from wearline_training.survival.weibull import Weibull, fit_weibull

NAMES = {
    "run_to_failure": "Run to failure",
    "fixed_age": "Best fixed age",
    "wearline": "Wearline",
    "oracle": "Oracle",
}
_RESAMPLES = 1000
_AGES = 100


@dataclass(frozen=True)
class Result:
    cost_rate: float
    interval: tuple[float, float]  # 95%
    failures: int  # of those on record, how many would still have happened
    failure_share: float  # of all lives, the censored included
    life_wasted: float  # the share of the mean life given up


@dataclass(frozen=True)
class Comparison:
    policies: dict[str, Result]
    rival: str  # the cheaper of the two policies that need no sensor
    saving: float  # as a share of the rival's cost
    saving_interval: tuple[float, float]
    gain: bool
    fixed_ages: list[float | None]  # one a fold; None for run to failure
    warning: Floats  # from alert to failure, for each failure that had an alert before it
    unseen: float  # the share of lives that would outlast the oldest on record


def compare(study: Study, alerted: Floats, policy: Policy, learnt: bool, seed: int) -> Comparison:
    """`alerted` is each life's age at its alert. `learnt` tells whether the model is more than age alone."""
    lives, tail = study.table, fit_weibull(study.table)
    ages = [best_age(lives.take(study.fold != fold), tail, policy) for fold in range(study.folds)]
    never = np.full(len(alerted), np.inf)
    dues = {
        "run_to_failure": never,
        "fixed_age": np.array(ages)[study.fold],
        "wearline": alerted + policy.lead_time,
    }
    weights = _resampled(study, seed)
    renewals = {name: renewal(lives, due, tail, weights) for name, due in dues.items()}
    whole = renewals["run_to_failure"]
    foresight = policy.planned_cost < policy.failure_cost
    renewals["oracle"] = Renewal(0 * whole.failing, whole.used, whole.unseen) if foresight else whole
    counts = {name: int(failures(lives, due).sum()) for name, due in dues.items()}
    counts["oracle"] = 0 if foresight else counts["run_to_failure"]

    rates = {name: r.cost_rate(policy.planned_cost, policy.failure_cost) for name, r in renewals.items()}
    results = {
        name: Result(
            float(rates[name][0]),
            _interval(rates[name]),
            counts[name],
            float(r.failing[0]),
            max(float(1 - r.used[0] / whole.used[0]), 0.0),
        )
        for name, r in renewals.items()
    }
    rival = min(("run_to_failure", "fixed_age"), key=lambda name: results[name].cost_rate)
    saving = 1 - rates["wearline"] / rates[rival]
    return Comparison(
        results,
        rival,
        float(saving[0]),
        _interval(saving),
        learnt and _interval(saving)[0] > 0,
        [age if np.isfinite(age) else None for age in ages],
        (lives.duration - alerted)[lives.failed & (alerted < lives.duration)],
        float(whole.unseen[0]),
    )


def best_age(lives: Lives, tail: Weibull, policy: Policy) -> float:
    """The replacement age that would have been cheapest on these lives, or infinity for none."""
    # Just short of a failure is best in hindsight and unlucky next time, so the ages tried are evenly spaced.
    ages = np.r_[np.inf, np.linspace(0, lives.duration.max(), _AGES + 1)[1:]]
    ages = ages[ages > max(policy.lead_time, lives.entry.min())]
    costs = policy.planned_cost, policy.failure_cost
    rates = [renewal(lives, np.full(len(lives.duration), age), tail).cost_rate(*costs)[0] for age in ages]
    return float(ages[np.argmin(rates)])


def _resampled(study: Study, seed: int) -> Floats:
    """Weights on the lives: first all ones, then a Bayesian bootstrap of whole machines, where there are enough."""
    group = np.unique([life.machine for life in study.lives], return_inverse=True)[1]
    if group.max() < 4:
        group = np.arange(len(group))
    weights = np.random.default_rng(seed).exponential(size=(1 + _RESAMPLES, group.max() + 1))
    weights[0] = 1
    return weights[:, group]


def _interval(values: Floats) -> tuple[float, float]:
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return float(low), float(high)

"""Policies side by side on the same lives: first over the period on record, then as long-run estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import norm, t

from wearline.core.arrays import Floats, Mask
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy, best_age
from wearline.core.model import Curves
from wearline.history.lives import Life
from wearline_training.survival.estimators import product_limit
from wearline_training.survival.lives import Lives
from wearline_training.survival.renewal import Renewal, failures, observed, renewal, were_replaced
from wearline_training.survival.weibull import fit_weibull

NAMES = {
    "run_to_failure": "Run to failure",
    "fixed_age": "Best fixed age",
    "rule": "Your rule",
    "wearline": "Wearline",
    "oracle": "Perfect foresight",
}
_RESAMPLES = 600
_AGES = 100


@dataclass(frozen=True)
class Spend:
    """The fleet's total over the period."""

    cost: float
    failures: float
    replacements: float
    interval: tuple[float, float]  # 95%, for the cost of such a period


@dataclass(frozen=True)
class LongRun:
    cost_rate: float
    interval: tuple[float, float]  # 95%
    failures: int  # of those on record, how many would still have happened
    failure_share: float  # of all lives, the censored included
    life_wasted: float  # the share of the mean life given up


@dataclass(frozen=True)
class Alerts:
    """What came of a policy's alerts on the lives on record."""

    prevented: int  # failures
    needless: int  # replacements of parts that did not go on to fail
    warning: Floats  # from alert to failure, for each failure that had an alert before it


@dataclass(frozen=True)
class Comparison:
    period: dict[str, Spend]  # running to failure is what really happened
    exposure: float  # the age that all parts ran up in it
    alerts: dict[str, Alerts]
    rival: str  # the cheaper of the two policies that need no sensor
    savings: dict[str, tuple[float, tuple[float, float]]]  # Wearline's share of each cost, with its interval
    policies: dict[str, LongRun]
    unseen: float  # the share of lives that would outlast the oldest on record


def compare(
    lives: Sequence[Life],
    dated: Mask,
    fixed_age: Floats,
    alerted: Mapping[str, Floats],
    policy: Policy,
    seed: int,
) -> Comparison:
    """Each array has an entry a life. `alerted` has the ages at the alerts, by policy.

    Only the `dated` lives, whose ages can be believed, enter the long-run estimates.
    """
    recorded, weights = Lives.watched(lives), _resampled(lives, seed)
    # The last column of the weights is for a typical failure that every alert misses.
    failing = np.flatnonzero(recorded.failed & dated)
    rows = np.r_[np.arange(len(lives)), failing[np.argsort(recorded.duration[failing])[len(failing) // 2]]]
    table, dated, planned = recorded.take(rows), dated[rows], were_replaced(lives)[rows]
    dues = {"run_to_failure": np.full(len(table), np.inf), "fixed_age": fixed_age[rows]}
    dues |= {name: np.r_[ages + policy.lead_time, np.inf] for name, ages in alerted.items()}

    counts = {name: _over_the_period(table, due, planned, weights) for name, due in dues.items()}
    failed, replaced = counts["run_to_failure"]
    counts["oracle"] = (0 * failed, failed + replaced) if policy.extra_cost > 0 else (failed, replaced)
    costs = {name: policy.failure_cost * f + policy.planned_cost * r for name, (f, r) in counts.items()}
    shares = {name: 1 - costs["wearline"] / costs[name] for name in dues if name != "wearline"}
    long_run, unseen = _long_run(
        table.take(dated), {name: due[dated] for name, due in dues.items()}, weights[:, dated], policy
    )
    return Comparison(
        period={
            name: Spend(float(costs[name][0]), float(f[0]), float(r[0]), _interval(costs[name]))
            for name, (f, r) in counts.items()
        },
        exposure=float((recorded.duration - recorded.entry).sum()),
        alerts={name: alerts_of(recorded, ages, policy) for name, ages in alerted.items()},
        rival=min(("run_to_failure", "fixed_age"), key=lambda name: costs[name][0]),
        savings={name: (float(share[0]), _interval(share)) for name, share in shares.items()},
        policies=long_run,
        unseen=unseen,
    )


def alerts_of(lives: Lives, alerted: Floats, policy: Policy) -> Alerts:
    due = alerted + policy.lead_time
    return Alerts(
        prevented=int(lives.failed.sum() - failures(lives, due).sum()),
        needless=int(np.count_nonzero(~lives.failed & (due <= lives.duration))),
        warning=(lives.duration - alerted)[lives.failed & (alerted < lives.duration)],
    )


def _over_the_period(lives: Lives, due: Floats, replaced: Mask, weights: Floats) -> tuple[Floats, Floats]:
    """Failures and replacements over the record's whole exposure, for each weighting.

    Where a policy replaces a part early, a new one serves the rest of its time, and fares like the policy's others.
    Parts that were overdue when the period began are replaced once, and say nothing of that rate.
    """
    span, overdue = lives.duration - lives.entry, due < lives.entry
    found, catching_up = observed(lives, due, replaced, weights), weights @ overdue
    whole = np.maximum(weights @ span, 1e-300)
    extended = np.where(found.exposure > 0, whole / np.maximum(found.exposure, 1e-6 * whole), 1)
    as_recorded = whole[0] / whole  # a resample is of another size
    replacements = catching_up + (found.replacements - catching_up) * extended
    return found.failures * extended * as_recorded, replacements * as_recorded


def _long_run(
    lives: Lives, dues: Mapping[str, Floats], weights: Floats, policy: Policy
) -> tuple[dict[str, LongRun], float]:
    tails = [fit_weibull(lives.take(weights[0] > 0))] * len(weights)
    if not lives.failed[lives.duration == lives.duration.max()].all():  # then the tail's own error counts
        tails = [fit_weibull(replace(lives, weight=weight)) for weight in weights]
    renewals = {name: renewal(lives, due, tails, weights) for name, due in dues.items()}
    counts = {name: round(weights[0] @ failures(lives, due)) for name, due in dues.items()}
    whole, foresight = renewals["run_to_failure"], policy.extra_cost > 0
    renewals["oracle"] = Renewal(0 * whole.failing, whole.used, whole.unseen) if foresight else whole
    counts["oracle"] = 0 if foresight else counts["run_to_failure"]
    results = {}
    for name, outcome in renewals.items():
        rates = outcome.cost_rate(policy)
        results[name] = LongRun(
            cost_rate=float(rates[0]),
            interval=_interval(rates),
            failures=counts[name],
            failure_share=float(outcome.failing[0]),
            life_wasted=max(float(1 - outcome.used[0] / whole.used[0]), 0.0),
        )
    return results, float(whole.unseen[0])


def best_fixed_age(lives: Lives, policy: Policy) -> float:
    """By the worker's own rule, on the Kaplan-Meier curve. Infinity if no age on record beats running to failure."""
    # Just short of a failure is best in hindsight and unlucky next time, so the curve is read at even steps.
    ages = np.linspace(0, lives.oldest, _AGES + 1)
    reached = product_limit(lives)(ages)
    beyond, further = fit_weibull(lives).curves(ages[-1:, None], None)
    grid, cumulative = np.r_[ages, ages[-1] + beyond[0, 1:]], np.r_[reached, reached[-1] + further[0, 1:]]
    age = float(best_age(Survival.of(Curves(grid[None], cumulative[None])), policy)[0])
    return age if lives.entry.min() < age < lives.oldest else np.inf


def _resampled(lives: Sequence[Life], seed: int) -> Floats:
    """(1 + resamples, lives + 1) weights: the record itself, then a Bayesian bootstrap of whole machines.

    A record in which no alert was missed cannot show how often one is. So each resample also has about half a
    failure that is not on record (Jeffreys' prior), whose weight is the last.
    """
    group = np.unique([life.machine for life in lives], return_inverse=True)[1]
    if group.max() < 4:  # too few machines, so single lives are drawn
        group = np.arange(len(group))
    count, rng = group.max() + 1, np.random.default_rng(seed)
    # With few machines a plain bootstrap is too narrow. This concentration gives it the width of Student's t.
    freedom = max(count - 1, 4)
    concentration = (freedom * (norm.ppf(0.975) / t.ppf(0.975, freedom)) ** 2 - 1) / (freedom + 1)
    drawn = np.maximum(rng.gamma(concentration, size=(_RESAMPLES, count)), 1e-6)[:, group]
    drawn /= drawn.mean(axis=1, keepdims=True)
    return np.vstack(
        (np.r_[np.ones(len(lives)), 0], np.column_stack((drawn, rng.gamma(0.5, size=_RESAMPLES))))
    )


def _interval(values: Floats) -> tuple[float, float]:
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return float(low), float(high)

"""Which planned stop, if any, is the cheapest time to replace each part.

Every choice is priced as the worker prices one: what ending this life is expected to cost, less the long-run
cost rate times the life that is used until then. Leaving the part to the everyday policy is one of the choices.
"""

from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Floats, Indices
from wearline.core.forecast.decide import REPLACE
from wearline.planning.prospects import Prospects

NO_STOP = -1
_LIKELY = 0.5  # a job is listed for a stop only if the part is this likely to be still there
_NEVER = 1e30


@dataclass(frozen=True)
class Choices:
    """One entry a part. The figures are for its stop, or for the first stop if it has none."""

    stop: Indices  # or NO_STOP
    due: Floats  # the seconds until the everyday policy would replace it; infinite if never
    risk_before: Floats  # the chance that it fails before the stop, if it is left alone
    risk_of_waiting: Floats  # and if it lasts so long, that it fails before the next
    cost_of_waiting: Floats  # what the best later choice is expected to cost more


def choose_stops(parts: Prospects, stops: Floats, after_last: float, stop_cost: float) -> Choices:
    """The stops are in seconds from the start. `after_last` stands in for the one that follows them."""
    policy, everyone = parts.policy, np.arange(len(parts.pace))
    ages = np.r_[stops, after_last][:, None] * parts.pace
    hazards = np.array([parts.life.cumulative_at(age) for age in ages], np.float64)
    priced = [_price(parts, age, stop_cost) for age in ages[:-1]]
    costs, there = (np.array(column) for column in zip(*priced, strict=True))
    costs[(there < _LIKELY) | (ages[:-1] < policy.lead_time)] = np.inf
    if (policy.min_remaining, policy.max_failure_probability, policy.max_hazard) != (None, None, None):
        costs[:, parts.action == REPLACE] = np.inf  # the user's own thresholds hold whatever they cost
    everyday, _ = _price(parts, np.where(parts.watched, np.inf, parts.due), policy.planned_cost)

    costs = np.vstack([costs, everyday])
    best = costs.argmin(axis=0)
    chosen = best < len(stops)
    stop = np.where(chosen, best, 0)
    later = np.where(np.arange(len(costs))[:, None] > stop, costs, np.inf).min(axis=0)
    extra = np.where(chosen, later - costs[best, everyone], 0) / np.maximum(there[stop, everyone], _LIKELY)
    return Choices(
        stop=np.where(chosen, best, NO_STOP),
        due=_due(parts),
        risk_before=-np.expm1(-hazards[stop, everyone]),
        risk_of_waiting=-np.expm1(hazards[stop, everyone] - hazards[stop + 1, everyone]),
        cost_of_waiting=extra,
    )


def _price(parts: Prospects, age: Floats, cost: float) -> tuple[Floats, Floats]:
    """The price of replacing so much later at this cost, and the chance that the part is still there then."""
    life, watching, age = parts.life, parts.watching, np.minimum(age, _NEVER)
    with np.errstate(over="ignore"):
        there, used = np.exp(-life.cumulative_at(age)), life.mean_within(age)
        sooner = np.full(len(age), parts.policy.failure_cost)  # what it costs if its life ends before
        if watching:  # an alert may take it out first
            until = watching.life(age)
            lived = (life.mean_within(until) - life.mean_within(watching.warning)) * watching.kept
            there = np.where(parts.watched, np.exp(-life.cumulative_at(until)), there)
            used = np.where(parts.watched, lived, used)
            sooner[parts.watched] = watching.cost(parts.policy)
    return cost * there + sooner * (1 - there) - parts.cost_rate * used, there


def _due(parts: Prospects) -> Floats:
    age = parts.due
    if parts.watching:
        alerted = np.maximum(parts.watching.removal(parts.life.quantile(0.5)), parts.policy.lead_time)
        age = np.where(parts.watched, alerted if parts.watching.missed < 1 else np.inf, age)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(age == 0, 0.0, age / parts.pace)

"""Which planned stop, if any, is the cheapest time to replace each part.

Every choice is priced as the worker prices one: what ending this life is expected to cost, less the long-run
cost rate times the life that is used until then. Leaving the part to the everyday policy is one of the choices.
So is a stop after the last one given, or that one would take every part that is no longer young.
"""

from dataclasses import dataclass, replace

import numpy as np

from wearline.core.arrays import Floats, Indices
from wearline.core.forecast.decide import REPLACE
from wearline.core.forecast.policy import best_age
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


def choose_stops(parts: Prospects, stops: Floats, gap: float, stop_cost: float) -> Choices:
    """The stops are in seconds from the start. After the last, they are taken to come every `gap` seconds."""
    policy, everyone = parts.policy, np.arange(len(parts.pace))
    ages = np.r_[stops, stops[-1] + gap][:, None] * parts.pace
    hazards = np.array([parts.life.cumulative_at(age) for age in ages], np.float64)
    rate = _cost_rate(parts, gap, stop_cost)
    priced = [_price(parts, age, stop_cost, rate) for age in ages]
    costs, there = (np.array(column) for column in zip(*priced, strict=True))
    costs[(there < _LIKELY) | (ages < policy.lead_time)] = np.inf
    if parts.has_thresholds:
        costs[:, parts.action == REPLACE] = np.inf  # they hold whatever they cost
    everyday, _ = _price(parts, np.where(parts.watched, np.inf, parts.due), policy.planned_cost, rate)

    costs = np.vstack([costs, everyday])
    best = len(costs) - 1 - costs[::-1].argmin(axis=0)  # of equal choices, the latest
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


def _cost_rate(parts: Prospects, gap: float, stop_cost: float) -> Floats:
    """In the long run. Replacing by age gets cheaper if it is always done in the stop nearest the best age."""
    if parts.watching:
        return parts.cost_rate
    policy, new = replace(parts.policy, planned_cost=stop_cost), parts.new.take(parts.kind)
    spacing, rate = gap * parts.pace, parts.cost_rate
    with np.errstate(all="ignore"):  # NaN for an idle part, or one that is best run to failure
        before = np.maximum(best_age(parts.new, policy)[parts.kind] // spacing, 1)
        for age in (before * spacing, (before + 1) * spacing):
            cost = stop_cost + policy.extra_cost * new.failure_probability(age)
            rate = np.fmin(rate, cost / new.mean_within(age))
    return rate


def _price(parts: Prospects, age: Floats, cost: float, rate: Floats) -> tuple[Floats, Floats]:
    """The price of replacing so much later at this cost, and the chance that the part is still there then."""
    life, watching, age = parts.lasting, parts.watching, np.minimum(age, _NEVER)
    with np.errstate(over="ignore"):
        there, used = np.exp(-life.cumulative_at(age)), life.mean_within(age)
        sooner = np.full(len(age), parts.policy.failure_cost)  # what it costs if its life ends before
        if watching:  # an alert may take it out first
            until = watching.life(age)
            lived = (life.mean_within(until) - life.mean_within(watching.warning)) * watching.kept
            there = np.where(parts.watched, np.exp(-life.cumulative_at(until)), there)
            used = np.where(parts.watched, lived, used)
            sooner[parts.watched] = watching.cost(parts.policy)
    return cost * there + sooner * (1 - there) - rate * used, there


def _due(parts: Prospects) -> Floats:
    """It agrees with the fleet page for a part at `plan`."""
    age = parts.due
    if parts.watching:
        alerted = np.maximum(parts.watching.removal(parts.lasting.quantile(0.5)), parts.policy.lead_time)
        age = np.where(parts.watched, alerted if parts.watching.missed < 1 else np.inf, age)
        age = np.where(np.isnan(parts.announced), age, parts.announced)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(age == 0, 0.0, age / parts.pace)

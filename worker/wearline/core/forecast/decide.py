"""The one place where a forecast becomes an action."""

from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy, replace_in
from wearline.core.forecast.waiting import Waiting
from wearline.core.model import Model

ACTIONS = ("run", "plan", "replace", "unknown")  # by the code in a stored forecast
RUN, PLAN, REPLACE, UNKNOWN = range(4)
ACTIONS_BY_URGENCY = ("replace", "plan", "unknown", "run")


@dataclass(frozen=True)
class Evidence:
    """What is known of n parts, beside their curves."""

    age: Floats
    median: Floats  # of the remaining life
    failure_probability: Floats  # within the horizon
    silent: Mask
    blind: Mask  # the model lacks too much of its input to say anything
    youth: float  # the age by which a new part's first values have had time to prove themselves


@dataclass(frozen=True)
class Decision:
    action: Array  # into ACTIONS
    replace_in: Floats  # NaN where running to failure is cheapest


def decide(
    survival: Survival, cost_rate: Floats | float, evidence: Evidence, model: Model, policy: Policy
) -> Decision:
    """Find the cheapest time to replace each part, and what to do about it now. Later rules override earlier."""
    due = replace_in(survival, cost_rate, policy)
    worth_planning: Mask | bool = True
    if model.uses_sensors:
        due, worth_planning = Waiting(model, policy).weigh(survival, cost_rate, due)

    action = np.full(len(due), RUN, np.uint8)
    action[worth_planning & (due <= policy.lead_time + policy.horizon_for(model.mean_life))] = PLAN
    # What falls due before the next reading is due now.
    action[due <= np.float32(policy.lead_time + model.look_ahead)] = REPLACE

    # A new part's first values may yet prove a spike, so only a failure that is likely soon counts.
    too_early = (evidence.age < evidence.youth) & (evidence.median > policy.lead_time + evidence.youth)
    action[(action != RUN) & too_early] = UNKNOWN
    action[(action == RUN) & evidence.silent] = UNKNOWN
    action[_past_a_threshold(survival, evidence, policy)] = REPLACE
    action[evidence.blind] = UNKNOWN
    return Decision(action, due)


def _past_a_threshold(survival: Survival, evidence: Evidence, policy: Policy) -> Mask:
    """The user's own thresholds, which call for replacement whatever it costs."""
    past = np.zeros(len(evidence.age), np.bool_)
    if policy.min_remaining is not None:
        past |= evidence.median <= policy.min_remaining
    if policy.max_failure_probability is not None:
        past |= evidence.failure_probability >= policy.max_failure_probability
    if policy.max_hazard is not None:
        past |= survival.hazard[0] >= policy.max_hazard
    return past

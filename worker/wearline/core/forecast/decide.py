"""The one place where a forecast becomes an action."""

from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy, hazard_threshold, horizon_of, replace_in
from wearline.core.forecast.threshold import due_by_risk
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
    replace_in: Floats  # NaN where no replacement is in sight
    run_to_failure: Mask  # and that is because none would pay


def decide(
    survival: Survival, cost_rate: Floats | float, evidence: Evidence, model: Model, policy: Policy
) -> Decision:
    """Find the cheapest time to replace each part, and what to do about it now. Later rules override earlier."""
    worth_planning: Mask | bool = True
    if model.risk_span:
        threshold = hazard_threshold(model, policy)
        due = due_by_risk(survival, threshold, model.risk_span, policy.lead_time)
        never = np.full(len(due), np.isinf(threshold))  # else a symptom may yet call for it
    else:
        due = replace_in(survival, cost_rate, policy)
        if model.uses_sensors:
            due, worth_planning = Waiting(model, policy).weigh(survival, cost_rate, due)
        never = np.isnan(due)
    if model.supported_age is not None:
        due = np.where(beyond_record(due, evidence.age, model, policy), np.nan, due)

    action = np.full(len(due), RUN, np.uint8)
    action[worth_planning & (due <= policy.lead_time + horizon_of(model, policy))] = PLAN
    # What falls due before the next reading is due now.
    action[due <= np.float32(policy.lead_time + model.look_ahead)] = REPLACE

    # A new part's first values may yet prove a spike, so only a failure that is likely soon counts.
    too_early = (evidence.age < evidence.youth) & (evidence.median > policy.lead_time + evidence.youth)
    action[(action != RUN) & too_early] = UNKNOWN
    action[(action == RUN) & evidence.silent] = UNKNOWN
    action[_past_a_threshold(survival, evidence, policy)] = REPLACE
    action[evidence.blind] = UNKNOWN
    return Decision(action, due, never)


def beyond_record(ahead: Floats, age: Floats, model: Model, policy: Policy) -> Mask:
    """The times that are neither near, nor at an age of which the training history knows anything."""
    if model.supported_age is None:
        return np.zeros(len(age), np.bool_)
    return (age + ahead > model.supported_age) & (ahead > policy.lead_time + horizon_of(model, policy))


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

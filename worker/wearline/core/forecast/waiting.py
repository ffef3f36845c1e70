"""The value of information: what more readings are worth.

A wide forecast has some hazard even now. But the next readings will show whether the part is healthy, and if it
is, its life is saved. So for a short while, running on earns more than the long-run cost rate.
"""

import numpy as np

from wearline.core.arrays import Floats, Mask
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy, horizon_of, replace_in
from wearline.core.model import Model

_REVEALING = 0.1  # of a life: the time in which sensors settle whether a doubtful part is wearing


class Waiting:
    def __init__(self, model: Model, policy: Policy) -> None:
        self._policy, span = policy, _REVEALING * model.mean_life
        self._near = policy.lead_time + model.look_ahead + horizon_of(model, policy)
        self._settled = policy.lead_time + model.look_ahead + span
        # As a cost rate, for each unit of life expected. A model that was never tried on held-out lives earns none.
        self._worth = policy.planned_cost / model.mean_life / span if model.tradeoff else 0.0

    def weigh(self, survival: Survival, cost_rate: Floats | float, due: Floats) -> tuple[Floats, Mask]:
        """The times to replace, put off where waiting pays, and where running through the horizon would not."""
        policy, due, losing = self._policy, due.copy(), np.zeros(len(due), np.bool_)
        rows = np.flatnonzero(due < max(self._near, self._settled))
        if not len(rows):
            return due, losing
        survival = survival.take(rows)
        rate = np.maximum(self._worth * (survival.mean() - policy.lead_time), cost_rate)
        due[rows] = np.maximum(due[rows], np.fmin(replace_in(survival, rate, policy), self._settled))
        curve = survival.after(policy.lead_time)
        risk = policy.extra_cost * curve.failure_probability(self._near)
        losing[rows] = risk >= rate * curve.mean_within(self._near)
        return due, losing

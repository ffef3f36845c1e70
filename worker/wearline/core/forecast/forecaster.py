"""From moments to forecasts: one model call, then the figures, the flags and the decision."""

import numpy as np

from wearline.core.arrays import Array, Floats
from wearline.core.forecast.curves import Survival, risk_score
from wearline.core.forecast.decide import Evidence, beyond_record, decide
from wearline.core.forecast.figures import FORECAST
from wearline.core.forecast.flags import Flagger, flag_bits
from wearline.core.forecast.policy import Policy, best_cost_rate, horizon_of, sensed_cost_rate
from wearline.core.model import Inputs, Model
from wearline.core.moments import Moments
from wearline.core.tracker import Tracker


class Forecaster:
    """One model under one policy."""

    def __init__(self, model: Model, policy: Policy, tracker: Tracker) -> None:
        self.model, self.policy = model, policy
        self.horizon = horizon_of(model, policy)
        self._cost_rate = sensed_cost_rate(model, policy)
        self.flagger = Flagger(model, tracker)
        # A brief symptom cannot wait until a part has grown up.
        self._youth = tracker.spikes.youth if model.uses_sensors and not model.risk_span else 0.0
        live = model.layout.named("attribute")
        self._live = [
            (column, model.layout.names.index(attribute.name))
            for column, attribute in enumerate(model.attributes)
            if attribute.name in live
        ]

    def inputs(self, moments: Moments) -> Inputs:
        """A live signal overrides the attribute of its name."""
        attributes = moments.attributes.copy()
        for column, signal in self._live:
            np.copyto(
                attributes[:, column], moments.level[:, signal], where=~np.isnan(moments.level[:, signal])
            )
        return Inputs(moments.age, moments.first_age, moments.averages, attributes)

    def curves(self, inputs: Inputs) -> tuple[Survival, Floats | float, Floats | None]:
        """The curves, the long-run cost rate to hold against each, and the model's sense of the unfamiliar."""
        count = len(inputs.age)
        if self.model.uses_sensors:
            curves = self.model.predict(inputs)
            return Survival.of(curves), self._cost_rate, curves.unfamiliar
        # The rate is that of a new part with the same attributes, scored in the same call.
        kinds, kind = np.zeros(1, np.intp), np.zeros(count, np.intp)
        if self.model.attributes:
            keys = np.ascontiguousarray(inputs.attributes).view(f"V{4 * len(self.model.attributes)}")[:, 0]
            _, kinds, kind = np.unique(keys, return_index=True, return_inverse=True)
        new = inputs.take(kinds)
        new.age[:] = new.first_age[:] = 0
        curves = self.model.predict(Inputs.join([inputs, new]))
        rates = best_cost_rate(Survival.of(curves, slice(count, None)), self.policy)
        return Survival.of(curves, slice(count)), rates[kind], None

    def forecast(self, moments: Moments, inputs: Inputs) -> Array:
        """One FORECAST a moment."""
        result = np.empty(len(moments), FORECAST)
        result["time"], result["stamp"], result["pace"] = moments.time, moments.stamp, moments.pace
        result["age"], result["unit"] = inputs.age, self.model.layout.unit.encode()
        flags, blind = self.flagger.raised(moments, inputs)
        with np.errstate(all="ignore"):  # a model that misbehaves is flagged
            survival, cost_rate, unfamiliar = self.curves(inputs)
            self._read_figures(survival, result)
            flags["model_error"] = np.isnan(result["remaining_mean"])
            evidence = Evidence(
                age=inputs.age,
                median=result["remaining_median"],
                failure_probability=result["failure_probability"],
                silent=self.flagger.doubtful(moments),
                blind=blind | flags["model_error"],
                youth=self._youth,
            )
            decision = decide(survival, cost_rate, evidence, self.model, self.policy)
        result["action"], result["replace_in"] = decision.action, decision.replace_in
        flags["run_to_failure"] = decision.run_to_failure
        flags["extrapolated"] = inputs.age + result["remaining_median"] > (self.model.max_age or np.inf)
        if self.model.supported_age is not None:
            flags["beyond_record"] = beyond_record(evidence.median, inputs.age, self.model, self.policy)
        if unfamiliar is not None:
            flags["unfamiliar"] = unfamiliar > 0.5
        result["flags"] = flag_bits(flags, len(moments))
        return result

    def _read_figures(self, survival: Survival, result: Array) -> None:
        result["hazard"] = survival.hazard[0]
        result["remaining_mean"] = survival.mean()
        result["remaining_low"] = survival.quantile(0.05)
        result["remaining_median"] = survival.quantile(0.5)
        result["remaining_high"] = survival.quantile(0.95)
        result["failure_probability"] = survival.failure_probability(self.horizon)
        result["remaining_within_horizon"] = survival.mean_within(self.horizon)
        result["risk_score"] = risk_score(result["remaining_mean"], self.model.mean_life)
        result["risk_group"] = np.searchsorted(self.model.risk_cuts, result["risk_score"], side="right")

"""From moments to forecasts: one model call, the figures, the flags and the action."""

from datetime import UTC, datetime, timedelta
from math import isfinite, nan
from typing import Any

import numpy as np

from wearline.core.age.clock import FIELDS, pace
from wearline.core.arrays import Array, Floats, Mask
from wearline.core.forecast.curves import Survival, risk_score
from wearline.core.forecast.policy import Policy, best_cost_rate, replace_in, sensed_cost_rate
from wearline.core.forecast.waiting import Waiting
from wearline.core.model import UNSEEN, Inputs, Model
from wearline.core.tracker import ASSUMED, METER, RUNNING, START_TIME, TIME, Moments, Tracker

ACTIONS = ("run", "plan", "replace", "unknown")
RUN, PLAN, REPLACE, UNKNOWN = range(4)
RISK_GROUPS = ("low", "medium", "high")
FLAGS = (
    "age_assumed",
    "assumed",
    "extrapolated",
    "unseen_category",
    "missing_attribute",
    "missing_signal",
    "sensor_fault",
    "unfamiliar",
    "stale",
    "idle",
    "no_meter",
    "run_to_failure",
    "model_error",
)
FIGURES = (
    "hazard",
    "remaining_mean",
    "remaining_median",
    "remaining_low",
    "remaining_high",
    "failure_probability",
    "remaining_within_horizon",
    "risk_score",
    "replace_in",
)
# Stored as it stands: a change needs a new store version and a migration. New flags go at the end.
FORECAST = np.dtype(
    [
        ("time", "<f8"),
        ("age", "<f8"),
        ("stamp", "<f8"),  # the time, or failing that the time of receipt
        ("pace", "<f4"),  # recent age a second
        *((name, "<f4") for name in FIGURES),
        ("flags", "<u2"),
        ("risk_group", "u1"),
        ("action", "u1"),
        ("unit", "S12"),
    ]
)
_BITS = (1 << np.arange(len(FLAGS))).astype(np.uint16)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_DATE = 253402214400.0


class Forecaster:
    def __init__(self, model: Model, policy: Policy, tracker: Tracker) -> None:
        self.model, self.policy, self._rules = model, policy, tracker.rules
        self.horizon = policy.horizon_for(model.mean_life)
        self._cost_rate = sensed_cost_rate(model, policy)
        self._waiting = Waiting(model, policy) if model.uses_sensors else None
        signals = model.layout.signals
        self.watched = np.array([s.used and s.role != "attribute" for s in signals], np.bool_)
        self._sensors = np.flatnonzero(self.watched[tracker.channels.sensors])
        self._youth = tracker.spikes.youth if model.uses_sensors else 0.0
        live = model.layout.named("attribute")
        self._live = [
            (column, model.layout.names.index(attribute.name))
            for column, attribute in enumerate(model.attributes)
            if attribute.name in live
        ]
        self._categorical = np.array([a.categories is not None for a in model.attributes], np.bool_)
        self._low = np.array([nan if a.low is None else a.low for a in model.attributes], np.float32)
        self._high = np.array([nan if a.high is None else a.high for a in model.attributes], np.float32)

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
        policy, clock = self.policy, moments.clock
        result = np.empty(len(moments), FORECAST)
        with np.errstate(all="ignore"):  # a model that misbehaves is flagged below
            survival, cost_rate, unfamiliar = self.curves(inputs)
            mean, median = survival.mean(), survival.quantile(0.5)
            due = replace_in(survival, cost_rate, policy)
            losing: Mask | bool = True
            if self._waiting:
                due, losing = self._waiting.weigh(survival, cost_rate, due)
            probability = survival.failure_probability(self.horizon)
            result["remaining_low"], result["remaining_high"] = (
                survival.quantile(0.05),
                survival.quantile(0.95),
            )
            result["remaining_within_horizon"] = survival.mean_within(self.horizon)
            result["risk_score"] = score = risk_score(mean, self.model.mean_life)
        result["hazard"], result["remaining_mean"], result["remaining_median"] = (
            survival.hazard[0],
            mean,
            median,
        )
        result["failure_probability"] = probability
        result["time"] = time = np.fmax(clock[:, TIME], clock[:, START_TIME])
        result["stamp"], result["pace"] = np.fmax(time, clock[:, FIELDS["stamp"]]), pace(clock, self._rules)
        result["age"], result["unit"] = inputs.age, self.model.layout.unit.encode()
        result["risk_group"] = np.searchsorted(self.model.risk_cuts, score, side="right")

        missing = np.isnan(inputs.averages[:, 0, self._sensors]).sum(axis=1)
        flags = self._flags(moments, inputs, missing)
        flags["extrapolated"] = inputs.age + median > (self.model.max_age or np.inf)
        flags["run_to_failure"], flags["model_error"] = np.isnan(due), np.isnan(mean)
        if unfamiliar is not None:
            flags["unfamiliar"] = unfamiliar > 0.5
        table = np.zeros((len(FLAGS), len(moments)), np.uint16)
        for name, raised in flags.items():
            table[FLAGS.index(name)] = raised
        result["flags"] = _BITS @ table

        ordered = due <= np.float32(policy.lead_time + self.model.look_ahead)
        soon = losing & (due <= policy.lead_time + self.horizon)
        action = np.where(ordered, REPLACE, np.where(soon, PLAN, RUN))
        # A new part's first values may yet prove a spike, so only a failure that is likely soon counts.
        early = (inputs.age < self._youth) & (median > policy.lead_time + self._youth)
        action[np.where(action == RUN, moments.silent, early)] = UNKNOWN
        if policy.min_remaining is not None:
            action[median <= policy.min_remaining] = REPLACE
        if policy.max_failure_probability is not None:
            action[probability >= policy.max_failure_probability] = REPLACE
        if policy.max_hazard is not None:
            action[survival.hazard[0] >= policy.max_hazard] = REPLACE
        # A model without most of its sensors is guessing; the sensor alert is the one to act on.
        action[(2 * missing > len(self._sensors)) | flags["no_meter"] | flags["model_error"]] = UNKNOWN
        result["action"], result["replace_in"] = action, due
        return result

    def _flags(self, moments: Moments, inputs: Inputs, missing: Array) -> dict[str, Mask]:
        clock, attributes = moments.clock, inputs.attributes
        flags = {
            "age_assumed": clock[:, ASSUMED] > 0,
            "assumed": np.array([self.model.assumed]),
            "missing_signal": missing > 0,
            "sensor_fault": (moments.faulty & self.watched).any(axis=1),
            "stale": moments.silent,
            "idle": clock[:, RUNNING] == 0,
            "no_meter": np.isnan(clock[:, METER]) & (self._rules.per_second == 0),
        }
        if self.model.attributes:
            flags["missing_attribute"] = np.isnan(attributes).any(axis=1)
            flags["unseen_category"] = ((attributes == UNSEEN) & self._categorical).any(axis=1)
            flags["unfamiliar"] = ((attributes < self._low) | (attributes > self._high)).any(axis=1)
        return flags


def has_flag(forecasts: Array, name: str) -> Mask:
    raised: Mask = forecasts["flags"] & _BITS[FLAGS.index(name)] > 0
    return raised


def rfc3339(seconds: float) -> str | None:
    if not -_LAST_DATE / 5 < seconds < _LAST_DATE:
        return None
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def describe(machine: str, component: str, forecast: Any) -> dict[str, Any]:
    """One FORECAST record as users see it: every number finite or None."""
    time, age, stamp, rate, *figures, flags, group, action, unit = forecast.item()
    numbers = {
        name: float(f"{x:.7g}") if isfinite(x) else None for name, x in zip(FIGURES, figures, strict=True)
    }

    def date(name: str) -> str | None:
        ahead = numbers[name]
        moment = rfc3339(stamp + ahead / rate) if ahead is not None and rate > 0 else None
        return moment and moment[:10]

    return {
        "machine": machine,
        "component": component,
        "time": rfc3339(time),
        "age": float(f"{age:.12g}"),
        "unit": unit.decode(errors="ignore"),
        **numbers,
        "replace_date": date("replace_in"),
        "failure_date": date("remaining_median"),
        "risk_group": RISK_GROUPS[group],
        "action": ACTIONS[action],
        "flags": [name for bit, name in enumerate(FLAGS) if flags >> bit & 1],
    }

"""What lies ahead of each part under the worker's own policy, and of the parts that will follow it.

A model of age alone names the age at which to replace. A sensor model does not: it watches, and calls for
the replacement shortly before the failure, whenever that turns out to be. Where failures are rare, most of its
alerts are for parts that would have lasted, and those add to the demand.
"""

from dataclasses import dataclass
from math import gamma, inf, nan

import numpy as np

from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.decide import PLAN, REPLACE, UNKNOWN
from wearline.core.forecast.flags import has_flag
from wearline.core.forecast.policy import Policy, best_age
from wearline.core.model import Curves, Inputs, Model
from wearline.core.parts import Parts
from wearline.models.bundle import Manifest

MOST_RENEWALS = 1000  # of one part in one plan

# Why a part is named beside the plan. The first three are left out of its figures.
NOTICES = {
    "no_model": "Left out, because no model forecasts them",
    "no_curve": "Left out, because the model gives no usable curve for them",
    "too_fast": f"Left out, because at their pace they would be renewed over {MOST_RENEWALS:,} times",
    "no_pace": "Counted only if they are due now, because their pace of use is not known yet",
    "assumed_pace": "Their pace of use is not known yet, so they are taken to run all the time",
    "idle": "They have not run lately, and are taken to stay idle",
    "unknown": "Their action is unknown, so they are counted on a doubtful curve",
}


@dataclass(frozen=True)
class Watching:
    """What acting on a sensor model's alerts achieved on held-out lives."""

    missed: float = 0.0  # the share of lives that still end in a failure
    warning: float = 0.0  # how long before its failure a part comes out
    kept: float = 1.0  # the share of the life before that which false alerts leave
    hastening: float = (
        1.0  # or, where failures are rare, the lives that end for each one that would have failed
    )

    @classmethod
    def of(cls, model: Model, policy: Policy, cost_rate: float) -> "Watching":
        if policy.extra_cost <= 0:
            return cls(missed=1.0)
        if not model.tradeoff:
            return cls()
        failed, used = np.array(model.tradeoff).T
        if model.thresholds:
            point = np.abs(np.array(model.thresholds) - cost_rate / policy.extra_cost).argmin()
        else:
            point = ((policy.planned_cost + policy.extra_cost * failed) / used).argmin()
        if model.risk_span:
            # These shares are of the exposure on record. Its own planned replacements are none of the policy's.
            failing, ending = failed / used, 1 / used - (1 - failed[-1]) / used[-1]
            ends = max(ending[point], failing[-1])
            return cls(missed=float(failing[point] / ends), hastening=float(ends / failing[-1]))
        life = min(float(used[point]), model.mean_life)
        # No warning is older than what the model remembers. Any more life is lost to false alerts.
        warning = min(model.mean_life - life, max(model.layout.scales, default=0.0))
        return cls(float(failed[point]), warning, life / (model.mean_life - warning))

    def hastened(self, life: Survival, watched: Mask | bool = True) -> Survival:
        """The curves of the time until a failure, or until a false alert."""
        if self.hastening == 1:
            return life
        factor = np.where(watched, self.hastening, 1).astype(np.float32)
        return Survival(life.grid, life.cumulative_hazard * factor, life.hazard * factor)

    def removal(self, life: Floats) -> Floats:
        """When a part comes out that would fail after `life`."""
        return np.asarray(np.maximum(life - self.warning, 0) * self.kept)

    def life(self, removal: Floats) -> Floats:
        """The inverse of `removal`."""
        return removal / self.kept + self.warning

    def cost(self, policy: Policy) -> float:
        """Of ending one life."""
        return policy.planned_cost + self.missed * policy.extra_cost


@dataclass(frozen=True)
class Prospects:
    """n parts of one model, as of the start of the plan. Spans are in the model's unit of age."""

    machines: list[str]
    policy: Policy
    action: Array
    pace: Floats  # age a second
    life: Survival  # the remaining life, if nothing is done
    lasting: Survival  # the same, `hastened` for the parts that are `watched`
    reached: Floats  # the cumulative hazard from new, for a model of age alone; else 0
    due: Floats  # when the policy replaces a part that is not `watched`; infinite if never
    announced: Floats  # the replacement that a part's `plan` alert names; else NaN
    watched: Mask  # the sensors have yet to say when
    watching: Watching | None  # None for a model of age alone
    cost_rate: Floats  # the policy's, in the long run
    new: Survival  # the life of each kind of new part, `hastened`
    new_due: Floats  # the age at which the policy replaces each kind
    kind: Indices  # of each part's successors

    @property
    def has_thresholds(self) -> bool:
        """Whether the user has set any that call for a replacement."""
        policy = self.policy
        return (policy.min_remaining, policy.max_failure_probability, policy.max_hazard) != (None, None, None)

    def renewals(self, seconds: float) -> Floats:
        """About how many new parts each machine wears out in so long."""
        used = self.new.mean_within(np.minimum(self.new_due, 1e30))
        used = self.watching.removal(used) if self.watching else used
        return np.asarray(self.pace * seconds / np.maximum(used[self.kind], 1e-30))


def prospects_of(
    parts: Parts, manifest: Manifest | None, start: float, seconds: float
) -> tuple[Prospects | None, dict[str, list[str]]]:
    """The parts in service that can be planned for, and the machines to name for each of NOTICES."""
    rows = np.fromiter(parts.rows.values(), np.intp)
    rows = rows[parts.records["retired"][rows] == 0]

    def named(masks: dict[str, Mask]) -> dict[str, list[str]]:
        return {why: [parts.machines[row] for row in rows[mask]] for why, mask in masks.items() if mask.any()}

    if not (len(rows) and parts.serving and manifest and parts.component.model.forecasts):
        return None, named({"no_model": np.ones(len(rows), np.bool_)})
    with np.errstate(all="ignore"):  # a model that misbehaves is named
        found, doubts = _prospects(parts, manifest, rows, start)
        too_fast = ~doubts["no_curve"] & ~(found.renewals(seconds) <= MOST_RENEWALS)
        usable = ~(doubts["no_curve"] | too_fast)
        left_out = {"no_curve": doubts["no_curve"], "too_fast": too_fast}
        notices = named({why: mask & usable for why, mask in doubts.items()} | left_out)
        if not usable.any():
            return None, notices
        return found if usable.all() else _prospects(parts, manifest, rows[usable], start)[0], notices


def _prospects(
    parts: Parts, manifest: Manifest, rows: Indices, start: float
) -> tuple[Prospects, dict[str, Mask]]:
    forecaster, moments = parts.forecaster, parts.mark(rows)
    model, policy, per_second = forecaster.model, forecaster.policy, parts.tracker.rules.per_second
    unmeasured = np.isnan(moments.pace)
    pace = np.where(unmeasured, per_second, moments.pace).astype(np.float64)
    # No failure is on record since the last reading, so the part has run on and survived.
    moments.age = moments.age + pace * np.fmax(start - moments.stamp, 0)
    inputs = forecaster.inputs(moments)
    forecasts = forecaster.forecast(moments, inputs)
    life, cost_rate, _ = forecaster.curves(inputs)
    new, kind = _new_parts(parts, manifest, inputs)

    ordered = forecasts["action"] == REPLACE
    due = np.where(ordered, policy.lead_time * (pace > 0), _or_never(forecasts["replace_in"]))
    watching, new_due = None, _or_never(best_age(new, policy))
    reached = new.take(kind).cumulative_at(inputs.age)
    lasting = life
    if model.uses_sensors:
        watching = Watching.of(model, policy, float(np.ravel(cost_rate)[0]))
        lasting, new = watching.hastened(life, ~ordered), watching.hastened(new)
        cost_rate = watching.cost(policy) / watching.removal(new.mean())[kind]
        new_due, reached = np.full_like(new_due, inf), np.zeros(len(rows))
    found = Prospects(
        machines=[parts.machines[row] for row in rows.tolist()],
        policy=policy,
        action=forecasts["action"],
        pace=pace,
        life=life,
        lasting=lasting,
        reached=reached,
        due=due,
        announced=np.where(forecasts["action"] == PLAN, forecasts["replace_in"], nan),
        watched=~ordered & (watching is not None),
        watching=watching,
        cost_rate=cost_rate + np.zeros(len(rows)),
        new=new,
        new_due=new_due,
        kind=kind,
    )
    return found, {
        "no_curve": has_flag(forecasts, "model_error") | ~np.isfinite(new.mean())[kind],
        "no_pace": unmeasured & (pace == 0),
        "assumed_pace": unmeasured & (pace > 0),
        "idle": ~unmeasured & (pace == 0),
        "unknown": forecasts["action"] == UNKNOWN,
    }


def _new_parts(parts: Parts, manifest: Manifest, inputs: Inputs) -> tuple[Survival, Indices]:
    """A successor has the same attributes, and no readings yet. Returns each kind's curve, and each part's kind."""
    attributes = np.nan_to_num(inputs.attributes, nan=inf)  # NaN equals nothing
    _, firsts, kind = np.unique(attributes, axis=0, return_index=True, return_inverse=True)
    new = inputs.take(firsts)
    new.age[:], new.first_age[:], new.averages[:] = 0, 0, nan
    curves = parts.forecaster.curves(new)[0]
    if shape := manifest.notes.get("population_shape"):
        # Without readings a sensor model is vaguer than the lives on record, and would renew too many parts early.
        curves = _weibulls(curves.mean() if manifest.attributes else np.array([manifest.mean_life]), shape)
    return curves, kind.ravel()


def _weibulls(means: Floats, shape: float) -> Survival:
    levels = np.r_[0, np.geomspace(1e-6, 50, 400)]
    grid = means[:, None] / gamma(1 + 1 / shape) * levels ** (1 / shape)
    return Survival.of(Curves(grid, np.broadcast_to(levels, grid.shape)))


def _or_never(ages: Floats) -> Floats:
    return np.where(np.isnan(ages), inf, ages).astype(np.float64)

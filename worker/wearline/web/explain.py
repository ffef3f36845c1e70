"""What lies behind a machine's forecasts: curves, history, reasons and signals. Worked out only on request."""

from math import isfinite
from typing import Any

import msgspec
import numpy as np

from wearline.core.age.lifecycle import Notes
from wearline.core.arrays import Array, Floats
from wearline.core.errors import WearlineError
from wearline.core.fleet import Fleet
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy
from wearline.core.forecast.reasons import reasons
from wearline.core.outcome import POINT, part_key
from wearline.core.parts import Parts
from wearline.core.signals.checks import FAULTS
from wearline.core.tracker import METER, Moments
from wearline.runtime.pipeline import Service
from wearline.stores.codec import stored_layouts
from wearline.stores.contract import CHARTS, NOTES, PARTS
from wearline.web.queries import Json

_POINTS = 81


def explain(service: Service, machine: Json) -> Json:
    """Adds to the answer of `Queries.machine`. A part that this worker has no model for gains nothing."""
    name, store = machine["machine"], service.store
    keys = [part_key(name, forecast["component"]) for forecast in machine["components"]]
    fleet = _stored_machine(service, name, keys)
    tables = {parts.component.name: parts for parts, _ in fleet.places(name)}
    components = [
        forecast | _explain_part(tables[forecast["component"]], forecast, chart or b"")
        if forecast["component"] in tables
        else forecast
        for forecast, chart in zip(machine["components"], store.get(CHARTS, keys), strict=True)
    ]
    return machine | {"components": components, "attributes": fleet.attributes(name)}


def _stored_machine(service: Service, name: str, keys: list[bytes]) -> Fleet:
    """A fleet of this machine alone. Another worker may own it, and ours may hold uncommitted changes."""
    store, components = service.store, [served.component for served in service.catalog]
    fleet = Fleet(components, service.attributes)
    fleet.layouts = stored_layouts(store) | fleet.layouts
    if notes := store.get(NOTES, [name.encode()])[0]:
        fleet.notes[name] = msgspec.msgpack.decode(notes, type=Notes)
    records = [(key, blob) for key, blob in zip(keys, store.get(PARTS, keys), strict=True) if blob]
    try:
        fleet.restore([records], service.settings.restart_averages)
    except WearlineError:  # its owner already runs a model whose state ours cannot read
        return Fleet(components, service.attributes)
    return fleet


def _explain_part(parts: Parts, forecast: Json, chart: bytes) -> Json:
    moments, forecaster = parts.mark(np.zeros(1, np.intp)), parts.forecaster
    inputs, policy = forecaster.inputs(moments), forecaster.policy
    if np.isnan(moments.clock[0, METER]):  # the timer ages a forecast and leaves the record alone
        inputs.age[:] = np.fmax(inputs.age, forecast["age"])
    found: Json = {
        "policy": {
            "planned_cost": policy.planned_cost,
            "failure_cost": policy.failure_cost,
            "lead_time": policy.lead_time,
            "horizon": forecaster.horizon,
        },
        "history": _history(np.frombuffer(chart, POINT), int(moments.life[0]), forecast),
        "reasons": reasons(parts.component.model, inputs)[0],
        "signals": _signals(parts, moments),
    }
    with np.errstate(all="ignore"):
        survival, cost_rate, _ = forecaster.curves(inputs)
        # A long tail would squeeze the part that matters into a corner.
        end = min(1.1 * float(survival.quantile(0.995)[0]), 6 * float(survival.quantile(0.5)[0]))
        if isfinite(end) and end > 0:
            ahead = np.linspace(0, end, _POINTS)
            alive = [1 - survival.failure_probability(time)[0] for time in ahead]
            found["survival"] = {"ahead": _numbers(ahead), "probability": _numbers(alive)}
            rate = float(np.ravel(cost_rate)[0])
            found["cost"] = _cost_curve(survival, rate, policy, forecast["replace_in"], end)
    return found


def _expected_costs(survival: Survival, rate: float, policy: Policy, ahead: Floats) -> Floats:
    """What `core.policy.replace_in` minimises, plus a constant that makes never replacing cost one failure."""
    failing = np.array([survival.failure_probability(time)[0] for time in ahead], np.float64)
    unused = float(survival.mean()[0]) - np.array(
        [survival.mean_within(time)[0] for time in ahead], np.float64
    )
    return policy.planned_cost + (policy.failure_cost - policy.planned_cost) * failing + rate * unused


def _cost_curve(survival: Survival, rate: float, policy: Policy, best: float | None, end: float) -> Json:
    """It stops once the cost has clearly turned up, because the climb to a failure's cost would hide the dip."""
    ahead = np.linspace(0, max(end, 1.2 * (best or 0)), _POINTS)
    costs = _expected_costs(survival, rate, policy, ahead)
    if best is not None:
        ceiling = 2 * costs[0] - costs.min() + policy.planned_cost / 4
        if (past := np.flatnonzero((ahead > 1.2 * best) & (costs > ceiling))).size:
            ahead = np.linspace(0, ahead[past[0]], _POINTS)
        ahead = np.union1d(ahead, [best])
        costs = _expected_costs(survival, rate, policy, ahead)
    return {"ahead": _numbers(ahead), "expected": _numbers(costs)}


def _history(points: Array, life: int, forecast: Json) -> Json:
    """The current life's forecasts, ending with the latest."""
    points = points[(points["life"] == life % 2**32) & (points["age"] < np.float32(forecast["age"]))]
    points = points[np.argsort(points["age"], kind="stable")]
    latest = {"age": forecast["age"]} | {x: forecast[f"remaining_{x}"] for x in ("low", "median", "high")}
    return {name: [*_numbers(points[name]), value] for name, value in latest.items()}


def _signals(parts: Parts, moments: Moments) -> list[Json]:
    values = _numbers(parts.records["last"][0])
    return [
        {
            "signal": signal.name,
            "value": values[k],
            "fault": FAULTS[moments.fault[0, k]] if moments.faulty[0, k] else None,
        }
        for k, signal in enumerate(parts.layout.signals)
        if signal.used
    ]


def _numbers(values: Any) -> list[float | None]:
    return [float(f"{value:.7g}") if isfinite(value) else None for value in values]

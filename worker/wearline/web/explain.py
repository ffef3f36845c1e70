"""What lies behind a machine's forecasts: curves, history, reasons and signals. Worked out only on request."""

from math import isfinite
from typing import Any

import numpy as np

from wearline.core.age.machine import WHOLE
from wearline.core.arrays import Array
from wearline.core.errors import WearlineError
from wearline.core.fleet import Fleet
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy, expected_costs
from wearline.core.forecast.reasons import reasons
from wearline.core.moments import Moments
from wearline.core.outcome import POINT, part_key
from wearline.core.parts import Parts
from wearline.core.signals.checks import FAULTS
from wearline.stores.codec import restore, stored_layouts
from wearline.stores.contract import CHARTS, LOGS, METERS, PARTS, Pairs
from wearline.web.queries import Json
from wearline.web.view import View

_POINTS = 81


def explain(view: View, machine: Json) -> Json:
    """Adds to the answer of `Queries.machine`. A part that this worker has no model for gains nothing."""
    name, store = machine["machine"], view.store
    keys = [part_key(name, forecast["component"]) for forecast in machine["components"]]
    fleet = _stored_machine(view, name, keys)
    tables = {parts.component.name: parts for parts, _ in fleet.places(name) if parts.serving}
    components = [
        forecast
        | _explain_part(tables[forecast["component"]], forecast, chart or b"")
        | {"attributes": fleet.attributes(name, forecast["component"])}
        if forecast["component"] in tables
        else forecast
        for forecast, chart in zip(machine["components"], store.get(CHARTS, keys), strict=True)
    ]
    only = next(iter(tables)) if len(tables) == 1 else WHOLE  # a lone part's attributes are its machine's
    return machine | {"components": components, "attributes": fleet.attributes(name, only)}


def _stored_machine(view: View, name: str, keys: list[bytes]) -> Fleet:
    """A fleet of this machine alone. Another worker may own it, and ours may hold uncommitted changes."""
    store, components = view.store, [served.component for served in view.catalog()]
    fleet = Fleet(components, view.attributes)
    fleet.layouts = stored_layouts(store) | fleet.layouts
    wanted = {METERS: [name.encode()], LOGS: [name.encode()], PARTS: keys}

    def entries(table: str) -> list[Pairs]:
        found = zip(wanted.get(table, []), store.get(table, wanted.get(table, [])), strict=True)
        return [[(key, blob) for key, blob in found if blob]]

    try:
        restore(fleet, entries, view.settings.restart_averages)
    except WearlineError:  # its owner already runs a model whose state ours cannot read
        return Fleet(components, view.attributes)
    return fleet


def _explain_part(parts: Parts, forecast: Json, chart: bytes) -> Json:
    moments, forecaster = parts.mark(np.zeros(1, np.intp)), parts.forecaster
    inputs, policy = forecaster.inputs(moments), forecaster.policy
    if not moments.metered[0]:  # the timer ages a forecast and leaves the record alone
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


def _cost_curve(survival: Survival, rate: float, policy: Policy, best: float | None, end: float) -> Json:
    """It stops once the cost has clearly turned up, because the climb to a failure's cost would hide the dip."""
    ahead = np.linspace(0, max(end, 1.2 * (best or 0)), _POINTS)
    costs = expected_costs(survival, rate, policy, ahead)
    if best is not None:
        ceiling = 2 * costs[0] - costs.min() + policy.planned_cost / 4
        if (past := np.flatnonzero((ahead > 1.2 * best) & (costs > ceiling))).size:
            ahead = np.linspace(0, ahead[past[0]], _POINTS)
        ahead = np.union1d(ahead, [best])
        costs = expected_costs(survival, rate, policy, ahead)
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

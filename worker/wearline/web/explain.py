"""What lies behind a machine's forecasts: curves, history, reasons and signals. Worked out only on request."""

from math import isfinite
from typing import Any

import numpy as np

from wearline.core import causes
from wearline.core.age.machine import WHOLE
from wearline.core.alerts import Alert
from wearline.core.arrays import Array
from wearline.core.errors import WearlineError
from wearline.core.fleet import Fleet
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy, expected_costs, horizon_of
from wearline.core.forecast.reasons import reasons
from wearline.core.moments import Moments
from wearline.core.outcome import POINT, part_key
from wearline.core.parts import Parts
from wearline.core.signals.checks import FAULTS
from wearline.core.words import listed
from wearline.delivery.wording import summary
from wearline.stores.codec import restore, stored_layouts
from wearline.stores.contract import CHARTS, FORECASTS, LOGS, METERS, PARTS, Pairs
from wearline.web.queries import Json, of_machine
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
        | _explain_part(tables[forecast["component"]], forecast, chart or b"", machine["alerts"])
        | {"attributes": fleet.attributes(name, forecast["component"])}
        if forecast["component"] in tables
        else forecast
        for forecast, chart in zip(machine["components"], store.get(CHARTS, keys), strict=True)
    ]
    only = next(iter(tables)) if len(tables) == 1 else WHOLE  # a lone part's attributes are its machine's
    return machine | {"components": components, "attributes": fleet.attributes(name, only)}


def models_of(view: View) -> list[Json]:
    """What this worker's models can do. One that gives no forecasts has no `horizon`."""
    return [
        {
            "component": one.name,
            "unit": one.model.layout.unit,
            "horizon": numbers([horizon_of(one.model, one.policy)])[0] if one.model.forecasts else None,
            "by_risk": bool(one.model.risk_span),
            "normal": bool(one.model.layout.watched),
        }
        for one in (served.component for served in view.catalog())
    ]


def parts_of(view: View, name: str) -> dict[str, Parts]:
    """A machine's parts in service, by component. Each is the only row of its table."""
    fleet = _stored_machine(view, name, [key for key, _ in of_machine(view.store, FORECASTS, name)])
    return {parts.component.name: parts for parts, _ in fleet.places(name)}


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


def _explain_part(parts: Parts, forecast: Json, chart: bytes, alerts: list[Json]) -> Json:
    moments, forecaster = parts.mark(np.zeros(1, np.intp)), parts.forecaster
    model, policy = parts.component.model, forecaster.policy
    found: Json = {
        "signals": _signals(parts, moments),
        "findings": _findings(parts, moments, forecast, alerts),
    }
    if not model.forecasts or forecast["action"] == "unknown":  # curves would pass for knowledge
        return found
    inputs = forecaster.inputs(moments)
    if not moments.metered[0]:  # the timer ages a forecast and leaves the record alone
        inputs.age[:] = np.fmax(inputs.age, forecast["age"])
    found |= {
        "policy": {
            "planned_cost": policy.planned_cost,
            "failure_cost": policy.failure_cost,
            "lead_time": policy.lead_time,
            "horizon": forecaster.horizon,
        },
        "history": _history(np.frombuffer(chart, POINT), int(moments.life[0]), forecast),
        "reasons": reasons(model, inputs, moments.level)[0],
    }
    with np.errstate(all="ignore"):
        survival, cost_rate, _ = forecaster.curves(inputs)
        # A long tail would squeeze the part that matters into a corner.
        end = min(1.1 * float(survival.quantile(0.995)[0]), 6 * float(survival.quantile(0.5)[0]))
        if model.risk_span:  # the model speaks only for the near future
            end = float(np.fmin(end, 6 * model.risk_span))
        if isfinite(end) and end > 0:
            ahead = np.linspace(0, end, _POINTS)
            alive = [1 - survival.failure_probability(time)[0] for time in ahead]
            found["survival"] = {"ahead": numbers(ahead), "probability": numbers(alive)}
            if not model.risk_span:  # or else the decision is a threshold on the risk
                best = policy.lead_time if forecast["action"] == "replace" else forecast["replace_in"]
                found["cost"] = _cost_curve(survival, float(np.ravel(cost_rate)[0]), policy, best, end)
    return found


def _findings(parts: Parts, moments: Moments, forecast: Json, alerts: list[Json]) -> list[str]:
    """What is amiss with the input, in the words of the alert that will follow if it lasts."""
    if parts.component.model.uses_sensors and np.isnan(parts.records["first_usage"][0]):
        return ["No reading of the running machine has come since this life began."]
    machine, component = forecast["machine"], forecast["component"]
    if any((alert["kind"], alert["component"]) == ("sensor", component) for alert in alerts):
        return []
    draft = Alert("", "sensor", "firing", machine, component, summary="", forecast=forecast)
    causes.explain(draft, parts, moments, 0)
    if draft.faults:
        return [summary(draft)]
    awaited = np.array(parts.layout.names)[np.isnan(moments.level[0]) & parts.forecaster.flagger.watched]
    return [f"No usable value has come for {listed(awaited)}."] if len(awaited) else []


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
    return {"ahead": numbers(ahead), "expected": numbers(costs)}


def _history(points: Array, life: int, forecast: Json) -> Json:
    """The current life's forecasts, ending with the latest."""
    points = points[(points["life"] == life % 2**32) & (points["age"] < np.float32(forecast["age"]))]
    points = points[np.argsort(points["age"], kind="stable")]
    latest = {"age": forecast["age"]} | {x: forecast[f"remaining_{x}"] for x in ("low", "median", "high")}
    return {name: [*numbers(points[name]), value] for name, value in latest.items()}


def _signals(parts: Parts, moments: Moments) -> list[Json]:
    """Until a new life has had a reading, the latest values are the old part's, and are left out."""
    record = parts.records[0]
    values = numbers(np.where(np.isnan(record["first_usage"]), np.nan, record["last"]))
    return [
        {
            "signal": signal.name,
            "value": values[k],
            "fault": FAULTS[moments.fault[0, k]] if moments.faulty[0, k] else None,
        }
        for k, signal in enumerate(parts.layout.signals)
        if signal.used or signal.name in parts.layout.watched
    ]


def numbers(values: Any) -> list[float | None]:
    return [float(f"{value:.7g}") if isfinite(value) else None for value in values]

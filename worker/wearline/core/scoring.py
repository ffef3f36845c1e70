"""The second half of a step: score a table's pending moments in one call, then judge their alerts."""

import numpy as np

from wearline.core import alerts
from wearline.core.arrays import Array, Indices
from wearline.core.forecast.figures import describe
from wearline.core.forecast.reasons import reasons
from wearline.core.model import Inputs
from wearline.core.outcome import POINT, Outcome, Scored
from wearline.core.parts import Parts
from wearline.core.signals.checks import FAULTS
from wearline.core.state import opaque
from wearline.core.tracker import Moments

_POINTS_A_LIFE = 50


def score(parts: Parts, outcome: Outcome, every: bool) -> None:
    """Unless `every` is set, only checkpoints and each part's latest moment are scored."""
    if not parts.pending:
        return
    moments = Moments.join(parts.pending)
    parts.pending = []
    previous, latest = _links(moments.row)
    if not every and not (needed := moments.checkpoint | latest).all():
        moments = moments.take(needed)
        previous, latest = _links(moments.row)

    rows, name = moments.row, parts.component.name
    inputs = parts.forecaster.inputs(moments)
    forecasts = parts.forecaster.forecast(moments, inputs)
    changes = alerts.judge(
        parts.records, moments, forecasts, parts.leads[rows], parts.judge, parts.tracker.rules
    )
    outcome.alerts += _alerts(parts, changes, moments, inputs, forecasts)

    age, hazard = (
        np.where(previous < 0, parts.forecasts[x][rows], forecasts[x][previous]) for x in ("age", "hazard")
    )
    run_up = np.fmax(forecasts["age"] - age, 0) * (forecasts["hazard"] + hazard) / 2
    outcome.predicted_failures[name] = outcome.predicted_failures.get(name, 0) + float(np.nansum(run_up))
    _chart(parts, moments, forecasts, age)

    opaque(parts.forecasts)[rows[latest]] = opaque(forecasts)[latest]
    parts.dirty.append(rows[latest])
    parts.unscored[rows] = False
    shown = ~moments.retired if every else latest & ~moments.retired
    machines = [parts.machines[row] for row in rows[shown].tolist()]
    kept = opaque(forecasts)[shown].view(forecasts.dtype)
    outcome.scored.append(Scored(name, machines, kept, moments.position[shown]))


def _links(rows: Indices) -> tuple[Indices, Array]:
    """Each moment's predecessor of the same part or -1, and whether it is that part's latest."""
    order = np.argsort(rows, kind="stable")
    same = rows[order[1:]] == rows[order[:-1]]
    previous, latest = np.full(len(rows), -1), np.ones(len(rows), np.bool_)
    previous[order[1:][same]] = order[:-1][same]
    latest[order[:-1][same]] = False
    return previous, latest


def _chart(parts: Parts, moments: Moments, forecasts: Array, age_before: Array) -> None:
    step = parts.layout.life / _POINTS_A_LIFE
    due = np.flatnonzero(
        (np.floor(forecasts["age"] / step) != np.floor(age_before / step)) & ~moments.retired
    )
    if len(due):
        points = np.empty(len(due), POINT)
        points["life"], points["age"] = moments.life[due], forecasts["age"][due]
        for name in ("low", "median", "high"):
            points[name] = forecasts[f"remaining_{name}"][due]
        keys = [parts.keys[row] for row in moments.row[due].tolist()]
        parts.points += zip(keys, opaque(points).tolist(), strict=True)


def _alerts(
    parts: Parts, changes: list[alerts.Change], moments: Moments, inputs: Inputs, forecasts: Array
) -> list[alerts.Alert]:
    if not changes:
        return []
    worn = [c for c in changes if c.status == "firing" and c.kind in ("plan", "replace")]
    explained = reasons(parts.component.model, inputs.take(np.array([c.moment for c in worn], np.intp)))
    why = dict(zip(worn, explained, strict=True))
    found = []
    for change in changes:
        row, component = moments.row[change.moment], parts.component.name
        machine = parts.machines[row]
        forecast = describe(machine, component, forecasts[change.moment])
        alert = alerts.Alert(
            change.id(machine, component), change.kind, change.status, machine, component, "", forecast
        )
        alert.reasons = why.get(change, [])
        broken = np.flatnonzero(moments.faulty[change.moment] & parts.forecaster.watched)
        faults = {parts.layout.names[k]: FAULTS[moments.fault[change.moment, k]] for k in broken}
        same_life = change.key[0] == int(moments.life[change.moment])
        alert.summary = alerts.summary(alert, faults, bool(moments.retired[change.moment]), same_life)
        found.append(alert)
    return found

"""The second half of a step: score a table's pending moments in one call, then judge their alerts."""

import numpy as np

from wearline.core.alerts import COLUMN, KINDS
from wearline.core.arrays import Array, Indices
from wearline.core.forecast.decide import UNKNOWN
from wearline.core.forecast.figures import FIGURES, FORECAST
from wearline.core.forecast.flags import flag_bits
from wearline.core.forecast.reasons import reasons
from wearline.core.judging import Change, judge, resolve_unserved
from wearline.core.model import Inputs
from wearline.core.moments import Moments
from wearline.core.outcome import POINT, Outcome, Scored
from wearline.core.parts import Parts
from wearline.core.state import opaque

_POINTS_A_LIFE = 50


def score(parts: Parts, outcome: Outcome, every: bool) -> None:
    """Unless `every` is set, only checkpoints and each part's latest moment are scored."""
    if not parts.pending:
        return
    moments = Moments.join(parts.pending)
    parts.pending = []
    if not parts.serving:
        outcome.alerts += resolve_unserved(parts, moments)
        parts.dirty.append(np.unique(moments.row))
        return
    previous, latest = _links(moments.row)
    if not every and not (needed := moments.checkpoint | latest).all():
        moments = moments.take(needed)
        previous, latest = _links(moments.row)

    rows, name = moments.row, parts.component.name
    inputs = parts.forecaster.inputs(moments)
    if parts.component.model.forecasts:
        forecasts = parts.forecaster.forecast(moments, inputs)
    else:
        forecasts = _without_model(parts, moments, inputs)
    changes = judge(parts, moments, forecasts)
    _give_reasons(changes, parts, moments, inputs)
    outcome.alerts += [change.alert for change in changes]
    outcome.alert_lives |= {(c.alert.id, c.alert.status): int(moments.life[c.moment]) for c in changes}

    age, hazard = (
        np.where(previous < 0, parts.forecasts[x][rows], forecasts[x][previous]) for x in ("age", "hazard")
    )
    run_up = np.fmax(forecasts["age"] - age, 0) * (forecasts["hazard"] + hazard) / 2
    outcome.predicted_failures[name] = outcome.predicted_failures.get(name, 0) + float(np.nansum(run_up))
    if parts.component.model.forecasts:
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


def _give_reasons(changes: list[Change], parts: Parts, moments: Moments, inputs: Inputs) -> None:
    """Explain the alerts that call for replacement, all in one call of the model."""
    worn = [c for c in changes if c.alert.status == "firing" and KINDS[COLUMN[c.alert.kind]].latches]
    if worn:
        at = np.array([change.moment for change in worn])
        found = reasons(parts.component.model, inputs.take(at), moments.level[at])
        for change, its_reasons in zip(worn, found, strict=True):
            change.alert.reasons, change.alert.horizon = its_reasons, parts.forecaster.horizon


def _without_model(parts: Parts, moments: Moments, inputs: Inputs) -> Array:
    """Forecasts that tell a part's age and flags, and no more."""
    forecasts = np.zeros(len(moments), FORECAST)
    for name in FIGURES:
        forecasts[name] = np.nan
    forecasts["time"], forecasts["stamp"], forecasts["pace"] = moments.time, moments.stamp, moments.pace
    forecasts["age"], forecasts["unit"] = moments.age, parts.layout.unit.encode()
    forecasts["action"] = UNKNOWN
    flags, _ = parts.forecaster.flagger.raised(moments, inputs)
    forecasts["flags"] = flag_bits(flags | {"no_model": np.array([True])}, len(moments))
    return forecasts

"""From forecasts to alerts: which fire, and which resolve and why."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wearline.core.alerts import COLUMN, KINDS, Alert, Kind, Resolution, resolve
from wearline.core.arrays import Array, Mask
from wearline.core.forecast.decide import PLAN, REPLACE, RUN, UNKNOWN
from wearline.core.forecast.figures import describe
from wearline.core.forecast.flags import has_flag
from wearline.core.moments import Moments
from wearline.core.parts import Parts
from wearline.core.signals.checks import FAULTS
from wearline.core.state import digest

_LATCHES = np.array([kind.latches for kind in KINDS])
_CORRECTED = 0.9  # an age that falls below this share of what it was has been corrected


@dataclass(frozen=True)
class Change:
    """An alert that fired or resolved at a moment."""

    moment: int
    alert: Alert


def judge(parts: Parts, moments: Moments, forecasts: Array) -> list[Change]:
    """Update the table's open alerts, and hold their action in `forecasts`. A part's moments are in order."""
    rows, called_for = moments.row, _called_for(parts, moments, forecasts)
    is_open = parts.open[rows]
    steps: list[tuple[int, Alert]] = []
    may_change = _may_change(parts, moments, called_for, is_open)
    if may_change.any():
        for moment in np.flatnonzero(np.isin(rows, rows[may_change])).tolist():
            if moments.checkpoint[moment]:
                changed = _judge_moment(parts, moments, moment, forecasts[moment], called_for[moment])
                steps += [(moment, alert) for alert in changed]
            is_open[moment] = parts.open[rows[moment]]
    action = forecasts["action"]
    action[is_open[:, COLUMN["plan"]] & (action == RUN)] = PLAN
    action[is_open[:, COLUMN["replace"]]] = REPLACE
    for moment, alert in steps:
        alert.forecast = describe(alert.machine, alert.component, forecasts[moment])
    return [Change(moment, alert) for moment, alert in steps]


def _called_for(parts: Parts, moments: Moments, forecasts: Array) -> Mask:
    """(moments, kinds): the alerts whose cause is present."""
    causes = {
        "plan": forecasts["action"] == PLAN,
        "replace": forecasts["action"] == REPLACE,
        "sensor": has_flag(forecasts, "sensor_fault"),
        "silent": moments.silent & parts.leads[moments.row],  # one part speaks for its machine
    }
    return np.column_stack([causes[kind.name] for kind in KINDS])


def _covered(is_open: Mask) -> Mask:
    """The kinds that are open, or needless beside another that is. The kinds are the last axis."""
    covered = is_open.copy()
    for column, kind in enumerate(KINDS):
        if kind.covered_by:
            covered[..., column] |= is_open[..., COLUMN[kind.covered_by]]
    return covered


def _may_change(parts: Parts, moments: Moments, called_for: Mask, is_open: Mask) -> Mask:
    """The moments that need a closer look. Nearly all do not, and they cost only this."""
    records, rows = parts.records, moments.row
    differs = (called_for & ~_covered(is_open)) | (is_open & ~called_for & ~_LATCHES)
    in_question = (records["judge"][rows] != parts.judge) | (
        moments.age < _CORRECTED * records["alerted_age"][rows]
    )
    changing = differs.any(axis=1) | ((is_open & _LATCHES).any(axis=1) & in_question)
    ended = (records["alerted_life"][rows] != moments.life) | moments.retired
    may_change: Mask = (changing & moments.checkpoint) | ended
    return may_change


def _judge_moment(
    parts: Parts, moments: Moments, moment: int, forecast: Any, called_for: Mask
) -> list[Alert]:
    """One part's alerts that resolve, then those that fire."""
    row, changed = int(moments.row[moment]), []
    record, age = parts.records[row], moments.age[moment]
    # A latched alert stands unless what it rested on has changed, and the part is now fit to run.
    in_question = record["judge"] != parts.judge or age < _CORRECTED * record["alerted_age"]
    for column in np.flatnonzero(parts.open[row]).tolist():
        resolution: Resolution | None = None
        if moments.retired[moment]:
            resolution = "retired"
        elif not KINDS[column].latches:
            resolution = None if called_for[column] else "cleared"
        elif moments.life[moment] != record["alerted_life"]:
            resolution = "renewed"
        elif in_question and forecast["action"] == RUN:
            resolution = "withdrawn"
        if resolution:
            changed.append(resolve(parts.close_alert(row, KINDS[column].name), resolution, {}))
    record["alerted_life"] = moments.life[moment]
    if moments.retired[moment]:
        return changed
    firing = [KINDS[column] for column in np.flatnonzero(called_for & ~_covered(parts.open[row]))]
    upheld = in_question and (parts.open[row] & _LATCHES).any() and forecast["action"] != UNKNOWN
    if upheld or any(kind.latches for kind in firing):
        record["judge"], record["alerted_age"] = parts.judge, age
    return changed + [_fire(parts, moments, moment, kind) for kind in firing]


def _fire(parts: Parts, moments: Moments, moment: int, kind: Kind) -> Alert:
    """The id follows from the part's state alone, so it is the same after a restart and in a replay."""
    row, component = int(moments.row[moment]), parts.component.name
    machine, raised = parts.machines[row], parts.records["raised"][row]
    raised[COLUMN[kind.name]] += 1
    number = digest(
        (machine, component), kind.name, int(moments.life[moment]), int(raised[COLUMN[kind.name]])
    )
    alert = Alert(f"{number:016x}", kind.name, "firing", machine, component, summary="", forecast={})
    if kind.name == "sensor":
        broken = np.flatnonzero(moments.faulty[moment] & parts.forecaster.flagger.watched)
        alert.faults = {parts.layout.names[k]: FAULTS[moments.fault[moment, k]] for k in broken}
    parts.open_alert(row, alert)
    return alert


def resolve_unserved(parts: Parts, moments: Moments) -> list[Alert]:
    """With no model, nothing can uphold a part's alerts."""
    resolved = []
    for row in np.unique(moments.row[parts.open[moments.row].any(axis=1)]).tolist():
        for column in np.flatnonzero(parts.open[row]).tolist():
            alert = parts.close_alert(row, KINDS[column].name)
            resolved.append(resolve(alert, "unserved", alert.forecast | {"action": "unknown"}))
    return resolved

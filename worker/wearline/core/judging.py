"""From forecasts to alerts: which fire, and which resolve and why."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from wearline.core.alerts import COLUMN, KINDS, Alert, Kind, Resolution, resolve
from wearline.core.arrays import Array, Mask
from wearline.core.causes import explain
from wearline.core.forecast.decide import PLAN, REPLACE, RUN, UNKNOWN
from wearline.core.forecast.figures import advise, describe
from wearline.core.forecast.flags import explains_unknown, has_flag, raise_flag
from wearline.core.moments import Moments
from wearline.core.normal.record import learn_afresh
from wearline.core.parts import Parts
from wearline.core.state import digest

_LATCHES = np.array([kind.latches for kind in KINDS])
_ASK_FOR_A_LOOK = np.array([kind.latches or kind.name == "changed" for kind in KINDS])
_CLEARLY = 2.0  # times the hazard: what makes a part clearly worse, or much better
_RECOVERING, _RECOVERED = 0.5, 2  # baseline spans of being much better: for the flag, and to end the alert
_SAME_DAY = 86400.0  # an inspection may be entered with only its date
_CORRECTED = 0.9  # an age that falls below this share of what it was has been corrected


@dataclass(frozen=True)
class Change:
    """An alert that fired or resolved at a moment."""

    moment: int
    alert: Alert


def judge(parts: Parts, moments: Moments, forecasts: Array) -> list[Change]:
    """Update the table's open alerts, and make the actions in `forecasts` agree. A part's moments are in order."""
    rows, called_for = moments.row, _called_for(parts, moments, forecasts)
    is_open, lingers = parts.open[rows], _lingers(moments)
    steps: list[tuple[int, Alert]] = []
    raise_flag(forecasts, "settling", (forecasts["action"] == UNKNOWN) & ~explains_unknown(forecasts))
    may_change = _may_change(parts, moments, forecasts, called_for | (lingers & is_open), is_open)
    if may_change.any():
        for moment in np.flatnonzero(np.isin(rows, rows[may_change])).tolist():
            forecast = forecasts[moment : moment + 1]
            called_for[moment] |= lingers[moment] & parts.open[rows[moment]]
            _heed_inspection(parts.records[rows[moment]], moments, moment, forecast, called_for[moment])
            if moments.checkpoint[moment]:
                changed = _judge_moment(parts, moments, moment, forecast[0], called_for[moment])
                steps += [(moment, alert) for alert in changed]
            is_open[moment] = parts.open[rows[moment]]
            raise_flag(forecast, "recovered", _better_for(parts, moments, moment) >= _RECOVERING)
    action = forecasts["action"]
    action[is_open[:, COLUMN["plan"]] & (action == RUN)] = PLAN
    action[is_open[:, COLUMN["replace"]]] = REPLACE
    for moment, alert in steps:
        alert.forecast = advise(alert.machine, alert.component, forecasts[moment])
    return [Change(moment, alert) for moment, alert in steps]


def _called_for(parts: Parts, moments: Moments, forecasts: Array) -> Mask:
    """(moments, kinds): the alerts whose cause is present."""
    causes = {
        "plan": forecasts["action"] == PLAN,
        "replace": forecasts["action"] == REPLACE,
        "sensor": has_flag(forecasts, "sensor_fault") | moments.meter_lasting,
        "limit": has_flag(forecasts, "limit") & parts.leads[moments.row],
        "changed": moments.changed,
        "silent": moments.silent & parts.leads[moments.row],  # one part speaks for its machine
    }
    return np.column_stack([causes[kind.name] for kind in KINDS])


def _lingers(moments: Moments) -> Mask:
    """(moments, kinds): the alerts that stay open if they are, because their trouble has only just eased."""
    lingers = np.zeros((len(moments), len(KINDS)), np.bool_)
    lingers[:, COLUMN["sensor"]] = moments.held_back.any(axis=1) | (moments.meter_fault > 0)
    return lingers


def _covered(is_open: Mask) -> Mask:
    """The kinds that are open, or needless beside another that is. The kinds are the last axis."""
    covered = is_open.copy()
    for column, kind in enumerate(KINDS):
        if kind.covered_by:
            covered[..., column] |= is_open[..., COLUMN[kind.covered_by]]
    return covered


def _may_change(parts: Parts, moments: Moments, forecasts: Array, called_for: Mask, is_open: Mask) -> Mask:
    """The moments that need a closer look. Nearly all do not, and they cost only this."""
    records, rows = parts.records, moments.row
    changing = ((called_for & ~_covered(is_open)) | (is_open & ~called_for & ~_LATCHES)).any(axis=1)
    may_change: Mask = (changing & moments.checkpoint) | moments.retired | (records["excused"][rows] > 0)
    may_change |= (records["alerted_life"][rows] != moments.life) | (moments.broken.sum(axis=1) > 1)
    if (latched := np.flatnonzero((is_open & _LATCHES).any(axis=1))).size:
        record = parts.get(rows[latched])
        better = _is_much_better(record, forecasts[latched]) | ~np.isnan(record["better_since"])
        may_change[latched] |= better | _in_question(record, parts, moments.age[latched])
    return may_change


def _in_question(record: Any, parts: Parts, age: Any) -> Any:
    """Whether what a latched alert rested on has changed: the model, the costs or the age."""
    return (record["judge"] != parts.judge) | (age < _CORRECTED * record["alerted_age"])


def _is_much_better(record: Any, forecast: Any) -> Any:
    return (forecast["action"] == RUN) & (forecast["hazard"] < record["alerted_hazard"] / _CLEARLY)


def _better_for(parts: Parts, moments: Moments, moment: int) -> Any:
    """The baseline spans for which a part has been much better than at its alert, or NaN."""
    since = parts.records["better_since"][moments.row[moment]]
    return (moments.age[moment] - since) / (parts.layout.baseline or parts.layout.life / 10)


def _heed_inspection(record: Any, moments: Moments, moment: int, forecast: Array, called_for: Mask) -> None:
    """A part that was found in good order runs on, until it is clearly worse or its life ends."""
    action = forecast["action"][0]
    worse = action > record["excused"] or forecast["hazard"][0] > _CLEARLY * record["excused_hazard"]
    if moments.life[moment] != record["alerted_life"] or (action in (PLAN, REPLACE) and worse):
        record["excused"] = 0
    elif record["excused"] and action in (PLAN, REPLACE):
        forecast["action"], forecast["replace_in"], called_for[_LATCHES] = RUN, np.nan, False
        raise_flag(forecast, "inspected", np.array([True]))


def _judge_moment(
    parts: Parts, moments: Moments, moment: int, forecast: Any, called_for: Mask
) -> list[Alert]:
    """One part's alerts that resolve, then those that fire."""
    row = int(moments.row[moment])
    record, age = parts.records[row], moments.age[moment]
    unlatched = _why_unlatched(parts, moments, moment, forecast)
    changed = []
    for column in np.flatnonzero(parts.open[row]).tolist():
        kind = KINDS[column]
        resolution = unlatched if kind.latches else None if called_for[column] else "cleared"
        if moments.retired[moment]:
            resolution = "retired"
        elif (not resolution and kind.covered_by and called_for[COLUMN[kind.covered_by]]) or (
            kind.name == "limit" and _is_news(parts.alert(row, kind.name), parts, moments.broken[moment])
        ):
            resolution = "superseded"
        elif resolution and kind.name == "changed" and np.isnan(moments.departure[moment, 0]).all():
            resolution = "renewed" if unlatched == "renewed" else "withdrawn"  # its levels were forgotten
        if resolution:
            changed.append(resolve(parts.close_alert(row, kind.name), resolution, {}))
    record["alerted_life"] = moments.life[moment]
    if moments.retired[moment]:
        return changed
    firing = [KINDS[column] for column in np.flatnonzero(called_for & ~_covered(parts.open[row]))]
    latched = (parts.open[row] & _LATCHES).any()
    upheld = latched and _in_question(record, parts, age) and forecast["action"] != UNKNOWN
    if upheld or any(kind.latches for kind in firing):
        record["judge"], record["alerted_age"] = parts.judge, age
        record["alerted_hazard"] = forecast["hazard"]
    if upheld or not latched:
        record["better_since"] = np.nan
    return changed + [_fire(parts, moments, moment, kind) for kind in firing]


def _is_news(alert: Alert, parts: Parts, broken: Mask) -> bool:
    """Whether a limit is broken that the open alert does not name."""
    return any(parts.layout.limits[column].signal not in alert.faults for column in np.flatnonzero(broken))


def _why_unlatched(parts: Parts, moments: Moments, moment: int, forecast: Any) -> Resolution | None:
    """What ends a part's `plan` or `replace` at this moment, if anything does."""
    record, age = parts.records[moments.row[moment]], moments.age[moment]
    if moments.life[moment] != record["alerted_life"]:
        return "renewed"
    if _in_question(record, parts, age) and forecast["action"] == RUN:
        return "withdrawn"
    if not _is_much_better(record, forecast):
        record["better_since"] = np.nan
    elif np.isnan(record["better_since"]):
        record["better_since"] = age
    return "recovered" if _better_for(parts, moments, moment) >= _RECOVERED else None


def close_after_inspection(parts: Parts, row: int, time: float) -> list[Alert]:
    """Resolve the alerts that asked for a look or a replacement, unless they fired after the inspection."""
    record, forecast, closed = parts.records[row], parts.forecasts[row], []
    for kind in (KINDS[column] for column in np.flatnonzero(parts.open[row] & _ASK_FOR_A_LOOK)):
        fired = parts.alert(row, kind.name).forecast["time"]
        if not (fired and time < datetime.fromisoformat(fired).timestamp() - _SAME_DAY):
            alert = parts.close_alert(row, kind.name)
            now = describe(alert.machine, alert.component, forecast)
            if kind.latches:
                record["excused"] = REPLACE if kind.name == "replace" else max(record["excused"], PLAN)
                record["excused_hazard"] = max(forecast["hazard"], record["alerted_hazard"])
                now["action"] = "run"
            else:  # only with a case open, or routine rounds would make slow wear normal
                learn_afresh(parts.records[row : row + 1])
                now["flags"] = [flag for flag in now["flags"] if flag != "changed"]
            closed.append(resolve(alert, "inspected", now))
    return closed


def _fire(parts: Parts, moments: Moments, moment: int, kind: Kind) -> Alert:
    """The id follows from the part's state alone, so it is the same after a restart and in a replay."""
    row, component = int(moments.row[moment]), parts.component.name
    machine, raised = parts.machines[row], parts.records["raised"][row]
    raised[COLUMN[kind.name]] += 1
    number = digest(
        (machine, component), kind.name, int(moments.life[moment]), int(raised[COLUMN[kind.name]])
    )
    alert = Alert(
        f"{number ^ parts.id_salt:016x}", kind.name, "firing", machine, component, summary="", forecast={}
    )
    explain(alert, parts, moments, moment)
    if kind.name == "changed":
        alert.reasons = parts.tracker.watcher.reasons(moments.departure[moment], moments.level[moment])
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

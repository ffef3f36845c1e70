"""The alert state machine.

`plan` and `replace` fire once in a life and stay open until it ends, so they cannot flap. Only a new model
or policy that sees no need for them withdraws them sooner, or a meter that shows the age to have been wrong.
`sensor` and `silent` last as long as their cause, and each episode has its own id.
"""

from dataclasses import dataclass, field
from math import isnan
from typing import Any, Literal

import numpy as np

from wearline.core.age.clock import Clock, Rules
from wearline.core.arrays import Array, Mask
from wearline.core.forecast import figures as forecast
from wearline.core.state import KINDS, PLAN, REPLACE, SENSOR, SILENT, digest
from wearline.core.tracker import Moments

Status = Literal["firing", "resolved"]
_WEAR = PLAN | REPLACE
_BIT_OF_ACTION = np.array([0, PLAN, REPLACE, 0], np.uint8)


@dataclass
class Alert:
    id: str
    kind: str
    status: Status
    machine: str
    component: str
    summary: str
    forecast: dict[str, Any]
    reasons: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Change:
    moment: int
    kind: str
    status: Status
    key: tuple[int, int]  # with the machine, component and kind, it makes the id

    def id(self, machine: str, component: str) -> str:
        return f"{digest(machine, component, self.kind, *self.key):016x}"


def judge(
    records: Array, moments: Moments, forecasts: Array, leads: Mask, by: int, rules: Rules
) -> list[Change]:
    """Update the alert state in `records` (the whole table) and hold open alerts' action in `forecasts`.

    A part's moments are in order. Only a machine's leading part announces its silence. `by` names the model
    and policy.
    """
    rows, action = moments.row, forecasts["action"]
    faulty = forecast.has_flag(forecasts, "sensor_fault")
    wanted = _BIT_OF_ACTION[action] | faulty * np.uint8(SENSOR) | (moments.silent & leads) * np.uint8(SILENT)
    firing = records["open"][rows]
    news = (wanted & ~_covered(firing) != 0) | (firing & ~wanted & (SENSOR | SILENT) != 0)
    news |= (firing & _WEAR > 0) & (records["judge"][rows] != by)
    news = (news & moments.checkpoint) | (records["alerted_life"][rows] != moments.life) | moments.retired
    changes: list[Change] = []
    if news.any():
        for moment in np.flatnonzero(np.isin(rows, rows[news])).tolist():
            record = records[rows[moment]]
            if moments.checkpoint[moment]:
                life, retired = int(moments.life[moment]), bool(moments.retired[moment])
                withdraw = False
                if action[moment] != forecast.UNKNOWN and (int(record["open"]) | int(wanted[moment])) & _WEAR:
                    withdraw = record["judge"] != by and action[moment] == forecast.RUN
                    record["judge"] = 0 if _provisional(moments, moment, rules) else by
                for kind, status, key in _step(record, int(wanted[moment]), life, retired, withdraw):
                    changes.append(Change(moment, kind, status, key))
            firing[moment] = record["open"]
    action[(firing & PLAN > 0) & (action == forecast.RUN)] = forecast.PLAN
    action[firing & REPLACE > 0] = forecast.REPLACE
    return changes


def _provisional(moments: Moments, moment: int, rules: Rules) -> bool:
    """Whether a meter may yet show that the part has run far less."""
    clock = Clock(*moments.clock[moment].tolist())
    return (isnan(moments.first_usage[moment]) and isnan(clock.meter)) or clock.in_doubt(rules)


def _covered(firing: Any) -> Any:
    """An open `replace` makes a `plan` needless."""
    return firing | (firing & REPLACE) // REPLACE * PLAN


def _step(
    record: Any, wanted: int, life: int, retired: bool, withdraw: bool
) -> list[tuple[str, Status, tuple[int, int]]]:
    firing, old_life = int(record["open"]), int(record["alerted_life"])
    upheld = _WEAR if life == old_life and not withdraw else 0
    kept = 0 if retired else firing & (upheld | (wanted & ~_WEAR))
    started = 0 if retired else wanted & ~_covered(kept)
    record["open"], record["alerted_life"] = kept | started, life
    steps: list[tuple[str, Status, tuple[int, int]]] = []
    for bit, kind in enumerate(KINDS):
        if (firing & ~kept) >> bit & 1:
            steps.append((kind, "resolved", _key(record, bit, old_life)))
    if withdraw:
        record["withdrawals"] = (int(record["withdrawals"]) + 1) % 2**16
    for bit, kind in enumerate(KINDS):
        if started >> bit & 1:
            if bit >= 2:
                record["episodes"][bit - 2] = (int(record["episodes"][bit - 2]) + 1) % 2**32
            steps.append((kind, "firing", _key(record, bit, life)))
    return steps


def _key(record: Any, bit: int, life: int) -> tuple[int, int]:
    return (life, int(record["withdrawals"])) if bit < 2 else (0, int(record["episodes"][bit - 2]))


def summary(alert: Alert, faults: dict[str, str], retired: bool, same_life: bool) -> str:
    """One sentence for a person."""
    f = alert.forecast
    part = alert.machine if alert.component == "main" else f"the {alert.component} of {alert.machine}"
    if alert.status == "resolved":
        if retired:
            return f"{part if alert.component == 'main' else 'T' + part[1:]} was retired."
        ending = f"A new life has begun for {part}."
        if same_life:
            ending = f"Under the new model, costs or readings, {part} is not yet due."
        return {
            "sensor": f"The sensors of {part} are working again.",
            "silent": f"{alert.machine} is reporting again.",
        }.get(alert.kind, ending)
    if alert.kind == "silent":
        return f"{alert.machine} has stopped reporting, so its condition is unknown."
    if alert.kind == "sensor":
        listed = [f"{signal} is {fault}" for signal, fault in list(faults.items())[:5]]
        more = f", and {len(faults) - 5} more" if len(faults) > 5 else ""
        return f"Check the sensors of {part}: {', '.join(listed)}{more}."
    left = f"about {rounded(f['remaining_median'])} {f['unit']} left"
    left += f" ({rounded(f['remaining_low'])} to {rounded(f['remaining_high'])})"
    drifts = " and ".join(
        f"{reason['signal']} {'up' if reason['drift'] > 0 else 'down'} {rounded(abs(reason['drift']))}"
        for reason in alert.reasons[:2]
    )
    why = f", with {drifts} since early life" if drifts else ""
    if alert.kind == "replace":
        return f"Replace {part}: {left}{why}."
    by = f" (around {f['replace_date']})" if f["replace_date"] else ""
    return f"Plan to replace {part} in {rounded(f['replace_in'])} {f['unit']}{by}: {left}{why}."


def rounded(value: float | None) -> str:
    if value is None:
        return "?"
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"

"""A forecast: its figures and flags, as they are stored and as users see them."""

from datetime import UTC, datetime, timedelta
from math import isfinite
from typing import Any

import numpy as np

from wearline.core.forecast.decide import ACTIONS
from wearline.core.forecast.flags import FLAGS

RISK_GROUPS = ("low", "medium", "high")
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
# Of a forecast as users see it, in order.
FIELDS: tuple[str, ...] = (
    "machine",
    "component",
    "time",
    "age",
    "unit",
    *FIGURES,
    "replace_date",
    "failure_date",
)
FIELDS += ("risk_group", "action", "flags")
# Stored as it stands: a change needs a new store version and a migration.
FORECAST = np.dtype(
    [
        ("time", "<f8"),
        ("age", "<f8"),
        ("stamp", "<f8"),  # the time, or failing that the time of receipt
        ("pace", "<f4"),  # recent age a second
        *((name, "<f4") for name in FIGURES),
        ("flags", "<u4"),
        ("risk_group", "u1"),
        ("action", "u1"),
        ("unit", "S12"),
    ]
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_DATE = 253402214400.0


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
    raised = [name for bit, name in enumerate(FLAGS) if flags >> bit & 1]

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
        "failure_date": None if "beyond_record" in raised else date("remaining_median"),
        "risk_group": RISK_GROUPS[group],
        "action": ACTIONS[action],
        "flags": raised,
    }


def advise(machine: str, component: str, forecast: Any) -> dict[str, Any]:
    """As `describe`, for those who act on it: no figure is at odds with the action."""
    described = describe(machine, component, forecast)
    if described["action"] == "unknown":  # a blind guess would read as good health
        return described | dict.fromkeys((*FIGURES, "replace_date", "failure_date", "risk_group"))
    if described["action"] == "replace":  # due now, whatever the lead time and however the curve has moved
        today = rfc3339(float(forecast["stamp"]))
        return described | {"replace_in": 0.0, "replace_date": today and today[:10]}
    return described

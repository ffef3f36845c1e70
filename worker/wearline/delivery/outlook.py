"""The sentence of a `plan` or `replace` alert: what to do, what is at stake, and why."""

from typing import Any

from wearline.core.alerts import Alert
from wearline.core.words import rounded

_VAGUE = 30  # an interval whose ends differ by this factor tells nothing of when a part will fail
_QUOTED = 2  # reasons


def call_for_replacement(alert: Alert, part: str) -> str:
    forecast, outlook = alert.forecast, _at_stake(alert) + _why(alert.reasons[:_QUOTED])
    if alert.kind == "replace":
        return f"Replace {part}: {outlook}."
    date = f" (around {forecast['replace_date']})" if forecast["replace_date"] else ""
    return f"Plan to replace {part} in {rounded(forecast['replace_in'])} {forecast['unit']}{date}: {outlook}."


def _at_stake(alert: Alert) -> str:
    """The life left if the forecast can tell it, and otherwise the risk over the horizon."""
    forecast, unit = alert.forecast, alert.forecast["unit"]
    low, median, high = (forecast[f"remaining_{point}"] for point in ("low", "median", "high"))
    if alert.horizon and high is not None:
        vague = high > _VAGUE * low and high > 3 * alert.horizon
        if vague or "beyond_record" in forecast["flags"]:
            chance = _percentage(forecast["failure_probability"])
            return f"{chance} chance of failing within {rounded(alert.horizon)} {unit}"
    return f"about {rounded(median)} {unit} left ({rounded(low)} to {rounded(high)})"


def _percentage(share: float) -> str:
    return "over 99%" if share > 0.99 else f"{100 * share:.2g}%"


def _why(reasons: list[dict[str, Any]]) -> str:
    if not reasons:
        return ""
    if all(reason.get("value") is not None and reason["fleet_low"] is not None for reason in reasons):
        return ", with " + " and ".join(map(_against_the_fleet, reasons))
    return (
        ", with "
        + " and ".join(f"{reason['signal']} {_drift(reason)}" for reason in reasons)
        + " since early life"
    )


def _against_the_fleet(reason: dict[str, Any]) -> str:
    value, low, high = reason["value"], reason["fleet_low"], reason["fleet_high"]
    # Enough digits to show a narrow range that lies far from 0.
    narrowness = max(abs(low), abs(high)) / (high - low) if high > low else 1
    digits = 3 + (narrowness > 20) + (narrowness > 200)
    shown, first, last = (
        f"{x:,.0f}" if 10**digits <= abs(x) < 1e12 else f"{x:,.{digits}g}" for x in (value, low, high)
    )
    usual = first if first == last else f"{first} to {last}"
    # A value that is no longer, or not yet, unusual is a reason only by how it has moved.
    moved = f", {_drift(reason)} since early life" if low <= value <= high and reason["drift"] else ""
    return f"{reason['signal']} at {shown} (fleet: {usual}{moved})"


def _drift(reason: dict[str, Any]) -> str:
    return f"{'up' if reason['drift'] > 0 else 'down'} {rounded(abs(reason['drift']))}"

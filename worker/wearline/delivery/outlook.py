"""The sentence of a `plan` or `replace` alert: what to do, how long is left, and why."""

from wearline.core.alerts import Alert
from wearline.core.words import rounded


def call_for_replacement(alert: Alert, part: str) -> str:
    forecast = alert.forecast
    if alert.kind == "replace":
        return f"Replace {part}: {_outlook(alert)}."
    date = f" (around {forecast['replace_date']})" if forecast["replace_date"] else ""
    return f"Plan to replace {part} in {rounded(forecast['replace_in'])} {forecast['unit']}{date}: {_outlook(alert)}."


def _outlook(alert: Alert) -> str:
    low, median, high = (rounded(alert.forecast[f"remaining_{point}"]) for point in ("low", "median", "high"))
    left = f"about {median} {alert.forecast['unit']} left ({low} to {high})"
    drifts = " and ".join(
        f"{reason['signal']} {'up' if reason['drift'] > 0 else 'down'} {rounded(abs(reason['drift']))}"
        for reason in alert.reasons[:2]
    )
    return f"{left}, with {drifts} since early life" if drifts else left

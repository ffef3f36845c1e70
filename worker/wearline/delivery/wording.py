"""An alert's summary: one sentence for a person."""

from collections.abc import Iterable

from wearline.core.alerts import Alert
from wearline.core.events import MAIN
from wearline.core.words import listed, rounded


def add_summaries(alerts: Iterable[Alert]) -> None:
    for alert in alerts:
        alert.summary = summary(alert)


def summary(alert: Alert) -> str:
    part = alert.machine if alert.component == MAIN else f"the {alert.component} of {alert.machine}"
    if alert.status == "resolved":
        return _resolved(alert, part)
    if alert.kind == "silent":
        return f"{alert.machine} has stopped reporting, so its condition is unknown."
    if alert.kind == "sensor":
        faults = listed(f"{signal} is {fault}" for signal, fault in alert.faults.items())
        return f"Check the sensors of {part}: {faults}."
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


def _resolved(alert: Alert, part: str) -> str:
    if alert.resolution == "retired":
        return f"{part if alert.component == MAIN else 'T' + part[1:]} was retired."
    if alert.resolution == "renewed":
        return f"A new life has begun for {part}."
    if alert.resolution == "withdrawn":
        return f"Under the new model, costs or readings, {part} is not yet due."
    if alert.resolution == "unserved":
        return f"No model serves {part} any more, so it is no longer watched."
    if alert.kind == "silent":
        return f"{alert.machine} is reporting again."
    return f"The sensors of {part} are working again."

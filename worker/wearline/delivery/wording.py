"""An alert's summary: one sentence for a person."""

from collections.abc import Iterable

from wearline.core.alerts import Alert
from wearline.core.events import MAIN
from wearline.core.words import listed
from wearline.delivery.outlook import call_for_replacement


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
    return call_for_replacement(alert, part)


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

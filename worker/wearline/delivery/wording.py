"""An alert's summary: one sentence for a person."""

from collections.abc import Iterable

from wearline.core.alerts import Alert
from wearline.core.events import MAIN
from wearline.core.words import listed
from wearline.delivery.outlook import call_for_replacement

_RESOLVED = {
    "renewed": "A new life has begun for {part}.",
    "retired": "{Part} was retired.",
    "superseded": "The plan for {part} has given way to a call to replace it now.",
    "inspected": "An inspection found {part} in good order.",
    "recovered": "The readings of {part} have recovered. If it was repaired, record that, so that its age is right.",
    "withdrawn": "Under the new model, costs or readings, {part} is not yet due.",
    "unserved": "No model serves {part} any more, so it is no longer watched.",
    "restored": "The store was restored from a backup, so this alert about {part} is closed. "
    "If its cause stands, a new one follows.",
    "deleted": "{machine} was deleted.",
}
_CLEARED = {
    "silent": "{machine} is reporting again.",
    "sensor": "The sensors of {part} are working again.",
}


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
    sentence = (
        _CLEARED[alert.kind] if alert.resolution == "cleared" else _RESOLVED[alert.resolution or "renewed"]
    )
    opening = part if alert.component == MAIN else "T" + part[1:]  # a machine's name keeps its letter case
    return sentence.format(part=part, Part=opening, machine=alert.machine)

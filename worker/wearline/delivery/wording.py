"""An alert's summary: one sentence for a person."""

from collections.abc import Iterable

from wearline.core.alerts import Alert
from wearline.core.events import MAIN
from wearline.core.words import listed
from wearline.delivery.changes import ENDINGS, call_for_inspection
from wearline.delivery.faults import past_limit, sensor_trouble, silence
from wearline.delivery.outlook import call_for_replacement

_RESOLVED = {
    "renewed": "A new life has begun for {part}.",
    "retired": "{Part} was retired.",
    "superseded": "A more urgent alert about {part} takes the place of this one.",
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
    "limit": "{machine} is within its limits again.",
}


def add_summaries(alerts: Iterable[Alert]) -> None:
    for alert in alerts:
        alert.summary = alert.summary or summary(alert)  # an acknowledged one keeps its words


def summary(alert: Alert) -> str:
    machine = listed([alert.machine])  # quoted if it could steer the text around it
    part = machine if alert.component == MAIN else f"the {listed([alert.component])} of {machine}"
    if alert.status == "resolved":
        return _resolved(alert, part)
    if alert.kind == "changed":
        return call_for_inspection(alert, part)
    if alert.kind == "silent":
        return silence(alert)
    if alert.kind == "sensor":
        return sensor_trouble(alert, part)
    if alert.kind == "limit":
        return past_limit(alert)
    return call_for_replacement(alert, part)


def _resolved(alert: Alert, part: str) -> str:
    if alert.kind == "changed" and alert.resolution in ENDINGS:
        return ENDINGS[alert.resolution].format(part=part)
    sentence = (
        _CLEARED[alert.kind] if alert.resolution == "cleared" else _RESOLVED[alert.resolution or "renewed"]
    )
    opening = part if alert.component == MAIN else "T" + part[1:]  # a machine's name keeps its letter case
    return sentence.format(part=part, Part=opening, machine=listed([alert.machine]))

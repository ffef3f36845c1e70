"""An alert, and the states that it passes through.

    firing ──► acknowledged
       │            │
       └────────────┴──► resolved, with a reason

An alert keeps its id throughout, and never leaves `resolved`: if its cause comes back, that is a new alert.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

Status = Literal["firing", "resolved"]
Resolution = Literal[
    "renewed",  # the part's life ended
    "retired",
    "superseded",  # a more urgent alert has taken its place
    "inspected",  # someone looked, and found the part in good order
    "recovered",  # the readings have been much better for a good while
    "cleared",  # its cause has gone
    "withdrawn",  # a new model, new costs or a corrected age see no need for it
    "unserved",  # no model serves the part any more
    "restored",  # the store went back to a backup
    "deleted",  # its machine was deleted from the store
]


@dataclass(frozen=True)
class Kind:
    name: str
    urgency: int  # 0 comes first in a list
    critical: bool = False
    # It stays open through better readings, so it cannot flap. The other kinds last as long as their cause.
    latches: bool = False
    covered_by: str | None = None  # a kind that supersedes this one, and makes it needless while it is open


# A kind's place here is its column in a part's record, so new kinds go at the end.
KINDS = (
    Kind("plan", urgency=2, latches=True, covered_by="replace"),
    Kind("replace", urgency=0, critical=True, latches=True),
    Kind("sensor", urgency=5),
    Kind("silent", urgency=4),
    Kind("limit", urgency=1, critical=True),
    Kind("changed", urgency=3),
)
COLUMN = {kind.name: column for column, kind in enumerate(KINDS)}
KINDS_BY_URGENCY = tuple(kind.name for kind in sorted(KINDS, key=lambda kind: kind.urgency))


@dataclass(frozen=True)
class Acknowledgement:
    by: str
    note: str
    time: str


@dataclass
class Alert:
    """As sinks receive it. To them an acknowledged alert is still `firing`."""

    id: str
    kind: str
    status: Status
    machine: str
    component: str
    summary: str  # empty within the core; `delivery.wording` writes it
    forecast: dict[str, Any]  # as of this change of status
    reasons: list[dict[str, Any]] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # what is wrong, by signal
    evidence: dict[str, dict[str, Any]] = field(default_factory=dict)  # the figures behind each of `faults`
    horizon: float | None = None  # the span of the forecast's `failure_probability`
    acknowledged: Acknowledgement | None = None
    resolution: Resolution | None = None


def acknowledge(alert: Alert, acknowledgement: Acknowledgement) -> Alert:
    """Someone has taken it in hand. The first to do so counts, so that a repeat changes nothing."""
    if alert.status == "resolved" or alert.acknowledged is not None:
        return alert
    return replace(alert, acknowledged=acknowledgement)


def is_acknowledgement(change: Alert) -> bool:
    """Whether a change of an alert is neither its firing nor its resolution."""
    return change.status == "firing" and change.acknowledged is not None


def resolve(alert: Alert, resolution: Resolution, forecast: dict[str, Any]) -> Alert:
    """Its reasons are dropped, because they explained the forecast at which it fired."""
    return replace(
        alert,
        status="resolved",
        resolution=resolution,
        forecast=forecast,
        summary="",
        reasons=[],
        faults={},
        evidence={},
    )

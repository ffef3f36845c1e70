"""A machine's events and alerts, as they are kept and as they are read back.

An entry's key follows from what it tells, so writing it twice keeps it once.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf, isnan, nan

import msgspec

from wearline.core.age.log import Entry, Log
from wearline.core.alerts import Acknowledgement
from wearline.core.events import Attributes
from wearline.core.state import digest
from wearline.history.bins import Renewal

BOUNDS = ("installed", "replaced", "failed", "retired")  # the events between which a life lies


class KeptEvent(msgspec.Struct, tag=0, array_like=True):
    """NaN means not known. This is the stored format, so new fields go at the end."""

    machine: str
    component: str
    kind: str
    time: float = nan
    meter: float = nan  # as the event gave it
    position: float = nan  # on the machine's meter or, if it has none, on the part's running time
    received: float = nan
    forecasting: bool = False  # a model was forecasting the part
    mode: str | None = None
    note: str | None = None
    by: str | None = None
    attributes: dict[str, float | str] = {}
    # These two follow from the other events, and are filled in on reading.
    age: float = nan  # of the part that it happened to
    retracted: bool = False

    @property
    def stamp(self) -> float:
        """Its time or, failing that, the time of receipt."""
        return self.received if isnan(self.time) else self.time

    @property
    def key(self) -> bytes:
        moment = self.meter if isnan(self.time) else self.time
        return b"%b\x01e%016x" % (self.machine.encode(), digest(self.component, self.kind, moment))

    def is_at(self, time: float, meter: float) -> bool:
        return Entry(self.kind, self.time, self.meter).is_at(time, meter)


class KeptAlert(msgspec.Struct, tag=1, array_like=True):
    """Each change of an alert is stored as one of these, and reading folds them into one."""

    id: str
    machine: str
    component: str
    kind: str
    summary: str = ""
    time: float = nan  # when it fired: the reading's time, or that of receipt
    age: float = nan
    position: float = nan
    acknowledged: Acknowledgement | None = None
    resolution: str | None = None  # None while it is open
    resolved_time: float = nan
    resolved_age: float = nan

    @property
    def key(self) -> bytes:
        """An alert's changes sort in the order that they happen."""
        stage = 2 if self.resolution else 1 if self.acknowledged else 0
        return b"%b\x01a%b%d" % (self.machine.encode(), self.id.encode(), stage)


Kept = KeptEvent | KeptAlert
encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Kept).decode


@dataclass(frozen=True)
class Timeline:
    """One machine's, oldest first."""

    machine: str
    events: list[KeptEvent]
    alerts: list[KeptAlert]
    described: dict[str, Attributes]  # by component: the attributes last told without an event

    @classmethod
    def of(cls, machine: str, kept: Iterable[Kept], logs: Mapping[str, Log], metered: bool) -> "Timeline":
        """`kept` is in the order of its keys. The parts' `logs` have the last word on where recent events fall."""
        events, alerts = [], dict[str, KeptAlert]()
        for one in kept:
            if isinstance(one, KeptEvent):
                events.append(one)
            elif first := alerts.get(one.id):
                first.acknowledged = first.acknowledged or one.acknowledged
                first.resolution = one.resolution
                first.resolved_time, first.resolved_age = one.resolved_time, one.resolved_age
            else:
                alerts[one.id] = one
        events = _follow_logs(machine, _mark_retracted(events), logs, metered)
        _sort(events)
        _give_ages(events)
        described: dict[str, Attributes] = {name: log.described for name, log in logs.items() if name}
        return cls(machine, events, sorted(alerts.values(), key=alert_order), described)

    def renewals(self, component: str | None = None) -> list[Renewal]:
        """Of one part, or of all."""
        return [
            Renewal(event.kind, event.time, event.meter, event.position)
            for event in self.events
            if event.kind in BOUNDS and not event.retracted and component in (None, event.component)
        ]


def alert_order(alert: KeptAlert) -> tuple[float, float]:
    return _known(alert.time), _known(alert.position)


def _known(number: float) -> float:
    return -inf if isnan(number) else number


def _mark_retracted(events: list[KeptEvent]) -> list[KeptEvent]:
    told = [event for event in events if event.kind != "retracted"]
    for retraction in (event for event in events if event.kind == "retracted"):
        for event in told:
            if event.component == retraction.component and event.is_at(retraction.time, retraction.meter):
                event.retracted |= not event.received > retraction.received
    return told


def _follow_logs(
    machine: str, events: list[KeptEvent], logs: Mapping[str, Log], metered: bool
) -> list[KeptEvent]:
    """An event may be placed again after it was kept. A store from before history was kept has only the logs."""
    known = {event.key: event for event in events}
    for component, log in logs.items():
        for entries, retracted in ((log.entries, False), (log.inspections, False), (log.retracted, True)):
            for entry in entries if component else ():
                told = KeptEvent(machine, component, entry.kind, entry.time, entry.meter, mode=entry.mode)
                event = known.setdefault(told.key, told)
                event.position = entry.position if metered else entry.usage
                event.retracted, event.attributes = retracted, entry.attributes
    return list(known.values())


def _sort(events: list[KeptEvent]) -> None:
    """Of two at one moment, an installation comes last."""
    if any(isnan(event.time) for event in events):
        events.sort(key=lambda e: (_known(e.position), _known(e.stamp), e.kind == "installed"))
    else:
        events.sort(key=lambda e: (e.time, _known(e.position), e.kind == "installed"))


def _give_ages(events: list[KeptEvent]) -> None:
    began: dict[str, float] = {}
    for event in events:
        event.age = 0.0 if event.kind == "installed" else event.position - began.get(event.component, 0.0)
        if event.kind in BOUNDS and not event.retracted:
            began[event.component] = event.position

"""From what the engine did to entries of the timeline, and which of those can be spared."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from math import nan

from wearline.core.age.log import Entry
from wearline.core.alerts import COLUMN, KINDS, Alert
from wearline.core.fleet import Fleet
from wearline.core.outcome import Outcome
from wearline.history import timeline
from wearline.history.ledger import ENTRY_COST
from wearline.history.timeline import Kept, KeptAlert, KeptEvent

LATEST_ALERTS = 20  # of a machine's, so many are kept whatever the budget


def entries_of(outcome: Outcome, fleet: Fleet, now: float) -> Iterator[Kept]:
    for recorded in outcome.recorded:
        event = recorded.event
        yield KeptEvent(
            machine=event.machine,
            component=recorded.component,
            kind=event.kind,
            time=event.time,
            meter=event.meter,
            position=recorded.position,
            received=now,
            forecasting=recorded.forecasting,
            mode=event.mode,
            note=event.note,
            by=event.by,
            attributes=Entry.of(event).attributes,
        )
    for alert in outcome.alerts:
        start = _start_of_life(fleet, alert, outcome.alert_lives.get((alert.id, alert.status)))
        yield entry_of_alert(alert, now, start)


def entry_of_alert(alert: Alert, now: float, start: float = nan) -> KeptAlert:
    """`start` is the position at which the part's life began."""
    stated, age = alert.forecast.get("time"), alert.forecast.get("age")
    # Silence is noticed long after the last reading.
    time = datetime.fromisoformat(stated).timestamp() if stated and alert.kind != "silent" else now
    age = nan if age is None else age
    kept = KeptAlert(alert.id, alert.machine, alert.component, alert.kind, acknowledged=alert.acknowledged)
    if alert.status == "resolved":
        kept.resolution, kept.resolved_time, kept.resolved_age = alert.resolution or "cleared", time, age
    else:
        kept.summary, kept.time, kept.age, kept.position = alert.summary, time, age, start + age
    return kept


def _start_of_life(fleet: Fleet, alert: Alert, life: int | None) -> float:
    for parts, row in fleet.places(alert.machine):
        if parts.component.name == alert.component:
            if life is None or life == parts.records["life"][row]:
                return float(parts.records["installed"][row])
            part = fleet.part(parts, row)
            return next((part.start_of(entry) for entry in part.log.entries if entry.life == life), 0.0)
    return nan


def size_of(key: bytes, value: bytes) -> int:
    """Redis holds the key twice."""
    return 2 * len(key) + len(value) + ENTRY_COST


def spare(entries: Sequence[Kept], room: int) -> tuple[list[bytes], int]:
    """The keys to delete so that a machine's timeline fits its room, and the size of what then remains.

    Only resolved alerts go: first those that did not call for a replacement, and the oldest first.
    """
    sizes = {one.key: size_of(one.key, timeline.encode(one)) for one in entries}
    changes = (one for one in entries if isinstance(one, KeptAlert))
    alerts = [list(its) for _, its in groupby(changes, lambda change: change.id)]
    alerts.sort(key=lambda its: timeline.alert_order(its[0]))
    ended = [its for its in alerts[:-LATEST_ALERTS] if its[-1].resolution]
    ended.sort(key=lambda its: KINDS[COLUMN[its[0].kind]].latches)
    keys, size = [], sum(sizes.values())
    for its in ended:
        if size <= room:
            break
        keys += [change.key for change in its]
        size -= sum(sizes[change.key] for change in its)
    return keys, size

"""Telling the sender of an event what became of it, once that is stored."""

import difflib
import time
from collections.abc import Callable
from itertools import islice
from typing import Literal

import msgspec

from wearline.core.events import Batch, Event
from wearline.formats.decoded import Decoded, Rejected
from wearline.runtime.pipeline import Service

_SUGGEST_AMONG = 5000


class Part(msgspec.Struct):
    component: str
    age: float | None  # None once retired
    unit: str
    latest: tuple[str, float | None, float | None] | None  # the kind, time and meter of its latest event


class Reply(msgspec.Struct):
    outcome: Literal["applied", "unchanged", "refused", "forwarded"]
    reason: str = ""
    new: bool = False  # the machine was not known before
    parts: list[Part] = []


def keep_and_reply(
    service: Service, keep: Callable[[Decoded, float], None], decoded: Decoded, received: float
) -> list[tuple[str, bytes]]:
    """Hand a batch to `keep`, and return the answers, each with its token."""
    if not (decoded.asked and service.catalog):  # a bridge has no models, and only passes events on
        keep(decoded, received)
        replies = dict.fromkeys(decoded.asked, Reply("forwarded"))
    else:
        tokens, replies, before = {id(event): token for token, event in decoded.asked.items()}, {}, Decoded()
        for item in decoded.items:
            if isinstance(item, Event) and id(item) in tokens:
                if before.items:
                    keep(before, received)
                replies[tokens[id(item)]], before = _apply(service, item), Decoded()
            else:
                before.items.append(item)
        keep(Decoded(before.items, decoded.rejected, decoded.memory), received)
    replies |= {token: Reply("refused", reason) for token, reason in decoded.refused.items()}
    return [(token, msgspec.json.encode(reply)) for token, reply in replies.items()]


def _apply(service: Service, event: Event) -> Reply:
    """Alone, so that the outcome is this event's."""
    new = event.machine not in service.fleet.machines
    if new and event.kind != "installed" and event.machine not in (service.attributes or {}):
        reason = _unknown(service, event.machine)  # a mistyped name must not pass for the real machine
        service.apply(Decoded(rejected=[Rejected(event.machine, f"`{event.kind}` event: {reason}")]))
        return Reply("refused", reason)
    outcome = service.apply_batch(Batch.of([event], service.fleet.signals), time.time())
    if outcome.rejections:
        reason = outcome.rejections[0].reason.partition(" event: ")[2] or outcome.rejections[0].reason
        return Reply("refused", reason, parts=_parts(service, event))
    return Reply("applied" if outcome.events["applied"] else "unchanged", "", new, _parts(service, event))


def _unknown(service: Service, machine: str) -> str:
    names = {name.casefold(): name for name in islice(service.fleet.machines, _SUGGEST_AMONG)}
    close = difflib.get_close_matches(machine.casefold(), names, 1)
    hint = f" Did you mean {names[close[0]]!r}?" if close else ""
    return f"the worker knows no machine {machine!r}.{hint} To add a machine, record `installed`"


def _parts(service: Service, event: Event) -> list[Part]:
    notes, found = service.fleet.notes.get(event.machine), []
    for parts, row in service.fleet.places(event.machine):
        name = parts.component.name
        if (event.component or name).casefold() == name.casefold():
            undo = notes.undo.get(name) if notes else None
            age = None if parts.records["retired"][row] else float(parts.forecasts["age"][row])
            found.append(Part(name, age, parts.layout.unit, undo.latest if undo else None))
    return found

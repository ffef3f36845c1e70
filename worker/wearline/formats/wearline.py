"""Wearline's own payload: one JSON object, or an array of them."""

import json
import re
from collections.abc import Mapping, Sequence
from math import isfinite, isnan
from typing import Any, get_args

import msgspec

from wearline.core.events import MAX_ATTRIBUTES, Event, EventKind, Reading, name_problem
from wearline.formats.items import (
    MAX_SIGNALS,
    MAX_TEXT,
    Item,
    Malformed,
    Receipt,
    check_events,
    parse_json,
    to_attributes,
    to_list,
    to_meter,
    to_name,
    to_time,
    to_value,
)
from wearline.formats.tidy import decode_tidy
from wearline.formats.units import without_unit

_KINDS: dict[str, EventKind] = {kind: kind for kind in get_args(EventKind)}
_TOKEN = re.compile(r"[0-9A-Za-z-]{1,64}").fullmatch
_TEXTS = ("mode", "note", "by", "alert")
_FIELDS = {
    "machine",
    "time",
    "meter",
    "values",
    "steady",
    "event",
    "component",
    "attributes",
    "reply",
    *_TEXTS,
}
_OTHER_NAMES = {"timestamp": "time", "ts": "time", "datetime": "time", "type": "event"}
_MAX_ASKED = 100  # answers in one batch
_EARLIEST = -5364662400.0  # unset dates are written as the year 1, 1601 or 1753
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


def decode(payload: bytes, receipt: Receipt) -> Sequence[Item]:
    if (readings := decode_tidy(payload, receipt)) is not None:
        return readings
    try:
        document = _split(payload)  # so that one event among many readings does not slow them all
    except (ValueError, RecursionError):
        document = parse_json(payload)
        if not isinstance(document, list):
            return _items(document, receipt)
    items: list[Item] = []
    for number, one in enumerate(to_list(document), 1):
        try:
            items += _raw_items(bytes(one), receipt) if type(one) is msgspec.Raw else _items(one, receipt)
        except Malformed as error:
            text = bytes(one) if type(one) is msgspec.Raw else json.dumps(one).encode()
            of = "" if error.machine is None else f", of {error.machine!r}"
            items.append(Malformed(f"item {number}{of}: {error}", error.machine, text))
    check_events(items)
    return items


def _raw_items(text: bytes, receipt: Receipt) -> Sequence[Item]:
    return (text.startswith(b"{") and decode_tidy(text, receipt)) or _items(parse_json(text), receipt)


def _items(one: object, receipt: Receipt) -> list[Item]:
    if not isinstance(one, dict):
        raise Malformed("expected a JSON object, or an array of them")
    machine = to_name(one.get("machine"))
    try:
        return _items_of(machine, _as_meant(one), receipt)
    except Malformed as error:
        error.machine = machine
        raise


def _as_meant(one: dict[str, Any]) -> dict[str, Any]:
    """With the usual slips put right: other names for `time` and `event`, and signals outside `values`."""
    if one.keys() <= _FIELDS:
        return one
    meant = {name: value for name, value in one.items() if name in _FIELDS}
    loose = {}
    for name, value in one.items():
        field = _OTHER_NAMES.get(name.casefold(), name.casefold())
        if field in _FIELDS and (name.casefold() != "type" or str(value).strip().lower() in _KINDS):
            meant.setdefault(field, value)
        elif isinstance(value, int | float):
            loose[name] = value
    if loose and "values" not in meant and "event" not in meant:
        meant["values"] = loose
    return meant


def _items_of(machine: str, one: dict[str, Any], receipt: Receipt) -> list[Item]:
    time, meter = to_time(one.get("time")), to_meter(one.get("meter"))
    unplaced = isnan(time) and isnan(meter)
    kind = _kind(one.get("event"))
    attributes = to_attributes(_table(one.get("attributes"), "attributes", MAX_ATTRIBUTES))
    items: list[Item] = []
    if one.get("values") is not None or (kind is None and not isnan(meter)):
        sent = _table(one.get("values"), "values", MAX_SIGNALS)
        values = {
            name: to_value(without_unit(value)) for name, value in sent.items() if not name_problem(name)
        }
        items.append(
            Reading(machine, receipt.stamp() if unplaced else time, meter, values, one.get("steady") is True)
        )
    if kind is None and not attributes:
        if not items:
            raise Malformed("it has no `values`, `meter`, `event` or `attributes`")
        return items
    kind = kind or "described"
    if unplaced and kind not in ("described", "online", "offline", "acknowledged"):
        raise Malformed("an event needs a `time` or `meter`, so that a repeat can be told")
    if time < _EARLIEST:
        raise Malformed("the event's time is before 1800: it was probably never set")
    component = None if one.get("component") is None else to_name(one["component"], "component")
    texts = {name: _text(one.get(name), name) for name in _TEXTS}
    # Values sent with the end of a life are that life's last.
    place = 0 if kind in ("installed", "described") else len(items)
    items.insert(place, event := Event(machine, kind, time, meter, component, attributes, **texts))
    if isinstance(token := one.get("reply"), str) and _TOKEN(token) and len(receipt.asked) < _MAX_ASKED:
        receipt.asked.append((token, event))
    return items


def _kind(event: object) -> EventKind | None:
    kind = _KINDS.get(event.strip().lower()) if isinstance(event, str) else None
    if kind is None and event is not None:
        raise Malformed("`event` must be installed, replaced, failed, retired, inspected or retracted")
    return kind


def _text(text: object, name: str) -> str | None:
    if text is not None and not (isinstance(text, str) and len(text) <= MAX_TEXT):
        raise Malformed(f"`{name}` must be text of at most {MAX_TEXT:,} characters")
    return text.strip().encode(errors="replace").decode() or None if text else None


def _table(table: object, name: str, most: int) -> dict[str, Any]:
    if table is None:
        return {}
    if not isinstance(table, dict):
        raise Malformed(f"`{name}` must be an object")
    if len(table) > most:
        raise Malformed(f"`{name}` has more than {most} entries")
    return table


def encode(items: Sequence[Reading | Event], asked: Mapping[str, Event] | None = None) -> bytes:
    """The payload that `decode` turns back into these items. `asked` has the events that want an answer, by token."""
    objects = [_object(item) for item in items]
    if asked:
        tokens = {id(event): token for token, event in asked.items()}
        for item, fields in zip(items, objects, strict=True):
            if id(item) in tokens:
                fields["reply"] = tokens[id(item)]
    return msgspec.json.encode(objects[0] if len(objects) == 1 else objects)


def _object(item: Reading | Event) -> dict[str, Any]:
    fields: dict[str, Any] = {"machine": item.machine}
    if not isnan(item.time):
        fields["time"] = item.time
    if not isnan(item.meter):
        fields["meter"] = item.meter
    if isinstance(item, Event):
        extras = {"event": item.kind, "component": item.component, "attributes": dict(item.attributes)}
        extras |= {name: getattr(item, name) for name in _TEXTS}
        return fields | {name: value for name, value in extras.items() if value}
    values: Any = item.values
    if not isfinite(sum(values.values())):
        values = {name: x if isfinite(x) else "bad" for name, x in item.values.items() if not isnan(x)}
    fields["values"] = values
    if item.steady:
        fields["steady"] = True
    return fields

"""Any JSON, by the paths of its fields."""

from functools import partial
from typing import Any, get_args

from wearline.core.events import BAD, Event
from wearline.formats.fields import each, fill, find, flatten, is_good, time_key, to_word
from wearline.formats.items import Malformed, parse_json, to_list, to_meter, to_name, to_object
from wearline.formats.mapping import Mapper, Piece, Source
from wearline.formats.patterns import PLACEHOLDER
from wearline.formats.settings import Lifecycle, Topic

Record = dict[str, Any]


def decode(mapper: Mapper, topic: str, captured: dict[str, str], payload: bytes) -> list[Piece]:
    records = parse_json(payload)
    outer: Record = {}
    if path := mapper.topic.items:
        outer = to_object(records, "the payload")
        records = _needed(path, outer)
    return each(to_list(records), partial(_record, mapper, topic, captured, outer, time_key(outer)))


def _needed(path: str, *places: Record) -> Any:
    if (value := find(path, *places)) is None:
        raise Malformed(f"it has no `{path}`")
    return value


def _record(
    mapper: Mapper, topic: str, captured: Record, outer: Record, outer_time: str | None, one: object
) -> list[Piece]:
    """A field that the record lacks is looked for in the `outer` object."""
    settings, record = mapper.topic, to_object(one, "a record")
    source = mapper.source(topic, captured, record, outer)
    key = settings.time or time_key(record) or outer_time or ""
    time = mapper.time(_needed(key, record, outer) if settings.time else find(key, record, outer))
    if settings.event:
        return _event(mapper, source, time, captured, record, outer)
    if settings.signal or settings.value or "signal" in captured:
        values = _one_value(settings, topic, captured, record, outer)
    else:
        values = _many_values(settings, record, key)
    if settings.quality and not is_good(find(settings.quality, record, outer), settings.good_quality):
        values = {name: BAD for name in values if name not in settings.attributes}
    extra = (settings.meter, *settings.attributes, *settings.signals.values())
    values |= {p: x for p in extra if p not in values and (x := find(p, record, outer)) is not None}
    if not values:
        raise Malformed("it holds no values")
    return mapper.read(source, time, values)


def _one_value(settings: Topic, topic: str, captured: Record, record: Record, outer: Record) -> Record:
    name = fill(settings.signal, captured, record, outer) if settings.signal else captured.get("signal")
    if name is None and not settings.signal:
        name = topic.rpartition("/")[2]
    path = settings.value or "value"
    if path not in record and not (settings.quality and settings.quality in record):
        _needed(path, record)
    return {to_name(name, settings.signal or "signal"): find(path, record)}


def _many_values(settings: Topic, record: Record, time: str) -> Record:
    if settings.values:
        return flatten(to_object(_needed(settings.values, record), f"`{settings.values}`"))
    machine = settings.machine or "machine"
    spent = {time, settings.quality, machine, *PLACEHOLDER.findall(machine)}
    return {name: value for name, value in flatten(record).items() if name not in spent}


def _event(mapper: Mapper, source: Source, time: float, *places: Record) -> list[Piece]:
    settings = mapper.topic
    word = to_word(_needed(settings.event or "", *places))
    words = settings.events or {kind: (kind,) for kind in get_args(Lifecycle)}
    kind = next((kind for kind, theirs in words.items() if word in map(to_word, theirs)), None)
    if kind is None:
        raise Malformed(f"{word[:40]!r} is not among the topic's `events`")
    meter = to_meter(find(settings.meter, *places))
    if time != time and meter != meter:
        raise Malformed("an event needs a time or meter, so that a repeat can be told")
    # Without its component, an order for a seal would renew the whole machine.
    component = settings.component and to_name(find(settings.component, *places), settings.component)
    machine = to_name(source.machine)
    told = mapper.describe(machine, {name: find(name, *places) for name in settings.attributes})
    return [*told, Event(machine, kind, time, meter, component or None)]

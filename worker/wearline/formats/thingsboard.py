"""ThingsBoard's device and gateway messages: telemetry and attributes."""

import re
from functools import partial
from typing import Any

from wearline.formats.fields import each, flatten
from wearline.formats.items import parse_json, to_list, to_name, to_object
from wearline.formats.mapping import Mapper, Piece

_NOT_DATA = re.compile(r"(gateway/(connect|disconnect|rpc|claim)|me/(claim|rpc/.*)|attributes/re\w+(/.*)?)$")

Entry = tuple[str | None, Any]  # a gateway's device, and what is said of it


def decode(mapper: Mapper, topic: str, captured: dict[str, str], payload: bytes) -> list[Piece]:
    if _NOT_DATA.search(topic):
        return []
    document = parse_json(payload)
    entries: list[Entry]
    if topic.endswith("gateway/attributes"):
        devices = to_object(document, "the payload")
        if devices.keys() == {"device", "data"}:  # from the server to the gateway
            devices = {to_name(devices["device"]): devices["data"]}
        entries = list(devices.items())
    elif topic.endswith("gateway/telemetry") or _is_from_gateway(document):
        devices = to_object(document, "the payload")
        entries = [(device, record) for device, records in devices.items() for record in to_list(records)]
    else:
        entries = [(None, record) for record in to_list(document)]
    read = _attributes if topic.endswith("/attributes") else _telemetry
    return each(to_list(entries), partial(read, mapper, topic, captured))


def _is_from_gateway(document: object) -> bool:
    return isinstance(document, dict) and all(
        isinstance(records, list) and all(isinstance(record, dict) for record in records)
        for records in document.values()
    )


def _telemetry(mapper: Mapper, topic: str, captured: dict[str, str], entry: Entry) -> list[Piece]:
    device, record = entry[0], to_object(entry[1], "telemetry")
    values = flatten(record["values"] if isinstance(record.get("values"), dict) else record)
    values.pop("ts", None)
    named = captured | ({"machine": device, "device": device} if device else {})
    source = mapper.source(topic, named, record, values)
    values.pop(mapper.topic.machine or "machine", None)
    return mapper.read(source, mapper.time(record.get("ts")), values)


def _attributes(mapper: Mapper, topic: str, captured: dict[str, str], entry: Entry) -> list[Piece]:
    device, record = entry[0], flatten(to_object(entry[1], "attributes"))
    named = captured | ({"machine": device, "device": device} if device else {})
    told: dict[str, dict[str, Any]] = {}
    for name, tag in mapper.resolve(mapper.source(topic, named, record), record).items():
        if tag.signal in mapper.topic.attributes or not mapper.topic.attributes:
            told.setdefault(tag.machine, {})[tag.signal] = record[name]
    return [piece for machine, values in told.items() for piece in mapper.describe(machine, values)]

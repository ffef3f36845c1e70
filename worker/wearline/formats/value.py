"""One value a topic: `plant/P1/vib` with the body `2.1`."""

from math import nan
from typing import Any

from wearline.core.events import BAD
from wearline.formats.fields import find, is_good, time_key
from wearline.formats.items import MAX_TEXT, Malformed, parse_json
from wearline.formats.mapping import Mapper, Piece
from wearline.formats.patterns import REST


def decode(mapper: Mapper, topic: str, captured: dict[str, str], payload: bytes) -> list[Piece]:
    name = captured.get("signal") or captured.get(REST) or topic.rpartition("/")[2]
    source = mapper.source(topic, captured)
    if not mapper.resolve(source, [name]):
        return []
    if len(payload) > MAX_TEXT:
        raise Malformed(f"one value cannot be longer than {MAX_TEXT:,} bytes")
    value, time = _body(payload), nan
    if isinstance(value, dict) and "value" in value:
        time, quality = (
            mapper.time(value.get(time_key(value) or "")),
            find(mapper.topic.quality or "quality", value),
        )
        value = value["value"] if is_good(quality, mapper.topic.good_quality) else BAD
    if isinstance(value, dict | list):
        raise Malformed('it is not one value: use format = "json" for this topic, or `ignore` it')
    return mapper.read(source, time, {name: value})


def _body(payload: bytes) -> Any:
    try:
        return parse_json(payload)
    except Malformed:
        try:
            return payload.decode().strip(" \t\r\n\0")
        except UnicodeDecodeError:
            raise Malformed("the value is not text") from None

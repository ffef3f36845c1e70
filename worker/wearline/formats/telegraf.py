"""Telegraf's JSON: one metric, or a batch of them under `metrics`."""

from functools import partial

from wearline.core.events import BAD
from wearline.formats.fields import each, fill, flatten, is_good
from wearline.formats.items import Malformed, parse_json, to_list, to_name, to_object
from wearline.formats.mapping import Mapper, Piece


def decode(mapper: Mapper, topic: str, captured: dict[str, str], payload: bytes) -> list[Piece]:
    try:
        document = parse_json(payload)
    except Malformed as error:  # Telegraf writes line protocol unless told otherwise
        raise Malformed(f'{error}; Telegraf\'s output needs data_format = "json"') from None
    if isinstance(document, dict):
        document = document.get("metrics", document)
    return each(to_list(document), partial(_metric, mapper, topic, captured))


def _metric(mapper: Mapper, topic: str, captured: dict[str, str], one: object) -> list[Piece]:
    settings, metric = mapper.topic, to_object(one, "a metric")
    measurement = metric.get("name")
    if isinstance(measurement, str) and mapper.ignores(measurement):
        return []
    fields = flatten(to_object(metric.get("fields"), "`fields`"))
    tags = to_object(metric.get("tags") or {}, "`tags`")
    source = mapper.source(topic, captured, tags, metric, fields)
    fields.pop(settings.machine or "machine", None)
    fields.pop("DataType", None)  # like `Quality`, the OPC UA input's note on the value
    quality = settings.quality or "Quality"
    good = is_good(fields.pop(quality, tags.get(quality)), settings.good_quality)
    values = {name: tags[name] for name in settings.attributes if name in tags}
    if not (good or fields) and settings.signal and (name := fill(settings.signal, captured, tags, metric)):
        values[to_name(name, settings.signal)] = BAD  # a failed OPC UA read has only its `Quality`
    for field, value in fields.items():
        name = measurement if field == "value" else field
        if settings.signal:
            name = fill(settings.signal, {"field": field}, captured, tags, metric)
        values[to_name(name, settings.signal or "name")] = value if good else BAD
    return mapper.read(source, mapper.time(metric.get("timestamp")), values)

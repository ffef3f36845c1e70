"""Reading Sparkplug metrics: their names, their values and their quality."""

from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import DecodeError

from wearline.core.events import BAD, MAX_NAME
from wearline.formats.compression import inflate
from wearline.formats.items import MAX_DEPTH, MAX_ITEMS, Malformed
from wearline.formats.settings import Topic
from wearline.formats.sparkplug_births import Birth
from wearline.formats.sparkplug_schema import COMPRESSED, SIGNED_BITS, Payload

_HOUSEKEEPING = ("Node Control/", "Device Control/", "Node Info/", "Device Info/", "Properties/")
_LAST_NUMBER = 11  # data types up to this one are numbers or booleans
_TEXT = (12, 14)
_FIELDS = {  # the data types that may travel in each, as the encoders in use have it
    **dict.fromkeys(("int_value", "long_value"), (*range(1, 9), 13)),
    **dict.fromkeys(("float_value", "double_value"), (9, 10)),
    "boolean_value": (11,),
    "string_value": (*_TEXT, 15),
}
_AMBIGUOUS = "a metric has no name, and its birth gives its alias to no metric or to several"
_UNBORN = "its aliases are unknown until its node's next birth, which the topic's `rebirth = true` asks for"

Named = tuple[str | None, Any, int]  # a metric's full name if it can be told, the metric, and its timestamp


def parse(payload: bytes, most_bytes: int) -> Any:
    try:
        message = Payload.FromString(payload)
        return (
            Payload.FromString(inflate(message.body, most_bytes)) if message.uuid == COMPRESSED else message
        )
    except DecodeError:
        raise Malformed("not a Sparkplug B payload") from None


def named(message: Any, birth: Birth | None) -> list[Named]:
    """Every metric, with a template's members as `instance/member`."""
    found: list[Named] = []
    for one in _walk(message.metrics, birth.names if birth else {}, "", 0, 1):
        found.append(one)
        if len(found) > MAX_ITEMS:
            raise Malformed(f"the message has more than {MAX_ITEMS:,} metrics")
    return found


def _walk(
    metrics: Sequence[Any], aliases: dict[int, str | None], prefix: str, stamp: int, depth: int
) -> Iterator[Named]:
    if depth > MAX_DEPTH:
        raise Malformed(f"templates are nested more than {MAX_DEPTH} deep")
    if len(metrics) > MAX_ITEMS:
        raise Malformed(f"the message has more than {MAX_ITEMS:,} metrics")
    for metric in metrics:
        name = aliases.get(metric.alias) if metric.HasField("alias") else None
        if metric.name:
            name = (prefix + metric.name.decode(errors="replace"))[: MAX_NAME + 1]
        yield name, metric, metric.timestamp or stamp
        if (
            name
            and metric.HasField("template_value")
            and not (template := metric.template_value).is_definition
        ):
            yield from _walk(template.metrics, aliases, f"{name}/", metric.timestamp or stamp, depth + 1)


def declared(metrics: list[Named], time: float) -> Birth:
    birth = Birth(time, bd_seq(metrics))
    for name, metric, _ in metrics:
        if name:
            birth.types[name] = metric.datatype
            if metric.HasField("alias") and birth.names.setdefault(metric.alias, name) != name:
                birth.names[metric.alias] = None
    return birth


def fits(metrics: list[Named], birth: Birth) -> bool:
    """Whether each metric is one that this birth declared, and of the type that it declared."""
    for name, metric, _ in metrics:
        if name is None or (metric.HasField("alias") and birth.names.get(metric.alias) != name):
            return False
        if datatype := birth.types.get(name):
            possible = _FIELDS.get(metric.WhichOneof("value"), (datatype,))
            if datatype not in possible or metric.datatype not in (0, datatype):
                return False
    return True


def bd_seq(metrics: list[Named]) -> int | None:
    return next(
        (metric.long_value or metric.int_value for name, metric, _ in metrics if name == "bdSeq"), None
    )


def is_wanted(name: str, topic: Topic) -> bool:
    """A node's housekeeping would make a machine of it, so it counts only where the settings name it."""
    housekeeping = name == "bdSeq" or name.startswith(_HOUSEKEEPING)
    return not housekeeping or name in (topic.meter, *topic.attributes, *topic.signals.values())


def is_number(datatype: int) -> bool:
    return datatype <= _LAST_NUMBER


def by_time(
    metrics: list[Named], birth: Birth | None, topic: Topic, sent: int, is_birth: bool
) -> tuple[dict[int, dict[str, object]], list[str]]:
    """The values by timestamp and name, and why any were left out."""
    moments: dict[int, dict[str, object]] = {}
    problems = set()
    for name, metric, stamp in metrics:
        if name is None:
            problems.add(_AMBIGUOUS if birth and birth.names else _UNBORN)
        elif metric.is_historical and (not stamp or topic.receipt_time):
            problems.add("a historical value cannot be placed without its own timestamp")
        elif is_wanted(name, topic):
            if not stamp or (is_birth and sent and not metric.is_historical):
                stamp = sent  # a birth's values hold now, whenever they last changed
            try:
                value = _value(metric, metric.datatype or (birth.types.get(name, 0) if birth else 0))
            except Malformed as error:
                problems.add(str(error))
                continue
            if value is not None:
                moments.setdefault(stamp, {})[name] = value
    return moments, sorted(problems)


def _value(metric: Any, datatype: int) -> object:
    """None if it carries nothing that could be a signal or an attribute."""
    kind = metric.WhichOneof("value")
    if not (is_number(datatype) or datatype in _TEXT) or kind == "template_value":
        return None
    if metric.is_null or not _is_good(metric):
        return BAD if is_number(datatype) else None
    if kind == "string_value":
        return metric.string_value.decode(errors="replace")
    value: Any = None if kind is None else getattr(metric, kind)
    if kind in ("int_value", "long_value"):
        if not datatype and value >= 128:
            raise Malformed("an integer has no data type and no birth, so its sign is unknown")
        if bits := SIGNED_BITS.get(datatype):  # encoders fill the unused high bits differently
            bits = min(bits, 32) if kind == "int_value" else bits
            value = (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
    return value


def _is_good(metric: Any) -> bool:
    if metric.HasField("properties"):
        for key, quality in zip(metric.properties.keys, metric.properties.values, strict=False):
            if key.lower() == b"quality" and quality.WhichOneof("value") in ("int_value", "long_value"):
                return bool(192 <= (quality.int_value or quality.long_value) <= 255)
    return True

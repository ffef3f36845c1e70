"""OPC UA PubSub in its JSON encoding (Part 14), with or without either header, and OPC Publisher's samples."""

from functools import partial
from math import nan
from typing import Any

from wearline.core.events import BAD
from wearline.formats.fields import each, flatten
from wearline.formats.items import parse_json, to_list, to_name, to_object, to_value
from wearline.formats.mapping import Mapper, Piece
from wearline.formats.recent import Recent
from wearline.formats.rounds import Fragment

_DATA = (None, "ua-data", "ua-keyframe", "ua-deltaframe", "ua-keepalive")
_HEADERS = {"Payload", "MessageType", "DataSetWriterId", "DataSetWriterName", "MetaDataVersion"}
_WRAPPERS = {"Value", "Status", "StatusCode", "SourceTimestamp", "ServerTimestamp", "UaType"}
_DATA_VALUE = _WRAPPERS | {"SourcePicoseconds", "ServerPicoseconds", "Dimensions"}
_VARIANT = {
    "Type",
    "Body",
    "Dimensions",
    "TypeId",
    "Encoding",
}  # in the reversible form, or an ExtensionObject
_SUBNORMAL = 0x4095  # Uncertain_SubNormal, in a status code's upper half
_MAX_MACHINES = 1000  # that one writer's keep-alive speaks for
_STATUS_CODE = 19  # the built-in type

Record = dict[str, Any]


class OpcUa:
    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper
        # For messages that only say that nothing has changed: each writer's machines and newest source time.
        self._machines, self._newest = Recent[int, frozenset[str]](), Recent[int, float]()
        self._alive: set[int] = set()  # the writers that have said so in this message

    def decode(self, topic: str, captured: dict[str, str], payload: bytes) -> list[Piece]:
        messages: list[tuple[Record, object]] = []
        self._alive.clear()
        for one in to_list(parse_json(payload)):
            if not isinstance(one, dict) or "Messages" not in one:
                messages.append(({}, one))
            elif one.get("MessageType") in _DATA:
                messages += [(one, message) for message in to_list(one["Messages"])]
        return each(to_list(messages), partial(self._data_set, topic, captured))

    def _data_set(self, topic: str, captured: dict[str, str], entry: tuple[Record, object]) -> list[Piece]:
        mapper, network, header = self._mapper, entry[0], to_object(entry[1], "a DataSetMessage")
        if "NodeId" in header and "Value" in header:
            header = _from_sample(header)
        elif _HEADERS.isdisjoint(header):
            header = {"Payload": header}
        if (kind := header.get("MessageType")) not in _DATA:
            return []
        values, newest = self._fields(
            to_object(header.get("Payload") or {}, "`Payload`"), header.get("Status")
        )
        sent = mapper.time(header.get("Timestamp"))
        ids = (header.get("DataSetWriterId"), header.get("DataSetWriterName"), network.get("PublisherId"))
        writer = hash((topic, *(x for x in ids if isinstance(x, str | int))))
        if _severity(header.get("Status")) >= 2:
            values, newest = dict.fromkeys(values, BAD), nan
        elif not values:
            return self._unchanged(writer, sent)

        source = mapper.source(topic, captured, header, network, values)
        values.pop(mapper.topic.machine or "machine", None)
        pieces = mapper.read(source, sent if newest != newest else newest, values, kind == "ua-deltaframe")
        named = frozenset(piece.machine for piece in pieces if isinstance(piece, Fragment))
        if not named <= (known := self._machines.get(writer, frozenset())) and len(known) < _MAX_MACHINES:
            self._machines.put(writer, known | named, len(named))
        elif kind != "ua-deltaframe" and sent > newest == self._newest.get(writer):
            pieces += self._unchanged(writer, sent)
        self._newest.put(writer, newest)
        return pieces

    def _unchanged(self, writer: int, time: float) -> list[Piece]:
        machines = [] if writer in self._alive else sorted(self._machines.get(writer, ()))
        self._alive.add(writer)
        return [piece for name in machines for piece in self._mapper.fragment(name, time, {}, steady=True)]

    def _fields(self, payload: Record, status: object) -> tuple[Record, float]:
        """The values, and their newest source time. An older one says when a value last changed."""
        values, raw, times = {}, {}, []
        for name, field in payload.items():
            if _is_data_value(field):
                times.append(self._mapper.time(field.get("SourceTimestamp", field.get("ServerTimestamp"))))
                is_bad = _severity(field.get("Status", field.get("StatusCode")))
                values[name] = BAD if is_bad else _content(field.get("Value"))
            else:
                raw[name] = _content(field)
        newest = max((time for time in times if time == time), default=nan)
        return flatten(values | _judged(flatten(raw), status)), newest


def _from_sample(sample: Record) -> Record:
    """In its samples mode, Microsoft's OPC Publisher sends each change of a node as a record of its own."""
    name, value = to_name(sample.get("DisplayName") or sample["NodeId"], "DisplayName"), sample["Value"]
    return sample | {"MessageType": "ua-deltaframe", "Payload": {name: value}}


def _is_data_value(field: object) -> bool:
    """A structure may have a member called Value or Status too, but then it has other numbers beside it."""
    if not isinstance(field, dict) or _WRAPPERS.isdisjoint(field):
        return False
    return all(key in _DATA_VALUE or isinstance(member, str) for key, member in field.items())


def _content(field: Any) -> Any:
    while isinstance(field, dict) and "Body" in field and field.keys() <= _VARIANT:
        field = BAD if field.get("Type") in (_STATUS_CODE, "StatusCode") else field["Body"]
    if isinstance(field, dict) and field and field.keys() <= {"Code", "Symbol"}:
        return BAD  # a status sent in place of the value
    return field


def _judged(raw: Record, status: object) -> Record:
    """Raw fields have no status of their own, so the header tells the worst (Part 14, section 6.2.4.2).

    Under Uncertain_SubNormal, those that have failed hold their type's default, so any 0 may be one.
    """
    if not _severity(status):
        return raw
    if _is_subnormal(status):
        return {name: value if to_value(value) != 0 else BAD for name, value in raw.items()}
    return dict.fromkeys(raw, BAD)


def _is_subnormal(status: object) -> bool:
    if isinstance(status, dict):
        status = status.get("Code", status.get("Symbol"))
    if isinstance(status, str):
        return status.lower().replace("_", "") == "uncertainsubnormal"
    return isinstance(status, int) and status >> 16 == _SUBNORMAL


def _severity(status: object) -> int:
    """0 for good, 1 for uncertain, 2 or more for bad."""
    if isinstance(status, dict):
        status = status.get("Code", status.get("Symbol"))
    if isinstance(status, str):
        return 0 if status.lower().startswith("good") else 1 if status.lower().startswith("uncertain") else 2
    if isinstance(status, int):
        return (status >> 30) & 3
    return 0 if status is None else 2

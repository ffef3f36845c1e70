"""OPC UA PubSub in its JSON encoding (Part 14), with or without either header."""

from functools import partial
from math import nan
from typing import Any

from wearline.core.events import BAD
from wearline.formats.fields import each, flatten
from wearline.formats.items import MAX_SIGNALS, Malformed, parse_json, to_list, to_object
from wearline.formats.mapping import Mapper, Piece
from wearline.formats.recent import Recent
from wearline.formats.rounds import Fragment

_DATA = (None, "ua-data", "ua-keyframe", "ua-deltaframe", "ua-keepalive")
_HEADERS = {"Payload", "MessageType", "DataSetWriterId", "DataSetWriterName", "MetaDataVersion"}
_WRAPPERS = {"Value", "Status", "StatusCode", "SourceTimestamp", "ServerTimestamp", "UaType"}
_STATUS_CODE = 19  # the built-in type

Record = dict[str, Any]


class OpcUa:
    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper
        # Each writer's newest time and its machines, for messages that only say that nothing has changed.
        self._writers = Recent[int, tuple[float, frozenset[str]]](10_000)

    def decode(self, topic: str, captured: dict[str, str], payload: bytes) -> list[Piece]:
        if not payload:
            return []
        messages: list[tuple[Record, object]] = []
        for one in to_list(parse_json(payload)):
            if not isinstance(one, dict) or "Messages" not in one:
                messages.append(({}, one))
            elif one.get("MessageType") in _DATA:
                messages += [(one, message) for message in to_list(one["Messages"])]
        return each(to_list(messages), partial(self._data_set, topic, captured))

    def _data_set(self, topic: str, captured: dict[str, str], entry: tuple[Record, object]) -> list[Piece]:
        mapper, network, header = self._mapper, entry[0], to_object(entry[1], "a DataSetMessage")
        if _HEADERS.isdisjoint(header):
            header = {"Payload": header}
        if (kind := header.get("MessageType")) not in _DATA:
            return []
        values, newest = self._fields(to_object(header.get("Payload") or {}, "`Payload`"))
        sent = mapper.time(header.get("Timestamp"))
        ids = (header.get("DataSetWriterId"), header.get("DataSetWriterName"), network.get("PublisherId"))
        writer = hash((topic, *(x for x in ids if isinstance(x, str | int))))
        before, machines = self._writers.get(writer, (nan, frozenset()))
        if _severity(header.get("Status")) >= 2:
            values, newest = dict.fromkeys(values, BAD), nan
        elif not values:
            return self._unchanged(machines, sent)

        source = mapper.source(topic, captured, header, network, values)
        values.pop(mapper.topic.machine or "machine", None)
        pieces = mapper.read(source, sent if newest != newest else newest, values, kind == "ua-deltaframe")
        named = {piece.machine for piece in pieces if isinstance(piece, Fragment)}
        if kind != "ua-deltaframe" and newest == before and named <= machines and sent > newest:
            pieces += self._unchanged(named, sent)
        self._writers.put(writer, (newest, machines | named if len(machines) < 100 else machines))
        return pieces

    def _unchanged(self, machines: set[str] | frozenset[str], time: float) -> list[Piece]:
        return [piece for name in sorted(machines) for piece in self._mapper.fragment(name, time, {}, True)]

    def _fields(self, payload: Record) -> tuple[Record, float]:
        """The values, and their newest source time. An older one says when a value last changed."""
        if len(payload) > MAX_SIGNALS:
            raise Malformed(f"a data set has more than {MAX_SIGNALS} fields")
        values, times = {}, []
        for name, field in payload.items():
            if isinstance(field, dict) and not _WRAPPERS.isdisjoint(field):
                times.append(self._mapper.time(field.get("SourceTimestamp", field.get("ServerTimestamp"))))
                field = BAD if _severity(field.get("Status", field.get("StatusCode"))) else field.get("Value")
            if isinstance(field, dict) and "Body" in field:  # a Variant in the reversible form
                field = BAD if field.get("Type") == _STATUS_CODE else field["Body"]
            if isinstance(field, dict) and field and field.keys() <= {"Code", "Symbol"}:
                field = BAD  # a status sent in place of the value
            values[name] = field
        return flatten(values), max((time for time in times if time == time), default=nan)


def _severity(status: object) -> int:
    """0 for good, 1 for uncertain, 2 or more for bad."""
    if isinstance(status, dict):
        status = status.get("Code", status.get("Symbol"))
    if isinstance(status, str):
        return 0 if status.lower().startswith("good") else 1 if status.lower().startswith("uncertain") else 2
    if isinstance(status, int):
        return (status >> 30) & 3
    return 0 if status is None else 2

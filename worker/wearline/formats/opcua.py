"""OPC UA PubSub in its JSON encoding (Part 14), with or without either header."""

from functools import partial
from math import nan
from typing import Any

from wearline.core.events import BAD
from wearline.formats.fields import each, flatten
from wearline.formats.items import parse_json, to_list, to_object
from wearline.formats.mapping import Mapper, Piece
from wearline.formats.recent import Recent
from wearline.formats.rounds import Fragment

_DATA = (None, "ua-data", "ua-keyframe", "ua-deltaframe", "ua-keepalive")
_HEADERS = {"Payload", "MessageType", "DataSetWriterId", "DataSetWriterName", "MetaDataVersion"}
_WRAPPERS = {"Value", "Status", "StatusCode", "SourceTimestamp", "ServerTimestamp", "UaType"}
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
        if _HEADERS.isdisjoint(header):
            header = {"Payload": header}
        if (kind := header.get("MessageType")) not in _DATA:
            return []
        values, newest = self._fields(to_object(header.get("Payload") or {}, "`Payload`"))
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

    def _fields(self, payload: Record) -> tuple[Record, float]:
        """The values, and their newest source time. An older one says when a value last changed."""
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

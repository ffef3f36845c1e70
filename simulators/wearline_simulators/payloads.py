"""Readings as a plant would send them, in each payload format, with the settings that read them back."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from math import isfinite, isnan, nan
from time import time as now
from typing import Any

import msgspec

from wearline.core.events import Event, Reading
from wearline.formats import wearline
from wearline.formats.settings import FORMATS as FORMATS
from wearline.formats.settings import INPUT, Topic
from wearline.formats.sparkplug_schema import BOOLEAN, DOUBLE, INT32, REBIRTH, UINT64, Payload
from wearline.mqtt.topics import topic_level

Messages = list[tuple[str, bytes]]

_TOPICS = {
    "value": Topic(topic="plant/{machine}/{signal}", format="value"),
    "json": Topic(topic="plant/json", format="json", machine="asset.id", values="data", meter="hours"),
    "telegraf": Topic(topic="telegraf/#", format="telegraf", machine="asset"),
    "thingsboard": Topic(topic="v1/gateway/#", format="thingsboard"),
    "opcua": Topic(topic="opcua/json/data/#", format="opcua", machine="DataSetWriterName"),
    "sparkplug": Topic(topic="spBv1.0/plant/+/gateway/{machine}", format="sparkplug"),
}
_BAD_SENSOR_FAILURE = 0x808C0000


def topics(format: str) -> tuple[Topic, ...]:
    return (_TOPICS[format],) if format in _TOPICS else ()


def settings_text(format: str) -> str:
    """The same as TOML."""
    tables = [msgspec.to_builtins(topic) for topic in topics(format)]
    return "".join("[[mqtt.topics]]\n" + "".join(f'{k} = "{v}"\n' for k, v in t.items()) for t in tables)


class Encoder:
    """Keep one for a whole run, and publish its messages in order. Events go in Wearline's own payload."""

    def __init__(self, format: str) -> None:
        self._format = format
        encoders: dict[str, Callable[[Reading], Messages]] = {
            "wearline": _own,
            "value": _OneValueATopic(),
            "json": _json,
            "telegraf": _telegraf,
            "thingsboard": _thingsboard,
            "opcua": _opcua,
            "sparkplug": _SparkplugNode(),
        }
        self._reading = encoders[format]

    def encode(self, items: Sequence[Reading | Event]) -> Messages:
        messages: Messages = []
        for item in items:
            if isinstance(item, Reading):
                messages += self._reading(item)
            elif self._format == "value" and not isnan(item.meter) and item.kind != "installed":
                messages += _own(
                    replace(item, time=nan)
                )  # the readings will have the worker's time, not ours
            else:
                messages += _own(item)
        return messages


def _own(item: Reading | Event) -> Messages:
    return [(f"{INPUT}/{topic_level(item.machine)}", wearline.encode([item]))]


def _numbers(reading: Reading) -> dict[str, float]:
    """What was sent, with the meter as one more value."""
    return {name: x for name, x in (*reading.values.items(), ("meter", reading.meter)) if not isnan(x)}


def _for_json(values: dict[str, float]) -> dict[str, float | str]:
    return {name: x if isfinite(x) else "NaN" for name, x in values.items()}


def _seconds(reading: Reading) -> float:
    return now() if isnan(reading.time) else reading.time


def _iso(reading: Reading) -> str:
    return datetime.fromtimestamp(_seconds(reading), UTC).strftime("%Y-%m-%dT%H:%M:%S.%f0Z")


def _message(topic: str, document: object) -> Messages:
    return [(topic, json.dumps(document).encode())]


class _OneValueATopic:
    """Polls every signal that a machine has ever had, and says `null` for one that gave nothing."""

    def __init__(self) -> None:
        self._signals: dict[str, dict[str, None]] = {}

    def __call__(self, reading: Reading) -> Messages:
        values, prefix = _numbers(reading), f"plant/{topic_level(reading.machine)}/"
        signals = self._signals.setdefault(reading.machine, {})
        signals |= dict.fromkeys((*reading.values, *values))
        return [(prefix + topic_level(name), str(values.get(name, "null")).encode()) for name in signals]


def _json(reading: Reading) -> Messages:
    data = _for_json(_numbers(reading))
    hours = data.pop("meter", None)
    document = {"asset": {"id": reading.machine}, "timestamp": _iso(reading), "hours": hours, "data": data}
    return _message("plant/json", document)


def _telegraf(reading: Reading) -> Messages:
    """A metric for each value, as Telegraf's OPC UA input writes them."""
    common = {"name": "pump", "tags": {"asset": reading.machine}, "timestamp": round(_seconds(reading) * 1e3)}
    metrics = [common | {"fields": {name: x}} for name, x in _for_json(_numbers(reading)).items()]
    return _message("telegraf/gateway/pump", {"metrics": metrics})


def _thingsboard(reading: Reading) -> Messages:
    record = {"ts": round(_seconds(reading) * 1e3), "values": _for_json(_numbers(reading))}
    return _message("v1/gateway/telemetry", {reading.machine: [record]})


def _opcua(reading: Reading) -> Messages:
    moment = _iso(reading)
    fields = {
        name: {"SourceTimestamp": moment} | ({"Value": x} if isfinite(x) else {"Status": _BAD_SENSOR_FAILURE})
        for name, x in _numbers(reading).items()
    }
    data_set = {"DataSetWriterName": reading.machine, "Timestamp": moment, "Payload": fields}
    network = {"MessageType": "ua-data", "PublisherId": "gateway", "Messages": [data_set]}
    return _message("opcua/json/data/gateway", network)


class _SparkplugNode:
    """One edge node with a device for each machine. It reports only what has changed, by alias."""

    def __init__(self) -> None:
        self._seq, self._born = 0, False
        self._aliases: dict[tuple[str, str], int] = {}
        self._last: dict[str, dict[str, float | None]] = {}

    def __call__(self, reading: Reading) -> Messages:
        machine, stamp = reading.machine, round(_seconds(reading) * 1e3)
        messages = [] if self._born else [self._node_birth(stamp)]
        last = self._last.get(machine, {})
        values = dict.fromkeys((*last, *reading.values)) | _numbers(reading)  # silence would mean unchanged
        self._last[machine], is_birth = values, values.keys() != last.keys()
        payload = Payload(timestamp=stamp)
        changed = [name for name, value in values.items() if is_birth or value != last[name]]
        for name in changed or list(values)[:1]:
            alias = self._aliases.setdefault((machine, name), len(self._aliases))
            metric = payload.metrics.add(alias=alias, timestamp=stamp)
            if is_birth:
                metric.name, metric.datatype = name.encode(), DOUBLE
            _set_value(metric, values[name])
        topic = f"spBv1.0/plant/{'DBIRTH' if is_birth else 'DDATA'}/gateway/{topic_level(machine)}"
        return [*messages, (topic, self._numbered(payload))]

    def _node_birth(self, stamp: int) -> tuple[str, bytes]:
        self._born, payload = True, Payload(timestamp=stamp)
        payload.metrics.add(name=b"bdSeq", datatype=UINT64, long_value=0)
        payload.metrics.add(name=REBIRTH, datatype=BOOLEAN, boolean_value=False)
        return "spBv1.0/plant/NBIRTH/gateway", self._numbered(payload)

    def _numbered(self, payload: Any) -> bytes:
        payload.seq, self._seq = self._seq, (self._seq + 1) % 256
        return bytes(payload.SerializeToString())


def _set_value(metric: Any, value: float | None) -> None:
    if value is None:
        metric.is_null = True
    elif isfinite(value):
        metric.double_value = value
    else:
        metric.double_value = 0
        metric.properties.keys.append(b"Quality")
        metric.properties.values.add(type=INT32, int_value=0)

"""Writes pysparkplug.json: a session encoded by pysparkplug (Apache-2.0), which needs an older paho than ours.

uv run --no-project --with pysparkplug==0.6.1 python tests/formats/capture_pysparkplug.py
"""

import json
from pathlib import Path

import pysparkplug as spb
from pysparkplug import DataType, Metric
from pysparkplug._protobuf import Payload  # compiled from Eclipse Tahu's schema

T0 = 1767225600000
VALUES = {
    "int8": (DataType.INT8, -128, -5),
    "int16": (DataType.INT16, -32768, -5),
    "int32": (DataType.INT32, -(2**31), -5),
    "int64": (DataType.INT64, -(2**40), -5),
    "uint8": (DataType.UINT8, 255, 5),
    "uint16": (DataType.UINT16, 65531, 5),
    "uint32": (DataType.UINT32, 4294967291, 5),
    "uint64": (DataType.UINT64, 2**63, 5),
    "float": (DataType.FLOAT, -2.5, 0.0),
    "double": (DataType.DOUBLE, 0.1, 1e300),
    "boolean": (DataType.BOOLEAN, True, False),
}


def template():
    """pysparkplug has no classes for templates and properties."""
    payload = Payload(timestamp=T0 + 4000, seq=4)
    instance = payload.metrics.add(name="Motor", datatype=19).template_value
    instance.template_ref, instance.is_definition = "MotorType", False
    instance.metrics.add(name="Amps", datatype=9, float_value=7.5)
    stale = instance.metrics.add(name="Temp", datatype=9, float_value=40)
    stale.properties.keys.extend(["engUnit", "Quality"])
    stale.properties.values.add(type=12, string_value="C")
    stale.properties.values.add(type=3, int_value=500)
    return payload.SerializeToString()


def session():
    bd_seq, rows = Metric(T0, "bdSeq", DataType.INT64, value=7), list(enumerate(VALUES.items()))
    born = [Metric(T0, name, kind, value=first, alias=n) for n, (name, (kind, first, _)) in rows]
    born += [
        Metric(T0, "text", DataType.STRING, value="auto"),
        Metric(T0, "wave", DataType.FLOAT_ARRAY, value=(1.0,)),
    ]
    changed = [Metric(T0 + 2000, None, kind, value=second, alias=n) for n, (_, (kind, _, second)) in rows]
    null = Metric(T0 + 3000, None, DataType.INT8, alias=0, is_null=True)
    yield "NBIRTH/edge", spb.NBirth(T0, 0, (bd_seq,)).encode(), []
    yield "DBIRTH/edge/P1", spb.DBirth(T0, 1, tuple(born)).encode(), [{k: v[1] for k, v in VALUES.items()}]
    yield (
        "DDATA/edge/P1",
        spb.DData(T0 + 2000, 2, tuple(changed)).encode(),
        [{k: v[2] for k, v in VALUES.items()}],
    )
    yield "DDATA/edge/P1", spb.DData(T0 + 3000, 3, (null,)).encode(), [{"int8": "bad"}]
    yield "DDATA/edge/P1", template(), [{"Motor/Amps": 7.5, "Motor/Temp": "bad"}]
    yield "NDEATH/edge", spb.NDeath(None, bd_seq).encode(), []


if __name__ == "__main__":
    lines = [json.dumps([f"spBv1.0/plant/{topic}", body.hex(), means]) for topic, body, means in session()]
    Path(__file__).with_name("pysparkplug.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")

"""Readings in Wearline's payload that need no repair, checked and decoded in one pass of msgspec."""

import struct
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from math import nan
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import astuple

from wearline.core.events import MAX_NAME, Reading, Row
from wearline.formats.items import MAX_ITEMS, MAX_SIGNALS, Receipt

_TIME = Annotated[float, Meta(ge=0, lt=1e14)] | Annotated[datetime, Meta(tz=True)]


def _decoder(values: object) -> Callable[[bytes], Any]:
    fields: list[Any] = [
        ("machine", Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]),
        ("values", values),
        ("time", _TIME, nan),
        ("meter", Annotated[float, Meta(ge=0, lt=1e15)], nan),
        ("steady", bool, False),
        ("event", None, None),
        ("attributes", None, None),
    ]
    one: Any = msgspec.defstruct("Tidy", fields, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(one | Annotated[list[one], Meta(max_length=MAX_ITEMS)]).decode


_ANY_SIGNALS = _decoder(Annotated[dict[str, float], Meta(max_length=MAX_SIGNALS)])


@lru_cache(maxsize=4)
def _attempts(signals: tuple[str, ...]) -> list[tuple[Callable[[bytes], Any], Callable[..., bytes] | None]]:
    """Decoders to try. One that knows the signals builds no dictionary, which is half the cost."""
    if not 0 < len(signals) <= MAX_SIGNALS or any(msgspec.json.encode(name).count(b"\\") for name in signals):
        return [(_ANY_SIGNALS, None)]
    names = {f"signal{place}": name for place, name in enumerate(signals)}
    fields = [(field, float, nan) for field in names]
    known = msgspec.defstruct("Values", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return [(_decoder(known), struct.Struct(f"{len(signals)}d").pack), (_ANY_SIGNALS, None)]


def decode_tidy(payload: bytes, receipt: Receipt) -> list[Reading] | None:
    """None unless the whole payload is tidy."""
    signals = receipt.signals
    for decode, pack in _attempts(signals):
        try:
            found = decode(payload)
        except (ValueError, RecursionError):
            continue
        readings: list[Reading] = []
        for one in found if type(found) is list else (found,):
            machine, time, meter = one.machine, one.time, one.meter
            if not machine.isprintable():
                return None
            if type(time) is not float:
                time = time.timestamp()
            elif time >= 1e11:
                time /= 1e3
            elif time != time and meter != meter:
                time = receipt.stamp()
            readings.append(
                Row(machine, time, meter, one.steady, signals, pack(*astuple(one.values)))
                if pack
                else Reading(machine, time, meter, one.values, one.steady)
            )
        return readings
    return None

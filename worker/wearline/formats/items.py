"""What every decoder shares: its result, and how names, numbers and times are read."""

import json
import time
from dataclasses import dataclass
from datetime import datetime
from math import isfinite, nan
from typing import Any

from wearline.core.events import BAD, Event, Reading, name_problem

MAX_SIGNALS = 2000
MAX_ATTRIBUTES = 200
MAX_TEXT = 1024


class Malformed(Exception):
    """Raised for a whole message, or returned in place of one bad item among good ones."""


Item = Reading | Event | Malformed


@dataclass(slots=True)
class Receipt:
    """Stamps readings that have no time. Stamps only rise, or a reading would look like a replay."""

    now: float = 0.0
    retained: bool = False  # the broker kept this message from some earlier time

    def begin(self) -> None:
        self.now = max(self.now, time.time())

    def stamp(self) -> float:
        if self.retained:
            raise Malformed("a retained reading needs a time or meter, because its age is unknown")
        self.now += 1e-6
        return self.now


def parse_json(payload: bytes) -> Any:
    """JSON as devices write it: with NaN, numbers too large for a float, or trailing NULs."""
    try:
        return json.loads(payload.rstrip(b"\0").decode("utf-8-sig"))
    except RecursionError:
        raise Malformed("the JSON is nested too deeply") from None
    except ValueError as error:
        raise Malformed(f"not JSON: {error}") from None


def to_name(value: object, what: str = "machine") -> str:
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str):
        raise Malformed(f"`{what}` is missing" if value is None else f"`{what}` must be text")
    if problem := name_problem(value):
        raise Malformed(f"`{what}` {problem}")
    return value


def to_value(value: object) -> float:
    """A signal's value: NaN for null, BAD for anything that is not a finite number."""
    if value is None:
        return nan
    if isinstance(value, str):
        value = value.strip(" \t\r\n\0").lower()
        value = {"true": 1, "false": 0}.get(value, value)
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return BAD
    return number if isfinite(number) else BAD


def to_meter(value: object) -> float:
    meter = to_value(value)
    if isinstance(value, bool) or meter < 0 or meter >= 1e15:
        raise Malformed("`meter` must be a number, 0 or more")
    return meter


def to_time(value: object) -> float:
    """Unix seconds from RFC 3339, or from a Unix number in seconds, milli-, micro- or nanoseconds."""
    number = to_value(value)
    if isinstance(value, str) and number == BAD:
        try:
            moment = datetime.fromisoformat(value.strip().upper())
        except ValueError:
            raise Malformed(f"the time {value[:40]!r} is neither RFC 3339 nor a Unix number") from None
        if moment.tzinfo is None:
            raise Malformed(f"the time {value[:40]!r} has no zone: end it in Z or an offset")
        return moment.timestamp()
    if isinstance(value, bool) or abs(number) >= 1e20:
        raise Malformed("the time is neither RFC 3339 nor a Unix number")
    size = abs(number)  # 1e11 seconds is the year 5138, and 1e11 milliseconds 1973
    return number / (1e9 if size >= 1e17 else 1e6 if size >= 1e14 else 1e3 if size >= 1e11 else 1)

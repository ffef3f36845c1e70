"""What every decoder shares: its result, and how names, numbers and times are read."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from math import isfinite, nan
from typing import Any

from wearline.core.events import BAD, MAX_ATTRIBUTES, Event, Reading, name_problem

MAX_SIGNALS = 2000
MAX_TEXT = 1024
MAX_ITEMS = 100_000  # records in one message
MAX_EVENTS = 10_000  # in one message: each costs far more than a reading
MAX_DEPTH = 32


class Malformed(Exception):
    """Raised for a whole message, or returned in place of one bad item among good ones."""

    def __init__(self, reason: str, machine: str | None = None, item: bytes | None = None) -> None:
        super().__init__(reason)
        self.machine, self.item = machine, item  # whose it was, and its own part of the payload, if known


class NoZone(Malformed):
    pass


Item = Reading | Event | Malformed


@dataclass(slots=True)
class Receipt:
    """Stamps readings that have no time. Stamps only rise, or a reading would look like a replay."""

    now: float = 0.0
    signals: tuple[str, ...] = ()  # those that readings are expected to have, if known
    retained: bool = False  # the broker kept this message from some earlier time
    asked: list[tuple[str, Event]] = field(default_factory=list)  # events whose sender waits, by its token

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


def to_list(document: Any) -> list[Any]:
    """One record or an array of them, as a list."""
    if not isinstance(document, list):
        return [document]
    if len(document) > MAX_ITEMS:
        raise Malformed(f"the message has more than {MAX_ITEMS:,} items")
    return document


def check_events(items: Sequence[object]) -> None:
    if len(items) > MAX_EVENTS and sum(type(item) is Event for item in items) > MAX_EVENTS:
        raise Malformed(f"the message has more than {MAX_EVENTS:,} events")


def to_object(document: object, what: str) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise Malformed(f"{what} must be a JSON object")
    return document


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
        if len(value) > MAX_TEXT:
            return BAD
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


def to_time(value: object, zone: tzinfo | None = None) -> float:
    """Unix seconds from RFC 3339, or from a Unix number in seconds, milli-, micro- or nanoseconds."""
    number = to_value(value)
    if isinstance(value, str) and number == BAD:
        try:
            moment = datetime.fromisoformat(value[:MAX_TEXT].strip().upper())
        except ValueError:
            raise Malformed(f"the time {value[:40]!r} is neither RFC 3339 nor a Unix number") from None
        if moment.tzinfo is not None:
            return moment.timestamp()
        if zone is None:
            raise NoZone(f"the time {value[:40]!r} has no zone: end it in Z or an offset")
        # An hour repeats each autumn, and a live message is from the nearer one.
        both = (moment.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        return min(both, key=lambda seconds: abs(seconds - time.time()))
    if isinstance(value, bool) or abs(number) >= 1e20:
        raise Malformed("the time is neither RFC 3339 nor a Unix number")
    size = abs(number)  # 1e11 seconds is the year 5138, and 1e11 milliseconds 1973
    return number / (1e9 if size >= 1e17 else 1e6 if size >= 1e14 else 1e3 if size >= 1e11 else 1)


def to_attributes(table: dict[str, Any]) -> dict[str, float | str]:
    if len(table) > MAX_ATTRIBUTES:
        raise Malformed(f"there are more than {MAX_ATTRIBUTES} attributes")
    attributes: dict[str, float | str] = {}
    for name, value in table.items():
        to_name(name, "an attribute's name")
        if isinstance(value, bool):
            attributes[name] = str(value).lower()
        elif isinstance(value, str) and len(value) <= MAX_TEXT:
            attributes[name] = value.encode(errors="replace").decode()
        elif isinstance(value, int | float) and isfinite(to_value(value)):
            attributes[name] = float(value)
        elif value is not None:
            raise Malformed(f"the attribute {name!r} must be a finite number or short text")
    return attributes

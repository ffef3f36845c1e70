"""Finding things in a JSON record: by path, by template, or all of them."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from wearline.core.events import MAX_NAME
from wearline.formats.items import MAX_DEPTH, MAX_ITEMS, Malformed, check_events
from wearline.formats.patterns import PLACEHOLDER

T = TypeVar("T")
R = TypeVar("R")

_LONGEST_ARRAY = 16  # a longer one is a waveform, not a list of signals
_TIMES = ("time", "timestamp", "timestamp_ms", "ts")
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,8}")
_STATUS = re.compile(r"\(0x([0-9a-f]{1,8})\)$")  # an OPC UA status, as Telegraf words it


def find(path: str, *places: Mapping[str, Any]) -> Any:
    """The value at a dotted path in the first place that has one, else None."""
    for place in places:
        value = place.get(path)
        if value is None and "." in path:
            value = place
            for step in path.removeprefix("$.").split("."):
                if isinstance(value, list):
                    value = value[int(step)] if step.isdecimal() and int(step) < len(value) else None
                else:
                    value = value.get(step) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def fill(field: str, *places: Mapping[str, Any]) -> Any:
    """A field's value, or a template such as `{line}-{unit}` filled in. None if any part is missing."""
    if "{" not in field:
        return find(field, *places)
    pieces = PLACEHOLDER.split(field)
    for place in range(1, len(pieces), 2):
        value = find(pieces[place], *places)
        if not isinstance(value, str | int):
            return None
        pieces[place] = str(value)[: MAX_NAME + 1]
    return "".join(pieces)


def flatten(record: Mapping[str, Any]) -> dict[str, Any]:
    """Every plain value by its dotted path."""
    flat: dict[str, Any] = {}
    _flatten(record.items(), "", 1, flat)
    return flat


def _flatten(pairs: Iterable[tuple[Any, Any]], prefix: str, depth: int, flat: dict[str, Any]) -> None:
    if depth > MAX_DEPTH:
        raise Malformed(f"the JSON is nested more than {MAX_DEPTH} deep")
    if len(prefix) > MAX_NAME:
        return
    for key, value in pairs:
        if isinstance(value, dict):
            _flatten(value.items(), f"{prefix}{key}.", depth + 1, flat)
        elif not isinstance(value, list):
            flat[f"{prefix}{key}"] = value
            if len(flat) > MAX_ITEMS:
                raise Malformed(f"a record has more than {MAX_ITEMS:,} values")
        elif len(value) <= _LONGEST_ARRAY:
            _flatten(enumerate(value), f"{prefix}{key}.", depth + 1, flat)


def time_key(record: Mapping[str, Any]) -> str | None:
    """The key under which a record most likely has its time."""
    return next((key for key in record if key.lower() in _TIMES), None)


def to_word(value: object) -> str:
    """A code as lower-case text, to compare with the user's."""
    if isinstance(value, float) and value.is_integer():  # some encoders write every number as 192.0
        value = int(value)
    return str(value)[:MAX_NAME].strip().lower() if isinstance(value, str | int | float) else ""


def is_good(quality: object, good: tuple[object, ...]) -> bool:
    """By the user's list, else by the usual words and OPC's 192 to 219. No quality is good quality."""
    if quality is None:
        return True
    word = to_word(quality)
    if good:
        return word in map(to_word, good)
    if status := _STATUS.search(word):
        return int(status[1], 16) < 1 << 30
    if _HEXADECIMAL.fullmatch(word):
        word = str(int(word, 16))
    return word in ("true", "ok") or word.startswith("good") or (word.isdecimal() and 192 <= int(word) <= 219)


def each(records: list[T], read: Callable[[T], list[R]]) -> list[R | Malformed]:
    """Read every record, so that a bad one costs only itself."""
    items: list[R | Malformed] = []
    for number, record in enumerate(records, 1):
        try:
            items += read(record)
        except Malformed as error:
            items.append(Malformed(f"item {number}: {error}" if len(records) > 1 else str(error)))
    check_events(items)
    return items

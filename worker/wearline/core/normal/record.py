"""What a part's record keeps of its normal behaviour, and how that passes to another model."""

from typing import Any

import numpy as np

from wearline.core.arrays import Array, Mask
from wearline.core.layout import Layout
from wearline.core.normal.reference import Reference

# One of each for every watched signal. They are float64, since a second is a ten-millionth of a season.
_SIGNAL = (
    "normal_seen",  # the smoothing spans that its values have covered
    "normal_recent",  # their exponential average, less the reference
    "normal_noise",  # the sum of that average's squared early steps
    "normal_level",  # this part's own normal, less the reference
)
_PART = (
    ("normal_warm", "<f8"),  # the usage since the machine last stood still
    ("normal_calm", "<f8"),  # in an open case, the spans since any signal was last near its limit
    ("changed", "u1"),
)


def columns(layout: Layout) -> list[Any]:
    """A layout that watches nothing has none."""
    if not layout.watched:
        return []
    return [*((name, "<f8", (len(layout.watched),)) for name in _SIGNAL), *_PART]


def learn_afresh(record: Array) -> None:
    """Close the case, and take the coming values as normal: after an inspection, or for a new part."""
    if "changed" in (record.dtype.names or ()):
        for name in (*_SIGNAL, "normal_calm", "changed"):
            record[name] = 0


def carried(old: Layout, new: Layout) -> Mask:
    """Which of a new model's watched signals keep their levels: none, unless it allows for the same conditions."""
    alike = set(old.named("condition")) == set(new.named("condition"))
    return np.array([alike and signal in old.watched for signal in new.watched], np.bool_)


def fill_in(records: Array, replayed: Array, signals: Mask) -> None:
    """Take the levels of these watched signals from a replay of the parts' lives."""
    if signals.any():
        for name in _SIGNAL:
            records[name][:, signals] = replayed[name][:, signals]
        for name, _ in _PART if signals.all() else ():
            records[name] = replayed[name]


def carry(records: Array, old: Layout, result: Array, new: Layout) -> None:
    """Keep each part's levels and its open case under a new model."""
    conditions = old.named("condition")
    if not (old.normal and new.normal and carried(old, new).any()):
        return
    for name, _ in _PART:
        result[name] = records[name]
    # Levels are kept less the reference, so they move with it. Compare the two at the part's mean conditions.
    before, after = Reference(old), Reference(new)
    first = len(old.named("sensor"))
    mean = records["averages"][:, 0, first : first + len(conditions)] + before.centre
    order = np.array([conditions.index(name) for name in new.named("condition")], np.intp)
    was, now = before.at(mean), after.at(mean[:, order])
    for column, signal in enumerate(new.watched):
        if signal in old.watched:
            source = old.watched.index(signal)
            for name in _SIGNAL:
                result[name][:, column] = records[name][:, source]
            for name in ("normal_recent", "normal_level"):
                result[name][:, column] += was[:, source] - now[:, column]
    result["normal_noise"] *= old.normal.smoothing / new.normal.smoothing  # a longer average is quieter

"""Where each event falls among the readings."""

from collections.abc import Sequence
from functools import lru_cache
from math import isnan, nan
from typing import Literal

import numpy as np

from wearline.core.age.meter import AgeRules, Meter
from wearline.core.age.placing import positions_of
from wearline.core.arrays import Floats, Indices
from wearline.core.events import Batch, Event
from wearline.files.events import Entered
from wearline.files.stream import sort_keys


def rows_by_machine(batch: Batch) -> dict[str, Indices]:
    order = np.argsort(batch.machine, kind="stable")
    return dict(zip(batch.machines, np.split(order, np.cumsum(np.bincount(batch.machine))), strict=False))


def placed(entered: Sequence[Entered], batch: Batch) -> list[tuple[int, Event]]:
    """Each event with the number of readings before it."""
    if not entered:
        return []
    keys = sort_keys(batch.machine, batch.time, batch.meter)
    own, found = rows_by_machine(batch), []
    for number, one in sorted(enumerate(entered), key=lambda pair: pair[1].event.machine):
        event = one.event
        near = int(np.searchsorted(keys, event.meter if isnan(event.time) else event.time, _side(event)))
        if event.machine in own:
            rows = own[event.machine]
            before = _readings_before(one, batch, rows, keys[rows])
            low, high = (
                rows[before - 1] + 1 if before else 0,
                rows[before] if before < len(rows) else len(batch),
            )
            near = min(max(near, int(low)), int(high))
        found.append((near, number, event))
    return [(place, event) for place, _, event in sorted(found)]


def _side(event: Event) -> Literal["left", "right"]:
    """A reading at the very moment of a renewal is the old part's last; at an installation, the first."""
    return "left" if event.kind == "installed" else "right"


@lru_cache(maxsize=1)
def _clean(times: bytes, values: bytes) -> tuple[Meter, Floats]:
    meter, rules = Meter(), AgeRules()
    readings = zip(np.frombuffer(times).tolist(), np.frombuffer(values).tolist(), strict=True)
    positions = [meter.advance(time, value, nan, nan, rules) for time, value in readings]
    return meter, np.fmax.accumulate(np.array(positions))


def _cleaned(times: Floats, values: Floats) -> tuple[Meter, Floats]:
    """A machine's meter as the engine will clean it, and each reading's position."""
    return _clean(times.tobytes(), values.tobytes())


def _readings_before(one: Entered, batch: Batch, rows: Indices, keys: Floats) -> int:
    """How many of its machine's readings come before an event."""
    event, meter, start = one.event, batch.meter[rows], 0
    if not isnan(event.time) and not np.isnan(batch.time[rows]).all():
        start, end = int(keys.searchsorted(event.time)), int(keys.searchsorted(event.time, "right"))
        if end - start < 2 or isnan(event.meter):
            return start if event.kind == "installed" else end
        meter = meter[start:end]  # dates without a time of day: the meter tells
    known = np.flatnonzero(~np.isnan(meter))
    if isnan(event.meter) or not len(known):
        has, lacks = ("time", "meter") if isnan(event.meter) else ("meter", "time")
        raise one.report.error(
            f"the event has only a {has} and the readings of {event.machine!r} only a {lacks}",
            one.row,
        )
    cleaned, positions = _cleaned(batch.time[rows[start : start + len(meter)]], meter)
    options = positions_of(event.meter, cleaned, within_reach=not cleaned.track.segments)
    if len(options) > 1:
        raise one.report.error(
            f"the meter of {event.machine!r} starts again, so the event needs a time", one.row
        )
    after = int(
        np.searchsorted(
            positions[known], options[0] if options else event.meter + cleaned.offset, _side(event)
        )
    )
    if event.kind == "installed" and after == 0:
        return start
    return start + (int(known[after]) if after < len(known) else len(meter))

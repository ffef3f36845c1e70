"""Batches as one history, and as the items that messages carry."""

from collections.abc import Iterable

import numpy as np

from wearline.core.events import Batch, Event, Reading


def join(steps: Iterable[Batch]) -> Batch:
    """The steps of one fleet as one batch."""
    batches = list(steps)
    starts = np.cumsum([0, *map(len, batches)]).tolist()
    machine, time, meter, values, steady = (
        np.concatenate([getattr(batch, name) for batch in batches])
        for name in ("machine", "time", "meter", "values", "steady")
    )
    events = [(start + place, e) for start, b in zip(starts, batches, strict=False) for place, e in b.events]
    return Batch(batches[0].machines, machine, time, meter, batches[0].signals, values, steady, events)


def items(batch: Batch) -> list[Reading | Event]:
    """The inverse of `Batch.of`. Values that were not sent are left out."""
    exact = batch.values.astype(np.float64)
    short = exact.round(4)  # 2.1 rather than 2.0999999046325684, where both are the same float32
    rows = np.where(short.astype(np.float32) == batch.values, short, exact).tolist()
    tables = [dict(zip(batch.signals, row, strict=True)) for row in rows]
    for row, column in np.argwhere(np.isnan(exact)).tolist():
        del tables[row][batch.signals[column]]
    names = [batch.machines[code] for code in batch.machine.tolist()]
    readings = list(
        map(Reading, names, batch.time.tolist(), batch.meter.tolist(), tables, batch.steady.tolist())
    )
    merged: list[Reading | Event] = []
    done = 0
    for place, event in batch.events:
        merged += [*readings[done:place], event]
        done = place
    return merged + readings[done:]

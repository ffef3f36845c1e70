"""A history in the order that the engine is fastest in: many machines side by side, taking turns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wearline.core.arrays import Indices
from wearline.core.events import Batch

_MACHINES = 16, 256  # at once, at least and at most
_READINGS = 1_000_000  # at once, since they are copied


def side_by_side(history: Batch, rows: Indices) -> Iterator[tuple[Indices, Batch]]:
    """These readings and their machines' events as batches, each with its readings' places in the history."""
    rows = rows[np.argsort(history.machine[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(history.machine[rows], prepend=-1))
    together = int(np.clip(_READINGS * len(starts) // len(rows), *_MACHINES))
    for group in np.split(rows, starts[together::together]):
        yield _in_turns(history, group)


def _in_turns(history: Batch, rows: Indices) -> tuple[Indices, Batch]:
    codes, starts, counts = np.unique(history.machine[rows], return_index=True, return_counts=True)
    order = np.argsort(np.arange(len(rows)) - starts.repeat(counts), kind="stable")
    place = np.argsort(order)
    spans = {
        history.machines[code]: slice(s, s + n) for code, s, n in zip(codes, starts, counts, strict=True)
    }
    events = []
    for old, event in history.events:
        if span := spans.get(event.machine):
            before = int(np.searchsorted(rows[span], old))
            events.append((int(place[span][before - 1]) + 1 if before else 0, event))
    rows = rows[order]
    columns = {
        name: getattr(history, name)[rows] for name in ("machine", "time", "meter", "values", "steady")
    }
    return rows, replace(history, **columns, events=sorted(events, key=lambda pair: pair[0]))

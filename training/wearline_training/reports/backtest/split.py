"""A history cut at a date: what a model may learn from, and the lives that test it."""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan

import numpy as np

from wearline.core.errors import WearlineError
from wearline.core.events import Batch, Event
from wearline.core.forecast.figures import rfc3339
from wearline.files.history import History
from wearline.history.lives import Life


def check_split(batch: Batch, split: float) -> None:
    if not len(batch) or np.isnan(batch.time).any():
        raise WearlineError("`split=` is a date, so every reading needs a time")
    if not batch.time.min() < split <= batch.time.max():
        first, last = ((rfc3339(float(time)) or "")[:10] for time in (batch.time.min(), batch.time.max()))
        raise WearlineError(f"`split=` must lie within the readings, which run from {first} to {last}")


def before(history: History, split: float) -> History:
    """The history as it stood on that date."""
    batch = history.batch
    kept = batch.time < split
    reached = np.full(len(batch.machines), -np.inf)
    np.fmax.at(reached, batch.machine[kept], batch.meter[kept])
    meters, places = dict(zip(batch.machines, reached, strict=True)), np.r_[0, kept.cumsum()]
    read_later = {batch.machines[code] for code in np.unique(batch.machine[~kept])}

    def had_happened(event: Event) -> bool:
        if not isnan(event.time):
            return event.time < split
        return event.machine not in read_later or not event.meter > meters[event.machine]

    columns = {name: getattr(batch, name)[kept] for name in ("machine", "time", "meter", "values", "steady")}
    events = [(int(places[place]), event) for place, event in batch.events if had_happened(event)]
    return replace(history, batch=replace(batch, **columns, events=events))


def after(batch: Batch, lives: Sequence[Life], split: float) -> list[Life]:
    """The lives that went on past that date, each as if first seen then."""
    later = []
    for life in lives:
        kept = batch.time[life.rows] >= split
        ended_later = life.ended is not None and life.ended.time >= split
        if ended_later and len(kept):
            kept[-1] = True  # its last reading stands until it ended
        if kept.any() or ended_later:
            later.append(replace(life, rows=life.rows[kept], age=life.age[kept]))
    return later

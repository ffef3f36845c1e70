"""Reading the kept history. It needs only the store, so any thread of any worker may do it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from math import inf, nan

import msgspec
import numpy as np

from wearline.core.age.log import Log
from wearline.core.arrays import Floats, Indices
from wearline.core.events import MAIN
from wearline.core.layout import NO_MODEL
from wearline.core.outcome import part_key, split_key
from wearline.core.packing import layout_of
from wearline.history import series, timeline
from wearline.history.bins import METERED, PROVISIONAL, Bins, first_after
from wearline.history.thinning import thin
from wearline.history.timeline import Kept, Timeline
from wearline.stores.codec import stored_layouts
from wearline.stores.contract import LOGS, METERS, PARTS, PREDICTED, TIMELINE, Pairs, Store

_PAGE = 500


class _Logs(msgspec.Struct):
    logs: dict[str, Log]


@dataclass(frozen=True)
class History(Timeline):
    """All that is kept of one machine."""

    bins: Bins

    def life(self, component: str) -> int:
        """The number of the part's present life: how many events have begun or ended one."""
        return len(self.renewals(component))

    def ages(self, component: str) -> tuple[Indices, Floats]:
        """The number of the life that each bin falls in, and the part's age at it."""
        bins, renewals = self.bins, self.renewals(component)
        time = bins.time if bins.timed.all() else None
        cuts = np.maximum.accumulate([0, *(first_after(one, time, bins.position) for one in renewals)])
        life = cuts[1:].searchsorted(np.arange(len(bins)), "right")
        age = np.maximum(bins.position - np.array([0.0, *(one.position for one in renewals)])[life], 0)
        if (metered := bins.has(METERED)).any():
            age[~metered] = nan  # from before the meter was first read
        return life, age


def read_history(
    store: Store, machine: str, most: int = 1500, since: float = -inf, until: float = inf
) -> History:
    """With at most so many bins, of those between two times. A machine that is not known has an empty one."""
    [told] = _timelines(store, [(machine, read_entries(store, machine))])
    bins = Bins.empty()
    for group in series.decode(store.series([machine.encode()])):
        time = group.bins.time[group.rows]
        within = ~((time < since) | (time > until))
        chosen = group._replace(rows=group.rows[within], owner=group.owner[within], axis=group.axis[within])
        if len(chosen.rows) > most:
            bins, _ = thin(chosen, np.array([most]), [told.renewals()])
        else:
            bins = group.bins.take(chosen.rows)
    if bins.has(PROVISIONAL).any():
        bins = bins.in_unit(_unit(store, machine, told))
    return History(machine, told.events, told.alerts, told.described, bins)


def _unit(store: Store, machine: str, told: Timeline) -> str:
    """Of the machine's age."""
    keys = [part_key(machine, name) for name in (MAIN, *told.described)]
    layouts = stored_layouts(store)
    found = (layout_of(record, layouts) for record in store.get(PARTS, keys) if record)
    return next((layout for layout in found if not layout.provisional), NO_MODEL).unit


def read_entries(store: Store, machine: str) -> list[Kept]:
    """One machine's timeline as it is stored."""
    start = after = machine.encode() + b"\x01"
    found: list[Kept] = []
    limit = 16  # most machines have few, and a page runs on into the next machine's
    while True:
        ours = [(key, value) for key, value in store.page(TIMELINE, after, limit) if key.startswith(start)]
        found += [timeline.decode(value) for _, value in ours]
        if len(ours) < limit:
            return found
        after, limit = ours[-1][0], _PAGE


def timelines(store: Store) -> Iterator[Timeline]:
    """Of every machine that has had an event or an alert since history was first kept. It reads no bins."""
    entries = (timeline.decode(value) for page in _pages(store) for _, value in page)
    machines = ((machine, list(kept)) for machine, kept in groupby(entries, lambda one: one.machine))
    while some := list(islice(machines, _PAGE)):
        yield from _timelines(store, some)


def _pages(store: Store) -> Iterator[Pairs]:
    after = b""
    while page := store.page(TIMELINE, after, _PAGE):
        yield page
        after = page[-1][0]


def _timelines(store: Store, machines: Sequence[tuple[str, list[Kept]]]) -> list[Timeline]:
    keys, decode = [machine.encode() for machine, _ in machines], msgspec.msgpack.Decoder(_Logs).decode
    return [
        Timeline.of(machine, kept, decode(logs).logs if logs else {}, metered=meter is not None)
        for (machine, kept), logs, meter in zip(
            machines, store.get(LOGS, keys), store.get(METERS, keys), strict=True
        )
    ]


def predicted_failures(store: Store) -> dict[str, float]:
    """By component: the failures that the forecasts have added up to, over all workers and backfills."""
    totals: dict[str, float] = defaultdict(float)
    for key, value in dict(pair for chunk in store.scan(PREDICTED) for pair in chunk).items():
        totals[split_key(key)[1]] += float(value)
    return dict(totals)

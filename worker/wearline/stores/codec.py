"""A fleet's state to and from a store's tables."""

import gc
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import msgspec
import numpy as np

from wearline.core.age.lifecycle import Notes
from wearline.core.alerts import Alert
from wearline.core.fleet import Fleet
from wearline.core.layout import Layout
from wearline.core.outcome import part_key, split_key
from wearline.stores.contract import FORECASTS, LAYOUTS, NOTES, PARTS, Commit, Pairs, Store

log = logging.getLogger(__name__)

Owns = Callable[[str], bool]
_PIECE = 10_000


def alert_key(alert: Alert) -> bytes:
    return part_key(alert.machine, alert.component) + b"\x01" + alert.kind.encode()


def owned(store: Store, table: str, owns: Owns) -> Iterator[Pairs]:
    """The entries of a table keyed by machine or part, for the machines that we own."""
    for chunk in store.scan(table):
        yield [(key, value) for key, value in chunk if owns(split_key(key)[0])]


def stored_layouts(store: Store) -> dict[int, Layout]:
    return {
        int(key): msgspec.json.decode(text, type=Layout)
        for chunk in store.scan(LAYOUTS)
        for key, text in chunk
    }


@contextmanager
def _no_collection() -> Iterator[None]:
    """Loading makes no garbage, yet searching its objects for cycles would double its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_no_collection()
def load_fleet(store: Store, fleet: Fleet, owns: Owns, restart_averages: bool = False) -> None:
    fleet.layouts = stored_layouts(store) | fleet.layouts
    for chunk in owned(store, NOTES, owns):
        fleet.notes |= {key.decode(): msgspec.msgpack.decode(value, type=Notes) for key, value in chunk}
    if unserved := fleet.restore(owned(store, PARTS, owns), restart_averages):
        log.warning(
            "%d stored parts have no model and are kept as they are, such as %r's %r",
            len(unserved),
            *split_key(unserved[0]),
        )
    for chunk in owned(store, FORECASTS, owns):
        fleet.restore_forecasts(chunk)


def layout_entries(layouts: Mapping[int, Layout]) -> dict[bytes, bytes]:
    return {b"%d" % digest: msgspec.json.encode(layout) for digest, layout in layouts.items()}


def fleet_commit(fleet: Fleet) -> Commit:
    """What has changed in the fleet since the last call."""
    changes, commit = fleet.changes(), Commit()
    if changes.keys:
        commit.writes = {PARTS: (changes.keys, changes.records), FORECASTS: (changes.keys, changes.forecasts)}
    commit.points = changes.points
    notes = fleet.changed_notes()
    commit.put(NOTES, {machine.encode(): msgspec.msgpack.encode(one) for machine, one in notes.items()})
    return commit


def whole_fleet(fleet: Fleet) -> Iterator[Commit]:
    """All of the fleet, in commits small enough for any store."""
    fleet.noted.update(fleet.notes)
    for parts in fleet.tables:
        for start in range(0, len(parts), _PIECE):
            parts.dirty.append(np.arange(start, min(start + _PIECE, len(parts))))
            yield fleet_commit(fleet)

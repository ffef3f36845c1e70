"""A fleet's state to and from a store's tables."""

import gc
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
import numpy as np

from wearline.core.age.log import Log
from wearline.core.age.meter import Meter, Track
from wearline.core.age.meters import WIDTH, row_of
from wearline.core.alerts import Alert
from wearline.core.arrays import Array, Indices
from wearline.core.fleet import Fleet
from wearline.core.layout import Layout
from wearline.core.outcome import part_key, split_key
from wearline.core.packing import layout_of, pack, unpack
from wearline.core.parts import Parts
from wearline.core.state import opaque, same_unit
from wearline.stores.contract import (
    ALERTS,
    DETAILS,
    FORECASTS,
    ID_SALT,
    LAYOUTS,
    LOGS,
    METERS,
    PARTS,
    Commit,
    Pairs,
    Store,
)

log = logging.getLogger(__name__)

Owns = Callable[[str], bool]  # whether a machine is ours
Tables = Callable[[str], Iterable[Pairs]]  # a table's entries, in chunks
_PIECE = 10_000

_encode = msgspec.msgpack.Encoder().encode


class _Logs(msgspec.Struct):
    logs: dict[str, Log]
    track: Track


class Converted(NamedTuple):
    """Parts whose records were stored under another layout than their table's."""

    parts: Parts
    rows: Indices
    stored: Layout
    records: Array  # as they were stored


def encode_meter(meter: Meter) -> bytes:
    return np.array(row_of(meter), "<f8").tobytes()


def encode_logs(logs: dict[str, Log], track: Track) -> bytes:
    track.changed = False
    return _encode(_Logs(logs, track))


def alert_key(alert: Alert) -> bytes:
    return part_key(alert.machine, alert.component) + b"\x01" + alert.kind.encode()


def alert_kind(key: bytes) -> str:
    return key.rpartition(b"\x01")[2].decode()


def owned(store: Store, table: str, owns: Owns) -> Iterator[Pairs]:
    """The entries of a table keyed by machine or part, for the machines that we own."""
    for chunk in store.scan(table):
        yield [(key, value) for key, value in chunk if owns(split_key(key)[0])]


def stored_layouts(store: Store) -> dict[int, Layout]:
    return {int(key): msgspec.json.decode(text, type=Layout) for key, text in _entries(store.scan(LAYOUTS))}


def _entries(chunks: Iterable[Pairs]) -> Iterator[tuple[bytes, bytes]]:
    return (entry for chunk in chunks for entry in chunk)


@contextmanager
def _no_collection() -> Iterator[None]:
    """Loading makes no garbage, yet searching its objects for cycles would double its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_no_collection()
def load_fleet(store: Store, fleet: Fleet, owns: Owns, restart_averages: bool = False) -> list[Converted]:
    """Fill an empty fleet with the machines that we own."""
    fleet.salt_ids(int(store.get(DETAILS, [ID_SALT])[0] or 0))
    fleet.layouts = stored_layouts(store) | fleet.layouts
    converted = restore(fleet, lambda table: owned(store, table, owns), restart_averages)
    for parts in fleet.tables:
        if not (parts.serving or parts.layout.provisional):
            log.warning(
                "%d stored parts have no model, such as %r's %r: their state is kept, and their alerts resolve",
                *(len(parts), parts.machines[0], parts.component.name),
            )
    return converted


def restore(fleet: Fleet, tables: Tables, restart_averages: bool = False) -> list[Converted]:
    """Fill an empty fleet, which must know the stored layouts."""
    _restore_machines(fleet, tables)
    for _, text in _entries(tables(ALERTS)):
        alert = msgspec.json.decode(text, type=Alert)
        fleet.alerts.setdefault(part_key(alert.machine, alert.component), {})[alert.kind] = alert
    converted = [one for chunk in tables(PARTS) for one in _restore_parts(fleet, chunk, restart_averages)]
    names = {component.name for component in fleet.components}
    for machine in list(fleet.machines):
        present = {parts.component.name for parts, _ in fleet.places(machine)}
        if not present:
            del fleet.machines[machine]
        elif present >= names:
            fleet.introduce(machine)
        else:  # a component may be new
            fleet.settle(machine, machine)
    # The stored forecasts show until the timer has scored each part again.
    for key, blob in _entries(tables(FORECASTS)):
        machine, component = split_key(key)
        for parts, row in fleet.places(machine):
            if parts.component.name == component and parts.serving:
                opaque(parts.forecasts)[row] = blob
    return converted


def _restore_machines(fleet: Fleet, tables: Tables) -> None:
    for chunk in tables(METERS):
        rows = [fleet.machine(key.decode()).row for key, _ in chunk]
        fleet.meters.numbers()[rows] = np.frombuffer(b"".join(blob for _, blob in chunk), "<f8").reshape(
            -1, WIDTH
        )
    decode = msgspec.msgpack.Decoder(_Logs).decode
    for key, blob in _entries(tables(LOGS)):
        machine, stored = fleet.machine(key.decode()), decode(blob)
        machine.logs, machine.track = stored.logs, stored.track


def _restore_parts(fleet: Fleet, chunk: Pairs, restart_averages: bool) -> Iterator[Converted]:
    groups: dict[tuple[Parts, bytes], dict[str, bytes]] = defaultdict(dict)
    tables: dict[tuple[str, int, bytes], Parts] = {}  # finding one is slow, since a layout is large
    for key, blob in chunk:
        machine, name = split_key(key)
        fleet.machine(machine)
        component = fleet.route(machine).get(name)
        if (kind := (name, id(component), blob[:8])) not in tables:
            tables[kind] = fleet.table_for(name, component, layout_of(blob, fleet.layouts))
        if machine not in tables[kind].rows:  # a scan may give an entry twice
            groups[tables[kind], blob[:8]][machine] = blob
    for (parts, layout), found in groups.items():
        blobs, stored = list(found.values()), layout_of(layout, fleet.layouts)
        rows = parts.add(list(found), unpack(blobs, fleet.layouts, parts.layout, restart_averages))
        if stored.provisional and not same_unit(stored, parts.layout):
            parts.dirty.append(rows)
            for machine in found:
                fleet.rescale_log(machine, parts, stored)
        if stored != parts.layout:
            yield Converted(parts, rows, stored, unpack(blobs, fleet.layouts, stored, False))


def layout_entries(layouts: Mapping[int, Layout]) -> dict[bytes, bytes]:
    return {b"%d" % number: msgspec.json.encode(layout) for number, layout in layouts.items()}


def fleet_commit(fleet: Fleet) -> Commit:
    """What has changed in the fleet since the last call."""
    commit = Commit()
    for parts in fleet.tables:
        if parts.dirty:
            _add_parts(commit, parts)
    _add_machines(commit, fleet)
    commit.put(LAYOUTS, layout_entries(fleet.new_layouts))
    fleet.forget_changes()
    return commit


def _add_machines(commit: Commit, fleet: Fleet) -> None:
    meters = fleet.meters
    numbers = meters.numbers()
    if meters.dirty:
        rows = _distinct(meters.dirty)
        rows = rows[meters.are_read(rows)]
        blobs = numbers[rows].astype("<f8", copy=False).view(f"V{8 * WIDTH}")[:, 0].tolist()
        commit.extend(METERS, [meters.keys[row] for row in rows.tolist()], blobs)
    taken = (meters.names[row] for row in meters.taken_since)
    changed = fleet.changed_logs | {name for name in taken if fleet.machines[name].track.changed}
    machines = {name.encode(): fleet.machines[name] for name in changed}
    commit.put(LOGS, {key: encode_logs(machine.logs, machine.track) for key, machine in machines.items()})


def _distinct(rows: list[Indices]) -> Indices:
    return rows[0] if len(rows) == 1 else np.unique(np.concatenate(rows))


def _add_parts(commit: Commit, parts: Parts) -> None:
    rows = _distinct(parts.dirty)
    if len(parts.rows) < len(parts):  # some have moved to another table
        rows = rows[np.array([parts.rows.get(parts.machines[row]) == row for row in rows.tolist()], np.bool_)]
    records = parts.get(rows)
    forecasts = opaque(parts.forecasts)[rows].tolist()
    for place in np.flatnonzero((records["retired"] > 0) | np.isnan(parts.forecasts["age"][rows])):
        forecasts[place] = b""
    keys = [parts.keys[row] for row in rows.tolist()]
    commit.extend(PARTS, keys, pack(records))
    commit.extend(FORECASTS, keys, forecasts)
    commit.points += parts.points


def whole_fleet(fleet: Fleet) -> Iterator[Commit]:
    """All of the fleet, in commits small enough for any store."""
    if fleet.id_salt:
        yield Commit({DETAILS: ([ID_SALT], [b"%d" % fleet.id_salt])})
    fleet.new_layouts = dict(fleet.layouts)
    for parts in fleet.tables:
        for start in range(0, len(parts), _PIECE):
            parts.dirty.append(np.arange(start, min(start + _PIECE, len(parts))))
            fleet.meters.dirty.append(np.unique(parts.meter_rows[parts.dirty[-1]]))
            fleet.changed_logs.update(parts.machines[start : start + _PIECE])
            yield fleet_commit(fleet)
    yield fleet_commit(fleet)

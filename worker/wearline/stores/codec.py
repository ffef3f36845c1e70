"""A fleet's state to and from a store's tables."""

import gc
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from operator import attrgetter

import msgspec
import numpy as np

from wearline.core.age.log import Log
from wearline.core.age.machine import Machine
from wearline.core.age.meter import Candidate, Meter, Track
from wearline.core.alerts import Alert
from wearline.core.fleet import Fleet
from wearline.core.layout import Layout
from wearline.core.outcome import part_key, split_key
from wearline.core.packing import layout_of, pack, unpack
from wearline.core.parts import Parts
from wearline.core.state import opaque
from wearline.stores.contract import ALERTS, FORECASTS, LAYOUTS, LOGS, METERS, PARTS, Commit, Pairs, Store

log = logging.getLogger(__name__)

Owns = Callable[[str], bool]  # whether a machine is ours
Tables = Callable[[str], Iterable[Pairs]]  # a table's entries, in chunks
_PIECE = 10_000

# A meter is written at every reading, so it goes as a bare list. Its track goes with the logs.
_meter_fields = attrgetter(*(field.name for field in fields(Meter) if field.name != "track"))
_encode = msgspec.msgpack.Encoder().encode


class _Logs(msgspec.Struct):
    logs: dict[str, Log]
    track: Track


def encode_meter(machine: Machine) -> bytes:
    return _encode(_meter_fields(machine.meter))


def encode_logs(machine: Machine) -> bytes:
    machine.meter.track.changed = False
    return _encode(_Logs(machine.logs, machine.meter.track))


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
def load_fleet(store: Store, fleet: Fleet, owns: Owns, restart_averages: bool = False) -> None:
    """Fill an empty fleet with the machines that we own."""
    fleet.layouts = stored_layouts(store) | fleet.layouts
    restore(fleet, lambda table: owned(store, table, owns), restart_averages)
    for parts in fleet.tables:
        if not parts.serving:
            log.warning(
                "%d stored parts have no model, such as %r's %r: their state is kept, and their alerts resolve",
                *(len(parts), parts.machines[0], parts.component.name),
            )


def restore(fleet: Fleet, tables: Tables, restart_averages: bool = False) -> None:
    """Fill an empty fleet, which must know the stored layouts."""
    machines = _restore_machines(tables)
    fleet.machines.update(machines)
    for _, text in _entries(tables(ALERTS)):
        alert = msgspec.json.decode(text, type=Alert)
        fleet.alerts.setdefault(part_key(alert.machine, alert.component), {})[alert.kind] = alert
    for chunk in tables(PARTS):
        _restore_parts(fleet, chunk, restart_averages)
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


def _restore_machines(tables: Tables) -> dict[str, Machine]:
    machines: dict[str, Machine] = defaultdict(Machine)
    for key, blob in _entries(tables(METERS)):
        *numbers, candidate = msgspec.msgpack.decode(blob)
        meter = Meter(*numbers)
        meter.candidate = candidate and Candidate(*candidate)
        machines[key.decode()] = Machine(meter)
    decode = msgspec.msgpack.Decoder(_Logs).decode
    for key, blob in _entries(tables(LOGS)):
        machine, stored = machines[key.decode()], decode(blob)
        machine.logs, machine.meter.track = stored.logs, stored.track
        machine.waiting = any(not entry.final for one in stored.logs.values() for entry in one.entries)
    return machines


def _restore_parts(fleet: Fleet, chunk: Pairs, restart_averages: bool) -> None:
    groups: dict[Parts, dict[str, bytes]] = defaultdict(dict)
    tables: dict[tuple[str, int, bytes], Parts] = {}  # finding one is slow, since a layout is large
    for key, blob in chunk:
        machine, name = split_key(key)
        if machine not in fleet.machines:
            fleet.machines[machine] = Machine()
        component = fleet.route(machine).get(name)
        if (kind := (name, id(component), blob[:8])) not in tables:
            tables[kind] = fleet.table_for(name, component, layout_of(blob, fleet.layouts))
        if machine not in tables[kind].rows:  # a scan may give an entry twice
            groups[tables[kind]][machine] = blob
    for parts, blobs in groups.items():
        parts.add(list(blobs), unpack(list(blobs.values()), fleet.layouts, parts.layout, restart_averages))


def layout_entries(layouts: Mapping[int, Layout]) -> dict[bytes, bytes]:
    return {b"%d" % number: msgspec.json.encode(layout) for number, layout in layouts.items()}


def fleet_commit(fleet: Fleet) -> Commit:
    """What has changed in the fleet since the last call."""
    commit = Commit()
    for parts in fleet.tables:
        if parts.dirty:
            _add_parts(commit, parts)
    meters, logs = {}, set(fleet.changed_logs)
    for name in fleet.changed_meters:
        machine = fleet.machines[name]
        if machine.meter.is_read:
            meters[name.encode()] = encode_meter(machine)
            if machine.meter.track.changed:
                logs.add(name)
    commit.put(METERS, meters)
    commit.put(LOGS, {name.encode(): encode_logs(fleet.machines[name]) for name in logs})
    commit.put(LAYOUTS, layout_entries(fleet.new_layouts))
    fleet.forget_changes()
    return commit


def _add_parts(commit: Commit, parts: Parts) -> None:
    rows = parts.dirty[0] if len(parts.dirty) == 1 else np.unique(np.concatenate(parts.dirty))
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
    fleet.new_layouts = dict(fleet.layouts)
    for parts in fleet.tables:
        for start in range(0, len(parts), _PIECE):
            parts.dirty.append(np.arange(start, min(start + _PIECE, len(parts))))
            fleet.changed_meters.update(parts.machines[start : start + _PIECE])
            fleet.changed_logs.update(parts.machines[start : start + _PIECE])
            yield fleet_commit(fleet)
    yield fleet_commit(fleet)

"""From state format 1, in which each part had a clock of its own and remembered only its latest events."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from math import isnan, nan
from typing import Any

import msgspec
import numpy as np

from wearline.core.age.log import Entry, Log, Undo
from wearline.core.age.machine import WHOLE
from wearline.core.age.meter import HOUR, Meter, Waypoint
from wearline.core.arrays import Array
from wearline.core.errors import WearlineError
from wearline.core.forecast.figures import FORECAST
from wearline.core.layout import Layout
from wearline.core.outcome import part_key, split_key
from wearline.core.packing import DAMAGED, layout_of, pack
from wearline.core.state import layout_id, new_records, opaque
from wearline.stores.codec import encode_logs, encode_meter, layout_entries, stored_layouts
from wearline.stores.contract import FORECASTS, LAYOUTS, LOGS, METERS, PARTS, Commit, Store

_NOTES = "notes"
TABLES = (PARTS, FORECASTS, LAYOUTS, METERS, LOGS, _NOTES)
_MACHINES = 2000  # in one commit

_CLOCK = "usage installed time meter offset running assumed suspect start_time start_meter stamp "
_CLOCK += "older_stamp older_usage newer_stamp newer_usage"
_FIGURES = "hazard remaining_mean remaining_median remaining_low remaining_high failure_probability "
_FIGURES += "remaining_within_horizon risk_score replace_in"
_FORECAST = np.dtype(
    [
        *((name, "<f8") for name in ("time", "age", "stamp")),
        *((name, "<f4") for name in ("pace", *_FIGURES.split())),
        *(("flags", "<u2"), ("risk_group", "u1"), ("action", "u1"), ("unit", "S12")),
    ]
)
_Mark = tuple[str, float | None, float | None]  # an event's kind, time and meter


class _Undo(msgspec.Struct):
    latest: _Mark | None = None
    life: tuple[float, ...] = ()  # before it: installed, assumed, start time, start meter, meter, first usage
    record: bytes = b""
    retracted: list[_Mark] = []
    earlier: list[_Mark] = []


class _Notes(msgspec.Struct):
    attributes: dict[str, float | str] = {}
    undo: dict[str, _Undo] = {}


@cache
def _record(channels: int, signals: int, scales: int) -> np.dtype[Any]:
    columns: list[Any] = [
        ("layout", "<u8"),
        *((name, "<f8") for name in (*_CLOCK.split(), "first_usage")),
        *(("life", "<u8"), ("alerted_life", "<u8"), ("seen", "<f8"), ("gap", "<f4"), ("heard", "<f4")),
        *(("episodes", "<u4", (2,)), ("judge", "<u4"), ("withdrawals", "<u2")),
        *((name, "u1") for name in ("open", "retired", "steady", "offline")),
        *(("averages", "<f8", (1 + scales, channels)), ("exposure", "<f8", (channels,))),
        *((name, "<f4", (channels,)) for name in ("baseline", "former")),
        *((name, "<f4", (signals,)) for name in ("last", "level", "held")),
        *((name, "u1", (signals,)) for name in ("strikes", "fault")),
        *(("absent", "<f4", (signals,)), ("last_time", "<f8", (signals,)), ("last_usage", "<f8", (signals,))),
    ]
    return np.dtype(columns, align=True)


def convert(store: Store) -> Iterator[Commit]:
    layouts, commit = stored_layouts(store), Commit()
    commit.put(LAYOUTS, layout_entries({layout_id(layout): layout for layout in layouts.values()}))
    yield commit
    for chunk in store.scan(FORECASTS):
        old = np.frombuffer(b"".join(blob for _, blob in chunk), _FORECAST)
        new = _same_fields(old, np.zeros(len(old), FORECAST))
        yield Commit({FORECASTS: ([key for key, _ in chunk], opaque(new).tolist())})
    components = defaultdict(set)
    for chunk in store.scan(PARTS):
        for machine, component in (split_key(key) for key, _ in chunk):
            components[machine].add(component)
    names = list(components)
    for start in range(0, len(names), _MACHINES):
        yield _machines(
            store, {name: sorted(components[name]) for name in names[start : start + _MACHINES]}, layouts
        )


def _same_fields(old: Array, new: Array) -> Array:
    for name in set(old.dtype.names or ()) & set(new.dtype.names or ()) - {"layout"}:
        new[name] = old[name]
    return new


def _machines(store: Store, components: Mapping[str, list[str]], layouts: Mapping[int, Layout]) -> Commit:
    keys = [part_key(machine, name) for machine, names in components.items() for name in names]
    blobs = dict(zip(keys, store.get(PARTS, keys), strict=True))
    forecasts = dict(zip(keys, store.get(FORECASTS, keys), strict=True))
    all_notes = store.get(_NOTES, [machine.encode() for machine in components])
    parts, meters, logs = {}, {}, {}
    for (name, names), text in zip(components.items(), all_notes, strict=True):
        notes = msgspec.msgpack.decode(text, type=_Notes) if text else _Notes()
        old = {component: _read(blobs[part_key(name, component)] or b"", layouts) for component in names}
        meter, part_logs = _meter(list(old.values())), dict[str, Log]()
        attributes = {key.casefold(): value for key, value in notes.attributes.items()}
        if attributes:
            part_logs[WHOLE] = Log(described=attributes)
        for component, (record, layout) in old.items():
            new = _part(record, layout, meter)
            if forecast := forecasts[part_key(name, component)]:
                new["alerted_hazard"] = np.frombuffer(forecast, _FORECAST)["hazard"]
            parts[part_key(name, component)] = pack(new)[0]
            if undo := notes.undo.get(component):
                part_logs[component] = _log(undo, record, new, layouts)
                part_logs[component].described = dict(attributes)
        if meter.is_read:
            meters[name.encode()] = encode_meter(meter)
        logs[name.encode()] = encode_logs(part_logs, meter.track)
    commit = Commit()
    for table, entries in ((PARTS, parts), (METERS, meters), (LOGS, logs)):
        commit.put(table, entries)
    return commit


def _read(blob: bytes, layouts: Mapping[int, Layout]) -> tuple[Array, Layout]:
    """A record was stored without its last three fields if they only repeated its clock."""
    layout = layout_of(blob, layouts)
    dtype = _record(len(layout.channels), len(layout.signals), len(layout.scales))
    assert dtype.fields
    if len(blob) not in (dtype.itemsize, dtype.fields["absent"][1]):
        raise WearlineError(DAMAGED)
    record = np.frombuffer(bytearray(blob.ljust(dtype.itemsize, b"\0")), dtype)
    if len(blob) < dtype.itemsize:
        record["last_time"], record["last_usage"] = np.fmax(record["time"], -np.inf), record["usage"]
    return record, layout


def _meter(parts: list[tuple[Array, Layout]]) -> Meter:
    """That of the first part in service which has one."""
    metered = [(record[0], layout) for record, layout in parts if not isnan(record["meter"][0])]
    if not metered:
        return Meter()
    old, layout = min(metered, key=lambda part: int(part[0]["retired"]))
    clock = {name: float(old[name]) for name in _CLOCK.split()}
    waypoints = [Waypoint(clock[f"{age}_stamp"], clock[f"{age}_usage"]) for age in ("older", "newer")]
    span = clock["stamp"] - clock["older_stamp"]
    # Format 1 doubted a great age that rested on one value.
    wild = len(set(waypoints)) == 1 and clock["usage"] == clock["older_usage"]
    wild &= clock["usage"] - clock["installed"] > 3 * layout.life
    meter = Meter(
        position=clock["meter"] + clock["offset"],
        stamp=clock["stamp"],
        pace=(clock["usage"] - clock["older_usage"]) / span if span >= HOUR else nan,
        value=clock["meter"],
        value_stamp=clock["stamp"],
        usual_step=0.0 if wild else layout.life / 100,  # not stored; the next readings refine it
        offset=clock["offset"],
        newest=clock["time"],
    )
    for waypoint in dict.fromkeys(waypoints):
        if not isnan(waypoint.stamp):
            meter.add_waypoint(waypoint)
    return meter


def _part(old: Array, layout: Layout, meter: Meter) -> Array:
    """Whatever its own clock made of the meter, each part keeps its age."""
    new, age = _same_fields(old, new_records(layout, 1)), old["usage"] - old["installed"]
    span = float(old["stamp"][0] - old["older_stamp"][0])
    pace = float(old["usage"][0] - old["older_usage"][0]) / span if span >= HOUR else nan
    new["metered"], new["pace"], new["alerted_age"] = meter.is_read, pace, age
    new["position"] = meter.position if meter.is_read else old["usage"]
    new["installed"] = old["installed"] + (new["position"] - old["usage"])
    new["trail"] = np.nan_to_num(old["level"])
    new["familiar"] = ~np.isnan(old["level"])
    new["watched"] = old["usage"] / pace if pace > 0 else 0
    return new


def _log(undo: _Undo, old: Array, new: Array, layouts: Mapping[int, Layout]) -> Log:
    metered, shift = bool(new["metered"][0]), float(new["installed"][0] - old["installed"][0])

    def entry(mark: _Mark, usage: float = nan, assumed: float = 0.0) -> Entry:
        time, meter = (nan if number is None else number for number in mark[1:])
        position = usage + shift if metered else meter
        final = metered and not position > new["position"][0]
        return Entry(mark[0], time, meter, position=position, usage=usage, final=final, doubted=assumed > 0)

    log = Log([entry(mark) for mark in undo.earlier], [entry(mark) for mark in undo.retracted])
    if undo.life and undo.earlier:
        log.entries[-1] = entry(undo.earlier[-1], *undo.life[:2])
    if undo.latest:
        log.entries.append(entry(undo.latest, float(old["installed"][0]), float(old["assumed"][0])))
    if undo.life:
        before = pack(_part(*_read(undo.record, layouts), Meter()))[0] if undo.record else b""
        log.undo = Undo(first_usage=undo.life[-1], record=before)
    return log

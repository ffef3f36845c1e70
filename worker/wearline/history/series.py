"""A machine's bins as a store holds them: a string of bytes that grows at its end.

It is made of records, each of which begins with a byte that tells its kind. A *header* names the signals of the
records that follow it. A *reading* has a value for each, and a *bin* has a mean, two extremes and a weight.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import nan
from typing import Any, NamedTuple

import numpy as np

from wearline.core.arrays import Array, Floats, Indices
from wearline.history.bins import FAINT, MERGED, RUNNING, TIMED, Bins

log = logging.getLogger(__name__)

_HEADER, _READING, _BIN = b"HRB"
_COLUMNS = {_READING: ("mean",), _BIN: ("mean", "low", "high", "weight")}

Names = tuple[str, ...]


@lru_cache(maxsize=256)
def _record(kind: int, width: int) -> np.dtype[Any]:
    """This is the stored format: a change needs a new store version and a migration."""
    start = [("kind", "u1"), ("flags", "u1"), ("spare", "<u2"), ("time", "<f8"), ("position", "<f8")]
    return np.dtype([*start, *((name, "<f4", (width,)) for name in _COLUMNS[kind])])


def bin_bytes(signals: Names) -> int:
    return _record(_BIN, len(signals)).itemsize


@lru_cache(maxsize=256)
def header(signals: Names) -> bytes:
    text = "".join(name + "\0" for name in signals).encode()
    return bytes([_HEADER]) + len(text).to_bytes(4, "little") + text


@lru_cache(maxsize=256)
def _names(text: bytes) -> Names:
    return tuple(text.decode(errors="replace").split("\0")[:-1])


def reading_records(time: Floats, position: Floats, flags: Array, values: Floats) -> Array:
    records = np.zeros(len(time), _record(_READING, values.shape[1]))
    records["kind"], records["flags"] = _READING, flags
    records["time"], records["position"], records["mean"] = time, position, values
    return records


def cut(records: Array, counts: Indices) -> list[bytes]:
    """The records as pieces of so many each."""
    data, ends = records.tobytes(), (counts.cumsum() * records.itemsize).tolist()
    return [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def encode(bins: Bins, owner: Indices, count: int) -> list[bytes]:
    """A series for each of `count` machines. `owner` is each bin's machine, in rising order."""
    is_merged = bins.has(MERGED)
    pieces = [[header(bins.signals)] * count]
    for kind, rows in ((_BIN, np.flatnonzero(is_merged)), (_READING, np.flatnonzero(~is_merged))):
        records = np.zeros(len(rows), _record(kind, len(bins.signals)))
        records["kind"] = kind
        for name in ("flags", "time", "position", *_COLUMNS[kind]):
            records[name] = getattr(bins, name).take(rows, axis=0)
        pieces.append(cut(records, np.bincount(owner[rows], minlength=count)))
    return list(map(b"".join, zip(*pieces, strict=True)))


class Group(NamedTuple):
    """The bins of several machines that have the same signals."""

    members: list[int]  # the machines' places among the series that were decoded
    bins: Bins  # in any order
    rows: Indices  # of the bins, by machine and then oldest first
    owner: Indices  # each row's machine, into `members`
    axis: Floats  # what the rows are ordered by: the time if each of the machine's has its own, else the position
    by_time: list[bool]  # which of the two, for each machine


def decode(series: Sequence[bytes]) -> Iterator[Group]:
    """Machines with the same signals are decoded together. An empty series is in no group."""
    members: dict[Names, list[int]] = defaultdict(list)
    runs = [list(_runs(data)) for data in series]
    for place, found in enumerate(runs):
        if found:
            members[_union(*(run.signals for run in found))].append(place)
    for signals, places in members.items():
        yield _group(signals, places, [runs[place] for place in places])


def decode_one(series: bytes) -> Bins:
    return next((group.bins.take(group.rows) for group in decode([series])), Bins.empty())


@lru_cache(maxsize=256)
def _union(*headers: Names) -> Names:
    return tuple(dict.fromkeys(name for names in headers for name in names))


class _Run(NamedTuple):
    """Neighbouring records of one kind."""

    signals: Names
    kind: int
    data: memoryview


def _runs(series: bytes) -> Iterator[_Run]:
    at, signals, view = 0, None, memoryview(series)
    while at < len(series):
        kind = series[at]
        if kind == _HEADER:
            end = at + 5 + int.from_bytes(series[at + 1 : at + 5], "little")
            signals = _names(series[at + 5 : end])
        elif kind in _COLUMNS and signals is not None:
            size = _record(kind, len(signals)).itemsize
            kinds = series[at::size]
            end = at + size * (len(kinds) - len(kinds.lstrip(kinds[:1])))
            if end > len(series):
                break
            yield _Run(signals, kind, view[at:end])
        else:
            break
        at = end
    if at != len(series):  # alerts matter more than history, so this must not stop a worker
        log.warning("the end of a machine's kept history is damaged, and is left out")


def _group(signals: Names, members: list[int], runs: list[list[_Run]]) -> Group:
    alike: dict[tuple[Names, int], list[tuple[int, memoryview]]] = defaultdict(list)
    for member, found in enumerate(runs):
        for run in found:
            alike[run.signals, run.kind].append((member, run.data))
    pieces, owners = [], []
    for (names, kind), entries in alike.items():
        record = _record(kind, len(names))
        records = np.frombuffer(b"".join([data for _, data in entries]), record)
        pieces.append(_bins(names, kind, records).with_signals(signals))
        counts = [len(data) // record.itemsize for _, data in entries]
        owners.append(np.repeat([member for member, _ in entries], counts))
    bins, owner = Bins.join(pieces), np.concatenate(owners)
    by_time = np.bincount(owner, ~bins.has(TIMED)) == 0
    axis = np.where(by_time[owner], bins.time, bins.position)
    order = np.lexsort((axis, owner))
    return Group(members, bins, order, owner[order], axis[order], by_time.tolist())


def _bins(signals: Names, kind: int, records: Array) -> Bins:
    time, position, flags = records["time"], records["position"], records["flags"]
    if kind == _BIN:
        return Bins(signals, time, position, flags, *(records[name] for name in _COLUMNS[kind]))
    values = records["mean"].copy()
    weight = np.broadcast_to(np.where(flags & RUNNING, np.float32(1), FAINT)[:, None], values.shape)
    if not (usable := np.isfinite(values)).all():
        values[~usable], weight = nan, weight * usable
    return Bins(signals, time, position, flags, values, values, values, weight)

"""What the engine takes in: readings, lifecycle events, and a batch of both in order.

Throughout, NaN means "not sent" and infinity means "sent, but unusable" (bad quality, not a number).
Times are Unix seconds.
"""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf, nan
from typing import Literal

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.signals.names import without_unit

MAIN = "main"
ACCELERATED = "accelerated"  # the attribute of a simulated machine whose meter runs faster than the clock
BAD = inf
_UNREAD = 20
MAX_NAME = 256
MAX_ATTRIBUTES = 200
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

RENEWALS = ("replaced", "failed")  # the events that are about one part, even when they name none

Attributes = Mapping[str, float | str]
EventKind = Literal[
    "installed",
    "replaced",
    "failed",
    "retired",
    "retracted",  # takes back the event with this time or meter
    "inspected",  # the part was looked at and found in good order
    "acknowledged",  # someone has taken the alert in hand
    "described",  # only sets attributes
    "online",  # a session began whose end will be told, so silence in it means nothing
    "offline",  # that session ended
]


def name_problem(name: str) -> str | None:
    """Why this cannot name a machine or component, if it cannot."""
    if not 0 < len(name) <= MAX_NAME:
        return f"must have 1 to {MAX_NAME} characters"
    if not name.isprintable() and _CONTROL.search(name):
        return "holds a control character"
    return None


@dataclass(slots=True)
class Reading:
    """Values of one machine at one moment. It has a time, a meter or both."""

    machine: str
    time: float
    meter: float
    values: dict[str, float]
    steady: bool = False  # reported by exception: a signal left out is unchanged


class Row(Reading):
    """A reading with its values packed as float64, in the order of `signals`."""

    __slots__ = ("packed", "signals")

    def __init__(
        self, machine: str, time: float, meter: float, steady: bool, signals: tuple[str, ...], packed: bytes
    ) -> None:
        self.machine, self.time, self.meter = machine, time, meter
        self.steady, self.signals, self.packed = steady, signals, packed

    @property
    def values(self) -> dict[str, float]:  # type: ignore[override]
        numbers = np.frombuffer(self.packed).tolist()
        return {name: x for name, x in zip(self.signals, numbers, strict=True) if x == x}


@dataclass(frozen=True, slots=True)
class Event:
    """A change in a part's life. Without a component it is about the machine's only part, or all of them."""

    machine: str
    kind: EventKind
    time: float = nan
    meter: float = nan
    component: str | None = None
    attributes: Attributes = field(default_factory=dict)
    mode: str | None = None  # how it failed
    note: str | None = None
    by: str | None = None  # who recorded it
    alert: str | None = None  # the id of the one that is acknowledged


@dataclass(frozen=True)
class Batch:
    """Readings as columns, with the events that fall between them."""

    machines: Sequence[str]  # the distinct names among the readings
    machine: Indices  # (n,) into `machines`
    time: Floats  # (n,) float64
    meter: Floats  # (n,) float64
    signals: tuple[str, ...]
    values: Floats  # (n, signals) float32
    steady: Mask  # (n,)
    events: Sequence[tuple[int, Event]] = ()  # in order, each with the number of readings before it
    # By machine: the names that it sent which are no signal, if it also left a signal out.
    unread: Mapping[str, list[str]] = field(default_factory=dict)
    rejected: Mapping[str, str] = field(default_factory=dict)  # why a machine's readings could not be decoded

    def __len__(self) -> int:
        return len(self.machine)

    @classmethod
    def of(
        cls,
        items: Sequence[Reading | Event],
        signals: tuple[str, ...],
        rejected: Mapping[str, str] | None = None,
    ) -> "Batch":
        """Gather decoded items, keeping only `signals`."""
        readings = [item for item in items if isinstance(item, Reading)]
        events: list[tuple[int, Event]] = []
        if len(readings) < len(items):
            for place, item in enumerate(items):
                if isinstance(item, Event):
                    events.append((place - len(events), item))
        codes: dict[str, int] = {}
        values = _matrix(readings, signals)
        unread = _match_loosely(readings, signals, values)
        return cls(
            machine=np.array([codes.setdefault(r.machine, len(codes)) for r in readings], np.intp),
            machines=list(codes),
            time=np.array([r.time for r in readings], np.float64),
            meter=np.array([r.meter for r in readings], np.float64),
            signals=signals,
            values=values,
            steady=np.array([r.steady for r in readings], np.bool_),
            events=events,
            unread=unread,
            rejected=rejected or {},
        )

    def split(self, size: int) -> Iterator["Batch"]:
        """The same input as consecutive batches of at most `size` readings."""
        places = np.array([place for place, _ in self.events], np.intp)
        for start in range(0, max(len(self), 1), size):
            rows = slice(start, start + size)
            first = int(np.searchsorted(places, start))
            last = int(np.searchsorted(places, start + size)) if start + size < len(self) else len(places)
            used, machine = np.unique(self.machine[rows], return_inverse=True)
            yield Batch(
                [self.machines[code] for code in used],
                machine,
                self.time[rows],
                self.meter[rows],
                self.signals,
                self.values[rows],
                self.steady[rows],
                [(place - start, event) for place, event in self.events[first:last]],
                self.unread,
                {} if start else self.rejected,
            )

    def columns(self, names: Sequence[str]) -> Floats:
        """(n, names): the values of those signals in any letter case, NaN for any that the batch lacks."""
        if tuple(names) == self.signals or not names:
            return self.values[:, : len(names)]
        values, spellings = np.full((len(self), len(names)), nan, np.float32), _spellings(self.signals)
        for column, name in enumerate(names):
            for place in sorted(
                spellings.get(loose_name(name), ()), key=lambda place: self.signals[place] != name
            ):
                if self.signals[place] == name or self.signals[place] not in names:
                    np.copyto(values[:, column], self.values[:, place], where=np.isnan(values[:, column]))
        return values


@lru_cache(maxsize=4096)
def loose_name(name: str) -> str:
    return without_unit(name).casefold()


@lru_cache(maxsize=16)
def _spellings(signals: tuple[str, ...]) -> dict[str, list[int]]:
    """The places of the signals, under their names without letter case or unit."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(signals):
        places.setdefault(loose_name(name), []).append(place)
    return places


def _match_loosely(readings: list[Reading], signals: tuple[str, ...], values: Floats) -> dict[str, list[str]]:
    """Fill in the values that were sent in another letter case. Returns each machine's names that match nothing."""
    unread, known, spellings = {}, set(signals), _spellings(signals)
    for row in np.flatnonzero(np.isnan(values).any(axis=1)).tolist():
        reading = readings[row]
        if type(reading) is not Row and (others := reading.values.keys() - known):
            for name in list(others):
                if len(places := spellings.get(loose_name(name), [])) == 1 and np.isnan(
                    values[row, places[0]]
                ):
                    values[row, places[0]] = reading.values[name] if abs(reading.values[name]) < 1e38 else BAD
                    others.remove(name)
            unread[reading.machine] = sorted(others)[:_UNREAD]
    return unread


def _matrix(readings: list[Reading], signals: tuple[str, ...]) -> Floats:
    pack, absent = struct.Struct(f"{len(signals)}d").pack, (nan,) * len(signals)
    rows = [
        one.packed
        if type(one) is Row and one.signals == signals
        else pack(*map(one.values.get, signals, absent))
        for one in readings
    ]
    values = np.frombuffer(b"".join(rows))
    with np.errstate(over="ignore"):  # too large for float32 becomes infinity, which is "unusable"
        return values.astype(np.float32).reshape(len(rows), len(signals))

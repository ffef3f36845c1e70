"""A history's lives, as the engine cuts them. `lifetimes`, `train` and `backtest` all get theirs here."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan

import numpy as np

from wearline.core.age.log import Entry
from wearline.core.arrays import Array, Floats, Indices
from wearline.core.events import MAIN, RENEWALS, Attributes, Batch
from wearline.core.fleet import Fleet
from wearline.core.layout import Layout
from wearline.core.model import Model
from wearline.core.outcome import Outcome, Rejection
from wearline.core.parts import Component, Parts
from wearline.history.replay import tracked

_NO_ROWS: tuple[Indices, Floats] = (np.zeros(0, np.intp), np.zeros(0))


@dataclass(frozen=True)
class Life:
    """The stretch between two entries of a part's log. The first and the last life each lack one."""

    machine: str
    component: str
    began: Entry | None
    ended: Entry | None
    end: float  # the age at which it ended, or was last seen; NaN if an event cannot be placed
    assumed: bool  # no event tells for sure when it began
    attributes: Attributes  # with lower-case names
    rows: Indices  # its readings in the history, while the machine ran
    age: Floats  # at each of them

    @property
    def failed(self) -> bool:
        return self.ended is not None and self.ended.kind == "failed"

    @property
    def mode(self) -> str | None:
        """How it failed, if that was recorded."""
        return self.ended.mode if self.ended and self.failed else None

    @property
    def entry(self) -> float:
        """The age at its first reading."""
        return float(self.age[0])


@dataclass(frozen=True)
class Cut:
    lives: list[Life]
    rejections: list[Rejection]  # as a worker would have made them


def components_of(history: Batch) -> Counter[str]:
    """How many events name each component. A replacement or failure that names none is `main`'s."""
    return Counter(e.component or MAIN for _, e in history.events if e.component or e.kind in RENEWALS)


def enough_dated(lives: Sequence[Life]) -> bool:
    """Whether so many lives with a known start have failed that those without one can be left out."""
    failures = [life for life in lives if life.failed]
    return sum(not life.assumed for life in failures) >= max(5, len(failures) / 4)


def cut_lives(
    history: Batch, attributes: Mapping[str, Attributes], layout: Layout, components: Sequence[str] = (MAIN,)
) -> Cut:
    """Every life of these components, by machine and in order. Only the layout's rules for age count."""
    model = Model.without_forecasts(replace(layout, signals=(), scales=()))
    fleet, outcome = Fleet([Component(model, name=name) for name in components], attributes), Outcome()
    seen: dict[Parts, list[tuple[Array, ...]]] = defaultdict(list)
    for parts, moments in tracked(fleet, history, outcome):
        kept = moments.running & ~(history.time[moments.position] < moments.time)
        seen[parts].append(tuple(x[kept] for x in (moments.row, moments.life, moments.position, moments.age)))
    readings = {parts: _by_life(seen[parts]) for parts in fleet.tables}
    lives = [
        life
        for machine in dict.fromkeys((*history.machines, *fleet.machines))
        for parts, row in fleet.places(machine)
        for life in lives_of(fleet, parts, row, readings[parts][row])
    ]
    return Cut(lives, outcome.rejections)


def _by_life(chunks: list[tuple[Array, ...]]) -> dict[int, dict[int, tuple[Indices, Floats]]]:
    """Readings and their ages, by the part's row and then by the life's id."""
    found: dict[int, dict[int, tuple[Indices, Floats]]] = defaultdict(dict)
    if not chunks:
        return found
    row, life, reading, age = (np.concatenate(column) for column in zip(*chunks, strict=True))
    order = np.lexsort((reading, row))
    changes = (np.diff(row[order]) != 0) | (life[order][1:] != life[order][:-1])
    for group in np.split(order, np.flatnonzero(changes) + 1):
        if len(group):
            found[int(row[group[0]])][int(life[group[0]])] = reading[group], age[group]
    return found


def lives_of(
    fleet: Fleet, parts: Parts, row: int, readings: Mapping[int, tuple[Indices, Floats]] | None = None
) -> Iterator[Life]:
    """One part's lives, from its log. `readings` has their rows and ages, by id."""
    part, machine, readings = fleet.part(parts, row), parts.machines[row], readings or {}
    entries = part.log.entries
    # Until its meter is read, a machine whose age is no time has only the values that its events give.
    by_meter = part.machine.meter.is_read or not part.rules.per_second
    now = part.machine.meter.position if by_meter else float(part.record["usage"][0])
    begun = {entry.life for entry in entries}
    first = next((life for life in readings if life not in begun), 0)
    listed = {name.casefold(): value for name, value in fleet.listed.get(machine, {}).items()}
    told: Attributes = {}

    def place(entry: Entry) -> float:
        return entry.position if by_meter else entry.usage

    for began, ended in zip([None, *entries], [*entries, None], strict=True):
        told = {**told, **(began.attributes if began else {})}
        if began and (began.kind == "retired" or (ended and ended.time == began.time)):
            continue
        start = 0.0 if began is None or (began is entries[0] and isnan(place(began))) else place(began)
        end = place(ended) - start if ended else float(np.fmax(now - start, 0.0))
        rows, age = readings.get(began.life if began else first, _NO_ROWS)
        within = age <= end  # an event that is entered late leaves the next part's first readings behind it
        if began is None and ended and ended.kind == "installed" and not (within.any() and end > 0):
            continue  # nothing shows that there was a part before
        yield Life(
            machine=machine,
            component=parts.component.name,
            began=began,
            ended=ended,
            end=end,
            assumed=began is None or began.doubted or isnan(place(began)),
            attributes={**listed, **told, **part.log.described},
            rows=rows[within],
            age=np.maximum.accumulate(age[within]),
        )

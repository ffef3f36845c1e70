"""A history cut into lives, aged by the worker's own clock."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import nan

import numpy as np

from wearline.core.age.clock import FIELDS, Clock, Rules, row_of
from wearline.core.age.lifecycle import Refused, Undo, apply_event
from wearline.core.arrays import Floats, Indices
from wearline.core.events import MAIN, Attributes, Batch, Event
from wearline.core.layout import Layout
from wearline.core.state import blank

_RENEWALS = ("installed", "replaced", "failed", "retired")


@dataclass(frozen=True)
class Life:
    machine: str
    rows: Indices  # its readings in the history, while the machine ran
    age: Floats  # at each of them
    end: float  # the age at which it failed, or was last known to work
    failed: bool
    assumed: bool  # no event says when it began
    attributes: Attributes  # with lower-case names

    @property
    def entry(self) -> float:
        return float(self.age[0])


def cut_lives(
    history: Batch, attributes: Mapping[str, Attributes], layout: Layout, component: str = MAIN
) -> list[Life]:
    """Every life that has a reading and a length. Only the layout's clock settings count."""
    events: dict[str, list[tuple[int, Event]]] = defaultdict(list)
    for place, event in history.events:
        if (event.component or component).casefold() == component.casefold():
            events[event.machine].append((place, event))
    running = np.broadcast_to(nan, len(history))
    if layout.running:
        signal = history.columns([layout.running.signal])[:, 0]
        running = np.where(np.isfinite(signal), signal > layout.running.above, nan)
    order = np.argsort(history.machine, kind="stable")
    cuts = np.searchsorted(history.machine[order], np.arange(1, len(history.machines)))
    return [
        life
        for machine, rows in zip(history.machines, np.split(order, cuts), strict=True)
        for life in _lives(machine, rows, events[machine], history, running, attributes, layout)
        if len(life.rows) and life.end > life.entry
    ]


def _lives(
    machine: str,
    rows: Indices,
    events: Sequence[tuple[int, Event]],
    history: Batch,
    running: Floats,
    attributes: Mapping[str, Attributes],
    layout: Layout,
) -> Iterator[Life]:
    rules, record, undo = Rules(layout), blank(layout).copy(), Undo()
    told = {name.casefold(): value for name, value in attributes.get(machine, {}).items()}
    stretches = np.split(rows, np.searchsorted(rows, [place for place, _ in events]))
    seen: list[tuple[Indices, Floats]] = []
    for stretch, event in zip(stretches, [*(event for _, event in events), None], strict=True):
        clock = Clock(*record["clock"][0].tolist())
        age = _advance(clock, rules, history.time[stretch], history.meter[stretch], running[stretch])
        record["clock"] = row_of(clock)
        if not record["retired"][0]:
            seen.append((stretch[age >= 0], age[age >= 0]))
        ended = event is None
        if event and event.kind in _RENEWALS:
            with suppress(Refused):
                ended = apply_event(record, undo, event, rules) == "applied"
        if ended and seen:
            found, ages = (np.concatenate(column) for column in zip(*seen, strict=True))
            failed = event is not None and event.kind == "failed"
            # Without a failure, the last reading is the last sign that the part worked.
            end = record["clock"][0, FIELDS["installed"]] - clock.installed if failed else 0.0
            ages = np.maximum.accumulate(ages)
            yield Life(machine, found, ages, float(ages.max(initial=end)), failed, clock.assumed > 0, told)
            seen = []
        if event:
            told = told | {name.casefold(): value for name, value in event.attributes.items()}


def _advance(clock: Clock, rules: Rules, time: Floats, meter: Floats, running: Floats) -> Floats:
    """The age at each reading; NaN where the machine stood or the reading cannot be placed."""
    age = []
    for t, m, r in zip(time.tolist(), meter.tolist(), running.tolist(), strict=True):
        at = clock.advance(t, m, r, nan, rules)
        age.append(at - clock.installed if clock.running else nan)
    return np.array(age, np.float64)


def well_dated(lives: Sequence[Life]) -> list[Life]:
    """The lives whose ages can be believed, if enough of them failed to stand for all.

    With no known installation, a clock counts from first sight, and a meter may count earlier parts too.
    """
    known = [life for life in lives if not life.assumed]
    if sum(life.failed for life in known) < max(5, sum(life.failed for life in lives) / 4):
        return list(lives)
    oldest = max(life.end for life in known)
    return [life for life in lives if not life.assumed or 0 < life.entry < oldest]

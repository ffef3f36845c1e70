"""The worker's engine over a recorded history."""

from collections.abc import Iterator
from dataclasses import replace
from math import nan

from wearline.core.engine import Engine
from wearline.core.events import MAIN, RENEWALS, Batch
from wearline.core.fleet import Fleet
from wearline.core.layout import Layout
from wearline.core.model import Model
from wearline.core.moments import Moments
from wearline.core.outcome import Outcome
from wearline.core.parts import Component, Parts

CHUNK = 4096


def replay(fleet: Fleet, history: Batch, every: bool = True) -> Iterator[Outcome]:
    """One outcome for each CHUNK readings. A `Scored.position` counts from the start of its chunk."""
    engine = Engine(fleet, every)
    for batch in history.split(CHUNK):
        yield engine.step(batch)
        fleet.forget_changes()


def of_components(history: Batch, components: list[str]) -> Batch:
    """The history without the events of other components. A renewal that names none is `main`'s."""
    wanted, events = {name.casefold() for name in components}, []
    for place, event in history.events:
        if event.component is None and event.kind in RENEWALS:
            event = replace(event, component=MAIN)
        if event.component is None or event.component.casefold() in wanted:
            events.append((place, event))
    return replace(history, events=events)


def tracked(fleet: Fleet, history: Batch, outcome: Outcome) -> Iterator[tuple[Parts, Moments]]:
    """The state after each reading, without scoring it.

    `position` is the reading's place in `history`. Within a chunk the order is not that of the history.
    """
    engine, history = Engine(fleet), of_components(history, [one.name for one in fleet.components])
    for number, batch in enumerate(history.split(CHUNK)):
        engine.update(batch, nan, outcome)
        fleet.forget_changes()
        for parts in fleet.tables:
            pending, parts.pending = [m for m in parts.pending if m.position[0] >= 0], []
            if pending:
                moments = Moments.join(pending)
                moments.position = moments.position + number * CHUNK
                yield parts, moments


def states(layout: Layout, history: Batch, component: str = MAIN) -> Iterator[Moments]:
    """What a model would be shown after each reading: the features for training."""
    fleet = Fleet([Component(Model.without_forecasts(layout), name=component)])
    return (moments for _, moments in tracked(fleet, history, Outcome()))

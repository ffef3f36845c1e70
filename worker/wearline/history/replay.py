"""The worker's engine over a recorded history."""

from collections.abc import Iterator

from wearline.core.engine import Engine
from wearline.core.events import Batch
from wearline.core.fleet import Fleet
from wearline.core.layout import Layout
from wearline.core.model import Curves, Inputs, Model
from wearline.core.outcome import Outcome
from wearline.core.parts import Component
from wearline.core.tracker import Moments

CHUNK = 4096


def replay(fleet: Fleet, history: Batch, every: bool = True) -> Iterator[Outcome]:
    """One outcome for each CHUNK readings. A `Scored.position` counts from the start of its chunk."""
    engine = Engine(fleet, every)
    for batch in history.split(CHUNK):
        yield engine.step(batch)
        fleet.forget_changes()


def states(layout: Layout, history: Batch, component: str = "main") -> Iterator[Moments]:
    """What a model would be shown after each reading, with no model: the features for training.

    `position` is the reading's place in `history`. Within a chunk the order is not that of the history.
    """
    fleet = Fleet([Component(Model(_no_model, layout, layout.life), name=component)])
    engine, parts = Engine(fleet), fleet.tables[0]
    for number, batch in enumerate(history.split(CHUNK)):
        engine.update(batch, float("nan"), Outcome())
        pending, parts.pending = [m for m in parts.pending if m.position[0] >= 0], []
        fleet.forget_changes()
        if pending:
            moments = Moments.join(pending)
            moments.position = moments.position + number * CHUNK
            yield moments


def _no_model(inputs: Inputs) -> Curves:
    raise AssertionError("states are never scored")

"""The pieces that every program with a store has, joined to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wearline.config.settings import Settings
from wearline.core.events import Attributes
from wearline.delivery.outbox import Outbox
from wearline.models.catalog import Served
from wearline.runtime.pipeline import Pipeline
from wearline.stores.contract import Store
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health
from wearline.web.view import View


@dataclass(frozen=True)
class Assembly:
    settings: Settings
    store: Store
    outbox: Outbox
    health: Health
    counts: Counts
    pipeline: Pipeline
    view: View


def assemble(
    settings: Settings,
    store: Store,
    catalog: Sequence[Served],
    attributes: Mapping[str, Attributes] | None = None,
) -> Assembly:
    outbox, health, counts = Outbox(store), Health(), Counts()
    pipeline = Pipeline(settings, store, catalog, outbox, health, counts, attributes)
    view = View(settings, store, outbox, health, counts, attributes, pipeline.catalog, pipeline.census)
    return Assembly(settings, store, outbox, health, counts, pipeline, view)

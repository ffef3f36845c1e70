"""What the web server may see of the worker that it runs in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wearline.config.settings import Settings
from wearline.core.arrays import Array, Indices
from wearline.core.events import Attributes
from wearline.core.fleet import Fleet
from wearline.core.forecast.figures import FORECAST
from wearline.core.state import opaque
from wearline.delivery.outbox import Outbox
from wearline.models.catalog import Served
from wearline.stores.contract import Store
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health


@dataclass(frozen=True)
class Census:
    """A copy of the forecasts of one worker's parts in service."""

    machines: int
    forecasts: Array
    table: Indices  # each forecast's, into the three lists below
    row: Indices  # into its table's names
    components: list[str]
    units: list[str]
    names: list[list[str]]  # not copied, since a row's machine never changes

    @classmethod
    def of(cls, fleet: Fleet) -> "Census":
        rows = {parts: parts.in_service() for parts in fleet.tables if parts.serving}
        copies = [opaque(parts.forecasts)[chosen] for parts, chosen in rows.items()]
        return cls(
            machines=sum(int(parts.leads[chosen].sum()) for parts, chosen in rows.items()),
            forecasts=np.concatenate(copies).view(FORECAST),
            table=np.repeat(np.arange(len(rows)), [len(chosen) for chosen in rows.values()]),
            row=np.concatenate(list(rows.values())),
            components=[parts.component.name for parts in rows],
            units=[parts.layout.unit for parts in rows],
            names=[parts.machines for parts in rows],
        )


@dataclass(frozen=True)
class View:
    """Any thread may use all of it."""

    settings: Settings
    store: Store
    outbox: Outbox
    health: Health
    counts: Counts
    attributes: Mapping[str, Attributes] | None  # the machines table
    catalog: Callable[[], Sequence[Served]]
    census: Callable[[], Census]

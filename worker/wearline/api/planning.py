"""`wearline.plan`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from msgspec.structs import replace

from wearline.api.keywords import Costs, Files, Location, check_keywords, history_of, settings_of
from wearline.api.model import Model
from wearline.models.catalog import load_catalog
from wearline.planning import tables
from wearline.planning.loading import StoredFleet
from wearline.planning.planner import make_plan
from wearline.planning.request import MONTHS, SERVICE_LEVEL, Request, day_of, stop_costs_of, stops_of
from wearline.planning.wording import summary
from wearline.stores import open_store

if TYPE_CHECKING:
    import pandas as pd


class PlanKeywords(Files, Costs, total=False):
    months: int  # how far to look ahead
    service_level: float  # the chance that the stock is enough
    stop: date | str | Sequence[date | str]  # the coming planned stops
    stop_cost: float | str | Sequence[str] | Mapping[str, float]  # of a replacement in one, or by component
    start: date | str | None  # plan as of this day; by default now


@dataclass(frozen=True, repr=False)
class Plan:
    """Printed, it is a summary."""

    figures: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as `--json` prints them."""
        return self.figures

    @property
    def demand(self) -> "pd.DataFrame":
        """A row for each component and month."""
        import pandas as pd

        return pd.DataFrame(tables.demand_rows(self.figures), columns=list(tables.DEMAND_COLUMNS))

    @property
    def jobs(self) -> "pd.DataFrame":
        """A row for each part to replace up to the last stop, and for each that a notice names."""
        import pandas as pd

        return pd.DataFrame(tables.job_rows(self.figures), columns=list(tables.JOB_COLUMNS))

    def __repr__(self) -> str:
        return summary(self.figures)


def plan(
    model: Model | Location | None = None, store: Location | None = None, **keywords: Unpack[PlanKeywords]
) -> Plan:
    """Plan spares and stops for the parts in a worker's store, which is only read."""
    check_keywords(keywords, PlanKeywords)
    request, settings = _request(keywords), settings_of(keywords)
    if store is not None:
        settings = replace(settings, store=fspath(store))
    if model is not None:
        settings = replace(settings, model=None if isinstance(model, Model) else Path(model))
    catalog = load_catalog(settings, model.bundle if isinstance(model, Model) else None)
    attributes = None
    if settings.machines or keywords.get("machines") is not None:
        attributes = history_of(None, None, settings, keywords).attributes
    with closing(open_store(settings, create=False)) as opened:
        components = [served.component for served in catalog]
        fleet = StoredFleet(opened, components, attributes, settings.restart_averages)
        return Plan(make_plan(fleet, catalog, request))


def _request(keywords: Mapping[str, Any]) -> Request:
    costs, start = keywords.get("stop_cost"), keywords.get("start")
    if isinstance(costs, Mapping):
        costs = [f"{component}={cost}" for component, cost in costs.items()]
    return Request(
        months=keywords.get("months", MONTHS),
        service_level=keywords.get("service_level", SERVICE_LEVEL),
        stops=stops_of(_several(keywords.get("stop"))),
        stop_costs=stop_costs_of(_several(costs)),
        start=None if start is None else day_of(start, "start"),
    )


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]

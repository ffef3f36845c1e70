"""`wearline.replay`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from math import inf, isnan
from pathlib import Path
from typing import Any, Unpack

import msgspec
import numpy as np
import pandas as pd

from wearline.api.keywords import Costs, Files, Location, Tables, check_keywords, history_of, settings_of
from wearline.api.model import Model
from wearline.core.engine import Engine
from wearline.core.fleet import Fleet
from wearline.core.forecast.figures import FIELDS, FIGURES, FORECAST, describe
from wearline.core.forecast.urgency import by_urgency
from wearline.core.outcome import Outcome
from wearline.core.parts import Component
from wearline.core.words import natural_order
from wearline.delivery.wording import add_summaries
from wearline.files.history import History
from wearline.history import replay as engine
from wearline.history.tally import Tally, check_fit
from wearline.models.catalog import load_catalog

Row = dict[str, Any]
_ALERT_FIELDS = ("id", "kind", "status", "summary", "resolution", "reasons")


class ReplayKeywords(Files, Costs, total=False):
    pass


class Replay:
    """What a worker would have said of a history. Each table is worked out when it is first asked for."""

    def __init__(self, components: Sequence[Component], history: History, max_machines: int) -> None:
        check_fit([component.model.layout for component in components], history.batch)
        self._components, self._history, self._max_machines = components, history, max_machines

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """One row for every reading and event, in order for each part."""
        return _frame(self.each_forecast(), FIELDS)

    @cached_property
    def last(self) -> pd.DataFrame:
        """The last forecast of each part that is still in service."""
        return _frame(self.each_last(), FIELDS)

    @cached_property
    def alerts(self) -> pd.DataFrame:
        """One row each time an alert fired or resolved, with the forecast of that moment."""
        return _frame((row | row["forecast"] for row in self.each_alert()), (*_ALERT_FIELDS, *FIELDS))

    def each_forecast(self) -> Iterator[Row]:
        """The rows of `forecasts` one at a time, for a history too large to hold them all."""
        for outcome in self._run(self._new_fleet(), every=True):
            for scored in outcome.scored:
                yield from scored.described()

    def each_last(self, urgent_first: bool = False) -> Iterator[Row]:
        for _ in self._run(fleet := self._new_fleet(), every=False):
            pass
        last = [
            (machine, parts.component.name, parts.forecasts[row])
            for machine in sorted(fleet.machines, key=natural_order)
            for parts, row in fleet.places(machine)
            if not parts.records["retired"][row] and not np.isnan(parts.forecasts["age"][row])
        ]
        if urgent_first:
            last = [last[place] for place in by_urgency(np.array([one[2] for one in last], FORECAST))]
        return (describe(*one) for one in last)

    def each_alert(self) -> Iterator[Row]:
        for outcome in self._run(self._new_fleet(), every=False):
            add_summaries(outcome.alerts)
            rows = [msgspec.to_builtins(alert) for alert in outcome.alerts]
            yield from sorted(rows, key=lambda row: row["forecast"]["time"] or "")

    def _new_fleet(self) -> Fleet:
        return Fleet(self._components, self._history.attributes, self._max_machines)

    def _run(self, fleet: Fleet, every: bool) -> Iterator[Outcome]:
        batch, tally = self._history.batch, Tally()
        for outcome in engine.replay(fleet, batch, every):
            tally.add(outcome)
            yield outcome
        # With no readings only the worker's timer would have aged the parts, up to the last event.
        times = [event.time for _, event in batch.events if not isnan(event.time)]
        if times and not len(batch):
            while (outcome := Engine(fleet).tick(max(times), listening_since=inf)).scored:
                yield outcome
        tally.report()


def _frame(rows: Iterable[Row], columns: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(list(rows), columns=list(columns)).astype(dict.fromkeys(("age", *FIGURES), float))
    for name in ("time", "replace_date", "failure_date"):
        table[name] = pd.to_datetime(table[name], utc=True, format="ISO8601", errors="coerce")
    return table


def replay(
    model: Model | Location | None,
    readings: "Tables | None" = None,
    events: "Tables | None" = None,
    **keywords: Unpack[ReplayKeywords],
) -> Replay:
    """Score recorded history as the worker would have. With no `model`, the `config` names the models."""
    check_keywords(keywords, ReplayKeywords)
    settings = settings_of(keywords)
    if model is not None:
        settings = msgspec.structs.replace(settings, model=None if isinstance(model, Model) else Path(model))
    catalog = load_catalog(settings, model.bundle if isinstance(model, Model) else None)
    history = history_of(readings, events, settings, keywords)
    return Replay([served.component for served in catalog], history, settings.limits.machines)

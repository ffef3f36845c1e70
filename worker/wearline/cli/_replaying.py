"""History through the engine, for `replay` and `backfill`: checks before, a tally after, and the tables."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import inf, isnan
from typing import Any

import click
import msgspec
import numpy as np
from rich.cells import cell_len

from wearline.config.settings import Settings
from wearline.core.engine import Engine
from wearline.core.errors import WearlineError
from wearline.core.events import Batch
from wearline.core.fleet import Fleet
from wearline.core.forecast.figures import describe
from wearline.core.layout import unit_seconds
from wearline.core.outcome import Outcome
from wearline.files.history import History
from wearline.files.report import counted, listed
from wearline.history.replay import replay
from wearline.models.catalog import Served

log = logging.getLogger("wearline")
Row = dict[str, Any]
_URGENCY = ("replace", "plan", "unknown", "run")


def check_fit(catalog: Sequence[Served], batch: Batch) -> None:
    """Refuse a history from which no model can tell anything, and name the signals that it lacks."""
    layouts = [served.component.model.layout for served in catalog]
    if np.isnan(batch.meter).all() and len(batch) and not any(unit_seconds(one.unit) for one in layouts):
        raise WearlineError(
            f"the model counts age in {layouts[0].unit}, so the readings need a meter: --column meter=NAME"
        )
    have = {name.casefold() for name in batch.signals}
    wanted = dict.fromkeys(s.name for one in layouts for s in one.signals if s.used and s.role != "attribute")
    absent = [name for name in wanted if name.casefold() not in have]
    if len(batch) and absent and len(absent) == len(wanted):
        raise WearlineError(
            f"the readings have none of the model's signals ({listed(wanted, 8)}), only "
            f"{listed(batch.signals, 8) or 'a time or meter'}. Rename a column with --column SIGNAL=NAME"
        )
    if absent:
        log.warning("the history lacks these signals of the model: %s", listed(absent, 20))


class Tally:
    """What the engine made of a history."""

    def __init__(self) -> None:
        self.readings, self.events = Counter[str](), Counter[str]()
        self._rejected: dict[str, Counter[str]] = {}

    def add(self, outcome: Outcome) -> None:
        self.readings.update(outcome.readings)
        self.events.update(outcome.events)
        for one in outcome.rejections:
            self._rejected.setdefault(one.reason, Counter())[one.machine] += one.count

    def report(self) -> None:
        for reason, machines in self._rejected.items():
            log.warning("%s of %s rejected: %s", counted(machines.total(), "row"), listed(machines), reason)
        for noun, counts in (("reading", self.readings), ("event", self.events)):
            if counts.total():
                old = f", {counts['duplicate']:,} changed nothing" if counts["duplicate"] else ""
                log.info("%s applied%s", counted(counts["applied"], noun), old)
        both = self.readings + self.events
        if both["rejected"] == both.total():
            raise WearlineError(f"every row was rejected: {next(iter(self._rejected))}")


class Replay:
    def __init__(self, settings: Settings, catalog: Sequence[Served], history: History) -> None:
        check_fit(catalog, history.batch)
        components = [served.component for served in catalog]
        self._fleet = Fleet(components, history.attributes, settings.limits.machines)
        self._batch, self.tally = history.batch, Tally()

    def _outcomes(self, every: bool) -> Iterator[Outcome]:
        for outcome in replay(self._fleet, self._batch, every):
            self.tally.add(outcome)
            yield outcome
        # With no readings only the worker's timer would have aged the parts, up to the last event.
        times = [event.time for _, event in self._batch.events if not isnan(event.time)]
        if times and not len(self._batch):
            while (outcome := Engine(self._fleet).tick(max(times), listening_since=inf)).scored:
                yield outcome

    def every(self) -> Iterator[Row]:
        for outcome in self._outcomes(every=True):
            for scored in outcome.scored:
                yield from scored.described()

    def last(self) -> Iterator[Row]:
        """Of each part that is not retired."""
        for _ in self._outcomes(every=False):
            pass
        for machine in sorted(self._fleet.machines, key=natural):
            for parts, row in self._fleet.places(machine):
                if not parts.records["retired"][row] and not np.isnan(parts.forecasts["age"][row]):
                    yield describe(machine, parts.component.name, parts.forecasts[row])

    def alerts(self) -> Iterator[Row]:
        for outcome in self._outcomes(every=False):
            rows = [msgspec.to_builtins(alert) for alert in outcome.alerts]
            yield from sorted(rows, key=lambda row: row["forecast"]["time"] or "")


def natural(name: str) -> list[str]:
    """A key by which pump-2 sorts before pump-10."""
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def flat(row: Row) -> Row:
    """A forecast or an alert with one value a cell."""
    cells = {name: value for name, value in row.items() if name not in ("forecast", "reasons")}
    cells |= row.get("forecast", {})
    return cells | {"flags": " ".join(cells["flags"])}


def show_forecasts(rows: list[Row]) -> None:
    rows.sort(key=lambda row: (_URGENCY.index(row["action"]), -(row["risk_score"] or 0)))
    columns = {
        "machine": [row["machine"] for row in rows],
        "component": [row["component"] for row in rows],
        "as of": [_when(row) for row in rows],
        "age": [f"{_figure(row['age'])} {row['unit']}" for row in rows],
        "remaining": [_figure(row["remaining_median"]) for row in rows],
        "5% to 95%": [f"{_figure(row['remaining_low'])} to {_figure(row['remaining_high'])}" for row in rows],
        "replace in": [_figure(row["replace_in"]) for row in rows],
        "action": [row["action"] for row in rows],
        "flags": [" ".join(row["flags"]) for row in rows],
    }
    _show(columns, "No part is in service at the end.")


def show_alerts(rows: list[Row]) -> None:
    columns = {
        "time": [_when(row["forecast"]) for row in rows],
        "age": [_figure(row["forecast"]["age"]) for row in rows],
        **{
            name: [row[name] for row in rows]
            for name in ("machine", "component", "kind", "status", "summary")
        },
    }
    _show(columns, "No alert fired.")


def _show(columns: dict[str, list[str]], nothing: str) -> None:
    """Plain aligned text: no cell is ever cut to fit, and none is taken for markup."""
    shown = [[name, *cells] for name, cells in columns.items() if any(cells)]
    shown = [column for column in shown if set(column) != {"component", "main"}]
    widths = [max(map(cell_len, column)) for column in shown]
    for line in zip(*shown, strict=True):
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        click.echo("  ".join(padded).rstrip())
    if not shown:
        click.echo(nothing)


def _when(forecast: Row) -> str:
    return f"{forecast['time'][:16].replace('T', ' ')}Z" if forecast["time"] else ""


def _figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"

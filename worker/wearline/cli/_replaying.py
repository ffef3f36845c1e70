"""The tables that `replay` prints."""

from typing import Any

import click
from rich.cells import cell_len

from wearline.core.words import rounded

Row = dict[str, Any]


def flat(row: Row) -> Row:
    """A forecast or an alert with one value a cell."""
    cells = {
        name: value
        for name, value in row.items()
        if name not in ("forecast", "reasons", "faults", "evidence", "horizon", "acknowledged")
    }
    cells |= row.get("forecast", {})
    return cells | {"flags": " ".join(cells["flags"])}


def show_forecasts(rows: list[Row]) -> None:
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
    return "-" if value is None else rounded(value)

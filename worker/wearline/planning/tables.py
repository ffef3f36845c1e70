"""A plan as two flat tables, for a spreadsheet or a DataFrame."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from wearline.files.report import inert
from wearline.planning.planner import Json

_FIGURES = ("failures", "replacements", "demand", "cost")
DEMAND_COLUMNS = (
    *("component", "start", "end"),
    *(f"{name}{ending}" for name in _FIGURES for ending in ("", "_low", "_high")),
    "stock",
)
JOB_COLUMNS = (
    *("when", "machine", "component", "action", "due"),
    *("risk_before", "risk_of_waiting", "cost_of_waiting", "notice"),
)


def demand_rows(plan: Json) -> Iterator[Json]:
    """One for each component and month."""
    for component, found in plan["components"].items():
        for month in found["months"]:
            row = {"component": component, **month}
            for name in _FIGURES:
                row[f"{name}_low"], row[f"{name}_high"] = month[f"{name}_interval"]
            yield {column: row[column] for column in DEMAND_COLUMNS}


def job_rows(plan: Json) -> Iterator[Json]:
    """One for each job, and then one for each part that a notice names."""
    lists = [
        ("cannot wait", plan["cannot_wait"]),
        *((stop["date"], stop["parts"]) for stop in plan["stops"]),
        ("between stops", plan["between_stops"]),
    ]
    empty = dict.fromkeys(JOB_COLUMNS)
    for when, jobs in lists:
        for job in jobs:
            yield empty | job | {"when": when}
    for notice in plan["notices"]:
        for machine in notice["machines"]:
            yield empty | {"machine": machine, "component": notice["component"], "notice": notice["text"]}


TABLES = {"demand": (DEMAND_COLUMNS, demand_rows), "jobs": (JOB_COLUMNS, job_rows)}


def csv_chunks(plan: Json, table: str) -> Iterator[str]:
    """One of TABLES. All text is quoted, or a spreadsheet that splits at semicolons would find formulas in it."""
    columns, rows = TABLES[table]
    cells = ([inert(x) if isinstance(x, str) else x for x in row.values()] for row in rows(plan))
    chunk = [list(columns)]
    while chunk:
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(chunk)
        yield text.getvalue()
        chunk = list(islice(cells, 2000))

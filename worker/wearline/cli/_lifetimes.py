"""What `train --lifetimes` and `analyze` share: the table's options, and reading it."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearline.cli._options import PATH, F, together
from wearline.core.errors import WearlineError

if TYPE_CHECKING:
    from wearline.files.lifetimes import Lifetimes
    from wearline.files.settings import FileSettings
    from wearline_training.lifetimes.fit import Options
    from wearline_training.survival.columns import Screened

log = logging.getLogger("wearline")
_COLUMNS = {
    "duration": "The age at failure, or the age reached so far.",
    "event": "Whether the life ended in a failure: 1 or 0, yes or no, F or S.",
    "entry": "The age at which observation began, for parts not watched from new.",
    "weight": "How many lives the row stands for.",
    "upper": "The age when an inspection found the failure; the duration is then the last age known good.",
}


def table_options(function: F) -> F:
    decorated: F = together(
        click.option("--lifetimes", type=PATH, help="A table with one row a life."),
        *(click.option(f"--{name}", metavar="COLUMN", help=text) for name, text in _COLUMNS.items()),
        click.option(
            "--attribute",
            multiple=True,
            metavar="COLUMN",
            help="Use only the columns so named as attributes. Repeatable.  [default: all that can serve]",
        ),
        click.option(
            "--keep", multiple=True, metavar="COLUMN", help="Use a column that would be left out. Repeatable."
        ),
        click.option(
            "--category", multiple=True, metavar="COLUMN", help="This column's numbers are codes. Repeatable."
        ),
        click.option("--shape", type=float, help="Assume this Weibull shape, as with few or no failures."),
        click.option(
            "--strata", metavar="COLUMN", help="Give each of its categories a Cox baseline of its own."
        ),
        click.option("--robust", is_flag=True, help="Use robust (sandwich) errors for Cox's hazard ratios."),
    )(function)
    return decorated


def read_table(path: Path, files: "FileSettings", options: dict[str, Any]) -> "Lifetimes":
    from wearline.files.lifetimes import read_lifetimes
    from wearline_training.survival.columns import of_component

    for name in ("duration", "event"):
        if not options[name]:
            raise click.UsageError(f"--lifetimes needs --{name} COLUMN. {_COLUMNS[name]}")
    table = read_lifetimes(path, files, **{name: options[name] for name in _COLUMNS})
    return of_component(table, options["component"])


def read_lives(files: "FileSettings", options: dict[str, Any]) -> tuple["Lifetimes", "Screened", "Options"]:
    """The table, its lives with the attributes that can serve, and the options for fitting them."""
    from wearline_training.export.lifetimes import check_ages
    from wearline_training.lifetimes.fit import Options
    from wearline_training.survival.columns import Columns, column_named, screen

    table, strata = read_table(options["lifetimes"], files, options), options["strata"]
    _check_one_component(table, options)
    strata = column_named(table.attributes, strata, "--strata") if strata else None
    screened = screen(
        table, Columns(options["attribute"], options["keep"], [*options["category"], *filter(None, [strata])])
    )
    check_ages(screened.lives.oldest)
    for finding in screened.doubts + screened.findings():
        log.warning("%s", finding)
    return table, screened, Options(options["shape"], strata, options["robust"], options["seed"])


def _check_one_component(table: "Lifetimes", options: dict[str, Any]) -> None:
    """One curve through seals and bearings fits neither."""
    from wearline.files.cells import key
    from wearline.files.report import listed
    from wearline_training.survival.columns import component_column

    named = [name for flag in ("attribute", "keep", "category", "by") for name in options.get(flag, ())]
    if (column := component_column(table)) and key(column) not in map(key, [*named, options["strata"] or ""]):
        other = (
            f"compare them with --by {column}"
            if "by" in options
            else f"make {column!r} an attribute with --keep"
        )
        raise WearlineError(
            f"the table mixes the lives of {listed(table.attributes[column].dropna().unique())}, which need a "
            f"model each. Choose one with --component, or {other}"
        )


def unit_in(column: str) -> str | None:
    """The unit that a column's name states, as in `life_days` or `Age (h)`."""
    from wearline.core.layout import SECONDS, unit_seconds
    from wearline.files.cells import words_in

    names, words = {seconds: name for name, seconds in SECONDS.items()}, words_in(column)
    for word in reversed(words):
        if word in ("cycles", "km", "miles", "starts", "revolutions"):
            return word
        # A short form counts only after another word: a column called `y` is not in years.
        if (seconds := unit_seconds(word)) and (
            len(word) > 3 or word in ("hrs", "wks", "yrs") or word != words[0]
        ):
            return names[seconds]
    return None

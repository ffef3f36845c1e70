"""What `train` and `analyze` share for a table with one row a life: its keywords, and reading it."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from wearline.api.keywords import Names, Table, names, source
from wearline.core.errors import WearlineError
from wearline.files.source import Source

if TYPE_CHECKING:
    from wearline.files.lifetimes import Lifetimes
    from wearline.files.settings import FileSettings
    from wearline_training.lifetimes.fit import Options
    from wearline_training.survival.columns import Screened

log = logging.getLogger("wearline")
COLUMNS = {
    "duration": "The age at failure, or the age reached so far.",
    "event": "Whether the life ended in a failure: 1 or 0, yes or no, F or S. COLUMN=VALUE gives the value "
    "that marks a failure.",
    "entry": "The age at which observation began, for parts not watched from new.",
    "weight": "How many lives the row stands for.",
    "upper": "The age when an inspection found the failure; the duration is then the last age known good.",
    "mode": "How the life failed. With it, the event column may be left out.",
}


class LifeTable(TypedDict, total=False):
    """The first six name the table's columns, as COLUMNS describes them."""

    duration: str | None
    event: str | None
    entry: str | None
    weight: str | None
    upper: str | None
    mode: str | None
    attribute: Names  # use only these columns as attributes; by default all that can serve
    keep: Names  # use a column that would be left out
    category: Names  # these columns' numbers are codes
    shape: float | None  # assume this Weibull shape, as with few or no failures
    strata: str | None  # give each of this column's categories a Cox baseline of its own
    robust: bool  # use sandwich errors for Cox's hazard ratios


def read_table(path: Source, files: "FileSettings", options: Mapping[str, Any]) -> "Lifetimes":
    from wearline.files.lifetimes import read_lifetimes
    from wearline_training.survival.columns import of_component

    columns: dict[str, Any] = {name: options.get(name) for name in COLUMNS}
    table = read_lifetimes(path, files, **columns)
    return of_component(table, options.get("component"))


def read_lives(
    lifetimes: "Table", files: "FileSettings", options: Mapping[str, Any]
) -> tuple["Lifetimes", "Screened", "Options"]:
    """The table, its lives with the attributes that can serve, and the options for fitting them."""
    from wearline_training.export.lifetimes import check_ages
    from wearline_training.lifetimes.fit import Options
    from wearline_training.survival.columns import Columns, column_named, screen

    table, strata = read_table(source(lifetimes, "lifetimes"), files, options), options.get("strata")
    _check_one_component(table, options)
    strata = column_named(table.attributes, strata, "`strata=`") if strata else None
    only, kept, categories = (names(options.get(name)) for name in ("attribute", "keep", "category"))
    screened = screen(table, Columns(only, kept, [*categories, *names(strata)]))
    check_ages(screened.lives.oldest)
    for finding in screened.doubts + screened.findings():
        log.warning("%s", finding)
    return (
        table,
        screened,
        Options(options.get("shape"), strata, bool(options.get("robust")), options.get("seed", 0)),
    )


def _check_one_component(table: "Lifetimes", options: Mapping[str, Any]) -> None:
    """One curve through seals and bearings fits neither."""
    from wearline.core.words import listed
    from wearline.files.cells import key
    from wearline_training.survival.columns import component_column

    named = [name for flag in ("attribute", "keep", "category", "by") for name in names(options.get(flag))]
    if (column := component_column(table)) and key(column) not in map(
        key, [*named, options.get("strata") or ""]
    ):
        other = (
            f'compare them with `by="{column}"`'
            if "by" in options
            else f"make {column!r} an attribute with `keep=`"
        )
        raise WearlineError(
            f"the table mixes the lives of {listed(table.attributes[column].dropna().unique())}, which need a "
            f"model each. Choose one with `component=`, or {other}"
        )


def unit_in(column: str | None) -> str | None:
    """The unit that a column's name states, as in `life_days` or `Age (h)`."""
    from wearline.core.layout import SECONDS, unit_seconds
    from wearline.files.cells import words_in

    units, words = {seconds: name for name, seconds in SECONDS.items()}, words_in(column or "")
    for word in reversed(words):
        if word.endswith("cycles") or word in ("km", "miles", "starts", "revolutions"):
            return word
        # A short form counts only after another word: a column called `y` is not in years.
        if (seconds := unit_seconds(word)) and (
            len(word) > 3 or word in ("hrs", "wks", "yrs") or word != words[0]
        ):
            return units[seconds]
    return None

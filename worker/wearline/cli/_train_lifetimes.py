"""`wearline train --lifetimes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearline.cli._lifetimes import log, read_lives, table_options, unit_in
from wearline.cli._options import F, together
from wearline_training.lifetimes.families import FAMILIES

if TYPE_CHECKING:
    from wearline.files.settings import FileSettings

# The options that mean nothing without --lifetimes.
LIFETIME_OPTIONS = (
    "duration",
    "event",
    "entry",
    "weight",
    "upper",
    "attribute",
    "keep",
    "category",
    "shape",
    "strata",
    "robust",
    "family",
)


def lifetime_options(function: F) -> F:
    family = click.option(
        "--family",
        type=click.Choice(["auto", *FAMILIES], case_sensitive=False),
        metavar="NAME",
        help=f"{', '.join(FAMILIES)}, or auto to pick by cross-validation.  [default: auto]",
    )
    decorated: F = together(table_options, family)(function)
    return decorated


def train_lifetimes(
    files: "FileSettings",
    options: dict[str, Any],
    out: Path,
    unit: str | None = None,
    component: str | None = None,
    seed: int = 0,
) -> None:
    """`options` holds those of `lifetime_options`."""
    from wearline_training.lifetimes.train import train
    from wearline_training.reports.text import as_text

    if click.get_current_context().get_parameter_source("machines") is click.core.ParameterSource.COMMANDLINE:
        raise click.UsageError(
            "--machines does not go with --lifetimes: make its attributes columns of that table"
        )
    _, screened, fitting = read_lives(files, options | {"seed": seed, "component": component})
    if not unit and not (unit := unit_in(options["duration"])):
        log.warning("taking the ages to be in hours; if they are not, give --unit")
    blocks = train(
        screened.lives, options["family"] or "auto", fitting, out, unit or "hours", component or "main"
    )
    click.echo(as_text(blocks))

"""`wearline train --lifetimes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearline.cli._lifetimes import read_study, table_options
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
    from wearline_training.lifetimes.export import save_fit

    study = read_study(files, options | {"seed": seed})
    lives, name = study.screened.lives, options["family"] or "auto"
    name = "weibull" if name == "auto" else name
    fit = FAMILIES[name].fit(lives, study.options)
    bundle = save_fit(out, name, fit, lives, unit or "hours", component or "main")
    click.echo(f"Wrote {out}: {bundle.manifest.notes}")

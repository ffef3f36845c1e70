"""The options for a table of lifetimes, which `train` and `analyze` share."""

import click

from wearline.api.life_tables import COLUMNS
from wearline.cli._options import PATH, F, together


def table_options(function: F) -> F:
    decorated: F = together(
        click.option("--lifetimes", type=PATH, help="A table with one row a life."),
        *(click.option(f"--{name}", metavar="COLUMN", help=text) for name, text in COLUMNS.items()),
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

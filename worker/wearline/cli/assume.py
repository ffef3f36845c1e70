from pathlib import Path

import click

import wearline
from wearline.cli._options import PATH


@click.command()
@click.option(
    "--shape", type=float, required=True, help="The Weibull shape: 1 for random failures, 2 to 4 for wear."
)
@click.option("--scale", type=float, help="The age by which 63% have failed.")
@click.option("--b10", type=float, help="Instead of --scale: the age by which 10% have failed (L10).")
@click.option("--unit", default="hours", show_default=True, help="The unit of age: hours, days, cycles, km.")
@click.option("--component", default="main", show_default=True, help="The component that the model is for.")
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder for the model bundle.")
def command(
    shape: float, scale: float | None, b10: float | None, unit: str, component: str, out: Path
) -> None:
    """Write a model from an estimate, without data."""
    model = wearline.assume(shape, scale, b10, unit, component)
    model.save(out)
    click.echo(f"Wrote {out}. {model.summary}")

from math import isfinite, log
from pathlib import Path

import click

from wearline.cli._options import PATH
from wearline.core.errors import WearlineError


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
    from wearline_training.export.lifetimes import save_weibull
    from wearline_training.lifetimes.models.weibull import Weibull, check_shape
    from wearline_training.reports.page import number

    if (scale is None) == (b10 is None):
        raise click.UsageError("give either --scale or --b10")
    check_shape(shape)
    life = scale or b10 or 0.0
    if not (isfinite(life) and life > 0):
        raise WearlineError(
            f"--{'scale' if b10 is None else 'b10'} must be a finite age above 0, not {life:g}"
        )
    model = Weibull(scale or life / (-log(0.9)) ** (1 / shape), shape)
    save_weibull(out, model.scale, shape, unit, component)
    click.echo(
        f"Wrote {out}: a Weibull life of shape {shape:g} and scale {number(model.scale, 5)} {unit} "
        f"(B10 {number(model.life(0.1))}, median {number(model.life(0.5))}, mean {number(model.mean)}).\n"
        "Its forecasts carry the flag `assumed`."
    )
    if shape <= 1:
        click.echo(
            "With a shape of 1 or less, age does not raise the hazard: it will advise running to failure."
        )

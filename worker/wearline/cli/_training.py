"""What `train` and `backtest` share: their options, and a progress bar."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from wearline.cli._options import F, together
from wearline.core.errors import WearlineError


def training_options(function: F) -> F:
    decorated: F = together(
        click.option(
            "--conditions",
            metavar="A,B,C",
            help="Signals that describe how the machine is run, such as load and speed.",
        ),
        click.option("--unit", help="The unit of age: hours, days, cycles, km.  [default: hours]"),
        click.option("--component", help="The component whose events count.  [default: main]"),
        click.option("--running", metavar="TEST", help="When the machine runs, such as 'speed > 100'."),
        click.option("--rollover", type=float, help="The value at which the meter wraps to 0."),
        click.option("--max-gap", type=float, help="Without a meter, the most age that one silence adds."),
        click.option(
            "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="[default: 0]"
        ),
    )(function)
    return decorated


def check_writable(folder: Path) -> None:
    """Before the training, not after it."""
    existing = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise WearlineError(f"cannot write to {folder}: {existing} is not a writable folder")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and a line for each stage elsewhere."""
    from rich.console import Console
    from rich.progress import Progress

    stages: set[str] = set()
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("", total=1)

        def show(stage: str, share: float) -> None:
            bar.update(task, description=stage, completed=share)
            if bar.disable and stage not in stages:
                click.echo(f"{share:4.0%} {stage}", err=True)
            stages.add(stage)

        yield show

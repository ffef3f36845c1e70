"""`--dry-run`, which `run` and `bridge` share."""

from collections.abc import Callable
from typing import Any

import click

from wearline.cli._numbers import Finite
from wearline.cli._options import F, together
from wearline.core.errors import WearlineError

_SECONDS = 30.0


def dry_run_options(function: F) -> F:
    options: Callable[[F], F] = together(
        click.option(
            "--dry-run", is_flag=True, help="Only show what the MQTT topics decode to; change nothing."
        ),
        click.option(
            "--duration",
            type=Finite(0, min_open=True),
            metavar="SECONDS",
            help=f"How long a dry run listens.  [default: {_SECONDS:g}]",
        ),
    )
    return options(function)


def dry_seconds(options: dict[str, Any]) -> float | None:
    """How long to listen, or None for a real run."""
    if options["duration"] and not options["dry_run"]:
        raise WearlineError("--duration is for --dry-run")
    return (options["duration"] or _SECONDS) if options["dry_run"] else None

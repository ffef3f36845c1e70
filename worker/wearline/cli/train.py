import logging
from pathlib import Path
from typing import Any

import click

import wearline
from wearline.cli._files import file_options, history_options
from wearline.cli._lifetimes import table_options
from wearline.cli._options import PATH, config_option, policy_options, settings_from, typed
from wearline.cli._training import check_writable, progress_bar, training_options
from wearline.core.errors import WearlineError
from wearline.core.words import as_flags
from wearline_training.lifetimes.families import FAMILIES

log = logging.getLogger(__name__)


@click.command()
@history_options
@training_options
@click.option(
    "--fails-at", metavar="TEST", help="A level at which the part is finished, such as 'pressure_drop > 2.5'."
)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder for the model bundle.")
@click.option(
    "--follow",
    type=PATH,
    metavar="DIR",
    help="Keep this model's time scales, so that a worker keeps its state.  [default: the model in --out]",
)
@click.option("--afresh", is_flag=True, help="Follow no model: derive the time scales from the data.")
@table_options
@click.option(
    "--family",
    type=click.Choice(["auto", *FAMILIES], case_sensitive=False),
    metavar="NAME",
    help=f"{', '.join(FAMILIES)}, or auto to pick by cross-validation.  [default: auto]",
)
@policy_options
@file_options
@config_option
def command(out: Path, afresh: bool, **options: Any) -> None:
    """Fit a model to readings, with events if there are any, or to a table of lifetimes."""
    if options["lifetimes"] and typed("machines"):
        raise click.UsageError(
            "--machines does not go with --lifetimes: make its attributes columns of that table"
        )
    if afresh and (options["lifetimes"] or options["follow"]):
        raise click.UsageError(
            f"--afresh does not go with --{'follow' if options['follow'] else 'lifetimes'}"
        )
    settings = settings_from(options)
    check_writable(out)
    if not (afresh or options["follow"] or options["lifetimes"]):
        options["follow"] = _model_to_follow(out)
    with progress_bar() as progress:
        model = wearline.train(config=settings, progress=progress, **options)
    model.save(out)
    click.echo(as_flags(model.summary))
    log.info("wrote the model to %s", out)


def _model_to_follow(out: Path) -> "wearline.Model | None":
    """The model that is about to be replaced, if a worker's state depends on its time scales."""
    from wearline.models.bundle import MANIFEST

    if not (out / MANIFEST).exists():
        return None
    try:
        model = wearline.load(out)
    except WearlineError as error:
        raise WearlineError(f"{error}. Pass --afresh to write over it") from error
    if not model.manifest.layout.scales:
        return None
    log.info("keeping the time scales of the model in %s; --afresh derives new ones", out)
    return model

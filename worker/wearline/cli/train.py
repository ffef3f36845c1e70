import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearline.cli._files import file_options, file_settings, history_from, history_options
from wearline.cli._options import PATH, config_option, settings_from
from wearline.cli._train_lifetimes import LIFETIME_OPTIONS, lifetime_options, train_lifetimes
from wearline.cli._training import check_writable, options_from, progress_bar, training_options
from wearline.core.errors import WearlineError

if TYPE_CHECKING:
    from wearline.core.layout import Layout

log = logging.getLogger(__name__)
_HISTORY_OPTIONS = ("readings", "events", "conditions", "running", "rollover", "max_gap", "follow", "afresh")


@click.command()
@history_options
@training_options
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder for the model bundle.")
@click.option(
    "--follow",
    type=PATH,
    metavar="DIR",
    help="Keep this model's time scales, so that a worker keeps its state.  [default: the model in --out]",
)
@click.option("--afresh", is_flag=True, help="Follow no model: derive the time scales from the data.")
@lifetime_options
@file_options
@config_option
def command(out: Path, **options: Any) -> None:
    """Fit a model to readings and events, or to a table of lifetimes."""
    settings = settings_from(options)
    check_writable(out)
    if options["lifetimes"]:
        _refuse(options, _HISTORY_OPTIONS, "does not go with --lifetimes")
        files = file_settings(settings, options)
        train_lifetimes(files, options, out, options["unit"], options["component"], options["seed"])
        return
    if not options["readings"] or not (options["events"] or settings.files.work_orders):
        raise click.UsageError("give --readings and --events, or --lifetimes")
    _refuse(options, LIFETIME_OPTIONS, "needs --lifetimes")

    from wearline_training.reports.text import as_text
    from wearline_training.sensor.summary import summary
    from wearline_training.sensor.train import train

    chosen = options_from(options, _previous(out, options))
    history = history_from(settings, options)
    with progress_bar() as progress:
        trained = train(history, chosen, progress)
    trained.save(out)
    click.echo(as_text(summary(trained)))
    log.info("wrote the model to %s", out)


def _refuse(options: dict[str, Any], names: tuple[str, ...], why: str) -> None:
    for name in names:
        if options.get(name):
            raise click.UsageError(f"--{name.replace('_', '-')} {why}")


def _previous(out: Path, options: dict[str, Any]) -> "Layout | None":
    from wearline.models.bundle import MANIFEST, load_bundle

    if options["follow"]:
        _refuse(options, ("afresh",), "does not go with --follow")
        return load_bundle(options["follow"]).manifest.layout
    if options["afresh"] or not (out / MANIFEST).exists():
        return None
    try:
        layout = load_bundle(out).manifest.layout
    except WearlineError as error:
        raise WearlineError(f"{error}. Pass --afresh to write over it") from error
    if not layout.scales:
        return None
    log.info("keeping the time scales of the model in %s; --afresh derives new ones", out)
    return layout

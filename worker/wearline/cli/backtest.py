from pathlib import Path
from typing import Any

import click

import wearline
from wearline.cli._files import check_outputs, file_options, history_options
from wearline.cli._options import PATH, config_option, policy_options, settings_from
from wearline.cli._reports import show_report
from wearline.cli._training import check_writable, progress_bar, training_options


@click.command()
@history_options
@training_options
@click.option(
    "--split", metavar="DATE", help="Train before this date and test from it on, instead of by folds."
)
@click.option(
    "--rule", metavar="TEST", help="Your present rule, such as 'vibration > 7.1 or temperature > 90'."
)
@click.option("--model", type=PATH, metavar="DIR", help="Judge this model instead of training one.")
@click.option("--out", type=PATH, metavar="FILE", help="Write the report to this HTML file.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON instead of the summary.")
@policy_options
@file_options
@config_option
def command(out: Path | None, as_json: bool, **options: Any) -> None:
    """Find what acting on the alerts would have saved on a recorded history."""
    settings = settings_from(options)
    if out:
        check_outputs(settings, out)
        check_writable(out.parent)
    with progress_bar() as progress:
        report = wearline.backtest(config=settings, progress=progress, **options)
    show_report(report, out, as_json)

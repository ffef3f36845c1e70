import json
import logging
from pathlib import Path
from typing import Any

import click

from wearline.cli._files import check_outputs, file_options, history_from, history_options
from wearline.cli._options import PATH, config_option, policy_options, settings_from
from wearline.cli._training import check_writable, options_from, progress_bar, training_options

log = logging.getLogger(__name__)


@click.command()
@history_options
@training_options
@click.option("--out", type=PATH, metavar="FILE", help="Write the report to this HTML file.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON instead of the summary.")
@policy_options
@file_options
@config_option
def command(out: Path | None, as_json: bool, **options: Any) -> None:
    """Find what acting on the alerts would have saved on a recorded history."""
    settings = settings_from(options)
    if not options["readings"] or not (options["events"] or settings.files.work_orders):
        raise click.UsageError("give --readings and --events")
    policy = settings.policy.resolve()
    if out:
        check_outputs(settings, out)
        check_writable(out.parent)

    from wearline_training.reports.backtest import page, words
    from wearline_training.reports.backtest.run import backtest, record_of
    from wearline_training.reports.page import write_page
    from wearline_training.reports.text import as_text
    from wearline_training.sensor.train import train

    chosen = options_from(options)
    history = history_from(settings, options)
    with progress_bar() as progress:
        trained = train(history, chosen, lambda stage, share: progress(stage, 0.85 * share))
        progress("Replaying", 0.85)
        result = backtest(history, trained, policy, chosen.seed)
    if out:
        write_page(out, page.page(result))
    click.echo(json.dumps(record_of(result)) if as_json else as_text(words.summary(result)))
    if out:
        log.info("wrote the report to %s", out)
    elif not as_json:
        click.echo("\nFor the plots and the full report, add --out report.html")

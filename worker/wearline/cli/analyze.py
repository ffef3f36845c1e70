from pathlib import Path
from typing import Any

import click

import wearline
from wearline.cli._files import check_outputs, file_options
from wearline.cli._lifetimes import table_options
from wearline.cli._options import PATH, config_option, policy_options, settings_from, typed
from wearline.cli._reports import show_report
from wearline_training.lifetimes.families import FAMILIES


@click.command()
@table_options
@click.option("--unit", help="The unit of age, for labels.  [default: from the duration column's name]")
@click.option("--component", help="Only this component's lives, if the table has several.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Compare this column's groups. Repeatable.")
@click.option(
    "--at", multiple=True, metavar="NAME=VALUE,…", help="Find the best age for such a part. Repeatable."
)
@click.option("--compare", is_flag=True, help="Score every family on held-out lives.")
@click.option(
    "--family",
    multiple=True,
    type=click.Choice(list(FAMILIES), case_sensitive=False),
    metavar="NAME",
    help="Compare only the families so named. Repeatable.",
)
@click.option("--test", type=PATH, help="Compare on this table's lives instead of by cross-validation.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For the folds and the networks.")
@click.option("--out", type=PATH, metavar="FILE", help="Write the report to this HTML file.")
@click.option("--scores", type=PATH, metavar="FILE", help="Write each life's risk score to this CSV file.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON instead of the summary.")
@policy_options
@file_options
@config_option
def command(out: Path | None, scores: Path | None, as_json: bool, **options: Any) -> None:
    """Study a table of lifetimes, and find the best age to replace."""
    from wearline.files.writing import replacing, write_csv

    if not options["lifetimes"]:
        raise click.UsageError("give --lifetimes FILE, a table with one row a life")
    # The API refuses these, but a variable or a file that sets them for the worker is no mistake.
    thresholds = {
        n: options[n] for n in ("min_remaining", "max_failure_probability", "max_hazard") if typed(n)
    }
    settings = settings_from(options)
    check_outputs(settings, out, scores)
    report = wearline.analyze(config=settings, **options, **thresholds)
    if scores and report.scores is not None:
        with replacing(scores) as file:
            write_csv(file, report.scores.to_dict("records"))
    show_report(report, out, as_json)

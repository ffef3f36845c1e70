import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearline.cli._files import check_outputs, file_options, file_settings
from wearline.cli._lifetimes import log, read_lives, read_table, table_options, unit_in
from wearline.cli._options import PATH, config_option, policy_options, settings_from
from wearline.core.errors import WearlineError
from wearline_training.lifetimes.families import FAMILIES

if TYPE_CHECKING:
    from wearline.core.arrays import Indices
    from wearline_training.reports.analysis.risk_groups import Risk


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
    _check(options)
    settings = settings_from(options)
    check_outputs(settings, out, scores)

    from wearline_training.reports.analysis.record import record_of
    from wearline_training.reports.analysis.sections import page, summary
    from wearline_training.reports.analysis.study import Request, analyze
    from wearline_training.reports.page import write_page
    from wearline_training.reports.text import as_text
    from wearline_training.survival.columns import encode

    policy, files = settings.policy.resolve(), file_settings(settings, options)
    table, screened, fitting = read_lives(files, options)
    test = options["test"] and encode(read_table(options["test"], files, options), screened.lives.attributes)
    request = Request(
        policy,
        fitting,
        options["by"],
        options["at"],
        bool(options["compare"] or options["family"] or options["test"]),
        [name for name in FAMILIES if name in options["family"]],
        test,
        options["lifetimes"].name,
        options["duration"],
        options["unit"] or unit_in(options["duration"]) or "",
    )
    study = analyze(screened, table.attributes, request)
    record = record_of(study)
    if out:
        write_page(out, page(study, record))
    if scores:
        _write_scores(scores, table.rows, study.risk)
    click.echo(json.dumps(record) if as_json else as_text(summary(study, record)))
    if out:
        log.info("wrote the report to %s", out)
    elif not as_json:
        click.echo("\nFor the plots and the full report, add --out report.html")


def _check(options: dict[str, Any]) -> None:
    if not options["lifetimes"]:
        raise click.UsageError("give --lifetimes FILE, with --duration COLUMN and --event COLUMN")
    for name in ("min_remaining", "max_failure_probability", "max_hazard"):
        if click.get_current_context().get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(
                f"--{name.replace('_', '-')} sets off alerts; the analysis goes by cost alone"
            )
    for name in options["family"]:
        if why := FAMILIES[name].missing():
            raise WearlineError(f"the family {name} cannot be fitted: {why}")


def _write_scores(path: Path, rows: "Indices", risk: "Risk") -> None:
    from wearline.core.forecast.figures import RISK_GROUPS
    from wearline.files.writing import replacing, write_csv

    lives = zip(rows.tolist(), risk.scores.round(6).tolist(), risk.group, strict=True)
    with replacing(path) as file:
        write_csv(
            file, ({"row": row, "risk_score": x, "risk_group": RISK_GROUPS[at]} for row, x, at in lives)
        )

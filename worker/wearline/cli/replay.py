import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import wearline
from wearline.cli._files import check_outputs, file_options, history_options
from wearline.cli._options import PATH, config_option, model_option, policy_options, settings_from


@click.command()
@model_option
@history_options
@click.option("--last", is_flag=True, help="Only each part's last forecast, as the table shows.")
@click.option("--alerts", is_flag=True, help="The alerts that fired and resolved, in place of forecasts.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.option("--csv", "as_csv", is_flag=True, help="CSV, for a spreadsheet.")
@click.option("--out", type=PATH, help="Write to this file: JSON lines for .json or .jsonl, else CSV.")
@config_option
@policy_options
@file_options
def command(last: bool, alerts: bool, as_json: bool, as_csv: bool, out: Path | None, **options: Any) -> None:
    """Score recorded history as the worker would have.

    Shows each part's last forecast. --json, --csv and --out give one for every reading and event.
    """
    import msgspec

    from wearline.cli import _replaying as replaying
    from wearline.files.writing import replacing, write_csv

    if as_json and as_csv:
        raise click.UsageError("choose --json or --csv")
    if last and alerts:
        raise click.UsageError("choose --last or --alerts")
    settings = settings_from(options)
    check_outputs(settings, out)
    as_json |= bool(out and not as_csv and out.suffix.lower() in (".json", ".jsonl"))
    table = not (as_json or as_csv or out)
    with replacing(out) if out else nullcontext(sys.stdout) as file:
        run = wearline.replay(None, config=settings, **options)
        rows = run.each_alert() if alerts else run.each_last(table) if last or table else run.each_forecast()
        if table:
            (replaying.show_alerts if alerts else replaying.show_forecasts)(list(rows))
        elif as_json:
            file.writelines(msgspec.json.encode(row).decode() + "\n" for row in rows)
        else:
            write_csv(file, map(replaying.flat, rows))

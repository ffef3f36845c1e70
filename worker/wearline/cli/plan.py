import json
from pathlib import Path
from typing import Any

import click

from wearline.cli._files import check_outputs
from wearline.cli._options import (
    PATH,
    config_option,
    model_option,
    policy_options,
    setting,
    settings_from,
    store_option,
)
from wearline.core.words import as_flags
from wearline.planning.request import MONTHS, SERVICE_LEVEL


@click.command()
@model_option
@store_option
@click.option("--months", type=int, default=MONTHS, show_default=True, help="How far to look ahead.")
@click.option(
    "--service-level",
    type=float,
    default=SERVICE_LEVEL,
    show_default=True,
    help="The chance that the stock is enough.",
)
@click.option("--stop", multiple=True, metavar="DATE", help="A planned stop, such as 2027-03-15. Repeatable.")
@click.option(
    "--stop-cost",
    multiple=True,
    metavar="[COMPONENT=]COST",
    help="Of a replacement in a stop. Repeatable.  [default: half the planned cost]",
)
@click.option("--start", metavar="DATE", help="Plan as of this day.  [default: now]")
@click.option("--out", type=PATH, metavar="FILE", help="Write each month's demand to this CSV file.")
@click.option("--jobs", metavar="FILE", help="Write the jobs for the stops to this CSV file.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON instead of the summary.")
@setting("--machines", type=PATH, help="A table of machines and their attributes.")
@policy_options
@config_option
def command(out: Path | None, jobs: str | None, as_json: bool, **options: Any) -> None:
    """Plan the spares to stock, and the jobs for each planned stop.

    It reads the store, also while a worker runs. Give it the worker's model and costs.
    """
    from wearline.api.planning import plan
    from wearline.files.writing import replacing
    from wearline.planning import tables

    settings, jobs_file = settings_from(options), Path(jobs) if jobs else None
    check_outputs(settings, out, jobs_file)
    found = plan(config=settings, **options)
    for path, table in ((out, "demand"), (jobs_file, "jobs")):
        if path:
            with replacing(path) as file:
                file.writelines(tables.csv_chunks(found.to_dict(), table))
    click.echo(json.dumps(found.to_dict()) if as_json else as_flags(repr(found)))

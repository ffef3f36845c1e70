from typing import Any

import click

from wearline.cli._dry_run import dry_run_options, dry_seconds
from wearline.cli._options import (
    PATH,
    config_option,
    kafka_option,
    mqtt_option,
    no_token_option,
    setting,
    settings_from,
)


@click.command()
@mqtt_option
@kafka_option
@setting(
    "--store",
    metavar="URL|FILE",
    help="Redis or an SQLite file, beside which the bridge keeps its session's name and Sparkplug births.  "
    "[default: wearline.db]",
)
@setting("--listen", metavar="HOST:PORT", help="For /readyz, /metrics and /api/rejected.  [default: none]")
@no_token_option
@setting("--tags", type=PATH, help="A table that maps tags to machines and signals.")
@dry_run_options
@config_option
def command(**options: Any) -> None:
    """Carry readings from MQTT into Kafka, keyed by machine."""
    from wearline.cli._tables import side_tables
    from wearline.runtime.bridge import apart, run_bridge
    from wearline.runtime.dry_run import dry_run

    listen = options["listen"] is not None  # the file's address is the worker's
    settings = settings_from(options)
    if seconds := dry_seconds(options):
        return dry_run(apart(settings), *side_tables(settings), seconds, click.echo)
    run_bridge(settings, side_tables(settings)[1], listen)

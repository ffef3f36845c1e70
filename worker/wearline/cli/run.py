from typing import Any

import click

from wearline.cli._dry_run import dry_run_options, dry_seconds
from wearline.cli._numbers import Finite
from wearline.cli._options import (
    PATH,
    choose_broker,
    config_option,
    kafka_option,
    model_option,
    mqtt_option,
    no_token_option,
    policy_options,
    setting,
    settings_from,
    store_option,
)


@click.command()
@model_option
@mqtt_option
@kafka_option
@setting("--kafka-group", metavar="NAME", help="The consumer group.  [default: wearline]")
@store_option
@setting(
    "--listen", metavar="HOST:PORT", help="For the fleet page, API and metrics.  [default: 127.0.0.1:8470]"
)
@no_token_option
@setting("--webhook", metavar="URL", multiple=True, help="POST each alert here. May be repeated.")
@setting("--alertmanager", metavar="URL", multiple=True, help="Send alerts to it. Repeat for each instance.")
@setting("--machines", type=PATH, help="A table of machines and their attributes.")
@setting("--tags", type=PATH, help="A table that maps tags to machines and signals.")
@setting("--publish-forecasts", is_flag=True, help="Also publish every part's latest forecast.")
@setting(
    "--silent-after",
    type=Finite(0, min_open=True),
    metavar="SECONDS",
    help="Silence that raises an alert.  [default: learnt]",
)
@setting(
    "--restart-averages",
    is_flag=True,
    help="Load a model with other time scales even if the kept history is too short to rebuild its averages.",
)
@dry_run_options
@config_option
@policy_options
def command(**options: Any) -> None:
    """Score a live stream, raise alerts and keep history.

    Without a model it makes no forecasts, but keeps history and watches limits and silence.
    """
    from wearline.cli._tables import side_tables
    from wearline.runtime.dry_run import dry_run
    from wearline.runtime.worker import run_worker

    choose_broker(options)
    settings = settings_from(options)
    if seconds := dry_seconds(options):
        return dry_run(settings, *side_tables(settings), seconds, click.echo)
    run_worker(settings, *side_tables(settings))

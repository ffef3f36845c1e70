import logging
import sys
import time
from collections import Counter
from contextlib import closing
from typing import Any

import click

from wearline.cli._files import file_options, history_options
from wearline.cli._options import config_option, model_option, policy_options, settings_from, store_option

log = logging.getLogger("wearline")


@click.command()
@model_option
@store_option
@history_options
@config_option
@policy_options
@file_options
def command(**options: Any) -> None:
    """Load history into the store, for true ages, baselines and plots.

    Run it before the worker first starts, with the worker's model and costs. Without a model it only keeps the history.
    """
    from wearline.api.keywords import history_of, settings_of
    from wearline.core.words import counted
    from wearline.history.tally import Tally, check_fit
    from wearline.models.catalog import load_catalog
    from wearline.runtime.backfill import Backfill, refuse_future
    from wearline.stores import open_store
    from wearline.stores.codec import alert_kind

    settings = settings_from(options)
    settings = settings_of({**options, "config": settings})
    catalog = load_catalog(settings, optional=True)
    history, tally = history_of(options["readings"], options["events"], settings, options), Tally()
    check_fit([served.component.model.layout for served in catalog], history.batch)
    refuse_future(history.batch, time.time())
    with closing(open_store(settings)) as store:
        backfill = Backfill(settings, store, catalog, history.attributes)
        with click.progressbar(
            length=len(history.batch), file=sys.stderr, hidden=not sys.stderr.isatty()
        ) as bar:
            for outcome in backfill.load(history.batch):
                tally.add(outcome)
                bar.update(outcome.readings.total())
    tally.report()
    if len(history.batch) and not tally.readings["applied"]:
        log.warning("the store already held these readings, or later ones. To start afresh, use a new store")
    kinds = Counter(map(alert_kind, backfill.outbox.open_alerts()))
    detail = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
    alerts = counted(kinds.total(), "open alert") + (f" ({detail})" if detail else "")
    click.echo(f"{store.name} holds {counted(len(backfill.fleet.machines), 'machine')} and {alerts}.")

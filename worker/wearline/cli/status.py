import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from wearline.cli._options import config_option, settings_from, store_option, typed
from wearline.core.errors import WearlineError

if TYPE_CHECKING:
    from wearline.config.settings import Settings
    from wearline.web.client import Client
    from wearline.web.queries import Json, Queries

log = logging.getLogger(__name__)

_GLIMPSE = 5  # rejected messages in the overview


@click.command()
@click.argument("machine", required=False)
@click.option(
    "--url",
    "--listen",
    "listen",
    envvar="WEARLINE_LISTEN",
    metavar="ADDRESS",
    help="The worker to ask: a URL or HOST:PORT.  [default: 127.0.0.1:8470]",
)
@store_option
@click.option(
    "--search", default="", metavar="TEXT", help="Only names, or rejected messages, that hold this."
)
@click.option("--action", type=click.Choice(["replace", "plan", "unknown", "run"]), help="Only these parts.")
@click.option("--rejected", is_flag=True, help="Only the rejected messages, with their payloads.")
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=20, show_default=True, help="Rows in each list."
)
@click.option("--json", "as_json", is_flag=True, help="Print the API's answers as one JSON object.")
@config_option
def command(
    machine: str | None,
    search: str,
    action: str | None,
    rejected: bool,
    limit: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Show parts by urgency, open alerts and rejected messages, or one MACHINE in full.

    It asks the running worker. With --store, or if no worker answers, it reads the store.
    """
    import msgspec

    from wearline.cli import _status

    query = {"order": "urgency", "search": search, "limit": str(limit)}
    with _open(settings_from(options)) as (fleet, place, summary):
        if rejected:
            answer = fleet.rejected(query | ({"search": machine} if machine else {}))
            view = _status.rejected(answer, payloads=True)
        elif machine is not None:
            answer = fleet.machine(machine)
            view = _status.machine(answer)
        else:
            answer = {
                "summary": summary,
                "machines": fleet.machines(query | {"action": action or ""}),
                "alerts": fleet.alerts(query),
                "rejected": fleet.rejected(query | {"limit": str(min(limit, _GLIMPSE)), "group": "true"}),
            }
            view = _status.overview(answer, place)
    for subsystem, problem in summary.get("problems", {}).items():
        log.warning("the worker is not ready, so forecasts may be out of date. %s: %s", subsystem, problem)
    for warning in summary.get("warnings", {}).values():
        log.warning("the worker warns: %s", warning)
    if as_json:
        click.echo(msgspec.json.encode(answer))
    else:
        _status.show(view)


@contextmanager
def _open(settings: "Settings") -> Iterator[tuple["Client | Queries", str, "Json"]]:
    """Whom to ask, its name for people, and its summary."""
    from wearline.stores import open_store
    from wearline.web.access import read_token
    from wearline.web.client import Client, NoWorker
    from wearline.web.queries import Queries

    absent = None
    if typed("listen") or not typed("store"):
        worker = Client(settings.listen, read_token(settings))
        try:
            summary = worker.summary({})
        except NoWorker as error:
            if typed("listen"):
                raise
            absent = error
        else:
            yield worker, worker.url, summary
            return
    try:
        store = open_store(settings, create=False)
    except WearlineError as error:
        if absent:
            raise WearlineError(f"{absent}; and {error}. Pass --url or --store") from error
        raise
    with closing(store):
        if absent:
            log.warning("%s. This is what the store last held", absent)
        queries = Queries(store)
        yield queries, store.name, queries.summary({})

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wearline.cli._options import PATH, config_option, settings_from, store_option, together
from wearline.core.words import counted, listed

if TYPE_CHECKING:
    from wearline.config.settings import Settings
    from wearline.stores.contract import Store

_which_store = together(store_option, config_option)
_yes = click.option("--yes", is_flag=True, help="Do not ask first.")


@click.group()
def command() -> None:
    """Back up, restore or copy the store, or delete a machine."""


@command.command()
@click.argument("file", type=PATH)
@_which_store
def backup(file: Path, **options: Any) -> None:
    """Write the store to FILE. Workers may keep running."""
    from wearline.stores.copying import back_up

    with _open(settings_from(options), create=False) as store:
        parts = back_up(store, file)
    click.echo(f"Backed up {counted(parts, 'part')} from {store.name} to {file}.")


@command.command()
@click.argument("backup")
@_which_store
@_yes
def restore(backup: str, yes: bool, **options: Any) -> None:
    """Put BACKUP in the store's place. Stop the workers first.

    BACKUP is a file from `wearline store backup`, or any other store. When a worker next starts, it tells the sinks
    which alerts have ended and which are open again.
    """
    from wearline.runtime import upkeep
    from wearline.stores import connect
    from wearline.stores.contract import PARTS
    from wearline.stores.migrations import migrate

    settings = settings_from(options)
    with _open(settings, backup, create=False) as source, closing(connect(settings)) as store:
        if (parts := store.count(PARTS)) and not yes:
            click.confirm(f"Replace the {counted(parts, 'part')} in {store.name}?", abort=True)
        migrate(store)
        done = upkeep.restore(source, store)
    since = done.taken or "the backup was taken"
    click.echo(f"Restored {counted(done.parts, 'part')} to {store.name}.")
    click.echo(f"The next worker resolves {counted(done.resolved, 'alert')} and reopens {done.reopened:,}.")
    click.echo(f"Readings and events since {since} are missing.")
    click.echo("Load them with `wearline backfill` before you start the worker.")
    if not done.knew_sinks:
        click.echo("Alerts raised since then are not known here. Close them in your receivers yourself.")


@command.command()
@click.argument("to")
@_which_store
def copy(to: str, **options: Any) -> None:
    """Copy the store to a new one. Stop the workers first.

    TO is redis://HOST:PORT/DB, or an SQLite file.
    """
    from wearline.stores import copying
    from wearline.stores.contract import PARTS

    settings = settings_from(options)
    with _open(settings, create=False) as source:
        held = copying.claim_for_copying(source)
        with _open(settings, to) as target:
            copying.copy(source, held, target)
            parts = target.count(PARTS)
    click.echo(f"Copied {counted(parts, 'part')} to {target.name}. Run the worker on that store from now on.")


@command.command()
@click.argument("machines", nargs=-1, required=True)
@_which_store
@_yes
def delete(machines: tuple[str, ...], yes: bool, **options: Any) -> None:
    """Delete MACHINES and their history. Stop the workers first.

    Their open alerts resolve. A machine that sends another reading comes back as a new one.
    """
    from wearline.runtime.upkeep import delete_machines
    from wearline.stores import refuse_backup
    from wearline.stores.migrations import migrate

    with _open(settings_from(options), create=False) as store:
        refuse_backup(store)
        if not yes:
            click.confirm(f"Delete all that {store.name} holds about {listed(machines)}?", abort=True)
        migrate(store)
        resolved = delete_machines(store, set(machines))
    click.echo(f"Deleted {listed(machines)}. The next worker resolves {counted(resolved, 'alert')}.")


def _open(settings: "Settings", name: str | None = None, create: bool = True) -> "closing[Store]":
    """The store that the settings name, or another with the same login."""
    from msgspec.structs import replace

    from wearline.stores import open_store

    return closing(open_store(settings if name is None else replace(settings, store=name), create))

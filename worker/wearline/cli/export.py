from contextlib import closing
from typing import Any

import click

from wearline.cli._options import PATH, config_option, settings_from, store_option


@click.command()
@store_option
@click.option("--out", type=PATH, metavar="DIR", required=True, help="The folder for the files.")
@config_option
def command(**options: Any) -> None:
    """Write the kept history as the files that `train` reads.

    The worker may go on running meanwhile.
    """
    from wearline.core.words import counted
    from wearline.history.exporting import FILES, export
    from wearline.stores import open_store

    with closing(open_store(settings_from(options), create=False)) as store:
        found = export(store, options["out"])
    click.echo(f"Wrote {', '.join(FILES)} to {options['out']}.")
    click.echo(
        f"They hold {counted(found.rows, 'row')} of readings from {counted(found.machines, 'machine')}, "
        f"{counted(found.events, 'event')} with {counted(found.failures, 'failure')}, "
        f"and {counted(found.alerts, 'alert')}."
    )
    if found.merged:
        click.echo(f"{found.merged / found.rows:.0%} of the rows are means of several readings.")

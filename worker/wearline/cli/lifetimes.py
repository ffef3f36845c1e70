import logging
import sys
from contextlib import nullcontext
from math import isnan
from pathlib import Path
from typing import Any

import click

import wearline
from wearline.cli._files import check_outputs, file_options, history_options
from wearline.cli._options import PATH, config_option, settings_from
from wearline.core.layout import SECONDS

log = logging.getLogger("wearline")
_DAY = click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M"])


@click.command()
@history_options
@click.option("--component", help="Only this component's lives.")
@click.option(
    "--unit",
    type=click.Choice(["meter", *SECONDS]),
    help="What age is counted in.  [default: meter if the events have one, else days]",
)
@click.option("--since", type=_DAY, metavar="DATE", help="Failures were recorded only from this date.")
@click.option("--until", type=_DAY, metavar="DATE", help="The end of the records.  [default: the last row]")
@click.option("--known-starts", is_flag=True, help="Leave out each first life whose start no event tells.")
@click.option("--out", type=PATH, help="The CSV file to write.  [default: standard output]")
@config_option
@file_options
def command(out: Path | None, **options: Any) -> None:
    """Turn events or work orders into a table of lives, for `analyze` and `train`."""
    from wearline.files.writing import replacing, write_csv

    settings = settings_from(options)
    check_outputs(settings, out)
    with replacing(out) if out else nullcontext(sys.stdout) as file:
        lives = wearline.lifetimes(config=settings, **options)
        write_csv(file, ({name: _cell(x) for name, x in row.items()} for row in lives.to_dict("records")))
    if out:
        flags = "--duration duration --event event" + (" --entry entry" if options["since"] else "")
        flags += " --mode mode" if lives.attrs["modes"] else ""
        flags += "" if lives.attrs["unit"] == "meter" else f" --unit {lives.attrs['unit']}"
        log.info("wrote %s; read it with --lifetimes %s %s", out, out, flags)


def _cell(value: object) -> object:
    if not isinstance(value, float):
        return value
    if isnan(value):
        return None
    return int(value) if value.is_integer() else float(f"{value:.12g}")

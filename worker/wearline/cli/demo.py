from typing import Any

import click

from wearline.cli._numbers import Finite


# No WEARLINE_* variable counts here: they may name a plant's real broker and store.
@click.command()
@click.option(
    "--duration", type=Finite(0, min_open=True), metavar="SECONDS", help="When to stop.  [default: at Ctrl-C]"
)
@click.option(
    "--listen", metavar="HOST:PORT", help="For the fleet page.  [default: 127.0.0.1:8470, or a free port]"
)
@click.option("--mqtt", metavar="URL", help="A broker to use.  [default: one of its own, on loopback]")
@click.option("--store", metavar="URL|FILE", help="Redis, or an SQLite file.  [default: a temporary file]")
@click.option(
    "--speed",
    type=Finite(0, min_open=True),
    default=16,
    metavar="HOURS",
    help="Simulated hours a second.  [default: 16]",
)
@click.option("--seed", type=click.IntRange(0), default=2, metavar="N", help="Picks the pumps.  [default: 2]")
def command(**options: Any) -> None:
    """Watch simulated pumps wear, alert and get repaired."""
    from wearline_simulators.demo.show import Options, run_demo

    run_demo(Options(**options))

"""Histories as files, and files as plain values."""

import csv
from datetime import datetime
from math import isnan

from click.testing import CliRunner

from wearline.cli import main
from wearline.files.history import read_history
from wearline.files.settings import FileSettings


def at(text):
    """Unix seconds of a time in UTC."""
    return datetime.fromisoformat(text + "+00:00").timestamp()


def readings(path, **settings):
    """(machine, time, meter, values), in order, with None or no entry for what was not sent."""
    batch = read_history(path, None, None, FileSettings(**settings)).batch
    rows = zip(batch.machine, batch.time.tolist(), batch.meter.tolist(), batch.values.tolist(), strict=True)
    return [
        (
            batch.machines[machine],
            None if isnan(time) else time,
            None if isnan(meter) else meter,
            {name.lower(): x for name, x in zip(batch.signals, values, strict=True) if not isnan(x)},
        )
        for machine, time, meter, values in rows
    ]


def write_readings(path, items):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["machine", "time", "meter", *items[0].values])
        writer.writerows([r.machine, r.time, r.meter, *r.values.values()] for r in items)
    return path


def invoke(*arguments, ok=True):
    """Run a command in this process."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == ok, result.output
    return result

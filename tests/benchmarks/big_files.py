"""Peak memory and CPU time of `train` and `backfill` on a large simulated history.

python -m tests.benchmarks.big_files [--rows 10000000] [--signals 24]
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.worker import WEARLINE

MACHINES, LIMIT = 1000, 4e9


def measure(*arguments):
    """Run a command. Returns its peak resident bytes and its CPU seconds."""
    with subprocess.Popen([*WEARLINE, *map(str, arguments)], stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--signals", type=int, default=24)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        size = ("--machines", MACHINES, "--steps", options.rows // MACHINES, "--signals", options.signals)
        measure("simulate", "--out", folder, *size)
        with (folder / "readings.csv").open("rb") as file:
            print(
                f"{sum(1 for _ in file) - 1:,} rows, {options.signals} signals, {file.tell() / 1e6:,.0f} MB of CSV"
            )
        files = ("--readings", folder / "readings.csv", "--events", folder / "events.csv")
        peaks = []
        for command, *rest in (
            ("train", "--conditions", "load", "--out", folder / "model"),
            ("backfill", "--model", folder / "model", "--store", folder / "state.db"),
        ):
            peak, seconds = measure(command, *files, *rest)
            print(f"{command}: peak {peak / 1e9:.2f} GB, {seconds:.0f} s of CPU", flush=True)
            peaks.append(peak)
    sys.exit(f"over the limit of {LIMIT / 1e9:g} GB" if max(peaks) > LIMIT else 0)


if __name__ == "__main__":
    main()

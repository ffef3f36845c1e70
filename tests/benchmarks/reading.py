"""CPU time to read 20 MB of CSV, beside another checkout's: python -m tests.benchmarks.reading FOLDER

Each read is timed in a process of its own, after the imports. The two checkouts take turns.
"""

import argparse
import csv
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tests.support.servers import ROOT

SIZE = 20e6
READ = """
import logging, sys, time, zlib
from pathlib import Path
from wearline.files.history import read_history
from wearline.files.settings import FileSettings
logging.disable()
start = time.process_time()
batch = read_history(Path(sys.argv[1]), None, None, FileSettings()).batch
print(time.process_time() - start, zlib.crc32(batch.values.tobytes() + batch.time.tobytes()))
"""


def wide(rows, signals, machines=100):
    random = np.random.default_rng(0)
    hours = np.arange(rows) // machines
    frame = pd.DataFrame(
        {
            "machine": [f"pump-{n % machines}" for n in range(rows)],
            "time": pd.Timestamp("2025-01-01") + pd.to_timedelta(hours, "h"),
            "meter": hours,
        }
    )
    return frame.assign(**{f"s{n}": random.normal(50, 9, rows).round(2 + n % 3) for n in range(signals)})


def long():
    frame = wide(150_000, 4).drop(columns="meter").melt(["machine", "time"], var_name="signal")
    return frame.sort_values("time", kind="stable").assign(quality="Good")


LAYOUTS = {
    "wide, 24 signals": lambda: wide(110_000, 24).to_csv(index=False),
    "wide, 4 signals": lambda: wide(350_000, 4).to_csv(index=False),
    "long": lambda: long().to_csv(index=False),
    "German, 24 signals": lambda: wide(110_000, 24).to_csv(
        index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"
    ),
    "all quoted": lambda: wide(300_000, 4).to_csv(index=False, quoting=csv.QUOTE_ALL),
    "one machine, Unix times": lambda: (
        wide(400_000, 4, 1).assign(time=1.7e9 + np.arange(400_000) * 1.5).to_csv(index=False)
    ),
    "one machine, American dates": lambda: wide(350_000, 4, 1).to_csv(
        index=False, date_format="%m/%d/%Y %I:%M:%S %p"
    ),
}


def read(checkout, path):
    """CPU seconds, and a checksum of what was read."""
    environment = os.environ | {"PYTHONPATH": str(checkout / "worker"), "PYTHONDONTWRITEBYTECODE": "1"}
    output = subprocess.check_output([sys.executable, "-c", READ, path], env=environment, cwd=path.parent)
    seconds, checksum = output.split()
    return float(seconds), checksum


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        path = Path(folder) / "readings.csv"
        for name, make in LAYOUTS.items():
            path.write_text(make()[: int(SIZE)].rpartition("\n")[0])
            turns = [(read(options.other.resolve(), path), read(ROOT, path)) for _ in range(options.rounds)]
            if any(theirs[1] != ours[1] for theirs, ours in turns):
                sys.exit(f"{name}: the two read different values")
            theirs, ours = (median(turn[side][0] for turn in turns) for side in (0, 1))
            size = path.stat().st_size / 1e6
            print(
                f"{name}, {size:.1f} MB: {ours:.2f} s against {theirs:.2f} s ({ours / theirs:.2f})",
                flush=True,
            )


if __name__ == "__main__":
    main()

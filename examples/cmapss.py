"""Convert NASA's C-MAPSS turbofan files to Wearline's tables.

    python examples/cmapss.py SOURCE OUT [--subset FD001]

SOURCE holds train_FD001.txt, test_FD001.txt and RUL_FD001.txt, plain or gzipped, from the "Turbofan Engine
Degradation Simulation" set of NASA's Prognostics Data Repository (Saxena and Goebel, 2008).
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import pandas as pd

CONDITIONS = ["setting1", "setting2", "setting3"]
SENSORS = [f"sensor{number}" for number in range(1, 22)]


class Converted(NamedTuple):
    train_readings: Path
    train_events: Path  # each training engine fails at its last cycle
    test_readings: Path
    test_truth: Path  # the cycles that each test engine had left


def convert(source: Path, out: Path, subset: str = "FD001") -> Converted:
    train, test = (_readings(source, part, subset) for part in ("train", "test"))
    events = train.groupby("machine", sort=False)["meter"].max().reset_index().assign(event="failed")
    truth = _table(source, f"RUL_{subset}.txt", ["remaining"])
    truth.insert(0, "machine", test["machine"].unique())
    out.mkdir(parents=True, exist_ok=True)
    files = Converted(*(out / f"{name}.csv" for name in Converted._fields))
    for table, path in zip((train, events, test, truth), files, strict=True):
        table.to_csv(path, index=False)
    return files


def _readings(source: Path, part: str, subset: str) -> pd.DataFrame:
    table = _table(source, f"{part}_{subset}.txt", ["machine", "meter", *CONDITIONS, *SENSORS])
    table["machine"] = f"{part}-" + table["machine"].astype(str)
    return table


def _table(source: Path, name: str, columns: list[str]) -> pd.DataFrame:
    for path in (source / name, source / f"{name}.gz"):
        if path.is_file():
            return pd.read_csv(path, sep=r"\s+", names=columns)
    raise FileNotFoundError(f"{source} has no {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--subset", default="FD001", choices=[f"FD00{number}" for number in range(1, 5)])
    arguments = parser.parse_args()
    try:
        print(*convert(arguments.source, arguments.out, arguments.subset), sep="\n")
    except OSError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()

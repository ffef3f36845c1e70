"""The lifetime families on the maintenance split, and `analyze` on 100,000 lives.

python -m tests.benchmarks.lifetimes [accuracy|speed]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support.lifetimes import flags, parts, public, remaining, run
from tests.support.worker import wearline
from wearline.models.bundle import load_bundle
from wearline_training.lifetimes.families import FAMILIES

# The C-index and IBS published with PySurvival, and this project's aim for `auto`.
TARGETS = {"cox": (0.962, 0.0201), "linear-mtlr": (0.939, 0.0441), "neural-mtlr": (0.853, 0.0038)}
TARGETS |= {"auto": (0.99, 0.003)}


def held_out(family, folder):
    """Trains on the training table, and has scikit-survival score the ONNX bundle on the test table."""
    from sksurv.metrics import concordance_index_censored, integrated_brier_score
    from sksurv.util import Surv

    run("train", *public("maintenance_train"), "--family", family, "--unit", "weeks", "--out", folder)
    training, test = (pd.read_csv(public(f"maintenance_{part}")[1]) for part in ("train", "test"))
    bundle, weeks = load_bundle(folder), np.arange(1, 93)
    curves = remaining(bundle.model, np.zeros(len(test)), **{name: test[name].to_numpy() for name in test})
    survival = np.column_stack([1 - curves.failure_probability(week) for week in weeks])
    outcomes = [Surv.from_arrays(table.broken > 0, table.lifetime) for table in (training, test)]
    c_index = concordance_index_censored(test.broken > 0, test.lifetime, -curves.mean())[0]
    return bundle.manifest.family, c_index, integrated_brier_score(*outcomes, survival, weeks)


def accuracy(folder):
    for family in (*(name for name in FAMILIES if not FAMILIES[name].modes), "auto"):
        start = time.process_time()
        chosen, c_index, ibs = held_out(family, folder / family)
        cost = time.process_time() - start
        print(
            f"{family:16} {chosen:16} C {c_index:.3f}  IBS {ibs:.4f}  {cost:5.1f} s", TARGETS.get(family, "")
        )


def speed(folder):
    random, frame = np.random.default_rng(0), parts(100_000)
    frame["site"] = random.choice([f"site {number}" for number in range(20)], len(frame))
    for name in ("pressure", "moisture", "temperature"):
        frame[name] = random.normal(100, 20, len(frame))
    start, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    wearline("analyze", *flags(frame, folder), "--by", "generation", "--out", folder / "report.html")
    after, size = resource.getrusage(resource.RUSAGE_CHILDREN), (folder / "report.html").stat().st_size
    cost = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"analyze, 100,000 lives of 6 attributes: {cost:.1f} s of CPU, {time.monotonic() - start:.1f} s in all, "
        f"{after.ru_maxrss / 1024:.0f} MB, a report of {size / 1e6:.1f} MB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (speed, accuracy):
            if sys.argv[1:] in ([], [benchmark.__name__]):
                benchmark(Path(scratch))

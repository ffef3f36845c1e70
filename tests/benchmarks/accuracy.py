"""The accuracy in docs/measurements.md: python -m tests.benchmarks.accuracy [--seeds 3] [PART ...]

Each figure is the mean over the seeds, with the same defaults throughout. The public data is found through
WEARLINE_DATA. With no PART it runs the main ones, and `all` adds the rest.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from examples.cmapss import CONDITIONS, convert
from tests.benchmarks import corrections, drives
from tests.support import alerting, histories
from tests.support.histories import (
    censored,
    cut,
    history_of,
    in_service,
    last_forecasts,
    lives_of,
    resampled,
    simulate,
)
from tests.support.servers import data_folder
from wearline.core.forecast.policy import Policy
from wearline.files.history import History, read_history
from wearline.files.settings import FileSettings
from wearline.history.replay import states
from wearline_simulators.batches import join
from wearline_simulators.pumps import Pumps
from wearline_training.reports.backtest.run import backtest
from wearline_training.sensor.train import Options, train

CAP = 125  # cycles: the customary limit on C-MAPSS's remaining life
TURBOFANS = Options("cycles", tuple(CONDITIONS))
_TREE_ROWS = 15_000
_RECORDS = 150


def read_lives(readings, events=None):
    return lives_of(read_history(readings, events, None, FileSettings()))


def turbofans(subset, scratch):
    files = convert(data_folder("cmapss"), scratch / subset, subset)
    return split(files.train_readings, files.train_events, files.test_readings, files.test_truth)


def split(train_readings, train_events, test_readings, test_truth):
    test, truth = read_lives(test_readings), pd.read_csv(test_truth, index_col="machine")["remaining"]
    return (
        list(read_lives(train_readings, train_events).values()),
        list(test.values()),
        truth[list(test)].values,
    )


def rmse(predicted, truth):
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))


def scores(model, test, truth, cap=None):
    """At the last reading of each test life. The interval is held against the truth without a cap."""
    forecasts = last_forecasts(model, test, horizon=cap)
    predicted = forecasts["remaining_within_horizon" if cap else "remaining_mean"]
    error = predicted - np.minimum(truth, cap or np.inf)
    covered = (forecasts["remaining_low"] <= truth) & (truth <= forecasts["remaining_high"])
    found = {"RMSE": rmse(error, 0), "coverage": covered.mean()}
    return found | (
        {"NASA score": np.expm1(np.where(error < 0, -error / 13, error / 10)).sum()} if cap else {}
    )


def rivals(trained, lives, test, truth, seed, cap=None):
    """An age-only Weibull, and extra trees on age and the averages that Wearline itself sees."""
    layout, limit = trained.study.layout, cap or np.inf
    by_age = train(history_of([(age, {}, end) for age, _, end in lives]), Options(layout.unit)).final.model
    x, ends = averages(layout, lives), np.concatenate([np.full(len(age), end) for age, _, end in lives])
    rows = np.random.default_rng(seed).permutation(len(x))[:_TREE_ROWS]
    trees = ExtraTreesRegressor(60, min_samples_leaf=3, max_features=0.3, random_state=seed)
    trees.fit(x[rows], np.minimum(ends - x[:, 0], limit)[rows])
    return {
        "Weibull RMSE": scores(by_age, test, truth, cap)["RMSE"],
        "trees RMSE": rmse(
            trees.predict(averages(layout, test)[np.cumsum([len(age) for age, _, _ in test]) - 1]),
            np.minimum(truth, limit),
        ),
    }


def averages(layout, lives):
    batch, columns = history_of(lives).batch, len(layout.signals)
    x = np.zeros((len(batch), 1 + (2 + len(layout.scales)) * columns), np.float32)
    for moments in states(layout, batch):
        values = np.nan_to_num(moments.averages[:, :, :columns])
        values[:, 1:] -= values[:, :1]
        x[moments.position] = np.column_stack((moments.age, values.reshape(len(values), -1)))
    return x[np.argsort(batch.machine, kind="stable")]


def costs(history, trained, lead=0):
    """As multiples of the oracle's, at costs 1 and 5."""
    result = backtest(history, trained, Policy(1, 5, lead))
    rates = {name: outcome.cost_rate for name, outcome in result.comparison.policies.items()}
    ratios = {f"{name}, lead {lead}": rates[name] / rates["oracle"] for name in ("wearline", "fixed_age")}
    return ratios | {f"gain shown, lead {lead}": result.gain}


def cross_validated(trained):
    return {"cross-validated RMSE": trained.final.manifest.metrics["sensors"]["rmse"]}


def cmapss(subset, seed, scratch):
    lives, test, truth = turbofans(subset, scratch)
    history = history_of(lives)
    trained = train(history, replace(TURBOFANS, seed=seed))
    model = trained.final.model
    yield subset, scores(model, test, truth, CAP) | cross_validated(trained)
    yield f"{subset} backtest", costs(history, trained, 0)
    if not seed:
        yield (
            f"{subset}, one seed",
            rivals(trained, lives, test, truth, seed, CAP) | costs(history, trained, 5),
        )
    if subset != "FD001":
        return
    late = [cut(life, start=life[0][len(life[0]) // 2]) for life in test]
    yield "FD001, first half unseen", scores(model, late, truth, CAP)
    rng = np.random.default_rng(seed)
    gappy = [(a, {k: v if rng.random() > 1 / 3 else v * np.nan for k, v in s.items()}, e) for a, s, e in test]
    yield "FD001, a third of the signals missing", scores(model, gappy, truth, CAP)
    usual, often = (
        last_forecasts(model, x)["remaining_mean"] for x in (test, [resampled(x, 10) for x in test])
    )
    change = np.abs(often / usual - 1)
    yield (
        "FD001, sampled ten times as often",
        {
            "mean change": change.mean(),
            "largest change": change.max(),
            "share within 5%": np.mean(change <= 0.05),
            "largest of the others, in cycles": np.abs(often - usual)[change > 0.05].max(initial=0),
        },
    )


def half_censored(seed, scratch):
    lives, test, truth = turbofans("FD001", scratch)
    trained = train(history_of(censored(lives, 0.5, seed)), replace(TURBOFANS, seed=seed))
    yield "FD001, half the lives censored", scores(trained.final.model, test, truth, CAP)


def noise(seed, scratch):
    rng, lives = np.random.default_rng(seed), turbofans("FD001", scratch)[0]
    history = history_of([(a, {k: rng.normal(size=len(a)) for k in s}, end) for a, s, end in lives])
    trained = train(history, replace(TURBOFANS, seed=seed))
    yield (
        "FD001, pure noise",
        {"sensor model shipped": trained.final.model.uses_sensors} | costs(history, trained),
    )


def filters(seed, scratch):
    names = ("train_readings.csv.gz", "train_events.csv", "test_readings.csv.gz", "test_truth.csv")
    lives, test, truth = split(*(data_folder("filters") / name for name in names))
    history = history_of(lives)
    trained = train(history, Options("seconds", seed=seed))
    found = scores(trained.final.model, test, truth) | cross_validated(trained)
    yield "filters", found | rivals(trained, lives, test, truth, seed)
    yield "filters backtest", costs(history, trained)


def few_failures(seed, scratch):
    """Twelve simulated failures to learn from, and other lives at random ages."""
    for kind in (histories.bearing, histories.battery, histories.cutter):
        lives, (test, truth) = simulate(kind, 12, 100 + seed), in_service(simulate(kind, 300, 200 + seed))
        trained = train(history_of(lives), Options(seed=seed))
        found = scores(trained.final.model, test, truth) | rivals(trained, lives, test, truth, seed)
        yield f"12 failures, {kind.__name__}", found


def fleets(seed, scratch):
    history = History(join(list(Pumps(40, 100 + seed).steps(900))), {})
    trained = train(history, Options("hours", ("load",), seed=seed))
    yield "pumps backtest", costs(history, trained)
    history = history_of(simulate(histories.sudden, 100, 100 + seed))
    yield "40% sudden failures, backtest", costs(history, train(history, Options(seed=seed)))


def rare(seed, scratch):
    """Simulated fleets in which few parts fail: 4,000 to learn from, and 8,000 others to act on."""
    for kind in (histories.error_counts, histories.hot_spot):
        trained = train(history_of(simulate(kind, 4000, 100 + seed)), Options(seed=seed))
        others = history_of(simulate(kind, 8000, 200 + seed))
        period = backtest(others, trained.bundle(), Policy(1, 5)).comparison.period
        shares = {name: spend.cost / period["run_to_failure"].cost for name, spend in period.items()}
        yield f"Rare failures, {kind.__name__}: share of what was spent", shares


def intervals(seed, scratch):
    """One seed, with many records of each fleet."""
    for name, fleet in alerting.FLEETS.items() if not seed else ():
        yield f"The backtest's 95% intervals hold the truth, {name}", fleet.coverage(_RECORDS)


def scaling(seed, scratch):
    """The whole `wearline train` command on FD004, and on ten copies of its machines. One seed."""
    if seed:
        return
    files = convert(data_folder("cmapss"), scratch / "FD004", "FD004")
    for copies in (1, 10):
        for name, path in (("readings", files.train_readings), ("events", files.train_events)):
            header, *rows = path.read_text().splitlines(keepends=True)
            (scratch / f"{name}.csv").write_text(
                header + "".join(f"{k}{r}" for k in range(copies) for r in rows)
            )
        command = "train --readings readings.csv --events events.csv --out model --afresh --unit cycles --conditions"
        start = time.monotonic()
        with subprocess.Popen(
            [sys.executable, "-m", "wearline", *command.split(), ",".join(CONDITIONS)],
            cwd=scratch,
            stdout=sys.stderr,
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        yield (
            f"training, FD004 × {copies}",
            {
                "CPU seconds": usage.ru_utime + usage.ru_stime,
                "wall seconds": time.monotonic() - start,
                "peak MB": usage.ru_maxrss / 1024,
            },
        )


MAIN = {"drives": drives.field, "whole_drives": drives.whole}
MAIN |= {f"FD00{k}": partial(cmapss, f"FD00{k}") for k in range(1, 5)}
MAIN |= {part.__name__: part for part in (filters, noise, intervals)}
PARTS = MAIN | {part.__name__: part for part in (rare, half_censored, scaling, few_failures, fleets)}
PARTS["corrections"] = corrections.left_out


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in PARTS if arguments.parts == ["all"] else arguments.parts or MAIN:
        rows = defaultdict(list)
        with tempfile.TemporaryDirectory() as scratch:
            for seed in range(arguments.seeds):
                for title, figures in PARTS[name](seed, Path(scratch)):
                    rows[title].append(figures)
        for title, runs in rows.items():
            print(title)
            for figure in runs[0]:
                values = [float(run[figure]) for run in runs]
                print(
                    f"  {figure:30}{np.mean(values):10.3f}   ({', '.join(f'{x:.3f}' for x in values)})",
                    flush=True,
                )


if __name__ == "__main__":
    main()

"""Backblaze's disk drives: a real fleet in which failures are rare. `tests.benchmarks.accuracy` runs this.

A drive is pulled at its first `replace`, which costs 1. A failure costs 5 or 10, unless the drive was pulled at least
a day before it. Costs are shares of running to failure. The test drives are weighted to stand for the whole fleet.
"""

import time
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score

import wearline
from tests.support.servers import data_folder
from wearline.api.keywords import history_of, settings_of
from wearline.core.forecast.policy import Policy
from wearline.core.layout import Layout
from wearline.core.parts import Component
from wearline.history.lives import cut_lives
from wearline_training.sensor.replaying import replayed
from wearline_training.sensor.train import Options, train

RATIOS = (5, 10)
RULE = ["smart_5", "smart_187", "smart_197"]
MONTH = 30  # days
_BANDS = (0, 0.003, 0.01, 0.03, 0.1, 0.3, 1)
_FEWEST = 20  # failures in a band
_RISES = (4, 17, 80)  # days
_QUIET = 0.05  # the share of readings with no error that boosting learns from


@dataclass(frozen=True)
class Drives:
    """Each array has an entry a reading. The readings are in order of drive, then of time."""

    readings: pd.DataFrame
    events: pd.DataFrame
    drive: np.ndarray
    weight: np.ndarray
    failed: np.ndarray  # its drive did, in the end
    left: np.ndarray  # days to the failure, or to the drive's last reading

    @property
    def counters(self):
        return self.readings.filter(like="smart_").astype("f4")

    @property
    def soon(self):
        return self.failed & (self.left <= MONTH)

    @property
    def known(self):
        """Whether the record tells if the drive failed within a month."""
        return self.failed | (self.left >= MONTH)

    def total(self, chosen):
        """How many drives have any of these readings."""
        return self.weight[chosen][np.unique(self.drive[chosen], return_index=True)[1]].sum()

    def warned(self, pulled):
        return self.total(pulled & self.failed & (self.left >= 1))

    def cost(self, pulled, ratio):
        failures, warned = self.total(self.failed), self.warned(pulled)
        return (ratio * (failures - warned) + warned + self.total(pulled & ~self.failed)) / (ratio * failures)

    def figures(self, pulled, risk):
        """`pulled` has, for each ratio, the readings at which a drive is called for."""
        known = self.known
        return {
            **{f"cost at 1 / {ratio}": self.cost(pulled[ratio], ratio) for ratio in RATIOS},
            "warned at 1 / 5": self.warned(pulled[5]),
            "needless at 1 / 5": self.total(pulled[5] & ~self.failed),
            "average precision": average_precision_score(
                self.soon[known], risk[known], sample_weight=self.weight[known]
            ),
        }

    def calibration(self, risk):
        """For each band of risk with enough failures: the observed rate over the forecast."""
        band, found = np.digitize(risk, _BANDS[1:-1]), {}
        for number in range(len(_BANDS) - 1):
            rows = self.known & (band == number)
            enough = len(np.unique(self.drive[rows & self.soon])) >= _FEWEST
            weight = self.weight[rows]
            ratio = weight @ self.soon[rows] / (weight @ risk[rows]) if enough else np.nan
            found[f"risk {100 * _BANDS[number]:g}% to {100 * _BANDS[number + 1]:g}%"] = ratio
        return found


@cache
def drives(name):
    folder = data_folder("drives")
    readings = pd.read_parquet(folder / f"{name}_readings.parquet")
    readings = readings.sort_values(["machine", "time"], ignore_index=True)
    events = pd.read_csv(folder / f"{name}_events.csv", parse_dates=["time"])
    machine, weight = readings["machine"].astype(str), np.ones(len(readings))
    if name == "test":
        weight = machine.map(pd.read_csv(folder / "test_weights.csv", index_col="machine")["weight"]).values
    failure = machine.map(events.set_index("machine")["time"])
    left = (failure.fillna(readings.groupby("machine")["time"].transform("max")) - readings["time"]).dt.days
    return Drives(readings, events, pd.factorize(machine)[0], weight, failure.notna().values, left.values)


def read(readings, events):
    return history_of(readings, events, settings_of({}), {})


@cache
def _history_and_lives(name, clock):
    """And for each of the history's rows, its place in `drives(name)`."""
    fleet = drives(name)
    history = read(fleet.readings, fleet.events)
    batch = history.batch
    names = np.unique(np.array(batch.machines), return_inverse=True)[1]
    order = np.lexsort((batch.time, names[batch.machine]))
    assert len(order) == len(fleet.readings)
    return history, [life for life in cut_lives(batch, {}, clock, ["main"]).lives if len(life.rows)], order


def forecasts(name, models, fold_of=lambda machine: 0):
    """By ratio, the readings from which a drive is pulled. Then each reading's risk, and its median life left."""
    history, lives, order = _history_and_lives(name, Layout("hours", life=1.0))
    fold, pulled = np.array([fold_of(life.machine) for life in lives]), {}
    for ratio in RATIOS:
        policy = Policy(1, ratio, horizon=24 * MONTH)
        seen = replayed(history, lives, fold, [Component(model, policy) for model in models])
        called = np.zeros(len(order), bool)
        for life, age in zip(lives, seen.alerted, strict=True):
            called[life.rows] = life.age >= age
        pulled[ratio] = called[order]
    return pulled, np.nan_to_num(seen.risk[order]), seen.bands[order, 1]


def changes_only(fleet):
    """The readings at which a counter changed, and each drive's first and last."""
    first = np.diff(fleet.drive, prepend=-1) != 0
    changed = fleet.counters.fillna(-1).diff().ne(0).any(axis=1).values
    return fleet.readings[first | np.roll(first, -1) | changed]


def by_rule(fleet):
    holds = (fleet.counters[RULE] > 0).any(axis=1).values
    return fleet.figures(dict.fromkeys(RATIOS, holds), holds.astype(float))


@cache
def _values_and_rises(name):
    fleet = drives(name)
    values, rows = fleet.counters.values, np.arange(len(fleet.drive))
    first = np.searchsorted(fleet.drive, fleet.drive)
    rises = [values - values[np.maximum(rows - days, first)] for days in _RISES]
    return np.column_stack([fleet.readings["meter"].astype("f4"), values, *rises])


def by_boosting(seed):
    """Gradient boosting on the counters and their rises. Each threshold is the cheapest on held-out training drives."""
    training, test, rng = drives("train"), drives("test"), np.random.default_rng(seed)
    x, telling = (
        _values_and_rises("train"),
        training.failed | (training.counters[RULE] > 0).any(axis=1).values,
    )
    drawn = telling | (rng.random(len(x)) < _QUIET)
    fold = rng.integers(5, size=training.drive.max() + 1)[training.drive]

    def fitted(rows):
        rows = rows & drawn & training.known
        trees = HistGradientBoostingClassifier(
            learning_rate=0.05, max_depth=4, min_samples_leaf=100, l2_regularization=10, early_stopping=False
        )
        return trees.fit(x[rows], training.soon[rows], np.where(telling[rows], 1, 1 / _QUIET))

    held = np.zeros(len(x))
    for number in range(5):
        held[fold == number] = fitted(fold != number).predict_proba(x[fold == number])[:, 1]
    risk = fitted(drawn).predict_proba(_values_and_rises("test"))[:, 1]
    levels = np.geomspace(0.01, 0.9, 30)
    best = {ratio: min(levels, key=lambda level: training.cost(held >= level, ratio)) for ratio in RATIOS}
    return test.figures({ratio: risk >= level for ratio, level in best.items()}, risk)


def field(seed, scratch):
    training, test, start = drives("train"), drives("test"), time.process_time()
    model = train(read(training.readings, training.events), Options(seed=seed)).final.model
    seconds = time.process_time() - start
    pulled, risk, median = forecasts("test", [model])
    yield "Drives, Wearline", test.figures(pulled, risk) | {"CPU seconds to train": seconds}
    yield "Drives, the rule", by_rule(test)
    yield "Drives, gradient boosting", by_boosting(seed)
    yield "Drives, observed over forecast 30-day risk (none with under 20 failures)", test.calibration(risk)
    age = test.readings["meter"].values.astype(float)
    young = (age < 8760) & (test.counters[RULE] == 0).all(axis=1).values
    ages = {
        "least median age at failure": np.nanmin((age + median)[young]),
        "oldest on record": model.max_age,
    }
    yield "Drives, clean and in their first year", ages
    if seed:
        return
    thinned = train(read(changes_only(training), training.events), Options(seed=seed)).final.model
    yield "Drives, trained on the changes only, first seed", test.figures(*forecasts("test", [thinned])[:2])


def whole(seed, scratch):
    """The backtest of weekly rows from 2013 on, against what the events say was spent. One seed."""
    if seed:
        return
    folder = data_folder("drives")
    record = wearline.backtest(folder / "whole_readings.parquet", folder / "whole_events.csv").to_dict()
    spent = 5 * (pd.read_csv(folder / "whole_events.csv")["event"] == "failed").sum()
    costs = {name: record["period"][name]["cost"] for name in ("run_to_failure", "wearline")}
    yield "Drives from 2013 on, backtest", {"spent": spent} | costs

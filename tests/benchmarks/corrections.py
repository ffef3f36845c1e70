"""Each correction to the sensor model's decision, measured by leaving it out. `tests.benchmarks.accuracy` runs this.

Costs are 1 and 5, as multiples of perfect foresight's. `plan_lead` is the median time from `plan` to failure, as a
share of the mean life: the longer it is, the longer a part stands on the list for nothing.
"""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from tests.support import histories
from tests.support.histories import cut, history_of, replayed, simulate
from wearline.core.forecast import forecaster
from wearline.core.forecast.decide import decide
from wearline.core.forecast.waiting import Waiting
from wearline_training.sensor.train import Options, train

_WEIGH = Waiting.weigh


def _never_put_off(self, survival, cost_rate, due):
    return due, _WEIGH(self, survival, cost_rate, due)[1]


def _always_plan(self, survival, cost_rate, due):
    return _WEIGH(self, survival, cost_rate, due)[0], True


def _no_youth(survival, cost_rate, evidence, model, policy):
    return decide(survival, cost_rate, replace(evidence, youth=0.0), model, policy)


# The changes to the model, and to the code.
WITHOUT = {
    "nothing": ({}, nullcontext),
    "the raised threshold": ({"thresholds": ()}, nullcontext),
    "doubt in it": ({"doubt": 0.0}, nullcontext),
    "looking ahead": ({"look_ahead": 0.0}, nullcontext),
    "waiting": ({}, lambda: patch.object(Waiting, "weigh", _never_put_off)),
    "holding plan back": ({}, lambda: patch.object(Waiting, "weigh", _always_plan)),
    "sparing new parts": ({}, lambda: patch.object(forecaster, "decide", _no_youth)),
}


def outcomes(served):
    """`served` pairs models with lives that they never saw, all of which fail."""
    ends, found = np.array([end for _, lives in served for _, _, end in lives]), {}
    for name, (changes, patched) in WITHOUT.items():
        with patched():
            plan, due = np.hstack([_alerts(replace(model, **changes), lives) for model, lives in served])
        rate = np.where(due < ends, 1, 5).sum() / np.minimum(due, ends).sum()
        lead = np.median(np.maximum(ends - np.minimum(plan, due), 0))
        found[name] = {"cost": rate * ends.mean(), "plan_lead": lead / ends.mean()}
    return found


def _alerts(model, lives):
    """(2, lives): the ages at `plan` and at `replace`."""
    ages = {kind: np.full(len(lives), np.inf) for kind in ("plan", "replace")}
    for outcome in replayed(model, lives):
        for alert in outcome.alerts:
            if alert.kind in ages and alert.status == "firing":
                first, life = ages[alert.kind], int(alert.machine[1:])
                first[life] = min(first[life], alert.forecast["age"])
    return np.array(list(ages.values()))


def first_seen_late(lives):
    rng = np.random.default_rng(0)
    return [cut(life, start=rng.uniform(0, 0.8) * life[0][-1]) for life in lives]


def with_a_first_spike(lives):
    """One signal's first value is far too low, so that all after it look like a rise."""
    rng, spoilt = np.random.default_rng(0), []
    for age, signals, end in lives:
        name = rng.choice(list(signals))
        values = np.r_[signals[name][0] - np.ptp(signals[name]) * rng.uniform(0.3, 1), signals[name][1:]]
        spoilt.append((age, signals | {name: values}, end))
    return spoilt


def left_out(seed, scratch):
    for kind, count in ((histories.bearing, 12), (histories.battery, 12), (histories.sudden, 100)):
        model = train(history_of(simulate(kind, count, 100 + seed)), Options(seed=seed)).final.model
        lives = simulate(kind, 200, 200 + seed)
        for view in (list, first_seen_late, with_a_first_spike):
            found = outcomes([(model, view(lives))])
            title = kind.__name__ if view is list else f"{kind.__name__}, {view.__name__}"
            for figure in ("cost", "plan_lead"):
                yield f"{title}: {figure} without", {name: one[figure] for name, one in found.items()}

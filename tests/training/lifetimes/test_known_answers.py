"""Published and exact answers, through the commands and the ONNX bundle."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.lifetimes import analysis, flags, public, refusal, remaining, run
from wearline.core.forecast.policy import Policy, best_cost_rate
from wearline.models.bundle import load_bundle

HALF_A_PERCENT = 0.005


def forecast(folder, age, *policy):
    (folder / "readings.csv").write_text(f"machine,meter,other\npart,{age},1\n")
    return json.loads(
        run("replay", "--model", folder, "--readings", folder / "readings.csv", "--last", "--json", *policy)
    )


def assumed(folder, scale, shape):
    run("assume", "--shape", shape, "--scale", scale, "--out", folder)
    return folder


def cost_rate(folder, *costs):
    return best_cost_rate(remaining(load_bundle(folder).model, 0), Policy(*costs))[0]


def test_a_weibull_at_its_scale(tmp_path):
    found = forecast(assumed(tmp_path, 100, 2), 100, "--horizon", 24)
    figures = [
        found[name] for name in ("remaining_mean", "remaining_median", "hazard", "failure_probability")
    ]
    assert figures == approx([37.894, 30.121, 0.02, 0.41585], rel=HALF_A_PERCENT)
    assert "assumed" in found["flags"]


def test_a_weibull_at_an_age_where_survival_underflows(tmp_path):
    found = forecast(assumed(tmp_path, 100, 2), 3000)
    assert [found["remaining_mean"], found["remaining_median"]] == approx(
        [1.6657, 1.1550], rel=HALF_A_PERCENT
    )


@pytest.mark.parametrize("age", [0, 300])
def test_the_classical_replacement_age(tmp_path, age):
    assert forecast(assumed(tmp_path, 1000, 2.5), age)["replace_in"] == approx(
        493.05 - age, rel=HALF_A_PERCENT
    )
    assert cost_rate(tmp_path) == approx(0.0034620, rel=HALF_A_PERCENT)


@pytest.mark.parametrize(
    ("shape", "costs", "rate"), [(0.8, (1, 5), 0.0044131), (2.5, (5, 5), 0.0056353), (2.5, (9, 5), 0.0056353)]
)
@pytest.mark.parametrize("age", [0, 5000])
def test_running_to_failure_has_a_finite_cost_and_no_alert(tmp_path, shape, costs, rate, age):
    found = forecast(
        assumed(tmp_path, 1000, shape), age, "--planned-cost", costs[0], "--failure-cost", costs[1]
    )
    assert (found["replace_in"], found["action"]) == (None, "run")
    assert cost_rate(tmp_path, *costs) == approx(rate, rel=HALF_A_PERCENT)


def test_no_failures_give_no_free_fit_but_a_bound_under_a_given_shape(tmp_path):
    table = flags(pd.DataFrame({"days": [1000] * 5, "failed": 0}), tmp_path)
    assert "--shape" in refusal("train", *table, "--out", tmp_path / "model")
    assert "--shape" in refusal("analyze", *table)
    assert "at least 2,236.1" in run("train", *table, "--shape", 2, "--out", tmp_path / "model")
    assert "assumed" in forecast(tmp_path / "model", 10)["flags"]
    fit = analysis(*table, "--shape", 2)["weibull"]
    assert (fit["scale"], fit["lower_bound"]) == (approx(2236.07, abs=0.01), True)


@pytest.mark.parametrize(
    ("name", "more", "weibull", "replacement"),
    [
        ("power_transformer", ["--entry", "entry"], (81.443, 3.4660), (42.216, 0.033673)),
        ("maintenance", [], (84.108, 9.5438), (58.103, 0.019252)),
    ],
)
def test_the_analysis_and_the_bundle_agree_with_published_fits(tmp_path, name, more, weibull, replacement):
    found = analysis(*public(name), *more)
    assert (found["weibull"]["scale"], found["weibull"]["shape"]) == approx(weibull, rel=2e-5)
    assert (found["replacement"]["age"], found["replacement"]["cost_rate"]) == approx(replacement, rel=1e-3)
    run("train", *public(name), *more, "--family", "weibull", "--out", tmp_path)
    assert (forecast(tmp_path, 0)["replace_in"], cost_rate(tmp_path)) == approx(
        replacement, rel=HALF_A_PERCENT
    )


def test_forgetting_late_entry_steepens_the_shape_and_is_pointed_out():
    found = analysis(*public("power_transformer"))
    assert found["weibull"]["shape"] == approx(4.119, abs=5e-4)
    assert "`entry=`" in found["columns_left_out"]["entry"]


def test_the_maintenance_statistics():
    found = analysis(*public("maintenance"), "--by", "provider", "--by", "team")
    statistics = {test["first"][-1] + test["second"][-1]: test["statistic"] for test in found["logrank"]}
    providers = {"12": 204.519, "13": 259.181, "14": 191.175, "23": 251.730, "24": 66.552, "34": 230.643}
    assert statistics == approx(providers | {"AB": 0.0547, "AC": 34.699, "BC": 34.641}, abs=6e-4)
    squares = {test["attribute"]: test["statistic"] for test in found["chi_squared"]}
    assert squares == approx({"provider": 18.6738, "team": 2.2645}, abs=1e-4)
    (test,) = (
        t for t in found["mann_whitney"] if (t["group"], t["attribute"]) == ("Provider4", "pressureInd")
    )
    assert (test["statistic"], test["p"]) == approx((5090, 0.0314), abs=1e-4)
    medians = {g["name"]: g["kaplan_meier"]["median"] for g in found["groups"] if g["by"] == "provider"}
    assert (min(medians, key=medians.get), max(medians, key=medians.get)) == ("Provider3", "Provider2")


@pytest.mark.parametrize("family", ["cox", "linear-mtlr", "neural-mtlr", "auto"])
def test_the_maintenance_split_beats_the_published_scores(tmp_path, family):
    pytest.importorskip("sksurv")
    from tests.benchmarks.lifetimes import TARGETS, held_out

    _, c_index, ibs = held_out(family, tmp_path)
    assert np.greater_equal([c_index, -ibs], [TARGETS[family][0], -TARGETS[family][1]]).all(), (c_index, ibs)

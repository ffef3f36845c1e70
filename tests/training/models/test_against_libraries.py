"""Each fit against an independent implementation, or against the truth of a simulation."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter, WeibullAFTFitter, WeibullFitter
from lifelines.statistics import proportional_hazard_test

from tests.support.lifetimes import AN_HOUR, NEWER, SCALE, SHAPE, bathtub, inspected, lives_of, parts
from wearline_training.lifetimes.design import Design
from wearline_training.lifetimes.families import FAMILIES
from wearline_training.lifetimes.fit import Options, mean_lives
from wearline_training.survival.estimators import knots_for
from wearline_training.survival.lives import Lives

pytestmark = pytest.mark.filterwarnings("ignore:Starting with pandas")  # raised inside lifelines


def fit(name, frame, **options):
    return FAMILIES[name].fit(lives_of(frame), Options(**options))


def late(frame):
    entry = np.random.default_rng(1).uniform(-600, 900, len(frame)).clip(0)
    return frame.assign(entry=entry)[entry < frame.days].reset_index(drop=True)


def numeric(frame):
    return frame.assign(generation=(frame.generation == "new").astype(float))


def column(effects, name):
    return np.array([effect[name] for effect in effects])


def survival(model, values, ages):
    return np.exp(-model.cumulative_hazard(np.array(values, float), np.array([ages], float)))


def test_the_weibull_and_its_interval_match_lifelines_with_late_entry_and_weights():
    frame = late(parts()).assign(weight=lambda frame: 1 + frame.index % 3)
    ours, theirs = (
        fit("weibull", frame),
        WeibullFitter().fit(frame.days, frame.failed, entry=frame.entry, weights=frame.weight),
    )
    assert (ours.scale, ours.shape) == pytest.approx((theirs.lambda_, theirs.rho_), rel=1e-4)
    for name, key in (("scale", "lambda_"), ("shape", "rho_")):
        assert np.ptp(ours.notes[f"{name}_interval"]) == pytest.approx(
            3.92 * theirs.summary["se(coef)"][key], rel=0.01
        )


def test_the_weibull_matches_scipy_with_left_and_interval_censoring():
    from scipy.stats import CensoredData, weibull_min

    frame = inspected(parts(), every=500)
    assert (frame.days == 0).any()
    data = CensoredData.interval_censored(frame.days, frame.upper.fillna(np.inf))
    shape, _, scale = weibull_min.fit(data, 2, floc=0, scale=1000)
    ours = fit("weibull", frame)
    assert (ours.scale, ours.shape) == pytest.approx((scale, shape), rel=1e-3)


def test_aft_effects_and_errors_match_lifelines():
    frame = numeric(late(parts()))
    theirs = WeibullAFTFitter().fit(frame, "days", "failed", entry_col="entry").summary.loc["lambda_"]
    effects = fit("weibull-aft", frame).notes["life_ratios"]
    theirs = theirs.loc[column(effects, "attribute")]
    np.testing.assert_allclose(column(effects, "coefficient"), theirs["coef"], rtol=2e-3)
    np.testing.assert_allclose(column(effects, "error"), theirs["se(coef)"], rtol=2e-3)


@pytest.mark.parametrize("watch", [lambda frame: frame, late, inspected])
@pytest.mark.parametrize("name", ["weibull-aft", "weibull-ph"])
def test_weibull_regressions_recover_the_true_effects(name, watch):
    model = fit(name, watch(parts(6000, inspections=True)))
    (old, new, busy), shape = (x[:, 0] for x in model.parameters(np.array([[9.0, 1], [9, 0], [10, 1]])))
    assert (old, shape[0]) == pytest.approx((SCALE, SHAPE), rel=0.04)
    assert np.log([new / old, busy / old]) == pytest.approx([NEWER, AN_HOUR], rel=0.08)


@pytest.mark.parametrize("strata", [None, "line"])
def test_cox_matches_lifelines_with_ties_late_entry_and_strata(strata):
    frame = numeric(late(parts(300)))
    frame = frame.assign(days=np.ceil(frame.days / 100) * 100)
    frame = frame.assign(line=np.where(frame.index % 2, "a", "b")) if strata else frame
    theirs = CoxPHFitter().fit(frame, "days", "failed", entry_col="entry", strata=strata).summary
    effects = fit("cox", frame, strata=strata).notes["hazard_ratios"]
    np.testing.assert_allclose(column(effects, "coefficient"), theirs["coef"], rtol=2e-3)
    np.testing.assert_allclose(column(effects, "error"), theirs["se(coef)"], rtol=2e-3)


def test_cox_robust_errors_curves_and_proportional_check_match_lifelines():
    frame = numeric(parts(200))
    plain, robust = (CoxPHFitter().fit(frame, "days", "failed", robust=flag) for flag in (False, True))
    model = fit("cox", frame, robust=True)
    effects, check = (
        model.notes["hazard_ratios"],
        proportional_hazard_test(plain, frame, time_transform="rank"),
    )
    np.testing.assert_allclose(column(effects, "error"), robust.standard_errors_, rtol=5e-3)
    np.testing.assert_allclose(column(effects, "proportional_p"), check.p_value, atol=5e-3)
    some, ages = frame[["usage", "generation"]][:5], np.sort(frame.days[frame.failed > 0])
    ages = ages[np.isin(ages, model.knots)]
    np.testing.assert_allclose(
        survival(model, some, ages), plain.predict_survival_function(some, ages).T, atol=2e-3
    )


@pytest.mark.parametrize("name", ["weibull", "weibull-aft", "weibull-ph", "kaplan-meier", "cox", "aalen"])
def test_a_weight_is_so_many_rows(name):
    frame = late(parts(150)).assign(weight=lambda frame: 1 + frame.index % 3)
    rows = frame.loc[frame.index.repeat(frame.weight)].drop(columns="weight")
    weighted, repeated = fit(name, frame), fit(name, rows)
    values, ages = np.array([[6, 0], [12, 1]])[:, : len(weighted.attributes)], [300, 900, 1500, 2500]
    np.testing.assert_allclose(survival(weighted, values, ages), survival(repeated, values, ages), atol=1e-6)


def test_kaplan_meier_matches_lifelines_at_its_knots():
    frame = late(parts(150))
    model, theirs = (
        fit("kaplan-meier", frame),
        KaplanMeierFitter().fit(frame.days, frame.failed, entry=frame.entry),
    )
    ages = model.knots[:-1]
    np.testing.assert_allclose(survival(model, [[]], ages)[0], theirs.predict(ages), atol=1e-9)


def test_kaplan_meier_gives_each_stratum_its_own_curve():
    frame = parts()
    new, old = mean_lives(fit("kaplan-meier", frame, strata="generation"), np.array([[0.0], [1.0]]))
    assert np.log(new / old) == pytest.approx(NEWER, abs=0.1)


def test_aalen_recovers_an_additive_hazard():
    random = np.random.default_rng(0)
    load = random.uniform(0, 1, 6000)
    frame = late(
        pd.DataFrame({"days": random.exponential(1000 / (0.5 + 2 * load)), "failed": 1, "load": load})
    )
    found = fit("aalen", frame).cumulative_hazard(np.array([[0.1], [0.9]]), np.array([[600.0]]))
    assert found[:, 0] == pytest.approx([0.6 * 0.7, 0.6 * 2.3], rel=0.1)


@pytest.mark.parametrize("watch", [lambda frame: frame, lambda frame: inspected(frame, 50)])
def test_the_mixture_recovers_a_bathtub(watch):
    model, ages = fit("weibull-mixture", watch(bathtub())), np.array([50, 300, 800, 1100])
    assert model.needed
    np.testing.assert_allclose(
        survival(model, [[]], ages)[0], np.exp(-((ages / 3000) ** 0.5) - (ages / 1000) ** 5), atol=0.02
    )
    assert model.main == pytest.approx((1000, 5), rel=0.1)


def test_the_mixture_finds_a_defective_share_despite_late_entry():
    random = np.random.default_rng(0)
    days = np.where(
        random.random(3000) < 0.2, 100 * random.weibull(1.5, 3000), 1500 * random.weibull(4, 3000)
    )
    model = fit("weibull-mixture", late(pd.DataFrame({"days": days, "failed": 1})))
    assert (model.share, *model.early, *model.main) == pytest.approx((0.2, 100, 1.5, 1500, 4), rel=0.15)


def test_the_mixture_says_when_one_mode_would_do():
    lives = Lives.of(np.random.default_rng(0).weibull(2, 300), np.ones(300))
    assert (
        "do not show a second mode" in FAMILIES["weibull-mixture"].fit(lives, Options()).notes["cautions"][0]
    )


def test_the_forest_tables_give_what_scikit_survival_gives():
    pytest.importorskip("sksurv")
    from wearline_training.lifetimes.models.forest import Trees, grow

    lives = lives_of(parts(200))
    x, knots = Design.of(lives, every_category=True).matrix(lives.values), knots_for(lives, 60)
    forest = grow(lives, x, knots, 0)
    ours = Trees(forest, len(knots)).survival(x)[:, forest.unique_times_.astype(int)]
    np.testing.assert_allclose(ours, forest.predict_survival_function(x, return_array=True), atol=1e-5)


@pytest.mark.parametrize("name", ["linear-mtlr", "neural-mtlr", "survival-dnn"])
def test_a_network_learns_the_true_curves_from_late_weighted_lives_and_exports_them(name, monkeypatch):
    import torch

    from wearline_training.lifetimes import network

    seen, train = [], network.train
    monkeypatch.setattr(network, "train", lambda *given: seen.append((given, train(*given))) or seen[0][1])
    frame = late(parts(5000))
    frame = frame[(frame.failed > 0) | (frame.index % 3 == 0)].assign(
        weight=lambda frame: 3 - 2 * frame.failed
    )
    model, ages = fit(name, frame), np.array([500, 900, 1400])
    scales = SCALE * np.exp([[NEWER - 2 * AN_HOUR], [2 * AN_HOUR]])
    np.testing.assert_allclose(
        survival(model, [[7, 0], [11, 1]], ages), np.exp(-((ages / scales) ** SHAPE)), atol=0.08
    )

    (lives, x, knots, net, _), (weights, _) = seen[0]
    in_torch = net.forward(
        torch, {k: torch.tensor(v) for k, v in weights.items()}, torch.tensor(x[:50])
    ).numpy()
    exported = model.cumulative_hazard(lives.values[:50], knots[None, 1:])
    np.testing.assert_allclose(exported[in_torch < 3], in_torch[in_torch < 3], atol=1e-9)

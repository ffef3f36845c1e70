"""Failure modes, likelihood bounds and the first lines of the report."""

import shlex

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import wearline
from tests.support.lifetimes import analysis, flags, inspected, parts, public, refusal, remaining, run
from tests.support.servers import data_folder
from wearline_training.lifetimes.fit import Options
from wearline_training.lifetimes.models import weibull
from wearline_training.survival.lives import Lives


def two_modes(count=1500, seed=0):
    """Surges of W(3000, 0.6) compete with wear of W(1000, 4)."""
    random = np.random.default_rng(seed)
    ends = np.array(
        [3000 * random.weibull(0.6, count), 1000 * random.weibull(4, count), random.uniform(0, 3000, count)]
    )
    cause = np.array(["surge", "wear", ""])[ends.argmin(axis=0)]
    return pd.DataFrame({"days": ends.min(axis=0), "failed": (cause != "").astype(int), "cause": cause})


def said(*arguments):
    return " ".join(run("analyze", *arguments).split())


def test_device_g_gives_the_published_modes_and_an_age_that_pooling_hides():
    table = ["--lifetimes", data_folder("lifetimes") / "device_g.csv", "--duration", "kilocycles"]
    found = analysis(*table, "--mode", "mode")
    figures = [mode[key] for mode in found["modes"].values() for key in ("scale", "shape", "b10")]
    assert figures == approx([449.47, 0.6710, 15.710, 340.38, 4.3373, 202.60], rel=5e-5)
    assert found["weibull"]["shape"] == approx(0.93, abs=0.005)
    assert [found["recommendation"][key] for key in ("age", "saving")] == approx([228, 0.18], rel=0.02)


def test_the_bearing_cages_interval_allows_for_the_error_of_the_fit():
    table = ["--lifetimes", data_folder("lifetimes") / "bearing_cage.csv", "--duration", "hours"]
    found = analysis(*table, "--event", "event", "--weight", "count", "--horizon", 300)
    figures = [found["weibull"]["scale"], found["weibull"]["shape"], found["failures_within_horizon"]]
    assert figures == approx([11792.18, 2.0353, 5.0582], rel=5e-5)
    low, high = found["failures_within_horizon_interval"]
    assert low == 1 and 11 <= high <= 13  # 2 to 9 if the fit were exact
    text = said(*table, "--event", "event", "--weight", "count", "--horizon", 300)
    assert text.index("do not prove it") < text.index("about 5.1 would fail") < 250


@pytest.mark.parametrize("inspections", [False, True])
def test_each_mode_is_fitted_with_the_others_as_censoring(tmp_path, inspections):
    frame = inspected(two_modes(), every=20) if inspections else two_modes()
    modes = analysis(*flags(frame, tmp_path), "--mode", "cause")["modes"]
    exact = two_modes()
    for name in ("surge", "wear"):
        shape, _, scale = stats.weibull_min.fit(
            stats.CensoredData.right_censored(exact.days, exact.cause != name), floc=0
        )
        assert [modes[name]["scale"], modes[name]["shape"]] == approx(
            [scale, shape], rel=0.05 if inspections else 1e-3
        )
    assert [mode["share"] for mode in modes.values()] == approx([0.38, 0.62], abs=0.03)


def test_the_command_in_the_report_trains_a_bundle_of_the_modes_together(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = [*flags(two_modes(300), tmp_path, "my lives.csv"), "--mode", "cause", "--unit", "km"]
    (command,) = (line for line in run("analyze", *table).splitlines() if "wearline train" in line)
    run(*shlex.split(command)[1:])
    found = analysis(*table)
    model = wearline.load("model")
    assert (model.manifest.family, model.manifest.layout.unit) == ("weibull-modes", "km")
    ages = np.array([0, 400, 1200])
    hazard = sum(
        ((ages + 100) / m["scale"]) ** m["shape"] - (ages / m["scale"]) ** m["shape"]
        for m in found["modes"].values()
    )
    assert remaining(model.bundle.model, ages).cumulative_at(100) == approx(hazard, rel=0.01)


def test_rare_and_unrecorded_modes_still_count(tmp_path):
    frame = two_modes(200)
    frame.loc[frame.index[frame.failed > 0][:5], "cause"] = ["leak", "", "", "", ""]
    table = [*flags(frame, tmp_path), "--mode", "cause"]
    found = analysis(*table)
    assert sum(mode["failures"] for mode in found["modes"].values()) == found["failures"]
    assert found["modes"]["(not recorded)"]["failures"] == 4
    assert found["modes"]["leak"]["shape"] == found["weibull"]["shape"]
    assert "'leak' has too few failures" in run("train", *table, "--out", tmp_path / "model")


@pytest.mark.parametrize(
    "frame",
    [two_modes(100).rename(columns={"cause": "finding"}), two_modes(100).query("failed > 0")],
    ids=["by its values", "by its name"],
)
def test_groups_that_are_only_known_after_failure_are_refused(tmp_path, frame):
    column = frame.columns[-1]
    assert f"--mode {column}" in refusal("analyze", *flags(frame, tmp_path), "--by", column)
    assert "not in --by" in refusal("analyze", *flags(frame, tmp_path), "--by", column, "--mode", column)


def test_an_operating_mode_is_a_group_like_any_other(tmp_path):
    frame = parts(100).rename(columns={"generation": "mode"})
    assert len(analysis(*flags(frame, tmp_path), "--by", "mode")["groups"]) == 2


def test_the_first_lines_say_which_provider_is_worst_and_what_to_train():
    text = said(*public("maintenance"), "--by", "provider")
    for words in (
        "Provider3 fails soonest",
        "for Provider2. That difference is real",
        "--family weibull-aft",
    ):
        assert 0 < text.index(words) < 600
    assert "went past the age for their provider" in text and "--ignore" not in text


def test_noise_makes_no_group_worse_and_no_part_riskier(tmp_path):
    frame = parts(400)[["days", "failed"]]
    random = np.random.default_rng(1)
    table = flags(frame.assign(noise=random.normal(size=400), shift=random.choice(["a", "b"], 400)), tmp_path)
    assert "That difference may be chance" in said(*table, "--by", "shift")
    noisy, plain = analysis(*table), analysis(*flags(frame, tmp_path))
    assert (noisy["risk"], noisy["family_to_train"]) == (plain["risk"], "weibull")


def test_one_inspection_gives_no_recommendation(tmp_path):
    steps = np.arange(10) / 2
    lower, upper = np.r_[58 + steps, 60 + steps], np.r_[159 + steps, np.full(10, np.nan)]
    frame = pd.DataFrame({"days": lower, "upper": upper, "failed": np.isfinite(upper).astype(int)})
    assert "No recommendation" in refusal("analyze", *flags(frame, tmp_path))
    once = frame.assign(days=np.r_[0 * steps, 159 + steps])  # all inspected at much the same age
    assert "No recommendation" in refusal("analyze", *flags(once, tmp_path))
    assert analysis(*flags(frame, tmp_path), "--shape", 2)["weibull"]["scale"] > 100


def test_the_bounds_for_a_given_shape_are_the_exact_chi_squared_ones():
    ages = np.array([120.0, 340, 500, 910, 1400])
    fit = weibull.fit(Lives.of(ages, ages > 0), Options(shape=1))
    assert fit.notes["scale_interval"] == approx(
        2 * ages.sum() / stats.chi2.ppf([0.975, 0.025], 10), rel=0.01
    )


def test_the_lower_bound_of_b10_holds_with_eight_failures():
    random, too_high = np.random.default_rng(0), 0
    for _ in range(200):
        life = np.sort(1000 * random.weibull(2, 13))
        fit = weibull.fit(Lives.of(np.minimum(life, life[7]), life <= life[7]), Options())
        too_high += weibull.figures(fit)["b10_interval"][0] > 1000 * np.sqrt(-np.log(0.9))
    assert 1 <= too_high <= 10


def test_the_saving_has_a_range_that_narrows_with_more_failures(tmp_path):
    few, many = (analysis(*flags(parts(n)[["days", "failed"]], tmp_path))["replacement"] for n in (20, 2000))
    assert many["saving_interval"][0] < many["saving"] < many["saving_interval"][1]
    assert np.ptp(few["saving_interval"]) > 5 * np.ptp(many["saving_interval"])


def test_inspected_lives_get_a_band_as_wide_as_exact_ones(tmp_path):
    lives = parts(400, inspections=True)[["days", "failed"]]
    exact, found = (analysis(*flags(frame, tmp_path))["kaplan_meier"] for frame in (lives, inspected(lives)))
    widths = [
        np.interp(900, curve["age"], np.subtract(curve["high"], curve["low"])) for curve in (exact, found)
    ]
    assert widths[1] == approx(widths[0], rel=0.25)

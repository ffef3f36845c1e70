import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.support.hiding import without
from tests.support.lifetimes import NEWER, flags, inspected, parts, refusal, remaining, run
from wearline.api.life_tables import unit_in
from wearline.models.bundle import load_bundle

FRAME = parts(200)


def train(frame, folder, *more):
    output = run("train", *flags(frame, folder), "--out", folder / "model", *more)
    return " ".join(output.split()), load_bundle(folder / "model")


def test_auto_prints_its_table_and_records_the_held_out_scores(tmp_path):
    output, bundle = train(parts(70), tmp_path)
    assert "* weibull-aft" in output and "kaplan-meier" in output
    assert "survival-dnn: each is compared from 100 failures" in output
    manifest = bundle.manifest
    assert (manifest.family, manifest.layout.unit, manifest.layout.named("attribute")) == (
        "weibull-aft",
        "days",
        ("usage",),
    )
    assert f"{manifest.metrics['ibs']:.5f}" in output


def test_a_handful_of_failures_gives_a_weibull_and_says_so(tmp_path):
    output, bundle = train(parts(8, watched=1e6), tmp_path)
    assert bundle.manifest.family == "weibull"
    assert "8 failures are too few" in output


def test_weibayes_fits_the_scale_under_the_given_shape(tmp_path):
    frame = pd.DataFrame({"days": [300, 400, 1200], "failed": [1, 0, 0]})
    manifest = train(frame, tmp_path, "--shape", 2)[1].manifest
    assert (manifest.notes["scale"], manifest.assumed) == (pytest.approx(1300), True)


def test_a_curve_from_counts_states_its_tail(tmp_path):
    output, bundle = train(FRAME, tmp_path, "--family", "cox", "--strata", "generation", "--robust")
    assert f"Past {FRAME.days.max():,.0f} days" in output
    young, old = remaining(bundle.model, [5000, 10000], usage=9, generation="new").hazard[0]
    assert np.log2(old / young) + 1 == pytest.approx(bundle.manifest.notes["tail"]["weibull_shape"], rel=1e-3)


def test_kaplan_meier_serves_its_strata_and_passes_over_the_other_attributes(tmp_path):
    more = ("--family", "kaplan-meier", "--strata", "generation")
    alone, among = (train(frame, tmp_path, *more)[1] for frame in (FRAME.drop(columns="usage"), FRAME))
    assert among.manifest.mean_life == alone.manifest.mean_life
    new, old = remaining(among.model, [0, 0], generation=["new", "old"]).mean()
    assert new / old == pytest.approx(np.exp(NEWER), rel=0.15)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("family", ["weibull-aft", "cox"])
def test_the_unit_of_time_changes_nothing(tmp_path, family, factor):
    plain, scaled = (
        train(FRAME.assign(days=FRAME.days * f), tmp_path, "--family", family)[1].model for f in (1, factor)
    )
    expected = remaining(plain, 500, usage=9).mean() * factor
    np.testing.assert_allclose(remaining(scaled, 500 * factor, usage=9).mean(), expected, rtol=1e-3)


def test_a_table_of_several_components_gives_the_one_asked_for(tmp_path):
    frame = pd.concat(
        [FRAME.assign(component="seal"), FRAME.assign(component="Bearing", days=FRAME.days * 10)]
    )
    manifest = train(frame, tmp_path, "--family", "weibull", "--component", "bearing")[1].manifest
    assert (manifest.component, manifest.notes["lives"]) == ("bearing", 200)
    assert manifest.mean_life > 8000


@pytest.mark.parametrize(
    ("frame", "more", "message"),
    [
        (FRAME.assign(days=FRAME.days.mask(FRAME.index == 3, -2)), [], "row 5: 'days' is -2"),
        (FRAME.assign(component=["seal", "bearing"] * 100), [], "mixes the lives of seal, bearing"),
        (FRAME.assign(days=FRAME.days.mask(FRAME.index == 3, 0)), [], "row 5: 'days' is 0"),
        (FRAME.assign(entry=np.where(FRAME.index == 3, 1e5, 0)), [], "row 5: 'entry' is 100000, after"),
        (FRAME.assign(failed=FRAME.failed.mask(FRAME.index == 3, 2)), [], "row 5: 'failed' is '2'"),
        (FRAME.assign(days=500), [], "every failure is at the same age"),
        (FRAME.assign(days=FRAME.days * 1e30), [], "another unit"),
        (
            inspected(FRAME),
            ["--family", "cox"],
            "cannot use failures that are only known to lie in an interval",
        ),
        (FRAME.assign(entry=FRAME.days / 2), ["--family", "forest"], "cannot use late entry"),
        (FRAME, ["--family", "cox", "--shape", 2], "cannot use --shape"),
        (FRAME, ["--family", "weibull", "--strata", "generation"], "cannot use --strata"),
        (FRAME, ["--shape", 2, "--robust"], "no family can use these options together"),
        (FRAME, ["--machines", "machines.csv"], "--machines does not go with --lifetimes"),
        (FRAME, ["--shape", "nan"], "the shape must be from"),
        (FRAME[["days", "failed"]], ["--family", "cox"], "needs attributes"),
        (parts(19), ["--family", "survival-dnn"], "at least 20 failures"),
        (
            FRAME.assign(failed=FRAME.failed * (FRAME.generation == "old")),
            ["--strata", "generation", "--family", "cox"],
            "among 'new'",
        ),
    ],
)
def test_what_cannot_be_used_is_refused_and_nothing_is_written(tmp_path, frame, more, message):
    assert message in refusal("train", *flags(frame, tmp_path), "--out", tmp_path / "model", *more)
    assert not (tmp_path / "model").exists()


def test_without_torch_and_scikit_survival_the_rest_works_and_the_gaps_are_named(tmp_path):
    hidden = without("torch", "sksurv", "sklearn") + "import wearline.__main__"
    command = [sys.executable, "-c", hidden, "train", *flags(FRAME, tmp_path), "--out", tmp_path / "model"]
    auto, asked = (
        subprocess.run(command + more, capture_output=True, text=True, check=False)
        for more in ([], ["--family", "neural-mtlr"])
    )
    output = " ".join(auto.stdout.split())
    assert auto.returncode == 0, auto.stderr
    assert "Left out linear-mtlr, neural-mtlr, survival-dnn: each needs PyTorch" in output
    assert 'pip install ".[forest]"' in output
    assert (asked.returncode, 'pip install ".[train]"' in asked.stderr) == (1, True)


def test_a_b10_life_is_the_age_by_which_a_tenth_have_failed(tmp_path):
    run(
        "assume",
        "--shape",
        1.5,
        "--b10",
        20000,
        "--unit",
        "cycles",
        "--component",
        "bearing",
        "--out",
        tmp_path,
    )
    bundle = load_bundle(tmp_path)
    assert remaining(bundle.model, 0).quantile(0.1)[0] == pytest.approx(20000, rel=1e-3)
    assert (bundle.manifest.layout.unit, bundle.manifest.component) == ("cycles", "bearing")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--shape 2", "either --scale or --b10"),
        ("--shape 2 --scale 5 --b10 5", "either --scale or --b10"),
        ("--shape 0 --scale 5", "the shape must be"),
        ("--shape 2 --scale 0", "--scale must be"),
        ("--shape 2 --b10 inf", "--b10 must be"),
        ("--shape 2 --scale 1e300", "another unit"),
    ],
)
def test_assume_refuses_what_is_no_life(tmp_path, arguments, message):
    assert message in refusal("assume", *arguments.split(), "--out", tmp_path / "model")


@pytest.mark.parametrize(
    ("column", "unit"), [("Life (yrs)", "years"), ("wks", "weeks"), ("TTF mins", "minutes"), ("y", None)]
)
def test_the_unit_is_read_from_the_name_of_the_duration(column, unit):
    assert unit_in(column) == unit


@pytest.mark.parametrize(
    ("shape", "said"),
    [
        (0.8, "never alert"),
        (1.02, "never alert"),
        (
            1.1,
            "never alert: the hazard rises so slowly that over 99% of parts fail before a replacement pays",
        ),
        (2.5, "calls for a replacement at 493 hours, which 84% of parts reach"),
    ],
)
def test_assume_says_when_it_will_alert_or_that_it_never_will(tmp_path, shape, said):
    output = run("assume", "--shape", shape, "--scale", 1000, "--out", tmp_path)
    assert said in output
    assert ("never" in output) == ("never" in said)

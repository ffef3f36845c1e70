import numpy as np
import pandas as pd
import pytest

from tests.support.lifetimes import lives_of, parts, screened
from wearline.core.errors import WearlineError
from wearline_training.lifetimes.families import FAMILIES
from wearline_training.lifetimes.fit import Options, mean_lives

FRAME, RANDOM = parts(300), np.random.default_rng(0)


def names(lives):
    return [attribute.name for attribute in lives.attributes]


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("voltage", 400, "constant"),
        ("brand", "Acme", "constant"),
        ("n", RANDOM.permutation(300) + 5000, "identifies"),
        ("Serial No", RANDOM.integers(1e5, 1e6, 300), "identifies"),
        ("machine", [f"pump-{n % 12}" for n in range(300)], "identifies"),
        ("remark", [f"seen on round {n}" for n in range(300)], "too few lives"),
        ("kind", ["odd", *["usual"] * 299], "only 'usual' has 3 lives"),
        ("fitted", RANDOM.choice(["2021-03-01", "2022-09-14"], 300), "dates"),
        ("installDate", RANDOM.integers(44000, 45000, 300), "dates"),
        ("Commissioned", RANDOM.choice([43831, 44440], 300), "dates"),
        ("built", RANDOM.choice([20190301, 20210914], 300), "dates"),
        ("since", RANDOM.choice(["3 Jan 2020", "March 5, 2021"], 300), "dates"),
        ("Motor No", RANDOM.integers(1e5, 1e6, 300), "identifies"),
        ("weeks", (FRAME.days / 7).round(), "gives away the duration"),
        ("began", 45000 - FRAME.days, "gives away the duration"),
        ("state", np.where(FRAME.failed, "Ausfall", "geplant"), "whether the part failed"),
        ("repair supplier", np.where(FRAME.failed, FRAME.generation, None), "whether the part failed"),
        ("failed_at", FRAME.days.where(FRAME.failed > 0), "gives away the duration"),
        (
            "cause",
            np.where(FRAME.failed, RANDOM.choice(["leak", "wear"], 300), None),
            "whether the part failed",
        ),
        ("repair", FRAME.failed * RANDOM.uniform(50, 900, 300), "whether the part failed"),
        ("rarely", np.where(FRAME.index < 4, FRAME.index, np.nan), "only 4 rows"),
        ("qty", RANDOM.integers(1, 5, 300), "`weight=`"),
    ],
)
def test_a_column_that_is_no_attribute_is_left_out_by_name(name, values, why):
    found = screened(FRAME.assign(**{name: values}))
    assert names(found.lives) == ["usage", "generation"]
    assert why in found.left_out[name]


def test_ordinary_columns_are_kept_and_codes_become_categories():
    frame = FRAME.assign(health_index=RANDOM.integers(0, 100, 300), supplier_id=RANDOM.integers(1, 13, 300))
    *_, health, supplier = lives_of(frame).attributes
    assert health.categories is None
    assert supplier.categories == tuple(str(n) for n in range(1, 13))


def test_numbered_lines_and_batches_are_categories_and_a_speed_is_no_date():
    three = FRAME.index % 3
    frame = FRAME.assign(Line=three + 1, CostCenter=4100 + three // 2, speed=44000 + three * 500)
    *_, line, centre, speed = lives_of(frame).attributes
    assert (line.categories, centre.categories, speed.high) == (("1", "2", "3"), ("4100", "4101"), 45000)


def test_the_user_overrules_a_guess_but_not_a_fact():
    frame = FRAME.assign(weeks=FRAME.days / 7, line=RANDOM.integers(1, 4, 300), voltage=400)
    lives = lives_of(frame, only=["Weeks"], categories=["line"])
    assert [(a.name, a.categories) for a in lives.attributes] == [("weeks", None), ("line", ("1", "2", "3"))]
    assert names(lives_of(frame, kept=["weeks"])) == ["usage", "generation", "weeks", "line"]
    with pytest.raises(WearlineError, match="'voltage' cannot be an attribute: it is constant"):
        lives_of(frame, only=["voltage"])
    with pytest.raises(WearlineError, match=r"no attribute 'usge'\. The table has usage, generation"):
        lives_of(frame, only=["usge"])


def test_a_placeholder_among_the_numbers_counts_as_missing():
    found = screened(FRAME.assign(usage=FRAME.usage.mask(FRAME.index % 50 == 3, -9999)))
    assert np.isnan(found.lives.values[:, 0]).sum() == 6
    assert found.lives.attributes[0].low > 0
    assert "'usage' is -9999 in row 5, 55" in found.cautions[0]


def test_a_date_among_the_durations_is_refused_by_row():
    with pytest.raises(WearlineError, match=r"row 9: an age of 2.02101e\+07"):
        screened(FRAME.assign(days=FRAME.days.mask(FRAME.index == 7, 20210101)))
    assert "row 9" in screened(FRAME.assign(days=FRAME.days.mask(FRAME.index == 7, 45000))).doubts[0]


@pytest.mark.parametrize("shape", [0.4, 1, 5])
def test_long_tails_and_many_survivors_are_not_taken_for_mistakes(shape):
    for seed in range(30):
        screened(parts(12, seed, shape, watched=1e9))
    early = pd.DataFrame(
        {"days": [*range(1, 11), 5000], "failed": [1] * 10 + [0], "weight": [1] * 10 + [500]}
    )
    assert screened(early).doubts == []


@pytest.mark.parametrize("name", ["weibull-aft", "cox"])
def test_a_category_without_failures_is_named_and_not_immortal(name):
    young = pd.DataFrame({"days": [100, 150, 200, 250], "failed": 0, "usage": 9, "generation": "third"})
    found = screened(pd.concat([FRAME, young]))
    assert "'generation' has no failures among 'third'" in found.cautions[0]
    new, _, third = mean_lives(
        FAMILIES[name].fit(found.lives, Options()), np.array([[9.0, 0], [9, 1], [9, 2]])
    )
    assert third < 1.1 * new


def test_a_yes_or_no_number_without_failures_is_treated_alike():
    young = pd.DataFrame(
        {"days": [100, 150, 200, 250], "failed": 0, "usage": 9, "generation": "old", "coated": 1}
    )
    found = screened(pd.concat([FRAME.assign(coated=0), young]))
    assert "'coated' has one value among all the failures" in found.cautions[0]
    effect = FAMILIES["weibull-aft"].fit(found.lives, Options()).notes["life_ratios"][-1]
    assert (effect["step"], effect["ratio"]) == (1, pytest.approx(1, abs=0.1))


def test_many_small_categories_are_drawn_towards_their_average():
    found = screened(FRAME.assign(site=RANDOM.choice([f"site {n}" for n in range(60)], 300)))
    assert "get the pooled forecast" in found.cautions[0]
    fit = FAMILIES["weibull-aft"].fit(found.lives, Options())
    sites = [effect["ratio"] for effect in fit.notes["life_ratios"] if effect["attribute"] == "site"]
    assert len(sites) == 40
    assert np.abs(np.log(sites)).max() < 0.25


@pytest.mark.parametrize("name", ["weibull-aft", "weibull-ph", "cox"])
def test_a_fit_that_separates_names_the_column(name):
    apart = FRAME.assign(days=np.where(FRAME.generation == "new", 5000, 1000) + FRAME.days, failed=1)
    twice = FRAME.assign(minutes=FRAME.usage * 60)
    cautions = [
        FAMILIES[name].fit(lives_of(frame), Options()).notes["cautions"] for frame in (FRAME, twice, apart)
    ]
    assert cautions[0] == []
    assert "separates on 'usage', 'minutes'" in cautions[1][0]
    assert name == "weibull-aft" or "separates on 'generation'" in cautions[2][0]


def test_a_stress_that_all_but_sets_the_life_is_kept():
    random = np.random.default_rng(1)
    force = random.uniform(1, 10, 120)
    frame = pd.DataFrame({"days": 1e5 * force**-3 * random.weibull(6, 120), "failed": 1, "force": force})
    found = screened(frame)
    assert (names(found.lives), found.cautions) == (["force"], [])


def test_a_supplier_whose_parts_all_fail_is_kept_beside_one_whose_parts_never_do():
    frame = pd.DataFrame({"days": [*range(300, 330), *[1200] * 30], "failed": [1] * 30 + [0] * 30})
    assert names(lives_of(frame.assign(supplier=["bad"] * 30 + ["good"] * 30))) == ["supplier"]


@pytest.mark.parametrize("count", [8, 10, 12])
def test_few_lives_do_not_make_an_ordinary_number_a_leak(count):
    frame = pd.DataFrame({"days": np.arange(1, count + 1) * 100, "failed": np.arange(count) % 2})
    assert names(lives_of(frame.assign(speed=np.arange(count) * 7 % 10 * 1.5))) == ["speed"]

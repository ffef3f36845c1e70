import numpy as np
import pytest
from lifelines.utils import concordance_index

from tests.support.lifetimes import bathtub, inspected, lives_of, parts
from wearline_training.lifetimes.compare import compare
from wearline_training.lifetimes.families import FAMILIES
from wearline_training.lifetimes.fit import Options
from wearline_training.survival.scores import Scorer, concordance
from wearline_training.survival.weibull import Weibull

QUICK = ["weibull", "weibull-aft", "weibull-ph", "kaplan-meier", "cox", "aalen"]


def rounded(frame):
    return frame.assign(days=np.ceil(frame.days / 50))


def test_the_c_index_is_harrells():
    lives = lives_of(rounded(parts()))
    life = -lives.values[:, 0].round()
    right, pairs = concordance(lives, life)
    assert right / pairs == pytest.approx(concordance_index(lives.duration, life, lives.failed))


def test_the_brier_score_is_that_of_scikit_survival():
    metrics, util = pytest.importorskip("sksurv.metrics"), pytest.importorskip("sksurv.util")
    lives = lives_of(rounded(parts(900)))
    training, test = lives.take(np.arange(700)), lives.take(np.arange(700, 900))
    fit, scorer = FAMILIES["weibull-aft"].fit(training, Options()), Scorer(training, test)
    outcomes = [util.Surv.from_arrays(part.failed, part.duration) for part in (training, test)]
    survival = np.exp(-fit.cumulative_hazard(test.values, scorer.times[None]))
    assert scorer(fit, test).brier.mean() == pytest.approx(
        metrics.integrated_brier_score(*outcomes, survival, scorer.times)
    )


def test_under_late_entry_the_true_model_scores_best_and_predicts_the_counts():
    random = np.random.default_rng(0)
    life, end = 1000 * random.weibull(2, 20000), random.uniform(0, 2000, 20000)
    entry = np.maximum(end - 600, 0)  # the records cover the last 600 days
    frame = parts(20000).assign(days=np.minimum(life, end), failed=(life <= end) * 1, entry=entry)[
        life > entry
    ]
    lives = lives_of(frame).take(np.arange(6000))
    scorer = Scorer(lives, lives)
    short, true, long = (scorer(Weibull(scale, 2), lives) for scale in (920, 1000, 1090))
    assert true.brier.mean() < min(short.brier.mean(), long.brier.mean())
    assert true.predicted.sum() == pytest.approx(scorer.actual(lives).sum(), rel=0.05)


def test_the_simplest_family_that_explains_the_lives_is_chosen():
    assert compare(lives_of(parts(600)), Options(), QUICK).chosen == "weibull-aft"
    noise = parts(600, seed=1)[["usage", "generation"]]
    assert compare(lives_of(parts(600).assign(**noise)), Options(), QUICK).chosen == "weibull"
    assert compare(lives_of(bathtub(500)), Options()).chosen == "weibull-mixture"


def test_a_curve_that_follows_the_noise_does_not_seem_to_predict_the_counts():
    results = compare(lives_of(parts(200)), Options(), ["weibull", "kaplan-meier"]).results
    assert results["weibull"].metrics["count_rmse"] < results["kaplan-meier"].metrics["count_rmse"]


def test_intervals_are_compared_by_log_loss_among_the_families_that_can_use_them():
    found = compare(lives_of(inspected(parts())), Options(), QUICK)
    assert (found.criterion, found.chosen) == ("log_loss", "weibull-aft")
    assert set(found.left_out) == {"kaplan-meier", "cox", "aalen"}


@pytest.mark.parametrize("times", [1, 1000])
def test_counted_lives_are_split_within_their_rows(times):
    frame = rounded(parts(2000)).drop(columns="usage")
    counted = frame.value_counts().mul(times).rename("weight").reset_index()
    by_row, by_count = (
        compare(lives_of(f), Options(), ["weibull-aft"]).results["weibull-aft"] for f in (frame, counted)
    )
    assert by_count.metrics["ibs"] == pytest.approx(by_row.metrics["ibs"], rel=0.05)


def test_a_sample_keeps_scarce_failures_and_their_share():
    lives = lives_of(parts(20000, watched=500))
    some = lives.sample(1000)
    assert (len(some), some.failed.sum()) == (1000, lives.failures)
    assert some.count == pytest.approx(lives.count)

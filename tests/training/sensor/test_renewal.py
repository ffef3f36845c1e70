import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wearline.core.forecast.policy import Policy
from wearline_training.survival.lives import Lives
from wearline_training.survival.renewal import renewal
from wearline_training.survival.weibull import Weibull

TRUE = Weibull(1000, 2.5)
LIVES = 1000 * np.random.default_rng(0).weibull(2.5, 40_000)


def rate(lives, age):
    return renewal(lives, np.full(len(lives.duration), age), [TRUE]).cost_rate(Policy(1, 5))[0]


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 12), st.integers(1, 3)), min_size=1, max_size=20))
def test_without_censoring_it_is_total_cost_over_total_life(rows):
    end, due, weight = np.array(rows, float).T
    found = renewal(Lives.of(end, end > 0), due, [TRUE], weight[None]).cost_rate(Policy(1, 5))
    assert found[0] == pytest.approx(weight @ np.where(due >= end, 5, 1) / (weight @ np.minimum(due, end)))


def test_censored_and_late_lives_give_the_known_cost_rates():
    rng = np.random.default_rng(1)
    entry = rng.uniform(-500, 700, len(LIVES)).clip(0)
    stop = entry + rng.uniform(0, 1200, len(LIVES))
    lives = Lives.of(np.minimum(LIVES, stop), stop >= LIVES, entry).take(entry < LIVES)
    assert rate(lives, 493.05) == pytest.approx(0.0034620, rel=0.02)
    assert rate(lives, np.inf) == pytest.approx(5 / TRUE.mean, rel=0.02)


def test_run_to_failure_is_extrapolated_past_a_fixed_replacement_age_and_says_so():
    lives = Lives.of(np.minimum(LIVES, 600), LIVES < 600)
    assert rate(lives, np.inf) == pytest.approx(5 / TRUE.mean, rel=0.01)
    assert renewal(lives, np.full(len(LIVES), np.inf), [TRUE]).unseen[0] == pytest.approx(0.757, abs=0.01)

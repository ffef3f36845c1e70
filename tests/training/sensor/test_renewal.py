import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wearline_training.sensor.weibull import Weibull
from wearline_training.survival.renewal import Spans, renewal

TRUE = Weibull(1000, 2.5)
LIVES = 1000 * np.random.default_rng(0).weibull(2.5, 40_000)


def rate(spans, age):
    return renewal(spans, np.full(len(spans.end), age), TRUE).cost_rate(1, 5)[0]


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 12), st.integers(1, 3)), min_size=1, max_size=20))
def test_without_censoring_it_is_total_cost_over_total_life(rows):
    end, due, weight = np.array(rows, float).T
    found = renewal(Spans(0 * end, end, end > 0), due, TRUE, weight[None]).cost_rate(1, 5)
    assert found[0] == pytest.approx(weight @ np.where(due >= end, 5, 1) / (weight @ np.minimum(due, end)))


def test_censored_and_late_lives_give_the_known_cost_rates():
    rng = np.random.default_rng(1)
    entry = rng.uniform(-500, 700, len(LIVES)).clip(0)
    stop = entry + rng.uniform(0, 1200, len(LIVES))
    spans = Spans(entry, np.minimum(LIVES, stop), stop >= LIVES).take(entry < LIVES)
    assert rate(spans, 493.05) == pytest.approx(0.0034620, rel=0.02)
    assert rate(spans, np.inf) == pytest.approx(5 / TRUE.mean, rel=0.02)


def test_run_to_failure_is_extrapolated_past_a_fixed_replacement_age_and_says_so():
    spans = Spans(0 * LIVES, np.minimum(LIVES, 600), LIVES < 600)
    assert rate(spans, np.inf) == pytest.approx(5 / TRUE.mean, rel=0.01)
    assert renewal(spans, np.full(len(LIVES), np.inf), TRUE).unseen[0] == pytest.approx(0.757, abs=0.01)

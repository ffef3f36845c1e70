import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from wearline_training.survival.risk import risk_cuts


def test_the_cuts_are_those_of_k_means():
    scores = np.random.default_rng(0).beta(2, 5, 3000)
    centres = np.sort(KMeans(3, n_init=5, tol=0, random_state=0).fit(scores[:, None]).cluster_centers_[:, 0])
    assert risk_cuts(scores) == pytest.approx((centres[1:] + centres[:-1]) / 2, abs=0.005)


def test_two_kinds_of_part_are_low_and_high():
    scores = np.array([0.4, 0.4, 0.6])
    assert np.searchsorted(risk_cuts(scores), scores, side="right").tolist() == [0, 0, 2]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_any_scores_give_two_rising_cuts(scores):
    low, high = risk_cuts(np.array(scores))
    assert 0 <= low < high <= 1

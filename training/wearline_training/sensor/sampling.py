"""Which lives the nets learn from, when there are more than they can use."""

from collections.abc import Sequence

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.sensor.lives import Life

MOST_LIVES = 1500  # that failed, and as many censored


def life_weights(lives: Sequence[Life], rng: np.random.Generator) -> Floats:
    """How many lives each stands for: 0 for one that is left out.

    Failed and censored lives are drawn apart, so that rare failures are all kept. The weights undo that bias.
    """
    failed, weights = np.array([life.failed for life in lives]), np.ones(len(lives), np.float32)
    for kind in (np.flatnonzero(failed), np.flatnonzero(~failed)):
        if len(kind) > MOST_LIVES:
            weights[kind] = 0
            weights[rng.choice(kind, MOST_LIVES, replace=False)] = len(kind) / MOST_LIVES
    return weights

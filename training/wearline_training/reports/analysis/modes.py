"""Each failure mode's share of the failures, over age."""

from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.lifetimes.fit import remaining_life
from wearline_training.lifetimes.models.weibull_modes import Modes

_NO_VALUES = np.empty((1, 0))


@dataclass(frozen=True)
class Shares:
    """The arrays are (modes, ages)."""

    ages: Floats
    of_hazard: Floats  # of the failures at each age
    failed: Floats  # of all parts, failed by that mode up to each age: the cumulative incidence


def shares_of(modes: Modes) -> Shares:
    """Up to the age that no part outlives."""
    new = remaining_life(modes, _NO_VALUES)
    first, last = float(new.quantile(1e-6)[0]), float(new.quantile(1 - 1e-6)[0])
    ages = np.union1d(np.geomspace(first, last, 1500), np.linspace(first, last, 500))
    each = np.array([fit.cumulative_hazard(_NO_VALUES, ages[None])[0] for fit in modes.fits.values()])
    hazards = each * [[fit.shape] for fit in modes.fits.values()]  # times the age, which cancels
    rises = np.diff(each, prepend=0)
    failing = -np.diff(np.exp(-each.sum(axis=0)), prepend=1)
    failed = (rises / np.maximum(rises.sum(axis=0), 1e-300) * failing).cumsum(axis=1)
    return Shares(ages, hazards / hazards.sum(axis=0), failed)

"""Accounting for the values that stay out of the averages, and for readings that bring none."""

import numpy as np

from wearline.core.age.meter import HOUR
from wearline.core.age.usage import Ages
from wearline.core.arrays import Array, Floats, Mask
from wearline.core.runs import Runs
from wearline.core.signals.checks import FROZEN, LEAPING, Checks, Screened
from wearline.core.trouble import FULL_READING, accrue, standstill, weight_of

_EMPTY_READINGS = 4.5  # spacings
_MARGIN = 3  # times the longest wait for values so far


def count_held_back(
    records: Array,
    runs: Runs,
    checks: Checks,
    screened: Screened,
    leaping: Mask,
    ages: Ages,
    per_second: float,
) -> tuple[Floats, Array]:
    """Both (n, signals): each one's score of values held back, and why its latest was, or 0.

    A value that only repeats itself is not held back, unless it is far from the signal's level.
    """
    why = screened.fault * (screened.fault != FROZEN)
    if leaping.any():
        why = np.where(leaping & (why == 0), np.where(screened.held > 0, FROZEN, LEAPING), why).astype(
            np.uint8
        )
    why *= screened.judged & checks.used
    if not (why.any() or records["held_back"].any() or records["holding"].any()):
        return np.zeros(why.shape, np.float32), why
    full = np.minimum(checks.step, FULL_READING * per_second or np.inf)  # the usage of a full reading
    weight = np.maximum(np.clip(screened.span / full, 0, 1), weight_of(ages.seconds)[:, None])
    score = accrue(records, "held_back", runs, why > 0, weight * screened.judged)
    why = runs.hold(why, screened.judged, records["holding"])
    records["holding"] = why[runs.last]
    return score, why


def is_starved(records: Array, runs: Runs, checks: Checks, screened: Screened, ages: Ages) -> Mask:
    """Whether readings have kept coming without any of the model's signals, for far longer than they usually do."""
    empty = np.count_nonzero(screened.judged & checks.used, axis=1) == 0
    if not checks.used.any() or not (empty.any() or records["empty"].any()):
        return np.zeros(len(empty), np.bool_)
    waited, longest = standstill(records, "empty", runs, ages.seconds * ages.running, empty)
    starved: Mask = waited > np.maximum(np.maximum(_MARGIN * longest, _EMPTY_READINGS * ages.spacing), HOUR)
    records["starved"] = starved[runs.last]
    return starved

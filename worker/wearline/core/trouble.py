"""How every kind of trouble with the input is counted: in the stream's own readings and time.

A *score* rises by one with each troubled reading and falls by a quarter with each sound one. So trouble that lasts
reaches LASTING in five readings, trouble that keeps returning gets there too, and a lone glitch never does.
"""

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.runs import Runs

SHOWS, LASTING = 1.5, 4.5  # scores: more than a lone glitch, and enough for an alert
FULL_READING = 120.0  # seconds; faster readings count as one in this time, or a hiccup would be an alert
_RECOVERY = 0.25


def weight_of(seconds: Floats) -> Floats:
    """How much a reading counts, from the time since the one before."""
    weight: Floats = np.minimum(np.fmax(seconds, 0) / FULL_READING, 1)
    return weight


def accrue(records: Array, name: str, runs: Runs, troubled: Mask, weight: Floats) -> Floats:
    """The score after each reading. It is kept in the records' field of that name."""
    score, before = (np.where(troubled, 1, -_RECOVERY) * weight).astype(np.float32), records[name]
    for rows, count in runs.rounds:
        before = score[rows] = np.clip(before[:count] + score[rows], 0, LASTING)
    records[name] = score[runs.last]
    return score


def standstill(records: Array, name: str, runs: Runs, seconds: Floats, lasts: Mask) -> tuple[Floats, Floats]:
    """For how long something has lasted at each reading, and the longest that it had lasted and then ended."""
    total = runs.streak(seconds, lasts, records[name])
    ended = np.where(lasts, 0, runs.before(total, records[name])).astype(np.float32)
    longest = runs.accumulate(np.maximum, ended, records[f"longest_{name}"])
    records[name], records[f"longest_{name}"] = total[runs.last], longest[runs.last]
    return total, longest

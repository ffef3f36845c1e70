"""Which usable values to believe. A `replace` alert is latched, so one glitch must not reach the averages.

Each sensor has a *level*: its latest believed value, less its reference.
- A leap from the level is a spike until it has lasted, not counting the values that fall back.
  Real wear, however fast, is only delayed.
- A *trail* follows the level slowly. The way back to it is no leap, since small spikes may have moved the level.
- A sensor that leaps by not following a condition shows a spike in that condition. It skews them all, so all wait.
- An exact repeat from a sensor that should be lively is no news: it stands for the level. So a sensor that sticks
  at its rail is never believed, and one that freezes while the load moves does not seem to drift.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.layout import Layout, Signal
from wearline.core.runs import Runs
from wearline.core.signals.checks import Screened
from wearline.core.trouble import LASTING

_DELAY = 1 / 30  # of a life, at the pace of the training data
_FEWEST, _MOST = 3, 8  # values that a leap must last
_GROWTH = np.float32(0.5)  # wear and its noise grow together, so a level may always move by this share
_TRAILING = np.float32(0.25)  # the share of the way to the level that the trail goes with each value
_FAINT = np.float32(1e-3)  # the weight of a doubtful value when there is no better: any other outweighs it
_WILD = 10  # jumps from healthy, beyond which a doubtful value is worse than none
_HELD, _ABSENT = 0.999, 1.5  # steps after which a lively condition's last value is out of date


class Weighed(NamedTuple):
    """All (n, signals)."""

    trust: Floats  # the share of its weight that each value gets
    values: Floats  # what to average
    level: Floats
    leaping: Mask  # held back, being too far from the level


def values_to_last(layout: Layout, signal: Signal) -> int:
    """Before a leap is believed. A step in a watched signal is a change, and must not raise `sensor` first."""
    most = _MOST if signal.band is None else int(LASTING)
    return min(max(round(layout.life * _DELAY / signal.step), _FEWEST), most)


class Spikes:
    def __init__(self, layout: Layout, coefficients: Floats) -> None:
        """`coefficients` are each signal's on the layout's terms."""
        signals = layout.signals
        roles = np.array([signal.role for signal in signals], str)
        lively = np.array([signal.repeats is not None for signal in signals], np.bool_)
        self._lasts = np.array([values_to_last(layout, signal) for signal in signals], np.int8)
        self._jump = np.array([signal.jump or inf for signal in signals], np.float32)
        self._sensors, self._conditions = roles == "sensor", np.flatnonzero(roles == "condition")
        self._lively, self._lively_conditions = lively & self._sensors, lively & (roles == "condition")
        self._slopes = coefficients[: len(self._conditions)].astype(np.float32)
        self._averaged = roles != "attribute"
        self._youth = np.array([signal.step for signal in signals]) * (self._lasts + 1)
        # The age by which a new part's first values have had time to last, unless readings are very sparse.
        self.youth = min(float(self._youth.max(initial=0)), layout.life * _DELAY)

    def weigh(
        self, records: Array, runs: Runs, values: Floats, usable: Mask, screened: Screened, age: Floats
    ) -> Weighed:
        held, absent = (steps[:, self._lively_conditions] for steps in (screened.held, screened.absent))
        blind = np.asarray(((held >= _HELD) | (absent >= _ABSENT)).any(axis=1))  # then no sensor can be read
        stale = ((screened.held > 0) & self._lively) | (blind[:, None] & self._sensors)
        young = age[:, None] < self._youth
        # The level may be that of the part before. A new part's healthy value is never a leap from it.
        exempt = young & (np.abs(values) <= self._jump)
        doubted, level = self._follow(records, runs, values, usable & ~stale, ~exempt, screened.change)
        trust = (usable & ~doubted).astype(np.float32)
        if len(self._conditions):  # when most sensors leap at once, the condition is the likelier culprit
            suspect = blind | (2 * np.count_nonzero(doubted, axis=1) > self._sensors.sum())
            trust[np.ix_(suspect, self._conditions)] *= _FAINT
        unsettled = usable & (np.isnan(level) | (young & (level != values)))
        # A sensor that has stuck at its rail is no news, but is held back all the same.
        leaping = doubted
        if (stuck := (screened.held > 0) & self._lively & ~blind[:, None]).any():
            leaping = doubted | (stuck & np.isfinite(values) & self._leaps(values, level))
        if not unsettled.any():
            return Weighed(trust, level, level, leaping)
        trust[unsettled] = _FAINT * (~stale & (np.abs(values) <= _WILD * self._jump))[unsettled]
        return Weighed(trust, np.where(unsettled, values, level), level, leaping & (trust == 0))

    def _follow(
        self, records: Array, runs: Runs, values: Floats, news: Mask, checked: Mask, moved: Floats
    ) -> tuple[Mask, Floats]:
        """The values that are doubted, and the level after each. Strikes rise with a leap and ebb without."""
        level, checked = runs.hold(values, news, records["level"]), news & checked
        doubted = checked & self._leaps(values, runs.before(level, records["level"]))
        trail = records["trail"]  # updated in place
        if doubted.any() or records["strikes"].any():
            strikes = np.empty(values.shape, np.int8)
            previous, count = records["level"], records["strikes"].view(np.int8)
            for rows, n in runs.rounds:
                leap = checked[rows] & self._leaps(values[rows], previous[:n])
                leap &= ~(np.abs(values[rows] - trail[:n]) <= self._jump)
                if len(self._conditions) and (odd := np.flatnonzero(leap.any(axis=1))).size:
                    skewed = odd[self._skewed(values[rows][odd], previous[odd], leap[odd])]
                    leap[skewed] = news[rows][skewed] & self._averaged
                change = 2 * leap.view(np.int8) - news[rows].view(np.int8)
                with np.errstate(invalid="ignore", over="ignore"):
                    change -= leap & (moved[rows] * np.sign(values[rows] - previous[:n]) < -self._jump)
                count = strikes[rows] = np.minimum(np.maximum(count[:n] + change, 0), self._lasts)
                doubted[rows] = leap & (count < self._lasts)
                believed = news[rows] ^ doubted[rows]
                _trail(trail[:n], previous[:n], believed)
                previous = level[rows] = np.where(believed, values[rows], previous[:n])
            records["strikes"] = strikes[runs.last]
        else:
            before = runs.before(level, records["level"])
            for rows, n in runs.rounds:
                _trail(trail[:n], before[rows], news[rows])
        records["level"] = level[runs.last]
        return doubted, level

    def _skewed(self, values: Floats, level: Floats, leap: Mask) -> Mask:
        """The readings in which half of the leaps or more come of not following a change of conditions."""
        with np.errstate(invalid="ignore", over="ignore"):
            change = values - level
            expected = change[:, self._conditions] @ self._slopes
            undone = -expected * np.sign(change) > np.abs(change) / 2
        skewed: Mask = 2 * np.count_nonzero(undone & leap, axis=1) >= np.count_nonzero(leap, axis=1)
        return skewed

    def _leaps(self, values: Floats, level: Floats) -> Mask:
        """With no level yet, a value is held against the healthy one."""
        level = np.where(np.isnan(level), np.float32(0), level)
        leaps: Mask = np.abs(values - level) > np.maximum(self._jump, _GROWTH * np.abs(level))
        return leaps


def _trail(trail: Floats, level: Floats, replaced: Mask) -> None:
    """Move the trail, in place, towards each level that a new value replaces."""
    np.add(trail, _TRAILING * (level - trail), out=trail, where=replaced & ~np.isnan(level))

"""Engineers' alarm limits, on raw values. No check, spike filter or model stands before them.

A limit is broken once two of a signal's last three values are past it. It holds again after CALM values in a row
that are clear of it, over ten minutes at least, so that a signal near its limit cannot flap.
"""

from dataclasses import dataclass
from math import inf

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.layout import Layout
from wearline.core.runs import Runs

CALM = 12
_CALM_SECONDS = 600.0
_DEADBAND = 0.02  # of the limit
_TWO_OF_THREE = np.array([0, 0, 0, 1, 0, 1, 1, 1], np.bool_)  # by the last three values, as bits


@dataclass(frozen=True)
class Breaches:
    """Each is (n, limits)."""

    broken: Mask
    value: Floats  # the latest that was past the limit
    fresh: Mask
    changed: Mask  # whether it is broken


class Limits:
    def __init__(self, layout: Layout) -> None:
        self.names = [limit.signal for limit in layout.limits]
        self._above = np.array([inf if one.above is None else one.above for one in layout.limits], np.float32)
        self._below = np.array(
            [-inf if one.below is None else one.below for one in layout.limits], np.float32
        )
        self._clear_above = self._above * (1 - _DEADBAND * np.sign(self._above))
        self._clear_below = self._below * (1 + _DEADBAND * np.sign(self._below))

    def check(
        self, records: Array, runs: Runs, values: Floats, time: Floats, new: Mask, running: Mask
    ) -> Breaches:
        """`new` tells of the readings without a time which are no repeat."""
        sent, time, running = np.isfinite(values), time[:, None], running[:, None]
        newest = runs.accumulate(np.fmax, np.where(sent, time, -inf), records["limit_time"])
        fresh = sent & np.where(
            np.isnan(time), new[:, None], time > runs.before(newest, records["limit_time"])
        )
        records["limit_time"] = newest[runs.last]
        # A stopped machine's low pressure is no breach, and its low vibration no recovery.
        past = fresh & ((values > self._above) | ((values < self._below) & running))
        broken = np.zeros(values.shape, np.bool_)
        if not (past.any() or records["limit_recent"].any() or records["limit_broken"].any()):
            return Breaches(broken, values, fresh, broken)
        judged = past | (fresh & running)
        clear = (values <= self._clear_above) & (values >= self._clear_below)
        calm = runs.streak((judged & clear).astype(np.float32), ~judged | clear, records["limit_calm"])
        since = runs.hold(np.broadcast_to(time, values.shape), judged & ~clear, records["limit_since"])
        holds = (calm >= CALM) & ~(time - since < _CALM_SECONDS)
        before, recent = records["limit_broken"] > 0, records["limit_recent"]
        state = before.copy()
        for rows, count in runs.rounds:
            recent[:count] = np.where(judged[rows], (recent[:count] << 1 | past[rows]) & 7, recent[:count])
            state[:count] = broken[rows] = _TWO_OF_THREE[recent[:count]] | (state[:count] & ~holds[rows])
        value = runs.hold(values, past, records["limit_value"])
        records["limit_broken"], records["limit_value"] = state, value[runs.last]
        records["limit_calm"] = (calm * broken)[runs.last]
        records["limit_since"] = np.where(state, since[runs.last], 0)
        return Breaches(broken, value, fresh, broken != runs.before(broken, before))

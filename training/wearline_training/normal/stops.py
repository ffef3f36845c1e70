"""Finding the stops in a history that has no rule for them."""

import numpy as np

from wearline.core.arrays import Floats, Mask
from wearline.core.events import Batch
from wearline.core.layout import Running

_OFF, _ON = 0.05, 0.35  # of a signal's usual value
_FEWEST_STARTS = 3
_MOST_READINGS = 200_000


def running_rule(batch: Batch, preferred: tuple[str, ...] = ()) -> Running | None:
    """A signal that is mostly far from zero, at times next to it, and hardly ever in between.

    Most of the others must fall with it, or it is only a fan or a valve that switches by itself.
    """
    order = np.argsort(batch.machine, kind="stable")[:: 1 + len(batch) // _MOST_READINGS]
    table = np.where(np.isinf(batch.values[order]), np.nan, batch.values[order])
    for place in sorted(range(len(batch.signals)), key=lambda k: batch.signals[k] not in preferred):
        known = ~np.isnan(table[:, place])
        values = table[known, place]
        if not len(values) or (usual := float(np.quantile(values, 0.9))) <= 0:
            continue
        off, on = np.abs(values) < _OFF * usual, values > _ON * usual
        starts = off[:-1] & ~off[1:] & (np.diff(batch.machine[order][known]) == 0)
        if starts.sum() < _FEWEST_STARTS or off.mean() < 0.02 or np.mean(~off & ~on) > off.mean() / 10:
            continue
        others = [_falls(column, off) for column in np.delete(table[known], place, axis=1).T]
        if 2 * sum(others) >= len(others):
            return Running(batch.signals[place], float(f"{usual / 10:.1g}"))
    return None


def _falls(values: Floats, off: Mask) -> bool:
    stopped, running = (values[rows & ~np.isnan(values)] for rows in (off, ~off))
    return bool(len(stopped) and len(running) and np.median(stopped) < np.quantile(running, 0.1))

"""How each signal follows the conditions within one machine."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from wearline.core.arrays import Floats, Indices
from wearline.core.layout import Layout
from wearline_training.normal.series import Series

_OWN = 0.9  # of a life's means is taken out. The rest lets conditions count that only differ between machines
_READINGS = 30  # for each term, at least


def within_lives(layout: Layout, well: Sequence[Series], names: Collection[str]) -> Layout:
    """Correct the named sensors' references, from the healthy values that they leave.

    A fit over the whole fleet mistakes a machine that reads high and happens to run hard for an effect of load. That
    would raise an alert whenever a machine's duty changed.
    """
    if not layout.named("condition"):
        return layout
    owner = np.repeat(np.arange(len(well)), [len(one.rows) for one in well])
    table = pd.DataFrame(np.concatenate([one.values for one in well]), columns=layout.names, dtype=float)
    terms, signals = _terms(layout, table, owner), []
    for signal in layout.signals:
        known = table[signal.name].notna().to_numpy() & np.isfinite(terms).all(axis=1)
        if signal.name in names and known.sum() >= _READINGS * terms.shape[1]:
            correction = _fit(terms[known], table[signal.name].to_numpy()[known], owner[known])
            signal = replace(signal, reference=tuple((correction + signal.reference).tolist()))
        signals.append(signal)
    return replace(layout, signals=tuple(signals))


def _terms(layout: Layout, table: pd.DataFrame, owner: Indices) -> Floats:
    """A condition stands at its latest value, as in the worker."""
    linear = table[list(layout.named("condition"))].groupby(owner).ffill().to_numpy()
    return np.column_stack([linear, *(linear[:, i] * linear[:, j] for i, j in layout.products)])


def _fit(terms: Floats, values: Floats, owner: Indices) -> Floats:
    """The intercept, then a coefficient for each term."""
    both = pd.DataFrame(np.column_stack((terms, values)))
    means = both.groupby(owner).transform("mean")
    within = (both - _OWN * means - (1 - _OWN) * both.mean()).to_numpy()
    spread = np.maximum(within[:, :-1].std(axis=0), 1e-12)
    x, y = within[:, :-1] / spread, within[:, -1]
    y = np.clip(
        y, *3 * np.quantile(np.abs(y), 0.9) * np.array([-1, 1])
    )  # so that a fault does not pull the fit
    slopes = np.linalg.solve(x.T @ x + 1e-7 * len(y) * np.eye(x.shape[1]), x.T @ y) / spread
    return np.append(-terms.mean(axis=0) @ slopes, slopes)


def rebased(series: Sequence[Series], old: Layout, new: Layout) -> list[Series]:
    """The values less the new references, in place of the old."""
    moved = [k for k, signal in enumerate(new.signals) if signal.reference != old.signals[k].reference]
    if not moved:
        return list(series)
    correction = np.array([np.subtract(new.signals[k].reference, old.signals[k].reference) for k in moved]).T
    found = []
    for one in series:
        values = one.values.copy()
        terms = _terms(old, pd.DataFrame(values, columns=old.names), np.zeros(len(values), np.intp))
        values[:, moved] -= correction[0] + terms @ correction[1:]
        found.append(replace(one, values=values))
    return found

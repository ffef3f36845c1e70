"""From a part's state to the network's inputs. The same code is traced into the bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.model import Attribute, Inputs
from wearline_training.sensor.ops import transposed

BASELINE, MEAN, FAST, MEDIUM = range(4)  # rows of the averages
_LEAST_SEEN = 0.05  # of the main component's weight; with less, missing signals are not extrapolated from it
_YOUNG = 0.03  # of a life: keeps the logarithm of a new part's age finite
_DRIFT_COMPONENTS, _STEADY_COMPONENTS = 5, 3
_SPREAD = 0.7
_DRIFT = 3  # the first contrast that is a drift
_AGES = 3  # features: the age, the age at first sight, and the time watched
_UNMIXED = 3  # so few columns are kept as they are


@dataclass(frozen=True)
class OneHot:
    """Attributes as numbers: a column for each numeric one, and for each category of the others."""

    source: Indices
    category: Floats  # NaN for a number

    @classmethod
    def of(cls, attributes: Sequence[Attribute]) -> "OneHot":
        pairs = [
            (source, category)
            for source, attribute in enumerate(attributes)
            for category in (range(len(attribute.categories)) if attribute.categories else [np.nan])
        ]
        return cls(np.array([p[0] for p in pairs], np.intp), np.array([p[1] for p in pairs], np.float32))

    def take(self, kept: Mask) -> "OneHot":
        return OneHot(self.source[kept], self.category[kept])

    def __call__(self, attributes: Any) -> Any:
        values = attributes[:, self.source]
        return np.where(np.isnan(self.category), values, (values == self.category).astype(np.float32))


@dataclass(frozen=True)
class Features:
    """Columns are the first channels of the averages: the sensors, then the conditions."""

    life: float
    centre: Floats  # (columns,)
    gain: Floats  # (columns,) 1 / noise, or 0 for a column that is not used
    basis: Floats  # (columns, components), orthonormal
    contrasts: Floats  # (averages × components, features): differences between the averages
    one_hot: OneHot
    offset: Floats | float = 0.0  # (features,)
    spread: Floats | float = 1.0
    low: Floats | float = -np.inf  # a network is not to be trusted beyond the features that it has seen
    high: Floats | float = np.inf

    def raw(self, inputs: Inputs) -> tuple[Any, Any]:
        """The features before scaling, and for calibration the shares of life and of signal that went unseen.

        Both have the parts along the last axis.
        """
        values = inputs.averages[:, :, : len(self.centre)] - self.centre
        absent = np.isnan(values)
        missing = transposed(absent[:, MEAN].astype(np.float32), 1, 0)
        scores, lost = self._scores(np.where(absent, np.float32(0), values), missing)
        age, first = ((x.astype(np.float32) / self.life)[None] for x in (inputs.age, inputs.first_age))
        ages = np.concatenate((age, first, np.maximum(age - first, 0)))
        groups = [self.contrasts.T @ scores, lost, ages, np.log(ages + _YOUNG)]
        if len(self.one_hot.source):
            groups.append(transposed(self.one_hot(inputs.attributes), 1, 0))
        return np.concatenate(groups), np.concatenate((first / (age + _YOUNG), lost[:1]))

    def _scores(self, values: Any, missing: Any) -> tuple[Any, Any]:
        """Each average's components, (averages × components, parts), and the share of each that is missing."""
        columns, count = self.basis.shape
        rows = len(self.contrasts) // count
        known = values.reshape(-1, columns) @ (self.gain[:, None] * self.basis)
        known = transposed(known.reshape(-1, rows * count), 1, 0).reshape(rows, count, -1)
        lost = (self.basis**2).T @ missing
        # Missing signals take the values that the others imply: along the main component, then along all.
        pairs = np.einsum("ci,cj->ijc", self.basis, self.basis).reshape(-1, columns)
        overlap = (pairs @ missing).reshape(count, count, -1)
        scores = known + known[:, :1] / np.maximum(1 - lost[:1], _LEAST_SEEN) * overlap[0]
        scores = known + (scores[:, :, None] * overlap).sum(axis=1)
        return scores.reshape(rows * count, -1), lost

    def __call__(self, inputs: Inputs) -> tuple[Any, Any]:
        """The nets' inputs, (parts, features), and what went unseen, (2, parts)."""
        raw, unseen = self.raw(inputs)
        scaled = (transposed(raw, 1, 0) - self.offset) / self.spread
        scaled = np.clip(np.where(np.isnan(scaled), np.float32(0), scaled), self.low, self.high)
        # Wear often grows exponentially; unsquashed, its last days would drown the rest of the life.
        size = np.abs(scaled) + 1e-30
        return np.log(1 + size) * (scaled / size), unseen


def fit_features(sample: Inputs, drifting: Mask, steady: Mask, one_hot: OneHot, life: float) -> Features:
    """Project `drifting` columns on the main directions of their drift, and `steady` ones of their level."""
    averages = sample.averages
    known = ~np.isnan(averages[:, MEAN])
    centre = np.nan_to_num(averages[:, BASELINE]).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    centre = centre.astype(np.float32)
    levels = np.nan_to_num(averages - centre)
    drift = levels[:, FAST] - levels[:, BASELINE]
    young = known & (sample.age <= max(0.3 * life, float(np.quantile(sample.age, 0.2))))[:, None]
    noise = np.abs(drift * young).sum(axis=0) / np.maximum(young.sum(axis=0), 1)
    # One quiet signal must not drown the others.
    noise = np.maximum(noise, np.quantile(np.abs(drift), 0.98, axis=0) / 50)
    noise = np.where(drifting & (noise > 0), noise, levels[:, MEAN].std(axis=0))
    gain = ((drifting | steady) & (noise > 1e-20)) / np.maximum(noise, np.float32(1e-20))
    blocks = [
        _directions((levels[:, MEDIUM] - levels[:, BASELINE]) * gain, drifting, _DRIFT_COMPONENTS),
        _directions(levels[:, MEAN] * gain, steady, _STEADY_COMPONENTS),
    ]
    basis = np.hstack(blocks) if (drifting | steady).any() else np.zeros((len(gain), 1), np.float32)
    contrasts = np.kron(_contrasts(averages.shape[1]), np.eye(basis.shape[1])).astype(np.float32)
    return _scaled(Features(life, centre, gain.astype(np.float32), basis, contrasts, one_hot), sample)


def _scaled(features: Features, sample: Inputs) -> Features:
    raw = features.raw(sample)[0].T
    offset = np.nanmedian(np.vstack((raw, np.zeros_like(raw[:1]))), axis=0)  # no column may be all NaN
    raw = np.nan_to_num(raw - offset)
    usual, rare = np.quantile(np.abs(raw), [_SPREAD, 0.99], axis=0)
    spread = np.maximum(usual, 0.05 * rare)
    components = features.basis.shape[1]
    sizes = [features.contrasts.shape[1], components, _AGES, _AGES]
    contrasts, lost, ages, log_ages, attributes = np.split(spread, np.cumsum(sizes))  # views of `spread`
    by_kind = contrasts.reshape(-1, components)
    by_kind[:] = np.maximum(by_kind, by_kind[_DRIFT] / 2)  # a small trend is mostly noise: keep it small
    lost[:], ages[:], log_ages[:] = 0.3, ages[0], 1
    attributes[~np.isnan(features.one_hot.category)] = 1
    spread = np.where(spread > 1e-6, spread / 1.5, 1).astype(np.float32)
    low, high = 1.2 * raw.min(axis=0) / spread, 1.2 * raw.max(axis=0) / spread
    return replace(features, offset=offset, spread=spread, low=low, high=high)


def _directions(values: Floats, chosen: Mask, most: int) -> Floats:
    """The principal axes of the chosen columns, less those that are no stronger than the rest."""
    embedding = np.eye(len(chosen), dtype=np.float32)[:, chosen]
    if chosen.sum() <= _UNMIXED:
        return embedding
    # A few extreme rows must not choose the axes.
    size = np.linalg.norm(values[:, chosen], axis=1, keepdims=True) + 1e-12
    values = values[:, chosen] * np.minimum(1, np.quantile(size, 0.99) / size)
    strengths, axes = np.linalg.eigh(values.T.astype(float) @ values)
    strengths, axes = strengths[::-1], axes[:, ::-1]
    if len(strengths) > most:
        most = int(np.clip(np.count_nonzero(strengths > 2 * np.median(strengths[most:])), 1, most))
    return embedding @ axes[:, :most].astype(np.float32)


def _contrasts(rows: int) -> Floats:
    """Levels early and now, each average's drift from the baseline, and trends between neighbouring time scales."""
    unit = np.eye(rows)
    by_speed = [*range(FAST, rows), MEAN]
    drifts = [unit[row] - unit[BASELINE] for row in by_speed]
    trends = [unit[a] - unit[b] for a, b in pairwise(by_speed)]
    return np.column_stack([unit[BASELINE], unit[FAST], unit[MEDIUM], *drifts, *trends])

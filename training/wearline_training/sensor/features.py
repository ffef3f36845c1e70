"""From a part's state to the network's inputs. `export.py` writes the same steps as ONNX."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.model import Attribute, Inputs

BASELINE, MEAN, FAST, MEDIUM = range(4)  # rows of the averages
IMPUTATIONS = 2  # rounds
LEAST_SEEN = 0.05  # of the main component's weight; with less, missing signals are not extrapolated from it
YOUNG = 0.03  # of a life: keeps the logarithm of a new part's age finite
_DRIFT_COMPONENTS, _STEADY_COMPONENTS = 5, 3
_SPREAD = 0.7
_DRIFT = 3  # the first contrast that is a drift
_UNMIXED = 3  # so few columns are kept as they are


@dataclass(frozen=True)
class Facts:
    """Attributes as numbers: a column for each numeric one, and for each category of the others."""

    source: Indices
    category: Floats  # NaN for a number

    @classmethod
    def of(cls, attributes: Sequence[Attribute]) -> "Facts":
        pairs = [
            (source, category)
            for source, attribute in enumerate(attributes)
            for category in (range(len(attribute.categories)) if attribute.categories else [np.nan])
        ]
        return cls(np.array([p[0] for p in pairs], np.intp), np.array([p[1] for p in pairs], np.float32))

    def take(self, kept: Mask) -> "Facts":
        return Facts(self.source[kept], self.category[kept])

    def __call__(self, attributes: Floats) -> Floats:
        values = attributes[:, self.source]
        return np.where(np.isnan(self.category), values, values == self.category)


@dataclass(frozen=True)
class Features:
    """Columns are the first channels of the averages: the sensors, then the conditions."""

    life: float
    centre: Floats  # (columns,)
    gain: Floats  # (columns,) 1 / noise, or 0 for a column that is not used
    basis: Floats  # (columns, components), orthonormal
    contrasts: Floats  # (averages × components, features): differences between the averages
    facts: Facts
    offset: Floats | float = 0.0  # (features,)
    spread: Floats | float = 1.0
    low: Floats | float = -np.inf  # a network is not to be trusted beyond the features that it has seen
    high: Floats | float = np.inf

    def raw(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """The features before scaling, and for calibration the shares of life and of signal that went unseen."""
        used = np.flatnonzero(self.gain)
        basis, (count, rows, _) = self.basis[used], inputs.averages.shape
        values = (inputs.averages[:, :, used] - self.centre[used]) * self.gain[used]
        missing = np.isnan(values[:, MEAN]).astype(np.float32)
        values[np.isnan(values)] = 0
        lost = missing @ basis**2
        scores = (values.reshape(count * rows, len(used)) @ basis).reshape(count, rows, -1)
        gaps = np.flatnonzero(missing.any(axis=1))
        scores[gaps] = _imputed(scores[gaps], basis, missing[gaps], lost[gaps])
        age, first = (inputs.age / self.life).astype(np.float32), inputs.first_age / np.float32(self.life)
        ages = np.column_stack((age, first, np.maximum(age - first, 0)))
        parts = (scores.reshape(count, -1) @ self.contrasts, lost, ages, np.log(ages + np.float32(YOUNG)))
        unseen = np.column_stack((first / (age + np.float32(YOUNG)), lost[:, 0]))
        return np.concatenate((*parts, self.facts(inputs.attributes)), axis=1), unseen

    def __call__(self, inputs: Inputs) -> tuple[Floats, Floats]:
        raw, unseen = self.raw(inputs)
        scaled = (raw - self.offset) / self.spread
        scaled[np.isnan(scaled)] = 0
        scaled = np.clip(scaled, self.low, self.high)
        # Wear often grows exponentially; unsquashed, its last days would drown the rest of the life.
        return np.copysign(np.log1p(np.abs(scaled)), scaled), unseen


def _imputed(known: Floats, basis: Floats, missing: Floats, lost: Floats) -> Floats:
    """Missing signals take the values that the others imply: along the main component, then along all."""
    scores = np.zeros_like(known)
    scores[:, :, 0] = known[:, :, 0] / np.maximum(1 - lost[:, :1], LEAST_SEEN)
    for _ in range(IMPUTATIONS):
        scores = known + (scores @ basis.T * missing[:, None]) @ basis
    return scores


def fit_features(sample: Inputs, drifting: Mask, steady: Mask, facts: Facts, life: float) -> Features:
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
    return _scaled(Features(life, centre, gain.astype(np.float32), basis, contrasts, facts), sample)


def _scaled(features: Features, sample: Inputs) -> Features:
    raw = features.raw(sample)[0]
    offset = np.nanmedian(np.vstack((raw, np.zeros_like(raw[:1]))), axis=0)  # no column may be all NaN
    raw = np.nan_to_num(raw - offset)
    usual, rare = np.quantile(np.abs(raw), [_SPREAD, 0.99], axis=0)
    spread = np.maximum(usual, 0.05 * rare)
    contrasts = spread[: features.contrasts.shape[1]].reshape(-1, features.basis.shape[1])
    np.maximum(
        contrasts, contrasts[_DRIFT] / 2, out=contrasts
    )  # a small trend is mostly noise: keep it small
    lost = slice(features.contrasts.shape[1], features.contrasts.shape[1] + features.basis.shape[1])
    spread[lost] = 0.3
    spread[lost.stop : lost.stop + 3] = spread[lost.stop]
    spread[lost.stop + 3 : lost.stop + 6] = 1
    spread[lost.stop + 6 :][~np.isnan(features.facts.category)] = 1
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

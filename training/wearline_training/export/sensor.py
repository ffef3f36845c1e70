"""A sensor model as an ONNX graph, and the check that it says what torch says.

After the first projection the parts lie along the last axis, so every operator runs over long rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.layout import Layout
from wearline.core.model import Inputs
from wearline.models.bundle import Graph
from wearline_training.export.graph import Tensor, trace
from wearline_training.sensor.ensemble import DEEPEST, MIDWAY, MOST_LOCATION, MOST_SCALE, Ensemble, y_of
from wearline_training.sensor.features import FAST, IMPUTATIONS, LEAST_SEEN, MEAN, YOUNG, Features
from wearline_training.sensor.network import COMPONENTS, LEAST_SCALE, WIDEST

# A few points from now to where the bulk of the forecast starts, then many across it.
_APPROACH = np.array([0, 0.02, 0.2, 0.4, 0.6, 0.75, 0.88])
_ACROSS = np.linspace(0, 1, 33)
_BELOW, _ABOVE = 4.0, 6.0  # the bulk, in standard deviations
_TOLERANCE = 1e-3


def as_inputs(inputs: Inputs, layout: Layout) -> Inputs:
    """Training's averages with the products of conditions added, which no sensor model reads."""
    extra = len(layout.channels) - inputs.averages.shape[2]
    return replace(inputs, averages=np.pad(inputs.averages, ((0, 0), (0, 0), (0, extra))))


def export(ensemble: Ensemble, layout: Layout, seen: Inputs, examples: Inputs) -> bytes:
    """`seen` sets what is familiar. The graph is checked on `examples`."""
    features = ensemble.features

    def outputs(age: Any, first_age: Any, averages: Any, attributes: Any) -> dict[str, Any]:
        values = averages[:, :, : len(features.centre)] - features.centre
        absent = np.isnan(values)
        values = np.where(absent, np.float32(0), values)
        scores, lost = _scores(features, values, _turned(absent[:, MEAN].astype(np.float32)), layout)
        age, first = ((x.astype(np.float32) / features.life)[None] for x in (age, first_age))
        x = _scaled(features, scores, lost, age, first, attributes)
        unseen = np.concatenate((first / (age + YOUNG), lost[:1]))
        grid, cumulative = _curves(ensemble, *_mixture(ensemble, x, unseen))
        unfamiliar = _unfamiliar(features, layout, seen, values[:, FAST])
        return {"grid": _turned(grid), "cumulative_hazard": _turned(cumulative), "unfamiliar": unfamiliar}

    graph = trace(outputs, vars(as_inputs(examples.take(slice(2)), layout)))
    if not (difference := mismatch(ensemble, graph, as_inputs(examples, layout))) < _TOLERANCE:
        raise WearlineError(
            f"the exported model differs from the trained one by {difference:.2g} in survival"
        )
    return graph


def mismatch(ensemble: Ensemble, graph: bytes, inputs: Inputs) -> float:
    """The largest difference in survival between ONNX Runtime and torch."""
    curves = Graph(graph)(inputs)
    mixture = ensemble.mixture(inputs)
    y = torch.from_numpy(y_of(curves.grid, ensemble.features.life))
    expected = np.column_stack([mixture.log_survival(point).exp().numpy() for point in y.T])
    expected *= np.exp(-ensemble.extra_hazard(curves.grid))
    return float(np.abs(expected - np.exp(-curves.cumulative_hazard)).max())


def _turned(x: Any) -> Any:
    return x.op("Transpose", x) if isinstance(x, Tensor) else x.T


def _silu(x: Any) -> Any:
    return x * x.op("Sigmoid", x) if isinstance(x, Tensor) else x / (1 + np.exp(-x))


def _column(values: Floats | float) -> Floats:
    return np.asarray(values, np.float32).reshape(-1, 1)


def _scores(features: Features, values: Any, missing: Any, layout: Layout) -> tuple[Any, Any]:
    """Each average's components, (averages × components, parts), and the share of each that is missing."""
    basis, rows = features.basis, 2 + len(layout.scales)
    columns, count = basis.shape
    known = values.reshape(-1, columns) @ (features.gain[:, None] * basis)
    known = _turned(known.reshape(-1, rows * count)).reshape(rows, count, -1)
    lost = (basis**2).T @ missing
    overlap = (np.einsum("ci,cj->ijc", basis, basis).reshape(-1, columns) @ missing).reshape(count, count, -1)
    scores = known + known[:, :1] / np.maximum(1 - lost[:1], LEAST_SEEN) * overlap[0]
    for _ in range(IMPUTATIONS - 1):
        scores = known + (scores[:, :, None] * overlap).sum(axis=1)
    return scores.reshape(rows * count, -1), lost


def _scaled(features: Features, scores: Any, lost: Any, age: Any, first: Any, attributes: Any) -> Any:
    ages = np.concatenate((age, first, np.maximum(age - first, 0)))
    parts = [features.contrasts.T @ scores, lost, ages, np.log(ages + YOUNG)]
    if len(features.facts.source):
        values, category = _turned(attributes)[features.facts.source], _column(features.facts.category)
        parts.append(np.where(np.isnan(category), values, (values == category).astype(np.float32)))
    scaled = (np.concatenate(parts) - _column(features.offset)) / _column(features.spread)
    scaled = np.where(np.isnan(scaled), np.float32(0), scaled)
    scaled = np.clip(scaled, _column(features.low), _column(features.high))
    size = np.abs(scaled) + 1e-30
    return np.log(1 + size) * (scaled / size)


def _mixture(ensemble: Ensemble, x: Any, unseen: Any) -> tuple[Any, Any, Any]:
    """The blended weights, locations and scales, each (nets × components, parts)."""
    for depth, (matrix, bias) in enumerate(ensemble.layers):
        x = matrix.mT.numpy() @ (_silu(x) if depth else x) + bias.mT.numpy()
    logit, location, scale = (x[:, k * COMPONENTS : (k + 1) * COMPONENTS] for k in range(3))
    weight, by_distance, width, by_unseen, lift = (
        part.numpy()[:, None] for part in vars(ensemble.blend).values()
    )
    share = _softmax(logit, 1)
    centre = (share * location).sum(axis=1, keepdims=True)
    distance = np.clip(centre.mean(axis=0, keepdims=True), 0, 2 * MIDWAY) - MIDWAY
    share = share * _softmax(weight + by_distance * distance, 0)
    factor = np.exp(width + by_unseen[:, 0].T @ unseen)
    scale = np.minimum((WIDEST / (1 + np.exp(-np.maximum(scale, -20))) + LEAST_SCALE) * factor, MOST_SCALE)
    location = np.maximum(
        np.minimum(centre + (location - centre) * factor + lift * scale, MOST_LOCATION), -DEEPEST * scale
    )
    count = len(weight) * COMPONENTS
    return share.reshape(count, -1), location.reshape(count, -1), scale.reshape(count, -1)


def _softmax(x: Any, axis: int) -> Any:
    odds = np.exp(x - x.max(axis=axis, keepdims=True))
    return odds / odds.sum(axis=axis, keepdims=True)


def _curves(ensemble: Ensemble, share: Any, location: Any, scale: Any) -> tuple[Any, Any]:
    """The grid and the cumulative hazard, each (points, parts)."""
    above = np.maximum(location, 0)
    centre = (share * above).sum(axis=0, keepdims=True)
    spread = np.sqrt((share * ((above - centre) ** 2 + np.pi**2 / 3 * scale**2)).sum(axis=0, keepdims=True))
    high = np.minimum(centre + _ABOVE * spread, float(np.log1p(2 * ensemble.reach / ensemble.shift)))
    low = np.clip(centre - _BELOW * spread, high / 20, high * 0.9)
    steps = np.column_stack((np.r_[_APPROACH, 1 - _ACROSS], np.r_[0 * _APPROACH, _ACROSS]))
    y = steps.astype(np.float32) @ np.concatenate((low, high))

    odds = np.exp(np.clip((y - location[:, None]) / scale[:, None], -40, 40))  # (components, points, parts)
    part = share[:, None] / (1 + odds)
    failed, alive = (part * (odds - odds[:, :1])).sum(axis=0), (part * (1 + odds[:, :1])).sum(axis=0)
    ratio = failed / alive
    # ONNX has no log1p, and log(1 + x) rounds a small x away.
    cumulative = np.where(ratio < 0.01, ratio / (1 + ratio / 2), np.log(1 + ratio))
    grid = ensemble.shift * np.tanh(y / 2) * (np.exp(y) + 1)  # nor has it expm1
    return grid, cumulative + ensemble.extra_hazard(grid)


def _unfamiliar(features: Features, layout: Layout, seen: Inputs, recent: Any) -> Any:
    """Above 0.5 where a used sensor or a condition lies half its training range outside that range."""
    values = np.nan_to_num(seen.averages[:, FAST] - features.centre)
    low, high = values.min(axis=0), values.max(axis=0)
    watched = (features.gain > 0) | (np.arange(len(low)) >= len(layout.named("sensor")))
    gain = watched / np.maximum(2 * (high - low), np.float32(1e-20))
    return (np.abs(recent - (low + high) / 2) * gain).max(axis=1)

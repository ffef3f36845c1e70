"""Sensor models as ONNX graphs, and the check that a graph says what was trained.

In the nets' graph the parts lie along the last axis wherever they can, so that each operator runs over long rows.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from wearline.core.arrays import Floats, Mask
from wearline.core.errors import WearlineError
from wearline.core.layout import Layout
from wearline.core.model import Curves, Inputs
from wearline.models.bundle import Graph
from wearline_training.export.graph import trace
from wearline_training.sensor.ensemble import Ensemble, y_of
from wearline_training.sensor.features import FAST
from wearline_training.sensor.hazard import HazardModel
from wearline_training.sensor.network import Mixture

_TOLERANCE = 1e-3


def as_inputs(inputs: Inputs, layout: Layout) -> Inputs:
    """Training's averages with the products of conditions added, which no sensor model reads."""
    extra = len(layout.channels) - inputs.averages.shape[2]
    return replace(inputs, averages=np.pad(inputs.averages, ((0, 0), (0, 0), (0, extra))))


def export(model: Ensemble | HazardModel, layout: Layout, seen: Inputs, examples: Inputs) -> bytes:
    """`seen` sets what is familiar. The graph is checked on `examples`."""
    unfamiliar = _unfamiliar(model.columns, layout, seen)

    def outputs(age: Any, first_age: Any, averages: Any, attributes: Any) -> dict[str, Any]:
        grid, cumulative = model.curves(Inputs(age, first_age, averages, attributes))
        return {"grid": grid, "cumulative_hazard": cumulative, "unfamiliar": unfamiliar(averages)}

    examples = as_inputs(examples, layout)
    graph = trace(outputs, vars(examples.take(slice(2))))
    curves = Graph(graph)(examples)
    difference = np.abs(_survival(model, examples, curves) - np.exp(-curves.cumulative_hazard)).max()
    if not difference < _TOLERANCE:
        raise WearlineError(
            f"the exported model differs from the trained one by {difference:.2g} in survival"
        )
    return graph


def _survival(model: Ensemble | HazardModel, inputs: Inputs, curves: Curves) -> Floats:
    """On the graph's grid, without ONNX Runtime. For the nets it is the survival of their likelihood."""
    if isinstance(model, HazardModel):
        return np.asarray(np.exp(-model.curves(inputs)[1]))
    mixture = Mixture(*map(torch.from_numpy, vars(model.mixture(inputs)).values()))
    y = torch.from_numpy(y_of(curves.grid, model.features.life))
    survival = np.column_stack([mixture.log_survival(point).exp().numpy() for point in y.T])
    return np.asarray(survival * np.exp(-model.extra_hazard(curves.grid)))


def _unfamiliar(used: Mask, layout: Layout, seen: Inputs) -> Callable[[Any], Any]:
    """Above 0.5 where a used sensor or a condition lies half its training range outside that range."""
    recent = seen.averages[:, FAST]
    low, high = (np.nan_to_num(extreme.reduce(recent)) for extreme in (np.fmin, np.fmax))
    watched = used | (np.arange(len(used)) >= len(layout.named("sensor")))
    gain = watched / np.maximum(2 * (high - low), np.float32(1e-20))

    def measure(averages: Any) -> Any:
        distance = np.abs(averages[:, FAST][:, : len(used)] - (low + high) / 2)
        return (np.where(np.isnan(distance), np.float32(0), distance) * gain).max(axis=1)

    return measure

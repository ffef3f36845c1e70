"""From a fitted model to a bundle."""

from pathlib import Path
from typing import Any

import numpy as np

from wearline.bundle import Bundle, Graph, Manifest, save_bundle
from wearline.core.arrays import Floats
from wearline.core.curves import risk_score
from wearline.core.errors import WearlineError
from wearline.core.events import MAIN, name_problem
from wearline.core.layout import Layout, Signal
from wearline.core.model import Inputs
from wearline_training.graph import trace
from wearline_training.lifetimes.fit import Fit, mean_lives, remaining_life
from wearline_training.lifetimes.lives import Lives
from wearline_training.models.weibull import Weibull, check_shape
from wearline_training.risk import risk_cuts

LIVES = (1e-12, 1e18)  # the mean lives that a bundle's float32 holds with room to spare
_PARTS = 1000
_TOLERANCE = 1e-3


def save_weibull(
    folder: Path, scale: float, shape: float, unit: str = "hours", component: str = MAIN, assumed: bool = True
) -> Bundle:
    """An age-only bundle from two numbers."""
    check_shape(shape)
    notes: dict[str, Any] = {"scale": scale, "shape": shape}
    if assumed:
        notes["assumed"] = "The shape and the scale were given, not fitted."
    return save_fit(folder, "weibull", Weibull(scale, shape, notes), None, unit, component)


def save_fit(
    folder: Path,
    family: str,
    fit: Fit,
    lives: Lives | None,
    unit: str = "hours",
    component: str = MAIN,
    metrics: dict[str, Any] | None = None,
) -> Bundle:
    check_names(unit, component)
    age, values, mean_life = _fleet(fit, lives)
    graph = graph_of(fit)
    examples = inputs_of(age, values)
    if not (difference := mismatch(fit, graph, examples.take(slice(200)))) < _TOLERANCE:
        raise WearlineError(
            f"the exported model differs from the fitted one by {difference:.2g}: try another family"
        )
    live = [Signal(a.name, "attribute", step=mean_life / 100) for a in fit.attributes if a.categories is None]
    size = {} if lives is None else {"lives": lives.count, "failures": lives.failures}
    manifest = Manifest(
        family=family,
        component=component,
        layout=Layout(unit, mean_life, tuple(live)),
        attributes=fit.attributes,
        mean_life=mean_life,
        max_age=None if lives is None else lives.oldest,
        risk_cuts=risk_cuts(risk_score(remaining_life(fit, values, age).mean(), mean_life)),
        assumed="assumed" in fit.notes,
        metrics=metrics or {},
        notes=size | fit.notes,
    )
    return save_bundle(folder, manifest, graph, examples)


def check_names(unit: str, component: str) -> None:
    for what, name in (("unit", unit.strip()), ("component's name", component)):
        if problem := name_problem(name):
            raise WearlineError(f"the {what} {problem}")


def _fleet(fit: Fit, lives: Lives | None) -> tuple[Floats, Floats, float]:
    """The ages and attributes of a fleet like the training one, spread over its lives, and its mean life."""
    random = np.random.default_rng(0)
    values: Floats = np.empty((_PARTS, 0))
    if lives is not None and fit.attributes:
        values = lives.values[random.choice(len(lives), _PARTS, p=lives.weight / lives.count)]
    values = values.astype(np.float32).astype(np.float64)  # as the graph will see them
    with np.errstate(all="ignore"):
        means = mean_lives(fit, values)
    # A few parts that the model takes for immortal must not set the horizon of all the others.
    mean_life = float(np.minimum(means, 10 * np.median(means)).mean())
    if not LIVES[0] <= mean_life <= LIVES[1]:
        raise WearlineError(f"a mean life of {mean_life:.3g} is out of range: give the ages in another unit")
    return means * random.permutation(np.linspace(0, 1.2, _PARTS)), values, mean_life


def graph_of(fit: Fit) -> bytes:
    def outputs(age: Any, attributes: Any) -> dict[str, Any]:
        values = attributes.astype(np.float64) if fit.attributes else None
        grid, cumulative = (np.minimum(x, 1e30).astype(np.float32) for x in fit.curves(age[:, None], values))
        return {"grid": grid, "cumulative_hazard": cumulative}

    return trace(outputs, {"age": np.zeros(1), "attributes": np.zeros((1, len(fit.attributes)), np.float32)})


def inputs_of(age: Floats, values: Floats) -> Inputs:
    count = len(age)
    return Inputs(
        age, np.zeros(count, np.float32), np.zeros((count, 2, 0), np.float32), values.astype(np.float32)
    )


def mismatch(fit: Fit, graph: bytes, inputs: Inputs) -> float:
    """The largest difference in survival between the graph in ONNX Runtime and the model's formula."""
    curves, age = Graph(graph)(inputs), inputs.age[:, None]
    expected = fit.cumulative_hazard(inputs.attributes.astype(np.float64), age + curves.grid)
    difference = np.exp(expected[:, :1] - expected) - np.exp(-curves.cumulative_hazard)
    return float(np.abs(difference[expected[:, 0] < 1e6]).max(initial=0))  # beyond, the formula cancels

"""From a fitted model to a bundle."""

from contextlib import suppress
from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.events import MAIN, name_problem
from wearline.core.forecast.curves import risk_score
from wearline.core.layout import Layout, Signal
from wearline.core.model import Attribute, Inputs
from wearline.models.bundle import Bundle, Graph, Manifest, make_bundle
from wearline_training.export.graph import trace
from wearline_training.lifetimes.design import plausible
from wearline_training.lifetimes.fit import CannotFit, Fit, mean_lives, remaining_life
from wearline_training.lifetimes.models.weibull import check_shape
from wearline_training.survival.lives import Lives
from wearline_training.survival.risk import risk_cuts
from wearline_training.survival.weibull import Weibull
from wearline_training.survival.weibull_fit import estimate_weibull

LIVES = (1e-12, 1e18)  # the mean lives that a bundle's float32 holds with room to spare
_PARTS = 1000
_TOLERANCE = 1e-3


def weibull_bundle(
    scale: float, shape: float, unit: str = "hours", component: str = MAIN, assumed: bool = True
) -> Bundle:
    """An age-only bundle from two numbers."""
    check_shape(shape)
    notes: dict[str, Any] = {"scale": scale, "shape": shape}
    if assumed:
        notes["assumed"] = "The shape and the scale were given, not fitted."
    return bundle_of("weibull", Weibull(scale, shape, notes), None, unit, component)


def bundle_of(
    family: str,
    fit: Fit,
    lives: Lives | None,
    unit: str = "hours",
    component: str = MAIN,
    metrics: dict[str, Any] | None = None,
) -> Bundle:
    check_names(unit, component)
    age, values, mean_life = typical_fleet(fit, lives)
    graph = graph_of(fit)
    examples = inputs_of(age, values)
    if not (difference := mismatch(fit, graph, examples.take(slice(200)))) < _TOLERANCE:
        raise WearlineError(
            f"the exported model differs from the fitted one by {difference:.2g}: try another family"
        )
    live = [_signal(attribute, mean_life) for attribute in fit.attributes if attribute.categories is None]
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
        notes=_evidence(fit, lives) | fit.notes,
    )
    return make_bundle(manifest, graph, examples)


def _evidence(fit: Fit, lives: Lives | None) -> dict[str, Any]:
    """What a plan needs to allow for the model's error. One Weibull's error in shape stands for any family's."""
    if lives is None:
        return {}
    found: dict[str, Any] = {"lives": lives.count, "failures": lives.failures}
    if "assumed" not in fit.notes:
        with suppress(CannotFit):
            estimate = estimate_weibull(lives)
            found["uncertainty"] = {"shape_error": estimate.shape_error, "centre": estimate.centre}
    return found


def _signal(attribute: Attribute, mean_life: float) -> Signal:
    """A live value far outside the training range, such as −9999, is the sensor's fault."""
    low, high = plausible(attribute)
    return Signal(attribute.name, "attribute", step=mean_life / 100, low=low, high=high)


def check_ages(life: float) -> None:
    if not LIVES[0] <= life <= LIVES[1]:
        raise WearlineError(
            f"a life of {life:.3g} is outside {LIVES[0]:g} to {LIVES[1]:g}: give the ages in another unit"
        )


def check_names(unit: str, component: str) -> None:
    for what, name in (("unit", unit.strip()), ("component's name", component)):
        if problem := name_problem(name):
            raise WearlineError(f"the {what} {problem}")


def typical_fleet(fit: Fit, lives: Lives | None) -> tuple[Floats, Floats, float]:
    """The ages and attributes of a fleet like the training one, spread over its lives, and its mean life."""
    random = np.random.default_rng(0)
    values: Floats = np.empty((_PARTS, 0))
    if lives is not None and fit.attributes:
        rows = random.choice(len(lives), _PARTS, p=lives.weight / lives.count)
        values = lives.values_of(fit.attributes)[rows]
    values = values.astype(np.float32).astype(np.float64)  # as the graph will see them
    with np.errstate(all="ignore"):
        means = mean_lives(fit, values)
    # A few parts that the model takes for immortal must not set the horizon of all the others.
    mean_life = float(np.minimum(means, 10 * np.median(means)).mean())
    check_ages(mean_life)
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
    curves, age, values = Graph(graph)(inputs), inputs.age[:, None], inputs.attributes.astype(np.float64)
    reached, found = fit.cumulative_hazard(values, age), np.exp(-curves.cumulative_hazard)
    low, high = (  # the grid is rounded to float32
        np.exp(np.minimum(reached - fit.cumulative_hazard(values, age + curves.grid * np.float64(nudge)), 0))
        for nudge in (1 + 1e-6, 1 - 1e-6)
    )
    return float(
        np.maximum(low - found, found - high)[reached[:, 0] < 1e6].max(initial=0)
    )  # beyond, it cancels

"""A trained sensor model in torch: its nets, blended and calibrated on lives that they never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import softmax
from torch import Tensor

from wearline.core.arrays import Floats
from wearline.core.model import Inputs
from wearline_training.sensor.features import Features
from wearline_training.sensor.network import Layers, Mixture, forward
from wearline_training.sensor.traces import Landmarks

_SHIFT = 0.05  # of a life: remaining life is learnt on a log scale above this and a linear one below
MOST_SCALE, MOST_LOCATION = 0.9, 8.0
DEEPEST = 5.0  # scales; a component that lies further below 0 has the same shape above it
MIDWAY = 2.0  # the y of a part with about a third of a life left
_LEAST_HAZARD = 1e-4  # failures a life: no part is ever quite safe, and float32 cannot resolve less
_LEAST_WEIGHT = 0.12
_SILENT = -30.0


def shift_of(life: float) -> float:
    return _SHIFT * life


def y_of(remaining: Floats, life: float) -> Floats:
    """Remaining life on the scale that the nets forecast."""
    y: Floats = np.log1p(remaining / shift_of(life))
    return y


@dataclass(frozen=True)
class Blend:
    """Each net's weight, and the factor that widens its forecast. All are logarithms, and (nets, 1)."""

    weight: Tensor
    by_distance: Tensor  # added to the weight for each unit of y by which failure is far off
    width: Tensor
    by_unseen: Tensor  # (2, 1) added to the width for the share of life, and of signal, that went unseen
    lift: Tensor  # (1, 1) in scales: a wide forecast may then be unsure of a long life, yet sure of the next hour

    @classmethod
    def of(cls, values: Tensor) -> "Blend":
        weight, by_distance, width = values[:-3, None].chunk(3)
        return cls(weight, by_distance, width, values[-3:-1, None], values[-1:, None])

    def __call__(self, nets: Mixture, unseen: Tensor) -> Mixture:
        """(components, nets, rows) → (components × nets, rows)."""
        centre = (nets.log_weight.exp() * nets.location).sum(0)
        distance = centre.mean(0).clamp(0, 2 * MIDWAY) - MIDWAY
        log_weight = nets.log_weight + (self.weight + self.by_distance * distance).log_softmax(0)
        factor = (self.width + (self.by_unseen * unseen).sum(0)).exp()
        scale = (nets.scale * factor).clamp(max=MOST_SCALE)
        location = (centre + (nets.location - centre) * factor + self.lift * scale).clamp(max=MOST_LOCATION)
        return Mixture(
            *(x.flatten(0, 1) for x in (log_weight, torch.maximum(location, -DEEPEST * scale), scale))
        )


@dataclass(frozen=True)
class Ensemble:
    features: Features
    layers: Layers
    blend: Blend
    reach: (
        float  # a remaining life that is implausibly long; on a log scale, the nets' tails know no such limit
    )

    @property
    def shift(self) -> float:
        return shift_of(self.features.life)

    def mixture(self, inputs: Inputs) -> Mixture:
        return self.blend(*_unblended(self.features, self.layers, inputs))

    def extra_hazard(self, remaining: Any) -> Any:
        """What is added to the mixture's cumulative hazard."""
        share = remaining / self.reach
        return remaining * (_LEAST_HAZARD / self.features.life) + (share * share) ** 2


def _unblended(features: Features, layers: Layers, inputs: Inputs) -> tuple[Mixture, Tensor]:
    x, unseen = map(torch.from_numpy, features(inputs))
    return Mixture.of(forward(layers, x.expand(len(layers[0][0]), -1, -1))), unseen.T


@dataclass(frozen=True)
class Trial:
    """Each net's forecasts for lives that it never saw, and what came of them."""

    nets: Mixture
    unseen: Tensor
    y: Tensor
    failed: Tensor
    weight: Tensor

    @classmethod
    def of(cls, features: Features, layers: Layers, held: Landmarks, weight: Floats) -> "Trial":
        outcomes = y_of(held.remaining, features.life), held.failed, weight
        return cls(
            *_unblended(features, layers, held.inputs), *(torch.from_numpy(x).float() for x in outcomes)
        )


def fit_blend(trials: Sequence[Trial], failures: int) -> Blend:
    """The blend that makes the held-out outcomes most likely."""
    parts = zip(*((t.nets.log_weight, t.nets.location, t.nets.scale) for t in trials), strict=True)
    nets = Mixture(*(torch.cat(part, dim=-1) for part in parts))
    unseen, y, failed, weight = (
        torch.cat([getattr(t, name) for t in trials], dim=-1) for name in ("unseen", "y", "failed", "weight")
    )
    weight = weight / weight.mean()

    def loss(values: Floats) -> tuple[float, Floats]:
        variables = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        blend = Blend.of(variables)
        doubt = 0.1 * blend.by_distance.square().sum()
        doubt = (
            doubt
            + blend.by_unseen.square().sum()
            + blend.lift.square().sum()
            + 0.2 * blend.width.square().sum()
        )
        value = doubt / failures + (blend(nets, unseen).loss(y, failed) * weight).mean()
        return value.item(), torch.autograd.grad(value, variables)[0].double().numpy()

    count = nets.scale.shape[1]
    bounds = [(-5.0, 5.0)] * 2 * count + [(-0.25, 1.0)] * count + [(-1.0, 1.0)] * 3
    options = {"ftol": 1e-5, "maxiter": 20}
    found = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).x
    # A net that hardly helps is left out: it would be sure of failure now and then, and an alert lasts a life.
    for net in np.flatnonzero(softmax(found[:count]) < _LEAST_WEIGHT):
        bounds[net], found[net] = (_SILENT, _SILENT), _SILENT
    found = minimize(loss, found, jac=True, bounds=bounds, options=options).x
    found[2 * count : 3 * count] += (
        1 / failures
    )  # the widths are estimates too, and from few failures loose ones
    return Blend.of(torch.from_numpy(found).float())

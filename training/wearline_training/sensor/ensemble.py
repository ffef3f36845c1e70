"""The wear model: small nets, blended and calibrated on lives that they never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import softmax
from torch import Tensor

from wearline.core.arrays import Floats, Mask
from wearline.core.model import Inputs
from wearline_training.sensor.features import Features, OneHot
from wearline_training.sensor.network import COMPONENTS, Layers, Mixture, forward
from wearline_training.sensor.ops import library_of, log_softmax, transposed
from wearline_training.sensor.traces import Landmarks

_SHIFT = 0.05  # of a life: remaining life is learnt on a log scale above this and a linear one below
_MOST_SCALE, _MOST_LOCATION = 0.9, 8.0
_DEEPEST = 5.0  # scales; a component that lies further below 0 has the same shape above it
_MIDWAY = 2.0  # the y of a part with about a third of a life left
_LEAST_HAZARD = 1e-4  # failures a life: no part is ever quite safe, and float32 cannot resolve less
_LEAST_WEIGHT = 0.12
_SILENT = -30.0
# A curve has a few points from now to where the bulk of the forecast starts, then many across it.
_APPROACH = np.array([0, 0.02, 0.2, 0.4, 0.6, 0.75, 0.88])
_ACROSS = np.linspace(0, 1, 33)
_BELOW, _ABOVE = 4.0, 6.0  # the bulk, in standard deviations


def shift_of(life: float) -> float:
    return _SHIFT * life


def y_of(remaining: Floats, life: float) -> Floats:
    """Remaining life on the scale that the nets forecast."""
    y: Floats = np.log1p(remaining / shift_of(life))
    return y


@dataclass(frozen=True)
class Blend:
    """Each net's weight, and the factor that widens its forecast. All are logarithms, and (nets, 1)."""

    weight: Any
    by_distance: Any  # added to the weight for each unit of y by which failure is far off
    width: Any
    by_unseen: Any  # (2, 1) added to the width for the share of life, and of signal, that went unseen
    lift: Any  # (1, 1) in scales: a wide forecast may be unsure of a long life, yet sure of the next hour

    @classmethod
    def of(cls, values: Any) -> "Blend":
        """From one vector, of torch or of numpy."""
        weight, by_distance, width = values[:-3].reshape(3, -1, 1)
        return cls(weight, by_distance, width, values[-3:-1, None], values[-1:, None])

    def __call__(self, nets: Mixture, unseen: Any) -> Mixture:
        """(components, nets, rows) → (components × nets, rows)."""
        xp = library_of(unseen)
        centre = (xp.exp(nets.log_weight) * nets.location).sum(0)
        distance = xp.clip(centre.mean(0), 0, 2 * _MIDWAY) - _MIDWAY
        log_weight = nets.log_weight + log_softmax(self.weight + self.by_distance * distance)
        factor = xp.exp(self.width + (self.by_unseen * unseen).sum(0))
        scale = xp.clip(nets.scale * factor, 0, _MOST_SCALE)
        location = centre + (nets.location - centre) * factor + self.lift * scale
        location = xp.maximum(xp.clip(location, -np.inf, _MOST_LOCATION), -_DEEPEST * scale)
        count = COMPONENTS * len(self.weight)
        return Mixture(*(x.reshape(count, -1) for x in (log_weight, location, scale)))


@dataclass(frozen=True)
class Ensemble:
    """All in numpy, so that it can be traced."""

    features: Features
    layers: list[tuple[Floats, Floats]]
    blend: Blend
    reach: float  # an implausibly long remaining life; on a log scale, the nets' tails know no such limit

    @property
    def columns(self) -> Mask:
        """Those of the averages that it uses."""
        return self.features.gain > 0

    @property
    def one_hot(self) -> OneHot:
        return self.features.one_hot

    def mixture(self, inputs: Inputs) -> Mixture:
        x, unseen = self.features(inputs)
        return self.blend(Mixture.of(forward(self.layers, x)), unseen)

    def curves(self, inputs: Inputs) -> tuple[Any, Any]:
        """The grid and the cumulative hazard, each (parts, points)."""
        mixture, shift = self.mixture(inputs), shift_of(self.features.life)
        share, location, scale = np.exp(mixture.log_weight), mixture.location, mixture.scale
        y = _points(share, location, scale, float(np.log1p(2 * self.reach / shift)))
        z = (y - location[:, None]) / scale[:, None]  # (components, points, parts)
        odds = np.exp(np.clip(z, -40, 40))
        part = share[:, None] / (1 + odds)
        failed, alive = (part * (odds - odds[:, :1])).sum(axis=0), (part * (1 + odds[:, :1])).sum(axis=0)
        ratio = failed / alive
        # ONNX has no log1p, and log(1 + x) rounds a small x away.
        cumulative = np.where(ratio < 0.01, ratio / (1 + ratio / 2), np.log(1 + ratio))
        grid = shift * np.tanh(y / 2) * (np.exp(y) + 1)  # nor has it expm1
        return transposed(grid, 1, 0), transposed(cumulative + self.extra_hazard(grid), 1, 0)

    def extra_hazard(self, remaining: Any) -> Any:
        """What is added to the mixture's cumulative hazard."""
        share = remaining / self.reach
        return remaining * (_LEAST_HAZARD / self.features.life) + (share * share) ** 2


def _points(share: Any, location: Any, scale: Any, farthest: float) -> Any:
    """(points, parts): the values of y at which to give each curve."""
    above = np.maximum(location, 0)
    centre = (share * above).sum(axis=0, keepdims=True)
    spread = np.sqrt((share * ((above - centre) ** 2 + np.pi**2 / 3 * scale**2)).sum(axis=0, keepdims=True))
    high = np.minimum(centre + _ABOVE * spread, farthest)
    low = np.clip(centre - _BELOW * spread, high / 20, high * 0.9)
    steps = np.column_stack((np.r_[_APPROACH, 1 - _ACROSS], np.r_[0 * _APPROACH, _ACROSS]))
    return steps.astype(np.float32) @ np.concatenate((low, high))


@dataclass(frozen=True)
class Validation:
    """Each net's forecasts for lives that it never saw, and what came of them."""

    nets: Mixture
    unseen: Tensor
    y: Tensor
    failed: Tensor
    weight: Tensor

    @classmethod
    def of(cls, features: Features, layers: Layers, held: Landmarks, weight: Floats) -> "Validation":
        outcomes = y_of(held.remaining, features.life), held.failed, weight
        x, unseen = map(torch.from_numpy, features(held.inputs))
        nets = Mixture.of(forward(layers, x.expand(len(layers[0][0]), -1, -1)))
        return cls(nets, unseen, *(torch.from_numpy(outcome).float() for outcome in outcomes))


def fit_blend(validations: Sequence[Validation], failures: int) -> Blend:
    """The blend that makes the held-out outcomes most likely."""
    parts = zip(*((t.nets.log_weight, t.nets.location, t.nets.scale) for t in validations), strict=True)
    nets = Mixture(*(torch.cat(part, dim=-1) for part in parts))
    unseen, y, failed, weight = (
        torch.cat([getattr(t, name) for t in validations], dim=-1)
        for name in ("unseen", "y", "failed", "weight")
    )
    weight = weight / weight.mean()

    def loss(values: Floats) -> tuple[float, Floats]:
        variables = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        blend = Blend.of(variables)
        priors = (0.1, blend.by_distance), (1, blend.by_unseen), (1, blend.lift), (0.2, blend.width)
        penalty = sum(strength * values.square().sum() for strength, values in priors)
        value = penalty / failures + (blend(nets, unseen).loss(y, failed) * weight).mean()
        return value.item(), torch.autograd.grad(value, variables)[0].double().numpy()

    count = nets.scale.shape[1]
    bounds = [(-5.0, 5.0)] * 2 * count + [(-0.25, 1.0)] * count + [(-1.0, 1.0)] * 3
    options = {"ftol": 1e-5, "maxiter": 20}
    found = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).x
    # A net that hardly helps is left out: it would be sure of failure now and then, and an alert lasts a life.
    for net in np.flatnonzero(softmax(found[:count]) < _LEAST_WEIGHT):
        bounds[net], found[net] = (_SILENT, _SILENT), _SILENT
    found = minimize(loss, found, jac=True, bounds=bounds, options=options).x
    # The widths are estimates too, and from few failures loose ones.
    found[2 * count : 3 * count] += 1 / failures
    return Blend.of(found.astype(np.float32))

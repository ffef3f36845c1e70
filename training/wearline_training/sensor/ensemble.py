"""A trained sensor model in torch, and the calibration of its intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from wearline.core.arrays import Floats
from wearline.core.model import Inputs
from wearline_training.sensor.features import Features
from wearline_training.sensor.network import NETS, Layers, Mixture, forward

_SHIFT = 0.1  # of a life: remaining life is learnt on a log scale above this and a linear one below
MOST_SCALE, MOST_LOCATION = 0.8, 8.0
DEEPEST = 5.0  # scales; a component that lies further below 0 has the same shape above it


def shift_of(life: float) -> float:
    return _SHIFT * life


@dataclass(frozen=True)
class Ensemble:
    features: Features
    layers: Layers
    # The logarithm of the factor that widens a forecast: always, by unseen life, and by missing signal.
    widening: tuple[float, ...] = (0.0, 0.0, 0.0)

    @property
    def shift(self) -> float:
        return shift_of(self.features.life)

    def uncalibrated(self, inputs: Inputs) -> tuple[Mixture, Tensor]:
        """All nets' components as one mixture, and what the widening goes by."""
        x, unseen = self.features(inputs)
        nets = Mixture.of(forward(self.layers, torch.from_numpy(x).expand(NETS, -1, -1)))
        pooled = Mixture(
            *(part.flatten(0, 1) for part in (nets.log_weight - log(NETS), nets.location, nets.scale))
        )
        return pooled, torch.from_numpy(np.column_stack((np.ones(len(x), np.float32), unseen)))

    def mixture(self, inputs: Inputs) -> Mixture:
        pooled, causes = self.uncalibrated(inputs)
        return _widened(pooled, causes @ torch.tensor(self.widening))


def _widened(mixture: Mixture, log_factor: Tensor) -> Mixture:
    factor, centre = log_factor.exp(), (mixture.log_weight.exp() * mixture.location).sum(0)
    scale = (mixture.scale * factor).clamp(max=MOST_SCALE)
    location = (centre + (mixture.location - centre) * factor).clamp(max=MOST_LOCATION)
    return Mixture(mixture.log_weight, torch.maximum(location, -DEEPEST * scale), scale)


@dataclass(frozen=True)
class Trial:
    """Uncalibrated forecasts for lives that the nets never saw, and what came of them."""

    mixture: Mixture
    causes: Tensor
    y: Tensor
    failed: Tensor

    @classmethod
    def of(cls, ensemble: Ensemble, inputs: Inputs, remaining: Floats, failed: Floats) -> "Trial":
        y = torch.from_numpy(np.log1p(remaining / ensemble.shift)).float()
        return cls(*ensemble.uncalibrated(inputs), y, torch.from_numpy(failed).float())


def fit_widening(trials: Sequence[Trial], failures: int) -> tuple[float, ...]:
    """The widening that makes the held-out outcomes most likely."""
    parts = zip(*((t.mixture.log_weight, t.mixture.location, t.mixture.scale) for t in trials), strict=True)
    mixture = Mixture(*(torch.cat(part, dim=1) for part in parts))
    causes, y, failed = (torch.cat([getattr(t, name) for t in trials]) for name in ("causes", "y", "failed"))

    def loss(values: Floats) -> tuple[float, Floats]:
        widening = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        value = -_widened(mixture, causes @ widening).log_likelihood(y, failed).mean()
        value = value + widening[1:].square().sum() / failures
        return value.item(), torch.autograd.grad(value, widening)[0].double().numpy()

    bounds = [(-0.2, 2.0), (-1.0, 1.0), (-1.0, 1.0)]
    found = minimize(loss, np.zeros(3), jac=True, bounds=bounds, options={"ftol": 1e-5, "maxiter": 20}).x
    # The factor is itself an estimate, and from few failures a loose one.
    return float(found[0] + 1 / failures), float(found[1]), float(found[2])

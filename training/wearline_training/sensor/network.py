"""The nets and their likelihood. Many small nets train as one, since a step's cost is mostly overhead.

A net gives a mixture of logistics for y = log(1 + remaining / shift), cut off below y = 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid
from torch.optim.adamw import adamw

from wearline.core.arrays import Floats
from wearline_training.sensor.ops import affine, log_softmax, sigmoid, silu, transposed


@dataclass(frozen=True)
class Regularisation:
    """How hard a net is kept from learning its lives by heart."""

    distorted: float  # the share of its examples that come from distorted lives
    blur: float  # noise added to its inputs
    sparsity: float  # the pull of each input's weights towards 0, with 100 failures
    decay: float


# No one regularisation suits both a hundred clean lives and a dozen wayward ones, so held-out lives weigh the nets.
REGULARISATIONS = (
    Regularisation(0.0, 0.0, 0.05, 0.1),
    Regularisation(0.0, 0.03, 0.2, 0.1),
    Regularisation(0.5, 0.1, 0.6, 0.3),
    Regularisation(1.0, 0.3, 0.3, 0.5),
)
COMPONENTS = 2
LEAST_SCALE, WIDEST = 0.03, 0.8
_SOON, _URGENCY = 0.5, 4.0
_WIDTH = 64
_STEPS, _BATCH, _RATE = 1200, 128, 8e-3

Layers = list[tuple[Tensor, Tensor]]  # weights (nets, inputs, outputs) and biases (nets, 1, outputs)


@dataclass(frozen=True)
class Mixture:
    """Each (components, ...). The likelihood needs them in torch."""

    log_weight: Any
    location: Any
    scale: Any

    @classmethod
    def of(cls, outputs: Any) -> "Mixture":
        """From the nets' outputs, (nets, rows, 3 × components)."""
        outputs = transposed(outputs, 2, 0, 1)
        weight, location, scale = (outputs[k * COMPONENTS : (k + 1) * COMPONENTS] for k in range(3))
        return cls(log_softmax(weight), location, WIDEST * sigmoid(scale) + LEAST_SCALE)

    def log_survival(self, y: Tensor) -> Tensor:
        beyond = logsigmoid((self.location - y) / self.scale) - logsigmoid(self.location / self.scale)
        return torch.logsumexp(self.log_weight + beyond, 0)

    def log_likelihood(self, y: Tensor, failed: Tensor) -> Tensor:
        """The density at a failure; the survival where the life was censored."""
        z = (self.location - y) / self.scale
        beyond = logsigmoid(z)
        hazard = beyond - z - self.scale.log()
        each = beyond - logsigmoid(self.location / self.scale) + failed * hazard
        return torch.logsumexp(self.log_weight + each, 0)

    def loss(self, y: Tensor, failed: Tensor) -> Tensor:
        """The likelihood hardly minds a little chance of failing at once, and one such forecast raises an alert.

        So the life is scored again, censored a short way ahead. Both scores are least for the true distribution.
        """
        whole = self.log_likelihood(y, failed)
        return -whole - _URGENCY * torch.where(y < _SOON, whole, self.log_survival(torch.tensor(_SOON)))


def forward(layers: Sequence[tuple[Any, Any]], x: Any) -> Any:
    """(nets, rows, inputs) → (nets, rows, outputs)."""
    for depth, (weight, bias) in enumerate(layers):
        x = affine(silu(x) if depth else x, weight, bias)
    return x


@dataclass(frozen=True)
class TrainingSet:
    """What one model's nets learn from. The rows from distorted lives come last."""

    x: Floats  # (rows, inputs)
    y: Floats
    failed: Floats
    weight: Floats  # with a mean of 1
    faithful: int  # rows


class _Examples:
    """Every training set's rows in one table, from which each net draws its own batches."""

    def __init__(self, training_sets: Sequence[TrainingSet], batch: int, generator: torch.Generator) -> None:
        sizes = np.array([(one.faithful, len(one.x) - one.faithful) for one in training_sets])
        starts = (sizes.cumsum() - sizes.ravel()).reshape(-1, 2)
        self.x = torch.zeros(sizes.sum(), max(one.x.shape[1] for one in training_sets))
        for start, one in zip(starts[:, 0], training_sets, strict=True):
            self.x[start : start + len(one.x), : one.x.shape[1]] = torch.from_numpy(one.x)
        self.outcomes = [
            torch.from_numpy(np.concatenate([getattr(one, name) for one in training_sets])).float()
            for name in ("y", "failed", "weight")
        ]
        kind = np.array([np.arange(batch) < one.distorted * batch for one in REGULARISATIONS], np.intp)
        self._first, self._size = (torch.from_numpy(a[:, kind].reshape(-1, batch)) for a in (starts, sizes))
        self._blur, self._generator = _each(len(training_sets), "blur"), generator

    def draw(self) -> tuple[Tensor, ...]:
        rows = self._first + torch.randint(2**40, self._first.shape, generator=self._generator) % self._size
        x = self.x.index_select(0, rows.view(-1)).view(*rows.shape, -1)
        x.addcmul_(self._blur, torch.randn(x.shape[1:], generator=self._generator))
        return x, *(column[rows] for column in self.outcomes)


def _each(models: int, name: str) -> Tensor:
    """(nets, 1, 1): one setting of each net's regularisation."""
    return torch.tensor([getattr(one, name) for one in REGULARISATIONS] * models)[:, None, None]


def fit_nets(
    training_sets: Sequence[TrainingSet], failures: int, seed: int, progress: Callable[[float], None]
) -> list[Layers]:
    """A net of each regularisation for each training set."""
    generator = torch.Generator().manual_seed(seed)
    # More lives have more to teach. With few, the noise of small batches keeps the nets from learning them by heart.
    steps = round(_STEPS * float(np.clip(1.5 * failures / 100, 1, 3)))
    examples = _Examples(training_sets, round(_BATCH * float(np.clip(failures / 50, 1, 2))), generator)
    layers = _untrained(len(training_sets) * len(REGULARISATIONS), examples.x.shape[1], generator)
    parameters = [parameter for layer in layers for parameter in layer]
    moments = [[torch.zeros_like(p) for p in parameters] for _ in range(2)]
    counts = [torch.zeros(()) for _ in parameters]
    decay = _each(len(training_sets), "decay")
    sparsity = _each(len(training_sets), "sparsity") * float(np.clip(100 / failures, 0.5, 4) ** 0.5)
    for step in range(steps):
        x, y, failed, counts_as = examples.draw()
        loss = (Mixture.of(forward(layers, x)).loss(y, failed) * counts_as).mean(1).sum()
        gradients = list(torch.autograd.grad(loss, parameters))
        rate = _RATE * min((step + 1) / (0.1 * steps), (1 - step / steps) / 0.9)
        with torch.no_grad():
            # The optimiser's class would spend seconds importing a compiler.
            adamw(
                parameters, gradients, moments[0], moments[1], [], counts, fused=True, amsgrad=False, maximize=False,
                lr=rate, beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=0.0,
            )  # fmt: skip
            for weight, _ in layers:
                weight *= 1 - rate * decay
            first = layers[0][0]
            first *= (1 - rate * sparsity / first.norm(dim=2, keepdim=True).clamp(min=1e-9)).clamp(min=0)
        progress((step + 1) / steps)
    return [_share(layers, k, training_set.x.shape[1]) for k, training_set in enumerate(training_sets)]


def _untrained(nets: int, inputs: int, generator: torch.Generator) -> Layers:
    layers = [
        ((torch.rand(nets, m, n, generator=generator) * 2 - 1) / m**0.5, torch.zeros(nets, 1, n))
        for m, n in pairwise((inputs, _WIDTH, _WIDTH, 3 * COMPONENTS))
    ]
    # One narrow component and one wide, which is left to explain the failures that give no warning.
    layers[-1][1][:] = torch.tensor([1.0, -1.0, 2.0, 2.0, -1.0, -0.4])
    return [(weight.requires_grad_(), bias.requires_grad_()) for weight, bias in layers]


def _share(layers: Layers, training_set: int, inputs: int) -> Layers:
    nets = slice(training_set * len(REGULARISATIONS), (training_set + 1) * len(REGULARISATIONS))
    (weight, bias), *rest = [(weight.detach()[nets], bias.detach()[nets]) for weight, bias in layers]
    return [(weight[:, :inputs], bias), *rest]

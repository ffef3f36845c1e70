"""The nets and their likelihood. Many small nets train as one, since a step's cost is mostly overhead.

A net gives a mixture of logistics for y = log(1 + remaining / shift), cut off below y = 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, silu
from torch.optim.adamw import adamw

from wearline.core.arrays import Floats


@dataclass(frozen=True)
class Recipe:
    """How hard a net is kept from learning its lives by heart."""

    distorted: float  # the share of its examples that come from distorted lives
    blur: float  # noise added to its inputs
    sparsity: float  # the pull of each input's weights towards 0, with 100 failures
    decay: float


# No one recipe suits both a hundred clean lives and a dozen wayward ones, so held-out lives weigh the nets.
RECIPES = (
    Recipe(0.0, 0.0, 0.05, 0.1),
    Recipe(0.0, 0.03, 0.2, 0.1),
    Recipe(0.5, 0.1, 0.6, 0.3),
    Recipe(1.0, 0.3, 0.3, 0.5),
)
COMPONENTS = 2
LEAST_SCALE, WIDEST = 0.03, 0.8
_SOON, _URGENCY = 0.5, 4.0
_WIDTH = 64
_STEPS, _BATCH, _RATE = 1200, 128, 8e-3

Layers = list[tuple[Tensor, Tensor]]  # weights (nets, inputs, outputs) and biases (nets, 1, outputs)


@dataclass(frozen=True)
class Mixture:
    """Each (components, ...)."""

    log_weight: Tensor
    location: Tensor
    scale: Tensor

    @classmethod
    def of(cls, outputs: Tensor) -> "Mixture":
        weight, location, scale = outputs.movedim(-1, 0).contiguous().chunk(3)
        return cls(weight.log_softmax(0), location, WIDEST * scale.sigmoid() + LEAST_SCALE)

    def log_survival(self, y: Tensor) -> Tensor:
        beyond = logsigmoid((self.location - y) / self.scale) - logsigmoid(self.location / self.scale)
        return (self.log_weight + beyond).logsumexp(0)

    def log_likelihood(self, y: Tensor, failed: Tensor) -> Tensor:
        """The density at a failure; the survival where the life was censored."""
        z = (self.location - y) / self.scale
        beyond = logsigmoid(z)
        hazard = beyond - z - self.scale.log()
        each = beyond - logsigmoid(self.location / self.scale) + failed * hazard
        return (self.log_weight + each).logsumexp(0)

    def loss(self, y: Tensor, failed: Tensor) -> Tensor:
        """The likelihood hardly minds a little chance of failing at once, and one such forecast raises an alert.

        So the life is scored again, censored a short way ahead. Both scores are least for the true distribution.
        """
        whole = self.log_likelihood(y, failed)
        return -whole - _URGENCY * torch.where(y < _SOON, whole, self.log_survival(torch.tensor(_SOON)))


def forward(layers: Layers, x: Tensor) -> Tensor:
    """(nets, rows, inputs) → (nets, rows, outputs)."""
    for depth, (weight, bias) in enumerate(layers):
        x = torch.baddbmm(bias, silu(x) if depth else x, weight)
    return x


@dataclass(frozen=True)
class Lesson:
    """What one model's nets learn from. The rows from distorted lives come last."""

    x: Floats  # (rows, inputs)
    y: Floats
    failed: Floats
    weight: Floats  # with a mean of 1
    faithful: int  # rows


class _Examples:
    """Every lesson's rows in one table, from which each net draws its own batches."""

    def __init__(self, lessons: Sequence[Lesson], batch: int, generator: torch.Generator) -> None:
        sizes = np.array([(lesson.faithful, len(lesson.x) - lesson.faithful) for lesson in lessons])
        starts = (sizes.cumsum() - sizes.ravel()).reshape(-1, 2)
        self.x = torch.zeros(sizes.sum(), max(lesson.x.shape[1] for lesson in lessons))
        for start, lesson in zip(starts[:, 0], lessons, strict=True):
            self.x[start : start + len(lesson.x), : lesson.x.shape[1]] = torch.from_numpy(lesson.x)
        self.outcomes = [
            torch.from_numpy(np.concatenate([getattr(lesson, name) for lesson in lessons])).float()
            for name in ("y", "failed", "weight")
        ]
        kind = np.array([np.arange(batch) < recipe.distorted * batch for recipe in RECIPES], np.intp)
        self._first, self._size = (torch.from_numpy(a[:, kind].reshape(-1, batch)) for a in (starts, sizes))
        self._blur, self._generator = _each(len(lessons), "blur"), generator

    def draw(self) -> tuple[Tensor, ...]:
        rows = self._first + torch.randint(2**40, self._first.shape, generator=self._generator) % self._size
        x = self.x.index_select(0, rows.view(-1)).view(*rows.shape, -1)
        x.addcmul_(self._blur, torch.randn(x.shape[1:], generator=self._generator))
        return x, *(column[rows] for column in self.outcomes)


def _each(lessons: int, name: str) -> Tensor:
    return torch.tensor([getattr(recipe, name) for recipe in RECIPES] * lessons)[:, None, None]


def fit_nets(
    lessons: Sequence[Lesson], failures: int, seed: int, progress: Callable[[float], None]
) -> list[Layers]:
    """A net of each recipe for each lesson."""
    generator = torch.Generator().manual_seed(seed)
    # More lives have more to teach. With few, the noise of small batches keeps the nets from learning them by heart.
    steps = round(_STEPS * float(np.clip(1.5 * failures / 100, 1, 3)))
    examples = _Examples(lessons, round(_BATCH * float(np.clip(failures / 50, 1, 2))), generator)
    layers = _untrained(len(lessons) * len(RECIPES), examples.x.shape[1], generator)
    parameters = [parameter for layer in layers for parameter in layer]
    moments = [[torch.zeros_like(p) for p in parameters] for _ in range(2)]
    counts = [torch.zeros(()) for _ in parameters]
    decay = _each(len(lessons), "decay")
    sparsity = _each(len(lessons), "sparsity") * float(np.clip(100 / failures, 0.5, 4) ** 0.5)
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
    return [_share(layers, k, lesson.x.shape[1]) for k, lesson in enumerate(lessons)]


def _untrained(nets: int, inputs: int, generator: torch.Generator) -> Layers:
    layers = [
        ((torch.rand(nets, m, n, generator=generator) * 2 - 1) / m**0.5, torch.zeros(nets, 1, n))
        for m, n in pairwise((inputs, _WIDTH, _WIDTH, 3 * COMPONENTS))
    ]
    # One narrow component and one wide, which is left to explain the failures that give no warning.
    layers[-1][1][:] = torch.tensor([1.0, -1.0, 2.0, 2.0, -1.0, -0.4])
    return [(weight.requires_grad_(), bias.requires_grad_()) for weight, bias in layers]


def _share(layers: Layers, lesson: int, inputs: int) -> Layers:
    nets = slice(lesson * len(RECIPES), (lesson + 1) * len(RECIPES))
    (weight, bias), *rest = [(weight.detach()[nets], bias.detach()[nets]) for weight, bias in layers]
    return [(weight[:, :inputs], bias), *rest]

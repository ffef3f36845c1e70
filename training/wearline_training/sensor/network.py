"""The network and its likelihood. Many small nets train as one, since a step's cost is mostly overhead.

A net gives a mixture of logistics for y = log(1 + remaining / shift), cut off below y = 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, silu, softplus

from wearline.core.arrays import Floats

COMPONENTS = 2
NETS = 3  # in one model
LEAST_SCALE = 0.02
_WIDTH = 64
_STEPS, _BATCH = 1500, 192
_RATE, _DECAY = 6e-3, 0.05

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
        return cls(weight.log_softmax(0), location, softplus(scale) + LEAST_SCALE)

    def log_survival(self, y: Tensor) -> Tensor:
        beyond = logsigmoid((self.location - y) / self.scale) - logsigmoid(self.location / self.scale)
        return (self.log_weight + beyond).logsumexp(0)

    def log_likelihood(self, y: Tensor, failed: Tensor) -> Tensor:
        """The density at a failure; the survival where the life was censored."""
        z = (self.location - y) / self.scale
        beyond = logsigmoid(z)
        hazard = beyond - z - self.scale.log()
        return (
            self.log_weight + beyond - logsigmoid(self.location / self.scale) + failed * hazard
        ).logsumexp(0)


def forward(layers: Layers, x: Tensor) -> Tensor:
    """(nets, rows, inputs) → (nets, rows, outputs)."""
    for depth, (weight, bias) in enumerate(layers):
        x = torch.baddbmm(bias, silu(x) if depth else x, weight)
    return x


@dataclass(frozen=True)
class Lesson:
    """What one model's nets learn from."""

    x: Floats  # (rows, inputs)
    y: Floats
    failed: Floats


def fit_nets(lessons: Sequence[Lesson], seed: int, progress: Callable[[float], None]) -> list[Layers]:
    """NETS nets for each lesson."""
    generator = torch.Generator().manual_seed(seed)
    sizes = np.array([len(lesson.x) for lesson in lessons])
    starts = sizes.cumsum() - sizes
    x = torch.zeros(sizes.sum(), max(lesson.x.shape[1] for lesson in lessons))
    for start, lesson in zip(starts, lessons, strict=True):
        x[start : start + len(lesson.x), : lesson.x.shape[1]] = torch.from_numpy(lesson.x)
    y = torch.from_numpy(np.concatenate([lesson.y for lesson in lessons])).float()
    failed = torch.from_numpy(np.concatenate([lesson.failed for lesson in lessons])).float()
    first, size = (torch.from_numpy(np.repeat(a, NETS))[:, None] for a in (starts, sizes))

    layers = _untrained(len(first), x.shape[1], generator)
    optimizer = torch.optim.AdamW([p for layer in layers for p in layer], weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=_STEPS, pct_start=0.15)
    for step in range(_STEPS):
        rows = first + torch.randint(2**40, (len(first), _BATCH), generator=generator) % size
        batch = x.index_select(0, rows.view(-1)).view(*rows.shape, -1)
        loss = -Mixture.of(forward(layers, batch)).log_likelihood(y[rows], failed[rows]).mean(1).sum()
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
        progress((step + 1) / _STEPS)
    return [_share(layers, k, lesson.x.shape[1]) for k, lesson in enumerate(lessons)]


def _untrained(nets: int, inputs: int, generator: torch.Generator) -> Layers:
    layers = [
        ((torch.rand(nets, m, n, generator=generator) * 2 - 1) / m**0.5, torch.zeros(nets, 1, n))
        for m, n in pairwise((inputs, _WIDTH, _WIDTH, 3 * COMPONENTS))
    ]
    # One narrow component and one wide, which is left to explain the failures that give no warning.
    layers[-1][1][:] = torch.tensor([1.0, -1.0, 1.7, 1.7, -1.5, -1.0])
    return [(weight.requires_grad_(), bias.requires_grad_()) for weight, bias in layers]


def _share(layers: Layers, lesson: int, inputs: int) -> Layers:
    nets = slice(lesson * NETS, (lesson + 1) * NETS)
    (weight, bias), *rest = [(weight.detach()[nets], bias.detach()[nets]) for weight, bias in layers]
    return [(weight[:, :inputs], bias), *rest]

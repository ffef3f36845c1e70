"""The few operations that torch, numpy and the ONNX tracer spell differently.

With them a model's mathematics is written once: torch runs it for gradients, and the tracer for the bundle.
"""

from typing import Any

import numpy as np
import torch
from scipy.special import expit

from wearline_training.export.graph import Tensor as Traced


def library_of(x: Any) -> Any:
    """For `exp`, `log`, `clip`, `maximum` and `amax`, which both have."""
    return torch if isinstance(x, torch.Tensor) else np


def sigmoid(x: Any) -> Any:
    if isinstance(x, Traced):
        return x.op("Sigmoid", x)
    return x.sigmoid() if isinstance(x, torch.Tensor) else expit(x)


def silu(x: Any) -> Any:
    return torch.nn.functional.silu(x) if isinstance(x, torch.Tensor) else x * sigmoid(x)


def log_softmax(x: Any) -> Any:
    """Along the first axis."""
    if isinstance(x, torch.Tensor):
        return x.log_softmax(0)
    shifted = x - x.max(axis=0, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=0, keepdims=True))


def affine(x: Any, weight: Any, bias: Any) -> Any:
    return torch.baddbmm(bias, x, weight) if isinstance(x, torch.Tensor) else x @ weight + bias


def transposed(x: Any, *axes: int) -> Any:
    if isinstance(x, Traced):
        return x.op("Transpose", x, perm=axes)
    return x.permute(axes).contiguous() if isinstance(x, torch.Tensor) else x.transpose(axes)

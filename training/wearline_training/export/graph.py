"""Numpy code as an ONNX graph.

`trace` calls a function with stand-ins that record what numpy is asked to do, so one piece of code serves
both training and the bundle. It covers the operators, indexing, and the functions listed here.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper

from wearline.core.arrays import Array

_OPSET, _IR_VERSION = 18, 9
_END = 2**62
_ARITHMETIC = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"}
_ARITHMETIC |= {"maximum": "Max", "minimum": "Min", "matmul": "MatMul", "negative": "Neg", "absolute": "Abs"}
_ARITHMETIC |= {"exp": "Exp", "log": "Log", "sqrt": "Sqrt", "tanh": "Tanh"}
_LOGIC = {"less": "Less", "less_equal": "LessOrEqual", "greater": "Greater", "equal": "Equal"}
_LOGIC |= {"greater_equal": "GreaterOrEqual", "isnan": "IsNaN"}
_LOGIC |= {"bitwise_and": "And", "bitwise_or": "Or", "invert": "Not"}


class _Recording:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[tuple[Any, ...], onnx.TensorProto] = {}

    def name_of(self, value: "Tensor | Array") -> str:
        if isinstance(value, Tensor):
            return value.name
        key = (value.dtype, value.shape, value.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(value, f"c{len(self.constants)}")
        return self.constants[key].name


class Tensor(NDArrayOperatorsMixin):
    """Stands in for an array. Constants take its type; two tensors must be given one type with `astype`."""

    def __init__(self, recording: _Recording, name: str, dtype: Any) -> None:
        self._recording, self.name, self.dtype = recording, name, np.dtype(dtype)

    def op(self, kind: str, *inputs: Any, dtype: Any = None, outputs: int = 1, **attributes: Any) -> "Tensor":
        """Any ONNX operator. The result is its first output, of this tensor's type unless told."""
        nodes = self._recording.nodes
        names = [f"v{len(nodes)}_{place}" for place in range(outputs)]
        nodes.append(
            helper.make_node(kind, [self._recording.name_of(x) for x in inputs], names, **attributes)
        )
        return Tensor(self._recording, names[0], dtype or self.dtype)

    def astype(self, dtype: Any) -> "Tensor":
        return self.op("Cast", self, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *shape: int) -> "Tensor":
        return self.op("Reshape", self, _integers(shape))

    def sum(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.op("ReduceSum", self, _integers([axis]), keepdims=int(keepdims))

    def mean(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.op("ReduceMean", self, _integers([axis]), keepdims=int(keepdims))

    def max(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.op("ReduceMax", self, _integers([axis]), keepdims=int(keepdims))

    def min(self, axis: int, keepdims: bool = False) -> "Tensor":
        return self.op("ReduceMin", self, _integers([axis]), keepdims=int(keepdims))

    def cumsum(self, axis: int) -> "Tensor":
        return self.op("CumSum", self, _integers(axis))

    def __getitem__(self, index: Any) -> "Tensor":
        """Slices, new axes, and at most one array of indices."""
        result, axis = self, 0
        for part in index if isinstance(index, tuple) else (index,):
            if part is None:
                result = self.op("Unsqueeze", result, _integers([axis]))
            elif not isinstance(part, slice):
                result = self.op("Gather", result, _like(part, np.int64), axis=axis)
            elif part != slice(None):
                step = part.step or 1
                start, stop = (0, _END) if step > 0 else (-1, -_END)
                limits = start if part.start is None else part.start, stop if part.stop is None else part.stop
                result = self.op("Slice", result, *(_integers([x]) for x in (*limits, axis, step)))
            axis += not isinstance(part, int)
        return result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Tensor":
        if options:
            raise TypeError("a traced array cannot be changed in place")
        name, operands = ufunc.__name__, [_like(x, self.dtype) for x in inputs]
        if name in _LOGIC:
            return self.op(_LOGIC[name], *operands, dtype=np.bool_)
        return self.op(_ARITHMETIC[name], *operands)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _FUNCTIONS[function](self, *arguments, **options)

    def __bool__(self) -> bool:
        raise TypeError("a traced array has no truth value: use np.where")


def _integers(values: Any) -> Array:
    return np.asarray(values, np.int64)


def _like(value: Any, dtype: Any) -> Any:
    return value if isinstance(value, Tensor) else np.asarray(value, dtype)


def _type_among(values: Any) -> Any:
    return next((x.dtype for x in values if isinstance(x, Tensor)), None) or np.result_type(*values)


def _where(tensor: Tensor, condition: Any, *choices: Any) -> Tensor:
    dtype = _type_among(choices)
    return tensor.op("Where", _like(condition, np.bool_), *(_like(x, dtype) for x in choices), dtype=dtype)


def _sort(tensor: Tensor, values: Tensor, axis: int) -> Tensor:
    length = tensor.op("Shape", values, dtype=np.int64)[[axis]]
    return tensor.op("TopK", values, length, axis=axis, largest=0, outputs=2)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.sort: _sort,
    np.amax: lambda t, values, axis, keepdims=False: values.max(axis, keepdims),
    np.clip: lambda t, values, low, high: np.minimum(np.maximum(values, low), high),
    np.diff: lambda t, values, axis: (
        values[(slice(None),) * axis + (slice(1, None),)] - values[(slice(None),) * axis + (slice(-1),)]
    ),
    np.concatenate: lambda t, parts, axis=0: t.op("Concat", *(_like(x, t.dtype) for x in parts), axis=axis),
    np.flatnonzero: lambda t, mask: t.op("NonZero", mask, dtype=np.int64).reshape(-1),
    np.take_along_axis: lambda t, table, indices, axis: t.op("GatherElements", table, indices, axis=axis),
}


def take(table: Array, indices: Any) -> Any:
    """`table[indices]`, which numpy would not hand over to a stand-in."""
    if isinstance(indices, Tensor):
        return indices.op("Gather", table, indices, dtype=table.dtype)
    return table[indices]


def trace(function: Callable[..., Mapping[str, Any]], examples: Mapping[str, Array]) -> bytes:
    """The graph of a function of arrays. `examples` give each input's name, type and shape after axis 0."""
    recording = _Recording()
    results = function(**{name: Tensor(recording, name, x.dtype) for name, x in examples.items()})
    recording.nodes += [helper.make_node("Identity", [x.name], [name]) for name, x in results.items()]
    used = {name for node in recording.nodes for name in node.input}

    def described(name: str, example: Array) -> onnx.ValueInfoProto:
        kind = helper.np_dtype_to_tensor_dtype(example.dtype)
        return helper.make_tensor_value_info(name, kind, ["parts", *example.shape[1:]])

    with np.errstate(all="ignore"):
        outputs = [described(name, x) for name, x in function(**examples).items()]
    inputs = [described(name, x) for name, x in examples.items() if name in used]
    graph = helper.make_graph(
        recording.nodes, "wearline", inputs, outputs, list(recording.constants.values())
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())

import numpy as np
import onnxruntime
import pytest

from wearline_training.export.graph import take, trace

TABLE = np.arange(12.0).reshape(4, 3)


def through_onnx(function, x):
    graph = trace(lambda x: {"y": function(x)}, {"x": x[:1]})
    return onnxruntime.InferenceSession(graph).run(None, {"x": x})[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: 2 - x / 3 + 1.5**x * -abs(x),
        lambda x: np.log(np.exp(x) + np.sqrt(x * x)) @ TABLE,
        lambda x: np.where((x > 0) & ~(x >= 1) | np.isnan(x), np.tanh(x), 7.0),
        lambda x: np.clip(x, -0.5, np.arange(4.0))[:, ::-1][:, 1:-1],
        lambda x: np.diff(np.sort(x, axis=1), axis=1).cumsum(axis=1),
        lambda x: np.concatenate([x.sum(axis=1, keepdims=True), x[:, [3, 0]], x[:, 2][:, None]], 1),
        lambda x: (x[:, None] * TABLE.T).mean(axis=1) - x.min(axis=1)[:, None] + np.amax(x, 1, keepdims=True),
        lambda x: take(TABLE, (x > 0).astype(np.int64).sum(axis=1) * 0 + 2),
        lambda x: np.take_along_axis(x, (x < 0).astype(np.int64), 1),
        lambda x: x[np.flatnonzero(x[:, 0] > -9)].reshape(-1, 2, 2),
    ],
)
def test_a_traced_function_gives_what_numpy_gives(function):
    x = np.random.default_rng(0).normal(size=(7, 4))
    np.testing.assert_allclose(through_onnx(function, x), function(x), rtol=1e-6, atol=1e-9)


def test_a_branch_on_the_data_is_refused_instead_of_frozen():
    with pytest.raises(TypeError, match="truth value"):
        through_onnx(lambda x: x if x.sum(axis=0)[0] > 0 else -x, np.ones((2, 2)))

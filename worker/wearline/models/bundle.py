"""A model bundle: `model.onnx` and `manifest.json` in one folder.

Loading one runs no pickle and no Python from it, and verifies its checksum and examples. `core.model.Inputs` and
`Curves` describe the graph's inputs and outputs.
"""

import hashlib
import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from wearline.core.errors import WearlineError
from wearline.core.layout import Layout, Signal
from wearline.core.model import Attribute, Curves, Inputs, Model

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, as the library loads

import onnxruntime

FORMAT_VERSION = 2  # it only adds fields to format 1, which a worker must not ignore
GRAPH, MANIFEST = "model.onnx", "manifest.json"
NO_CURVE = "normal"  # the family that has normal behaviour alone, and gives no remaining life
_EXAMPLES = 4


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """`make_bundle` fills in the checksum and the examples."""

    format_version: int = FORMAT_VERSION
    family: str
    component: str = "main"
    layout: Layout
    attributes: tuple[Attribute, ...] = ()
    mean_life: float
    max_age: float | None = None
    risk_cuts: tuple[float, float] = (0.6, 0.8)
    assumed: bool = False
    tradeoff: tuple[tuple[float, float], ...] = ()
    thresholds: tuple[float, ...] = ()
    doubt: float = 0.0
    look_ahead: float = 0.0
    risk_span: float | None = None
    supported_age: float | None = None
    usual: dict[str, tuple[float, float]] = {}
    metrics: dict[str, Any] = {}  # measured on held-out lives
    notes: dict[str, Any] = {}  # for people: fitted parameters, the tail used, the size of the data
    checksum: str = ""
    examples: dict[str, list[Any]] = {}  # inputs and their expected outputs; null stands for NaN


class _Version(msgspec.Struct):
    format_version: int


@dataclass(frozen=True)
class Bundle:
    """A model that has passed its self-check."""

    manifest: Manifest
    model: Model
    graph: bytes

    def save(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in ((GRAPH, self.graph), (MANIFEST, _encoded(self.manifest) + b"\n")):
                draft = folder / f".{name}.part"
                draft.write_bytes(content)
                draft.replace(folder / name)
        except OSError as error:
            raise WearlineError(f"cannot write the model to {folder}: {error.strerror}") from error


def _encoded(manifest: Manifest) -> bytes:
    return msgspec.json.format(msgspec.json.encode(manifest, enc_hook=lambda number: number.item()))


class Graph:
    """An ONNX graph as a function from inputs to curves."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # spare threads spin while idle
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        present = {node.name for node in self._session.get_outputs()}
        self._outputs = ["grid", "cumulative_hazard"] + ["unfamiliar"] * ("unfamiliar" in present)

    def __call__(self, inputs: Inputs) -> Curves:
        return Curves(
            *self._session.run(self._outputs, {name: getattr(inputs, name) for name in self._inputs})
        )


def model_of(manifest: Manifest, graph: bytes) -> Model:
    if manifest.family == NO_CURVE:
        return replace(Model.without_forecasts(manifest.layout), checksum=manifest.checksum)
    return Model(
        predict=Graph(graph),
        layout=manifest.layout,
        mean_life=manifest.mean_life,
        attributes=manifest.attributes,
        max_age=manifest.max_age,
        risk_cuts=manifest.risk_cuts,
        assumed=manifest.assumed,
        tradeoff=manifest.tradeoff,
        checksum=manifest.checksum,
        look_ahead=manifest.look_ahead,
        thresholds=manifest.thresholds,
        doubt=manifest.doubt,
        risk_span=manifest.risk_span,
        supported_age=manifest.supported_age,
        usual=manifest.usual,
    )


def make_bundle(manifest: Manifest, graph: bytes, examples: Inputs | None) -> Bundle:
    """A few of `examples` are kept, to be checked now and at every load."""
    arrays = {}
    if examples is not None:
        examples = examples.take(np.linspace(0, len(examples.age) - 1, _EXAMPLES).astype(int))
        curves = Graph(graph)(examples)
        arrays = {**vars(examples), "grid": curves.grid, "cumulative_hazard": curves.cumulative_hazard}
    manifest = msgspec.structs.replace(
        manifest,
        checksum=hashlib.sha256(graph).hexdigest(),
        examples={name: array.tolist() for name, array in arrays.items()},
    )
    return _open(Path("the new bundle"), _encoded(manifest), graph)


def load_bundle(folder: Path) -> Bundle:
    try:
        text, graph = (folder / MANIFEST).read_bytes(), (folder / GRAPH).read_bytes()
    except OSError as error:
        raise WearlineError(
            f"cannot read {error.filename}: {error.strerror}. A model is a folder holding {GRAPH} and "
            f"{MANIFEST}, as `wearline train` and `wearline assume` write it"
        ) from error
    return _open(folder, text, graph)


def _open(folder: Path, text: bytes, graph: bytes) -> Bundle:
    try:
        version = msgspec.json.decode(text, type=_Version).format_version
        if version > FORMAT_VERSION:
            raise WearlineError(
                f"{folder} has bundle format {version} and this Wearline reads {FORMAT_VERSION}: upgrade Wearline"
            )
        manifest = msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise WearlineError(f"{folder / MANIFEST} is not a valid manifest: {error}") from error
    if version == 1:
        layout = replace(manifest.layout, signals=tuple(map(_with_seen_range, manifest.layout.signals)))
        manifest = msgspec.structs.replace(manifest, layout=layout)
    if hashlib.sha256(graph).hexdigest() != manifest.checksum:
        raise WearlineError(f"{folder / GRAPH} does not match its manifest's checksum: copy the bundle again")
    try:
        model = model_of(manifest, graph)
        _check(manifest, model)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise WearlineError(f"the model in {folder} fails its self-check: {error}") from error
    return Bundle(manifest, model, graph)


def _with_seen_range(signal: Signal) -> Signal:
    """Format 1 did not record the range of training, but set a sensor's limits twenty times that range beyond it."""
    if signal.low is None or signal.high is None or not signal.reference or signal.high - signal.low > 1e29:
        return signal
    margin = 20 * (signal.high - signal.low) / 41
    low, high = signal.low + margin, signal.high - margin
    # Else a logger's code for no value had narrowed the limits, or they were not set by `train`.
    return replace(signal, seen_low=low, seen_high=high) if low < signal.reference[0] < high else signal


def _check(manifest: Manifest, model: Model) -> None:
    layout = manifest.layout
    if (
        min(
            manifest.mean_life,
            layout.life,
            *layout.scales,
            *(used for _, used in manifest.tradeoff),
            *(s.step for s in layout.signals),
        )
        <= 0
    ):
        raise ValueError("its lives, time scales and steps must be above 0")
    terms = len(layout.channels) - len(layout.named("sensor"))
    if any(len(signal.reference) not in (0, 1, 1 + terms) for signal in layout.signals):
        raise ValueError("a signal's reference does not fit the conditions")
    bands = [signal.band for signal in layout.signals if signal.band is not None]
    if bands and (layout.normal is None or min(*bands, layout.normal.smoothing) <= 0):
        raise ValueError("a signal's band must be above 0, and needs the layout's `normal`")
    if not model.forecasts:
        return
    stored = {name: np.array(values, np.float64) for name, values in manifest.examples.items()}
    count = len(stored["age"])
    stored["averages"] = stored["averages"].reshape(count, 2 + len(layout.scales), len(layout.channels))
    stored["attributes"] = stored["attributes"].reshape(count, len(manifest.attributes))
    curves = model.predict(Inputs(stored["age"], *(stored[f.name].astype("f4") for f in fields(Inputs)[1:])))
    for name in ("grid", "cumulative_hazard"):
        found = getattr(curves, name)
        if found.dtype != np.float32 or not np.isfinite(found).all() or found[:, 0].any():
            raise ValueError(f"`{name}` must be finite float32 and start at 0")
        if not np.allclose(found, stored[name], rtol=1e-2, atol=1e-4):
            raise ValueError(f"`{name}` differs from the values recorded at training")

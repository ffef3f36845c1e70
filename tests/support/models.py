"""Small models with known answers, in numpy for the engine and as ONNX bundles for the worker."""

from math import gamma, nan

import numpy as np

from wearline.core.events import Batch, Reading
from wearline.core.layout import Layout, Signal
from wearline.core.model import Curves, Inputs, Model

GRID = np.concatenate(([0], np.geomspace(1e-5, 8, 400)))


def weibull(scale=100.0, shape=2.0, unit="hours", **layout):
    def predict(inputs):
        age, grid = inputs.age[:, None], GRID * scale
        cumulative = ((age + grid) / scale) ** shape - (age / scale) ** shape
        return Curves(np.broadcast_to(grid, cumulative.shape).astype("f4"), cumulative.astype("f4"))

    mean = scale * gamma(1 + 1 / shape)
    return Model(predict, Layout(unit, mean, **layout), mean)


def wear_layout(**changes):
    """`vibration` follows `load`, and rises from 0 to 10 above that over a life of 100 hours."""
    checks = {"low": -100, "high": 1000, "repeats": 2, "jump": 4, "patience": 5}
    signals = (
        Signal("vibration", reference=(2.0, 3.0, 0.0), **checks),
        Signal("temperature", reference=(60.0,), zero_is_dropout=True, **checks),
        Signal("load", role="condition", reference=(1.0,), patience=5),
    )
    return Layout(
        **{"unit": "hours", "life": 100.0, "signals": signals, "baseline": 10.0, "scales": (2.0, 10.0)}
        | changes
    )


def wear_model(layout=None):
    """Remaining life is Weibull of shape 8, with a scale that falls as `vibration` drifts."""

    def predict(inputs):
        drift = np.nan_to_num(inputs.averages[:, 2, 0] - inputs.averages[:, 0, 0])
        scale = np.clip(100 - 10 * drift, 1, 200)[:, None]
        steps = np.linspace(0, 2, 41)
        cumulative = np.broadcast_to(steps**8, (len(scale), len(steps))) + steps * scale * 0.5 / scale**2.5
        return Curves((steps * scale).astype("f4"), cumulative.astype("f4"))

    return Model(predict, layout or wear_layout(), 100.0)


def wearing(machine, hours, start=0, installed=0, step=1.0, time=None, rate=0.1):
    """Readings of a `wear_layout` machine, at meters start + step to start + hours."""
    readings = []
    for meter in start + step * np.arange(1, round(hours / step) + 1):
        load = 1 + 0.5 * np.sin(meter)
        values = {
            "vibration": 2 + 3 * (load - 1) + rate * (meter - installed),
            "temperature": 60 + np.cos(meter),
            "load": load,
        }
        stamp = nan if time is None else time + 3600 * float(meter)
        readings.append(Reading(machine, stamp, float(meter), {k: float(v) for k, v in values.items()}))
    return readings


def batch_of(fleet, items):
    return Batch.of(items, fleet.signals)


def save_wear_bundle(folder, layout=None, hours_lost=10):
    """`wear_model` as a real bundle. Each unit of drift takes `hours_lost` off the scale."""
    from onnx import parser

    from wearline.models.bundle import Manifest, make_bundle

    layout = layout or wear_layout()
    steps = ", ".join(f"{x:.6f}" for x in np.linspace(0, 2, 41))
    shape = (2 + len(layout.scales), len(layout.channels))
    graph = parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 18]>
        wear (float[N, {shape[0]}, {shape[1]}] averages) => (float[N, 41] grid, float[N, 41] cumulative_hazard)
        <float[41] steps = {{{steps}}}, int64 zero = {{0}}, int64 two = {{2}}, int64[1] first = {{0}},
         float nil = {{0}}, float one = {{1}}, float toll = {{{hours_lost}}}, float hundred = {{100}},
         float most = {{200}}, float eight = {{8}}, float half = {{0.5}}, float power = {{-1.5}}>
        {{
            vibration = Gather<axis = 2>(averages, first)
            recent = Gather<axis = 1>(vibration, two)
            early = Gather<axis = 1>(vibration, zero)
            raw = Sub(recent, early)
            missing = IsNaN(raw)
            drift = Where(missing, nil, raw)
            lost = Mul(drift, toll)
            left = Sub(hundred, lost)
            scale = Clip(left, one, most)
            grid = Mul(steps, scale)
            wear = Pow(steps, eight)
            inverse = Pow(scale, power)
            rate = Mul(inverse, half)
            chance = Mul(steps, rate)
            cumulative_hazard = Add(wear, chance)
        }}""")
    examples = Inputs(np.zeros(1), np.zeros(1, "f4"), np.zeros((1, *shape), "f4"), np.zeros((1, 0), "f4"))
    manifest = Manifest(family="test", layout=layout, mean_life=100.0)
    bundle = make_bundle(manifest, graph.SerializeToString(), examples)
    bundle.save(folder)
    return bundle

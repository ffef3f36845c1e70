"""Why a forecast is what it is: rescore with one sensor at a time put back to health."""

from math import isfinite
from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.forecast.curves import Survival
from wearline.core.layout import Layout
from wearline.core.model import Inputs, Model

_MOST = 3
_TRIALS = 1024  # in one call of the model, whose memory grows with its batch and is never given back


def reasons(model: Model, inputs: Inputs, level: Floats | None = None) -> list[list[dict[str, Any]]]:
    """For each part, the signals that put it most at risk. `level` is from the parts' `Moments`.

    `value` is the latest that was believed, and `fleet_low` to `fleet_high` is where healthy parts have it under
    the same conditions. `drift` is the recent average less the early-life baseline, at equal conditions.
    `life_lost` is how much longer the median life would be if that signal were healthy.
    """
    layout, count = model.layout, len(inputs.age)
    sensors = [signal for signal in layout.signals if signal.role == "sensor"]
    used = [channel for channel, signal in enumerate(sensors) if signal.used]
    if not used or not count:
        return [[] for _ in range(count)]
    level = np.full((count, len(layout.signals)), np.nan) if level is None else level
    if count > (most := max(_TRIALS // (1 + len(used)), 1)):
        pieces = np.split(np.arange(count), range(most, count, most))
        return [one for rows in pieces for one in reasons(model, inputs.take(rows), level[rows])]

    blame, lost = _effects(model, inputs, used)
    drift = inputs.averages[:, min(2, inputs.averages.shape[1] - 1), used] - inputs.averages[:, 0, used]

    def reason(part: int, k: int) -> dict[str, Any]:
        signal = sensors[used[k]]
        expected = _expected(layout, signal.reference, level[part])
        low, high = model.usual.get(signal.name, (np.nan, np.nan))
        latest = level[part, layout.names.index(signal.name)]
        return {
            "signal": signal.name,
            "drift": float(f"{drift[part, k]:.4g}"),
            "life_lost": float(f"{max(lost[part, k], 0):.4g}"),
            "value": _raw(latest, expected),
            "fleet_low": _raw(low, expected),
            "fleet_high": _raw(high, expected),
        }

    telling = (blame > 0) & np.isfinite(lost) & np.isfinite(drift)
    return [
        [reason(part, k) for k in np.argsort(-blame[part], kind="stable")[:_MOST] if telling[part, k]]
        for part in range(count)
    ]


def _effects(model: Model, inputs: Inputs, channels: list[int]) -> tuple[Floats, Floats]:
    """Both (parts, channels): how much each is to blame, and the median life that it costs."""
    count = len(inputs.age)
    trials = inputs.take(np.arange(count).repeat(1 + len(channels)))
    averages = trials.averages.reshape(count, 1 + len(channels), *inputs.averages.shape[1:])
    for trial, channel in enumerate(channels, 1):
        if model.risk_span:  # to the fleet's value: a part may have had its symptom when first seen
            averages[:, trial, :, channel] *= 0
        else:  # to its own early life
            averages[:, trial, 1:, channel] = inputs.averages[:, :1, channel]
    with np.errstate(all="ignore"):
        survival = Survival.of(model.predict(trials))
        medians = survival.quantile(0.5).reshape(count, -1)
        lost = medians[:, 1:] - medians[:, :1]
        if not model.risk_span:
            return lost, lost
        risks = survival.cumulative_at(model.risk_span).reshape(count, -1)
        return 0.99 * risks[:, :1] - risks[:, 1:], lost  # a hundredth of the risk is no reason


def _expected(layout: Layout, reference: tuple[float, ...], level: Floats) -> float:
    """A sensor's healthy value under one part's latest conditions."""
    linear = [float(level[layout.names.index(name)]) for name in layout.named("condition")]
    terms = [1.0, *linear, *(linear[i] * linear[j] for i, j in layout.products)]
    return sum(coefficient * term for coefficient, term in zip(reference, terms, strict=False))


def _raw(residual: float, expected: float) -> float | None:
    """The sum, without the digits that are only float32's rounding of the residual."""
    value = float(residual) + expected
    if not isfinite(value):
        return None
    return 0.0 if abs(value) < 1e-5 * abs(expected) else float(f"{value:.5g}")

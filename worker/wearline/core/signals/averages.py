"""Averages that run on age, not on message count.

A value stands for the usage since that signal's value before it, up to the baseline span. Sensors are averaged
after the operating conditions' effect is taken out: raw averages of a sensor and a condition would stop
cancelling as soon as one of them missed a value.
"""

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.layout import Layout
from wearline.core.runs import Runs

_LARGEST = np.float32(1e30)


class Channels:
    """How a layout's channels follow from its signals."""

    def __init__(self, layout: Layout) -> None:
        names = layout.names
        self.sensors = np.array([names.index(name) for name in layout.named("sensor")], np.intp)
        self.conditions = np.array([names.index(name) for name in layout.named("condition")], np.intp)
        self.source = np.array([names.index(channel[-1]) for channel in layout.channels], np.intp)
        self.pairs = np.array(layout.products, np.intp).reshape(-1, 2).T
        reference = np.zeros((1 + len(self.source) - len(self.sensors), len(names)))
        for column, signal in enumerate(layout.signals):
            width = len(signal.reference) if signal.role == "sensor" else int(signal.role == "condition")
            reference[: len(signal.reference[:width]), column] = signal.reference[:width]
        self.intercept, self.coefficients = reference[0], reference[1:]
        self.slopes = self.coefficients[: len(self.conditions)]
        self.is_sensor = np.isin(np.arange(len(names)), self.sensors)
        self.rates = -1 / np.array(layout.scales, np.float32)[:, None]
        self.baseline = layout.baseline

    def residuals(self, value: Floats, fault: Array, usable: Mask) -> tuple[Floats, Floats, Mask]:
        """Each signal less its reference, the terms, and which of the former can be used."""
        with np.errstate(invalid="ignore", over="ignore"):
            centred = value - self.intercept
            linear = centred[:, self.conditions]
            terms = np.concatenate((linear, linear[:, self.pairs[0]] * linear[:, self.pairs[1]]), axis=1)
            if len(self.conditions):
                known = ((fault[:, self.conditions] == 0) & (np.abs(linear) < 1e15)).all(axis=1)
                terms[~known] = 0
                centred -= terms @ self.coefficients
                usable = usable & known[:, None]
            residuals = centred.astype(np.float32)
        return residuals, terms.astype(np.float32), usable & (np.abs(residuals) < _LARGEST)


def average(records: Array, runs: Runs, channels: Channels, values: Floats, weight: Floats) -> Floats:
    """Fold (n, channels) values in, and return every reading's (n, 2 + scales, channels) averages."""
    exposure = runs.accumulate(np.add, weight.astype(np.float64), records["exposure"])
    early = runs.before(exposure, records["exposure"]) < channels.baseline * (1 - 1e-6)
    records["exposure"] = exposure[runs.last]

    covered = np.maximum(exposure.astype(np.float32), np.float32(1e-20))
    share = np.empty((len(values), *records["averages"].shape[1:]), np.float32)
    np.divide(weight, covered, out=share[:, 0])
    # Dividing by the weight gathered so far makes a young average unbiased.
    np.divide(
        np.expm1(weight[:, None] * channels.rates),
        np.expm1(covered[:, None] * channels.rates),
        out=share[:, 1:],
    )
    # The sums are float64: a second's reading is a ten-millionth of a slow average.
    averages = np.empty(share.shape)
    averages[:] = np.where(weight > 0, values, 0)[:, None]
    previous = records["averages"]
    for rows, count in runs.rounds:
        now, previous = averages[rows], previous[:count]
        now -= previous
        now *= share[rows]
        now += previous
        previous = now
    records["averages"] = averages[runs.last]

    result = np.empty((len(values), 1 + averages.shape[1], averages.shape[2]), np.float32)
    result[:, 1:] = averages
    result[:, 0] = runs.hold(result[:, 1], early, records["baseline"])
    records["baseline"] = result[runs.last, 0]
    return hide(result, exposure == 0)


def hide(averages: Floats, missing: Mask) -> Floats:
    """Blank the (n, channels) that are missing, in place."""
    if missing.any():
        averages.transpose(0, 2, 1)[missing] = np.nan
    return averages

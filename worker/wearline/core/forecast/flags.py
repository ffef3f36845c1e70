"""The flags of a forecast: every reason to trust it less."""

from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np

from wearline.core.arrays import Array, Mask
from wearline.core.model import UNSEEN, Inputs, Model
from wearline.core.moments import Moments
from wearline.core.tracker import Tracker

# Each one's place is its bit in a stored forecast, so new flags go at the end.
FLAGS = (
    "age_assumed",
    "assumed",
    "extrapolated",
    "unseen_category",
    "missing_attribute",
    "missing_signal",
    "sensor_fault",
    "unfamiliar",
    "stale",
    "idle",
    "no_meter",
    "run_to_failure",
    "model_error",
    "beyond_record",
    "no_model",
    "settling",
    "inspected",
    "recovered",
)
_BITS = (1 << np.arange(len(FLAGS))).astype(np.uint32)
_EXPLAINING = sum(
    1 << FLAGS.index(name) for name in ("missing_signal", "stale", "no_meter", "model_error", "no_model")
)


class Flagger:
    """Finds what is amiss with one model's input."""

    def __init__(self, model: Model, tracker: Tracker) -> None:
        self._model, self._rules = model, tracker.rules
        self.watched = np.array([s.used and s.role != "attribute" for s in model.layout.signals], np.bool_)
        self._sensors = np.flatnonzero(self.watched[tracker.channels.sensors])
        self._categorical = np.array([a.categories is not None for a in model.attributes], np.bool_)
        self._low = np.array([nan if a.low is None else a.low for a in model.attributes], np.float32)
        self._high = np.array([nan if a.high is None else a.high for a in model.attributes], np.float32)

    def raised(self, moments: Moments, inputs: Inputs) -> tuple[dict[str, Array], Mask]:
        """The flags, and the parts of which the model lacks too much to say anything."""
        missing = np.isnan(inputs.averages[:, 0, self._sensors]).sum(axis=1)
        attributes = inputs.attributes
        flags: dict[str, Any] = {
            "age_assumed": moments.assumed,
            "assumed": np.array([self._model.assumed]),
            "missing_signal": missing > 0,
            "sensor_fault": (moments.faulty & self.watched).any(axis=1),
            "stale": moments.silent,
            "idle": ~moments.running,
            "no_meter": ~moments.metered & (self._rules.per_second == 0),
        }
        if self._model.attributes:
            flags["missing_attribute"] = np.isnan(attributes).any(axis=1)
            flags["unseen_category"] = ((attributes == UNSEEN) & self._categorical).any(axis=1)
            flags["unfamiliar"] = ((attributes < self._low) | (attributes > self._high)).any(axis=1)
        return flags, (2 * missing > len(self._sensors)) | flags["no_meter"]


def flag_bits(raised: Mapping[str, Mask], count: int) -> Array:
    """The `flags` of so many forecasts, from a mask for each flag that any of them may have."""
    table = np.zeros((len(FLAGS), count), _BITS.dtype)
    for name, mask in raised.items():
        table[FLAGS.index(name)] = mask
    bits: Array = _BITS @ table
    return bits


def raise_flag(forecasts: Array, name: str, where: Mask) -> None:
    forecasts["flags"] |= _BITS[FLAGS.index(name)] * where


def explains_unknown(forecasts: Array) -> Mask:
    """Whether a forecast has a flag that says why its action could be `unknown`."""
    explained: Mask = forecasts["flags"] & _EXPLAINING > 0
    return explained


def has_flag(forecasts: Array, name: str) -> Mask:
    raised: Mask = forecasts["flags"] & _BITS[FLAGS.index(name)] > 0
    return raised

"""The flags of a forecast: every reason to trust it less."""

from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np

from wearline.core.age.watch import ABSENT, TOO_FAST
from wearline.core.arrays import Array, Mask
from wearline.core.model import UNSEEN, Inputs, Model
from wearline.core.moments import Moments
from wearline.core.signals.checks import BAD_QUALITY, FROZEN, LEAPING, UNLIKE_TRAINING
from wearline.core.tracker import Tracker
from wearline.core.trouble import LASTING, SHOWS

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
    "changed",
    "held_back",
    "unlike_training",
    "meter_fault",
    "rejected",
    "limit",
)
_DOUBTS = ("held_back", "unlike_training", "meter_fault", "limit")
_BITS = (1 << np.arange(len(FLAGS))).astype(np.uint32)
_EXPLAINING = sum(
    1 << FLAGS.index(name)
    for name in ("missing_signal", "stale", "no_meter", "model_error", "no_model", *_DOUBTS)
)


class Flagger:
    """Finds what is amiss with one model's input."""

    def __init__(self, model: Model, tracker: Tracker) -> None:
        self._model, self._rules, self._checks = model, tracker.rules, tracker.checks
        self.watched = np.array([s.used and s.role != "attribute" for s in model.layout.signals], np.bool_)
        self._sensors = np.flatnonzero(self.watched[tracker.channels.sensors])
        self._categorical = np.array([a.categories is not None for a in model.attributes], np.bool_)
        self._low = np.array([nan if a.low is None else a.low for a in model.attributes], np.float32)
        self._high = np.array([nan if a.high is None else a.high for a in model.attributes], np.float32)

    def raised(self, moments: Moments, inputs: Inputs) -> tuple[dict[str, Array], Mask]:
        """The flags, and the parts of which the model lacks too much to say anything."""
        missing = np.isnan(inputs.averages[:, 0, self._sensors]).sum(axis=1)
        attributes, needed = inputs.attributes, self._checks.needed(moments.value)
        lasting = moments.held_back >= LASTING
        if (
            not self._model.forecasts
        ):  # a machine that has changed often runs rough, and that is the same case
            lasting &= ((moments.holding != LEAPING) & (moments.holding != FROZEN)) | ~moments.changed[
                :, None
            ]
        flags: dict[str, Any] = {
            "age_assumed": moments.assumed,
            "assumed": np.array([self._model.assumed]),
            "missing_signal": missing > 0,
            "sensor_fault": ((moments.faulty | lasting) & needed).any(axis=1),
            "held_back": moments.holding.any(axis=1) | (moments.held_back >= SHOWS).any(axis=1),
            "unlike_training": (moments.holding == UNLIKE_TRAINING).any(axis=1),
            "meter_fault": moments.meter_fault > 0,
            "rejected": moments.rejected,
            "limit": moments.broken.any(axis=1),
            "changed": moments.changed,
            "stale": moments.silent,
            "idle": ~moments.running,
            "no_meter": ~moments.metered & (self._rules.per_second == 0),
        }
        if self._model.attributes:
            flags["missing_attribute"] = np.isnan(attributes).any(axis=1)
            flags["unseen_category"] = ((attributes == UNSEEN) & self._categorical).any(axis=1)
            flags["unfamiliar"] = ((attributes < self._low) | (attributes > self._high)).any(axis=1)
        # A life that has never been like training is not the model's to judge, whatever its other signals say.
        foreign = ((moments.holding == UNLIKE_TRAINING) & ~moments.familiar).any(axis=1)
        return flags, (2 * missing > len(self._sensors)) | flags["no_meter"] | foreign

    def doubtful(self, moments: Moments) -> Mask:
        """The parts for which `run` would lack evidence, though their signs of wear still count."""
        # A value of bad quality hides nothing, but one that is out of range or leaps may be the truth.
        withheld = (moments.holding > BAD_QUALITY) & (moments.held_back > 1)
        withheld |= (moments.held_back >= 2 * SHOWS) & (moments.holding != BAD_QUALITY)
        meter = moments.meter_lasting & (moments.meter_fault != ABSENT) | (moments.meter_fault == TOO_FAST)
        doubtful: Mask = moments.silent | withheld.any(axis=1) | moments.broken.any(axis=1) | meter
        return doubtful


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

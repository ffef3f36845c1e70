"""What the engine needs of a survival model, whatever its family."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from math import nan

import numpy as np

from wearline.core.arrays import Array, Floats
from wearline.core.layout import Layout

UNSEEN = -1.0


@dataclass(frozen=True)
class Attribute:
    """A fact about a part: a number, or one of `categories`."""

    name: str
    categories: tuple[str, ...] | None = None
    low: float | None = None  # the range seen in training; outside it a forecast is flagged
    high: float | None = None

    def encode(self, value: float | str | None) -> float:
        """The number itself or the category's index; NaN if missing, UNSEEN for a new category."""
        if value is None or value == "":
            return nan
        if self.categories is None:
            number = to_number(value)
            return number if abs(number) < 1e38 else nan
        if value in self.categories:
            return float(self.categories.index(value))
        # A spreadsheet's 3 is a message's "3.0", and "provider3" is "Provider3".
        text, number = str(value).strip().casefold(), to_number(value)
        for index, category in enumerate(self.categories):
            if category.strip().casefold() == text or to_number(category) == number:
                return float(index)
        return UNSEEN


def to_number(value: float | str) -> float:
    """NaN for a text that spells none."""
    try:
        return float(value)
    except ValueError:
        return nan


@dataclass(frozen=True)
class Inputs:
    """A model's inputs for n parts. The names are those of the ONNX graph, which may take any subset."""

    age: Floats  # (n,) float64
    first_age: Floats  # (n,) float32: the age at which this life was first seen
    # (n, 2 + scales, channels) float32: the baseline, the running mean, then the exponential averages.
    # NaN for a channel with no value yet or a faulty sensor.
    averages: Floats
    attributes: Floats  # (n, attributes) float32, from `Attribute.encode`

    def take(self, rows: Array | slice) -> "Inputs":
        return Inputs(*(getattr(self, one.name)[rows] for one in fields(self)))

    @staticmethod
    def join(parts: "list[Inputs]") -> "Inputs":
        if len(parts) == 1:
            return parts[0]
        return Inputs(*(np.concatenate([getattr(p, one.name) for p in parts]) for one in fields(Inputs)))


@dataclass(frozen=True)
class Curves:
    """Remaining life of n parts, given survival so far. The names are the ONNX graph's outputs.

    Each row has a grid of its own, which starts at 0 and rises. The cumulative hazard starts at 0, is linear
    between points and keeps its last slope beyond them. The first slope is "the hazard now".
    """

    grid: Floats  # (n, points) float32
    cumulative_hazard: Floats  # (n, points) float32
    unfamiliar: Floats | None = None  # (n,) optional; above 0.5 where the signals are unlike any in training


@dataclass(frozen=True)
class Model:
    """A survival model, with what the decision needs to know about it."""

    predict: Callable[[Inputs], Curves]
    layout: Layout
    mean_life: float  # of a new part, over the whole population
    attributes: tuple[Attribute, ...] = ()
    max_age: float | None = None  # the oldest age seen in training
    risk_cuts: tuple[float, float] = (0.6, 0.8)  # the risk scores where `medium` and `high` begin
    assumed: bool = False  # the shape or scale was given, not fitted
    # What a sensor model achieved on held-out lives, replacing at a range of hazards: each pair is the share of
    # lives that still failed and the mean life used. It prices a new part under any costs.
    tradeoff: tuple[tuple[float, float], ...] = ()
    checksum: str = ""  # tells one model from another
    look_ahead: float = 0.0  # the usual age between readings: what falls due within it is due now
    thresholds: tuple[float, ...] = ()  # the hazard behind each pair of `tradeoff`
    doubt: float = 0.0  # the share of failures to add each time a threshold is e times too high
    # Where set, a part is replaced once its risk over this span passes a threshold, and this is the default horizon.
    risk_span: float | None = None
    # Where most parts outlive the record: the oldest age on it. No date is given beyond that.
    supported_age: float | None = None
    # By sensor: the range in which the fleet's values lie, less the reference. Alerts quote it.
    usual: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def without_forecasts(cls, layout: Layout) -> "Model":
        """For parts whose state is kept, but never scored."""
        return cls(_no_forecast, layout, layout.life)

    @property
    def forecasts(self) -> bool:
        return self.predict is not _no_forecast

    @property
    def uses_sensors(self) -> bool:
        return any(signal.used and signal.role == "sensor" for signal in self.layout.signals)


def _no_forecast(inputs: Inputs) -> Curves:
    raise AssertionError("this model gives no forecasts")

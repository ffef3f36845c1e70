"""What one step of the engine produced."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wearline.core.alerts import Alert
from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.events import Event
from wearline.core.forecast.figures import advise, describe

# A point of a part's remaining-life chart. Stored as it stands.
POINT = np.dtype([("life", "<u4"), ("age", "<f4"), ("low", "<f4"), ("median", "<f4"), ("high", "<f4")])


@dataclass(frozen=True)
class Scored:
    """Forecasts of one component. Each part's are in order."""

    component: str
    machines: list[str]
    forecasts: Array  # of FORECAST
    position: Indices  # of the reading in its batch; -1 after an event or a timer

    def described(self) -> Iterator[dict[str, Any]]:
        for machine, forecast in zip(self.machines, self.forecasts, strict=True):
            yield describe(machine, self.component, forecast)

    def advised(self) -> Iterator[dict[str, Any]]:
        for machine, forecast in zip(self.machines, self.forecasts, strict=True):
            yield advise(machine, self.component, forecast)


@dataclass(frozen=True)
class Rejection:
    machine: str
    reason: str
    count: int = 1


@dataclass(frozen=True)
class Taken:
    """Readings that brought something new."""

    readings: Indices  # into the batch
    position: Floats  # at which each was taken: on the meter, or else in the running time of the machine's first part
    metered: Mask
    running: Mask


@dataclass(frozen=True)
class Recorded:
    """An event that a part's log did not have."""

    event: Event
    component: str
    position: float  # the part's, at the event
    age: float  # of the life in which it fell
    forecasting: bool  # a model was watching the part


@dataclass
class Outcome:
    scored: list[Scored] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    alert_lives: dict[tuple[str, str], int] = field(
        default_factory=dict
    )  # the life's id, by alert id and status
    taken: list[Taken] = field(default_factory=list)
    recorded: list[Recorded] = field(default_factory=list)
    taken_back: int = 0  # events that changed nothing, because they had been retracted
    readings: Counter[str] = field(default_factory=Counter)  # applied, duplicate or rejected
    events: Counter[str] = field(default_factory=Counter)  # likewise
    unusable_values: int = 0
    observed_failures: Counter[str] = field(default_factory=Counter)  # by component
    predicted_failures: dict[str, float] = field(default_factory=dict)  # the hazard run up, by component


def part_key(machine: str, component: str) -> bytes:
    """Names hold no control characters, so keys sort by machine and cannot collide."""
    return f"{machine}\x01{component}".encode()


def split_key(key: bytes) -> tuple[str, str]:
    machine, _, component = key.decode().partition("\x01")
    return machine, component

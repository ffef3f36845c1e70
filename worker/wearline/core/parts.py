"""The table of all parts that one model serves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from math import nan

import numpy as np

from wearline.core.arrays import Array, Indices
from wearline.core.events import MAIN, Attributes
from wearline.core.forecast.figures import FORECAST, Forecaster
from wearline.core.forecast.policy import Policy
from wearline.core.model import Attribute, Model
from wearline.core.outcome import part_key
from wearline.core.state import blank, digest, opaque
from wearline.core.tracker import Moments, Tracker


@dataclass(frozen=True)
class Component:
    """A model and its policy, for the machines that match. Of several with one name, the first match serves."""

    model: Model
    policy: Policy = field(default_factory=Policy)
    name: str = MAIN
    machines: tuple[str, ...] = ("*",)  # shell-style patterns
    where: Mapping[str, str] = field(default_factory=dict)  # attribute → value

    def serves(self, machine: str, attributes: Attributes) -> bool:
        return any(fnmatchcase(machine, pattern) for pattern in self.machines) and all(
            Attribute(name, (value,)).encode(attributes.get(name.casefold())) == 0
            for name, value in self.where.items()
        )


class Parts:
    def __init__(self, component: Component) -> None:
        self.component, self.layout = component, component.model.layout
        self.tracker = Tracker(self.layout)
        self.forecaster = Forecaster(component.model, component.policy, self.tracker)
        self.judge = digest(component.model.checksum, component.policy) % 2**32
        self.rows: dict[str, int] = {}
        self.machines: list[str] = []
        self.keys: list[bytes] = []
        # These have room to grow; only the first len(self) rows count.
        self.records = np.zeros(0, blank(self.layout).dtype)
        self.forecasts = np.zeros(0, FORECAST)
        self.attributes = np.zeros((0, len(component.model.attributes)), np.float32)
        self.leads = np.zeros(0, np.bool_)  # speaks for its machine when that goes silent
        self.touched = np.zeros(0)  # wall-clock time of the last input
        self.unscored = np.zeros(0, np.bool_)  # not yet scored by this model and policy
        self.pending: list[Moments] = []  # not yet scored
        self.dirty: list[Indices] = []  # not yet stored
        self.undoable: set[int] = set()  # rows whose notes hold the previous life's averages
        self.points: list[tuple[bytes, bytes]] = []

    def __len__(self) -> int:
        return len(self.machines)

    def add(self, machines: list[str], records: Array) -> Indices:
        rows = np.arange(len(self), len(self) + len(machines))
        if len(self) + len(machines) > len(self.records):
            self._grow(2 * (len(self) + len(machines)))
        self.put(rows, records)
        self.touched[rows], self.forecasts["age"][rows], self.unscored[rows] = nan, nan, True
        self.rows.update(zip(machines, rows.tolist(), strict=True))
        self.keys += [part_key(machine, self.component.name) for machine in machines]
        self.machines += machines
        return rows

    def _grow(self, capacity: int) -> None:
        for name in ("records", "forecasts", "attributes", "leads", "touched", "unscored"):
            old = getattr(self, name)
            new = np.zeros((capacity, *old.shape[1:]), old.dtype)  # untouched pages cost no memory
            new[: len(self)].view(np.uint8)[:] = old[: len(self)].view(np.uint8)
            setattr(self, name, new)

    def get(self, rows: Indices) -> Array:
        return opaque(self.records)[rows].view(self.records.dtype)

    def put(self, rows: Indices, records: Array) -> None:
        opaque(self.records)[rows] = opaque(records)

    def describe(self, row: int, attributes: Attributes) -> None:
        """`attributes` has lower-case names."""
        for column, attribute in enumerate(self.component.model.attributes):
            self.attributes[row, column] = attribute.encode(attributes.get(attribute.name.casefold()))

    def mark(self, rows: Indices) -> Moments:
        """Have these parts scored as they stand."""
        self.pending.append(self.tracker.standing(self.get(rows), self.attributes[rows], rows))
        return self.pending[-1]

    def in_service(self) -> Indices:
        """The rows that have a current forecast."""
        count = len(self)
        return np.flatnonzero(
            (self.records["retired"][:count] == 0) & ~np.isnan(self.forecasts["age"][:count])
        )

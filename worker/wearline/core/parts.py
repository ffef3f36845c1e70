"""The table of all parts that one model serves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from math import nan

import numpy as np

from wearline.core.alerts import COLUMN, KINDS, Alert
from wearline.core.arrays import Array, Indices
from wearline.core.events import MAIN, Attributes
from wearline.core.forecast.figures import FORECAST
from wearline.core.forecast.forecaster import Forecaster
from wearline.core.forecast.policy import Policy
from wearline.core.model import Model, to_number
from wearline.core.moments import Moments
from wearline.core.outcome import part_key
from wearline.core.state import blank, digest, opaque
from wearline.core.tracker import Tracker
from wearline.core.unheard import UnheardMachines

OpenAlerts = dict[bytes, dict[str, Alert]]  # by part key, then by kind


@dataclass(frozen=True)
class Component:
    """A model and its policy, for the machines that match. Of several with one name, the first match serves."""

    model: Model
    policy: Policy = field(default_factory=Policy)
    name: str = MAIN
    machines: tuple[str, ...] = ("*",)  # shell-style patterns
    where: Mapping[str, float | str] = field(default_factory=dict)  # attribute → value

    def serves(self, machine: str, attributes: Attributes) -> bool:
        named = any(fnmatchcase(machine, pattern) for pattern in self.machines)
        return named and all(_equal(attributes.get(k.casefold(), ""), v) for k, v in self.where.items())


def _equal(one: float | str, other: float | str) -> bool:
    """Two texts are compared as text, so "1.10" is not "1.1". A number equals any text that spells it."""
    if isinstance(one, str) and isinstance(other, str):
        return one.strip().casefold() == other.strip().casefold()
    return to_number(one) == to_number(other)


class Parts:
    """A row for each part, in arrays that have room to grow: only the first len(self) rows count."""

    def __init__(
        self, component: Component, alerts: OpenAlerts, unheard: UnheardMachines, serving: bool = True
    ) -> None:
        """A table that is not `serving` only keeps the state of parts that have lost their model."""
        self.component, self.layout, self.serving = component, component.model.layout, serving
        self.tracker = Tracker(self.layout, component.name)
        self.forecaster = Forecaster(component.model, component.policy, self.tracker)
        self.judge = digest(component.model.checksum, component.policy) % 2**32
        self._alerts, self.unheard = alerts, unheard  # the whole fleet's
        self.unread: dict[int, list[str]] = {}  # by row: what was sent in place of a missing signal
        self.id_salt = 0  # see `Fleet.salt_ids`
        self.rows: dict[str, int] = {}
        self.machines: list[str] = []
        self.keys: list[bytes] = []
        self.records = np.zeros(0, blank(self.layout).dtype)
        self.forecasts = np.zeros(0, FORECAST)
        self.attributes = np.zeros((0, len(component.model.attributes)), np.float32)
        self.open = np.zeros((0, len(KINDS)), np.bool_)  # which kinds of alert each part has
        self.meter_rows = np.zeros(0, np.intp)  # each part's machine, in the fleet's `Meters`
        self.leads = np.zeros(0, np.bool_)  # speaks for its machine when that goes silent
        self.touched = np.zeros(0)  # wall-clock time of the last input
        self.unscored = np.zeros(0, np.bool_)  # not yet scored by this model and policy
        self.pending: list[Moments] = []  # not yet scored
        self.dirty: list[Indices] = []  # not yet stored
        self.undoable: set[int] = set()  # rows whose log holds the previous life's averages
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
        for row in rows.tolist() if self._alerts else ():
            for kind in self._alerts.get(self.keys[row], ()):
                self.open[row, COLUMN[kind]] = True
        return rows

    def _grow(self, capacity: int) -> None:
        for name in (
            "records",
            "forecasts",
            "attributes",
            "open",
            "meter_rows",
            "leads",
            "touched",
            "unscored",
        ):
            old = getattr(self, name)
            new = np.zeros((capacity, *old.shape[1:]), old.dtype)  # untouched pages cost no memory
            new[: len(self)].view(np.uint8)[:] = old[: len(self)].view(np.uint8)
            setattr(self, name, new)

    def remove(self, machine: str) -> Array:
        """Take a part out, and return its record. Its row stays behind, as a retired one."""
        row = self.rows.pop(machine)
        record = self.get(np.array([row]))
        self.records["retired"][row], self.open[row] = True, False
        self.undoable.discard(row)
        return record

    def get(self, rows: Indices) -> Array:
        return opaque(self.records)[rows].view(self.records.dtype)

    def put(self, rows: Indices, records: Array) -> None:
        opaque(self.records)[rows] = opaque(records)

    def open_alert(self, row: int, alert: Alert) -> None:
        self._alerts.setdefault(self.keys[row], {})[alert.kind] = alert
        self.open[row, COLUMN[alert.kind]] = True

    def alert(self, row: int, kind: str) -> Alert:
        return self._alerts[self.keys[row]][kind]

    def close_alert(self, row: int, kind: str) -> Alert:
        alerts = self._alerts[self.keys[row]]
        self.open[row, COLUMN[kind]] = False
        if len(alerts) == 1:
            del self._alerts[self.keys[row]]
        return alerts.pop(kind)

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

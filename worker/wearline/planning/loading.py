"""A store's machines, a few at a time, so that neither memory nor any one step grows with the fleet."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from wearline.core.events import Attributes
from wearline.core.fleet import Fleet
from wearline.core.forecast.figures import FORECAST
from wearline.core.layout import Layout
from wearline.core.parts import Component
from wearline.stores.codec import restore, stored_layouts
from wearline.stores.contract import FORECASTS, LOGS, METERS, PARTS, Pairs, Store

Pacing = Callable[[Iterable[Any]], Iterable[Any]]  # may rest between the chunks of any long job
_MACHINES = 500


@dataclass(frozen=True)
class StoredFleet:
    store: Store
    components: Sequence[Component]
    attributes: Mapping[str, Attributes] | None = None  # the machines table
    restart_averages: bool = False
    pacing: Pacing = iter

    def newest(self) -> float:
        """The time of the newest forecast, or NaN."""
        newest = nan
        for chunk in self.pacing(self.store.scan(FORECASTS)):
            stamps = np.frombuffer(b"".join(blob for _, blob in chunk), FORECAST)["stamp"]
            newest = float(np.fmax.reduce(stamps, initial=newest))
        return newest

    def chunks(self) -> Iterable[Fleet]:
        """Each is a fleet of its own, as a worker would load it. Nothing is written back."""
        keys: dict[bytes, set[bytes]] = defaultdict(set)
        for chunk in self.pacing(self.store.scan(PARTS)):
            for key, _ in chunk:
                keys[key.partition(b"\x01")[0]].add(key)
        return self.pacing(self._fleets(keys))

    def _fleets(self, keys: Mapping[bytes, set[bytes]]) -> Iterator[Fleet]:
        layouts, machines = stored_layouts(self.store), sorted(keys)
        for first in range(0, len(machines), _MACHINES):
            some = machines[first : first + _MACHINES]
            parts = [key for machine in some for key in sorted(keys[machine])]
            yield self._fleet({METERS: some, LOGS: some, PARTS: parts}, layouts)

    def _fleet(self, wanted: Mapping[str, list[bytes]], layouts: dict[int, Layout]) -> Fleet:
        def entries(table: str) -> list[Pairs]:
            if table not in wanted:
                return []
            found = zip(wanted[table], self.store.get(table, wanted[table]), strict=True)
            return [[(key, blob) for key, blob in found if blob]]

        fleet = Fleet(self.components, self.attributes)
        fleet.layouts = layouts | fleet.layouts
        restore(fleet, entries, self.restart_averages)
        return fleet

"""The engine with no broker or store around it."""

from collections import Counter
from math import nan

import msgspec

from wearline.core.engine import Engine
from wearline.core.events import Batch
from wearline.core.fleet import Fleet
from wearline.core.forecast.figures import describe
from wearline.core.forecast.policy import Policy
from wearline.core.model import Model
from wearline.core.parts import Component
from wearline.delivery.wording import add_summaries
from wearline.stores import codec
from wearline.stores.contract import ALERTS

T0 = 1767225600.0
HOUR, DAY = 3600.0, 86400.0


class Rig:
    def __init__(self, *components, every=False, attributes=None, **policy):
        """Each component is a Component, or a Model to serve as `main` under the policy."""
        self.fleet = Fleet(
            [Component(c, Policy(**policy)) if isinstance(c, Model) else c for c in components], attributes
        )
        self.engine = Engine(self.fleet, every)
        self.alerts, self.rejections, self.readings, self.events = [], [], Counter(), Counter()

    def send(self, *items, now=nan):
        self._note(self.engine.step(Batch.of(items, self.fleet.signals), now))
        return self

    def tick(self, now, listening_since=0.0, silent_after=None):
        self._note(self.engine.tick(now, listening_since, silent_after))
        return self

    def _note(self, outcome):
        add_summaries(outcome.alerts)
        self.alerts += outcome.alerts
        self.rejections += [rejection.reason for rejection in outcome.rejections]
        self.readings += outcome.readings
        self.events += outcome.events

    def place(self, machine="m", component="main"):
        return next((p, row) for p, row in self.fleet.places(machine) if p.component.name == component)

    def forecast(self, machine="m", component="main"):
        parts, row = self.place(machine, component)
        return describe(machine, component, parts.forecasts[row])

    def age(self, machine="m", component="main"):
        return self.forecast(machine, component)["age"]

    def record(self, machine="m", component="main"):
        parts, row = self.place(machine, component)
        return parts.records[row]

    def stored(self):
        """The tables that a store would hold."""
        tables = {ALERTS: {}}
        for commit in codec.whole_fleet(self.fleet):
            for table, (keys, values) in commit.writes.items():
                tables.setdefault(table, {}).update(
                    pair for pair in zip(keys, values, strict=True) if pair[1]
                )
        for alerts in self.fleet.alerts.values():
            tables[ALERTS] |= {
                codec.alert_key(alert): msgspec.json.encode(alert) for alert in alerts.values()
            }
        return tables

    def take_over(self, other, restart_averages=False):
        """Carry on from another rig's stored state, as a worker does after a restart or with a new model."""
        tables = other.stored()
        self.fleet.layouts |= other.fleet.layouts
        codec.restore(self.fleet, lambda table: [list(tables.get(table, {}).items())], restart_averages)
        self._note(self.engine.resolve_unserved())
        return self

    def story(self):
        return [(alert.kind, alert.status) for alert in self.alerts]

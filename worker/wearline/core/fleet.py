"""Which parts each machine has, and the passage of their state to and from a store."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import nan

import numpy as np

from wearline.core.age.lifecycle import Notes, Refused, Undo
from wearline.core.arrays import Array
from wearline.core.events import Attributes, name_problem
from wearline.core.layout import Layout
from wearline.core.outcome import Changes, split_key
from wearline.core.packing import pack, unpack
from wearline.core.parts import Component, Parts
from wearline.core.state import blank, convert, digest, new_records, opaque, same_unit

MAX_MACHINES = 1_000_000
Place = tuple[Parts, int]


class Fleet:
    def __init__(
        self,
        components: Sequence[Component],
        attributes: Mapping[str, Attributes] | None = None,
        max_machines: int = MAX_MACHINES,
    ) -> None:
        """`attributes` is the machines table; what events say overrides it."""
        self.tables = [Parts(component) for component in components]
        self.signals = tuple(dict.fromkeys(name for parts in self.tables for name in parts.layout.inputs))
        # By the digest that records carry: equal layouts (1 and 1.0) share a blank, but not a repr.
        self.layouts: dict[int, Layout] = {int(blank(p.layout)["layout"][0]): p.layout for p in self.tables}
        self.notes: dict[str, Notes] = {}
        self.noted: set[str] = set()  # machines whose notes are not yet stored
        self.machines: set[str] = set()
        self._listed, self._max_machines = attributes or {}, max_machines

    def attributes(self, machine: str) -> Attributes:
        """With lower-case names."""
        told = self.notes[machine].attributes if machine in self.notes else {}
        return {
            name.casefold(): value for name, value in (*self._listed.get(machine, {}).items(), *told.items())
        }

    def route(self, machine: str) -> dict[str, Parts]:
        """The table that serves each of the machine's components."""
        attributes, found = self.attributes(machine), dict[str, Parts]()
        for parts in self.tables:
            if parts.component.name not in found and parts.component.serves(machine, attributes):
                found[parts.component.name] = parts
        return found

    def places(self, machine: str) -> list[Place]:
        return [(parts, parts.rows[machine]) for parts in self.tables if machine in parts.rows]

    def check_room(self, machine: str) -> None:
        if machine in self.machines:
            return
        if problem := name_problem(machine):
            raise Refused(f"the machine's name {problem}")
        if len(self.machines) >= self._max_machines:
            raise Refused(f"the limit of {self._max_machines:,} machines is reached")

    def settle(self, machine: str, origin: object) -> None:
        """Give a machine the parts that its name and attributes call for. `origin` makes their alert ids unique."""
        self.check_room(machine)
        present = {parts.component.name: (parts, row) for parts, row in self.places(machine)}
        for name, parts in self.route(machine).items():
            old, row = present.get(name, (None, 0))
            if old is parts:
                continue
            record = new_records(parts.layout, 1)
            record["life"] = record["alerted_life"] = seed = digest(origin)
            record["episodes"] = seed >> 32
            if old is not None:
                if same_unit(old.layout, parts.layout):
                    record = convert(old.get(np.array([row])), old.layout, parts.layout, restart=True)
                old.records["retired"][row] = True  # the row is left behind
                del old.rows[machine]
            parts.dirty.append(added := parts.add([machine], record))
            parts.touched[added] = nan if old is None else old.touched[row]
        if not self.places(machine):
            raise Refused("no component in the configuration serves this machine")
        self._introduce(machine)

    def _introduce(self, machine: str) -> None:
        self.machines.add(machine)
        self.choose_lead(machine)
        for parts, row in self.places(machine):
            if machine in self.notes and self.notes[machine].undo.get(parts.component.name, Undo()).record:
                parts.undoable.add(row)
            if parts.component.model.attributes:
                parts.describe(row, self.attributes(machine))

    def choose_lead(self, machine: str) -> bool:
        """Let the first part in service speak for the machine. Returns whether that is another than before."""
        places = self.places(machine)
        lead = places[0][0]
        if len(places) > 1:
            lead = next((parts for parts, row in places if not parts.records["retired"][row]), lead)
        changed = not lead.leads[lead.rows[machine]]
        for parts, row in places:
            parts.leads[row] = parts is lead
        return changed

    def restore(
        self, stored: Iterable[Sequence[tuple[bytes, bytes]]], restart_averages: bool = False
    ) -> list[bytes]:
        """Load chunks of (key, record), after `layouts` and `notes`. Returns the keys that nothing here serves."""
        unserved, machines = [], set[str]()
        for chunk in stored:
            groups: dict[Parts, dict[str, bytes]] = defaultdict(dict)
            for key, blob in chunk:
                machine, component = split_key(key)
                if (parts := self.route(machine).get(component)) is None:
                    unserved.append(key)
                elif machine not in parts.rows:
                    groups[parts][machine] = blob
            for parts, blobs in groups.items():
                parts.add(
                    list(blobs), unpack(list(blobs.values()), self.layouts, parts.layout, restart_averages)
                )
                machines.update(blobs)
        for machine in machines:
            if len(self.places(machine)) < len(self.tables):  # a component may be new
                self.settle(machine, machine)
            else:
                self._introduce(machine)
        return unserved

    def restore_forecasts(self, stored: Iterable[tuple[bytes, bytes]]) -> None:
        """Show the stored forecasts until the timer has scored each part again."""
        for key, blob in stored:
            machine, component = split_key(key)
            for parts, row in self.places(machine):
                if parts.component.name == component:
                    opaque(parts.forecasts)[row] = blob

    def changes(self) -> Changes:
        """The parts changed since the last call."""
        changes = Changes()
        for parts in self.tables:
            if not parts.dirty:
                continue
            rows = parts.dirty[0] if len(parts.dirty) == 1 else np.unique(np.concatenate(parts.dirty))
            if len(parts.rows) < len(parts):
                rows = rows[[parts.rows.get(parts.machines[row]) == row for row in rows.tolist()]]
            records: Array = parts.get(rows)
            forecasts = opaque(parts.forecasts)[rows].tolist()
            for place in np.flatnonzero((records["retired"] > 0) | np.isnan(parts.forecasts["age"][rows])):
                forecasts[place] = b""
            changes.keys += [parts.keys[row] for row in rows.tolist()]
            changes.records += pack(records)
            changes.forecasts += forecasts
            changes.points += parts.points
        self.forget_changes()
        return changes

    def forget_changes(self) -> None:
        for parts in self.tables:
            parts.dirty, parts.points = [], []

    def changed_notes(self) -> dict[str, Notes]:
        changed = {machine: self.notes[machine] for machine in self.noted}
        self.noted = set()
        return changed

"""All machines, and the tables that hold their parts."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from math import inf

import numpy as np

from wearline.core.age.lifecycle import Part, Refused, adopt
from wearline.core.age.machine import WHOLE, Machine
from wearline.core.age.meter import AgeRules
from wearline.core.age.meters import Meters
from wearline.core.events import ACCELERATED, MAIN, Attributes, name_problem
from wearline.core.layout import Layout
from wearline.core.model import Model
from wearline.core.parts import Component, OpenAlerts, Parts
from wearline.core.state import (
    convert,
    digest,
    layout_id,
    new_records,
    running_time_factor,
    same_unit,
    with_averages_of,
)
from wearline.core.unheard import UnheardMachines

MAX_MACHINES = 1_000_000
UNSERVED = "no component in the configuration serves this machine"
Place = tuple[Parts, int]  # a part's table and row


class Fleet:
    """Decides which model serves each part. `stores.codec` carries its state to and from a store."""

    def __init__(
        self,
        components: Sequence[Component],
        attributes: Mapping[str, Attributes] | None = None,
        max_machines: int = MAX_MACHINES,
    ) -> None:
        """`attributes` is the machines table; what events say overrides it."""
        self.components, self.listed, self._max_machines = components, attributes or {}, max_machines
        self.machines: dict[str, Machine] = {}
        self.meters = Meters()
        self.unheard = UnheardMachines()
        self.alerts: OpenAlerts = {}
        self.tables: list[Parts] = []
        self.signals: tuple[str, ...] = ()  # all that any table reads
        self.layouts: dict[int, Layout] = {}  # by the id that records carry
        self.new_layouts: dict[int, Layout] = {}  # not yet stored
        self.changed_logs: set[str] = set()  # machines whose logs are not yet stored
        self.id_salt = 0
        self._retired: set[str] = set()  # machines with no part in service, which the limit does not count
        self._tables: dict[tuple[int | str, Layout], Parts] = {}
        self._rules: dict[tuple[int, ...], AgeRules] = {}
        for component in components:
            self.table_for(component.name, component)

    def table_for(self, name: str, component: Component | None, stored: Layout | None = None) -> Parts:
        """The table for a part that `component` serves, if any does, and whose state has the `stored` layout.

        State outlives models. A part with no model, or one that goes by age alone, keeps its averages up.
        """
        layout = component.model.layout if component else stored
        assert layout is not None
        if component and stored and (layout.provisional or (stored.channels and not layout.channels)):
            layout = with_averages_of(stored, layout)
        key = (id(component) if component else name, layout)
        if key not in self._tables:
            if component is None:
                table = Parts(
                    Component(Model.without_forecasts(layout), name=name),
                    self.alerts,
                    self.unheard,
                    serving=False,
                )
            else:
                table = Parts(
                    replace(component, model=replace(component.model, layout=layout)),
                    self.alerts,
                    self.unheard,
                )
            self._tables[key], table.id_salt = table, self.id_salt
            self.tables.append(table)
            self.layouts[layout_id(layout)] = self.new_layouts[layout_id(layout)] = layout
            self.signals = tuple(dict.fromkeys((*self.signals, *layout.inputs)))
        return self._tables[key]

    def salt_ids(self, salt: int) -> None:
        """After a restore the counts of alerts go back, so this keeps new ids unlike those that sinks have seen."""
        self.id_salt = salt
        for parts in self.tables:
            parts.id_salt = salt

    def attributes(self, machine: str, component: str = WHOLE) -> Attributes:
        """A part's attributes, or the whole machine's, with lower-case names."""
        listed = {name.casefold(): value for name, value in self.listed.get(machine, {}).items()}
        return listed | self.machines[machine].attributes(component) if machine in self.machines else listed

    def route(self, machine: str, told: Attributes | None = None) -> dict[str, Component]:
        """What serves each of the machine's components. `told` has attributes that are not yet in its log."""
        found: dict[str, Component] = {}
        for component in self.components:
            if component.name not in found:
                attributes = (
                    {**self.attributes(machine, component.name), **(told or {})} if component.where else {}
                )
                if component.serves(machine, attributes):
                    found[component.name] = component
        return found

    def places(self, machine: str) -> list[Place]:
        return [(parts, parts.rows[machine]) for parts in self.tables if machine in parts.rows]

    def part(self, parts: Parts, row: int) -> Part:
        machine = self.machines[parts.machines[row]]
        log = machine.log(parts.component.name)
        return Part(parts.records[row : row + 1], log, machine, parts.layout, parts.tracker.rules)

    def admit(self, machine: str, origin: object, told: Attributes | None = None) -> None:
        """Add a machine, with its parts. `origin` makes their alerts' ids unlike those of an earlier store."""
        if problem := name_problem(machine):
            raise Refused(f"the machine's name {problem}")
        if len(self.machines) - len(self._retired) >= self._max_machines:
            raise Refused(f"the limit of {self._max_machines:,} machines is reached")
        if not self.route(machine, told):
            raise Refused(UNSERVED)
        self.machine(machine)
        self.settle(machine, origin, told)

    def machine(self, name: str) -> Machine:
        """Made if it is new, with no parts yet."""
        if name not in self.machines:
            self.machines[name] = Machine(self.meters, self.meters.add(name))
        return self.machines[name]

    def settle(self, machine: str, origin: object, told: Attributes | None = None) -> None:
        """Put each of a machine's parts in the table that its name and attributes call for."""
        present = {parts.component.name: parts for parts, _ in self.places(machine)}
        served = self.route(machine, told)
        if MAIN in present and MAIN not in served and present[MAIN].layout.provisional:
            self._hand_down(machine, present[MAIN], [served[name] for name in served if name not in present])
            present = {parts.component.name: parts for parts, _ in self.places(machine)}
        for name in dict.fromkeys((*served, *present)):
            old = present.get(name)
            new = self.table_for(name, served.get(name), old.layout if old else None)
            if new is not old:
                self._move(machine, old, new, origin)
        self.introduce(machine)

    def _hand_down(self, machine: str, main: Parts, heirs: list[Component]) -> None:
        """What was learnt of `main` before there was a model goes to the parts that the first models name."""
        logs, record = self.machines[machine].logs, main.get(np.array([main.rows[machine]]))
        for heir in heirs:
            table = self.table_for(heir.name, heir)
            table.dirty.append(table.add([machine], convert(record, main.layout, table.layout, restart=True)))
            if MAIN in logs:
                logs[heir.name] = deepcopy(logs[MAIN])
                self.rescale_log(machine, table, main.layout)

    def rescale_log(self, machine: str, parts: Parts, old: Layout) -> None:
        """For a part whose record has just passed from a provisional layout to that of its table."""
        self.machines[machine].log(parts.component.name).rescale(running_time_factor(old, parts.layout))
        self.changed_logs.add(machine)

    def add_part(self, machine: str, name: str, layout: Layout) -> None:
        """A part that has no model. Its events are kept for the day that it has one."""
        self._move(machine, None, self.table_for(name, None, layout), (machine, name))
        self.introduce(machine)

    def _move(self, machine: str, old: Parts | None, new: Parts, origin: object) -> None:
        touched = np.nan if old is None else old.touched[old.rows[machine]]
        record = None if old is None else old.remove(machine)
        if (
            old is not None
            and record is not None
            and (old.layout.provisional or same_unit(old.layout, new.layout))
        ):
            rows = new.add([machine], convert(record, old.layout, new.layout, restart=True))
        else:
            record = new_records(new.layout, 1)
            record["life"] = digest(origin)
            rows = new.add([machine], record)
            if self.machines[machine].logs or self.machines[machine].meter.is_read:
                adopt(self.part(new, int(rows[0])))
                self.changed_logs.add(machine)
        new.touched[rows] = touched
        new.dirty.append(rows)

    def introduce(self, name: str) -> None:
        """Derive what is not stored, for a machine whose parts are in place."""
        machine, places = self.machines[name], self.places(name)
        machine.rules = self._shared_rules([parts for parts, _ in places])
        machine.note_waiting()
        self.choose_lead(name)
        for parts, row in places:
            parts.meter_rows[row] = machine.row
            if machine.logs or name in self.listed:
                told = self.attributes(name, parts.component.name).get(ACCELERATED, "")
                parts.records["accelerated"][row] = str(told).casefold() in ("true", "1.0")
            log = machine.logs.get(parts.component.name)
            if log and log.undo and log.undo.record:
                parts.undoable.add(row)
            if parts.component.model.attributes:
                parts.describe(row, self.attributes(name, parts.component.name))

    def _shared_rules(self, tables: list[Parts]) -> AgeRules:
        """The rules for a machine's one meter: of each setting, the first that any of its parts gives."""
        key = tuple(map(id, tables))
        if key not in self._rules:
            rules = [parts.tracker.rules for parts in tables]
            self._rules[key] = AgeRules(
                per_second=next((r.per_second for r in rules if r.per_second), 0.0),
                max_gap=next((r.max_gap for r in rules if r.max_gap < inf), inf),
                rollover=next((r.rollover for r in rules if r.rollover < inf), inf),
                always_runs=all(r.always_runs for r in rules),
            )
        return self._rules[key]

    def choose_lead(self, machine: str) -> bool:
        """Let the first part in service speak for the machine. Returns whether that is another than before."""
        places = self.places(machine)
        if all(parts.records["retired"][row] for parts, row in places):
            self._retired.add(machine)
        else:
            self._retired.discard(machine)
        lead = places[0][0]
        if len(places) > 1:
            in_service = (
                parts for parts, row in places if parts.serving and not parts.records["retired"][row]
            )
            lead = next(in_service, lead)
        changed = not lead.leads[lead.rows[machine]]
        for parts, row in places:
            parts.leads[row] = parts is lead
        return changed

    def forget_changes(self) -> None:
        """They are stored, or need not be."""
        self.changed_logs, self.new_layouts = set(), {}
        self.meters.dirty, self.meters.taken_since = [], set()
        for parts in self.tables:
            parts.dirty, parts.points = [], []

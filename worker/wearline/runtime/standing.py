"""How a machine's parts stand, for the answer to whoever recorded an event."""

from math import isnan

import msgspec

from wearline.core.fleet import Fleet


class Standing(msgspec.Struct):
    component: str
    age: float | None  # None once retired
    unit: str
    latest: tuple[str, float | None, float | None] | None  # the kind, time and meter of its latest event


def standing(fleet: Fleet, machine: str) -> list[Standing]:
    found = []
    for parts, row in fleet.places(machine):
        if parts.serving:
            age = None if parts.records["retired"][row] else float(parts.forecasts["age"][row])
            log = fleet.machines[machine].logs.get(parts.component.name)
            entry = log.latest if log else None
            latest = (entry.kind, _known(entry.time), _known(entry.meter)) if entry else None
            found.append(Standing(parts.component.name, age, parts.layout.unit, latest))
    return found


def _known(value: float) -> float | None:
    return None if isnan(value) else value

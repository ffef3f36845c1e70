"""Values that arrive apart, gathered into whole readings.

A sensor is judged against the operating conditions and the meter of its own moment. Scored as they came, values
would meet those of the round before, and the forecast would depend on the order of a gateway's topics.
"""

from collections.abc import Mapping
from math import nan

import msgspec

from wearline.core.events import Reading
from wearline.formats.items import MAX_SIGNALS
from wearline.formats.recent import Recent

METER = "meter"
MAX_WAITING = 250_000  # values; past this they are passed on as they come
_KEY = b"round\0"


class Fragment(msgspec.Struct, array_like=True, gc=False):
    """Some of a machine's values at one moment, with the meter among them."""

    machine: str
    time: float
    values: dict[str, float]
    steady: bool
    stamped: bool  # the time is that of receipt
    wait: float  # seconds


class Rounds:
    """A round ends when it has all of the machine's signals, when one of them comes again, or after a pause."""

    def __init__(self, memory: Mapping[bytes, bytes]) -> None:
        stored = [msgspec.msgpack.decode(v, type=Fragment) for k, v in memory.items() if k.startswith(_KEY)]
        self.open = {fragment.machine: fragment for fragment in stored}
        self._deadlines = {fragment.machine: fragment.wait for fragment in stored}
        self._stored, self._changed = set(self.open), set[str]()
        self._waiting = sum(len(fragment.values) for fragment in stored)
        self._signals = Recent[str, frozenset[str]]()  # by machine
        self._shared = Recent[frozenset[str], frozenset[str]](MAX_WAITING)  # most machines have the same

    def add(self, new: Fragment, clock: float) -> list[Reading]:
        machine, readings = new.machine, []
        if (old := self.open.get(machine)) and not _belong_together(old, new):
            readings, old = self.close(machine), None
        self._waiting += len(new.values)
        if old:
            old.values |= new.values
            old.time, old.steady = max(old.time, new.time), old.steady or new.steady
        current = self.open[machine] = old or new
        self._deadlines[machine] = clock + new.wait
        self._changed.add(machine)
        known = self._signals.get(machine)
        whole = known is not None and current.values.keys() >= known
        if whole or not new.wait or not current.values or new.time != new.time or self._waiting > MAX_WAITING:
            readings += self.close(machine)
        return readings

    def close(self, machine: str) -> list[Reading]:
        if not (fragment := self.open.pop(machine, None)):
            return []
        del self._deadlines[machine]
        self._changed.add(machine)
        self._waiting -= len(fragment.values)
        self._learn(fragment)
        meter = fragment.values.pop(METER, nan)
        return [Reading(machine, fragment.time, meter, fragment.values, fragment.steady)]

    def _learn(self, fragment: Fragment) -> None:
        known = self._signals.get(fragment.machine, frozenset())
        if fragment.values.keys() <= known or len(known) >= MAX_SIGNALS or fragment.time != fragment.time:
            return
        known = known.union(fragment.values)
        if known not in self._shared:
            self._shared.put(known, known, len(known))
            if len(self._shared) == 1:  # it was full, and the machines would keep its sets alive
                self._signals.clear()
        self._signals.put(fragment.machine, self._shared[known])

    def overdue(self, clock: float) -> list[str]:
        return [machine for machine, deadline in self._deadlines.items() if deadline <= clock]

    def changes(self) -> dict[bytes, bytes]:
        """Open rounds are stored with the batch, because their messages are about to be acknowledged."""
        changes = {}
        for machine in self._changed:
            if machine in self.open:
                changes[_KEY + machine.encode()] = msgspec.msgpack.encode(self.open[machine])
                self._stored.add(machine)
            elif machine in self._stored:
                changes[_KEY + machine.encode()] = b""
                self._stored.remove(machine)
        self._changed = set()
        return changes


def _belong_together(old: Fragment, new: Fragment) -> bool:
    near = abs(new.time - old.time) < new.wait or (new.stamped and new.time == new.time)
    room = len(old.values) + len(new.values) <= MAX_SIGNALS
    return near and room and old.stamped == new.stamped and old.values.keys().isdisjoint(new.values)

"""Values that arrive apart, gathered into whole readings.

A sensor is judged against the operating conditions and the meter of its own moment. Scored as they came, values
would meet those of the round before, and the forecast would depend on the order of a gateway's topics.
"""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from math import nan

import msgspec

from wearline.core.events import Reading
from wearline.formats.items import MAX_SIGNALS
from wearline.formats.recent import Recent

METER = "meter"
MAX_WAITING = 250_000  # values; past this they are passed on as they come
_MAX_OPEN = 1000  # rounds of one machine, which is the size of Telegraf's batches
_KEY = b"round\0"


class Fragment(msgspec.Struct, array_like=True, gc=False):
    """Some of a machine's values at one moment, with the meter among them."""

    machine: str
    time: float
    values: dict[str, float]
    steady: bool
    stamped: bool  # the time is that of receipt
    wait: float  # seconds


@dataclass(slots=True)
class _Round:
    fragment: Fragment
    deadline: float


class Rounds:
    """A round ends when it or a later one has all of the machine's signals, or after a pause.

    Values with times of their own may come a signal at a time, each for many moments, so a machine can have many
    open rounds. Any other round also ends when a value comes that does not belong to it.
    """

    def __init__(self, memory: Mapping[bytes, bytes]) -> None:
        self.open: dict[str, list[_Round]] = {}  # by machine, oldest first
        self._waiting = 0
        for fragment in (
            one for key, value in memory.items() if key.startswith(_KEY) for one in _load(value)
        ):
            self.open.setdefault(fragment.machine, []).append(_Round(fragment, fragment.wait))
            self._waiting += len(fragment.values)
        self._stored, self._changed = set(self.open), set[str]()
        self._signals = Recent[str, frozenset[str]]()  # by machine
        self._shared = Recent[frozenset[str], frozenset[str]](MAX_WAITING)  # most machines have the same

    def add(self, new: Fragment, clock: float) -> list[Reading]:
        machine, readings = new.machine, []
        rounds = self.open.get(machine, [])
        if _is_repeat(rounds, new):
            return []
        place = _best_round(rounds, new)
        if place is None and rounds and not (_can_wait(new) and _can_wait(rounds[0].fragment)):
            readings, rounds = self.close(machine), []
        if place is None:
            place = bisect_right(rounds, new.time, key=_time)
            rounds.insert(place, _Round(new, clock + new.wait))
        else:
            old = rounds[place].fragment
            old.values |= new.values
            old.time, old.steady = max(old.time, new.time), old.steady or new.steady
            rounds[place].deadline = clock + new.wait
        self.open[machine] = rounds
        self._waiting += len(new.values)
        self._changed.add(machine)
        known, values = self._signals.get(machine), rounds[place].fragment.values
        whole = known is not None and values.keys() >= known
        if whole or not new.wait or not values or new.time != new.time or self._waiting > MAX_WAITING:
            readings += self.close(machine, place + 1)
        elif len(rounds) > _MAX_OPEN:
            readings += self.close(machine, 1)
        return readings

    def close(self, machine: str, count: int | None = None) -> list[Reading]:
        """End so many of a machine's oldest rounds, by default all."""
        if not (rounds := self.open.get(machine)):
            return []
        readings = []
        for one in rounds[:count]:
            fragment = one.fragment
            self._waiting -= len(fragment.values)
            self._learn(fragment)
            meter = fragment.values.pop(METER, nan)
            readings.append(Reading(machine, fragment.time, meter, fragment.values, fragment.steady))
        del rounds[:count]
        if not rounds:
            del self.open[machine]
        self._changed.add(machine)
        return readings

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

    def any_overdue(self, clock: float) -> bool:
        return any(rounds[0].deadline <= clock for rounds in self.open.values())

    def close_overdue(self, clock: float) -> list[Reading]:
        readings = []
        for machine, rounds in list(self.open.items()):
            if count := next((n for n, one in enumerate(rounds) if one.deadline > clock), len(rounds)):
                readings += self.close(machine, count)
        return readings

    def changes(self) -> dict[bytes, bytes]:
        """Open rounds are stored with the batch, because their messages are about to be acknowledged."""
        changes = {}
        for machine in self._changed:
            if machine in self.open:
                fragments = [one.fragment for one in self.open[machine]]
                changes[_KEY + machine.encode()] = msgspec.msgpack.encode(fragments)
                self._stored.add(machine)
            elif machine in self._stored:
                changes[_KEY + machine.encode()] = b""
                self._stored.remove(machine)
        self._changed = set()
        return changes


def _load(stored: bytes) -> list[Fragment]:
    """Stores of format 1 hold a machine's one open round, not a list."""
    found = msgspec.msgpack.decode(stored)
    return msgspec.convert([found] if isinstance(found[0], str) else found, list[Fragment])


def _time(one: _Round) -> float:
    return one.fragment.time


def _can_wait(fragment: Fragment) -> bool:
    """A report of changes may never be whole, and a time of receipt tells nothing of a value's moment."""
    return not (fragment.steady or fragment.stamped or fragment.time != fragment.time)


def _is_repeat(rounds: list[_Round], new: Fragment) -> bool:
    """It would make a second, partial reading of the same moment."""
    place = bisect_right(rounds, new.time, key=_time) - 1
    if place < 0 or not new.values or _time(rounds[place]) != new.time:
        return False
    return new.values.items() <= rounds[place].fragment.values.items()


def _best_round(rounds: list[_Round], new: Fragment) -> int | None:
    """The place of the round that the fragment belongs to: the nearer of the two around its time."""
    after = bisect_right(rounds, new.time, key=_time)
    places = [after - 1] if after else []
    # Just under a second before the next round, it is rather a straggler of one that has ended.
    if after < len(rounds) and (not _can_wait(new) or _time(rounds[after]) - new.time <= new.wait / 2):
        places.append(after)
    places = [place for place in places if _belong_together(rounds[place].fragment, new)]
    return min(places, key=lambda place: abs(_time(rounds[place]) - new.time), default=None)


def _belong_together(old: Fragment, new: Fragment) -> bool:
    near = abs(new.time - old.time) < new.wait or (new.stamped and new.time == new.time)
    room = len(old.values) + len(new.values) <= MAX_SIGNALS
    return near and room and old.stamped == new.stamped and old.values.keys().isdisjoint(new.values)

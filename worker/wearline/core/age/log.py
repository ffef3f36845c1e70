"""A part's event log: its installations, replacements, failures and retirements, in the order that they happened.

A life is the stretch between two neighbouring entries.
"""

from dataclasses import dataclass, field
from math import isnan, nan

from wearline.core.events import Event

RECENT = 200  # the entries that a worker keeps, and that a repeat is looked for among


@dataclass(slots=True)
class Entry:
    """An event, and where it falls in the machine's usage."""

    kind: str
    time: float = nan
    meter: float = nan  # as the event gave it
    attributes: dict[str, float | str] = field(default_factory=dict)
    mode: str | None = None
    position: float = nan  # on the machine's meter
    usage: float = nan  # on the part's running time, which serves while the machine has no meter
    final: bool = False  # later readings can no longer move the position
    doubted: bool = False  # the position is a guess
    received_stamp: float = nan  # the meter's stamp and position when the event came
    received_position: float = nan
    life: int = 0  # the id of the life that it began
    same_job: bool = False  # it only tells again of the renewal before it

    @classmethod
    def of(cls, event: Event) -> "Entry":
        attributes = {name.casefold(): value for name, value in event.attributes.items()}
        return cls(event.kind, event.time, event.meter, attributes, event.mode)

    def is_at(self, time: float, meter: float) -> bool:
        """Whether a time names this entry or, if either lacks one, a meter does."""
        return meter == self.meter if isnan(time) or isnan(self.time) else time == self.time


@dataclass(slots=True)
class Undo:
    """What it takes to go back on the latest event."""

    first_usage: float = nan
    record: bytes = b""  # the part's record before it; dropped once the new life has outgrown its baseline


@dataclass(slots=True)
class Log:
    entries: list[Entry] = field(default_factory=list)
    retracted: list[Entry] = field(default_factory=list)  # so that their repeats stay undone
    inspections: list[Entry] = field(default_factory=list)  # likewise; they begin no life
    described: dict[str, float | str] = field(default_factory=dict)  # attributes told since, without an event
    described_at: float = nan
    undo: Undo | None = None

    @property
    def latest(self) -> Entry | None:
        return self.entries[-1] if self.entries else None

    @property
    def attributes(self) -> dict[str, float | str]:
        """Each as it was last told, under its lower-case name."""
        told = {name: value for entry in self.entries for name, value in entry.attributes.items()}
        return told | self.described

    def find(self, event: Event) -> Entry | None:
        """The entry that an event repeats."""
        known = (*self.entries[-RECENT:], *self.inspections, *self.retracted)
        return next((e for e in known if e.kind == event.kind and e.is_at(event.time, event.meter)), None)

    def dated_before(self, entry: Entry) -> Entry | None:
        """The last other entry that is no later by its time."""
        for other in reversed(self.entries[: self._index(entry)]):
            if other.time <= entry.time:
                return other
        return None

    def _index(self, entry: Entry) -> int:
        places = range(len(self.entries) - 1, -1, -1)
        return next((place for place in places if self.entries[place] is entry), len(self.entries))

    def append(self, entry: Entry) -> None:
        self.entries.append(entry)
        if not entry.time < self.described_at:
            self.described = {k: v for k, v in self.described.items() if k not in entry.attributes}

    def describe(self, entry: Entry) -> None:
        """Take in attributes that come without an event. Those that are out of date only fill in gaps."""
        if entry.time < self.described_at or (self.latest and entry.time < self.latest.time):
            known = self.attributes
            self.described |= {k: v for k, v in entry.attributes.items() if k not in known}
        else:
            self.described |= entry.attributes
            self.described_at = self.described_at if isnan(entry.time) else entry.time

    def retract(self) -> Entry:
        self.retracted = [*self.retracted, self.entries.pop()][-RECENT:]
        return self.retracted[-1]

    def rescale(self, factor: float) -> None:
        """The part's running time has another unit from now on."""
        for entry in (*self.entries, *self.retracted, *self.inspections):
            entry.usage *= factor

    def trim(self) -> None:
        """Forget the oldest entries, but not the attributes that they told."""
        while len(self.entries) > RECENT:
            oldest = self.entries.pop(0)
            self.entries[0].attributes = oldest.attributes | self.entries[0].attributes

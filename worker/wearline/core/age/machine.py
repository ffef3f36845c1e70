"""A machine: its one meter, and the event log of each of its parts."""

from copy import deepcopy
from dataclasses import dataclass, field
from math import inf

from wearline.core.age.log import RECENT, Entry, Log
from wearline.core.age.meter import AgeRules, Meter, Track
from wearline.core.age.meters import Meters
from wearline.core.age.placing import place

WHOLE = ""  # the log of what was told of the whole machine, which a part that is added later starts from


@dataclass(slots=True)
class Machine:
    meters: Meters  # the fleet's, which has its meter in `row`
    row: int
    track: Track = field(default_factory=Track)
    logs: dict[str, Log] = field(default_factory=dict)  # by component
    rules: AgeRules = field(default_factory=AgeRules)
    waiting: bool = False  # some entry's position is not final

    @property
    def meter(self) -> Meter:
        return self.meters.take(self.row, self.track)

    def note_waiting(self) -> None:
        """Call it after a change to the logs or the rules."""
        self.waiting = any(not entry.final for log in self.logs.values() for entry in log.entries[-RECENT:])
        self.meters.special[self.row] = self.waiting or self.rules.rollover < inf

    def log(self, component: str) -> Log:
        if component not in self.logs:
            self.logs[component] = deepcopy(self.logs.get(WHOLE, Log()))
        return self.logs[component]

    def attributes(self, component: str) -> dict[str, float | str]:
        log = self.logs.get(component) or self.logs.get(WHOLE)
        return log.attributes if log else {}

    def place_waiting(self) -> dict[str, Entry]:
        """Place again the entries that the meter had not passed. Returns each part's latest one."""
        for log in self.logs.values():
            for entry in log.entries:
                if not entry.final:
                    place(entry, log, self.meter, self.rules, waited=True)
        self.note_waiting()
        self.track.changed = True  # the logs are stored with the track
        return {component: log.entries[-1] for component, log in self.logs.items() if log.entries}

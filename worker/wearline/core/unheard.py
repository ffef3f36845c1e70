"""Machines whose messages arrive and cannot be used. They fall silent as any other, but the alert says why."""

from dataclasses import dataclass

_MOST = 10_000  # machines
_READINGS, _SECONDS = 3, 600.0  # after which a machine none of whose readings is used counts as silent
_STEADY = 60.0  # seconds by which a wrong clock's error may vary


@dataclass
class Unheard:
    reason: str  # why its readings are rejected; empty if they are only older than its last
    lag: float  # the seconds by which their times lie behind ours
    first: float
    last: float
    count: int = 1

    @property
    def has_lasted(self) -> bool:
        return self.count >= _READINGS and self.last - self.first >= _SECONDS


class UnheardMachines(dict[str, Unheard]):
    """By machine, since its last reading that was used. It is not stored, since the next messages tell it again."""

    def note(self, machine: str, reason: str, now: float, lag: float = 0.0) -> None:
        known = self.get(machine)
        # A replay catches up on the present, where a clock that is wrong keeps its distance.
        if known and abs(lag - known.lag) < _STEADY:
            known.reason, known.last, known.count = reason, now, known.count + 1
        elif known or len(self) < _MOST:
            self[machine] = Unheard(reason, lag, now, now)

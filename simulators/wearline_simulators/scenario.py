"""A fleet with its faults, on the calendar for files or on the wall clock for a broker."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from wearline.core.errors import WearlineError
from wearline.core.events import Batch
from wearline_simulators import faults
from wearline_simulators.publishing import Stamps
from wearline_simulators.pumps import SIGNALS, Pumps

FAULTS = (*faults.KINDS, "idle")
_IDLE = 0.15  # the share of time
_MOST_VALUES = 50_000_000  # in one step, which is held in memory


@dataclass(frozen=True)
class Scenario:
    machines: int = 20
    signals: int = len(SIGNALS)
    seed: int = 0
    faults: frozenset[str] = frozenset()
    fault_scale: float = 1.0

    def __post_init__(self) -> None:
        if self.machines * self.signals > _MOST_VALUES:
            raise WearlineError(f"--machines times --signals must be at most {_MOST_VALUES:,}")

    def history(self, steps: int) -> Iterator[Batch]:
        return self._spoilt(self._pumps(accelerated=False).steps(steps))

    def live(self, steps: int | None) -> Iterator[Batch]:
        """A step is stamped as it is taken."""
        pumps, stamps = self._pumps(accelerated=True), Stamps()
        return self._spoilt(pumps.step(stamps.next()) for _ in (range(steps) if steps else count()))

    def _pumps(self, accelerated: bool) -> Pumps:
        """New ones, with meters at 0: that is how a worker can tell them from those of an earlier run."""
        idle = _IDLE * ("idle" in self.faults)
        return Pumps(self.machines, self.seed, signals=self.signals, idle=idle, accelerated=accelerated)

    def _spoilt(self, steps: Iterator[Batch]) -> Iterator[Batch]:
        if not self.faults:
            return steps
        shape = (self.machines, self.signals)
        return map(faults.Faults(self.faults, shape, self.seed, self.fault_scale).apply, steps)


def parse_faults(lists: tuple[str, ...]) -> frozenset[str]:
    """Names with commas between, or `all`."""
    names = {name.strip().lower().replace("_", "-") for text in lists for name in text.split(",")} - {""}
    if unknown := sorted(names - {*FAULTS, "all"}):
        raise WearlineError(f"--faults: no fault is called {unknown[0]!r}; choose all, {', '.join(FAULTS)}")
    return frozenset(FAULTS if "all" in names else names)

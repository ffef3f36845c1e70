"""What a part's state tracks, and the rules that turn readings into it. A bundle's manifest carries one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Literal

SECONDS = {
    "seconds": 1.0,
    "minutes": 60.0,
    "hours": 3600.0,
    "days": 86400.0,
    "weeks": 604800.0,
    "months": 2629800.0,
    "years": 31557600.0,
}
_SHORT = {"s": "seconds", "sec": "seconds", "min": "minutes", "h": "hours", "hr": "hours", "d": "days"}
_SHORT |= {"hrs": "hours", "w": "weeks", "wk": "weeks", "y": "years", "yr": "years"}
_SHORT |= {"secs": "seconds", "mins": "minutes", "wks": "weeks", "mo": "months", "yrs": "years"}


def unit_seconds(unit: str) -> float | None:
    """The length of a unit of age, or None for one that only a meter can count (cycles, km)."""
    name = unit.strip().lower()
    return SECONDS.get(_SHORT.get(name, name.removesuffix("s") + "s"))


@dataclass(frozen=True)
class Signal:
    """One input and the checks that keep a faulty sensor out of the averages. None turns a check off.

    A `sensor` is averaged after the effect of the operating conditions is taken out. A `condition` is an
    operating condition. An `attribute` is a numeric attribute that may arrive live; its latest value counts.
    """

    name: str
    role: Literal["sensor", "condition", "attribute"] = "sensor"
    used: bool = True  # False: tracked for later models, but this one does not depend on it
    step: float = 1.0  # the usual age between two values in training
    low: float | None = None  # outside low..high a value is the sensor's fault, not the machine's
    high: float | None = None
    zero_is_dropout: bool = False
    repeats: float | None = None  # steps that one exact value may last before it counts as frozen
    jump: float | None = None  # sensors only: a larger change is a spike until it has lasted
    patience: float | None = None  # steps without a usable value before the sensor counts as faulty
    seen_low: float | None = None  # the range of training; a life that starts far outside it cannot be judged
    seen_high: float | None = None
    # The healthy value: an intercept, then a coefficient for each of the layout's terms. Empty means 0.
    reference: tuple[float, ...] = ()
    band: float | None = None  # sensors only: a larger lasting change from the part's own level is not normal
    slack: float = 0.0  # so much of its own level is ignored, since healthy parts differ by no more


@dataclass(frozen=True)
class Running:
    """The machine runs while this signal is above this value."""

    signal: str
    above: float = 0.0


@dataclass(frozen=True)
class Limit:
    """An engineer's alarm limits on a signal's raw value."""

    signal: str
    above: float | None = None
    below: float | None = None


@dataclass(frozen=True)
class Normal:
    """The ages over which the signals that have a band are judged. See `normal.watching`."""

    smoothing: float  # the time constant of their recent values
    settle: float  # a part's own levels are learnt over so much
    warm_up: float = 0.0  # values are left out for so long after a start


@dataclass(frozen=True)
class Layout:
    """All ages are in `unit`.

    State holds averages of *channels*: each sensor less its reference, then the terms. The terms are
    each condition less its own intercept, then their pairwise products in `products` order.
    """

    unit: str
    life: float  # a typical life, which sets the scale of everything below
    signals: tuple[Signal, ...] = ()
    baseline: float = 0.0  # the span of early life that the baseline averages
    scales: tuple[float, ...] = ()  # the exponential averages' time constants, fastest first
    running: Running | None = None
    rollover: float | None = None  # the value at which the meter wraps to 0
    max_gap: float | None = None  # without a meter, the most age that one silence adds
    limits: tuple[Limit, ...] = ()
    provisional: bool = False  # there is no model yet, so neither the unit nor the component is known
    normal: Normal | None = None

    def __hash__(self) -> int:
        """Quick, since a layout is a key wherever parts are placed, and may have a thousand signals."""
        return hash((self.unit, self.life, len(self.signals), self.scales))

    def named(self, role: str) -> tuple[str, ...]:
        return tuple(signal.name for signal in self.signals if signal.role == role)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self.signals)

    @cached_property
    def watched(self) -> tuple[str, ...]:
        """The signals that can raise `changed`."""
        return tuple(signal.name for signal in self.signals if signal.band is not None)

    @property
    def inputs(self) -> tuple[str, ...]:
        """Every signal that a reading is searched for."""
        running = (self.running.signal,) if self.running else ()
        return tuple(dict.fromkeys((*self.names, *running, *(limit.signal for limit in self.limits))))

    @property
    def products(self) -> list[tuple[int, int]]:
        return list(combinations_with_replacement(range(len(self.named("condition"))), 2))

    @cached_property
    def channels(self) -> list[tuple[str, ...]]:
        """Each channel as the names of the signals multiplied in it."""
        conditions = self.named("condition")
        singles: list[tuple[str, ...]] = [(name,) for name in self.named("sensor") + conditions]
        return singles + [(conditions[i], conditions[j]) for i, j in self.products]


# For a worker that has no model. It counts age in hours, and its `life` only sets how often the timer ages a part.
NO_MODEL = Layout("hours", life=10_000.0, provisional=True)

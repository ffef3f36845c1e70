"""Where alerts go: one destination a file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from wearline.core.alerts import Alert
from wearline.core.errors import WearlineError


class Refused(WearlineError):
    """The destination answered no, and the fault may lie with these alerts: others might go through."""


class Unavailable(WearlineError):
    """The destination takes nothing just now. It asks for a pause of `seconds`."""

    def __init__(self, problem: str, seconds: float = 0.0) -> None:
        super().__init__(problem)
        self.seconds = seconds


class Sink(ABC):
    """One thread calls its methods. Errors are logged, so they must hold no secret."""

    name: str  # names its outbox, so it must be the same after a restart
    address = ""  # a fingerprint of the destination; a new one is told of every open alert
    batch = 200  # the most alerts in one `send`

    @abstractmethod
    def send(self, alerts: Sequence[Alert]) -> None:
        """Return once the destination has them all, in order. Raising has them sent again later."""

    def remind(self, open_alerts: Callable[[], list[bytes]]) -> None:  # noqa: B027
        """Called every few seconds, for a destination that forgets. `open_alerts` gives them as JSON."""

    def close(self) -> None:  # noqa: B027
        """Called once, at the end."""

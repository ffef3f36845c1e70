"""Where alerts go: one destination a file."""

from collections.abc import Sequence
from typing import Protocol

from wearline.core.alerts import Alert


class Sink(Protocol):
    name: str  # names its outbox, so it must be the same after a restart

    def send(self, alerts: Sequence[Alert]) -> None:
        """Return once the destination has them all, in order. Raising has them sent again later."""

    def close(self) -> None: ...

"""What the Kafka source needs of the worker that it feeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from wearline.config.settings import Settings
from wearline.formats.decoded import Decoded
from wearline.stores.codec import Owns
from wearline.stores.contract import Store
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health


class Owner(Protocol):
    """Holds the machines of some shards, as `runtime.pipeline.Pipeline` does."""

    def own(self, shards: Sequence[str], owns: Owns) -> None: ...

    def release(self) -> None: ...

    def apply(self, decoded: Decoded) -> object: ...

    def tick(self, listening_since: float) -> float: ...

    def signals(self) -> tuple[str, ...]: ...

    def machine_count(self) -> int: ...


@dataclass(frozen=True)
class Intake:
    settings: Settings
    store: Store
    health: Health
    counts: Counts
    pipeline: Owner
    keep: Callable[[Decoded, float], None]  # returns once a batch is stored; it takes the time of receipt too

"""What decoding a batch of messages gives, whichever broker they came from."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from wearline.core.events import Event, Reading
from wearline.formats.items import Receipt

MAX_MESSAGE = 4 * 2**20
FUTURE = 300.0  # the seconds that a device's clock may be ahead of ours


class Rejected(NamedTuple):
    source: str  # the topic, or the machine
    reason: str
    payload: bytes = b""


@dataclass
class Decoded:
    items: list[Reading | Event] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    # What decoders must remember across restarts, stored with the batch. An empty value deletes its key.
    memory: dict[bytes, bytes] = field(default_factory=dict)
    # Messages to publish once the batch is stored, as (topic, payload).
    requests: list[tuple[str, bytes]] = field(default_factory=list)
    # The events among `items` whose sender waits for an answer, by the sender's token.
    asked: dict[str, Event] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)  # likewise, why such an event is not among them

    def take_asked(self, receipt: Receipt, latest: float) -> None:
        asked, receipt.asked = receipt.asked, []
        for token, event in asked:
            if event.time > latest:
                self.refused[token] = "its time is in the future by the worker's clock"
            else:
                self.asked[token] = event


class Present:
    """Tells what is from the future. A clock that is set back does not make the plant's readings so."""

    def __init__(self) -> None:
        self._lead = time.time() - time.monotonic()

    def latest(self) -> float:
        steady = time.monotonic()
        self._lead = max(self._lead, time.time() - steady)
        return steady + self._lead + FUTURE

"""What decoding a batch of messages gives, whichever broker they came from."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from wearline.core.events import Event, Reading
from wearline.core.words import duration
from wearline.formats.items import Item, Malformed, Receipt
from wearline.formats.rounds import Fragment

log = logging.getLogger(__name__)

MAX_MESSAGE = 4 * 2**20
FUTURE = 300.0  # the seconds that a device's clock may be ahead of ours

S = TypeVar("S")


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
    # Why readings were rejected, by their machine where that is known: it must not go unwatched in silence.
    turned_away: dict[str, str] = field(default_factory=dict)

    def take(
        self,
        source: S,
        payload: bytes,
        decode: Callable[[S, bytes], Sequence[Item | Fragment]],
        max_message: int,
        latest: float,
        name: Callable[[S], str] = str,
    ) -> Sequence[Reading | Event | Fragment]:
        """Decode one message, and return what can be used. The rest is rejected with its reason: this never raises.

        `latest` is the latest time that is not in the future, and `name` words the source for a rejection.
        """
        try:
            if len(payload) > max_message:
                raise Malformed(f"the message is larger than {max_message:,} bytes")
            items = decode(source, payload)
        except Malformed as error:
            items = [error]
        except Exception as error:  # a decoder's own fault must not stop the stream either
            log.exception("cannot decode a message from %r", name(source))
            items = [Malformed(f"cannot be decoded: {type(error).__name__}")]
        usable = []
        for item in items:
            if isinstance(item, Malformed):
                self.rejected.append(Rejected(name(source), str(item), item.item or payload))
                if item.machine is not None:
                    self.turned_away[item.machine] = str(item)
            elif item.time > latest:
                ahead = item.time - latest + FUTURE
                self.rejected.append(
                    Rejected(name(source), f"its time is {ahead:,.0f} seconds in the future", payload)
                )
                if not isinstance(item, Event):
                    self.turned_away[item.machine] = f"its clock is {duration(ahead)} ahead of the worker's"
            else:
                usable.append(item)
        return usable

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

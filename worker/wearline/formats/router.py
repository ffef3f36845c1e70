"""From a broker's messages to readings and events, and the messages that are neither."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wearline.core.events import Event, Reading
from wearline.formats import wearline
from wearline.formats.items import Item, Malformed, Receipt
from wearline.formats.settings import Topic
from wearline.formats.tags import Tag

MAX_MESSAGE = 4 * 2**20
FUTURE = 300.0  # the seconds that a device's clock may be ahead of ours

log = logging.getLogger(__name__)

Message = tuple[str, bytes, bool]  # the topic, the payload, and whether the broker had retained it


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


class Router:
    def __init__(
        self,
        topics: Sequence[Topic] = (),
        tags: Mapping[str, Tag] | None = None,
        memory: Mapping[bytes, bytes] | None = None,
        max_message: int = MAX_MESSAGE,
    ) -> None:
        self.filters = [topic.topic for topic in topics]  # what to subscribe to
        self._receipt, self._max_message = Receipt(), max_message

    def decode(self, messages: Sequence[Message]) -> Decoded:
        """Never raises: whatever cannot be used is rejected with its reason."""
        decoded, receipt = Decoded(), self._receipt
        receipt.begin()
        latest, keep = receipt.now + FUTURE, decoded.items.append
        for topic, payload, receipt.retained in messages:
            items: Sequence[Item]
            try:
                if len(payload) > self._max_message:
                    raise Malformed(f"the message is larger than {self._max_message:,} bytes")
                items = wearline.decode(payload, receipt)
            except Malformed as error:
                items = [error]
            except Exception as error:  # a decoder's own fault must not stop the stream either
                log.exception("cannot decode a message on %r", topic)
                items = [Malformed(f"cannot be decoded: {type(error).__name__}")]
            for item in items:
                if isinstance(item, Malformed):
                    decoded.rejected.append(Rejected(topic, str(item), payload))
                elif item.time > latest:
                    reason = f"its time is {item.time - receipt.now:,.0f} seconds in the future"
                    decoded.rejected.append(Rejected(topic, reason, payload))
                else:
                    keep(item)
        return decoded

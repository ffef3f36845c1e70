"""From a broker's messages to readings and events, and the messages that are neither."""

import time
from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import TYPE_CHECKING

from wearline.core.events import Event, Reading
from wearline.formats import wearline
from wearline.formats.decoded import MAX_MESSAGE, Decoded, Present
from wearline.formats.items import Item, Receipt
from wearline.formats.rounds import Fragment, Rounds
from wearline.formats.settings import INPUT, REPLIES, Topic
from wearline.formats.tags import Tag
from wearline.mqtt.batch_client import Message as Message
from wearline.mqtt.routes import Routes

if TYPE_CHECKING:
    from wearline.config.settings import Settings

_BEAT = 0.25  # seconds between looks at the values that wait for the rest of their reading
_FILTERS, _MAX_FILTERS = b"filters", 200
_PATIENCE = 600.0  # seconds for a Sparkplug node to be heard from after we have reconnected


class Router:
    def __init__(
        self,
        topics: Sequence[Topic] = (),
        tags: Mapping[str, Tag] | None = None,
        memory: Mapping[bytes, bytes] | None = None,
        max_message: int = MAX_MESSAGE,
        outputs: Sequence[str] = (),
        own: str = INPUT,
        silent_after: float | None = None,
    ) -> None:
        """Topics under `own` carry Wearline's payload. Those under `outputs` are ours, and are never read."""
        memory = memory or {}
        self._receipt, self._present, self._max_message = Receipt(), Present(), max_message
        self.routes = Routes(topics, tags or {}, memory, self._receipt, own, (*outputs, REPLIES), max_message)
        self.filters = self.routes.filters  # what to subscribe to
        # A broker's session keeps the subscriptions of earlier settings, which would bring a second copy.
        earlier = memory.get(_FILTERS, f"{INPUT}/#".encode()).decode().split("\0")
        self.dropped = [text for text in earlier if text not in self.filters][:_MAX_FILTERS]
        used = self.filters + self.dropped
        self._unsaved = {} if set(used) == set(earlier) else {_FILTERS: "\0".join(used).encode()}
        self._patience = silent_after or _PATIENCE
        self._rounds = Rounds(memory)
        self._clock, self._looked = 0.0, time.monotonic()
        self._overdue = False  # whether some values have waited long enough for the rest of their reading
        self._lost: list[str] = []

    @classmethod
    def of(
        cls, settings: "Settings", tags: Mapping[str, Tag] | None, memory: Mapping[bytes, bytes] | None = None
    ) -> "Router":
        mqtt = settings.mqtt
        return cls(
            mqtt.topics,
            tags,
            memory,
            settings.limits.message_bytes,
            (mqtt.alerts, mqtt.forecasts),
            mqtt.input,
            settings.silent_after,
        )

    def decode(self, messages: Sequence[Message], signals: tuple[str, ...] = ()) -> Decoded:
        """Never raises: whatever cannot be used is rejected with its reason. Knowing the `signals` saves time."""
        decoded, receipt = Decoded(), self._receipt
        receipt.signals = signals
        receipt.begin()
        self._release(decoded)
        plain, latest = self.routes.plain, self._present.latest()
        decode = self._decode_own if plain else self.routes.decode
        keep: Callable[..., None] = (
            decoded.items.append if plain else lambda item: self._gather(item, decoded)
        )
        for topic, payload, receipt.retained in messages:
            for item in decoded.take(topic, payload, decode, self._max_message, latest):
                keep(item)
        self._collect(decoded, latest)
        return decoded

    def _decode_own(self, topic: str, payload: bytes) -> Sequence[Item]:
        return wearline.decode(payload, self._receipt)

    def _gather(self, item: Reading | Event | Fragment, decoded: Decoded) -> None:
        if isinstance(item, Fragment):
            decoded.items += self._rounds.add(item, self._clock)
            return
        if isinstance(item, Reading) or item.kind != "described":  # values that came first go first
            decoded.items += self._rounds.close(item.machine)
        decoded.items.append(item)

    def _release(self, decoded: Decoded) -> None:
        if self._overdue:
            decoded.items += self._rounds.close_overdue(self._clock)
        decoded.items += [Event(machine, "offline") for machine in self._lost]
        self._overdue, self._lost = False, []

    def _collect(self, decoded: Decoded, latest: float) -> None:
        decoded.take_asked(self._receipt, latest)
        decoded.memory, self._unsaved = self._unsaved | self._rounds.changes(), {}
        if sparkplug := self.routes.sparkplug:
            decoded.memory |= sparkplug.births.changes()
            decoded.requests, sparkplug.requests = sparkplug.requests, []

    def flush(self) -> Decoded:
        """The values that still wait for the rest of their reading."""
        readings = self._rounds.close_overdue(inf)
        decoded = self.decode([])
        decoded.items[:0] = readings
        return decoded

    def remember(self, key: bytes, value: bytes) -> None:
        """Have this stored in the decoders' memory with the next batch."""
        self._unsaved[key] = value

    def reconnected(self) -> None:
        """Messages may have been missed."""
        if sparkplug := self.routes.sparkplug:
            sparkplug.reconnected(time.time(), self._patience)

    def warnings(self) -> list[tuple[str, str]]:
        """Trouble since the last call that is no one message's, as subjects and texts."""
        if not (sparkplug := self.routes.sparkplug):
            return []
        texts, sparkplug.warnings = sparkplug.warnings, []
        return [("sparkplug", text) for text in texts]

    def ticking(
        self, handle: Callable[[list[Message], float], None], tick: Callable[[float], float]
    ) -> Callable[[float], float]:
        """A source's timer that also hands over an empty batch whenever `decode` has something overdue."""

        def timer(listening_since: float) -> float:
            if self._look(listening_since < inf):
                handle([], time.monotonic())
            wait = tick(listening_since)
            return min(wait, _BEAT) if self._rounds.open else wait

        return timer

    def _look(self, listening: bool) -> bool:
        if (now := time.monotonic()) - self._looked < _BEAT:
            return False
        # One beat, however long it took: while we were not reading, the rest of a round could not reach us.
        self._clock, self._looked = self._clock + _BEAT, now
        self._overdue = self._rounds.any_overdue(self._clock)
        if (sparkplug := self.routes.sparkplug) and listening:
            self._lost += sparkplug.overdue(time.time())
        return bool(self._overdue or self._lost or self._unsaved or (sparkplug and sparkplug.requests))

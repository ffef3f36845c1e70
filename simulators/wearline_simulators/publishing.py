"""Sending batches to a broker at a set pace."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import floor

from wearline.config.settings import Settings
from wearline.core.events import Batch, Event, Reading
from wearline.formats.wearline import encode
from wearline.mqtt.publisher import Publisher
from wearline.mqtt.topics import topic_level
from wearline_simulators.batches import items

FLEET_TOPIC = "wearline/in/simulator"  # for messages about many machines
_SLICES = 50  # a second's readings go out in so many bursts

Message = tuple[str, bytes]  # a topic, or for Kafka a key, and a payload
Encode = Callable[[Sequence[Reading | Event]], list[Message]]
Send = Callable[[list[Message]], None]


@contextmanager
def connect(settings: Settings) -> Iterator[Send]:
    """To Kafka if it is set, else to MQTT. Leaving waits until the broker has confirmed every message."""
    if settings.kafka.brokers:
        from wearline.kafka.producer import Producer

        with Producer(settings.kafka) as producer:
            yield producer.send
        return
    with Publisher(settings.mqtt) as publisher:

        def send(messages: list[Message]) -> None:
            for topic, payload in messages:
                publisher.publish(topic, payload)

        yield send


class Stamps:
    """The time of each live step. Simulated hours go on the meter, so that no time is ever in the future."""

    def __init__(self) -> None:
        self._last = 0.0

    def next(self) -> float:
        """Whole milliseconds, which every payload can carry, with room for an event between two steps."""
        time.sleep(min(max(self._last + 0.005 - time.time(), 0), 0.005))
        self._last = round(max(floor(time.time() * 1000) / 1000, self._last + 0.004), 3)
        return self._last


class Packer:
    """Wearline's own payload, with `size` items to a message. A Kafka message must be about one machine."""

    def __init__(self, size: int, kafka: bool) -> None:
        self._size, self._kafka = size, kafka
        self._waiting: dict[str, list[Reading | Event]] = defaultdict(list)

    def __call__(self, given: Sequence[Reading | Event]) -> list[Message]:
        messages = []
        for item in given:
            place = self._place(item.machine)
            self._waiting[place].append(item)
            if len(self._waiting[place]) == self._size:
                messages.append((place, encode(self._waiting.pop(place))))
        return messages

    def _place(self, machine: str) -> str:
        if self._kafka:
            return machine
        return FLEET_TOPIC if self._size > 1 else f"wearline/in/{topic_level(machine)}"

    def rest(self) -> list[Message]:
        waiting, self._waiting = self._waiting, defaultdict(list)
        return [(place, encode(held)) for place, held in waiting.items()]


def play(
    batches: Iterable[Batch],
    encoder: Encode,
    send: Send,
    rate: float,
    stopped: Callable[[], bool] = lambda: False,
) -> Counter[str]:
    """Publish `rate` readings a second, or flat out at 0. Counts the readings, and the events by kind."""
    counts: Counter[str] = Counter()
    due = time.monotonic()
    burst = int(min(max(rate / _SLICES, 1), 1000)) if rate else 1000
    for part in (part for batch in batches for part in batch.split(burst)):
        while (wait := due - time.monotonic()) > 0 and not stopped():
            time.sleep(min(wait, 0.1))
        if stopped():
            break
        send(encoder(items(part)))
        counts["readings"] += len(part)
        counts.update(event.kind for _, event in part.events)
        if rate:  # after a stall it catches up by a second at most, or the burst might overflow the broker
            due = max(due + max(len(part), 1) / rate, time.monotonic() - 1)
    if isinstance(encoder, Packer):
        send(encoder.rest())
    return counts

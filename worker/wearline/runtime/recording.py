"""Sending one lifecycle event through the broker, and hearing what became of it."""

import secrets
import threading
import time
from contextlib import ExitStack, suppress
from math import inf

import msgspec

from wearline.config.settings import KafkaSettings, MqttSettings
from wearline.core.errors import WearlineError
from wearline.core.events import Event
from wearline.formats.settings import REPLIES
from wearline.formats.wearline import encode
from wearline.mqtt.connection import Publisher, topic_level
from wearline.mqtt.router import Message
from wearline.mqtt.source import MqttSource
from wearline.runtime.replies import Reply
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health

_OTHERS = 1.0  # seconds to wait after a refusal: another worker on the broker may serve the machine


class Deaf(WearlineError):
    """Kafka has stored the event, but its answers cannot be read."""


def send_to_kafka(settings: KafkaSettings, event: Event, wait: float) -> Reply | None:
    """None if no worker answers in time."""
    from wearline.kafka.cluster import Unavailable
    from wearline.kafka.producer import Producer
    from wearline.kafka.tail import Tail

    token, tail = secrets.token_hex(12), None
    with Producer(settings) as producer, ExitStack() as stack:
        try:
            tail = stack.enter_context(Tail(settings, settings.replies)) if wait else None
        except Unavailable as error:
            producer.publish([event], {token: event})
            raise Deaf(str(error)) from error
        producer.publish([event], {token: event})
        try:
            body = tail.wait_for(token, wait) if tail else None
        except Unavailable as error:
            raise Deaf(str(error)) from error
    return msgspec.json.decode(body, type=Reply) if body else None


def _connect(stack: ExitStack, settings: MqttSettings) -> Publisher:
    """In version 5 where it can: under 3.1.1, a broker confirms even a message that its rules discard."""
    if settings.protocol == "auto":
        with suppress(WearlineError):
            return stack.enter_context(Publisher(settings, version_5=True))
    return stack.enter_context(Publisher(settings, settings.protocol == "5"))


def send_to_mqtt(settings: MqttSettings, event: Event, wait: float) -> Reply | None:
    """None if no worker answers in time. A broker confirms a message even if it passes it to nobody."""
    token = secrets.token_hex(12)
    topic = f"{settings.input}/{topic_level(event.machine)}"
    with ExitStack() as stack:
        publisher = _connect(stack, settings)

        def send() -> None:
            publisher.publish(topic, encode([event], {token: event}))
            publisher.flush()
            if publisher.denial:
                raise WearlineError(
                    f"NOT sent: the broker does not let us publish under {settings.input}/: {publisher.denial}"
                )

        if not wait:
            send()
            return None
        health, done = Health(), threading.Event()
        replies: list[Reply] = []
        deadline, sent = time.monotonic() + wait, False

        def hear(messages: list[Message], received: float) -> None:
            nonlocal deadline
            for _, body, _ in messages:
                with suppress(msgspec.DecodeError):
                    replies.append(msgspec.json.decode(body, type=Reply))
                    deadline = time.monotonic() + _OTHERS if replies[-1].outcome == "refused" else -inf

        def tick(listening_since: float) -> float:
            nonlocal deadline, sent
            if not sent and ("source" not in health.problems or time.monotonic() > deadline):
                send()  # only now, or the answer could pass us by
                deadline, sent = time.monotonic() + wait, True
            if time.monotonic() > deadline:
                done.set()
            return 0.05

        spoken = msgspec.structs.replace(settings, protocol=publisher.protocol)
        MqttSource(spoken, "", [f"{REPLIES}/{token}"], health, Counts()).run(hear, tick, done)
    return min(replies, key=lambda reply: reply.outcome == "refused", default=None)

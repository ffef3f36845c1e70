"""Sending one lifecycle event through the broker, and hearing what became of it."""

import json
import secrets
import threading
import time
from contextlib import suppress
from math import inf

import msgspec

from wearline.broker import Publisher, topic_level
from wearline.config import KafkaSettings, MqttSettings
from wearline.core.events import Event
from wearline.formats.router import Message
from wearline.formats.settings import REPLIES
from wearline.formats.wearline import encode
from wearline.replies import Reply
from wearline.sources.mqtt import MqttSource
from wearline.vitals import Counts, Health

_OTHERS = 1.0  # seconds to wait after a refusal: another worker on the broker may serve the machine


def send_to_kafka(settings: KafkaSettings, event: Event) -> None:
    from wearline.kafka.producer import Producer

    with Producer(settings) as producer:
        producer.publish([event])


def send_to_mqtt(settings: MqttSettings, event: Event, wait: float) -> Reply | None:
    """None if no worker answers in time. A broker confirms a message even if it passes it to nobody."""
    token = secrets.token_hex(12)
    topic = f"{settings.input}/{topic_level(event.machine)}"
    payload = json.dumps(json.loads(encode([event])) | {"reply": token}).encode()
    with Publisher(settings) as publisher:
        if not wait:
            publisher.publish(topic, payload)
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
                publisher.publish(topic, payload)  # only now, or the answer could pass us by
                publisher.flush()
                deadline, sent = time.monotonic() + wait, True
            if time.monotonic() > deadline:
                done.set()
            return 0.05

        MqttSource(settings, "", [f"{REPLIES}/{token}"], health, Counts()).run(hear, tick, done)
    return min(replies, key=lambda reply: reply.outcome == "refused", default=None)

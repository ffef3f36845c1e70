"""Sending one lifecycle event through the broker, and hearing what became of it."""

import secrets
import time
from contextlib import ExitStack, closing, suppress

import msgspec

from wearline.config.brokers import KafkaSettings, MqttSettings
from wearline.core.errors import WearlineError
from wearline.core.events import Event
from wearline.formats.wearline import encode
from wearline.mqtt.broker import Broker
from wearline.mqtt.link import ANSWER, Link
from wearline.mqtt.topics import reply_prefixes, topic_level
from wearline.runtime.replies import Reply

_CONFIRM = 60.0  # seconds for an MQTT broker to take the event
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


def send_to_mqtt(settings: MqttSettings, event: Event, wait: float) -> Reply | None:
    """None if no worker answers in time. A broker confirms a message even if it passes it to nobody."""
    token, broker = secrets.token_hex(12), Broker(settings)
    reply_topics = [prefix + token for prefix in reply_prefixes(settings)] if wait else []
    with closing(_listening(broker, reply_topics)) as link:  # first, or the answer could pass us by
        sent = link.publish(f"{settings.input}/{topic_level(event.machine)}", encode([event], {token: event}))
        if not link.wait(lambda: sent.answered, _CONFIRM) and link.alive:
            raise WearlineError(f"NOT confirmed: the broker has not answered in {_CONFIRM:g} seconds")
        if sent.refusal or not sent.answered:
            cause = sent.refusal or link.farewell or "it hung up"
            raise WearlineError(
                f"NOT sent: the broker does not let us publish under {settings.input}/: {cause}"
            )
        return _hear(link, wait)


def _listening(broker: Broker, topics: list[str]) -> Link:
    """A connection that is subscribed to those of the topics that the broker allows."""
    link = broker.connect("record")
    for topic in topics:
        if not _subscribed(link, topic):
            link.close()  # some brokers hang up only after they have answered
            return _listening(broker, [other for other in topics if other != topic])
    return link


def _subscribed(link: Link, topic: str) -> bool:
    request = link.subscribe(topic, 1)
    return link.wait(lambda: request.answered, ANSWER) and not request.refusal


def _hear(link: Link, wait: float) -> Reply | None:
    client, reply, deadline = link.client, None, time.monotonic() + wait
    while link.wait(lambda: bool(client.inbox), deadline - time.monotonic()):
        for _, body, _ in client.inbox:
            with suppress(msgspec.DecodeError):
                reply = msgspec.json.decode(body, type=Reply)
                if reply.outcome != "refused":
                    return reply
                deadline = time.monotonic() + _OTHERS
        client.acknowledge()
    return reply

"""A worker or a bridge on MQTT: its input, and what it publishes."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial

from wearline.delivery.sink import Sink
from wearline.formats.decoded import Decoded
from wearline.formats.tags import Tag
from wearline.mqtt.broker import Broker
from wearline.mqtt.losses import Losses, watch_drops
from wearline.mqtt.router import Message, Router
from wearline.mqtt.sink import MqttForecasts, MqttSink, commands_postbox, replies_postbox
from wearline.mqtt.source import MqttSource
from wearline.runtime.assembly import Assembly
from wearline.runtime.replies import Replies, apply_and_reply
from wearline.stores.contract import ALL, MEMORY

log = logging.getLogger(__name__)

Keep = Callable[[Decoded, float], Replies]  # returns once a batch is stored; it takes the time of receipt too


def broker_of(worker: Assembly) -> Broker:
    """The client id comes from the store, so that a session and the state that it has fed go together."""
    settings, default_id = worker.settings, f"wearline-{worker.store.identity}"
    return Broker(settings.mqtt, default_id, has_input=True, max_message=settings.limits.message_bytes)


def on_mqtt(
    worker: Assembly,
    stack: ExitStack,
    tags: Mapping[str, Tag] | None,
    between_batches: Callable[[], None] = lambda: None,
) -> tuple[Sink | None, Callable[[], None]]:
    """The broker's sink, and the loop that reads from it."""
    settings, broker = worker.settings, broker_of(worker)
    if settings.publish_forecasts and settings.mqtt.forecasts:
        worker.pipeline.on_commit(stack.enter_context(closing(MqttForecasts(broker, worker.health))))
    sink = MqttSink(broker) if settings.mqtt.alerts else None
    keep = partial(apply_and_reply, worker.pipeline)
    return sink, lambda: listen_to_mqtt(worker, broker, tags, keep, between_batches)


def listen_to_mqtt(
    worker: Assembly,
    broker: Broker,
    tags: Mapping[str, Tag] | None,
    keep: Keep,
    between_batches: Callable[[], None] = lambda: None,
) -> None:
    """Decode each batch of messages and hand it to `keep`. It is acknowledged once that returns."""
    store, pipeline, health = worker.store, worker.pipeline, worker.health
    pipeline.own([ALL], alone=True)
    if pipeline.catalog():
        log.info("%d machines loaded from %s", pipeline.machine_count(), store.name)
    memory = {key: value for chunk in store.scan(MEMORY) for key, value in chunk}
    router = Router.of(worker.settings, tags, memory)
    losses = Losses(health, worker.counts, memory, router.remember)
    source = MqttSource(broker, router.filters, health, losses, router.dropped, router.reconnected)

    def handle(messages: list[Message], received: float) -> None:
        with worker.counts.stage("decode"):
            decoded = router.decode(messages, pipeline.signals())
        for reply in keep(decoded, received):
            replies.post(reply)
        if decoded.requests:
            commands.post(decoded.requests)
        for subject, text in router.warnings():
            health.warn(subject, text)

    def tick(listening_since: float) -> float:
        between_batches()
        return pipeline.tick(listening_since)

    with ExitStack() as stack:
        replies = stack.enter_context(closing(replies_postbox(broker, health)))
        commands = stack.enter_context(closing(commands_postbox(broker, health)))
        done = threading.Event()
        stack.callback(done.set)
        threading.Thread(target=watch_drops, args=[broker, losses, done], name="drops", daemon=True).start()
        source.run(handle, router.ticking(handle, tick), health.stop)

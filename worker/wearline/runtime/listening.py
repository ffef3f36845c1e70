"""A worker or a bridge on MQTT: its input, and what it publishes."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial

from wearline.delivery.sink import Sink
from wearline.formats.decoded import Decoded
from wearline.formats.settings import REPLIES
from wearline.formats.tags import Tag
from wearline.mqtt.router import Message, Router
from wearline.mqtt.sink import MqttForecasts, MqttSink
from wearline.mqtt.source import MqttSource
from wearline.runtime.assembly import Assembly
from wearline.runtime.replies import Replies, apply_and_reply
from wearline.stores.contract import ALL, MEMORY

log = logging.getLogger(__name__)


def on_mqtt(
    worker: Assembly, stack: ExitStack, tags: Mapping[str, Tag] | None
) -> tuple[Sink | None, Callable[[], None]]:
    settings = worker.settings
    if settings.publish_forecasts and settings.mqtt.forecasts:
        worker.pipeline.on_commit(stack.enter_context(closing(MqttForecasts(settings.mqtt))))
    sink = MqttSink(settings.mqtt) if settings.mqtt.alerts else None
    return sink, lambda: listen_to_mqtt(worker, tags, partial(apply_and_reply, worker.pipeline))


def listen_to_mqtt(
    worker: Assembly, tags: Mapping[str, Tag] | None, keep: Callable[[Decoded, float], Replies]
) -> None:
    """Decode each batch of messages and hand it to `keep`. It is acknowledged once that returns."""
    settings, store, pipeline = worker.settings, worker.store, worker.pipeline
    pipeline.own([ALL], alone=True)
    if pipeline.catalog():
        log.info("%d machines loaded from %s", pipeline.machine_count(), store.name)
    memory = {key: value for chunk in store.scan(MEMORY) for key, value in chunk}
    router = Router.of(settings, tags, memory)
    client_id = settings.mqtt.client_id or f"wearline-{store.identity}"
    source = MqttSource(
        settings.mqtt, client_id, router.filters, worker.health, worker.counts, pipeline.machine_count() > 0
    )

    def handle(messages: list[Message], received: float) -> None:
        with worker.counts.stage("decode"):
            decoded = router.decode(messages, pipeline.signals())
        for token, reply in keep(decoded, received):
            source.publish(f"{REPLIES}/{token}", reply)
        for topic, payload in decoded.requests:
            source.publish(topic, payload)

    source.dropped = router.dropped
    source.run(handle, router.ticking(handle, pipeline.tick), worker.health.stop)

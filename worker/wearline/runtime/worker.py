"""The worker, put together: store, pipeline, sinks, web server and a source."""

import gc
import logging
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

from wearline.config.settings import Settings
from wearline.core.errors import WearlineError
from wearline.core.events import Attributes
from wearline.delivery.courier import Delivery
from wearline.delivery.log import LogSink
from wearline.delivery.receivers import receivers
from wearline.delivery.sink import Sink
from wearline.formats.decoded import Decoded
from wearline.formats.settings import REPLIES
from wearline.formats.tags import Tag
from wearline.models.catalog import load_catalog
from wearline.models.reloading import Reloader
from wearline.mqtt.router import Message, Router
from wearline.mqtt.sink import MqttForecasts, MqttSink
from wearline.mqtt.source import MqttSource
from wearline.runtime.assembly import Assembly, assemble
from wearline.runtime.replies import Replies, apply_and_reply
from wearline.stores import open_store
from wearline.stores.contract import ALL, MEMORY
from wearline.vitals.health import Stopping
from wearline.web.server import serve

log = logging.getLogger(__name__)


def run_worker(
    settings: Settings,
    attributes: Mapping[str, Attributes] | None = None,
    tags: Mapping[str, Tag] | None = None,
    started: Callable[[Assembly], object] = lambda worker: None,
) -> None:
    """Until SIGTERM or SIGINT. Call it on the main thread. `started` is called before any input is read."""
    if not (settings.mqtt.url or settings.kafka.brokers):
        raise WearlineError("no source: pass --mqtt mqtt://HOST:PORT or --kafka HOST:PORT")
    if settings.mqtt.url and settings.kafka.brokers:
        raise WearlineError(
            "a worker has one source: pass either --mqtt or --kafka. `wearline bridge` carries MQTT into Kafka"
        )
    catalog = load_catalog(settings)
    with ExitStack() as stack:
        store = stack.enter_context(closing(open_store(settings)))
        worker = assemble(settings, store, catalog, attributes)
        reloader = Reloader(settings, worker.pipeline.swap, worker.counts)
        worker.pipeline.on_tick(reloader)
        stack.enter_context(signals(worker.health.stop, reloader.request))
        stack.enter_context(serve(worker.view))
        sink, consume = _on_kafka(worker, stack) if settings.kafka.brokers else _on_mqtt(worker, stack, tags)
        sinks = [LogSink(), *receivers(settings, store), *([sink] if sink else [])]
        worker.pipeline.on_commit(
            stack.enter_context(Delivery(worker.outbox, sinks, worker.counts)).on_commit
        )
        started(worker)
        gc.freeze()  # what is loaded by now lives for ever, and need not be searched for cycles again
        with suppress(Stopping):
            consume()
    log.info("stopped")


def _on_kafka(worker: Assembly, stack: ExitStack) -> tuple[Sink, Callable[[], None]]:
    """The broker's sink, and the loop that reads from it."""
    from wearline.kafka.intake import Intake
    from wearline.kafka.sink import KafkaForecasts, KafkaRejected, KafkaReplies, KafkaSink
    from wearline.kafka.source import KafkaSource  # only here, as Faust is large

    settings, kafka, counts, pipeline = worker.settings, worker.settings.kafka, worker.counts, worker.pipeline
    if settings.publish_forecasts:
        pipeline.on_commit(stack.enter_context(closing(KafkaForecasts(kafka, counts))))
    if kafka.rejected:
        pipeline.on_commit(stack.enter_context(closing(KafkaRejected(kafka, kafka.rejected, counts))))
    replies = stack.enter_context(closing(KafkaReplies(kafka, counts)))

    def keep(decoded: Decoded, received: float) -> None:
        replies.add(apply_and_reply(pipeline, decoded, received))

    intake = Intake(settings, worker.store, worker.health, counts, pipeline, keep)
    return KafkaSink(kafka), KafkaSource(intake).run


def _on_mqtt(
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


@contextmanager
def signals(stop: threading.Event, reload: Callable[[], None] = lambda: None) -> Iterator[None]:
    handlers = dict.fromkeys((signal.SIGTERM, signal.SIGINT), stop.set)
    if hasattr(signal, "SIGHUP"):
        handlers[signal.SIGHUP] = reload
    # Another thread acts, because the interrupted one may hold the event's lock.
    before = {
        number: signal.signal(
            number, lambda n, frame: threading.Thread(target=handlers[signal.Signals(n)]).start()
        )
        for number in handlers
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

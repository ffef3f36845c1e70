"""The worker, put together: store, service, sinks, web server and a source."""

import gc
import logging
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress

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
from wearline.runtime.pipeline import Service, Stopping
from wearline.runtime.replies import keep_and_reply
from wearline.stores import open_store
from wearline.stores.contract import ALL, MEMORY
from wearline.web.server import serve

log = logging.getLogger(__name__)


def run_worker(
    settings: Settings,
    attributes: Mapping[str, Attributes] | None = None,
    tags: Mapping[str, Tag] | None = None,
    started: Callable[[Service], object] = lambda service: None,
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
        service = Service(settings, store, catalog, attributes)
        reloader = Reloader(service)
        service.chores.append(reloader)
        stack.enter_context(signals(service.stop, reloader))
        stack.enter_context(serve(service))
        sinks = [LogSink(), *receivers(settings, store)]
        sink, consume = (
            _on_kafka(service, stack) if settings.kafka.brokers else _on_mqtt(service, stack, tags)
        )
        stack.enter_context(Delivery(service, [*sinks, sink] if sink else sinks))
        started(service)
        gc.freeze()  # what is loaded by now lives for ever, and need not be searched for cycles again
        with suppress(Stopping):
            consume()
    log.info("stopped")


def _on_kafka(service: Service, stack: ExitStack) -> tuple[Sink, Callable[[], None]]:
    """The broker's sink, and the loop that reads from it."""
    from wearline.kafka.sink import KafkaForecasts, KafkaRejected, KafkaReplies, KafkaSink
    from wearline.kafka.source import KafkaSource  # only here, as Faust is large

    kafka, counts = service.settings.kafka, service.counts
    if service.settings.publish_forecasts:
        service.listeners.append(stack.enter_context(closing(KafkaForecasts(kafka, counts))))
    if kafka.rejected:
        service.listeners.append(stack.enter_context(closing(KafkaRejected(kafka, kafka.rejected, counts))))
    replies = stack.enter_context(closing(KafkaReplies(kafka, counts)))

    def keep(decoded: Decoded, received: float) -> None:
        replies.add(keep_and_reply(service, service.apply, decoded, received))

    return KafkaSink(kafka), KafkaSource(service, keep).run


def _on_mqtt(
    service: Service, stack: ExitStack, tags: Mapping[str, Tag] | None
) -> tuple[Sink | None, Callable[[], None]]:
    settings = service.settings
    if settings.publish_forecasts and settings.mqtt.forecasts:
        service.listeners.append(stack.enter_context(closing(MqttForecasts(settings.mqtt))))
    sink = MqttSink(settings.mqtt) if settings.mqtt.alerts else None
    return sink, lambda: listen_to_mqtt(service, tags, service.apply)


def listen_to_mqtt(
    service: Service, tags: Mapping[str, Tag] | None, keep: Callable[[Decoded, float], None]
) -> None:
    """Each batch is acknowledged once `keep` returns."""
    settings, store = service.settings, service.store
    service.own([ALL], alone=True)
    if service.catalog:
        log.info("%d machines loaded from %s", len(service.fleet.machines), store.name)
    memory = {key: value for chunk in store.scan(MEMORY) for key, value in chunk}
    router = Router.of(settings, tags, memory)
    client_id = settings.mqtt.client_id or f"wearline-{store.identity}"
    source = MqttSource(
        settings.mqtt, client_id, router.filters, service.health, service.counts, bool(service.fleet.machines)
    )

    def handle(messages: list[Message], received: float) -> None:
        with service.counts.stage("decode"):
            decoded = router.decode(messages, service.fleet.signals)
        for token, reply in keep_and_reply(service, keep, decoded, received):
            source.publish(f"{REPLIES}/{token}", reply)
        for topic, payload in decoded.requests:
            source.publish(topic, payload)

    source.dropped = router.dropped
    source.run(handle, router.ticking(handle, service.tick), service.stop)


@contextmanager
def signals(stop: threading.Event, reloader: Reloader) -> Iterator[None]:
    handlers = dict.fromkeys((signal.SIGTERM, signal.SIGINT), stop.set)
    if hasattr(signal, "SIGHUP"):
        handlers[signal.SIGHUP] = reloader.request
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

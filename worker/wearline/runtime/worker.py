"""The worker, put together: store, pipeline, sinks, web server and a source."""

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
from wearline.formats.tags import Tag
from wearline.models.catalog import load_catalog
from wearline.models.reloading import Reloader
from wearline.runtime.actions import Actions
from wearline.runtime.assembly import Assembly, assemble
from wearline.runtime.listening import on_mqtt
from wearline.runtime.replies import apply_and_reply
from wearline.stores import open_store
from wearline.vitals.health import Stopping
from wearline.web.server import serve

log = logging.getLogger(__name__)

_YOUNG_OBJECTS = 50_000  # between searches for cycles. A batch's are fewer, and go when it is stored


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
    catalog = load_catalog(settings, optional=True)
    with ExitStack() as stack:
        store = stack.enter_context(closing(open_store(settings)))
        worker = assemble(settings, store, catalog, attributes)
        reloader = Reloader(settings, worker.pipeline.swap, worker.counts)
        worker.pipeline.on_tick(reloader)
        stack.enter_context(signals(worker.health.stop, reloader.request))
        actions = Actions(settings, worker.pipeline)
        worker.health.port = stack.enter_context(serve(worker.view, actions.submit))
        sink, consume = (
            _on_kafka(worker, stack)
            if settings.kafka.brokers
            else on_mqtt(worker, stack, tags, actions.apply_waiting)
        )
        sinks = [LogSink(), *receivers(settings, store), *([sink] if sink else [])]
        worker.pipeline.on_commit(
            stack.enter_context(Delivery(worker.outbox, sinks, worker.counts)).on_commit
        )
        started(worker)
        gc.freeze()  # what is loaded by now lives for ever, and need not be searched for cycles again
        gc.set_threshold(_YOUNG_OBJECTS)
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

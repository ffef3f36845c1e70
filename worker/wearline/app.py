"""The worker, put together: store, service, sinks, web server and a source."""

import gc
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress

from wearline.catalog import load_catalog
from wearline.config import Settings
from wearline.core.errors import WearlineError
from wearline.core.events import Attributes
from wearline.delivery import Delivery
from wearline.formats.router import Message, Router
from wearline.formats.tags import Tag
from wearline.reloading import Reloader
from wearline.service import Service, Stopping
from wearline.sinks import Sink
from wearline.sinks.log import LogSink
from wearline.sinks.mqtt import MqttForecasts, MqttSink
from wearline.sinks.receivers import receivers
from wearline.sources.mqtt import MqttSource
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
    if not settings.mqtt.url:
        raise WearlineError("no source: pass --mqtt mqtt://HOST:PORT or --kafka HOST:PORT")
    catalog = load_catalog(settings)
    with ExitStack() as stack:
        store = stack.enter_context(closing(open_store(settings)))
        service = Service(settings, store, catalog, attributes)
        reloader = Reloader(service)
        service.chores.append(reloader)
        stack.enter_context(_signals(service.stop, reloader))
        stack.enter_context(serve(service))
        sinks: list[Sink] = [LogSink(), *receivers(settings, store), MqttSink(settings.mqtt)]
        if settings.publish_forecasts:
            service.listeners.append(stack.enter_context(closing(MqttForecasts(settings.mqtt))))
        stack.enter_context(Delivery(service, sinks))
        started(service)
        gc.freeze()  # what is loaded by now lives for ever, and need not be searched for cycles again
        with suppress(Stopping):
            _consume_mqtt(service, tags)
    log.info("stopped")


def _consume_mqtt(service: Service, tags: Mapping[str, Tag] | None) -> None:
    settings, store = service.settings, service.store
    service.own([ALL], alone=True)
    log.info("%d machines loaded from %s", len(service.fleet.machines), store.name)
    memory = {key: value for chunk in store.scan(MEMORY) for key, value in chunk}
    router = Router(settings.mqtt.topics, tags, memory, settings.limits.message_bytes)
    client_id = settings.mqtt.client_id or f"wearline-{store.identity}"
    source = MqttSource(
        settings.mqtt, client_id, router.filters, service.health, service.counts, bool(service.fleet.machines)
    )

    def handle(messages: list[Message], received: float) -> None:
        started = time.thread_time()
        decoded = router.decode(messages)
        service.counts.cpu["decode"] += time.thread_time() - started
        service.apply(decoded, received)
        for topic, payload in decoded.requests:
            source.publish(topic, payload)

    source.run(handle, service.tick, service.stop)


@contextmanager
def _signals(stop: threading.Event, reloader: Reloader) -> Iterator[None]:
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

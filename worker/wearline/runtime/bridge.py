"""MQTT to Kafka: decode a batch, write it keyed by machine, and only then acknowledge it."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress

from msgspec.structs import replace

from wearline.config.settings import Settings
from wearline.core.errors import WearlineError
from wearline.core.events import Reading
from wearline.formats.decoded import Decoded
from wearline.formats.tags import Tag
from wearline.kafka.cluster import Denied, Unavailable
from wearline.kafka.producer import Producer
from wearline.kafka.records import pack
from wearline.kafka.sink import KafkaRejected
from wearline.runtime.assembly import Assembly, assemble
from wearline.runtime.listening import broker_of, listen_to_mqtt
from wearline.runtime.replies import Replies, Reply, encoded
from wearline.runtime.worker import signals
from wearline.stores import is_file, is_redis, open_store
from wearline.vitals.health import Stopping
from wearline.web.server import serve

log = logging.getLogger(__name__)


def run_bridge(settings: Settings, tags: Mapping[str, Tag] | None = None, listen: bool = False) -> None:
    """Until SIGTERM or SIGINT. Call it on the main thread."""
    if not (settings.mqtt.url and settings.kafka.brokers):
        raise WearlineError("the bridge needs both --mqtt mqtt://HOST:PORT and --kafka HOST:PORT")
    with ExitStack() as stack:
        producer = stack.enter_context(closing(Producer(settings.kafka, timeout=10)))
        store = stack.enter_context(closing(open_store(apart(settings))))
        # A pipeline with no models still keeps the decoders' memory, the rejected list and the health.
        worker = assemble(settings, store, [])
        stack.enter_context(signals(worker.health.stop))
        bridge = Bridge(worker, producer)
        if listen:
            stack.enter_context(serve(worker.view))
        if topic := settings.kafka.rejected:
            feed = KafkaRejected(settings.kafka, topic, worker.counts)
            worker.pipeline.on_commit(stack.enter_context(closing(feed)))
        with suppress(Stopping):
            listen_to_mqtt(worker, broker_of(worker), tags, bridge.forward)
    log.info("stopped")


def apart(settings: Settings) -> Settings:
    """Beside the store that the settings name, so that a worker can use the same ones."""
    if is_redis(settings.store):
        return replace(settings, redis=replace(settings.redis, prefix=f"{settings.redis.prefix}:bridge"))
    return replace(settings, store=f"{settings.store}.bridge") if is_file(settings.store) else settings


class Bridge:
    def __init__(self, worker: Assembly, producer: Producer) -> None:
        """A login that Kafka refuses now is an error; anything else is retried."""
        self._worker, self._producer = worker, producer
        try:
            producer.partitions()
        except Denied:
            raise
        except Unavailable as problem:
            worker.health.report("kafka", str(problem))
        worker.pipeline.on_tick(self._probe)

    def forward(self, decoded: Decoded, received: float) -> Replies:
        """Returns once Kafka has the batch, however long it is down. Meanwhile the MQTT broker holds the backlog."""
        worker, (records, too_large) = self._worker, pack(decoded.items, decoded.asked)
        while records and self._try(lambda: self._producer.send(records)):
            worker.health.beat()
            if worker.health.stop.wait(1):
                raise Stopping
        if decoded.rejected or too_large or decoded.memory:
            worker.pipeline.apply(Decoded(rejected=decoded.rejected + too_large, memory=decoded.memory))
        readings = sum(isinstance(item, Reading) for item in decoded.items)
        worker.counts.readings["forwarded"] += readings - len(too_large)
        worker.counts.events["forwarded"] += len(decoded.items) - readings
        worker.counts.latencies.append(time.monotonic() - received)
        return encoded(dict.fromkeys(decoded.asked, Reply("forwarded")), decoded)

    def _probe(self) -> None:
        self._try(self._producer.partitions)

    def _try(self, action: Callable[[], object]) -> Unavailable | None:
        try:
            action()
        except Unavailable as problem:
            self._worker.health.report("kafka", str(problem))
            return problem
        self._worker.health.report("kafka", None)
        return None

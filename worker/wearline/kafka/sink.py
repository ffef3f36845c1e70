"""Alerts, forecasts, rejected messages and answers to Kafka, a topic for each."""

import logging
import threading
from collections import deque
from collections.abc import Sequence

import msgspec

from wearline.config.settings import KafkaSettings
from wearline.core.alerts import Alert
from wearline.core.outcome import Outcome
from wearline.delivery.sink import Sink
from wearline.kafka.cluster import Unavailable
from wearline.kafka.producer import Producer
from wearline.kafka.records import Record
from wearline.vitals.counts import Counts

log = logging.getLogger(__name__)

_HELD = 100_000  # records that a feed keeps while Kafka is away


class KafkaSink(Sink):
    name = "kafka"

    def __init__(self, settings: KafkaSettings) -> None:
        self._producer, self.address = Producer(settings, settings.alerts, timeout=10), settings.alerts

    def send(self, alerts: Sequence[Alert]) -> None:
        self._producer.send((alert.machine, msgspec.json.encode(alert)) for alert in alerts)

    def close(self) -> None:
        self._producer.close()


class Feed:
    """Records that need no outbox, sent on a thread of their own. In a long outage the oldest are dropped."""

    def __init__(self, settings: KafkaSettings, topic: str, name: str, counts: Counts) -> None:
        self._producer, self._name, self._counts = Producer(settings, topic, timeout=10), name, counts
        self._waiting: deque[Record] = deque(maxlen=_HELD)
        self._waker, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def add(self, records: Sequence[Record]) -> None:
        if records:
            if (over := len(self._waiting) + len(records) - _HELD) > 0:
                self._counts.deliveries[self._name, "dropped"] += over
            self._waiting.extend(records)
            self._waker.set()

    def close(self) -> None:
        self._stop.set()
        self._waker.set()
        self._thread.join(3)
        self._producer.close()

    def _run(self) -> None:
        while self._waiting or not self._stop.is_set():
            self._waker.clear()
            if self._waiting:
                self._send([self._waiting.popleft() for _ in range(min(len(self._waiting), 5000))])
            elif not self._stop.is_set():
                self._waker.wait()

    def _send(self, records: list[Record]) -> None:
        problem = ""
        while True:
            try:
                self._producer.send(records)
            except Unavailable as error:
                if str(error) != problem:
                    problem = str(error)
                    log.warning("%s: cannot deliver, and will keep trying: %s", self._name, problem)
                self._counts.deliveries[self._name, "failed"] += 1
                if self._stop.wait(2):
                    self._waiting.clear()
                    return
            else:
                self._counts.deliveries[self._name, "delivered"] += len(records)
                return


class KafkaForecasts(Feed):
    """Each part's latest forecast after every batch."""

    def __init__(self, settings: KafkaSettings, counts: Counts) -> None:
        super().__init__(settings, settings.forecasts, "kafka-forecasts", counts)

    def __call__(self, outcome: Outcome, rejected: list[bytes]) -> None:
        forecasts = (forecast for scored in outcome.scored for forecast in scored.advised())
        self.add([(forecast["machine"], msgspec.json.encode(forecast)) for forecast in forecasts])


class KafkaRejected(Feed):
    """The entries of the rejected list."""

    def __init__(self, settings: KafkaSettings, topic: str, counts: Counts) -> None:
        super().__init__(settings, topic, "kafka-rejected", counts)

    def __call__(self, outcome: Outcome, rejected: list[bytes]) -> None:
        self.add([(msgspec.json.decode(entry)["source"], entry) for entry in rejected])


class KafkaReplies(Feed):
    """Answers to `record`, keyed by token. Each is tried once: its sender waits only seconds."""

    def __init__(self, settings: KafkaSettings, counts: Counts) -> None:
        super().__init__(settings, settings.replies, "kafka-replies", counts)

    def _send(self, records: list[Record]) -> None:
        try:
            self._producer.send(records)
        except Unavailable as error:
            log.warning("%s: cannot answer `record`: %s", self._name, error)

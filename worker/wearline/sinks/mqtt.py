"""Alerts and forecasts to MQTT, on a topic for each machine."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from wearline.broker import Publisher, topic_level
from wearline.config import MqttSettings
from wearline.core.alerts import Alert
from wearline.core.errors import WearlineError
from wearline.core.outcome import Outcome
from wearline.sinks import Sink


class MqttSink(Sink):
    name = "mqtt"

    def __init__(self, settings: MqttSettings) -> None:
        self._prefix, self._publisher = settings.alerts, Publisher(settings)
        self._publisher.start()

    def send(self, alerts: Sequence[Alert]) -> None:
        if not self._publisher.connected:
            raise WearlineError("not connected to the broker")
        self._publisher.flush(timeout=5)  # retries must not pile up behind a stalled connection
        for alert in alerts:
            self._publisher.publish(
                f"{self._prefix}/{topic_level(alert.machine)}", msgspec.json.encode(alert), timeout=5
            )
        self._publisher.flush(timeout=5)

    def close(self) -> None:
        self._publisher.close()


class MqttForecasts:
    """Each part's latest forecast after every batch. The next supersedes it, so none waits in an outbox."""

    def __init__(self, settings: MqttSettings) -> None:
        self._prefix, self._publisher = settings.forecasts, Publisher(settings)
        self._publisher.start()

    def __call__(self, outcome: Outcome, rejected: list[bytes]) -> None:
        if self._publisher.connected:
            with suppress(WearlineError):
                for scored in outcome.scored:
                    for forecast in scored.described():
                        topic = f"{self._prefix}/{topic_level(forecast['machine'])}"
                        self._publisher.publish(topic, msgspec.json.encode(forecast), timeout=0.2)

    def close(self) -> None:
        self._publisher.close()

"""Alerts and forecasts to MQTT, on a topic for each machine."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from wearline.config.settings import MqttSettings
from wearline.core.alerts import Alert
from wearline.core.errors import WearlineError
from wearline.core.outcome import Outcome
from wearline.delivery.sink import Refused, Sink, Unavailable
from wearline.mqtt.connection import Publisher, topic_level


class MqttSink(Sink):
    """Speaks version 5 where it can: under 3.1.1, a broker confirms even a message that its rules discard."""

    name = "mqtt"
    batch = 10  # within what brokers let a client have in flight

    def __init__(self, settings: MqttSettings) -> None:
        self._settings, self._version_5 = settings, settings.protocol != "3.1.1"
        self._publisher = Publisher(settings, self._version_5)
        self._publisher.start()

    def send(self, alerts: Sequence[Alert]) -> None:
        publisher, prefix = self._connected(), self._settings.alerts
        publisher.flush(timeout=5)  # retries must not pile up behind a stalled connection
        publisher.denial = ""
        for alert in alerts:
            publisher.publish(f"{prefix}/{topic_level(alert.machine)}", msgspec.json.encode(alert), timeout=5)
        publisher.flush(timeout=5)
        if publisher.denial:
            raise Refused(f"the broker does not let us publish under {prefix}/: {publisher.denial}")

    def _connected(self) -> Publisher:
        publisher = self._publisher
        if self._settings.protocol == "auto" and publisher.refusal and not publisher.ever_accepted:
            publisher.close()
            self._version_5 = not self._version_5
            self._publisher = publisher = Publisher(self._settings, self._version_5)
            publisher.start()
        publisher.wait_for_answer(2)
        if not publisher.connected:
            raise Unavailable("not connected to the broker")
        return publisher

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

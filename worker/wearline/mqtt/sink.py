"""Alerts, forecasts and replies to MQTT."""

from collections.abc import Callable, Sequence

import msgspec

from wearline.core.alerts import Alert
from wearline.core.outcome import Outcome
from wearline.delivery.sink import Refused, Sink
from wearline.mqtt.broker import Broker
from wearline.mqtt.outlet import Outgoing, Outlet, Postbox
from wearline.mqtt.topics import reply_prefixes, topic_level
from wearline.vitals.health import Health


class MqttSink(Sink):
    """On a topic for each machine. Under MQTT 3.1.1, a broker may confirm a message that its rules discard."""

    name = "mqtt"
    batch = 10  # within what brokers let a client have in flight

    def __init__(self, broker: Broker) -> None:
        self._prefix, self._outlet = broker.settings.alerts, Outlet(broker, "alerts")

    def send(self, alerts: Sequence[Alert]) -> None:
        self._outlet.send(
            [(f"{self._prefix}/{topic_level(alert.machine)}", msgspec.json.encode(alert)) for alert in alerts]
        )

    def remind(self, open_alerts: Callable[[], list[bytes]]) -> None:
        self._outlet.tend()

    def close(self) -> None:
        self._outlet.close()


class MqttForecasts:
    """Each part's latest forecast after every batch. The next supersedes it, so none waits in an outbox."""

    def __init__(self, broker: Broker, health: Health) -> None:
        self._prefix = broker.settings.forecasts
        self._unsent: dict[tuple[str, str], bytes] = {}  # by machine and component
        self._postbox = Postbox[bool](broker, "forecasts", health, self._send)

    def __call__(self, outcome: Outcome, rejected: list[bytes]) -> None:
        for scored in outcome.scored:
            for forecast in scored.advised():
                self._unsent[forecast["machine"], forecast["component"]] = msgspec.json.encode(forecast)
        if outcome.scored:
            self._postbox.post(True)

    def _send(self, outlet: Outlet, due: bool) -> None:
        messages = [
            (f"{self._prefix}/{topic_level(part[0])}", self._unsent.pop(part)) for part in list(self._unsent)
        ]
        if messages:
            outlet.send(messages)

    def close(self) -> None:
        self._postbox.close()


def replies_postbox(broker: Broker, health: Health) -> Postbox[tuple[str, bytes]]:
    """It takes a sender's token and the answer to its event."""
    prefixes = list(reply_prefixes(broker.settings))

    def send(outlet: Outlet, reply: tuple[str, bytes]) -> None:
        token, body = reply
        try:
            outlet.send([(prefixes[0] + token, body)])
        except Refused as first:
            prefixes.reverse()
            try:
                outlet.send([(prefixes[0] + token, body)])
            except Refused as second:
                raise Refused(f"{first}, and {second}") from None

    return Postbox(broker, "replies", health, send)


def commands_postbox(broker: Broker, health: Health) -> Postbox[list[Outgoing]]:
    """For Sparkplug's commands, which its specification wants at QoS 0."""
    return Postbox(broker, "commands", health, lambda outlet, commands: outlet.send(commands, qos=0))

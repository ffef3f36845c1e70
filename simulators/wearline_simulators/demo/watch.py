"""What the demo hears from the worker: alerts through the broker, and the rest at first hand."""

import logging
import threading
from collections import deque
from collections.abc import Collection
from typing import Any, Self

import msgspec
import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion

from wearline.config.settings import MqttSettings
from wearline.core.alerts import Alert
from wearline.core.events import Event
from wearline.core.outcome import Outcome
from wearline.mqtt.endpoint import KEEPALIVE, address, configure
from wearline_simulators.demo.plant import MECHANIC

News = Alert | Event | str  # an alert, an event that the user has recorded, or a warning


class Watch(logging.Handler):
    """Other threads fill it, and the demo's thread reads it."""

    def __init__(self, settings: MqttSettings, pumps: Collection[str]) -> None:
        super().__init__(logging.WARNING)
        self.news: deque[News] = deque()
        self.forecasts: dict[str, dict[str, Any]] = {}
        self.subscribed = threading.Event()
        self._settings, self._pumps, self._scored_until = settings, pumps, 0.0
        self._awaited: set[tuple[str, str, bool]] = set()  # the changes that the worker has committed
        self._client = configure(paho.Client(CallbackAPIVersion.VERSION2), settings)
        self._client.on_connect = lambda client, *details: client.subscribe(f"{settings.alerts}/#", 1)
        self._client.on_subscribe = lambda *details: self.subscribed.set()
        self._client.on_message = self._on_message

    def __enter__(self) -> Self:
        self._client.connect_async(*address(self._settings), keepalive=KEEPALIVE)
        self._client.loop_start()
        logger = logging.getLogger("wearline")
        logger.addHandler(self)
        logger.propagate = False  # log lines would tear the table
        return self

    def __exit__(self, *details: object) -> None:
        logger = logging.getLogger("wearline")
        logger.removeHandler(self)
        logger.propagate = True
        self._client.disconnect()
        self._client.loop_stop()

    def caught_up(self, time: float) -> bool:
        """Whether the readings of that time are scored, and their alerts have arrived."""
        return self._scored_until >= time and not self._awaited

    def on_commit(self, outcome: Outcome, rejected: list[bytes]) -> None:
        self._awaited.update(map(_change, outcome.alerts))
        self.news.extend(one.event for one in outcome.recorded if one.event.by != MECHANIC)
        for scored in outcome.scored:
            self.forecasts = self.forecasts | {f["machine"]: f for f in scored.described()}
            for machine, time in zip(scored.machines, scored.forecasts["time"].tolist(), strict=True):
                if machine in self._pumps and time > self._scored_until:
                    self._scored_until = time

    def _on_message(self, client: paho.Client, userdata: Any, message: paho.MQTTMessage) -> None:
        try:
            alert = msgspec.json.decode(message.payload, type=Alert)
        except ValueError:  # anyone may publish on the topic
            return
        if _change(alert) in self._awaited:  # else a repeat, or another worker's
            self.news.append(alert)
            self._awaited.discard(_change(alert))

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "wearline.alerts":
            self.news.append(record.getMessage())


def _change(alert: Alert) -> tuple[str, str, bool]:
    return alert.id, alert.status, alert.acknowledged is not None

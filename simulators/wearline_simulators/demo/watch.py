"""What the demo hears from the worker: alerts through the broker, forecasts and warnings at first hand."""

import logging
import threading
from collections import deque
from typing import Any, Self

import msgspec
import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion

from wearline.config.settings import MqttSettings
from wearline.core.alerts import Alert
from wearline.core.outcome import Outcome
from wearline.mqtt.connection import KEEPALIVE, address, configure


class Watch(logging.Handler):
    def __init__(self, settings: MqttSettings, pacer: str) -> None:
        """`pacer` is a machine that reports in every step."""
        super().__init__(logging.WARNING)
        self.news: deque[Alert | str] = deque()  # alerts and warnings, for the demo's thread to take
        self.forecasts: dict[str, dict[str, Any]] = {}
        self.subscribed = threading.Event()
        self._settings, self._pacer, self._scored_until = settings, pacer, 0.0
        self._awaited: set[tuple[str, str]] = set()  # alerts that the worker has committed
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
        self._awaited.update((alert.id, alert.status) for alert in outcome.alerts)
        for scored in outcome.scored:
            self.forecasts = self.forecasts | {f["machine"]: f for f in scored.described()}
            for machine, time in zip(scored.machines, scored.forecasts["time"].tolist(), strict=True):
                if machine == self._pacer:
                    self._scored_until = time

    def _on_message(self, client: paho.Client, userdata: Any, message: paho.MQTTMessage) -> None:
        try:
            alert = msgspec.json.decode(message.payload, type=Alert)
        except ValueError:  # anyone may publish on the topic
            return
        if (alert.id, alert.status) in self._awaited:  # else a repeat, or another worker's
            self.news.append(alert)
            self._awaited.discard((alert.id, alert.status))

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "wearline.alerts":
            self.news.append(record.getMessage())

"""A steady stream of messages to MQTT, for the simulator and other tools."""

import time
from collections import deque
from dataclasses import dataclass
from typing import Self

from wearline.config.brokers import MqttSettings
from wearline.mqtt.broker import Broker
from wearline.mqtt.link import BrokerError, Denied, Link, Request

_IDLE = 1.0  # seconds after which the connection is looked at before it is used


@dataclass
class _Unconfirmed:
    payload: bytes
    retain: bool
    request: Request


class Publisher:
    """Publishes at QoS 1, and sends again what a lost connection left unconfirmed. Use it in a `with`."""

    _link: Link

    def __init__(self, settings: MqttSettings) -> None:
        self._broker = Broker(settings, prefer_5=False)
        self._unconfirmed: deque[_Unconfirmed] = deque()
        self._tended = time.monotonic()

    def __enter__(self) -> Self:
        self._link = self._broker.connect("send")
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        try:
            if kind is None:
                self.flush()
        finally:
            self._link.close()

    def publish(self, topic: str, payload: bytes, retain: bool = False, timeout: float = 60) -> None:
        """Waits while too many messages are unconfirmed."""
        if time.monotonic() > self._tended + _IDLE:
            self._link.wait(lambda: False, 0)
            self._tended = time.monotonic()
        self._confirm(self._link.window - 1, timeout)
        request = self._link.publish(topic, payload, retain=retain)
        self._unconfirmed.append(_Unconfirmed(payload, retain, request))
        self._link.wait(lambda: not self._link.client.want_write(), timeout)

    def flush(self, timeout: float = 60) -> None:
        """Wait until the broker has confirmed everything."""
        self._confirm(0, timeout)

    def _confirm(self, leave: int, timeout: float) -> None:
        pending, settings, deadline = self._unconfirmed, self._broker.settings, time.monotonic() + timeout
        while True:
            while pending and pending[0].request.answered:
                request, deadline = pending.popleft().request, time.monotonic() + timeout
                if request.refusal:
                    raise Denied(settings, f"it refuses a message on {request.topic}: {request.refusal}")
            if len(pending) <= leave and (self._link.alive or not leave):
                return
            if time.monotonic() > deadline:
                where = f" on {pending[0].request.topic}" if pending else ""
                raise BrokerError(settings, f"it has not confirmed a message{where} in {timeout:g} seconds")
            if self._link.alive:
                self._link.wait(lambda: pending[0].request.answered, 1)
            else:
                self._reconnect()

    def _reconnect(self) -> None:
        time.sleep(max(self._tended + _IDLE / 2 - time.monotonic(), 0))
        self._tended = time.monotonic()
        try:
            self._link = self._broker.connect("send")
        except Denied:
            raise
        except BrokerError:
            return
        for one in self._unconfirmed:
            one.request = self._link.publish(one.request.topic, one.payload, retain=one.retain)

"""MQTT in: gather a micro-batch, hand it over, and acknowledge it only once that returns.

Everything runs on the caller's thread. While a batch is being stored nothing more is read, so memory stays
bounded and the broker holds the backlog.
"""

import logging
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from wearline.config.settings import MqttSettings, redact
from wearline.core.errors import WearlineError
from wearline.mqtt.batch_client import BatchClient
from wearline.mqtt.connection import (
    KEEPALIVE,
    LOGIN_REFUSALS,
    address,
    configure,
    connection_problem,
    hang_up_hint,
    login_problem,
)
from wearline.mqtt.router import Message
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health

log = logging.getLogger(__name__)

# Messages that an MQTT 5 broker may send unacknowledged. Mosquitto drops packets past 1,000 unwritten ones.
_WINDOW = 1000
_BATCH_BYTES = 2**20
_PAUSE = 0.002  # input has paused: the broker may be waiting for our acknowledgements
_LONGEST = 0.05  # that a batch stays open
_ANSWER = 10.0  # seconds for a broker to answer the login
_SESSION = 30 * 86400
_DROPPED = "$SYS/broker/publish/messages/dropped"

Handler = Callable[[list[Message], float], None]  # takes a batch and when it began, on the monotonic clock
Timer = Callable[[float], float]  # as `Pipeline.tick`


class MqttSource:
    def __init__(
        self,
        settings: MqttSettings,
        client_id: str,
        filters: Sequence[str],
        health: Health,
        counts: Counts,
        expect_session: bool = False,
    ) -> None:
        """With no `client_id` the session is a throwaway one, which takes nothing from a worker."""
        self._settings, self._client_id, self._filters = settings, client_id, list(dict.fromkeys(filters))
        self._health, self._counts, self._expect_session = health, counts, expect_session
        self._url, self._address = redact(settings.url or ""), address(settings)
        self.dropped: Sequence[str] = ()  # filters that the broker's session may hold from earlier settings
        self._version_5 = settings.protocol != "3.1.1"
        self._client = self._new_client()
        self._listening_since, self._accepted = inf, False
        self._refusal = self._objection = ""  # an objection may pass, as when the broker is busy

    def _new_client(self) -> BatchClient:
        client = BatchClient(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            clean_session=None if self._version_5 else not self._client_id,
            protocol=paho.MQTTv5 if self._version_5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        configure(client, self._settings)
        return client

    def run(self, handle: Handler, tick: Timer, stop: threading.Event) -> None:
        """Until `stop` is set. A login refused at the start is an error; anything later is retried."""
        delay, ever_accepted = 0.25, False
        while not stop.is_set():
            try:
                self._connect()
            except OSError as error:
                problem = connection_problem(error, self._settings)
                if isinstance(error, ssl.SSLCertVerificationError):
                    self._refusal = problem
            else:
                self._consume(handle, tick, stop)
                known = self._accepted or ever_accepted
                cause = "the connection was lost" if known else hang_up_hint(self._settings)
                problem = self._refusal or self._objection or cause
                if self._accepted:
                    delay, ever_accepted = 0.25, True
                elif self._settings.protocol == "auto" and not ever_accepted and not self._refusal:
                    self._version_5 = (
                        not self._version_5
                    )  # a 3.1.1 broker hangs up on version 5, or ignores it
                    if not self._version_5:
                        continue
            if stop.is_set():
                break
            if self._refusal and not (ever_accepted and self._expect_session):
                raise WearlineError(f"cannot use the broker at {self._url}: {self._refusal}")
            self._health.report("source", f"cannot use the broker at {self._url}: {problem}")
            tick(inf)
            stop.wait(delay)
            delay = min(2 * delay, 2.0)

    def _connect(self) -> None:
        # A new client each time: an acknowledgement from an earlier connection would delete another message.
        self._client = self._new_client()
        self._listening_since, self._accepted, self._refusal, self._objection = inf, False, "", ""
        if self._version_5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = _SESSION if self._client_id else 0
            properties.ReceiveMaximum = _WINDOW
            self._client.connect(
                *self._address, KEEPALIVE, clean_start=not self._client_id, properties=properties
            )
        else:
            self._client.connect(*self._address, KEEPALIVE)

    def _consume(self, handle: Handler, tick: Timer, stop: threading.Event) -> None:
        client, wait, deadline = self._client, 0.0, time.monotonic() + _ANSWER
        try:
            while client.socket() and not stop.is_set() and not self._refusal:
                behind = False
                if client.readable(min(wait, 0.5)):
                    began = time.monotonic()
                    behind = self._gather(began + _LONGEST)
                    if messages := self._without_drops(client.inbox):
                        handle(messages, began)
                    client.acknowledge()
                elif not self._accepted and time.monotonic() > deadline:
                    self._objection = "it does not answer as an MQTT broker"
                    return
                if client.want_write():
                    client.loop_write()
                client.loop_misc()
                wait = tick(
                    inf if behind or time.monotonic() < self._listening_since + 1 else self._listening_since
                )
        finally:
            client.disconnect()
            if connection := client.socket():
                connection.close()

    def _gather(self, deadline: float) -> bool:
        """Read until input pauses or the batch is due. Returns whether it was full."""
        client = self._client
        messages, read = client.inbox, client.loop_read
        while len(messages) < _WINDOW and client.inbox_bytes < _BATCH_BYTES:
            count = len(messages)
            try:
                failed = read()
            except Exception as error:  # paho raises on a packet that it cannot parse
                log.warning("the broker at %s sent a packet that cannot be read: %r", self._url, error)
                self._client.disconnect()
                return False
            if failed or (
                len(messages) == count and (time.monotonic() > deadline or not client.readable(_PAUSE))
            ):
                return False
        return True

    def publish(self, topic: str, payload: bytes) -> None:
        """At QoS 0, from within a handler."""
        self._client.publish(topic, payload)

    def _on_connect(
        self, client: paho.Client, userdata: Any, flags: Any, reason: Any, properties: Any
    ) -> None:
        if reason.is_failure:
            self._objection = login_problem(client, reason)
            if reason in LOGIN_REFUSALS:
                self._refusal = self._objection
            return
        self._accepted = True
        if self._expect_session and not flags.session_present:
            self._counts.sessions_lost += 1
            log.warning(
                "the broker had no session for %s: anything sent while we were away is lost", self._client_id
            )
        try:
            client.subscribe([(topic, 1) for topic in self._filters] + [(_DROPPED, 0)])
            if self.dropped:
                client.unsubscribe(list(self.dropped))
        except ValueError:
            self._refusal = f"one of the topics is not a valid filter: {', '.join(self._filters)}"

    def _on_subscribe(
        self, client: paho.Client, userdata: Any, mid: int, reasons: Any, properties: Any
    ) -> None:
        for topic, reason in zip(self._filters, reasons, strict=False):
            if reason.is_failure:
                self._refusal = f"it refuses the subscription to {topic}: {reason}"
                return
        self._listening_since, self._expect_session = time.monotonic(), bool(self._client_id)
        self._health.report("source", None)
        log.info("listening to %s on %s", ", ".join(self._filters), self._url)

    def _without_drops(self, inbox: list[Message]) -> list[Message]:
        messages = [message for message in inbox if message[0] != _DROPPED]
        if len(messages) < len(inbox):
            self._note_drops([payload for topic, payload, _ in inbox if topic == _DROPPED][-1])
        return messages

    def _note_drops(self, payload: bytes) -> None:
        if payload.isdigit() and len(payload) < 20:
            before, self._counts.broker_dropped = self._counts.broker_dropped, int(payload)
            if before is not None and int(payload) > before:
                log.warning(
                    "the broker dropped %d messages for a client whose queue was full", int(payload) - before
                )

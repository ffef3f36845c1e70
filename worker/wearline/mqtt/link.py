"""One network connection to an MQTT broker, and all that the broker answers on it."""

import logging
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from wearline.config.brokers import MqttSettings
from wearline.config.login import redact
from wearline.core.errors import WearlineError
from wearline.mqtt.batch_client import BatchClient
from wearline.mqtt.endpoint import KEEPALIVE, address, configure, connection_problem, hang_up_hint, scheme

log = logging.getLogger(__name__)

ANSWER = 10.0  # seconds for a broker to answer a login or a subscription
SESSION = 30 * 86400  # seconds for which we ask it to keep a session
# Messages that an MQTT 5 broker may send unacknowledged. Mosquitto drops packets past 1,000 unwritten ones.
WINDOW = 1000
_WRONG_LOGIN = ("Not authorized", "Bad user name or password")
_LASTING = (*_WRONG_LOGIN, "Client identifier not valid", "Banned")
_PUBLISH_HEADER = 10  # bytes beside the topic and the payload
_LONGEST_FRAME = 2**25


class BrokerError(WearlineError):
    """The broker cannot be used now. Trying again may help."""

    def __init__(self, settings: MqttSettings, cause: str, verb: str = "use") -> None:
        super().__init__(f"cannot {verb} the broker at {redact(settings.url or '')}: {cause}")


class Denied(BrokerError):
    """It cannot be used with these settings."""


class Unanswered(BrokerError):
    """It has not understood the login, perhaps for the protocol's version."""


@dataclass
class Request:
    """A subscription or a message, which the broker has yet to answer."""

    topic: str
    answered: bool = False
    refusal: str = ""
    qos: int = 0  # that a subscription was granted


class Link:
    """It never reconnects: an acknowledgement on a later connection would delete another message.

    Nothing is read unless someone calls `wait`, or sets `has_reader` and reads `client` while holding `lock`.
    """

    def __init__(
        self, settings: MqttSettings, client_id: str, *, version_5: bool, keep_session: bool, max_message: int
    ) -> None:
        """Returns once the broker has accepted the login."""
        self._settings = settings
        self.client = BatchClient(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if version_5 else not keep_session,
            protocol=paho.MQTTv5 if version_5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
            max_message=max_message,
        )
        configure(self.client, settings)
        self.client.max_inflight_messages_set(0)
        self.client.on_connect, self.client.on_disconnect = self._on_connect, self._on_disconnect
        self.client.on_subscribe = self.client.on_unsubscribe = self._on_subscription
        self.client.on_publish = self._on_publish
        self.lock, self.has_reader = threading.RLock(), False
        self._requests: dict[int, Request] = {}  # by packet id
        self._login_answer: Any = None
        self._terms: Any = None  # the properties that came with it
        self.resumed = False  # the broker had a session for us
        self.farewell = ""  # the reason that the broker gave for hanging up
        try:
            self._connect(version_5, keep_session, max_message)
            self._check_login(client_id)
        except BaseException:
            self.close()
            raise

    def _connect(self, version_5: bool, keep_session: bool, max_message: int) -> None:
        options: dict[str, Any] = {}
        if version_5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = SESSION if keep_session else 0
            properties.ReceiveMaximum = WINDOW
            # A broker drops a larger message untold, so this is asked only where paho would hold it whole.
            if scheme(self._settings).websocket:
                properties.MaximumPacketSize = min(max(_LONGEST_FRAME, 2 * max_message), 2**28 - 1)
            options = {"clean_start": not keep_session, "properties": properties}
        try:
            self.client.connect(*address(self._settings), KEEPALIVE, **options)
        except OSError as error:
            kind = Denied if isinstance(error, ssl.SSLCertVerificationError) else BrokerError
            raise kind(self._settings, connection_problem(error, self._settings), "reach") from error

    def _check_login(self, client_id: str) -> None:
        if not self.wait(lambda: self._login_answer is not None, ANSWER):
            cause = "it does not answer as an MQTT broker" if self.alive else hang_up_hint(self._settings)
            raise Unanswered(self._settings, cause)
        if not (answer := self._login_answer).is_failure:
            return
        cause = f"it refuses us as {client_id}: {_reason(answer, self._terms)}"
        if answer in _WRONG_LOGIN and not self.client.username:
            cause += ", and no `mqtt.username` is set"
        if answer == "Unsupported protocol version":
            raise Unanswered(self._settings, cause)
        raise (Denied if answer in _LASTING else BrokerError)(self._settings, cause)

    @property
    def alive(self) -> bool:
        return self.client.socket() is not None

    @property
    def ending(self) -> str:
        """Why it is no longer alive."""
        return f"it hung up: {self.farewell}" if self.farewell else "the connection was lost"

    @property
    def session_seconds(self) -> int:
        """For which the broker will keep our session. MQTT 3.1.1 does not tell."""
        return getattr(self._terms, "SessionExpiryInterval", SESSION)

    @property
    def window(self) -> int:
        """How many of our messages may await the broker's answer."""
        return min(getattr(self._terms, "ReceiveMaximum", WINDOW), WINDOW // 2)

    def subscribe(self, topic: str, qos: int) -> Request:
        """One filter a packet: some brokers limit their number, and hang up on one that they refuse."""
        with self.lock:
            return self._expect(self.client.subscribe(topic, qos)[1], topic)

    def unsubscribe(self, topic: str) -> Request:
        with self.lock:
            return self._expect(self.client.unsubscribe(topic)[1], topic)

    def publish(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> Request:
        """Within the terms that the broker has stated, since it would hang up on anything else."""
        largest = getattr(self._terms, "MaximumPacketSize", None)
        if largest and len(topic.encode()) + len(payload) + _PUBLISH_HEADER > largest:
            return Request(topic, answered=True, refusal=f"it takes no packet past {largest:,} bytes")
        qos = min(qos, getattr(self._terms, "MaximumQoS", 1))
        with self.lock:
            sent = self.client.publish(topic, payload, qos, retain)
            return self._expect(sent.mid, topic) if qos else Request(topic, answered=self.alive)

    def _expect(self, packet_id: int | None, topic: str) -> Request:
        request = Request(topic)
        if packet_id is not None:
            self._requests[packet_id] = request
        return request

    def wait(self, until: Callable[[], bool], timeout: float) -> bool:
        """Keep the connection going until the condition holds, the time is up or it ends. Returns the condition."""
        deadline = time.monotonic() + timeout
        while self.alive and not until():
            left = deadline - time.monotonic()
            if self.has_reader:
                time.sleep(0.002)
            else:
                if readable := self.client.readable(min(max(left, 0), 0.5)):
                    self.read()
                self.tend()
                if readable and left > -1:  # what has already come is not late
                    continue
            if left <= 0:
                break
        return until()

    def read(self) -> bool:
        """Take in a packet, or a part of one. Returns whether the connection still stands."""
        with self.lock:
            try:
                return not self.client.loop_read()
            except Exception as error:  # paho raises on a packet that it cannot parse
                log.warning("the broker sent a packet that cannot be read: %r", error)
                self.close()
                return False

    def tend(self) -> None:
        """Write what is waiting, and ping when that is due."""
        with self.lock:
            if self.client.want_write():
                self.client.loop_write()
            self.client.loop_misc()

    def close(self) -> None:
        with self.lock:
            self.client.disconnect()
            self.client._sock_close()  # `disconnect` leaves it open if it could not write

    def _on_connect(self, client: paho.Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._login_answer, self._terms, self.resumed = reason, properties, flags.session_present

    def _on_disconnect(
        self, client: paho.Client, data: Any, flags: Any, reason: Any, properties: Any
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            self.farewell = _reason(reason, properties)

    def _on_subscription(
        self, client: paho.Client, data: Any, mid: int, reasons: Any, properties: Any
    ) -> None:
        if request := self._requests.pop(mid, None):
            for reason in reasons:  # one, or none for an unsubscription under 3.1.1
                request.refusal = _reason(reason, properties) if reason.is_failure else ""
                request.qos = reason.value
            request.answered = True

    def _on_publish(self, client: paho.Client, data: Any, mid: int, reason: Any, properties: Any) -> None:
        if request := self._requests.pop(mid, None):
            request.refusal = _reason(reason, properties) if reason.is_failure else ""
            request.answered = True


def _reason(code: object, properties: object) -> str:
    """The code's name, with the broker's own words and the server that it points to, if it gives them."""
    details = [getattr(properties, name, "") for name in ("ReasonString", "ServerReference")]
    return " ".join([str(code), *(f"({detail[:200]!r})" for detail in details if detail)])

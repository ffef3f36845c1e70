"""Connecting to an MQTT broker: the address, the login and TLS."""

import socket
import ssl
import threading
from collections import deque
from contextlib import suppress
from typing import Any, Literal, Self
from urllib.parse import unquote, urlsplit

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from wearline.config.settings import MqttSettings, host_and_port, redact, secret, tls_context
from wearline.core.errors import WearlineError

KEEPALIVE = 15
LOGIN_REFUSALS = ("Not authorized", "Bad user name or password", "Client identifier not valid", "Banned")
_PORTS = {"mqtt": 1883, "tcp": 1883, "mqtts": 8883, "ssl": 8883}
_WINDOW = 500


def address(settings: MqttSettings) -> tuple[str, int]:
    url = settings.url or ""
    scheme = url.partition("://")[0].lower() if "://" in url else "mqtt"
    if scheme not in _PORTS or not (found := host_and_port(url, "the broker's URL", _PORTS[scheme]))[1]:
        raise WearlineError(f"the broker must be mqtt://HOST:PORT or mqtts://HOST:PORT, not {redact(url)!r}")
    if redact(url).split("://")[-1].partition("/")[2]:
        raise WearlineError("the broker's URL takes no topic: set `mqtt.input`, or list [[mqtt.topics]]")
    return found


def _is_secure(settings: MqttSettings) -> bool:
    return (settings.url or "").lower().startswith(("mqtts://", "ssl://"))


def configure(client: paho.Client, settings: MqttSettings) -> paho.Client:
    address(settings)
    url = urlsplit(settings.url if "://" in (settings.url or "") else f"//{settings.url}")
    password = secret("WEARLINE_MQTT_PASSWORD", settings.password_file) or (
        url.password and unquote(url.password)
    )
    if username := (url.username and unquote(url.username)) or settings.username:
        client.username_pw_set(username, password or None)
    if _is_secure(settings):
        client.tls_set_context(tls_context(settings))
    elif settings.ca_file or settings.cert_file:
        raise WearlineError("TLS files are set, but the broker's URL is not mqtts://")
    client.on_socket_open = _no_delay
    return client


def hang_up_hint(settings: MqttSettings) -> str:
    """The likely cause when a broker ends a connection before it has answered the login."""
    if _is_secure(settings):
        wanted = "another client certificate" if settings.cert_file else "a client certificate"
    else:
        wanted = "TLS (mqtts://)"
    return f"it hung up without an answer, and may want {wanted}"


def connection_problem(error: OSError, settings: MqttSettings) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate cannot be trusted: {error.verify_message}"
    if _is_secure(settings) and isinstance(error, ConnectionResetError | ssl.SSLEOFError):
        return "it hung up on the TLS handshake, and may want mqtt:// on this port"
    return str(error.strerror or error)


def login_problem(client: paho.Client, reason: object) -> str:
    """Why a broker has turned a connection down."""
    nameless = reason in LOGIN_REFUSALS[:2] and not client.username
    return f"it refuses us: {reason}" + ", and no `mqtt.username` is set" * nameless


def _no_delay(client: paho.Client, userdata: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def hasten(client: paho.Client) -> None:
    """Mosquitto holds back further packets until TCP acknowledges the last, which Linux delays by up to 40 ms."""
    if hasattr(socket, "TCP_QUICKACK") and isinstance(connection := client.socket(), socket.socket):
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def topic_level(text: str) -> str:
    """A name as one level of a topic: `%`, `/`, `+` and `#` are percent-encoded."""
    return text.translate({ord(character): f"%{ord(character):02X}" for character in "%/+#"})


class Publisher:
    """Publishes at QoS 1 on a connection of its own, which reconnects by itself."""

    def __init__(self, settings: MqttSettings, version_5: bool = False) -> None:
        """Only version 5 tells of a message that the broker will not take; 3.1.1 costs less."""
        self._settings, self._url, self._address = settings, redact(settings.url or ""), address(settings)
        protocol = paho.MQTTv5 if version_5 else paho.MQTTv311
        self._client = configure(paho.Client(CallbackAPIVersion.VERSION2, protocol=protocol), settings)
        self._client.max_inflight_messages_set(0)
        self._client.reconnect_delay_set(1, 5)
        self._client.on_connect, self._client.on_disconnect = self._on_connect, self._on_disconnect
        self._client.on_publish = self._on_publish
        self._answered = threading.Event()
        self.refusal = ""  # why the broker has not accepted the connection
        self.denial = ""  # why it last turned a message down
        self.ever_accepted = False
        self._unconfirmed: deque[paho.MQTTMessageInfo] = deque()

    def _on_connect(
        self, client: paho.Client, userdata: Any, flags: Any, reason: Any, properties: Any
    ) -> None:
        self.refusal = login_problem(client, reason) if reason.is_failure else ""
        self.ever_accepted |= not reason.is_failure
        self._answered.set()

    def _on_disconnect(self, *details: Any) -> None:
        if not self._answered.is_set():
            self.refusal = hang_up_hint(self._settings)
            self._answered.set()

    def _on_publish(self, client: paho.Client, userdata: Any, mid: int, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self.denial = str(reason)
        hasten(client)

    def start(self) -> None:
        """Connect in the background."""
        self._client.connect_async(*self._address, keepalive=KEEPALIVE)
        self._client.loop_start()

    def wait_for_answer(self, timeout: float) -> bool:
        """Until the broker has first accepted or refused the connection."""
        return self._answered.wait(timeout)

    def __enter__(self) -> Self:
        """Connect now, or say why not."""
        try:
            self._client.connect(*self._address, keepalive=KEEPALIVE)
        except OSError as error:
            problem = connection_problem(error, self._settings)
            raise WearlineError(f"cannot reach the broker at {self._url}: {problem}") from error
        self._client.loop_start()
        if not self.wait_for_answer(20) or self.refusal:
            self.close()
            raise WearlineError(
                f"cannot use the broker at {self._url}: {self.refusal or 'it does not answer'}"
            )
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        try:
            if kind is None:
                self.flush()
        finally:
            self.close()

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    @property
    def protocol(self) -> Literal["3.1.1", "5"]:
        return "5" if self._client.protocol == paho.MQTTv5 else "3.1.1"

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    def publish(self, topic: str, payload: bytes, retain: bool = False, timeout: float = 60) -> None:
        """Waits while too many messages are unconfirmed. Messages sent while disconnected go on reconnecting."""
        self._confirm(_WINDOW - 1, timeout)
        info = self._client.publish(topic, payload, qos=1, retain=retain)
        info.rc = MQTTErrorCode.MQTT_ERR_SUCCESS  # paho has queued it, but would refuse to wait for it
        self._unconfirmed.append(info)

    def flush(self, timeout: float = 60) -> None:
        """Wait until the broker has confirmed everything."""
        self._confirm(0, timeout)

    def _confirm(self, leave: int, timeout: float) -> None:
        pending = self._unconfirmed
        while pending and (pending[0].is_published() or len(pending) > leave):
            pending[0].wait_for_publish(timeout)
            if not pending[0].is_published():
                raise WearlineError(
                    f"the broker at {self._url} has not confirmed a message in {timeout:g} seconds"
                )
            pending.popleft()

"""Where an MQTT broker is, how to log in to it, and what a failure to do so may mean."""

import socket
import ssl
from typing import Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

import paho.mqtt.client as paho

from wearline.config.brokers import MqttSettings
from wearline.config.login import host_and_port, redact, secret, tls_context
from wearline.core.errors import WearlineError

KEEPALIVE = 15


class Scheme(NamedTuple):
    port: int
    secure: bool
    websocket: bool


_SCHEMES = {
    "mqtt": Scheme(1883, secure=False, websocket=False),
    "tcp": Scheme(1883, secure=False, websocket=False),
    "mqtts": Scheme(8883, secure=True, websocket=False),
    "ssl": Scheme(8883, secure=True, websocket=False),
    "ws": Scheme(80, secure=False, websocket=True),
    "wss": Scheme(443, secure=True, websocket=True),
}


def scheme(settings: MqttSettings) -> Scheme:
    url = settings.url or ""
    name = url.partition("://")[0].lower() if "://" in url else "mqtt"
    if name not in _SCHEMES:
        raise _not_a_broker(url)
    return _SCHEMES[name]


def address(settings: MqttSettings) -> tuple[str, int]:
    url, kind = settings.url or "", scheme(settings)
    host, port = host_and_port(url, "the broker's URL", kind.port)
    if not port:
        raise _not_a_broker(url)
    if _parts(settings).path.strip("/") and not kind.websocket:
        raise WearlineError("the broker's URL takes no topic: set `mqtt.input`, or list [[mqtt.topics]]")
    return host, port


def _not_a_broker(url: str) -> WearlineError:
    return WearlineError(
        f"the broker must be mqtt://HOST:PORT, or the same with mqtts, ws or wss, not {redact(url)!r}"
    )


def _parts(settings: MqttSettings) -> SplitResult:
    url = settings.url or ""
    return urlsplit(url if "://" in url else f"//{url}")


def configure(client: paho.Client, settings: MqttSettings) -> paho.Client:
    """Give a client the transport, the login and TLS. Secrets are read anew, so they can be rotated."""
    address(settings)
    url, kind = _parts(settings), scheme(settings)
    password = secret("WEARLINE_MQTT_PASSWORD", settings.password_file) or unquote(url.password or "")
    if username := unquote(url.username or "") or settings.username:
        client.username_pw_set(username, password or None)
    if kind.secure:
        context = tls_context(settings)
        if settings.alpn:
            context.set_alpn_protocols([settings.alpn])
        client.tls_set_context(context)
    elif settings.ca_file or settings.cert_file or settings.alpn:
        raise WearlineError("TLS files or `alpn` are set, but the broker's URL is not mqtts:// or wss://")
    if kind.websocket:
        client.transport = "websockets"
        client.ws_set_options((url.path or "/mqtt") + (f"?{url.query}" if url.query else ""))
    client.on_socket_open = _no_delay
    return client


def _no_delay(client: paho.Client, userdata: Any, connection: Any) -> None:
    # By its descriptor, because paho's WebSocket has no `setsockopt`.
    with socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as same:
        same.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def hang_up_hint(settings: MqttSettings) -> str:
    """The likely cause when a broker ends a connection before it has answered the login."""
    kind = scheme(settings)
    if not kind.secure:
        wanted = "TLS (wss://)" if kind.websocket else "TLS (mqtts://)"
    elif address(settings)[1] == 443 and not (kind.websocket or settings.alpn):
        wanted = "`mqtt.alpn`, or WebSockets (wss://)"
    else:
        wanted = "another client certificate" if settings.cert_file else "a client certificate"
    return f"it hung up without an answer, and may want {wanted}"


def connection_problem(error: OSError, settings: MqttSettings) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate cannot be trusted: {error.verify_message}"
    if isinstance(error, paho.WebsocketConnectionError):
        return "it takes no WebSocket at this port and path; the path is often /mqtt or /ws"
    if scheme(settings).secure and isinstance(error, ConnectionResetError | ssl.SSLEOFError):
        plain = "ws://" if scheme(settings).websocket else "mqtt://"
        return f"it hung up on the TLS handshake, and may want {plain} on this port"
    return str(error.strerror or error)

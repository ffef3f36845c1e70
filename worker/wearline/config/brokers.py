"""The [mqtt] and [kafka] settings."""

from typing import Annotated, Literal

import msgspec

from wearline.config.login import Login
from wearline.formats.settings import INPUT, Topic, is_prefix


class MqttSettings(Login, frozen=True, kw_only=True):
    url: str | None = None
    input: str = INPUT  # everything under it is Wearline's own payload
    topics: tuple[Topic, ...] = ()
    alerts: str = "wearline/alerts"
    forecasts: str = "wearline/forecasts"
    client_id: str | None = None  # by default, derived from the store
    protocol: Literal["auto", "3.1.1", "5"] = "auto"
    alpn: str | None = None  # the protocol to name in the TLS handshake, for a broker that shares port 443

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("alerts", "forecasts"):
            if (prefix := getattr(self, key)) and not is_prefix(prefix):
                raise ValueError(f"`{key}` must be a plain prefix such as wearline/{key}, not {prefix!r}")


class KafkaSettings(Login, frozen=True, kw_only=True):
    brokers: str | None = None  # HOST:PORT, or several with commas between
    topic: str = "wearline.in"
    group: Annotated[str, msgspec.Meta(min_length=1)] = "wearline"
    alerts: str = "wearline.alerts"
    forecasts: str = "wearline.forecasts"
    replies: str = "wearline.replies"
    rejected: str | None = None
    tls: bool = False  # a `ca_file` or `cert_file` implies it
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    session_timeout: Annotated[float, msgspec.Meta(ge=1, le=300)] = 10.0  # seconds

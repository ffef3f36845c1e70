"""Connecting to Kafka: the addresses, the login and TLS, and a plain reason when that fails."""

import asyncio
import logging
import re
import ssl
from contextlib import suppress
from typing import Any

from aiokafka import errors
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

from wearline.config.settings import KafkaSettings, host_and_port, redact, secret, tls_context
from wearline.core.errors import WearlineError

_TOPIC = re.compile(r"[\w.-]{1,249}", re.ASCII)
_PATIENCE = 5.0  # seconds for one broker to answer
FAILURES = (errors.KafkaError, OSError)  # a timeout is an OSError

Address = tuple[str, int]
# By the addresses of the settings. All clients share it, since some connect only when they first have to write.
_advertised: dict[tuple[Address, ...], list[Address]] = {}

# These log every retry, ten times a second. We report each problem once, with its cause.
for _library in ("aiokafka", "faust", "mode"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


class Unavailable(WearlineError):
    """Kafka cannot be used now. Trying again may help."""


class Denied(Unavailable):
    """Kafka cannot be used with these settings."""


class Cluster:
    def __init__(self, settings: KafkaSettings) -> None:
        self._given = tuple(_address(entry.strip()) for entry in (settings.brokers or "").split(","))
        self.name = f"Kafka at {','.join(map(_server, self._given))}"
        self.login = _login(settings)  # as aiokafka's keyword arguments
        _check_topics(settings)

    @property
    def addresses(self) -> list[Address]:
        """Those of the settings, then those that the brokers last advertised, which may outlive them."""
        return list(dict.fromkeys([*self._given, *_advertised.get(self._given, ())]))

    @property
    def servers(self) -> list[str]:
        return [_server(address) for address in self.addresses]

    async def partitions(self, topic: str) -> int:
        """How many the topic has. It asks on a new connection, because a client hides why its own failed."""
        causes = []
        for address in self.addresses:
            try:
                async with asyncio.timeout(_PATIENCE):
                    return await self._ask(address, topic)
            except FAILURES as error:
                causes.append(self.explain(error, topic))
        raise next((cause for cause in causes if isinstance(cause, Denied)), causes[0])

    async def _ask(self, address: Address, topic: str) -> int:
        connection = await create_conn(*address, client_id="wearline", **self.login)
        try:
            for _ in range(10):  # a broker that creates topics when asked needs a moment
                metadata = await connection.send(MetadataRequest([topic]))
                _advertised[self._given] = [(host, port) for _, host, port, *_ in metadata.brokers]
                code, _, _, partitions = metadata.topics[0][:4]
                if not code:
                    return len(partitions)
                if not errors.for_code(code).retriable:
                    break
                await asyncio.sleep(0.2)
            raise errors.for_code(code)()
        finally:
            with suppress(*FAILURES):
                connection.close()

    def explain(self, error: BaseException, topic: str) -> Unavailable:
        def problem(reason: str, kind: type[Unavailable] = Denied) -> Unavailable:
            return kind(f"cannot use {self.name}: {reason}")

        match error:
            case ssl.SSLCertVerificationError():
                return problem(f"its certificate cannot be trusted: {error.verify_message}")
            case errors.SaslAuthenticationFailed() | errors.AuthenticationFailedError():
                return problem("it refuses the user name or password")
            case errors.UnsupportedSaslMechanismError():
                return problem(f"it does not offer {self.login['sasl_mechanism']}: set `kafka.mechanism`")
            case errors.IllegalSaslStateError():
                return problem("this port takes no user name: remove `kafka.username`")
            case errors.TopicAuthorizationFailedError():
                return problem(f"it denies access to the topic {topic}")
            case errors.GroupAuthorizationFailedError():
                return problem("it denies access to the consumer group: set `kafka.group`")
            case errors.InvalidGroupIdError():
                return problem("it does not allow this `kafka.group`")
            case errors.InvalidSessionTimeoutError():
                return problem("it does not allow this `kafka.session_timeout`")
            case errors.UnknownTopicOrPartitionError():
                return problem(f"the topic {topic} does not exist: create it", Unavailable)
            case errors.KafkaConnectionError() | ConnectionResetError() | ssl.SSLError():
                return problem("it hung up. If that lasts, check the TLS and login settings", Unavailable)
            case TimeoutError():
                return problem("it does not answer", Unavailable)
            case ConnectionRefusedError():
                return problem("the connection is refused", Unavailable)
        return problem(getattr(error, "strerror", None) or str(error), Unavailable)


def _server(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _address(entry: str) -> Address:
    if "@" in entry or entry.rpartition("://")[0].lower() not in ("", "kafka", "plaintext"):
        raise WearlineError(
            f"a Kafka broker is HOST:PORT, here {redact(entry).rpartition('://')[2]!r}. "
            "TLS and the login go in the [kafka] settings"
        )
    return host_and_port(entry, "a Kafka broker", 9092)


def _login(settings: KafkaSettings) -> dict[str, Any]:
    login: dict[str, Any] = {"security_protocol": "PLAINTEXT"}
    if tls := settings.tls or settings.ca_file or settings.cert_file:
        login = {"security_protocol": "SSL", "ssl_context": tls_context(settings)}
    password = secret("WEARLINE_KAFKA_PASSWORD", settings.password_file)
    if bool(settings.username) != bool(password):
        raise WearlineError(
            "a Kafka login needs both `kafka.username` and a password, "
            "in WEARLINE_KAFKA_PASSWORD or `kafka.password_file`"
        )
    if password:
        login["security_protocol"] = "SASL_SSL" if tls else "SASL_PLAINTEXT"
        login["sasl_mechanism"] = settings.mechanism
        login["sasl_plain_username"], login["sasl_plain_password"] = settings.username, password
    return login


def _check_topics(settings: KafkaSettings) -> None:
    outputs = [settings.alerts, settings.forecasts, settings.replies, *filter(None, [settings.rejected])]
    for topic in (settings.topic, *outputs):
        if not _TOPIC.fullmatch(topic) or topic in (".", ".."):
            raise WearlineError(f"{topic!r} cannot name a Kafka topic: use letters, digits, `.`, `_` and `-`")
    if settings.topic in outputs:
        raise WearlineError(f"the Kafka topic {settings.topic} cannot be both the input and an output")

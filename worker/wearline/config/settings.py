"""Settings, as wearline.toml holds them."""

import difflib
import os
import re
import ssl
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec

from wearline.core.errors import WearlineError
from wearline.core.fleet import MAX_MACHINES
from wearline.core.forecast.policy import Policy
from wearline.files.settings import FileSettings
from wearline.formats.decoded import MAX_MESSAGE
from wearline.formats.settings import INPUT, Topic, is_prefix

Positive = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(gt=0)]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt key is an error, not a silent default."""


class PolicySettings(Section, frozen=True, kw_only=True):
    planned_cost: float | None = None
    failure_cost: float | None = None
    lead_time: float | None = None
    horizon: float | None = None
    min_remaining: float | None = None
    max_failure_probability: float | None = None
    max_hazard: float | None = None

    def resolve(self, override: "PolicySettings | None" = None) -> Policy:
        given = {
            name: value
            for layer in (self, override or self)
            for name in PolicySettings.__struct_fields__
            if (value := getattr(layer, name)) is not None
        }
        policy = Policy(**given)
        if ("planned_cost" in given) != ("failure_cost" in given):
            raise WearlineError("give the planned cost and the failure cost together: their ratio decides")
        return policy


class ComponentSettings(PolicySettings, frozen=True, kw_only=True):
    model: Path
    name: str | None = None  # by default, the component that the model was trained for
    machines: tuple[str, ...] = ("*",)
    where: dict[str, str | int | float] = {}
    # These override the model's own.
    running: str | None = None
    rollover: Positive | None = None
    max_gap: Positive | None = None


class SignalSettings(Section, frozen=True, kw_only=True):
    """Overrides the sensor checks that training derived."""

    low: float | None = None
    high: float | None = None
    zero_is_dropout: bool | None = None
    repeats: Positive | None = None
    jump: Positive | None = None
    patience: Positive | None = None


class Login(Section, frozen=True, kw_only=True):
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None  # by default, the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs its `cert_file`")


class MqttSettings(Login, frozen=True, kw_only=True):
    url: str | None = None
    input: str = INPUT  # everything under it is Wearline's own payload
    topics: tuple[Topic, ...] = ()
    alerts: str = "wearline/alerts"
    forecasts: str = "wearline/forecasts"
    client_id: str | None = None  # by default, derived from the store
    protocol: Literal["auto", "3.1.1", "5"] = "auto"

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


class RedisSettings(Login, frozen=True, kw_only=True):
    prefix: str = "wearline"


class Receiver(Login, frozen=True, kw_only=True):
    """A webhook or an Alertmanager that needs more than a URL."""

    url: str | None = None
    url_file: Path | None = None  # for a URL that is itself a secret
    token_file: Path | None = None
    secret_file: Path | None = None  # signs a webhook's requests
    timeout: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 15.0


class Limits(Section, frozen=True, kw_only=True):
    message_bytes: Count = MAX_MESSAGE
    machines: Count = MAX_MACHINES
    metric_parts: Annotated[int, msgspec.Meta(ge=0)] = 1000  # parts with series of their own


class Settings(Section, frozen=True, kw_only=True):
    model: Path | None = None
    components: tuple[ComponentSettings, ...] = ()
    machines: Path | None = None
    tags: Path | None = None
    policy: PolicySettings = PolicySettings()
    signals: dict[str, SignalSettings] = {}
    store: str = "wearline.db"
    restart_averages: bool = False
    listen: str = "127.0.0.1:8470"
    token_file: Path | None = None
    no_token: bool = False  # serve anyone who can reach `listen`
    publish_forecasts: bool = False
    silent_after: Positive | None = None  # seconds; by default, learnt from each machine's pace
    mqtt: MqttSettings = MqttSettings()
    kafka: KafkaSettings = KafkaSettings()
    redis: RedisSettings = RedisSettings()
    webhook: str | tuple[str | Receiver, ...] = ()
    alertmanager: str | tuple[str | Receiver, ...] = ()
    alertmanager_resend: Positive = 60.0  # seconds
    alertmanager_lapse: Annotated[float, msgspec.Meta(gt=0, le=1e8)] = 7 * 86400.0
    limits: Limits = Limits()
    files: FileSettings = FileSettings()


def load_settings(path: Path | None) -> Settings:
    """Paths in the file count from the file's own folder."""
    if path is None:
        return Settings()

    def to_path(kind: type, value: Any) -> Path:
        if not isinstance(value, str):
            raise TypeError("Expected a path")
        try:
            return path.parent / Path(value).expanduser()
        except RuntimeError:
            raise ValueError(f"{value!r} is in no known home folder") from None

    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        settings = msgspec.convert(document, Settings, dec_hook=to_path)
    except OSError as error:
        raise WearlineError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError:
        raise WearlineError(f"{path} is not UTF-8 text: save it as that") from None
    except ValueError as error:
        problem = str(error).replace("`$.", "`")
        raise WearlineError(f"{path}: {problem}{_hint(problem)}") from error
    if "store" in document and "://" not in settings.store:
        settings = msgspec.structs.replace(settings, store=str(to_path(Path, settings.store)))
    return settings


_SECTIONS: dict[str, type[msgspec.Struct]] = {
    "": Settings,
    "policy": PolicySettings,
    "mqtt": MqttSettings,
    "mqtt.topics": Topic,
    "kafka": KafkaSettings,
    "redis": RedisSettings,
    "components": ComponentSettings,
    "limits": Limits,
    "webhook": Receiver,
    "alertmanager": Receiver,
}


def _hint(problem: str) -> str:
    """For the usual slips: a key that is misspelt or under the wrong heading, and a heading of the wrong kind."""
    if found := re.fullmatch(r"Expected `.*array`, got `object` - at `([\w.]+)`", problem):
        return f". Write its heading as [[{found[1]}]]" if found[1] in _SECTIONS else ""
    if not (
        found := re.fullmatch(r"Object contains unknown field `(.*?)`(?: - at `([\w.]+)[^`]*`)?", problem)
    ):
        return ""
    key, here = found[1].replace("-", "_"), _SECTIONS.get(found[2] or "")
    if here and key not in here.__struct_fields__:
        if key in Settings.__struct_fields__:
            return ". It belongs at the top, above every heading"
        if key in PolicySettings.__struct_fields__:
            return ". It belongs under [policy]"
    close = difflib.get_close_matches(key, here.__struct_fields__ if here else (), 1)
    return f". Did you mean `{close[0]}`?" if close else ""


def secret(variable: str, file: Path | None) -> str | None:
    """A secret from the environment variable, else from the file that `<variable>_FILE` or a setting names."""
    if value := os.environ.get(variable):
        try:
            value.encode()
        except UnicodeError:
            raise WearlineError(f"the secret in {variable} is not UTF-8 text") from None
        return value
    return read_secret(os.environ.get(f"{variable}_FILE") or file)


def read_secret(name: Path | str | None) -> str | None:
    if not name:
        return None
    try:
        return Path(name).read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, ValueError) as error:
        raise WearlineError(
            f"cannot read the secret in {name}: {getattr(error, 'strerror', 'not text')}"
        ) from None


def tls_context(login: Login) -> ssl.SSLContext:
    """Always verifies the server's certificate and name."""
    try:
        context = ssl.create_default_context(cafile=login.ca_file)
        if login.cert_file:
            context.load_cert_chain(login.cert_file, login.key_file, password="")
    except OSError as error:
        files = ", ".join(str(f) for f in (login.ca_file, login.cert_file, login.key_file) if f)
        raise WearlineError(f"cannot load the TLS files ({files}): {error.strerror or error}") from error
    return context


def redact(url: str) -> str:
    """A URL fit for logs: without its user, password or query."""
    scheme = match[0] if (match := re.match(r"[\w+]+://", url)) else ""
    login, _, place = url.removeprefix(scheme).rpartition("@")
    if re.search(r"\?.*=", login):  # the @ may be in the query, and what follows it a part of a password
        return scheme + "…"
    return scheme + place.partition("?")[0]


def check_password(url: str, what: str) -> None:
    """A bare `/`, `?` or `#` in it would end the host early, and a piece of the password pass for the port."""
    login = url.partition("://")[2].rpartition("@")[0]
    if re.search(r"[/?#\[\]]", login) and not re.search(r"\?.*=", login):
        raise WearlineError(f"the user and password in {what} must be percent-encoded, such as %2F for /")


def host_and_port(address: str, what: str, default_port: int | None = None) -> tuple[str, int]:
    check_password(address, what)
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = default_port if parts.port is None else parts.port
        if parts.hostname and port is not None:
            parts.hostname.encode("idna")
            return parts.hostname, port
    except UnicodeError:
        raise WearlineError(f"{what} has {redact(address)!r}, which is not a host name") from None
    except ValueError:
        pass
    raise WearlineError(f"{what} must give HOST:PORT, not {redact(address)!r}")

"""Settings, as wearline.toml holds them."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec

from wearline.config.brokers import KafkaSettings as KafkaSettings
from wearline.config.brokers import MqttSettings as MqttSettings
from wearline.config.login import Login as Login
from wearline.config.login import check_password as check_password
from wearline.config.login import host_and_port as host_and_port
from wearline.config.login import read_secret as read_secret
from wearline.config.login import redact as redact
from wearline.config.login import secret as secret
from wearline.config.login import tls_context as tls_context
from wearline.config.section import Section
from wearline.core.errors import WearlineError
from wearline.core.fleet import MAX_MACHINES
from wearline.core.forecast.policy import Policy
from wearline.files.settings import FileSettings
from wearline.formats.decoded import MAX_MESSAGE
from wearline.formats.settings import Topic

Positive = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(gt=0)]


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
    """An engineer's alarm limits, and overrides of the sensor checks that training derived."""

    alarm_above: float | None = None
    alarm_below: float | None = None
    low: float | None = None
    high: float | None = None
    zero_is_dropout: bool | None = None
    repeats: Positive | None = None
    jump: Positive | None = None
    patience: Positive | None = None
    seen_low: float | None = None
    seen_high: float | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.alarm_below, self.alarm_above) if limit is not None]
        if not all(abs(limit) < 1e38 for limit in limits) or limits != sorted(set(limits)):
            raise ValueError("`alarm_below` and `alarm_above` must be finite, and the first below the second")

    def checks(self) -> dict[str, Any]:
        given = msgspec.structs.asdict(self).items()
        return {name: value for name, value in given if value is not None and not name.startswith("alarm")}


class RedisSettings(Login, frozen=True, kw_only=True):
    prefix: str = "wearline"
    sentinel_password_file: Path | None = None  # for Sentinels that ask for a password


class Receiver(Login, frozen=True, kw_only=True):
    """A webhook or an Alertmanager that needs more than a URL."""

    url: str | None = None
    url_file: Path | None = None  # for a URL that is itself a secret
    token_file: Path | None = None
    secret_file: Path | None = None  # signs a webhook's requests
    timeout: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 15.0


class HistorySettings(Section, frozen=True, kw_only=True):
    # For the whole store. By default 256, or a quarter of Redis's `maxmemory` if that is less. 0 keeps no readings.
    megabytes: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None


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
    # The rules for age, for every component that gives none and for a worker with no model.
    running: str | None = None
    rollover: Positive | None = None
    max_gap: Positive | None = None
    listen: str = "127.0.0.1:8470"
    token_file: Path | None = None
    operator_token_file: Path | None = None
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
    history: HistorySettings = HistorySettings()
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
    "history": HistorySettings,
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

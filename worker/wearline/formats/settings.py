"""The `[[mqtt.topics]]` entries of wearline.toml."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import msgspec

from wearline.formats.patterns import PLACEHOLDER, Pattern, placeholders

INPUT = "wearline/in"
REPLIES = "wearline/replies"
SPARKPLUG = "spBv1.0"

Lifecycle = Literal["installed", "replaced", "failed", "retired"]

_COMMON = {"machine", "machine_name", "names", "signals", "meter", "attributes", "ignore", "gather"}
_TIMED = _COMMON | {"steady", "timezone", "receipt_time"}
_QUALITY = {"quality", "good_quality"}
_PATHS = {"items", "values", "signal", "value", "time", "event", "events", "component"}
_APPLY: dict[str, set[str]] = {
    "wearline": set(),
    "value": _TIMED | _QUALITY,
    "json": _TIMED | _QUALITY | _PATHS,
    "telegraf": _TIMED | _QUALITY | {"signal"},
    "thingsboard": _TIMED,
    "opcua": _TIMED,
    "sparkplug": _COMMON | {"receipt_time", "rebirth"},
}
FORMATS = tuple(_APPLY)


class Topic(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A *field* below is a placeholder of the topic or a name in the payload; `{a}-{b}` joins several."""

    topic: str
    format: str = "wearline"
    machine: str | None = None  # the field that names the machine
    machine_name: str | None = None  # or the one machine that this topic is about
    names: str | None = None  # how a value's name splits, such as "{machine}.{signal}"
    signals: dict[str, str] = {}  # the model's name to the plant's
    meter: str = "meter"  # the plant's name for it
    attributes: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()  # shell patterns, for names and topics
    steady: bool = False  # the plant publishes only changes
    gather: Annotated[float, msgspec.Meta(ge=0, le=3600)] = 1.0  # seconds to wait for the rest of a reading
    timezone: str | None = None  # of times that state none
    receipt_time: bool = False  # disregard the payload's times
    items: str | None = None  # the field that holds a list of records
    values: str | None = None  # the field that holds the signals
    signal: str | None = None  # the field that names the signal
    value: str | None = None  # and the one that holds its value
    time: str | None = None
    quality: str | None = None
    good_quality: tuple[str | int | bool, ...] = ()
    event: str | None = None
    events: dict[Lifecycle, tuple[str | int, ...]] = {}  # the plant's words for each
    component: str | None = None
    rebirth: bool = False  # ask Sparkplug nodes for their births, which writes to the plant

    def __post_init__(self) -> None:
        try:
            self._check_keys()
            self._check_names(Pattern(self.topic).names)
            if self.format == "sparkplug":
                sparkplug_levels(self.topic)
        except ValueError as error:
            raise ValueError(f"the topic {self.topic!r}: {error}") from None

    def _check_keys(self) -> None:
        if self.format not in FORMATS:
            raise ValueError(f"the format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        given = msgspec.to_builtins(self).keys() - {"topic", "format"}
        if unused := sorted(given - _APPLY[self.format]):
            fitting = ", ".join(name for name, keys in _APPLY.items() if unused[0] in keys)
            raise ValueError(f"`{unused[0]}` does not apply to the format {self.format!r}, only to {fitting}")
        for first, second in (("machine", "machine_name"), ("values", "value"), ("time", "receipt_time")):
            if {first, second} <= given:
                raise ValueError(f"give `{first}` or `{second}`, not both")
        if not self.event and given & {"events", "component"}:
            raise ValueError("`events` and `component` need `event`, the field that holds the event")
        if len({*self.signals.values(), self.meter}) <= len(self.signals) - ("meter" in self.signals):
            raise ValueError("`signals` and `meter` use one of the plant's names twice")
        try:
            ZoneInfo(self.timezone) if self.timezone else None
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{self.timezone!r} is not a time zone such as Europe/Berlin") from None

    def _check_names(self, captured: list[str]) -> None:
        used = {"machine", "signal"} if self.format in ("value", "json") else {"machine"}
        for field in (self.machine, self.signal):
            if {"{", "}"} & set(PLACEHOLDER.sub("", field or "")):
                raise ValueError(f"a brace in {field!r} is not closed")
            used |= set(PLACEHOLDER.findall(field or "")) or {field or ""}
        if captured and self.format == "wearline":
            raise ValueError('it has placeholders, so it needs a `format`, such as "value" or "json"')
        if stray := [name for name in captured if name not in used]:
            raise ValueError(f"nothing uses {{{stray[0]}}}: write {{machine}}, or + for any level")
        if self.names is not None and not {"signal"} <= set(placeholders(self.names)) <= {
            "machine",
            "signal",
        }:
            raise ValueError('`names` must hold {signal} and may hold {machine}, like "{machine}.{signal}"')
        if self.machine and self.format in ("value", "sparkplug"):
            known = captured + ["group", "node", "device"] * (self.format == "sparkplug")
            if not set(PLACEHOLDER.findall(self.machine) or [self.machine]) <= set(known):
                raise ValueError(
                    f"`machine` can use only {', '.join(known) or 'placeholders of the topic'}; "
                    "for a fixed name, use `machine_name`"
                )


def is_prefix(text: str) -> bool:
    """Whether a machine's name can follow it, as one more level of a topic."""
    return bool(text) and text.isprintable() and not set(text) & set("+#{}") and not text.endswith("/")


def sparkplug_levels(topic: str) -> tuple[str, str, str]:
    """The group, node and device that a pattern asks for. Every type of message is needed, whatever it says."""
    levels = topic.removesuffix("#").removesuffix("/").split("/")
    if levels[0] not in (SPARKPLUG, "") or len(levels) > 5 or (len(levels) < 4 and not topic.endswith("#")):
        raise ValueError(f"a Sparkplug topic is {SPARKPLUG}/#, or {SPARKPLUG}/GROUP/+/NODE/#")
    _, group, _, node, device = levels + ["+"] * (5 - len(levels))
    return group, node, device

"""From a plant's names to machines and signals. Every plant format ends here."""

import fnmatch
import re
from collections.abc import Iterable, Mapping
from math import isfinite, nan
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from wearline.core.events import BAD, MAX_NAME, Event, name_problem
from wearline.formats.fields import fill
from wearline.formats.items import (
    MAX_SIGNALS,
    Malformed,
    NoZone,
    Receipt,
    to_attributes,
    to_name,
    to_time,
    to_value,
)
from wearline.formats.patterns import expression
from wearline.formats.recent import Recent
from wearline.formats.rounds import METER, Fragment
from wearline.formats.settings import Topic
from wearline.formats.tags import Tag
from wearline.formats.units import without_unit

_EARLIEST = 631152000.0  # 1990: an earlier time is a clock that was never set, or an uptime
_WORDS = {"on": 1.0, "off": 0.0} | dict.fromkeys(("nan", "-nan", "inf", "-inf", "infinity", "-infinity"), BAD)

Piece = Fragment | Event | Malformed


class Source(NamedTuple):
    path: str  # what its tags' full names start with: the topic, or a Sparkplug device
    machine: str | None  # that its values are about, unless their names say otherwise


class Mapper:
    """One for each topic in the settings."""

    def __init__(self, topic: Topic, tags: Mapping[str, Tag], receipt: Receipt) -> None:
        self.topic, self.receipt, self._tags = topic, receipt, tags
        self._zone = ZoneInfo(topic.timezone) if topic.timezone else None
        self._renamed = {topic.meter: METER} | {theirs: ours for ours, theirs in topic.signals.items()}
        self._taken = set(self._renamed.values())
        self._names = topic.names and re.compile(expression(topic.names, ".+?").replace(r"\*", ".*?"))
        self._ignored = topic.ignore and re.compile("|".join(map(fnmatch.translate, topic.ignore)))
        self._numeric = Recent[str, bool]()  # signals that have been numbers
        self._gateways = Recent[str | None, bool]()  # not machines: their tags belong to others
        self._described = Recent[str, dict[str, float | str]]()  # by machine
        self.unlisted = Recent[str, bool](1000)  # tags that nothing maps, for the dry run

    def ignores(self, name: str) -> bool:
        return bool(self._ignored and self._ignored.match(name))

    def source(self, path: str, *places: Mapping[str, Any], default: object = None) -> Source:
        """`places` hold the fields that may name the machine."""
        machine = self.topic.machine_name or fill(self.topic.machine or "machine", *places)
        if machine is None and self.topic.machine:
            raise Malformed(f"it lacks `{self.topic.machine}`, which names the machine")
        machine = default if machine is None else machine
        return Source(path, None if machine is None else to_name(machine))

    def time(self, value: object) -> float:
        """NaN if the payload gives none."""
        if self.topic.receipt_time or value in (None, 0, ""):
            return nan
        if isinstance(value, str) and value.startswith(("0001-", "1601-")):  # OPC UA's and Windows's null
            return nan
        try:
            time = to_time(value, self._zone)
        except NoZone as error:
            raise Malformed(f"{error}, or set the topic's `timezone`") from None
        if time < _EARLIEST:
            raise Malformed("its time is before 1990: set the device's clock, or `receipt_time = true`")
        return time

    def resolve(self, source: Source, names: Iterable[str]) -> dict[str, Tag]:
        """What each of the names stands for, if anything."""
        names = [name for name in names if not (name_problem(name) or self.ignores(name))]
        listed = {name: tag for name in names if (tag := self._listed(source, name))} if self._tags else {}
        if any(tag.machine != source.machine for tag in listed.values()):
            self._gateways.put(source.machine, True)
        machine = None if self._gateways.get(source.machine) else source.machine
        for name in names:
            if name in listed:
                continue
            if tag := self._named(machine, name):
                listed[name] = tag
            elif machine is None and not self._tags and not self._names:
                raise Malformed("nothing names its machine: set the topic's `machine`, or give a tag table")
            else:
                self.unlisted.put(self._full(source, name), True)
        return listed

    def _listed(self, source: Source, name: str) -> Tag | None:
        tags = self._tags
        return tags.get(self._full(source, name)) or tags.get(f"{source.machine}/{name}") or tags.get(name)

    def _full(self, source: Source, name: str) -> str:
        return source.path if self.topic.format == "value" else f"{source.path}/{name}"

    def _named(self, machine: str | None, name: str) -> Tag | None:
        if self._names:
            if not (match := self._names.fullmatch(name)):
                return None
            machine, name = match.groupdict().get("machine", machine), match["signal"]
        if machine is None or (name in self._taken and name not in self._renamed):
            return None
        return Tag(machine, self._renamed.get(name, name))

    def read(
        self, source: Source, time: float, values: Mapping[str, Any], steady: bool = False
    ) -> list[Piece]:
        """One moment's values, as a fragment for each machine. Attributes come first, as events."""
        steady = steady or self.topic.steady
        numbers: dict[str, dict[str, float]] = {}
        attributes: dict[str, dict[str, Any]] = {}
        text = None
        for name, tag in self.resolve(source, values).items():
            raw = values[name]
            if tag.signal in self.topic.attributes:
                attributes.setdefault(tag.machine, {})[tag.signal] = None if raw is BAD else raw
            elif (number := self._number(tag, raw)) is None:
                text = name
            else:  # a null must not leave a steady signal at its old value
                numbers.setdefault(tag.machine, {})[tag.signal] = BAD if steady and raw is None else number
        if text is not None and not numbers and not attributes and self.topic.format != "sparkplug":
            raise Malformed(
                f"{text!r} is not a number; if it is no signal, list it under the topic's `ignore`"
            )
        pieces = [x for machine, told in attributes.items() for x in self.describe(machine, told)]
        for machine, signals in numbers.items():
            try:
                pieces += self.fragment(machine, time, signals, steady)
            except Malformed as error:
                pieces.append(error.with_traceback(None))
        return pieces

    def _number(self, tag: Tag, raw: object) -> float | None:
        """None for text in something that has never been a number, such as a status or a name."""
        number = to_value(raw)
        if number == BAD:
            number = to_value(without_unit(raw))
        if number == BAD and isinstance(raw, str):
            word = _WORDS.get(raw[:MAX_NAME].strip().lower())
            if word is None:
                return BAD if self._numeric.get(tag.signal) else None
            number = word
        if isfinite(number):
            self._numeric.put(tag.signal, True)
            return to_value(number * tag.scale + tag.offset)
        return number

    def fragment(self, machine: str, time: float, values: dict[str, float], steady: bool) -> list[Piece]:
        pieces: list[Piece] = []
        if len(values) > MAX_SIGNALS:
            return [Malformed(f"{machine!r} has more than {MAX_SIGNALS} signals: `ignore` some")]
        if (meter := values.get(METER, nan)) < 0 or meter >= 1e15:
            values[METER] = nan
            pieces.append(Malformed(f"the meter of {machine!r} must be a good number, 0 or more"))
        stamped = time != time
        if stamped and self.receipt.retained and self.topic.steady:  # the last change is the present value
            time = self.receipt.now
        elif stamped and not (self.receipt.retained and values.get(METER, nan) >= 0):
            time = self.receipt.stamp()
        return [*pieces, Fragment(to_name(machine), time, values, steady, stamped, self.topic.gather)]

    def describe(self, machine: str, told: dict[str, Any]) -> list[Piece]:
        """Nothing unless one has changed, because a plant may repeat its attributes in every message.

        Then all of them: a component's `where` may need several, and they may have come apart.
        """
        try:
            known = self._described.get(to_name(machine), {})
            if (attributes := to_attributes(known | to_attributes(told))) == known:
                return []
        except Malformed as error:
            return [error.with_traceback(None)]
        size = sum(1 + len(str(value)) // MAX_NAME for value in attributes.values())
        return [Event(machine, "described", attributes=self._described.put(machine, attributes, size))]

"""Which decoder reads which topic, and what to subscribe to."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from wearline.core.errors import WearlineError
from wearline.formats import json, thingsboard, value, wearline
from wearline.formats.compression import GZIP, inflate
from wearline.formats.items import Item, Malformed, Receipt
from wearline.formats.mapping import Mapper, Piece
from wearline.formats.opcua import OpcUa
from wearline.formats.patterns import MAX_TOPIC, PLACEHOLDER, Pattern, disjoint, overlap
from wearline.formats.recent import Recent
from wearline.formats.settings import SPARKPLUG, Topic, is_prefix, sparkplug_levels
from wearline.formats.tags import Tag
from wearline.formats.telegraf import Telegraf

if TYPE_CHECKING:
    from wearline.formats.sparkplug import Sparkplug

Decode = Callable[[str, dict[str, str], bytes], Sequence[Item | Piece]]

_STATELESS = {"value": value, "json": json, "thingsboard": thingsboard}


class Routes:
    """The first match wins: our own output, our own input, Sparkplug, then the other topics in their order."""

    def __init__(
        self,
        topics: Sequence[Topic],
        tags: Mapping[str, Tag],
        memory: Mapping[bytes, bytes],
        receipt: Receipt,
        own: str,
        outputs: Sequence[str],
        max_message: int,
    ) -> None:
        self._receipt, self._outputs = receipt, tuple(f"{output}/" for output in outputs if output)
        self._max_message = max_message
        self.mappers = [Mapper(topic, tags, receipt) for topic in topics]
        self.sparkplug: Sparkplug | None = None
        self.unmatched = Recent[str, bool](1000)  # topics, for the dry run
        self._routes: list[tuple[Pattern, Mapper | None, Decode]] = [(_own_pattern(own), None, self._own)]
        for place, topic in enumerate(topics):
            _check(topic, topics[:place], bool(tags), own)
        self._add_sparkplug([m for m in self.mappers if m.topic.format == "sparkplug"], memory, max_message)
        for mapper in self.mappers:
            if mapper.topic.format != "sparkplug":
                self._routes.append((Pattern(mapper.topic.topic), mapper, self._decoder(mapper)))
        wanted = [pattern.filter for pattern, _, _ in self._routes]
        for text in wanted:
            if output := next((one for one in self._outputs if text.startswith(one)), None):
                raise WearlineError(
                    f"nothing on {text} would be read, because Wearline publishes under {output} itself: "
                    "move one of them"
                )
        self.filters = disjoint(wanted)
        # Whether all that the filters can bring is Wearline's own payload, so that no topic need be looked at.
        self.plain = all(topic.format == "wearline" for topic in topics) and all(
            text in wanted and not any(overlap(text, f"{output}#") for output in self._outputs)
            for text in self.filters
        )

    def _add_sparkplug(self, mappers: list[Mapper], memory: Mapping[bytes, bytes], max_message: int) -> None:
        if mappers:
            from wearline.formats.sparkplug import Sparkplug  # protobuf is loaded only for those who use it

            self.sparkplug = Sparkplug(mappers, self._receipt, memory, max_message)
            for mapper in mappers:
                group, node, _ = sparkplug_levels(mapper.topic.topic)
                pattern = Pattern(Pattern(f"{SPARKPLUG}/{group}/+/{node}/#").filter)
                self._routes.append((pattern, mapper, partial(self.sparkplug.decode, mapper.topic.rebirth)))

    def _decoder(self, mapper: Mapper) -> Decode:
        if mapper.topic.format == "wearline":
            return self._own
        if mapper.topic.format == "opcua":
            return OpcUa(mapper).decode
        if mapper.topic.format == "telegraf":
            return Telegraf(mapper).decode
        return partial(_STATELESS[mapper.topic.format].decode, mapper)

    def _own(self, topic: str, captured: dict[str, str], payload: bytes) -> Sequence[Item]:
        return wearline.decode(payload, self._receipt)

    def decode(self, topic: str, payload: bytes) -> Sequence[Item | Piece]:
        if topic.startswith(self._outputs):
            return ()
        for pattern, mapper, decode in self._routes:
            if mapper and len(topic) > MAX_TOPIC:
                raise Malformed(f"the topic is longer than {MAX_TOPIC:,} characters")
            if (captured := pattern.match(topic)) is not None:
                # A Sparkplug node numbers its messages, so skipping one would look like a gap.
                skip = mapper and mapper.topic.format != "sparkplug" and mapper.ignores(topic)
                cleared = mapper and not payload  # how a retained message is deleted
                if skip or cleared:
                    return ()
                if mapper and mapper.topic.format != "wearline" and payload.startswith(GZIP):
                    payload = inflate(payload, self._max_message)
                return decode(topic, captured, payload)
        self.unmatched.put(topic[:MAX_TOPIC], True)
        return ()


def _own_pattern(own: str) -> Pattern:
    try:
        if not is_prefix(own):
            raise ValueError("it must be a plain prefix, such as wearline/in")
        return Pattern(f"{own}/#")
    except ValueError as error:
        raise WearlineError(f"mqtt.input is {own!r}: {error}") from None


def _check(topic: Topic, earlier: Sequence[Topic], has_tags: bool, own: str) -> None:
    """What can only be judged beside the other settings."""
    text, problem = topic.topic, None
    named = topic.machine or topic.machine_name or "{machine}" in text + (topic.names or "") or has_tags
    if topic.format != "wearline" and f"{text}/".startswith(f"{own}/"):
        problem = f"{own}/# is for Wearline's own payload: use another topic, or move mqtt.input"
    elif topic.format in ("value", "opcua") and not named:
        problem = "nothing names the machine: put {machine} in it, set `machine`, or give a tag table"
    elif wider := next((other.topic for other in earlier if _shadows(other, topic)), None):
        problem = f"{wider!r} comes first and takes all of its messages: list the narrower first"
    if problem:
        raise WearlineError(f"the topic {text!r}: {problem}")


def _shadows(first: Topic, second: Topic) -> bool:
    if "sparkplug" in (first.format, second.format) or first.format == second.format == "wearline":
        return False
    wide = PLACEHOLDER.sub("+", first.topic)  # not a filter if a placeholder is only part of its level
    return disjoint([Pattern(first.topic).filter, Pattern(second.topic).filter]) == [wide]

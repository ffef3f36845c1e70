"""Which machines each living Sparkplug node and device speaks for."""

from contextlib import suppress

from wearline.formats.items import Malformed
from wearline.formats.mapping import Mapper, Source
from wearline.formats.patterns import Pattern
from wearline.formats.settings import sparkplug_levels
from wearline.formats.sparkplug_births import Birth
from wearline.formats.sparkplug_metrics import is_number, is_wanted


class Roster:
    """A node is `group/node`, and its own metrics are under the device name ""."""

    def __init__(self, mappers: list[Mapper]) -> None:
        self._entries = [(Pattern("/".join(sparkplug_levels(m.topic.topic))), m) for m in mappers]
        self._machines: dict[tuple[str, str], set[str]] = {}
        # By a node's or device's own name, when it is a machine's: the times of birth of all who have it.
        self._namesakes: dict[str, dict[tuple[str, str], float]] = {}

    def entry(self, node: str, device: str) -> tuple[Mapper, Source] | None:
        """None if the settings leave it out."""
        (group, edge), path = node.split("/"), f"{node}/{device}".removesuffix("/")
        for pattern, mapper in self._entries:
            if (captured := pattern.match(f"{node}/{device}")) is not None:
                field = mapper.topic.machine or ""
                if mapper.ignores(path) or (not device and (field == "device" or "{device}" in field)):
                    return None
                fields = {"group": group, "node": edge, "device": device}
                return mapper, mapper.source(path, captured, fields, default=device or edge)
        return None

    def add(self, node: str, device: str, birth: Birth) -> set[str]:
        machines = self._machines[node, device] = set()
        with suppress(Malformed):  # its messages are rejected with the reason
            if entry := self.entry(node, device):
                mapper, source = entry
                names = [
                    x for x, kind in birth.types.items() if is_number(kind) and is_wanted(x, mapper.topic)
                ]
                machines.update(tag.machine for tag in mapper.resolve(source, names).values())
        if (name := _own_name(node, device)) in machines:
            self._namesakes.setdefault(name, {})[node, device] = birth.time
        return machines

    def remove(self, node: str, device: str) -> set[str]:
        name = _own_name(node, device)
        if self._namesakes.get(name, {}).pop((node, device), None) is not None and not self._namesakes[name]:
            del self._namesakes[name]
        return self._machines.pop((node, device), set())

    def check_unique(self, mapper: Mapper, source: Source, node: str, device: str) -> None:
        """Two nodes may each have a `Pump 1`. Unless the settings say so, they are not one machine."""
        topic, namesakes = mapper.topic, self._namesakes.get(source.machine or "", {})
        if (node, device) in namesakes and not (
            topic.machine or topic.machine_name or "{machine}" in topic.topic
        ):
            first, _ = min(namesakes, key=lambda sender: (namesakes[sender], sender))
            if first != node:
                raise Malformed(
                    f"{first} also has a {source.machine!r}. If they are two machines, set the topic's "
                    'machine = "{group}/{node}/{device}"; if one, machine = "device"'
                )


def _own_name(node: str, device: str) -> str:
    return device or node.partition("/")[2]

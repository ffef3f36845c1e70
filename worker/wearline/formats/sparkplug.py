"""Sparkplug B: births declare names and aliases, data reports changes, and deaths end a session."""

import logging
from collections.abc import Mapping
from math import inf
from typing import Any

from wearline.core.events import Event
from wearline.formats import sparkplug_metrics as metrics
from wearline.formats.items import Malformed, Receipt
from wearline.formats.mapping import Mapper, Piece, Source
from wearline.formats.patterns import Pattern
from wearline.formats.recent import MAX_NOTES, Recent
from wearline.formats.settings import SPARKPLUG, sparkplug_levels
from wearline.formats.sparkplug_births import Birth, Births
from wearline.formats.sparkplug_schema import BOOLEAN, REBIRTH, Payload

log = logging.getLogger(__name__)

_KINDS = {"NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH"}
_ASK_EVERY = 60.0  # seconds between two requests to one node
_GRACE = 60.0  # seconds for a device to follow its node's birth


class Sparkplug:
    """One for all Sparkplug topics, because a node numbers its devices' messages together."""

    def __init__(self, mappers: list[Mapper], receipt: Receipt, memory: Mapping[bytes, bytes]) -> None:
        self._entries = [(Pattern("/".join(sparkplug_levels(m.topic.topic))), m) for m in mappers]
        self._receipt, self.births = receipt, Births(memory)
        self.requests: list[tuple[str, bytes]] = []
        self._awaited: dict[
            str, float
        ] = {}  # machines whose node was born again without them, and since when
        self._asked = Recent[tuple[str, str], float]()
        self._machines: dict[tuple[str, str], set[str]] = {}  # of each birth
        self._senders: dict[str, set[tuple[str, str]]] = {}  # the births of each machine
        for node, devices in self.births.nodes.items():
            for device, birth in devices.items():
                self._enrol(node, device, birth)

    def decode(self, topic: str, captured: dict[str, str], payload: bytes) -> list[Piece]:
        _, group, kind, edge, device, *extra = [*topic.split("/"), "", "", "", ""]
        if kind not in _KINDS or group == "STATE" or not payload:
            return []
        if not edge or any(extra) or (kind[0] == "D") != bool(device):
            raise Malformed(f"a Sparkplug topic is {SPARKPLUG}/GROUP/TYPE/NODE, then /DEVICE for a device")
        node, message = f"{group}/{edge}", metrics.parse(payload)
        if kind.endswith("BIRTH"):
            return self._birth(node, device, message)
        if self._receipt.retained:  # from a session that may be long over
            return []
        if kind == "NDEATH":
            birth = self.births.get(node, "")
            if birth and birth.bd_seq not in (None, metrics.bd_seq(metrics.named(message, birth))):
                return []  # the will of an earlier connection
            return _offline(self._forget(node, list(self.births.nodes.get(node, ()))))
        self._follow(node, device, message)
        if kind == "DDEATH":
            return _offline(self._forget(node, [device]))
        if (birth := self.births.get(node, device)) is None:
            self._ask(node, device)
        return self._read(node, device, message, metrics.named(message, birth), is_birth=False)

    def overdue(self, now: float) -> list[str]:
        """The machines that have just been given up as offline."""
        lost = [machine for machine, since in self._awaited.items() if now - since > _GRACE]
        for machine in lost:
            del self._awaited[machine]
        return lost

    def _birth(self, node: str, device: str, message: Any) -> list[Piece]:
        known, retained = self.births.nodes.get(node, {}), self._receipt.retained
        if retained and (
            (device in known and known[device].time >= message.timestamp)
            or ("" in known and known[""].time > message.timestamp)
        ):
            return []  # we have this birth or a later one
        stale = [name for name in known if not (retained and known[name].time >= message.timestamp)]
        for machine in self._forget(node, [device] if device else stale):
            if len(self._awaited) < MAX_NOTES:
                self._awaited[machine] = self._receipt.now
        found = metrics.named(message, None)
        birth = metrics.declared(found, float(message.timestamp))
        self.births.put(node, device, birth)
        self._enrol(node, device, birth)
        if device and not retained:
            self._follow(node, device, message)
        elif not retained:
            self.births.follow(node, message.seq)
        pieces = self._read(node, device, message, found, is_birth=True)
        for machine in self._machines[node, device]:
            self._awaited.pop(machine, None)
        return pieces

    def _entry(self, node: str, device: str) -> tuple[Mapper, Source] | None:
        group, edge = node.split("/")
        for pattern, mapper in self._entries:
            if (captured := pattern.match(f"{node}/{device}")) is not None:
                if not device and "{device}" in f"{{{mapper.topic.machine}}}":
                    return None
                fields = {"group": group, "node": edge, "device": device}
                path = f"{node}/{device}".removesuffix("/")
                return mapper, mapper.source(path, captured, fields, default=device or edge)
        return None

    def _enrol(self, node: str, device: str, birth: Birth) -> None:
        names = [n for n, kind in birth.types.items() if metrics.is_number(kind)]
        names = [name for name in names if not metrics.is_housekeeping(name)]
        try:
            entry = self._entry(node, device)
        except Malformed:
            entry = None  # its messages are rejected with the reason
        machines = {tag.machine for tag in entry[0].resolve(entry[1], names).values()} if entry else set()
        self._machines[node, device] = machines
        for machine in machines:
            self._senders.setdefault(machine, set()).add((node, device))

    def _forget(self, node: str, devices: list[str]) -> list[str]:
        """End these births, and return their machines."""
        machines: list[str] = []
        for device in devices:
            self.births.drop(node, device)
            for machine in self._machines.pop((node, device), ()):
                self._senders[machine].remove((node, device))
                if not self._senders[machine]:
                    del self._senders[machine]
                machines.append(machine)
        return sorted(set(machines))

    def _read(
        self, node: str, device: str, message: Any, found: list[metrics.Named], is_birth: bool
    ) -> list[Piece]:
        if not (entry := self._entry(node, device)):
            return []
        mapper, source = entry
        self._check_unique(mapper, source, node, device)
        birth = self.births.get(node, device)
        moments: dict[int, dict[str, object]] = {}
        problems: dict[str, None] = {}
        for name, metric, stamp in found:
            try:
                if name is None:
                    self._ask(node, device)
                    raise Malformed(_unknown_alias(birth))
                if metrics.is_housekeeping(name) and name not in (
                    *mapper.topic.attributes,
                    *mapper.topic.signals.values(),
                    mapper.topic.meter,
                ):
                    continue
                if metric.is_historical and (not stamp or mapper.topic.receipt_time):
                    raise Malformed("a historical value cannot be placed without its own timestamp")
                if not stamp or (is_birth and message.timestamp and not metric.is_historical):
                    stamp = message.timestamp  # a birth's values hold now, whenever they last changed
                datatype = metric.datatype or (birth.types.get(name, 0) if birth else 0)
                if (value := metrics.value_of(metric, datatype)) is not None:
                    moments.setdefault(stamp, {})[name] = value
            except Malformed as error:
                problems[str(error)] = None
        pieces: list[Piece] = [Malformed(problem) for problem in problems]
        for stamp in sorted(moments):
            try:
                pieces += mapper.read(source, mapper.time(stamp), moments[stamp], steady=True)
            except Malformed as error:
                pieces.append(error)
        return pieces

    def _check_unique(self, mapper: Mapper, source: Source, node: str, device: str) -> None:
        """Two nodes may each have a `Pump 1`. Unless the settings say so, they are not one machine."""
        topic = mapper.topic
        if topic.machine or topic.machine_name or "{machine}" in topic.topic:
            return
        senders = self._senders.get(source.machine or "", set())
        if len(senders) > 1 and (node, device) in senders:
            namesakes = [s for s in senders if (s[1] or s[0].partition("/")[2]) == source.machine]
            first = min(namesakes, key=lambda s: (self.births.nodes[s[0]][s[1]].time, s))
            if first[0] != node:
                raise Malformed(
                    f"{first[0]} also has a {source.machine!r}. If they are two machines, set the topic's "
                    'machine = "{group}/{node}/{device}"; if one, machine = "device"'
                )

    def _follow(self, node: str, device: str, message: Any) -> None:
        if message.HasField("seq") and (missed := self.births.follow(node, message.seq)):
            if self._due("warn", node):
                log.warning(
                    "missed %d messages of the Sparkplug node %r: some values may be old", missed, node
                )
            self._ask(node, device)

    def _ask(self, node: str, device: str) -> None:
        entry = self._entry(node, device)
        if entry and entry[0].topic.rebirth and self._due("ask", node):
            now, (group, edge) = int(self._receipt.now * 1000), node.split("/")
            request = Payload(timestamp=now)
            request.metrics.add(name=REBIRTH, timestamp=now, datatype=BOOLEAN, boolean_value=True)
            self.requests.append((f"{SPARKPLUG}/{group}/NCMD/{edge}", request.SerializeToString()))

    def _due(self, what: str, node: str) -> bool:
        due = self._receipt.now - self._asked.get((what, node), -inf) >= _ASK_EVERY
        if due:
            self._asked.put((what, node), self._receipt.now)
        return due


def _offline(machines: list[str]) -> list[Piece]:
    return [Event(machine, "offline") for machine in machines]


def _unknown_alias(birth: Birth | None) -> str:
    if birth:
        return "a metric has no name, and its birth gives its alias to no metric or to several"
    return "its aliases are unknown until its node's next birth, which the topic's `rebirth = true` asks for"

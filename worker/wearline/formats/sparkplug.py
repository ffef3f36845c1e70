"""Sparkplug B: births declare names and aliases, data reports changes, and deaths end a session."""

import logging
from collections.abc import Mapping
from math import inf
from typing import Any, Literal

from msgspec.structs import replace

from wearline.core.events import Event
from wearline.formats import sparkplug_metrics as metrics
from wearline.formats.items import Malformed, Receipt
from wearline.formats.mapping import Mapper, Piece
from wearline.formats.recent import Recent
from wearline.formats.rounds import Fragment
from wearline.formats.settings import SPARKPLUG
from wearline.formats.sparkplug_births import Births
from wearline.formats.sparkplug_roster import Roster
from wearline.formats.sparkplug_schema import BOOLEAN, REBIRTH, Payload
from wearline.formats.sparkplug_sessions import GRACE, Sessions

log = logging.getLogger(__name__)

_KINDS = {"NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH"}
_FIRST_PAUSE, _LONGEST_PAUSE = 60.0, 3600.0  # seconds between two requests to one node


class Sparkplug:
    """One for all Sparkplug topics, because a node numbers its devices' messages together."""

    def __init__(
        self, mappers: list[Mapper], receipt: Receipt, memory: Mapping[bytes, bytes], max_message: int
    ) -> None:
        self._max_message = max_message
        self._receipt, self.births, self._roster = receipt, Births(memory), Roster(mappers)
        self._sessions = Sessions(self.births, self._roster)
        self.requests: list[tuple[str, bytes]] = []
        self.warnings: list[str] = []
        self._pauses = Recent[tuple[str, str], tuple[float, float]]()  # when each began, and its length
        self._needs_birth = False

    def decode(self, rebirth: bool, topic: str, captured: dict[str, str], payload: bytes) -> list[Piece]:
        _, group, kind, edge, device, *extra = [*topic.split("/"), "", "", "", ""]
        if kind not in _KINDS or group == "STATE":
            return []
        if not edge or any(extra) or (kind[0] == "D") != bool(device):
            raise Malformed(f"a Sparkplug topic is {SPARKPLUG}/GROUP/TYPE/NODE, then /DEVICE for a device")
        self._needs_birth = False
        pieces = self._message(kind, f"{group}/{edge}", device, metrics.parse(payload, self._max_message))
        if self._needs_birth and rebirth:
            self._ask_for_birth(f"{group}/{edge}", self._receipt.now)
        return pieces

    def reconnected(self, now: float, patience: float) -> None:
        """Whatever is not heard from within `patience` seconds counts as dead."""
        self._sessions.reconnected(now + patience)

    def overdue(self, now: float) -> list[str]:
        """The machines that have just been given up as offline. Where it may, it first asks for a birth."""
        lost = self._sessions.overdue(now)
        for node, device in self._sessions.unheard_by(now + GRACE):
            if (entry := self._roster.entry(node, device)) and entry[0].topic.rebirth:
                self._ask_for_birth(node, now)
        return sorted(lost)

    def _ask_for_birth(self, node: str, now: float) -> None:
        if self._due("ask", node, now):
            (group, edge), stamp = node.split("/"), int(now * 1000)
            request = Payload(timestamp=stamp)
            request.metrics.add(name=REBIRTH, timestamp=stamp, datatype=BOOLEAN, boolean_value=True)
            self.requests.append((f"{SPARKPLUG}/{group}/NCMD/{edge}", request.SerializeToString()))

    def _message(self, kind: str, node: str, device: str, message: Any) -> list[Piece]:
        if kind.endswith("BIRTH"):
            return self._birth(node, device, message)
        if self._receipt.retained:  # from a session that may be long over
            return []
        if kind == "NDEATH":
            return self._node_death(node, message)
        back = self._sessions.heard(node, device, in_sequence=self._follow(node, message))
        if kind == "DDEATH":
            gone = self._sessions.died(node, [device], self._receipt.now)
            return [*_events(back - gone, "online"), *_events(gone, "offline")]
        found = self._named(node, device, message)
        return [*self._read(node, device, found, message.timestamp, is_birth=False), *_events(back, "online")]

    def _node_death(self, node: str, message: Any) -> list[Piece]:
        birth = self.births.get(node, "")
        if birth and birth.bd_seq not in (None, metrics.bd_seq(metrics.named(message, birth))):
            return []  # the will of an earlier connection
        self.births.forget_seq(node)
        devices = list(self.births.nodes.get(node, ()))
        return _events(self._sessions.died(node, devices, self._receipt.now), "offline")

    def _named(self, node: str, device: str, message: Any) -> list[metrics.Named]:
        """After a birth that we missed, the last one's aliases serve until any metric contradicts them."""
        birth = self.births.get(node, device)
        found = metrics.named(message, birth)
        if not (birth and birth.outdated):
            return found
        self._needs_birth = True
        if not metrics.fits(found, birth):
            self.births.put(node, device, replace(birth, names={}))
            return metrics.named(message, None)
        if any(not metric.name for _, metric, _ in found) and self._due("assume", node, self._receipt.now):
            self.warnings.append(
                f"we missed a birth of the Sparkplug node {node!r}, and read it by its earlier aliases. "
                "If its metrics have changed, restart it, or set the topic's `rebirth = true`"
            )
        return found

    def _birth(self, node: str, device: str, message: Any) -> list[Piece]:
        known, retained, time = self.births.nodes.get(node, {}), self._receipt.retained, message.timestamp
        if retained and (
            (device in known and known[device].time >= time) or ("" in known and known[""].time > time)
        ):
            return []  # we have this birth or a later one
        replaced = (
            [device] if device else [name for name in known if not (retained and known[name].time >= time)]
        )
        found, back = metrics.named(message, None), set[str]()
        birth = metrics.declared(found, float(time))
        machines = self._sessions.born(node, device, birth, replaced, self._receipt.now)
        if not retained:
            in_sequence = self._follow(node, message, first=not device)
            back = self._sessions.heard(node, device, in_sequence)
        pieces = self._read(node, device, found, time, is_birth=True)
        heard = {piece.machine for piece in pieces if isinstance(piece, Fragment) and not retained}
        return [*pieces, *_events(back | (heard & machines), "online")]

    def _read(
        self, node: str, device: str, found: list[metrics.Named], sent: int, is_birth: bool
    ) -> list[Piece]:
        if not (entry := self._roster.entry(node, device)):
            return []
        mapper, source = entry
        self._roster.check_unique(mapper, source, node, device)
        birth = self.births.get(node, device)
        self._needs_birth |= not is_birth and (birth is None or any(name is None for name, _, _ in found))
        moments, problems = metrics.by_time(found, birth, mapper.topic, sent, is_birth)
        pieces: list[Piece] = [Malformed(problem) for problem in problems]
        for stamp in sorted(moments):
            try:
                pieces += mapper.read(source, mapper.time(stamp), moments[stamp], steady=True)
            except Malformed as error:
                pieces.append(error.with_traceback(None))
        return pieces

    def _follow(self, node: str, message: Any, first: bool = False) -> bool:
        """Whether the message is known to follow the node's last one."""
        missed = self.births.follow(node, message.seq) if message.HasField("seq") else None
        if missed and not first:
            self._needs_birth = True
            if self._due("warn", node, self._receipt.now):
                log.warning(
                    "missed %d messages of the Sparkplug node %r: some values may be old", missed, node
                )
        return missed == 0

    def _due(self, what: str, node: str, now: float) -> bool:
        """The pause doubles while the trouble lasts, because a rebirth cannot mend every node."""
        began, pause = self._pauses.get((what, node), (-inf, 0.0))
        if (waited := now - began) >= pause:
            following = min(2 * pause, _LONGEST_PAUSE) if waited < 2 * pause else _FIRST_PAUSE
            self._pauses.put((what, node), (now, following))
        return waited >= pause


def _events(machines: set[str], kind: Literal["online", "offline"]) -> list[Piece]:
    return [Event(machine, kind) for machine in sorted(machines)]

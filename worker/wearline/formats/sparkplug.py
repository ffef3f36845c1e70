"""Sparkplug B: births declare names and aliases, data reports changes, and deaths end a session."""

import logging
from collections.abc import Mapping
from math import inf
from typing import Any

from wearline.core.events import Event
from wearline.formats import sparkplug_metrics as metrics
from wearline.formats.items import Malformed, Receipt
from wearline.formats.mapping import Mapper, Piece
from wearline.formats.recent import MAX_NOTES, Recent
from wearline.formats.rounds import Fragment
from wearline.formats.settings import SPARKPLUG
from wearline.formats.sparkplug_births import Births
from wearline.formats.sparkplug_roster import Roster
from wearline.formats.sparkplug_schema import BOOLEAN, REBIRTH, Payload

log = logging.getLogger(__name__)

_KINDS = {"NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH"}
_FIRST_PAUSE, _LONGEST_PAUSE = 60.0, 3600.0  # seconds between two requests to one node
_GRACE = 60.0  # seconds for a device to follow its node's birth


class Sparkplug:
    """One for all Sparkplug topics, because a node numbers its devices' messages together."""

    def __init__(
        self, mappers: list[Mapper], receipt: Receipt, memory: Mapping[bytes, bytes], max_message: int
    ) -> None:
        self._max_message = max_message
        self._receipt, self.births, self._roster = receipt, Births(memory), Roster(mappers)
        self.requests: list[tuple[str, bytes]] = []
        self._awaited: dict[
            str, float
        ] = {}  # machines whose node was born again without them, and since when
        self._pauses = Recent[tuple[str, str], tuple[float, float]]()  # when each began, and its length
        self._needs_birth = False
        for node, devices in self.births.nodes.items():
            for device, birth in devices.items():
                self._roster.add(node, device, birth)

    def decode(self, rebirth: bool, topic: str, captured: dict[str, str], payload: bytes) -> list[Piece]:
        _, group, kind, edge, device, *extra = [*topic.split("/"), "", "", "", ""]
        if kind not in _KINDS or group == "STATE":
            return []
        if not edge or any(extra) or (kind[0] == "D") != bool(device):
            raise Malformed(f"a Sparkplug topic is {SPARKPLUG}/GROUP/TYPE/NODE, then /DEVICE for a device")
        self._needs_birth = False
        pieces = self._message(kind, f"{group}/{edge}", device, metrics.parse(payload, self._max_message))
        if self._needs_birth and rebirth and self._due("ask", f"{group}/{edge}"):
            now = int(self._receipt.now * 1000)
            request = Payload(timestamp=now)
            request.metrics.add(name=REBIRTH, timestamp=now, datatype=BOOLEAN, boolean_value=True)
            self.requests.append((f"{SPARKPLUG}/{group}/NCMD/{edge}", request.SerializeToString()))
        return pieces

    def overdue(self, now: float) -> list[str]:
        """The machines that have just been given up as offline."""
        lost = [machine for machine, since in self._awaited.items() if now - since > _GRACE]
        for machine in lost:
            del self._awaited[machine]
        return lost

    def _message(self, kind: str, node: str, device: str, message: Any) -> list[Piece]:
        if kind.endswith("BIRTH"):
            return self._birth(node, device, message)
        if self._receipt.retained:  # from a session that may be long over
            return []
        birth = self.births.get(node, device)
        if kind == "NDEATH":
            if birth and birth.bd_seq not in (None, metrics.bd_seq(metrics.named(message, birth))):
                return []  # the will of an earlier connection
            return _offline(self._forget(node, list(self.births.nodes.get(node, ()))))
        self._follow(node, message)
        if kind == "DDEATH":
            return _offline(self._forget(node, [device]))
        return self._read(node, device, metrics.named(message, birth), message.timestamp, is_birth=False)

    def _birth(self, node: str, device: str, message: Any) -> list[Piece]:
        known, retained, time = self.births.nodes.get(node, {}), self._receipt.retained, message.timestamp
        if retained and (
            (device in known and known[device].time >= time) or ("" in known and known[""].time > time)
        ):
            return []  # we have this birth or a later one
        ended = (
            [device] if device else [name for name in known if not (retained and known[name].time >= time)]
        )
        for machine in self._forget(node, ended):
            if len(self._awaited) < MAX_NOTES:
                self._awaited[machine] = self._receipt.now
        found = metrics.named(message, None)
        birth = metrics.declared(found, float(time))
        self.births.put(node, device, birth)
        machines = self._roster.add(node, device, birth)
        for machine in machines:
            self._awaited.pop(machine, None)
        if not retained:
            self._follow(node, message, first=not device)
        pieces = self._read(node, device, found, time, is_birth=True)
        heard = {piece.machine for piece in pieces if isinstance(piece, Fragment) and not retained}
        return [*pieces, *(Event(machine, "online") for machine in sorted(heard & machines))]

    def _forget(self, node: str, devices: list[str]) -> list[str]:
        """End these births, and return their machines."""
        for device in devices:
            self.births.drop(node, device)
        return sorted({machine for device in devices for machine in self._roster.remove(node, device)})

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

    def _follow(self, node: str, message: Any, first: bool = False) -> None:
        if message.HasField("seq") and (missed := self.births.follow(node, message.seq)) and not first:
            self._needs_birth = True
            if self._due("warn", node):
                log.warning(
                    "missed %d messages of the Sparkplug node %r: some values may be old", missed, node
                )

    def _due(self, what: str, node: str) -> bool:
        """The pause doubles while the trouble lasts, because a rebirth cannot mend every node."""
        began, pause = self._pauses.get((what, node), (-inf, 0.0))
        if (waited := self._receipt.now - began) >= pause:
            following = min(2 * pause, _LONGEST_PAUSE) if waited < 2 * pause else _FIRST_PAUSE
            self._pauses.put((what, node), (self._receipt.now, following))
        return waited >= pause


def _offline(machines: list[str]) -> list[Piece]:
    return [Event(machine, "offline") for machine in machines]

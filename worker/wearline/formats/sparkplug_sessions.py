"""Which Sparkplug nodes and devices are alive, also when a birth or a death may have been missed.

Births and data travel at QoS 0, and a broker that dies sends no wills. So, as the specification has it for a host
application, nothing is known to be alive after we have reconnected, until it is heard from.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from wearline.formats.recent import MAX_NOTES
from wearline.formats.sparkplug_births import Birth, Births
from wearline.formats.sparkplug_roster import Roster

GRACE = 60.0  # seconds for a device to follow its node's birth, or for a node to answer

Sender = tuple[str, str]  # a node as `group/node`, and a device, which is "" for the node itself


class Sessions:
    """Its methods return the machines that have gone offline, or come back."""

    def __init__(self, births: Births, roster: Roster) -> None:
        self._births, self._roster = births, roster
        self._awaited: dict[str, float] = {}  # machines whose node was born again without them: until when
        self._unheard: dict[Sender, float] = {}  # since we reconnected: when each is given up
        self._doubted: set[str] = set()  # nodes that have sent nothing since then
        for node, device in self._living():
            roster.add(node, device, births.nodes[node][device])

    def _living(self) -> list[Sender]:
        nodes = self._births.nodes
        return [(node, device) for node in nodes for device, birth in nodes[node].items() if not birth.dead]

    def reconnected(self, deadline: float) -> None:
        self._unheard = dict.fromkeys(self._living(), deadline)
        self._doubted = {node for node, _ in self._unheard}

    def unheard_by(self, deadline: float) -> list[Sender]:
        """Those that would be given up by then."""
        return [sender for sender, due in self._unheard.items() if due <= deadline]

    def born(self, node: str, device: str, birth: Birth, replaced: Iterable[str], now: float) -> set[str]:
        """The birth takes the place of those of the `replaced` devices. Returns all of its machines."""
        for name in replaced:
            self._births.drop(node, name)
            self._unheard.pop((node, name), None)
            for machine in self._roster.remove(node, name):
                if len(self._awaited) < MAX_NOTES:
                    self._awaited[machine] = now + GRACE
        self._births.put(node, device, birth)
        machines = self._roster.add(node, device, birth)
        for machine in machines:
            self._awaited.pop(machine, None)
        if not device:
            self._doubted.discard(node)
        return machines

    def died(self, node: str, devices: Iterable[str], now: float) -> set[str]:
        """A node's death that was queued while we were away may have been followed by a birth that was not."""
        machines: set[str] = set()
        for device in devices:
            if birth := self._births.get(node, device):
                self._births.put(node, device, replace(birth, bd_seq=None, outdated=True))
            if node in self._doubted and (node, device) in self._unheard:
                self._unheard[node, device] = min(self._unheard[node, device], now + GRACE)
            else:
                machines |= self._end(node, device)
        return machines

    def heard(self, node: str, device: str, in_sequence: bool) -> set[str]:
        """Any message but a birth or a node's death shows that its sender and its node are alive."""
        if node in self._doubted:
            self._doubted.remove(node)
            if in_sequence:  # nothing was missed, so no device has died
                for name in self._births.nodes.get(node, ()):
                    self._unheard.pop((node, name), None)
            elif birth := self._births.get(node, ""):  # it may be a later session, whose death must count
                self._births.put(node, "", replace(birth, bd_seq=None))
        machines: set[str] = set()
        for name in {"", device}:
            self._unheard.pop((node, name), None)
            if (birth := self._births.get(node, name)) and birth.dead:
                self._births.put(node, name, replace(birth, dead=False))
                machines |= self._roster.add(node, name, birth)
        return machines

    def overdue(self, now: float) -> set[str]:
        machines = {machine for machine, deadline in self._awaited.items() if deadline < now}
        for machine in machines:
            del self._awaited[machine]
        for node, device in self.unheard_by(now):
            machines |= self._end(node, device)
        return machines

    def _end(self, node: str, device: str) -> set[str]:
        """The birth is kept: a node whose next one we miss mostly has the same aliases."""
        self._unheard.pop((node, device), None)
        if birth := self._births.get(node, device):
            self._births.put(node, device, replace(birth, dead=True))
        return self._roster.remove(node, device)

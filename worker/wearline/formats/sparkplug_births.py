"""What Sparkplug nodes and devices declared at birth, kept across restarts."""

from collections.abc import Iterable, Mapping

import msgspec

from wearline.formats.items import Malformed

MAX_BYTES = 32 * 2**20  # of all births, as stored
_OVERHEAD = 256  # so that empty births count too
_BIRTH, _SEQ = b"birth\0", b"seq\0"


class Birth(msgspec.Struct):
    time: float
    bd_seq: int | None = None
    names: dict[int, str | None] = {}  # by alias; None for one given to several metrics
    types: dict[str, int] = {}  # by name
    dead: bool = False  # its machines are offline
    outdated: bool = False  # its session has ended, so any later data is that of a birth that we missed


def births_only(memory: Iterable[tuple[bytes, bytes]]) -> dict[bytes, bytes]:
    return {key: value for key, value in memory if key.startswith(_BIRTH)}


class Births:
    """A node is `group/node`. Its own birth is under the device name ""."""

    def __init__(self, memory: Mapping[bytes, bytes]) -> None:
        self.nodes: dict[str, dict[str, Birth]] = {}
        self._seqs: dict[str, int] = {}
        self._sizes: dict[bytes, int] = {}
        self._changes: dict[bytes, bytes] = {}
        for key, value in memory.items():
            if key.startswith(_BIRTH):
                node, _, device = key.removeprefix(_BIRTH).decode().rpartition("/")
                self.nodes.setdefault(node, {})[device] = msgspec.msgpack.decode(value, type=Birth)
                self._sizes[key] = len(key) + len(value) + _OVERHEAD
            elif key.startswith(_SEQ):
                self._seqs[key.removeprefix(_SEQ).decode()] = value[0]
        self._size = sum(self._sizes.values())

    def get(self, node: str, device: str) -> Birth | None:
        return self.nodes.get(node, {}).get(device)

    def put(self, node: str, device: str, birth: Birth) -> None:
        key, value = _BIRTH + f"{node}/{device}".encode(), msgspec.msgpack.encode(birth)
        size = len(key) + len(value) + _OVERHEAD
        if key in self._sizes:  # the same birth with a flag changed, which there is always room for
            self._size -= self._sizes[key]
        else:
            self._make_room(size)
        self.nodes.setdefault(node, {})[device] = birth
        self._size += size
        self._sizes[key], self._changes[key] = size, value

    def _make_room(self, size: int) -> None:
        if self._size + size > MAX_BYTES:
            for node, devices in list(self.nodes.items()):
                for device in [name for name, birth in devices.items() if birth.dead]:
                    self.drop(node, device)
        if self._size + size > MAX_BYTES:
            raise Malformed(f"Sparkplug births fill their {MAX_BYTES >> 20} MB: subscribe to fewer nodes")

    def drop(self, node: str, device: str) -> None:
        if self.nodes.get(node, {}).pop(device, None):
            key = _BIRTH + f"{node}/{device}".encode()
            self._size -= self._sizes.pop(key)
            self._changes[key] = b""
            if not self.nodes[node]:
                del self.nodes[node]
                self.forget_seq(node)

    def forget_seq(self, node: str) -> None:
        if self._seqs.pop(node, None) is not None:
            self._changes[_SEQ + node.encode()] = b""

    def follow(self, node: str, seq: int) -> int | None:
        """Note a message's number, and return how many were missed before it, if that can be told."""
        if node not in self.nodes:
            return None
        last, self._seqs[node] = self._seqs.get(node), seq % 256
        self._changes[_SEQ + node.encode()] = bytes([seq % 256])
        if last is None:
            return None
        return 0 if last == seq % 256 else (seq - last - 1) % 256

    def changes(self) -> dict[bytes, bytes]:
        changes, self._changes = self._changes, {}
        return changes

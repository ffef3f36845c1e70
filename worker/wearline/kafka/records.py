"""Which partition a machine lives on, and its readings as records."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from aiokafka.partitioner import murmur2

from wearline.core.events import Event, Reading
from wearline.formats.decoded import Rejected
from wearline.formats.wearline import encode

PACK = 2**18  # the bytes of a packed record, and of a batch of records
MAX_RECORD = 1_000_000  # just under what a broker takes by default

Record = tuple[str, bytes]  # the key, which is a machine's name, and the value


@lru_cache(2**18)
def key_hash(machine: str) -> int:
    """As Java's partitioner has it. A machine's home partition is this, modulo the number of partitions."""
    return int(murmur2(machine.encode())) & 0x7FFFFFFF


def pack(
    items: Sequence[Reading | Event], asked: Mapping[str, Event] | None = None
) -> tuple[list[Record], list[Rejected]]:
    """Each machine's items in as few records as hold them, in order, and any item too large for a record."""
    by_machine: dict[str, list[Reading | Event]] = defaultdict(list)
    for item in items:
        by_machine[item.machine].append(item)
    records, rejected = [], []
    for machine, own in by_machine.items():
        for payload in _payloads(own, asked):
            if len(payload) <= MAX_RECORD:
                records.append((machine, payload))
            else:
                reason = f"one reading is larger than a Kafka record's {MAX_RECORD:,} bytes"
                rejected.append(Rejected(machine, reason, payload))
    return records, rejected


def _payloads(items: Sequence[Reading | Event], asked: Mapping[str, Event] | None) -> Iterator[bytes]:
    payload = encode(items, asked)
    if len(payload) <= PACK or len(items) == 1:
        yield payload
    else:
        yield from _payloads(items[: len(items) // 2], asked)
        yield from _payloads(items[len(items) // 2 :], asked)

"""From Kafka's records to readings and events, noting those that lie off their machine's partition."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import inf, isnan

from aiokafka import ConsumerRecord

from wearline.core.events import Event, Reading
from wearline.formats import wearline
from wearline.formats.decoded import FUTURE, Decoded, Present
from wearline.formats.items import Item, Malformed, Receipt
from wearline.formats.rounds import Fragment
from wearline.kafka.records import key_hash

_PRESENT = Present()
_UNSTAMPED = -inf
_REMEMBERED = 2**18  # machines whose latest stamp is kept

Stray = tuple[int, ConsumerRecord]  # an item's place among the decoded ones, and its record


def present() -> float:
    """Unix seconds that never run backwards."""
    return _PRESENT.latest() - FUTURE


class _Later(Receipt):
    """Leaves the stamp to `Decoder`, which knows the record."""

    def stamp(self) -> float:
        return _UNSTAMPED


class Decoder:
    def __init__(self, partitions: int, max_message: int) -> None:
        self._partitions, self._max_message, self._receipt = partitions, max_message, _Later()
        self._stamps: dict[str, float] = {}
        self.unkeyed = Counter[str]()  # by machine, the last batch's records that had no key

    def decode(
        self, records: Sequence[ConsumerRecord], signals: tuple[str, ...] = ()
    ) -> tuple[Decoded, list[Stray]]:
        """Never raises: whatever cannot be used is rejected with its reason."""
        self._receipt.signals = signals
        decoded, strays, now = Decoded(), [], present()
        items, partitions, latest = decoded.items, self._partitions, now + FUTURE
        self.unkeyed.clear()
        for record in records:
            taken = decoded.take(record, record.value or b"", self._decode, self._max_message, latest, where)
            if record.key is None:
                self.unkeyed.update({item.machine for item in taken})
            for item in taken:
                assert not isinstance(item, Fragment)
                if key_hash(item.machine) % partitions != record.partition:
                    strays.append((len(items), record))
                items.append(item)
        decoded.take_asked(self._receipt, latest)
        return decoded, strays

    def _decode(self, record: ConsumerRecord, payload: bytes) -> Sequence[Item]:
        if record.value is None:
            raise Malformed("the record has no value")
        items = wearline.decode(payload, self._receipt)
        for item in items:
            if isinstance(item, Reading) and item.time == _UNSTAMPED:
                item.time = self._stamp(item.machine, record, present())
        return items

    def _stamp(self, machine: str, record: ConsumerRecord, now: float) -> float:
        """The record's time, so that a replay is never newer. Microseconds part a machine's readings."""
        stamp: float = record.timestamp / 1e3 + record.offset % 1000 / 1e6 if record.timestamp > 0 else now
        if stamp <= now + FUTURE:
            if len(self._stamps) > _REMEMBERED:
                self._stamps.clear()
            stamp = self._stamps[machine] = max(stamp, self._stamps.get(machine, 0.0) + 1e-6)
        return stamp


def where(record: ConsumerRecord) -> str:
    return f"{record.topic}[{record.partition}]@{record.offset}"


def restore_order(items: list[Reading | Event], machines: set[str]) -> None:
    """Sort these machines' items by their own time, or by their meter if that is all they have."""
    places: dict[str, list[int]] = defaultdict(list)
    for place, item in enumerate(items):
        if item.machine in machines:
            places[item.machine].append(place)
    for own in places.values():
        if len(own) > 1:
            for place, item in zip(own, _in_order([items[place] for place in own]), strict=True):
                items[place] = item


def _in_order(items: list[Reading | Event]) -> list[Reading | Event]:
    if not any(isnan(item.time) for item in items):
        return sorted(items, key=lambda item: item.time)
    if not any(isnan(item.meter) for item in items):
        return sorted(items, key=lambda item: item.meter)
    return items

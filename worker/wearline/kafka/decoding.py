"""From Kafka's records to readings and events, noting those that lie off their machine's partition."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from math import inf, isnan

from aiokafka import ConsumerRecord

from wearline.core.events import Event, Reading
from wearline.formats import wearline
from wearline.formats.decoded import FUTURE, Decoded, Present, Rejected
from wearline.formats.items import Item, Malformed, Receipt
from wearline.kafka.records import key_hash

log = logging.getLogger(__name__)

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

    def decode(
        self, records: Sequence[ConsumerRecord], signals: tuple[str, ...] = ()
    ) -> tuple[Decoded, list[Stray]]:
        """Never raises: whatever cannot be used is rejected with its reason."""
        self._receipt.signals = signals
        decoded, strays, now = Decoded(), [], present()
        items, partitions, latest = decoded.items, self._partitions, now + FUTURE
        for record in records:
            for item in self._items(record.value):
                if isinstance(item, Malformed):
                    decoded.rejected.append(_rejected(record, str(item)))
                    continue
                if item.time == _UNSTAMPED and isinstance(item, Reading):
                    item.time = self._stamp(item.machine, record, now)
                if item.time > latest:
                    reason = f"its time is {item.time - now:,.0f} seconds in the future"
                    decoded.rejected.append(_rejected(record, reason))
                    continue
                if key_hash(item.machine) % partitions != record.partition:
                    strays.append((len(items), record))
                items.append(item)
        decoded.take_asked(self._receipt, latest)
        return decoded, strays

    def _items(self, payload: bytes | None) -> Sequence[Item]:
        if payload is None:
            return [Malformed("the record has no value")]
        if len(payload) > self._max_message:
            return [Malformed(f"the message is larger than {self._max_message:,} bytes")]
        try:
            return wearline.decode(payload, self._receipt)
        except Malformed as error:
            return [error]
        except Exception as error:  # a decoder's own fault must not stop the stream either
            log.exception("cannot decode a record")
            return [Malformed(f"cannot be decoded: {type(error).__name__}")]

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


def _rejected(record: ConsumerRecord, reason: str) -> Rejected:
    return Rejected(where(record), reason, record.value or b"")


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

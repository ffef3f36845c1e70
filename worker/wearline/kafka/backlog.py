"""Records that are fetched and not yet handled, given out oldest first across partitions.

Kafka orders records within a partition only. A machine's records lie on several if they have no key, or if the
topic has grown, and the engine can place only so many readings that come after a newer one.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import accumulate
from math import inf

import numpy as np
from aiokafka import ConsumerRecord

from wearline.kafka.member import Fetch, Share

_HELD_BYTES = 2**20  # a partition is not fetched while we hold this much of it
_BATCH_BYTES = 2**22
_OVERHEAD = 400  # bytes that a record counts for beside its value, since a small one is scored too
_SETTLE = 500  # milliseconds for records without a key to reach all their partitions
_WARY = 60_000  # milliseconds for which one such record makes us wait for others


@dataclass
class _Queue:
    records: list[ConsumerRecord] = field(default_factory=list)
    stamps: list[int] = field(default_factory=list)  # their timestamps, made to rise
    sizes: list[int] = field(default_factory=list)
    newest: int = -1
    span: tuple[int, int] | None = None  # the next offset to fetch, and the partition's end

    @property
    def more(self) -> bool:
        return self.span is None or self.span[0] < self.span[1]

    @property
    def full(self) -> bool:
        return sum(self.sizes) >= _HELD_BYTES


class Backlog:
    def __init__(self, share: Share) -> None:
        self._queues = {partition: _Queue() for partition in share.partitions}
        self._wary_until = -inf

    @property
    def wanted(self) -> list[int]:
        return [partition for partition, queue in self._queues.items() if not queue.full]

    @property
    def behind(self) -> bool:
        """Whether the brokers hold records that we have not fetched."""
        return any(queue.more for queue in self._queues.values())

    @property
    def holding(self) -> bool:
        return any(queue.records for queue in self._queues.values())

    def offsets(self) -> dict[int, int]:
        """For each partition, the first offset that `take` has not given out."""
        return {
            partition: queue.records[0].offset if queue.records else queue.span[0]
            for partition, queue in self._queues.items()
            if queue.span
        }

    def add(self, fetch: Fetch, now: int) -> None:
        """`now` is in Unix milliseconds, like a record's timestamp."""
        for partition, span in fetch.spans.items():
            self._queues[partition].span = span
        for partition, records in fetch.records.items():
            queue = self._queues[partition]
            stamps = [min(record.timestamp, now) for record in records]
            queue.stamps += list(accumulate(stamps, max, initial=queue.newest))[1:]
            queue.sizes += [record.serialized_value_size + _OVERHEAD for record in records]
            queue.records += records
            queue.newest = queue.stamps[-1]
            if any(record.key is None for record in records):
                self._wary_until = now + _WARY

    def take(self, now: int, patient: bool = True) -> list[list[ConsumerRecord]]:
        """In batches, the records that nothing older can follow. Unless `patient`, all of them."""
        limit = self._limit(now) if patient else inf
        records, stamps, sizes = [], [], []
        for queue in self._queues.values():
            cut = bisect_left(queue.stamps, limit)
            records += queue.records[:cut]
            stamps += queue.stamps[:cut]
            sizes += queue.sizes[:cut]
            del queue.records[:cut], queue.stamps[:cut], queue.sizes[:cut]
        if not records:
            return []
        order = np.argsort(stamps, kind="stable")
        rising = np.array(stamps)[order]
        # Records of one millisecond stay in one batch if they fit, where their own times can order them.
        total = np.cumsum(np.array(sizes)[order])
        first = total[np.searchsorted(rising, rising)]
        batch = first // _BATCH_BYTES + (total - first) // _BATCH_BYTES
        pieces = np.split(order, np.flatnonzero(np.diff(batch)) + 1)
        return [[records[place] for place in piece.tolist()] for piece in pieces]

    def _limit(self, now: int) -> float:
        if len(self._queues) == 1:
            return inf
        limit = now - _SETTLE if now < self._wary_until else inf
        for queue in self._queues.values():
            if queue.more:
                stuck = bool(queue.stamps) and queue.stamps[0] == queue.newest and queue.full
                limit = min(limit, queue.newest + stuck)
        return limit

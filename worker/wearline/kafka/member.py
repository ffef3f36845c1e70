"""Faust's consumer, made to hand over whole fetches.

An agent costs several times the rest of the job for each message, in events, sensors and acknowledgements, and it
acknowledges a message whose handler raised. So we keep Faust's consumer, with its thread, heartbeats and
hand-over of partitions, and take its records in bulk. All of `MemberThread` runs on that thread.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition
from faust.transport.drivers.aiokafka import AIOKafkaConsumerThread, Consumer
from faust.types import TP
from mode import Service
from mode.threads import WorkerThread

from wearline.kafka.cluster import FAILURES

_FAUST = logging.getLogger("faust")  # or its starts and stops would be logged as ours
_EVERY = 1.0  # seconds between commits of the offsets
_PATIENCE = 3.0
_LINGER = 0.03  # seconds for live input to gather: much of a batch's cost is fixed


@dataclass(eq=False)
class Share:
    """Our partitions, from one rebalance to the next."""

    partitions: tuple[int, ...]
    count: int  # of all the topic's partitions
    stored: dict[int, int] = field(default_factory=dict)  # the store has all before these offsets
    committed: dict[int, int] = field(default_factory=dict)
    following: dict[int, int] = field(default_factory=dict)  # the offset after the last one fetched
    heard: float = field(default_factory=time.monotonic)  # when the brokers last answered

    @property
    def whole(self) -> bool:
        return len(self.partitions) == self.count


@dataclass
class Fetch:
    share: Share
    records: dict[int, list[ConsumerRecord]]
    spans: dict[int, tuple[int, int]]  # the next offset and the end, of the partitions that have answered


class _Daemon(WorkerThread):
    """A broker that has stopped answering must not keep the process alive."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class MemberThread(AIOKafkaConsumerThread):
    Worker, logger = _Daemon, _FAUST
    topic: str
    on_lag: Callable[[Share, dict[int, int]], None]
    on_expired: Callable[[int], None]  # takes how many records went before they were read
    share: Share | None = None
    _fetched = 0.0  # when the last batch was handed over: input has been gathering since

    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> Any:
        consumer = super()._create_consumer(loop)
        # Faust has no setting for either. Its 1.5 s wait on idle partitions holds up a busy one.
        consumer._isolation_level, consumer._fetch_max_wait_ms = "read_committed", 250
        return consumer

    async def on_start(self) -> None:
        """Faust would connect here, where a failure ends the thread and closes its loop under the caller."""
        self._consumer = self._create_consumer(loop=self.thread_loop)

    async def connect(self) -> None:
        await self._ensure_consumer().start()

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        share, self.share = self.share, None
        await super().on_partitions_revoked(revoked)  # returns once the batch in hand is stored
        await self._save(share)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        assignor: Any = self.app.assignor
        self.share = Share(tuple(sorted(tp.partition for tp in assigned)), assignor.count)
        await super().on_partitions_assigned(assigned, generation_id)

    async def fetch(self, partitions: list[int], wait: float, linger: bool) -> Fetch | None:
        """None during a rebalance, after which reading starts again at the committed offsets."""
        consumer, share = self._ensure_consumer(), self.share
        consumer._coordinator.check_errors()
        if consumer._fetcher.error_future.done():
            raise ConnectionError("the fetcher has stopped")
        if share is None:
            await asyncio.sleep(min(wait, 0.05))
            return None
        fetch = Fetch(share, {}, {})
        if not partitions:
            await asyncio.sleep(wait)
        elif await self._gather(fetch, partitions, wait) and linger:
            await asyncio.sleep(max(self._fetched + _LINGER - time.monotonic(), _LINGER / 6))
            await self._gather(fetch, partitions, 0)  # what came first, which held up the next request
            await self._gather(fetch, partitions, 0.005)
        self._fetched = time.monotonic()
        await self._notice_gaps(fetch)
        if self.share is not fetch.share:
            return None
        assignment = consumer._subscription.subscription.assignment
        for partition in fetch.share.partitions:
            state = assignment.state_value(TopicPartition(self.topic, partition))
            if state.has_valid_position and state.lso is not None:
                fetch.spans[partition] = (state.position, state.lso)
        return fetch

    async def _gather(self, fetch: Fetch, partitions: list[int], wait: float) -> bool:
        if self.share is not fetch.share:
            return False
        wanted = [TopicPartition(self.topic, partition) for partition in partitions]
        found = await self._ensure_consumer().getmany(*wanted, timeout_ms=wait * 1000)
        if found and self.share and self.share is not fetch.share:  # the wait outlasted a whole rebalance
            fetch.share, fetch.records = self.share, {}
        for tp, records in found.items():
            fetch.records.setdefault(tp.partition, []).extend(records)
        return bool(found)

    async def _notice_gaps(self, fetch: Fetch) -> None:
        """aiokafka skips deleted records without a word. Transactions leave gaps too, but within the log."""
        following = fetch.share.following
        for partition, records in fetch.records.items():
            expected = following.get(partition, records[0].offset)
            following[partition] = end = records[-1].offset + 1
            if end - expected > len(records):
                tp = TopicPartition(self.topic, partition)
                with suppress(*FAILURES):
                    async with asyncio.timeout(_PATIENCE):
                        first = min((await self._ensure_consumer().beginning_offsets([tp]))[tp], end)
                    if (lost := first - expected - sum(record.offset < first for record in records)) > 0:
                        self.on_expired(lost)

    @Service.task
    async def _keep_books(self) -> None:
        """Apart from the worker's loop, so that lag is still told while the store is down."""
        while not self.should_stop:
            if share := self.share:
                with suppress(*FAILURES):
                    async with asyncio.timeout(_PATIENCE):
                        await self._measure(share)
                await self._save(share)
            await asyncio.sleep(_EVERY if share else 0.1)

    async def _measure(self, share: Share) -> None:
        consumer = self._ensure_consumer()
        tps = [TopicPartition(self.topic, partition) for partition in share.partitions]
        if new := [tp for tp in tps if tp.partition not in share.committed]:
            firsts = await consumer.beginning_offsets(new)
            offsets = await consumer._coordinator.fetch_committed_offsets(new)
            for tp, first in firsts.items():
                if tp in offsets and offsets[tp].offset < first:
                    self.on_expired(first - offsets[tp].offset)
                share.committed[tp.partition] = offsets[tp].offset if tp in offsets else first
                share.following.setdefault(tp.partition, max(share.committed[tp.partition], first))
        ends = await consumer.end_offsets(tps)
        if tps or await consumer._client.force_metadata_update():
            share.heard = time.monotonic()
        done = share.committed | share.stored
        self.on_lag(share, {tp.partition: max(end - done[tp.partition], 0) for tp, end in ends.items()})

    async def _save(self, share: Share | None) -> None:
        """A failure only means that some records are read again. Faust's own commit would end the process."""
        if share is None or self.share not in (share, None):
            return
        offsets = {p: offset for p, offset in share.stored.items() if offset != share.committed.get(p)}
        if offsets:
            with suppress(*FAILURES):
                async with asyncio.timeout(_PATIENCE):
                    await self._ensure_consumer().commit(
                        {TopicPartition(self.topic, p): offset for p, offset in offsets.items()}
                    )
                share.committed |= offsets

    async def leave(self) -> None:
        await self._save(self.share)
        self.share, consumer = None, self._ensure_consumer()
        with suppress(*FAILURES):
            async with asyncio.timeout(_PATIENCE):
                await consumer.stop()
        await consumer._client.close()

    def on_crash(self, msg: str, *fmt: Any, **kwargs: Any) -> None:
        """Faust would print a traceback. The error also reaches the caller, which reports it."""


class Member(Consumer):
    _thread: MemberThread
    logger = _FAUST

    def _new_consumer_thread(self) -> MemberThread:
        return MemberThread(self, loop=self.loop, beacon=self.beacon)

    async def verify_all_partitions_active(self) -> None:
        """Faust's watch for stuck agents, of which there are none."""

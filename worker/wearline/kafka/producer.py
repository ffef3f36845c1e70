"""Writing to Kafka from ordinary, blocking code."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

from aiokafka import AIOKafkaProducer

from wearline.config.settings import KafkaSettings
from wearline.core.errors import WearlineError
from wearline.core.events import Event, Reading
from wearline.kafka.cluster import FAILURES, Cluster
from wearline.kafka.records import PACK, Record, key_hash, pack

T = TypeVar("T")

_FRESH = 1.0  # the seconds for which a count of partitions is believed


class Producer:
    """Writes to one topic, by default the input, with Java's partitioner. One thread at a time may use it.

    It connects when first used, and again after a failure. As a context manager it connects at once.
    """

    def __init__(self, settings: KafkaSettings, topic: str | None = None, timeout: float = 30) -> None:
        self._cluster, self.topic, self._timeout = Cluster(settings), topic or settings.topic, timeout
        self._runner, self._busy = asyncio.Runner(loop_factory=asyncio.new_event_loop), threading.Lock()
        self._client: Any = None
        self._counted = 0.0

    def __enter__(self) -> Self:
        try:
            self.partitions()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def partitions(self) -> int:
        """How many the topic has now."""
        return self._run(self._count(0))

    def send(self, records: Iterable[Record]) -> None:
        """Returns once every in-sync replica has them all, or raises `Unavailable`.

        After a failure each partition holds a prefix of its records: sending again repeats, but never reorders.
        """
        self._run(self._send(records))

    def publish(self, items: Sequence[Reading | Event], asked: Mapping[str, Event] | None = None) -> None:
        """Send readings and events, each machine's packed together."""
        records, too_large = pack(items, asked)
        if too_large:
            raise WearlineError(f"{too_large[0].source}: {too_large[0].reason}")
        self.send(records)

    def close(self) -> None:
        if self._busy.acquire(timeout=1):  # else a thread is stuck in `send`, and the process is ending
            try:
                if self._client:
                    self._runner.run(self._disconnect())
                self._runner.close()
            finally:
                self._busy.release()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._busy:
            loop = self._runner.get_loop()
            try:
                return loop.run_until_complete(work)
            except FAILURES as error:
                loop.run_until_complete(self._disconnect())
                raise self._cluster.explain(error, self.topic) from error

    async def _count(self, fresh: float) -> int:
        async with asyncio.timeout(self._timeout):
            if self._client is None:
                await self._connect()
            if time.monotonic() - self._counted > fresh:
                # The first try may only find that a connection has lapsed since the loop last ran.
                client = self._client.client
                if not (await client.force_metadata_update() or await client.force_metadata_update()):
                    # It answered at our address, so the fault is often a container's own name for itself.
                    given = ", ".join(f"{one.host}:{one.port}" for one in client.cluster.brokers())
                    raise ConnectionError(
                        f"its brokers do not answer at the addresses they advertise, {given}"
                    )
                self._counted = time.monotonic()
            return len(await self._client.partitions_for(self.topic))

    async def _connect(self) -> None:
        await self._cluster.partitions(self.topic)
        self._client = AIOKafkaProducer(
            bootstrap_servers=self._cluster.servers,
            client_id="wearline",
            acks="all",
            max_batch_size=PACK,
            **self._cluster.login,
        )
        await self._client.start()

    async def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(*FAILURES):
                async with asyncio.timeout(0.5):  # it would wait for what it has not sent
                    await client.stop()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, client.client.close(), return_exceptions=True)

    async def _send(self, records: Iterable[Record]) -> None:
        count = await self._count(_FRESH)
        batches: dict[int, list[Any]] = defaultdict(lambda: [self._client.create_batch()])
        now = int(time.time() * 1000)
        for key, value in records:
            own = batches[key_hash(key) % count]
            while own[-1].append(timestamp=now, key=key.encode(), value=value) is None:
                own.append(self._client.create_batch())
        results = await asyncio.gather(*map(self._send_in_order, batches.items()), return_exceptions=True)
        if failure := next(filter(None, results), None):
            raise failure

    async def _send_in_order(self, work: tuple[int, list[Any]]) -> None:
        partition, batches = work
        for batch in batches:
            async with asyncio.timeout(self._timeout):
                await (await self._client.send_batch(batch, self.topic, partition=partition))

"""Waiting for a record that is yet to be written, outside any consumer group."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, TopicPartition

from wearline.config.settings import KafkaSettings
from wearline.kafka.cluster import FAILURES, Cluster

_PATIENCE = 20.0


class Tail:
    """A context manager, which hears what is written once it is entered. Failures are `Unavailable`."""

    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        self._cluster, self._topic = Cluster(settings), topic
        self._runner = asyncio.Runner()
        self._consumer: Any = None

    def __enter__(self) -> Self:
        try:
            with self._errors():
                self._runner.run(asyncio.wait_for(self._start(), _PATIENCE))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *details: object) -> None:
        if self._consumer:
            with suppress(*FAILURES, asyncio.CancelledError):
                self._runner.run(asyncio.wait_for(self._consumer.stop(), 3))
        self._runner.close()

    def wait_for(self, key: str, seconds: float) -> bytes | None:
        """The value of the next record with this key, or None if none comes in time."""
        with self._errors(), suppress(TimeoutError):
            return self._runner.run(asyncio.wait_for(self._find(key.encode()), seconds))
        return None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            raise self._cluster.explain(error, self._topic) from error

    async def _start(self) -> None:
        count = await self._cluster.partitions(self._topic)
        partitions = [TopicPartition(self._topic, number) for number in range(count)]
        self._consumer = consumer = AIOKafkaConsumer(
            bootstrap_servers=self._cluster.servers, client_id="wearline", **self._cluster.login
        )
        await consumer.start()
        consumer.assign(partitions)
        for partition, end in (await consumer.end_offsets(partitions)).items():
            consumer.seek(partition, end)

    async def _find(self, key: bytes) -> bytes:
        while (record := await self._consumer.getone()).key != key:
            pass
        return bytes(record.value or b"")

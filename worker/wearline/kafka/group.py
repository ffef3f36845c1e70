"""One membership of the consumer group, as blocking calls. Partitions change hands only during `poll`."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import faust
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from faust.auth import SASLCredentials, SSLCredentials

from wearline.config.settings import KafkaSettings
from wearline.core.words import counted
from wearline.kafka.cluster import FAILURES, Cluster
from wearline.kafka.member import Fetch, Member, Share
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health

log = logging.getLogger(__name__)


class Assignor:
    """Deals the partitions out in turn, and tells every member how many there are.

    It is named after the store. Kafka admits only members that share an assignor, so it turns away a worker that
    would keep its part of the fleet elsewhere.
    """

    def __init__(self, topic: str, store: str, one_reader: Callable[[int], bool]) -> None:
        self.name, self._topic, self._one_reader = f"wearline-{store}-{topic}", topic, one_reader
        self.count = 0

    def metadata(self, topics: Any) -> Any:
        return RoundRobinPartitionAssignor.metadata(topics)

    def assign(self, cluster: Any, members: dict[str, Any]) -> dict[str, Any]:
        count, names = len(cluster.partitions_for_topic(self._topic) or ()), sorted(members)
        # Only a reader of every partition can order the records of a machine that lie on several.
        takers = names[:1] if count and self._one_reader(count) else names
        return {
            name: ConsumerProtocolMemberAssignment(
                0,
                [(self._topic, [p for p in range(count) if takers[p % len(takers)] == name])],
                b"%d" % count,
            )
            for name in names
        }

    def on_assignment(self, assignment: Any) -> None:
        self.count = int(assignment.user_data)


class Group:
    def __init__(
        self,
        settings: KafkaSettings,
        cluster: Cluster,
        assignor: Assignor,
        health: Health,
        counts: Counts,
        on_revoked: Callable[[], None],
    ) -> None:
        self._topic, self._counts, self._on_revoked = settings.topic, counts, on_revoked
        self._health, self._lost = health, 0
        self._fetching: asyncio.Task[Any] | None = None
        self._runner = asyncio.Runner()
        self._loop = self._runner.get_loop()
        self._loop.set_exception_handler(lambda loop, context: log.debug("Faust: %s", context))
        self._app = faust.App(
            settings.group,
            loop=self._loop,
            env={},  # or it would obey variables such as BROKER_URL and WEB_PORT
            broker=[f"kafka://{server}" for server in cluster.servers],
            broker_client_id="wearline",
            broker_credentials=_credentials(cluster.login),
            broker_heartbeat_interval=min(1.0, settings.session_timeout / 3),
            broker_session_timeout=settings.session_timeout,
            broker_rebalance_timeout=settings.session_timeout + 20,
            broker_request_timeout=settings.session_timeout + 30,
            consumer_auto_offset_reset="earliest",
            consumer_max_fetch_size=2**20,
            consumer_metadata_max_age_ms=3000,
            stream_wait_empty=False,
            web_enabled=False,
        )
        self._app.assignor = assignor  # type: ignore[assignment]
        self._member = Member(
            self._app.transport,
            callback=self._ignore,
            on_partitions_revoked=self._revoked,
            on_partitions_assigned=self._ignore,
            loop=self._loop,
            beacon=self._app.beacon,
        )
        self._thread = self._member._thread
        self._thread.topic, self._thread.on_lag, self._thread.on_expired = (
            self._topic,
            self._lag,
            self._expired,
        )
        self._thread.thread_loop.set_exception_handler(self._loop.get_exception_handler())

    def __enter__(self) -> Self:
        try:
            self._loop.run_until_complete(self._member.start())
            self._loop.run_until_complete(self._thread.call_thread(self._thread.connect))
            self._loop.run_until_complete(self._member.subscribe([self._topic]))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *details: object) -> None:
        """Commit the offsets of what is stored, and leave, so that the others take over at once."""
        with suppress(*FAILURES):
            self._loop.run_until_complete(asyncio.wait_for(self._leave(), 10))
        self._runner.close()
        self._counts.consumer_lag = {}

    async def _leave(self) -> None:
        if self._thread.method_queue.started and not self._thread.should_stop:
            await self._thread.call_thread(self._thread.leave)
        await self._member.stop()

    def poll(self, partitions: list[int], wait: float, linger: bool) -> Fetch | None:
        """Whatever has come on these partitions, or None while we have no share. It waits little over `wait`."""
        if not self._fetching:
            self._fetching = self._loop.create_task(
                self._thread.call_thread(self._thread.fetch, partitions, wait, linger)
            )
        # A rebalance holds a fetch up for as long as it takes.
        if not self._loop.run_until_complete(asyncio.wait([self._fetching], timeout=wait + 1))[0]:
            return None
        done, self._fetching = self._fetching, None
        fetch: Fetch | None = done.result()
        return fetch if fetch and fetch.share is self._thread.share else None

    async def _revoked(self, partitions: object) -> None:
        self._on_revoked()
        self._counts.consumer_lag = {}

    async def _ignore(self, *details: object) -> None:
        pass

    def _lag(self, share: Share, lag: dict[int, int]) -> None:
        if share is self._thread.share:
            self._counts.consumer_lag = lag

    def _expired(self, records: int) -> None:
        self._counts.sessions_lost += 1
        self._lost += records
        self._health.warn(
            "retention",
            f"Kafka deleted {counted(self._lost, 'record')} of {self._topic} before they were read: "
            "raise the topic's retention",
        )


def _credentials(login: dict[str, Any]) -> Any:
    if "sasl_mechanism" in login:
        return SASLCredentials(
            username=login["sasl_plain_username"],
            password=login["sasl_plain_password"],
            mechanism=login["sasl_mechanism"],
            ssl_context=login.get("ssl_context"),
        )
    return SSLCredentials(login["ssl_context"]) if "ssl_context" in login else None

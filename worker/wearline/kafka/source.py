"""The Kafka worker's loop: own a share of the partitions, store a batch, and only then commit its offsets."""

import logging
import time
from contextlib import closing
from math import inf

from aiokafka import errors

from wearline.core.errors import WearlineError
from wearline.kafka.cluster import FAILURES, Cluster, Denied, Unavailable
from wearline.kafka.group import Assignor, Group
from wearline.kafka.intake import Intake
from wearline.kafka.producer import Producer
from wearline.kafka.turn import Rejoin, Turn, needs_one_reader
from wearline.stores import is_redis
from wearline.stores.contract import Fenced

log = logging.getLogger(__name__)

_FENCINGS, _FENCING_SPAN = 5, 120.0  # more takeovers than this, in so many seconds, are no accident


class KafkaSource:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._settings = intake, intake.settings.kafka
        self._cluster = Cluster(self._settings)
        self._turn: Turn | None = None
        self._ever_joined, self._shut_out_since, self._fencings = False, inf, list[float]()

    def run(self) -> None:
        """Until the worker is stopped. A login refused at the start is an error; anything later is retried."""
        intake, delay = self._intake, 0.25
        if not is_redis(intake.settings.store):
            intake.store.claim([], alone=True)
        with closing(Producer(self._settings, timeout=10)) as producer:
            while not intake.health.stop.is_set():
                began = time.monotonic()
                try:
                    self._take_part(producer)
                except Rejoin as reason:
                    log.info("%s", reason)
                except Fenced:
                    self._note_fencing()
                except errors.InconsistentGroupProtocolError:
                    self._note_shut_out()
                except (Unavailable, *FAILURES) as error:
                    self._note_failure(error)
                intake.pipeline.tick(inf)
                delay = 0.25 if time.monotonic() - began > 30 else min(2 * delay, 2.0)
                intake.health.stop.wait(delay)

    def _take_part(self, producer: Producer) -> None:
        intake, store = self._intake, self._intake.store
        producer.partitions()  # says plainly what is wrong with the address, login or topic
        assignor = Assignor(
            self._settings.topic, store.identity, lambda count: needs_one_reader(store, count)
        )
        with Group(
            self._settings, self._cluster, assignor, intake.health, intake.counts, self._release
        ) as group:
            try:
                while not intake.health.stop.is_set():
                    self._step(group, producer)
            finally:
                self._release()

    def _step(self, group: Group, producer: Producer) -> None:
        turn = self._turn
        fetch = group.poll(*turn.request()) if turn else group.poll([], 0.05, False)
        if fetch is not None:
            if not fetch.share.count:
                raise errors.UnknownTopicOrPartitionError
            if self._turn is None:
                self._turn = Turn(self._intake, fetch.share, producer)
                self._ever_joined, self._shut_out_since = True, inf
            self._turn.handle(fetch)
        if self._turn:
            self._turn.tick(self._cluster.name)
        else:
            self._intake.pipeline.tick(inf)

    def _release(self) -> None:
        if self._turn:
            self._turn = None
            self._intake.health.problems["source"] = "starting"
        self._intake.pipeline.release()

    def _note_failure(self, error: BaseException) -> None:
        if not isinstance(error, Unavailable):
            error = self._cluster.explain(error, self._settings.topic)
        if isinstance(error, Denied) and not self._ever_joined:
            raise error
        self._intake.health.report("source", str(error))

    def _note_fencing(self) -> None:
        now = time.monotonic()
        self._fencings = [*(then for then in self._fencings if then > now - _FENCING_SPAN), now]
        if len(self._fencings) >= _FENCINGS:
            raise WearlineError(
                f"workers outside the group {self._settings.group} keep taking over {self._intake.store.name}: "
                "give each group its own database or `redis.prefix`"
            )
        log.warning("another worker has taken over our machines: joining the group again")

    def _note_shut_out(self) -> None:
        """A member that was killed stays in the group until its session ends, so wait that out."""
        problem = (
            f"the Kafka group {self._settings.group} has a member with another store or topic. Several workers "
            "must share one Redis, and cannot use SQLite. For a separate fleet, set `kafka.group`"
        )
        self._shut_out_since = min(self._shut_out_since, time.monotonic())
        if time.monotonic() - self._shut_out_since > self._settings.session_timeout + 2:
            raise WearlineError(problem)
        self._intake.health.problems["source"] = problem

"""A worker's turn with some partitions: their machines' state, and what is done with their records."""

import logging
import time
from math import inf

from aiokafka import ConsumerRecord, errors

from wearline.formats.decoded import Decoded, Rejected
from wearline.kafka.backlog import Backlog
from wearline.kafka.cluster import Denied
from wearline.kafka.decoding import Decoder, Stray, present, restore_order, where
from wearline.kafka.intake import Intake
from wearline.kafka.member import Fetch, Share
from wearline.kafka.producer import Producer
from wearline.kafka.records import key_hash, pack
from wearline.stores.contract import MEMORY, Store, StoreDown
from wearline.vitals.health import Stopping

log = logging.getLogger(__name__)

# Two entries in the store's MEMORY.
_COUNT = b"kafka:partitions"  # how many the topic had when its unread records were written, or _SCATTERED
_FORWARDING = b"kafka:forwarding"  # set while forwarded records may be unread
_SCATTERED = b"0"  # no count of partitions tells where a machine's unread records lie

_BURST = 5  # one machine's records with no key, in one batch, that forwarding would put too far out of order
_SILENCE = 6.0  # seconds without an answer from the brokers that make us unready
_QUIET = 60.0  # seconds between complaints about strays, and without strays before forwarding ends


class Rejoin(Exception):
    """The partitions must be dealt out again."""


def needs_one_reader(store: Store, count: int) -> bool:
    """Whether a machine's unread records lie on several partitions: the topic has grown, or they have no key."""
    return store.get(MEMORY, [_COUNT])[0] not in (None, b"%d" % count)


class Turn:
    def __init__(self, intake: Intake, share: Share, producer: Producer) -> None:
        """Fence out the partitions' last owner and load their machines, however long the store is down."""
        self._intake, self._share, self._producer = intake, share, producer
        self._backlog = Backlog(share)
        self._decoder = Decoder(share.count, intake.settings.limits.message_bytes)
        count, forwarding = self._own()
        if count is None:
            self._remember({_COUNT: b"%d" % share.count})
        self._merging = share.whole and count not in (None, b"%d" % share.count)
        self._old_ends: dict[int, int] = {}  # where each partition ended when we began to merge them
        self._forwarding, self._last_burst = bool(forwarding), -inf
        # If a rebalance began while we loaded, the brokers were not asked, so they were not silent.
        self._listening_since = self._last_stray = share.heard = time.monotonic()
        self._wait, self._next_complaint = 0.0, 0.0
        intake.health.report("source", None)
        log.info(
            "listening to %d of the %d partitions of %s, with %d machines loaded from %s",
            *(len(share.partitions), share.count, producer.topic),
            *(intake.pipeline.machine_count(), intake.store.name),
        )

    def _own(self) -> list[bytes | None]:
        intake, count, ours = self._intake, self._share.count, frozenset(self._share.partitions)
        shards, whole = [f"{partition}/{count}" for partition in ours], self._share.whole
        while True:
            try:
                intake.pipeline.own(shards, lambda machine: whole or key_hash(machine) % count in ours)
                intake.health.report("store", None)
                return intake.store.get(MEMORY, [_COUNT, _FORWARDING])
            except StoreDown as error:
                intake.health.report("store", str(error))
                intake.health.beat()
                if intake.health.stop.wait(0.5):
                    raise Stopping from error

    def _remember(self, memory: dict[bytes, bytes]) -> None:
        self._intake.pipeline.apply(Decoded(memory=memory))

    def request(self) -> tuple[list[int], float, bool]:
        """What to poll for: the partitions, how long to wait, and whether to let live input gather."""
        backlog = self._backlog
        return backlog.wanted, min(self._wait, 0.05 if backlog.holding else 0.5), not backlog.behind

    def handle(self, fetch: Fetch) -> None:
        received, now = time.monotonic(), int(present() * 1000)
        self._backlog.add(fetch, now)
        for records in self._backlog.take(now, patient=self._heard()):
            self._apply(records, received)
        self._share.stored = self._backlog.offsets()
        if self._merging:
            self._finish_merging(fetch)

    def tick(self, cluster: str) -> None:
        now, health = time.monotonic(), self._intake.health
        if not self._heard():
            self._listening_since = inf
            health.report("source", f"cannot use {cluster}: it does not answer for our partitions")
        elif self._listening_since == inf:
            self._listening_since = now
            health.report("source", None)
        caught_up = not self._backlog.behind and now > self._listening_since + 1
        self._wait = self._intake.pipeline.tick(self._listening_since if caught_up else inf)
        if self._forwarding and self._share.whole and caught_up and now > self._last_stray + _QUIET:
            self._forwarding = False
            self._remember({_FORWARDING: b""})

    def _heard(self) -> bool:
        return time.monotonic() - self._share.heard < _SILENCE

    def _apply(self, records: list[ConsumerRecord], received: float) -> None:
        intake = self._intake
        with intake.counts.stage("decode"):
            decoded, strays = self._decoder.decode(records, intake.pipeline.signals())
            if max(self._decoder.unkeyed.values(), default=0) >= _BURST:
                self._note_burst()
            if strays:
                self._complain(decoded, strays)
                machines = {decoded.items[place].machine for place, _ in strays}
                # Once some of a machine's records have been forwarded, the rest must follow them or overtake them.
                if not self._share.whole or (self._forwarding and not self._merging):
                    self._forward(decoded, strays)
                restore_order(decoded.items, machines)
        intake.keep(decoded, received)
        intake.counts.misrouted += len(strays)

    def _note_burst(self) -> None:
        """Leave the batch to a reader of every partition, or go on being that reader."""
        self._last_burst = time.monotonic()
        if self._merging:
            self._intake.health.warn(
                "keys",
                f"records of {self._producer.topic} have no key, so one worker reads all its partitions: "
                "key each record by its machine",
                _QUIET,
            )
        elif not self._share.whole:
            self._remember({_COUNT: _SCATTERED})
            raise Rejoin("only one worker can put records with no key in order: joining the group again")

    def _forward(self, decoded: Decoded, strays: list[Stray]) -> None:
        """Move the strays out of `decoded`, to their machines' partitions."""
        self._check_count()
        if not self._forwarding:
            self._remember({_FORWARDING: b"1"})
            self._forwarding = True
        places = {place for place, _ in strays}
        leaving = [decoded.items[place] for place, _ in strays]
        decoded.items = [item for place, item in enumerate(decoded.items) if place not in places]
        restore_order(leaving, {item.machine for item in leaving})
        records, too_large = pack(leaving, decoded.asked)
        decoded.rejected += too_large
        try:
            self._producer.send(records)
        except Denied as error:  # waiting for permission would stall every machine on these partitions
            if not isinstance(error.__cause__, errors.TopicAuthorizationFailedError):
                raise
            reason = "it is on another machine's partition, and this worker may not write to the topic"
            decoded.rejected += [Rejected(machine, reason, payload) for machine, payload in records]

    def _check_count(self) -> None:
        """Strays may be the first sign that the topic has grown."""
        if self._producer.partitions() != self._share.count:
            raise Rejoin(f"{self._producer.topic} has new partitions: joining the group again")

    def _complain(self, decoded: Decoded, strays: list[Stray]) -> None:
        self._last_stray = time.monotonic()
        if self._merging or self._last_stray < self._next_complaint:
            return
        self._check_count()
        self._next_complaint = self._last_stray + _QUIET
        place, record = strays[0]
        machine = decoded.items[place].machine
        if record.key is None:
            cause = "it has no key. Key each record by its machine"
        elif record.key != machine.encode():
            cause = f"its key is {record.key[:60].decode(errors='replace')!r}. Key each record by its machine"
        else:
            cause = "its producer does not partition as Java does. With librdkafka, set partitioner=murmur2_random"
        home = key_hash(machine) % self._share.count
        log.warning("%r belongs on partition %d, but came in %s: %s", machine, home, where(record), cause)

    def _finish_merging(self, fetch: Fetch) -> None:
        """Share the partitions again once the scattered records are all stored, and no more are coming."""
        self._old_ends = {partition: end for partition, (_, end) in fetch.spans.items()} | self._old_ends
        stored, ends = self._share.stored, self._old_ends
        is_read = len(ends) == self._share.count and all(stored[p] >= end for p, end in ends.items())
        if is_read and time.monotonic() > self._last_burst + _QUIET:
            self._remember({_COUNT: b"%d" % self._share.count})
            raise Rejoin(f"{self._producer.topic} can be shared again: joining the group again")

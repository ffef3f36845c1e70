"""Noticing input that the broker has lost, also while the worker was away."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

from wearline.core.errors import WearlineError
from wearline.core.words import counted, quoted
from wearline.mqtt.broker import Broker
from wearline.mqtt.link import ANSWER, SESSION, Link
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health

log = logging.getLogger(__name__)

DROPPED = "$SYS/broker/publish/messages/dropped"  # Mosquitto's count since it started, over all its clients
_HAD_SESSION, _LAST_DROPPED = b"mqtt:session", b"mqtt:dropped"  # in the store's MEMORY
_HOUR, _DAY = 3600.0, 86400.0


class Losses:
    """The input's thread calls its methods. What `remember` is given comes back in `memory` after a restart."""

    def __init__(
        self,
        health: Health,
        counts: Counts,
        memory: Mapping[bytes, bytes],
        remember: Callable[[bytes, bytes], None],
    ) -> None:
        self._health, self._counts, self._remember = health, counts, remember
        self._had_session = bool(memory.get(_HAD_SESSION))
        self._dropped = int(memory[_LAST_DROPPED]) if memory.get(_LAST_DROPPED) else None
        self._was_away = self._told_of_qos_0 = self._told_of_expiry = False
        self.reported = b""  # the broker's latest count of dropped messages, which any thread may set

    def connected(self, link: Link, client_id: str) -> None:
        self._was_away, self._told_of_qos_0 = self._had_session or link.resumed, False
        if self._had_session and not link.resumed:
            self._counts.sessions_lost += 1
            self._had_session = False  # until we have subscribed again, so that it counts once
            self._health.warn(
                "session",
                f"the broker had no session for {client_id}: what was sent while we were away is lost",
            )
        if link.session_seconds < SESSION and not self._told_of_expiry:
            self._told_of_expiry = True
            text = (
                f"the broker keeps our session for only {link.session_seconds:,} seconds: "
                "a longer outage loses what was sent in it"
            )
            if link.session_seconds < _DAY:
                self._health.warn("expiry", text)
            else:
                log.warning("%s", text)

    def subscribed(self) -> None:
        if not self._had_session:
            self._had_session = True
            self._remember(_HAD_SESSION, b"1")

    def granted_qos_0(self, topic: str) -> None:
        self._told_of_qos_0 = True
        self._health.warn("qos", f"the broker grants only QoS 0 for {topic}, so any outage loses messages")

    def check(self, link: Link) -> None:
        """Call it often."""
        if (topic := link.client.unqueued_topic) and not self._told_of_qos_0:
            self._told_of_qos_0 = True
            text = f"messages on {quoted(topic)} come at QoS 0, which most brokers do not queue"
            if self._was_away:
                self._health.warn("qos", f"{text}: those sent while we were away may be lost", _HOUR)
            else:
                log.warning("%s for a stopped worker", text)
        if (reported := self.reported).isdigit() and len(reported) < 20:
            self.count_drops(int(reported))

    def count_drops(self, total: int) -> None:
        before = self._dropped
        if before is None:
            before = 0 if self._was_away else total  # those before our first session were not ours
        new = total - before if total >= before else total  # it counts from 0 again when it restarts
        self._counts.broker_dropped = (self._counts.broker_dropped or 0) + new
        if total != self._dropped:
            self._dropped = total
            self._remember(_LAST_DROPPED, b"%d" % total)
        if new:
            self._health.warn(
                "dropped",
                f"the broker has dropped {counted(self._counts.broker_dropped, 'message')} for a client whose "
                "queue was full. If that was this worker, they are lost: raise its `max_queued_messages`",
            )


def watch_drops(broker: Broker, losses: Losses, stop: threading.Event) -> None:
    """Follow the broker's count on a side connection, until `stop`. Most brokers have none, or refuse it."""
    while not stop.is_set() and not broker.merges_ids:  # else the input subscribes to it
        pause = 2.0
        with suppress(WearlineError):
            link = broker.connect("stats")
            try:
                if not link.has_reader and not _follow(link, losses, stop):
                    pause = _HOUR
            finally:
                broker.release(link)
        stop.wait(pause)


def _follow(link: Link, losses: Losses, stop: threading.Event) -> bool:
    """Returns whether the broker allowed it."""
    request, client = link.subscribe(DROPPED, 0), link.client
    if not link.wait(lambda: request.answered, ANSWER) or request.refusal:
        log.info("the broker does not let us read %s, so messages that it drops are not counted", DROPPED)
        return False
    while link.alive and not stop.is_set():
        if link.wait(lambda: bool(client.inbox), 0.5):
            losses.reported = client.inbox[-1][1]
            client.acknowledge()
    return True

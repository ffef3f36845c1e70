"""MQTT in: gather a micro-batch, hand it over, and acknowledge it only once that returns.

Everything runs on the caller's thread. While a batch is being stored nothing more is read, so memory stays
bounded and the broker holds the backlog.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from math import inf

from wearline.mqtt.batch_client import Message
from wearline.mqtt.broker import Broker
from wearline.mqtt.link import ANSWER, WINDOW, BrokerError, Denied, Link, Request
from wearline.mqtt.losses import DROPPED, Losses
from wearline.mqtt.retained import Retained
from wearline.mqtt.topics import reply_prefixes
from wearline.vitals.health import Health

log = logging.getLogger(__name__)

_BATCH_BYTES = 2**20
_PAUSE = 0.002  # input has paused: the broker may be waiting for our acknowledgements
_LONGEST = 0.06  # that a batch stays open
_LINGER = 0.01  # between two reads, while the broker has room to send on
_FIRST_DELAY, _LONGEST_DELAY = 0.25, 2.0  # seconds between connections

Handler = Callable[[list[Message], float], None]  # takes a batch and when it began, on the monotonic clock
Timer = Callable[[float], float]  # as `Pipeline.tick`


class MqttSource:
    """Unless the broker `has_input`, the session is a throwaway one, which takes nothing from a worker."""

    def __init__(
        self,
        broker: Broker,
        filters: Sequence[str],
        health: Health,
        losses: Losses | None = None,
        stale_filters: Sequence[str] = (),
        on_connect: Callable[[], None] = lambda: None,
    ) -> None:
        """The broker's session may hold `stale_filters` from earlier settings."""
        self._broker, self._filters, self._health = broker, list(dict.fromkeys(filters)), health
        self._losses, self._on_connect = losses, on_connect
        self._stale_filters, self._may_count_drops = list(stale_filters), losses is not None
        self._not_input = (DROPPED, reply_prefixes(broker.settings)[1])
        self._listening_since, self._ever_listened = inf, False

    def run(self, handle: Handler, tick: Timer, stop: threading.Event) -> None:
        """Until `stop` is set. A login or topic refused at the start is an error; anything later is retried."""
        delay = _FIRST_DELAY
        while not stop.is_set():
            self._listening_since = inf
            try:
                with closing(self._connect()) as link:
                    self._consume(link, handle, tick, stop)
            except BrokerError as problem:
                if isinstance(problem, Denied) and not self._ever_listened:
                    raise
                self._health.report("source", str(problem))
                tick(inf)
                steady = time.monotonic() > self._listening_since + _LONGEST_DELAY
                delay = _FIRST_DELAY if steady else min(2 * delay, _LONGEST_DELAY)
                stop.wait(delay)

    def _connect(self) -> Link:
        link = self._broker.connect_input() if self._broker.has_input else self._broker.connect("listen")
        if self._losses:
            self._losses.connected(link, self._broker.client_id)
        self._on_connect()
        return link

    def _consume(self, link: Link, handle: Handler, tick: Timer, stop: threading.Event) -> None:
        """Returns only at `stop`. A resumed session's messages come while we still subscribe."""
        client, wait, retained = link.client, 0.0, Retained(holding=link.resumed)
        setup, most, room = self._set_up(link), 0, 0
        awaited, asked = next(setup, None), time.monotonic()
        while not stop.is_set():
            readable = client.readable(min(wait, 0.5))
            began = time.monotonic()
            behind = readable and _gather(link, began + _LONGEST, room, stop)
            if count := len(client.inbox):
                # The same largest batch again is the broker's limit, behind which messages may be queueing.
                at_its_limit = count == most
                most = max(most, count)
                room = 0 if at_its_limit else most
            if messages := retained.in_order(self._input(client.inbox), subscribed=awaited is None):
                handle(messages, began)
            with link.lock:
                client.acknowledge()
            link.tend()
            if awaited and (awaited.answered or not link.alive or (not readable and began > asked + ANSWER)):
                awaited, asked = next(setup, None), time.monotonic()
            if not link.alive:
                raise BrokerError(self._broker.settings, link.ending)
            if self._losses:
                self._losses.check(link)
            settled = not behind and time.monotonic() > self._listening_since + 1
            wait = tick(self._listening_since if settled else inf)

    def _set_up(self, link: Link) -> Iterator[Request]:
        """Makes one request at a time, and goes on when the broker has answered, hung up or stayed silent.

        So a broker that hangs up has named the topic that it refuses. What we can do without is not asked again.
        """
        for topic in self._filters:
            yield (request := link.subscribe(topic, 1))
            self._check_subscription(link, request)
        for topic in list(self._stale_filters) if link.resumed else ():
            yield (request := link.unsubscribe(topic))
            if request.refusal or not request.answered:
                log.warning("the broker does not end our earlier subscription to %s", topic)
                self._stale_filters.remove(topic)
            if not link.alive:
                return
        self._listening_since, self._ever_listened = time.monotonic(), True
        if self._losses:
            self._losses.subscribed()
        self._health.report("source", None)
        log.info("listening to %s on %s", ", ".join(self._filters), self._broker.url)
        if self._broker.merges_ids and self._may_count_drops:
            yield (request := link.subscribe(DROPPED, 0))
            self._may_count_drops = request.answered and not request.refusal

    def _check_subscription(self, link: Link, request: Request) -> None:
        settings, what = self._broker.settings, f"the subscription to {request.topic}"
        if request.refusal:
            raise Denied(settings, f"it refuses {what}: {request.refusal}")
        if not request.answered and link.alive:
            raise BrokerError(settings, f"it does not answer {what}")
        if not request.answered:
            cause = link.farewell or "the login may lack the right to it"
            raise BrokerError(settings, f"it hung up on {what}: {cause}")
        if request.qos == 0 and self._losses:
            self._losses.granted_qos_0(request.topic)

    def _input(self, inbox: list[Message]) -> list[Message]:
        not_input = self._not_input
        messages = [message for message in inbox if not message[0].startswith(not_input)]
        if len(messages) < len(inbox) and self._losses:
            for topic, payload, _ in inbox:
                if topic == DROPPED:
                    self._losses.reported = payload
        return messages


def _gather(link: Link, deadline: float, room: int, stop: threading.Event) -> bool:
    """Read until input pauses or the batch is due. Returns whether it was full.

    A batch and a wake-up each have a fixed cost, so a live stream is left to pile up in the socket. That is safe
    while the broker has `room` to send more unacknowledged: beyond that, it may be waiting for us.
    """
    client = link.client
    messages = client.inbox
    while len(messages) < WINDOW and client.inbox_bytes < _BATCH_BYTES:
        count = len(messages)
        if not link.read():
            return False
        if len(messages) == count:
            if time.monotonic() > deadline:
                return False
            if count < room:
                stop.wait(_LINGER)
            if not client.readable(_PAUSE):
                return False
    return True

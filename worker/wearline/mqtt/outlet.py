"""What a worker publishes, each kind on a side connection of its own."""

import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from wearline.core.errors import WearlineError
from wearline.delivery.sink import Refused, Unavailable
from wearline.mqtt.broker import Broker
from wearline.mqtt.link import Link, Request
from wearline.vitals.health import Health

T = TypeVar("T")
Outgoing = tuple[str, bytes]  # a topic and a payload

_CONFIRM = 5.0  # seconds for the broker to confirm a message
_OBJECT = 0.2  # seconds for it to hang up on one at QoS 0, which it never confirms
_WAITING = 1000  # parcels in a postbox
_WARNING_LASTS = 3600.0


class Outlet:
    """Connects when it first has something to send. One thread at a time may use it."""

    def __init__(self, broker: Broker, role: str) -> None:
        self._broker, self._role = broker, role
        self._link: Link | None = None

    def send(self, messages: Sequence[Outgoing], qos: int = 1) -> None:
        """Returns once the broker has them all.

        A broker that accepts a new connection and then fails on these messages has `Refused` them: many hang up
        instead of answering. Nothing is sent again by itself, so such a message cannot block later ones.
        """
        self.tend()
        if self._link and self._link.alive and not self._try(self._link, messages, qos):
            return
        try:
            link = self._link = self._broker.connect(self._role)
        except WearlineError as error:
            raise Unavailable(str(error)) from error
        if problem := self._try(link, messages, qos):
            raise Unavailable(problem) if link.has_reader and link.alive else Refused(problem)

    def _try(self, link: Link, messages: Sequence[Outgoing], qos: int) -> str | None:
        """Returns the problem if the broker has not answered them all."""
        for start in range(0, len(messages), link.window):
            requests = [link.publish(*message, qos) for message in messages[start : start + link.window]]
            if not qos:
                link.wait(lambda: False, _OBJECT)
            for request in requests:
                if not _answered(link, request) or not (qos or link.alive):
                    cause = (
                        f"no answer in {_CONFIRM:g} seconds" if link.alive else link.farewell or "it hung up"
                    )
                    self.close()
                    return f"the broker did not take a message on {request.topic!r}: {cause}"
            if refused := next((request for request in requests if request.refusal), None):
                raise Refused(f"the broker does not let us publish on {refused.topic!r}: {refused.refusal}")
        return None

    def tend(self) -> None:
        """Call it every few seconds, to keep the connection."""
        if self._link and not self._link.has_reader:
            self._link.wait(lambda: False, 0)

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            self._broker.release(link)


def _answered(link: Link, request: Request) -> bool:
    return link.wait(lambda: request.answered, _CONFIRM)


class Postbox(Generic[T]):
    """Publishes on a thread of its own, so that the input never waits. What fails is reported and dropped."""

    def __init__(self, broker: Broker, role: str, health: Health, send: Callable[[Outlet, T], None]) -> None:
        self._outlet, self._role, self._health, self._send = Outlet(broker, role), role, health, send
        self._parcels: queue.Queue[T | None] = queue.Queue(_WAITING)  # None ends the thread
        self._thread = threading.Thread(target=self._run, name=f"publish {role}", daemon=True)
        self._thread.start()

    def post(self, parcel: T) -> None:
        try:
            self._parcels.put_nowait(parcel)
        except queue.Full:
            self._warn("the broker does not keep up")

    def _run(self) -> None:
        while True:
            try:
                parcel = self._parcels.get(timeout=1)
            except queue.Empty:
                self._outlet.tend()
                continue
            if parcel is None:
                return self._outlet.close()
            try:
                self._send(self._outlet, parcel)
            except (Refused, Unavailable) as problem:
                self._warn(str(problem))
                self._health.stop.wait(1)
                self._discard()

    def _discard(self) -> None:
        """Those that have gathered meanwhile would each cost the broker another connection."""
        with suppress(queue.Empty):
            while self._parcels.get_nowait() is not None:
                pass
            self._parcels.put(None)

    def _warn(self, problem: str) -> None:
        self._health.warn(self._role, f"some {self._role} were not published: {problem}", _WARNING_LASTS)

    def close(self) -> None:
        with suppress(queue.Full):
            self._parcels.put(None, timeout=1)
        self._thread.join(1)

"""Events that people enter through the web server, on their way to whichever worker owns the machine."""

from collections import deque
from concurrent.futures import Future
from time import monotonic

import msgspec

from wearline.config.settings import Settings
from wearline.core.errors import WearlineError
from wearline.core.events import Event
from wearline.formats.decoded import Decoded
from wearline.runtime.pipeline import Pipeline
from wearline.runtime.replies import Reply, apply_and_reply
from wearline.web.actions import Unconfirmed
from wearline.web.queries import Json

_PATIENCE = 15.0  # seconds
_AGAIN = "It is safe to send again"


class Actions:
    """On Kafka an event goes through the input topic, which leads to the machine's owner.

    A worker on MQTT owns every machine, and its login may have no right to publish on its input. There the
    event waits for the pipeline's own thread.
    """

    def __init__(self, settings: Settings, pipeline: Pipeline) -> None:
        self._kafka, self._pipeline = settings.kafka, pipeline
        self._waiting: deque[tuple[Event, Future[Reply]]] = deque()

    def submit(self, event: Event) -> Json:
        """From any thread. Returns the reply once the event's effect is stored, or raises `Unconfirmed`."""
        reply = self._through_kafka(event) if self._kafka.brokers else self._through_pipeline(event)
        answer: Json = msgspec.to_builtins(reply)
        return answer

    def apply_waiting(self) -> None:
        """The pipeline's thread calls this between batches."""
        while self._waiting:
            event, answer = self._waiting.popleft()
            if answer.set_running_or_notify_cancel():
                decoded = Decoded([event], asked={"page": event})
                ((_, reply),) = apply_and_reply(self._pipeline, decoded, monotonic())
                answer.set_result(msgspec.json.decode(reply, type=Reply))

    def _through_pipeline(self, event: Event) -> Reply:
        answer: Future[Reply] = Future()
        self._waiting.append((event, answer))
        try:
            return answer.result(_PATIENCE)
        except TimeoutError:
            fate = "It was not applied" if answer.cancel() else "The store has not confirmed it"
            raise Unconfirmed(f"the worker did not finish within {_PATIENCE:g} s. {fate}. {_AGAIN}") from None

    def _through_kafka(self, event: Event) -> Reply:
        from wearline.runtime.recording import Deaf, send_to_kafka

        try:
            reply = send_to_kafka(self._kafka, event, _PATIENCE)
        except Deaf as problem:
            return Reply("forwarded", f"no answer can be heard: {problem}")
        except WearlineError as problem:
            raise Unconfirmed(f"{problem}. {_AGAIN}") from problem
        return reply or Reply("forwarded", f"no worker answered within {_PATIENCE:g} s")

"""Keeping retained messages behind a resumed session's backlog."""

import time

from wearline.mqtt.batch_client import Message

_QUIET = 0.5  # seconds without input, which show that the backlog has ended
_LONGEST = 30.0  # seconds, for input that never pauses
_MOST_BYTES = 2**25


class Retained:
    """Some brokers, such as RabbitMQ, send a topic's retained message ahead of the older ones in its queue.

    Those that are held here are acknowledged before they are stored, because each subscription brings them again.
    """

    def __init__(self, holding: bool) -> None:
        self._holding = holding
        self._held: dict[str, Message] = {}  # by topic
        self._began = self._last_input = time.monotonic()
        self._bytes = 0

    def in_order(self, messages: list[Message], subscribed: bool) -> list[Message]:
        """The messages to handle now. Call it often, also with none."""
        if not self._holding:
            return messages
        now, queued = time.monotonic(), []
        for message in messages:
            topic, payload, retained = message
            if retained:
                self._held[topic] = message
                self._bytes += len(topic) + len(payload)
            else:
                queued.append(message)
        if messages or not subscribed:
            self._last_input = now
        if self._held:
            for topic, _, _ in queued:  # the queue ends with the retained message itself, or a newer one
                self._held.pop(topic, None)
        if now > min(self._last_input + _QUIET, self._began + _LONGEST) or self._bytes > _MOST_BYTES:
            queued += self._held.values()
            self._holding, self._held = False, {}
        return queued

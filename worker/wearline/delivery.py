"""Draining the outbox: at least once, in order, each sink on its own thread with its own backoff."""

import logging
import threading
from collections.abc import Sequence
from typing import Self

import msgspec

from wearline.core.alerts import Alert
from wearline.core.outcome import Outcome
from wearline.service import Service, outbox_machine
from wearline.sinks import Sink
from wearline.stores.contract import OUTBOX

log = logging.getLogger(__name__)

_PAGE = 200
_POLL = 2.0  # entries also appear when we take over another worker's machines
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0


class Delivery:
    def __init__(self, service: Service, sinks: Sequence[Sink]) -> None:
        self._service, self._sinks, self._stop = service, sinks, threading.Event()
        self._wakers = [threading.Event() for _ in sinks]
        self._threads = [
            threading.Thread(target=self._run, args=pair, name=f"deliver {pair[0].name}", daemon=True)
            for pair in zip(sinks, self._wakers, strict=True)
        ]
        service.sinks = [sink.name for sink in sinks]
        service.listeners.append(self._on_commit)

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *details: object) -> None:
        """One last try; whatever is left stays in the outbox for the next start."""
        self._stop.set()
        for waker in self._wakers:
            waker.set()
        for thread, sink in zip(self._threads, self._sinks, strict=True):
            thread.join(2)
            sink.close()

    def _on_commit(self, outcome: Outcome, rejected: list[bytes]) -> None:
        if outcome.alerts:
            for waker in self._wakers:
                waker.set()

    def _run(self, sink: Sink, waker: threading.Event) -> None:
        pause = 0.0
        while True:
            last = self._stop.is_set()
            waker.clear()
            try:
                self._drain(sink)
            except Exception as error:  # whatever a sink raises, its alerts must be tried again
                if not pause:
                    log.warning("cannot deliver to %s, and will keep trying: %s", sink.name, error)
                self._service.counts.deliveries[sink.name, "failed"] += 1
                pause = min(max(2 * pause, _FIRST_PAUSE), _LONGEST_PAUSE)
            else:
                pause = 0.0
            if last:
                return
            if pause:
                self._stop.wait(pause)
            else:
                waker.wait(_POLL)

    def _drain(self, sink: Sink) -> None:
        store, table, after = self._service.store, OUTBOX + sink.name, b""
        while page := store.page(table, after, _PAGE):
            after = page[-1][0]
            if ours := [(key, text) for key, text in page if self._service.owns(outbox_machine(key))]:
                sink.send([msgspec.json.decode(text, type=Alert) for _, text in ours])
                store.remove(table, [key for key, _ in ours])
                self._service.counts.deliveries[sink.name, "delivered"] += len(ours)

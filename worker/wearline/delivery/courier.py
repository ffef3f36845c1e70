"""Draining the outboxes: at least once, each sink on its own thread with its own backoff."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import Self

import msgspec

from wearline.core.alerts import Alert
from wearline.core.outcome import Outcome
from wearline.delivery.outbox import Outbox, known_sinks, waiting
from wearline.delivery.sink import Refused, Sink, Unavailable
from wearline.stores.contract import OUTBOX, StoreDown
from wearline.vitals.counts import Counts

log = logging.getLogger(__name__)

POLL = 1.0  # entries also appear when we take over another worker's machines
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0
PATIENCE = 86400.0  # with an alert that has ended, and that a receiver refuses while it takes others
_LONGEST_ASKED = 600.0
_RETRIES_A_SECOND = 5  # of refused alerts, over all machines
_FAREWELL = 2.0

Entry = tuple[bytes, Alert]


def _longer(pause: float) -> float:
    return min(max(2 * pause, FIRST_PAUSE), LONGEST_PAUSE)


class Delivery:
    """Gives each sink an outbox and a courier, for as long as it is entered."""

    def __init__(self, outbox: Outbox, sinks: Sequence[Sink], counts: Counts) -> None:
        self._outbox, self._sinks, self._stop = outbox, sinks, threading.Event()
        self._couriers = [Courier(outbox, sink, counts) for sink in sinks]
        self._threads = [
            threading.Thread(target=courier.run, args=[self._stop], name=f"deliver {sink.name}", daemon=True)
            for sink, courier in zip(sinks, self._couriers, strict=True)
        ]
        outbox.sinks = {sink.name: sink.address for sink in sinks}

    def __enter__(self) -> Self:
        store = self._outbox.store
        for name in known_sinks(store).keys() - set(self._outbox.sinks):
            if left := store.count(OUTBOX + name):
                log.warning("%s is no longer configured; %d alerts are kept in case it returns", name, left)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *details: object) -> None:
        """One last try; whatever is left stays in the outbox for the next start."""
        self._stop.set()
        deadline = time.monotonic() + _FAREWELL
        for courier in self._couriers:
            courier.deadline = deadline  # so that none is using the store when it is closed
            courier.waker.set()
        for thread in self._threads:
            thread.join(max(deadline + 1 - time.monotonic(), 0))
        for sink in self._sinks:
            sink.close()

    def on_commit(self, outcome: Outcome, rejected: list[bytes]) -> None:
        if outcome.alerts:
            for courier in self._couriers:
                courier.hurry(outcome.alerts)


@dataclass
class _Hold:
    """A machine with refused alerts. It is tried again on its own clock, so other machines pass it."""

    due: float = 0.0
    pause: float = 0.0
    refused: dict[bytes, float] = field(default_factory=dict)  # since when, by outbox key


class Courier:
    """Carries one sink's alerts."""

    def __init__(self, outbox: Outbox, sink: Sink, counts: Counts) -> None:
        self._outbox, self._sink, self._counts, self.waker = outbox, sink, counts, threading.Event()
        self._holds: dict[str, _Hold] = {}
        self._done: list[bytes] = []  # keys that have yet to leave the outbox
        self.deadline, self._accepted_at = inf, -inf
        self._relented = False  # the receiver has taken an alert that it had refused, and may take the rest

    def hurry(self, alerts: Sequence[Alert]) -> None:
        """A new alert does not wait out the pause of its machine's refused ones."""
        for alert in alerts:
            if hold := self._holds.get(alert.machine):
                hold.due = 0.0
        self.waker.set()

    def run(self, stop: threading.Event) -> None:
        pause, problem, name = 0.0, "", self._sink.name
        while True:
            last = stop.is_set()
            self.waker.clear()
            try:
                self.deliver()
            except Exception as error:  # whatever a sink raises, its alerts must be tried again
                if str(error) != problem:
                    problem = str(error)
                    log.warning("%s: cannot deliver, and will keep trying: %s", name, problem)
                self._counts.deliveries[name, "failed"] += 1
                pause = _longer(pause)
                asked = min(error.seconds, _LONGEST_ASKED) if isinstance(error, Unavailable) else 0
                stop.wait(max(pause, asked))
            else:
                if problem:
                    log.info("%s: working again", name)
                pause, problem = 0.0, ""
                self.waker.wait(0 if stop.is_set() else POLL)
            if last:
                return

    def deliver(self) -> None:
        """One pass over the outbox."""
        with suppress(StoreDown):  # health reports that, and the receiver is not to blame
            self._drain()
        self._sink.remind(lambda: list(self._outbox.open_alerts().values()))

    def _drain(self) -> None:
        self._clear_done()
        outbox, size, now = self._outbox, self._sink.batch, time.monotonic()
        self._holds = {machine: h for machine, h in self._holds.items() if h.refused and outbox.owns(machine)}
        resting = {machine for machine, hold in self._holds.items() if hold.due > now}
        stuck: set[str] = set()  # ids refused in this pass: a resolution must not overtake its firing
        for page in waiting(outbox.store, self._sink.name, lambda m: outbox.owns(m) and m not in resting):
            for start in range(0, len(page), size):
                if time.monotonic() > self.deadline:
                    return
                entries = [
                    (k, msgspec.json.decode(text, type=Alert)) for k, text in page[start : start + size]
                ]
                self._send(entries, stuck)
        if self._relented:
            self._relented = False
            for machine in resting:
                self._holds[machine].due = 0.0

    def _send(self, entries: list[Entry], stuck: set[str]) -> None:
        owns = self._outbox.owns  # a slow receiver can outlast our hold on a machine
        if not (entries := [(key, a) for key, a in entries if a.id not in stuck and owns(a.machine)]):
            return
        try:
            self._sink.send([alert for _, alert in entries])
        except Refused as refusal:
            if len(entries) == 1:
                self._set_aside(*entries[0], refusal, stuck)
            else:
                for entry in entries:
                    self._send([entry], stuck)
        else:
            self._accepted_at = time.monotonic()
            self._remove(entries, "delivered")

    def _remove(self, entries: list[Entry], outcome: str) -> None:
        self._counts.deliveries[self._sink.name, outcome] += len(entries)
        for key, alert in entries:
            if (hold := self._holds.get(alert.machine)) and hold.refused.pop(key, None):
                self._relented |= outcome == "delivered"
        self._done += [key for key, _ in entries]
        self._clear_done()

    def _clear_done(self) -> None:
        """Nothing more is sent until this works, or a store that can be read but not written would repeat it."""
        if self._done:
            self._outbox.remove(self._sink.name, self._done)
            self._done = []

    def _set_aside(self, key: bytes, alert: Alert, refusal: Refused, stuck: set[str]) -> None:
        name, now = self._sink.name, time.monotonic()
        hold = self._holds.setdefault(alert.machine, _Hold())
        if key not in hold.refused:
            log.warning("%s: alert %s of %r is refused, and kept: %s", name, alert.id, alert.machine, refusal)
            self._counts.deliveries[name, "refused"] += 1
        if self._accepted_at < hold.refused.get(key, now) or key not in hold.refused:
            hold.refused[key] = now  # patience runs only once the receiver has shown that it works
        elif now - hold.refused[key] > PATIENCE and not self._outbox.is_open(alert):
            log.error("%s: gave up on %s", name, msgspec.json.encode(alert).decode())
            self._remove([(key, alert)], "dropped")
            return
        self._counts.deliveries[name, "failed"] += 1
        stuck.add(alert.id)
        hold.pause = _longer(hold.pause)
        hold.due = now + max(hold.pause, len(self._holds) / _RETRIES_A_SECOND)

"""The worker's heart, whatever the source: apply a batch, commit it, and only then return."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from math import inf, nan

import msgspec
import numpy as np

from wearline.config.settings import Settings
from wearline.core.age.timer import follow_clock
from wearline.core.alerts import Alert
from wearline.core.engine import Engine
from wearline.core.events import Attributes, Batch
from wearline.core.fleet import Fleet
from wearline.core.forecast.figures import rfc3339
from wearline.core.model import Curves, Inputs
from wearline.core.outcome import Outcome, split_key
from wearline.core.parts import Component
from wearline.delivery.outbox import drop_stale, enrol
from wearline.formats.decoded import Decoded, Rejected
from wearline.models.catalog import Served
from wearline.stores import contract
from wearline.stores.codec import (
    Owns,
    alert_key,
    fleet_commit,
    layout_entries,
    load_fleet,
    owned,
    whole_fleet,
)
from wearline.stores.contract import Commit, Lease, Lost, Store, StoreDown
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health

log = logging.getLogger(__name__)

TICK = 2.0  # seconds between runs of the timer
_CHUNK = 4096  # readings in one step of the engine
_CLOCK_STEP = 5.0  # seconds
_KEPT_PAYLOAD = 1000
_COMPLAINTS = 5  # rejections logged in a minute


class Stopping(Exception):
    """The worker was told to stop while the store was down. The batch is not committed."""


def nobody(machine: str) -> bool:
    return False


class Service:
    """One thread at a time calls `own`, `release`, `apply`, `tick` and `swap`. Others read under `lock`."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        catalog: Sequence[Served],
        attributes: Mapping[str, Attributes] | None = None,
    ) -> None:
        self.settings, self.store, self.catalog, self.attributes = settings, store, catalog, attributes
        self.health, self.counts = Health(), Counts()
        self.lock, self.stop = threading.Lock(), threading.Event()
        self.sinks: Sequence[str] = ()  # each has an outbox
        self.addresses: Mapping[str, str] = {}  # each sink's `address`
        # Told of each committed batch and its rejected entries. They must not block or raise.
        self.listeners: list[Callable[[Outcome, list[bytes]], None]] = []
        self.chores: list[Callable[[], None]] = []  # run at every tick
        self.fleet = self._new_fleet(catalog)
        self.owns: Owns = nobody
        self.open_alerts: dict[bytes, bytes] = {}  # of our machines, as the ALERTS table has them
        self._lease: Lease | None = None
        self._clock_offset = time.time() - time.monotonic()
        self._memory: dict[bytes, bytes] = {}
        self._next_tick, self._complaints, self._sequence = 0.0, (0, 0), count()

    def _new_fleet(self, catalog: Sequence[Served]) -> Fleet:
        components = [self._timed(served.component) for served in catalog]
        return Fleet(components, self.attributes, self.settings.limits.machines)

    def _timed(self, component: Component) -> Component:
        def predict(inputs: Inputs) -> Curves:
            with self.counts.stage("onnx"):
                return component.model.predict(inputs)

        return replace(component, model=replace(component.model, predict=predict))

    def own(self, shards: Sequence[str], owns: Owns = lambda machine: True, alone: bool = False) -> None:
        """Fence out the shards' earlier owner, then load their machines."""
        self.release()
        self._lease = self.store.claim(shards, alone)
        self._load(self.catalog, owns)
        alerts = {key: text for chunk in owned(self.store, contract.ALERTS, owns) for key, text in chunk}
        self._catch_up_sinks(shards, owns, alerts)
        with self.lock:
            self.open_alerts, self.owns = alerts, owns
        self.health.report("state", None)

    def _catch_up_sinks(self, shards: Sequence[str], owns: Owns, alerts: dict[bytes, bytes]) -> None:
        """A sink that is new, or at a new address, is told of the alerts that are already open."""
        commit = Commit()
        newcomers = enrol(self.store, commit, shards, self.addresses)
        for sink in newcomers:
            drop_stale(self.store, sink, owns, alerts)
        self._post(commit, [(split_key(key)[0], alerts[key]) for key in sorted(alerts)], newcomers)
        self._commit(commit)

    def release(self) -> None:
        """Forget every machine: another worker may change them now."""
        with self.lock:
            self.fleet, self.owns, self.open_alerts, self._lease = (
                self._new_fleet(self.catalog),
                nobody,
                {},
                None,
            )
        self.health.problems["state"] = "starting"

    def swap(self, catalog: Sequence[Served]) -> None:
        """Serve other models from now on. If they cannot use the stored state, raise and change nothing."""
        if self._lease:
            self._commit(Commit())  # the store must hold all that we do before we load from it
            self._load(catalog, self.owns)
        self.catalog = catalog

    def _load(self, catalog: Sequence[Served], owns: Owns) -> None:
        fleet, commit = self._new_fleet(catalog), Commit()
        commit.put(contract.LAYOUTS, layout_entries(fleet.layouts))
        load_fleet(self.store, fleet, owns, self.settings.restart_averages)
        self._commit(commit)
        with self.lock:
            self.fleet, self.catalog = fleet, catalog

    def apply(self, decoded: Decoded, received: float | None = None) -> None:
        """Returns once the batch is stored, however long the store is down. `received` is on the monotonic clock."""
        with self.counts.stage("decode"):
            batch = Batch.of(decoded.items, self.fleet.signals)
        self._memory |= decoded.memory
        self.apply_batch(batch, self._now(), decoded.rejected, decoded.memory)
        if received is not None:
            self.counts.latencies.append(time.monotonic() - received)

    def _now(self) -> float:
        """The wall-clock time. If it has been set since the last call, the times of receipt move with it."""
        now = time.time()
        before, self._clock_offset = self._clock_offset, now - time.monotonic()
        if abs(step := self._clock_offset - before) > _CLOCK_STEP:
            log.warning("the clock stepped by %+.0f seconds", step)
            with self.lock:
                follow_clock(self.fleet, step)
        return now

    def apply_batch(
        self,
        batch: Batch,
        now: float = nan,
        rejected: Sequence[Rejected] = (),
        memory: dict[bytes, bytes] | None = None,
    ) -> Outcome:
        """`now` is NaN for history."""
        engine, outcome = Engine(self.fleet), Outcome()
        for chunk in batch.split(_CHUNK) if len(batch) > _CHUNK else (batch,):
            with self.lock:
                with self.counts.stage("state"):
                    engine.update(chunk, now, outcome)
                with self.counts.stage("decide"):
                    engine.score(outcome)
        self._finish(outcome, rejected, memory)
        if len(batch):
            self.counts.newest = float(np.nan_to_num(batch.time, nan=time.time()).max())
        self.counts.batches += 1
        return outcome

    def tick(self, listening_since: float = inf) -> float:
        """Call it often; it runs when due, and returns the seconds until then.

        `listening_since` is the monotonic time since which the source has been connected, and is infinite
        while it is disconnected or behind.
        """
        self.health.beat()
        monotonic = time.monotonic()
        if monotonic >= self._next_tick:
            self._next_tick = monotonic + TICK
            for chore in self.chores:
                chore()
            outcome, now = Outcome(), self._now()
            if self._lease and listening_since < inf:
                with self.lock:
                    outcome = Engine(self.fleet).tick(
                        now, now - (monotonic - listening_since), self.settings.silent_after
                    )
                if outcome.scored:  # there may be more than one tick takes
                    self._next_tick = monotonic + 0.1
            if self._lease:
                self._finish(outcome)
        return max(self._next_tick - time.monotonic(), 0)

    def _finish(
        self, outcome: Outcome, rejected: Sequence[Rejected] = (), memory: dict[bytes, bytes] | None = None
    ) -> None:
        with self.counts.stage("commit"):
            commit = fleet_commit(self.fleet)
            commit.put(contract.MEMORY, memory or {})
            alerts = self._enqueue(commit, outcome.alerts)
            outcome.readings["rejected"] += len(rejected)
            rejected = [*rejected, *(Rejected(one.machine, one.reason) for one in outcome.rejections)]
            commit.rejected = [self._rejected_entry(one) for one in rejected[-contract.MAX_REJECTED :]]
            self._commit(commit)
        with self.lock:
            for key, text in alerts.items():
                if text:
                    self.open_alerts[key] = text
                else:
                    self.open_alerts.pop(key, None)
            self.counts.add(outcome)
        for listener in self.listeners:
            listener(outcome, commit.rejected)

    def _enqueue(self, commit: Commit, alerts: Sequence[Alert]) -> dict[bytes, bytes]:
        """Put alerts in every sink's outbox. Returns the changes to the open alerts."""
        texts = [msgspec.json.encode(alert) for alert in alerts]
        changes = {alert_key(a): text * (a.status == "firing") for a, text in zip(alerts, texts, strict=True)}
        commit.put(contract.ALERTS, changes)
        self._post(commit, [(a.machine, text) for a, text in zip(alerts, texts, strict=True)], self.sinks)
        return changes

    def _post(self, commit: Commit, letters: Sequence[tuple[str, bytes]], sinks: Sequence[str]) -> None:
        assert self._lease
        epoch = self._lease.epoch  # so a later owner's entries sort after ours
        entries = {
            b"%016x%016x" % (epoch, next(self._sequence)) + name.encode(): text for name, text in letters
        }
        for sink in sinks:
            commit.put(contract.OUTBOX + sink, entries)

    def _rejected_entry(self, rejected: Rejected) -> bytes:
        source, reason = (text[:300].encode(errors="replace").decode() for text in rejected[:2])
        minute, logged = int(time.monotonic() // 60), self._complaints
        self._complaints = (minute, logged[1] + 1 if logged[0] == minute else 1)
        if self._complaints[1] <= _COMPLAINTS:
            log.warning("rejected a message from %r: %s", source, reason)
        payload = rejected.payload[:_KEPT_PAYLOAD].decode(errors="backslashreplace")
        return msgspec.json.encode(
            {"time": rfc3339(time.time()), "source": source, "reason": reason, "payload": payload}
        )

    def _commit(self, commit: Commit) -> None:
        """Retry until the store takes it. Input is not read meanwhile, so the broker holds the backlog."""
        assert self._lease
        lost, pause = False, 0.05
        while True:
            try:
                if lost:
                    self._rewrite()
                    lost = False
                self.store.commit(self._lease, commit)
                self.health.report("store", None)
                return
            except Lost as error:
                lost = True
                self.health.report("store", f"{error}; writing the fleet again from memory")
            except StoreDown as error:
                self.health.report("store", str(error))
                self.health.beat()
                if self.stop.wait(pause):
                    raise Stopping from error
                pause = min(2 * pause, 1.0)

    def _rewrite(self) -> None:
        """The store restarted without its last writes, which we have acknowledged and still hold."""
        assert self._lease
        self._lease = self.store.claim(self._lease.shards)
        commit = Commit()
        commit.put(contract.LAYOUTS, layout_entries(self.fleet.layouts))
        commit.put(contract.MEMORY, self._memory)
        gone = {key: b"" for chunk in owned(self.store, contract.ALERTS, self.owns) for key, _ in chunk}
        commit.put(contract.ALERTS, gone | self.open_alerts)
        # Their outbox entries may have gone too, and a repeat carries the same id.
        self._post(commit, [(split_key(key)[0], text) for key, text in self.open_alerts.items()], self.sinks)
        for piece in chain([commit], whole_fleet(self.fleet)):
            self.store.commit(self._lease, piece)

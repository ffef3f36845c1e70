"""The path of a batch, whatever its source: through the engine, into the store, and only then back to the broker."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf, nan

import numpy as np

from wearline.config.settings import Settings
from wearline.core.age.timer import follow_clock
from wearline.core.engine import Engine
from wearline.core.events import Attributes, Batch
from wearline.core.fleet import Fleet
from wearline.core.model import Curves, Inputs
from wearline.core.outcome import Outcome
from wearline.core.parts import Component
from wearline.delivery.outbox import Outbox
from wearline.formats.decoded import Decoded, Rejected
from wearline.history.keeper import Keeper
from wearline.history.rebuilding import load_rebuilt
from wearline.history.vocabulary import Strays, Vocabulary
from wearline.models.catalog import Served
from wearline.runtime.commit import Committer
from wearline.runtime.rejections import Rejections
from wearline.runtime.standing import Standing, standing
from wearline.stores.codec import Owns, fleet_commit, whole_fleet
from wearline.stores.contract import ALL, MEMORY, Commit, Store
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health
from wearline.web.view import Census

log = logging.getLogger(__name__)

TICK = 2.0  # seconds between runs of the timer
_CHUNK = 4096  # readings in one step of the engine
_CLOCK_STEP = 5.0  # seconds

# Told of each committed batch and its rejected entries. It must not block or raise.
Listener = Callable[[Outcome, list[bytes]], None]


class Pipeline:
    """Holds the fleet. One thread at a time calls its methods, except that any may call `census`."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        catalog: Sequence[Served],
        outbox: Outbox,
        health: Health,
        counts: Counts,
        attributes: Mapping[str, Attributes] | None = None,
    ) -> None:
        self._settings, self._store, self._catalog, self._attributes = settings, store, catalog, attributes
        self._outbox, self._health, self._counts = outbox, health, counts
        self._committer, self._rejections = Committer(store, health, self._everything), Rejections(health)
        self._listeners: list[Listener] = []
        self._chores: list[Callable[[], None]] = []
        self._lock = threading.Lock()  # held while the fleet changes
        self._fleet = self._new_fleet(catalog)
        self._keeper, self._vocabulary = Keeper(store, settings, health), Vocabulary()
        self._memory: dict[bytes, bytes] = {}  # the decoders', in case the store loses it
        self._clock_offset, self._next_tick = time.time() - time.monotonic(), 0.0

    def apply(self, decoded: Decoded, received: float | None = None) -> Outcome:
        """Returns once the batch is stored, however long the store is down. `received` is on the monotonic clock."""
        with self._counts.stage("decode"):
            self._vocabulary.need(self._fleet.signals)
            turned_away = {name: why for name, why in decoded.turned_away.items() if self._outbox.owns(name)}
            batch, strays = self._vocabulary.gather(decoded.items, turned_away)
        outcome = self.apply_batch(batch, self._now(), decoded.rejected, decoded.memory, strays)
        if received is not None:
            self._counts.latencies.append(time.monotonic() - received)
        return outcome

    def apply_batch(
        self,
        batch: Batch,
        now: float = nan,
        rejected: Sequence[Rejected] = (),
        memory: Mapping[bytes, bytes] | None = None,
        strays: Strays | None = None,
    ) -> Outcome:
        """`now` is NaN for history."""
        engine, outcome = Engine(self._fleet), Outcome()
        for number, chunk in enumerate(batch.split(_CHUNK) if len(batch) > _CHUNK else (batch,)):
            earlier = len(outcome.taken)
            with self._lock:
                with self._counts.stage("state"):
                    engine.update(chunk, now, outcome)
                with self._counts.stage("decide"):
                    engine.score(outcome)
            with self._counts.stage("commit"):
                ours = {place - number * _CHUNK: values for place, values in (strays or {}).items()}
                self._keeper.add_readings(chunk, outcome.taken[earlier:], self._fleet, now, ours)
        self._commit(outcome, rejected, memory or {})
        if len(batch):
            self._counts.newest = float(np.nan_to_num(batch.time, nan=time.time()).max())
        self._counts.batches += 1
        return outcome

    def _commit(self, outcome: Outcome, rejected: Sequence[Rejected], memory: Mapping[bytes, bytes]) -> None:
        """Store the state, the alerts, the history and the rejections in one write, then tell the listeners."""
        with self._counts.stage("commit"):
            commit = fleet_commit(self._fleet)
            self._memory |= memory
            commit.put(MEMORY, memory)
            self._outbox.add(commit, self._committer.epoch, outcome.alerts)
            self._keeper.write(commit, outcome, self._fleet, time.time())
            outcome.readings["rejected"] += len(rejected)
            refused = [Rejected(one.machine, one.reason) for one in outcome.rejections]
            commit.rejected = self._rejections.entries([*rejected, *refused])
            self._committer.commit(commit)
        self._outbox.committed(commit)
        self._keeper.committed()
        self._counts.add(outcome)
        for listener in self._listeners:
            listener(outcome, commit.rejected)

    def tick(self, listening_since: float = inf) -> float:
        """Call it often; it runs the timer when that is due, and returns the seconds until then.

        `listening_since` is the monotonic time since which the source has been connected, and is infinite
        while it is disconnected or behind.
        """
        self._health.beat()
        monotonic = time.monotonic()
        if monotonic >= self._next_tick:
            self._next_tick = monotonic + TICK
            for chore in self._chores:
                chore()
            outcome, now = Outcome(), self._now()
            if self._committer.lease:
                self._keeper.look_around()
                if listening_since < inf:
                    since = now - (monotonic - listening_since)
                    with self._lock:
                        outcome = Engine(self._fleet).tick(now, since, self._settings.silent_after)
                if outcome.scored:  # there may be more than one tick takes
                    self._next_tick = monotonic + 0.1
                self._commit(outcome, (), {})
        return max(self._next_tick - time.monotonic(), 0)

    def own(self, shards: Sequence[str], owns: Owns = lambda machine: True, alone: bool = False) -> None:
        """Fence out the shards' earlier owner, then load their machines."""
        self.release()
        self._committer.claim(shards, alone)
        if ALL in shards:  # Kafka workers share this table, so each may write again only what it has written
            self._memory = {key: value for chunk in self._store.scan(MEMORY) for key, value in chunk}
        self._load(self._catalog, owns)
        self._committer.commit(self._keeper.load(shards, owns))
        self._outbox.take_over(shards, owns, self._committer.epoch, self._committer.commit)
        self._resolve_unserved()
        self._health.report("state", None)

    def release(self) -> None:
        """Forget every machine: another worker may change them now."""
        self._outbox.release()
        self._committer.release()
        self._keeper, self._memory = Keeper(self._store, self._settings, self._health), {}
        with self._lock:
            self._fleet = self._new_fleet(self._catalog)
        self._health.problems["state"] = "starting"

    def swap(self, catalog: Sequence[Served]) -> None:
        """Serve other models from now on. If they cannot use the stored state, raise and change nothing."""
        if self._committer.lease:
            self._committer.commit(Commit())  # the store must hold all that we do before we load from it
            self._load(catalog, self._outbox.owns)
            self._resolve_unserved()
        self._catalog = catalog

    def _load(self, catalog: Sequence[Served], owns: Owns) -> None:
        fleet = self._new_fleet(catalog)
        load_rebuilt(self._store, fleet, owns, self._settings.restart_averages, self._health.beat)
        with self._lock:
            self._fleet, self._catalog = fleet, catalog

    def _resolve_unserved(self) -> None:
        with self._lock:
            outcome = Engine(self._fleet).resolve_unserved()
        self._commit(outcome, (), {})

    def _new_fleet(self, catalog: Sequence[Served]) -> Fleet:
        components = [self._timed(served.component) for served in catalog]
        return Fleet(components, self._attributes, self._settings.limits.machines)

    def _timed(self, component: Component) -> Component:
        if not component.model.forecasts:
            return component

        def predict(inputs: Inputs) -> Curves:
            with self._counts.stage("onnx"):
                return component.model.predict(inputs)

        return replace(component, model=replace(component.model, predict=predict))

    def _now(self) -> float:
        """The wall-clock time. If it has been set since the last call, the times of receipt move with it."""
        now = time.time()
        before, self._clock_offset = self._clock_offset, now - time.monotonic()
        if abs(step := self._clock_offset - before) > _CLOCK_STEP:
            log.warning("the clock stepped by %+.0f seconds", step)
            with self._lock:
                follow_clock(self._fleet, step)
        return now

    def _everything(self) -> Iterator[Commit]:
        commit = Commit()
        commit.put(MEMORY, self._memory)
        self._outbox.rewrite(commit, self._committer.epoch)
        yield commit
        yield from whole_fleet(self._fleet)
        yield self._keeper.rewrite()

    def on_commit(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def on_tick(self, chore: Callable[[], None]) -> None:
        self._chores.append(chore)

    def catalog(self) -> Sequence[Served]:
        return self._catalog

    def signals(self) -> tuple[str, ...]:
        """Those that readings are expected to have."""
        self._vocabulary.need(self._fleet.signals)
        return self._vocabulary.signals

    def machine_count(self) -> int:
        return len(self._fleet.machines)

    def census(self) -> Census:
        with self._lock:  # readings wait meanwhile, so this only copies
            return Census.of(self._fleet)

    def standing(self, machine: str) -> list[Standing] | None:
        """How each of a machine's parts stands. None for a machine that is not known."""
        return standing(self._fleet, machine) if machine in self._fleet.machines else None

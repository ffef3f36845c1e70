"""The fleet in order of urgency."""

import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import cached_property
from itertools import count
from typing import TypeVar

import numpy as np

from wearline.core.alerts import KINDS_BY_URGENCY
from wearline.core.arrays import Array, Indices, Mask
from wearline.core.events import MAIN
from wearline.core.forecast.decide import ACTIONS, ACTIONS_BY_URGENCY
from wearline.core.forecast.figures import FORECAST
from wearline.core.forecast.urgency import by_urgency
from wearline.stores.contract import ALERTS, FORECASTS, MAX_REJECTED, Store

T = TypeVar("T")

RANKS = np.array([ACTIONS_BY_URGENCY.index(action) for action in ACTIONS])  # by a forecast's action code
_REUSE = 20  # a ranking serves this many times as long as it took, so viewers cost a twentieth of a core
_LONGEST_REST = 5  # times the work before it
_PINNED_FOR = 900.0  # seconds for which an order can be paged through
_PINNED_KEYS, _PINNED_ORDERS = 500_000, 1000  # the most that are kept for that
_BUSY = 0.2  # of a core, used by the other threads


def paced(chunks: Iterable[T]) -> Iterator[T]:
    """Rests after each chunk, and longer while the process has other work.

    Beside a busy thread, the one that reads input waits for the interpreter's lock after every system call,
    and a broker drops what is not read in time.
    """
    ours, everyone = time.thread_time(), time.process_time()
    for chunk in chunks:
        spent = time.thread_time() - ours
        for halves in range(1, 2 * _LONGEST_REST + 1):
            time.sleep(spent / 2)
            if time.process_time() - everyone - spent <= _BUSY * halves * spent / 2:
                break
        ours, everyone = time.thread_time(), time.process_time()
        yield chunk


class Ranked:
    """A table's keys, most urgent first, each with its group: a part's action or an alert's kind."""

    def __init__(self, keys: list[bytes], groups: Array, names: tuple[str, ...]) -> None:
        self.keys, self._groups, self.names = keys, groups, names
        self.id = secrets.token_hex(4)

    @cached_property
    def _folded(self) -> list[str]:
        """What a search looks in. Every machine has a `main`, and an alert's kind is no name."""
        names = (key.decode().split("\x01") for key in self.keys)
        return [f"{name[0]}\x01{'' if name[1] == MAIN else name[1]}".casefold() for name in names]

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self._groups, minlength=len(self.names))
        return dict(zip(self.names, counts.tolist(), strict=True))

    def select(self, search: str, group: str) -> Indices:
        """The places that match. A machine named exactly `search` comes first."""
        chosen: Mask = self._groups == self.names.index(group) if group else np.ones(len(self.keys), np.bool_)
        if not (text := search.strip().casefold()):
            return np.flatnonzero(chosen)
        places = np.flatnonzero(chosen & np.array([text in key for key in self._folded], np.bool_))
        exact = text + "\x01"
        others = [not self._folded[place].startswith(exact) for place in places.tolist()]
        return places[np.argsort(others, kind="stable")]


class Ranking:
    """Every worker's parts and open alerts, as the store has them."""

    def __init__(self, store: Store) -> None:
        stored: dict[bytes, bytes] = {}
        machines: set[bytes] = set()
        for chunk in paced(store.scan(FORECASTS)):
            stored.update(chunk)
            machines.update([key.partition(b"\x01")[0] for key, _ in chunk])
        keys = sorted(stored)
        forecasts = np.frombuffer(b"".join(map(stored.__getitem__, keys)), FORECAST)
        order = by_urgency(forecasts)
        self.forecasts, self.machines = forecasts.take(order), len(machines)
        self.parts = Ranked(
            [keys[k] for k in order.tolist()], RANKS[self.forecasts["action"]], ACTIONS_BY_URGENCY
        )
        self.alerts = self._rank_alerts(store)
        self.rejected = len(store.rejected(MAX_REJECTED))

    def _rank_alerts(self, store: Store) -> Ranked:
        """By kind, then as their parts are."""
        places = dict(zip(self.parts.keys, count()))
        kinds = {kind.encode(): rank for rank, kind in enumerate(KINDS_BY_URGENCY)}
        ranks: dict[bytes, int] = {}
        for chunk in paced(store.scan(ALERTS)):
            for key, _ in chunk:
                part, _, kind = key.rpartition(b"\x01")
                ranks[key] = kinds[kind] << 32 | places.get(part, 0)
        keys, numbers = list(ranks), np.fromiter(ranks.values(), np.int64)
        order = np.argsort(numbers)
        return Ranked([keys[k] for k in order.tolist()], numbers[order] >> 32, KINDS_BY_URGENCY)


class Pinned:
    """The orders that are being paged through. In an order that shifts between pages, parts would be skipped."""

    def __init__(self) -> None:
        self._orders: dict[str, tuple[Ranked, float]] = {}  # each with its expiry, least recently used first
        self._lock = threading.Lock()

    def pin(self, ranked: Ranked) -> None:
        with self._lock:
            now, orders = time.monotonic(), self._orders
            orders[ranked.id] = orders.pop(ranked.id, (ranked, now + _PINNED_FOR))
            keys = sum(len(order.keys) for order, _ in orders.values())
            for order, expiry in list(orders.values())[:-1]:
                if expiry < now or keys > _PINNED_KEYS or len(orders) > _PINNED_ORDERS:
                    keys -= len(order.keys)
                    del orders[order.id]

    def find(self, order_id: str) -> Ranked | None:
        ranked, expiry = self._orders.get(order_id, (None, 0.0))
        return ranked if time.monotonic() < expiry else None


class Rankings:
    """Ranks only while someone is asking. With `renewer`, one who keeps asking waits only the first time."""

    def __init__(self, store: Store, renewer: Executor | None = None) -> None:
        self._store, self._renewer, self._lock = store, renewer, threading.Lock()
        self._latest: Ranking | None = None
        self._due = self._expires = 0.0

    def current(self) -> Ranking:
        now, latest = time.monotonic(), self._latest
        if latest is None or now >= self._expires:
            return self._renew()
        if now >= self._due and self._renewer and not self._lock.locked():
            self._renewer.submit(self._renew)
        return latest

    def _renew(self) -> Ranking:
        with self._lock:
            if self._latest is None or time.monotonic() >= self._due:
                started = time.thread_time()
                self._latest = Ranking(self._store)
                now, life = time.monotonic(), _REUSE * (time.thread_time() - started)
                self._due, self._expires = now + life, now + 2 * life
            return self._latest

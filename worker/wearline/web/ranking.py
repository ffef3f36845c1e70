"""The fleet in order of urgency."""

import threading
import time
from functools import cached_property

import numpy as np

from wearline.core.arrays import Array, Indices, Mask
from wearline.core.events import MAIN
from wearline.core.forecast import ACTIONS, FORECAST
from wearline.stores.contract import ALERTS, FORECASTS, MAX_REJECTED, Store

URGENT_ACTIONS = ("replace", "plan", "unknown", "run")
URGENT_KINDS = ("replace", "plan", "silent", "sensor")
RANKS = np.array([URGENT_ACTIONS.index(action) for action in ACTIONS])  # by a forecast's action code
_REUSE = 20  # a ranking serves this many times as long as it took, so viewers cost a twentieth of a core


def by_urgency(forecasts: Array) -> Indices:
    """By action, then likeliest to fail within the horizon, then soonest to fail. Ties keep their order."""
    return np.lexsort(
        (-forecasts["risk_score"], -forecasts["failure_probability"], RANKS[forecasts["action"]])
    )


def alert_kind(key: bytes) -> str:
    return key.rpartition(b"\x01")[2].decode()


class Ranked:
    """A table's keys, most urgent first, each with its group: a part's action or an alert's kind."""

    def __init__(self, keys: list[bytes], groups: Array, names: tuple[str, ...]) -> None:
        self.keys, self._groups, self.names = keys, groups, names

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
        for chunk in store.scan(FORECASTS):
            stored.update(chunk)
        keys = sorted(stored)
        forecasts = np.frombuffer(b"".join([stored[key] for key in keys]), FORECAST)
        order = by_urgency(forecasts)
        self.forecasts = forecasts.take(order)
        self.parts = Ranked(
            [keys[k] for k in order.tolist()], RANKS[self.forecasts["action"]], URGENT_ACTIONS
        )
        self.machines = len({key.partition(b"\x01")[0] for key in keys})
        self.alerts = self._rank_alerts({key for chunk in store.scan(ALERTS) for key, _ in chunk})
        self.rejected = len(store.rejected(MAX_REJECTED))

    def _rank_alerts(self, keys: set[bytes]) -> Ranked:
        parts = {key.rpartition(b"\x01")[0] for key in keys}
        places = {key: place for place, key in enumerate(self.parts.keys) if key in parts}
        ranked = sorted(
            (URGENT_KINDS.index(alert_kind(key)), places.get(key.rpartition(b"\x01")[0], 0), key)
            for key in keys
        )
        return Ranked(
            [key for *_, key in ranked], np.array([kind for kind, *_ in ranked], np.intp), URGENT_KINDS
        )


class Rankings:
    """Ranks when asked and never in the background."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._latest: Ranking | None = None
        self._expires = 0.0

    def current(self) -> Ranking:
        with self._lock:
            if self._latest is None or time.monotonic() >= self._expires:
                started = time.thread_time()
                self._latest = Ranking(self._store)
                self._expires = time.monotonic() + _REUSE * (time.thread_time() - started)
            return self._latest

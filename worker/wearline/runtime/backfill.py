"""Loading history into the store, so that a new installation starts with true ages and baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from wearline.core.alerts import Alert
from wearline.core.errors import WearlineError
from wearline.core.events import Batch
from wearline.core.forecast.figures import rfc3339
from wearline.core.outcome import Outcome, split_key
from wearline.formats.decoded import FUTURE
from wearline.runtime.pipeline import Service
from wearline.stores.codec import Owns
from wearline.stores.contract import ALL, SERVED, Commit

_COMMIT = 65536  # readings


def refuse_future(history: Batch, now: float) -> None:
    """One mistyped year would make every live reading of that machine look old."""
    ahead = [(event.time, event.machine) for _, event in history.events if event.time > now + FUTURE]
    for row in np.flatnonzero(history.time > now + FUTURE)[-1:]:
        ahead.append((float(history.time[row]), history.machines[history.machine[row]]))
    if ahead:
        time, machine = max(ahead)
        raise WearlineError(
            f"{machine!r} has a row dated {rfc3339(time)}, which is in the future, so nothing was loaded. "
            "Correct the row, or check --timezone and --date-order"
        )


class Backfill(Service):
    """A service that tells sinks only of the net change: alerts that it ends, and those open at the end.

    A sink that has never been served learns of the open alerts from the worker that first serves it.
    """

    def load(self, history: Batch) -> Iterator[Outcome]:
        """An outcome for each commit. Stopped early, it can be run again."""
        self.own([ALL], alone=True)
        self._served = {shard: sinks for chunk in self.store.scan(SERVED) for shard, sinks in chunk}
        self._told = sorted({name for sinks in self._served.values() for name in msgspec.json.decode(sinks)})
        self._announced = set(map(_id, self.open_alerts.values()))
        for batch in history.split(_COMMIT):
            yield self.apply_batch(batch)
        commit = Commit()
        news = [(key, text) for key, text in self.open_alerts.items() if _id(text) not in self._announced]
        self._post(commit, [(split_key(key)[0], text) for key, text in sorted(news)], self._told)
        commit.put(SERVED, self._served)
        self._commit(commit)

    def _catch_up_sinks(self, shards: Sequence[str], owns: Owns, alerts: dict[bytes, bytes]) -> None:
        """The workers' sinks stay enrolled, or they would all hear of every open alert again."""

    def _enqueue(self, commit: Commit, alerts: Sequence[Alert]) -> dict[bytes, bytes]:
        changes = super()._enqueue(commit, alerts)
        ended = [alert for alert in alerts if alert.id in self._announced]
        self._post(commit, [(alert.machine, msgspec.json.encode(alert)) for alert in ended], self._told)
        if alerts:  # if we are stopped before the end, the next worker announces whatever is open
            commit.put(SERVED, dict.fromkeys(self._served, b"{}"))
        return changes

    def _finish(self, outcome: Outcome, *details: Any, **more: Any) -> None:
        """The store's list of rejections is for live messages; the command reports its own."""
        super()._finish(replace(outcome, rejections=[]), *details, **more)


def _id(alert: bytes) -> str:
    return msgspec.json.decode(alert, type=Alert).id

"""Loading history into the store, so that a new installation starts with true ages, baselines and kept history."""

from collections.abc import Iterator, Mapping, Sequence
from math import nan

import msgspec
import numpy as np

from wearline.config.settings import Settings
from wearline.core.alerts import Alert
from wearline.core.engine import Engine
from wearline.core.errors import WearlineError
from wearline.core.events import Attributes, Batch
from wearline.core.fleet import Fleet
from wearline.core.forecast.figures import rfc3339
from wearline.core.outcome import Outcome
from wearline.delivery.outbox import Outbox
from wearline.formats.decoded import FUTURE
from wearline.history.keeper import Keeper
from wearline.history.rebuilding import load_rebuilt
from wearline.history.replay import CHUNK
from wearline.models.catalog import Served
from wearline.runtime.commit import Committer
from wearline.stores.codec import fleet_commit, whole_fleet
from wearline.stores.contract import ALL, SERVED, Commit, Store
from wearline.vitals.health import Health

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
            "Correct the row, or check `timezone=` and `date_order=`"
        )


class Backfill:
    """Sinks are told only of the net change: the alerts that it ends, and those open at the end.

    A sink that has never been served learns of the open alerts from the worker that first serves it.
    """

    def __init__(
        self,
        settings: Settings,
        store: Store,
        catalog: Sequence[Served],
        attributes: Mapping[str, Attributes],
    ) -> None:
        self._settings, self._store, self.outbox = settings, store, Outbox(store)
        self.fleet = Fleet([served.component for served in catalog], attributes, settings.limits.machines)
        self._committer = Committer(store, Health(), self._everything)
        self._keeper = Keeper(store, settings, Health())

    def load(self, history: Batch) -> Iterator[Outcome]:
        """An outcome for each commit. Stopped early, it can be run again."""
        self._committer.claim([ALL], alone=True)
        load_rebuilt(self._store, self.fleet, _all, self._settings.restart_averages)
        expected = len({*self.fleet.machines, *history.machines})
        self._committer.commit(self._keeper.load([ALL], _all, expected))
        self.outbox.load(_all)
        served = {shard: sinks for chunk in self._store.scan(SERVED) for shard, sinks in chunk}
        told = sorted({name for sinks in served.values() for name in msgspec.json.decode(sinks)})
        announced = set(map(_id, self.outbox.open_alerts().values()))
        for batch in history.split(_COMMIT):
            engine, outcome = Engine(self.fleet), Outcome()
            for chunk in batch.split(CHUNK):
                earlier = len(outcome.taken)
                engine.update(chunk, nan, outcome)
                engine.score(outcome)
                self._keeper.add_readings(chunk, outcome.taken[earlier:], self.fleet, nan, strays={})
            commit = fleet_commit(self.fleet)
            changes = self.outbox.add(commit, self._committer.epoch, outcome.alerts)
            ended = [(key, text) for key, text in changes if _id(text) in announced]
            self.outbox.post(commit, self._committer.epoch, ended, told)
            if changes:  # if we are stopped before the end, the next worker announces whatever is open
                commit.put(SERVED, dict.fromkeys(served, b"{}"))
            self._commit(commit, outcome)
            yield outcome
        while not self._keeper.is_within_budget():
            self._commit(Commit(), Outcome())
        commit = Commit()
        news = [(key, text) for key, text in self.outbox.open_alerts().items() if _id(text) not in announced]
        self.outbox.post(commit, self._committer.epoch, sorted(news), told)
        commit.put(SERVED, served)
        self._committer.commit(commit)

    def _commit(self, commit: Commit, outcome: Outcome) -> None:
        self._keeper.write(commit, outcome, self.fleet, nan)
        self._committer.commit(commit)
        self.outbox.committed(commit)
        self._keeper.committed()

    def _everything(self) -> Iterator[Commit]:
        commit = Commit()
        self.outbox.rewrite(commit, self._committer.epoch)
        yield commit
        yield from whole_fleet(self.fleet)
        yield self._keeper.rewrite()


def _all(machine: str) -> bool:
    return True


def _id(alert: bytes) -> str:
    return msgspec.json.decode(alert, type=Alert).id

"""Writing to the store under a lease, however long the store is down."""

from collections.abc import Callable, Iterable, Sequence

from wearline.stores.contract import Commit, Lease, Lost, Store, StoreDown
from wearline.vitals.health import Health, Stopping


class Committer:
    """Input is not read while a commit waits, so the broker holds the backlog."""

    def __init__(self, store: Store, health: Health, everything: Callable[[], Iterable[Commit]]) -> None:
        """`everything` gives all that we hold, for a store that has restarted without its last writes."""
        self._store, self._health, self._everything = store, health, everything
        self.lease: Lease | None = None

    def claim(self, shards: Sequence[str], alone: bool = False) -> None:
        """Fence out the shards' earlier owner."""
        self.lease = self._store.claim(shards, alone)

    def release(self) -> None:
        self.lease = None

    @property
    def epoch(self) -> int:
        assert self.lease
        return self.lease.epoch

    def commit(self, commit: Commit) -> None:
        lost, pause = False, 0.05
        while True:
            try:
                if lost:
                    self._write_everything()
                    lost = False
                self._write(commit)
                self._health.report("store", None)
                return
            except Lost as error:
                lost = True
                self._health.report("store", f"{error}; writing the fleet again from memory")
            except StoreDown as error:
                self._health.report("store", str(error))
                self._health.beat()
                if self._health.stop.wait(pause):
                    raise Stopping from error
                pause = min(2 * pause, 1.0)

    def _write(self, commit: Commit) -> None:
        assert self.lease
        self._store.commit(self.lease, commit)

    def _write_everything(self) -> None:
        assert self.lease
        self.claim(self.lease.shards)
        for commit in self._everything():
            self._write(commit)

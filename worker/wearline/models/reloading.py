"""Loading a new model without a restart."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from wearline.config.settings import Settings
from wearline.core.errors import WearlineError
from wearline.models.bundle import GRAPH, MANIFEST
from wearline.models.catalog import Served, entries, load_catalog
from wearline.stores.contract import Fenced, StoreDown
from wearline.vitals.counts import Counts

log = logging.getLogger(__name__)


def _signature(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


class Reloader:
    """A chore for the pipeline's tick. It acts once the bundles' files have changed and then held still."""

    def __init__(self, settings: Settings, swap: Callable[[Sequence[Served]], None], counts: Counts) -> None:
        self._settings, self._swap, self._counts = settings, swap, counts
        self._files = [entry.model / name for entry in entries(settings) for name in (GRAPH, MANIFEST)]
        self._tried = self._seen = self._look()

    def _look(self) -> list[tuple[int, ...]]:
        return [_signature(path) for path in self._files]

    def request(self) -> None:
        self._tried = []

    def __call__(self) -> None:
        before, self._seen = self._seen, self._look()
        if self._seen != before or self._seen == self._tried:
            return
        try:
            self._swap(load_catalog(self._settings, optional=True))
        except StoreDown:
            return  # try again at the next tick
        except Fenced:
            raise
        except WearlineError as error:
            log.error("refused the new model, and kept the old one: %s", error)
            self._counts.reloads["refused"] += 1
        else:
            log.info("loaded the new model")
            self._counts.reloads["loaded"] += 1
        self._tried = self._seen

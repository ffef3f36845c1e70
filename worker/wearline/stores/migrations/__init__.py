"""Bringing a store of an earlier format up to date.

A migration reads the old tables and yields the new ones, which are written beside them. One atomic step then puts
them in place and raises the version, so a kill at any moment leaves a whole store of one format or the other.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wearline.core.errors import WearlineError
from wearline.stores.contract import ALL, FORMAT_VERSION, STAGED, Commit, InUse, Store
from wearline.stores.migrations import from_1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Migration:
    tables: tuple[str, ...]  # those that it replaces; one that it writes nothing to ends up empty
    convert: Callable[[Store], Iterator[Commit]]


MIGRATIONS = {1: Migration(from_1.TABLES, from_1.convert)}  # by the format that each starts from


def migrate(store: Store) -> None:
    if store.version() == FORMAT_VERSION:
        return
    try:
        lease = store.claim([ALL], alone=True)
    except InUse as error:
        raise WearlineError(
            f"{store.name} has an earlier state format, and another worker is using it. Stop every worker of the "
            "earlier Wearline, then start one of this: it converts the store"
        ) from error
    while (version := store.version()) < FORMAT_VERSION:
        log.info("converting %s from state format %d to %d", store.name, version, version + 1)
        migration = MIGRATIONS[version]
        store.clear([STAGED + table for table in migration.tables])  # what an interrupted attempt left
        for commit in migration.convert(store):
            store.commit(lease, Commit({STAGED + table: writes for table, writes in commit.writes.items()}))
        store.upgrade(lease, migration.tables, version + 1)

"""Copies of a whole store, of whatever tables it has: backups, and moves between SQLite and Redis."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from wearline.core.errors import WearlineError
from wearline.stores import backup_time, refuse_backup
from wearline.stores.contract import (
    ALL,
    BACKUP_TIME,
    DETAILS,
    FORMAT_VERSION,
    MAX_REJECTED,
    PARTS,
    Commit,
    Lease,
    Store,
)
from wearline.stores.migrations import migrate
from wearline.stores.sqlite import SqliteStore

_SERIES_AT_ONCE = 16  # each may take megabytes


def contents(store: Store, without: Collection[str] = ()) -> Iterator[Commit]:
    """Commits that write all that the store holds, but for the tables in `without`. It must not change meanwhile."""
    for table in store.tables():
        if table not in without:
            for chunk in store.scan(table):
                commit = Commit()
                commit.put(table, dict(chunk))
                yield commit
    keys = store.series_keys()
    for start in range(0, len(keys), _SERIES_AT_ONCE):
        some = keys[start : start + _SERIES_AT_ONCE]
        yield Commit(restarts=some, appends=(some, store.series(some)))
    yield Commit(rejected=store.rejected(MAX_REJECTED)[::-1])


def back_up(store: Store, path: Path) -> int:
    """Write the store as of one instant to an SQLite file, while workers run. Returns its number of parts.

    The backup keeps the store's format. It takes the place of an earlier backup only once it is whole.
    """
    if not path.parent.is_dir():
        raise WearlineError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not _is_backup(path):
        raise WearlineError(
            f"{path} exists, and is not a backup that may be written over: choose another name"
        )
    try:
        with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
            draft, mark = Path(folder) / path.name, Commit()
            with store.snapshot() as snapshot:
                # The release that wrote an earlier format may run on the file, and would never take the mark off.
                if snapshot.version() == FORMAT_VERSION:
                    taken = backup_time(snapshot) or datetime.now(UTC).isoformat(timespec="seconds")
                    mark.put(DETAILS, {BACKUP_TIME: taken.encode()})
                parts = snapshot.count(PARTS)
                _write_file(snapshot, draft, mark)
            draft.replace(path)
    except OSError as error:
        raise WearlineError(f"cannot write {path}: {error.strerror}") from error
    return parts


def _is_backup(path: Path) -> bool:
    try:
        with closing(SqliteStore(path, create=False)) as store:
            return backup_time(store) is not None
    except WearlineError:
        return False


def _write_file(source: Store, path: Path, *more: Commit) -> None:
    with closing(SqliteStore(path, version=source.version())) as file:
        file.replace(file.claim([ALL]), chain(contents(source), more), source.identity, source.epoch())
        file.seal()


@contextmanager
def in_current_format(store: Store) -> Iterator[Store]:
    """A snapshot of the store. One of an earlier format is converted in a temporary file, and itself left alone."""
    with store.snapshot() as snapshot:
        if snapshot.version() == FORMAT_VERSION:
            yield snapshot
            return
        with tempfile.TemporaryDirectory() as folder:
            _write_file(snapshot, Path(folder) / "store.db")
            with closing(SqliteStore(Path(folder) / "store.db")) as converted:
                migrate(converted)
                yield converted


def claim_for_copying(source: Store) -> Lease:
    """No worker may use the source, because what it took in from now on would be missing from the copy."""
    refuse_backup(source)
    migrate(source)
    return source.claim([ALL], alone=True)


def copy(source: Store, held: Lease, target: Store) -> None:
    """Fill an empty store, so that a worker carries on there with the same state, alerts and broker session."""
    if target.count(PARTS):
        raise WearlineError(f"{target.name} already holds machines. Copy to a new store")

    def commits() -> Iterator[Commit]:
        yield from contents(source)
        source.commit(held, Commit())  # raises if a worker has taken the source over meanwhile

    target.replace(target.claim([ALL], alone=True), commits(), source.identity, held.epoch)

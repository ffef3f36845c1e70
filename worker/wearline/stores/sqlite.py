"""The store as one SQLite file, for a box with no Redis."""

import secrets
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from wearline.core.errors import WearlineError
from wearline.stores.contract import (
    CHART_BYTES,
    CHARTS,
    FORMAT_VERSION,
    MAX_REJECTED,
    STAGED,
    Commit,
    Fenced,
    Lease,
    Lost,
    Pairs,
    StoreDown,
    check_version,
    in_use,
)

_APPLICATION = int.from_bytes(b"WEAR")
# Format 1's workers check the version only as they start, but cannot use fences that have a fourth column.
_LOCK_OUT_FORMAT_1 = "ALTER TABLE fences ADD COLUMN format INTEGER"
_SCHEMA = (
    "CREATE TABLE entries (tbl TEXT, key BLOB, value BLOB NOT NULL, PRIMARY KEY (tbl, key))",
    "CREATE TABLE fences (shard TEXT PRIMARY KEY, epoch INTEGER NOT NULL, commits INTEGER NOT NULL)",
    "CREATE TABLE rejected (number INTEGER PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE identity (value TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION}",
)
_SERIES = (
    "CREATE TABLE IF NOT EXISTS series (key BLOB NOT NULL, piece BLOB NOT NULL)",
    "CREATE INDEX IF NOT EXISTS series_by_key ON series (key)",
)
# Each thread has a connection, and each connection a page cache, in KiB. Any other connection's commit empties it,
# so a reader gains nothing from a large one. The writer's holds a batch's pages until they are committed.
_READER_CACHE, _WRITER_CACHE = 256, 2000
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_PUT = "INSERT INTO entries VALUES (?, ?, ?) ON CONFLICT (tbl, key) DO UPDATE SET value = "
_FENCE = "REPLACE INTO fences (shard, epoch, commits) VALUES (?, ?, 0)"
_DELETE = "DELETE FROM entries WHERE tbl = ? AND key = ?"


def _has_series(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = 'series'").fetchone() is not None


def _set_version(db: sqlite3.Connection, version: int) -> None:
    if db.execute("PRAGMA user_version").fetchone()[0] < 2 <= version:
        db.execute(_LOCK_OUT_FORMAT_1)
    db.execute(f"PRAGMA user_version = {version:d}")


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


class SqliteStore:
    def __init__(self, path: Path, create: bool = True, version: int = FORMAT_VERSION) -> None:
        """`version` is the format of a store that this makes."""
        self.name, self._path = str(path), path.resolve()
        self._threads = threading.local()
        self._connections: list[sqlite3.Connection] = []
        self._lock: sqlite3.Connection | None = None
        self._files: dict[Path, int | None] = {}  # the inodes of those that we have open
        if not create and not path.exists():
            raise WearlineError(f"there is no store at {path}")
        if not self._path.parent.is_dir():
            raise WearlineError(f"cannot make the store {path}: there is no folder {path.parent}")
        if self._path.is_dir():
            raise WearlineError(f"the store {path} is a folder: name a file, such as {path / 'wearline.db'}")
        with self._connection() as db:
            if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                if not create:
                    raise WearlineError(f"{self.name} is not a Wearline store")
                self._create(db, version)
            check_version(self.name, self.version())
            self.identity: str = db.execute("SELECT value FROM identity").fetchone()[0]
        self._files = {self._path: _inode(self._path)}

    def _create(self, db: sqlite3.Connection, version: int) -> None:
        with db:
            db.execute("BEGIN IMMEDIATE")
            if db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                raise WearlineError(f"{self.name} is another program's database")
            for statement in _SCHEMA:
                db.execute(statement)
            _set_version(db, version)
            db.execute("INSERT INTO identity VALUES (?)", (secrets.token_hex(6),))
        db.execute("PRAGMA journal_mode = WAL")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            if not hasattr(self._threads, "db"):
                self._check_files()  # or connecting would make an empty one
                db = sqlite3.connect(self._path, timeout=10, isolation_level=None, check_same_thread=False)
                self._connections.append(db)
                db.execute("PRAGMA synchronous = FULL")  # what is acknowledged must survive a power cut
                db.execute(f"PRAGMA cache_size = -{_READER_CACHE}")
                self._threads.db = db
            yield self._threads.db
        except sqlite3.Error as error:
            damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED
            advice = ". If it is damaged, move it away and run `wearline store restore`" if damaged else ""
            raise StoreDown(f"cannot use the store {self.name}: {error}{advice}") from error

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self._check_files()
        with self._connection() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db
        self._check_files()

    def _check_files(self) -> None:
        """SQLite goes on writing to a file that has been deleted, and all of that ends with the process."""
        for path, inode in self._files.items():
            if _inode(path) != inode:
                raise StoreDown(
                    f"the store's file {path} has been deleted or replaced. Put it back, or stop the worker and "
                    "run `wearline store restore`"
                )

    def claim(self, shards: Sequence[str], alone: bool = False) -> Lease:
        if alone and self._lock is None:
            self._lock = self._take_lock()
        with self._connection() as db:
            db.execute("PRAGMA journal_mode = WAL")  # a backup has none
            db.execute(f"PRAGMA cache_size = -{_WRITER_CACHE}")
        with self._transaction() as db:
            for statement in _SERIES:  # an earlier format has none
                db.execute(statement)
            epoch = self.epoch() + 1
            schemes = {shard.rpartition("/")[2] for shard in shards}
            known = [row[0] for row in db.execute("SELECT shard FROM fences")] if shards else []
            others = [shard for shard in known if shard.rpartition("/")[2] not in schemes]
            db.executemany(_FENCE, [(shard, epoch) for shard in (*shards, *others)])
        write_ahead_log = Path(f"{self._path}-wal")
        self._files = self._files | {write_ahead_log: _inode(write_ahead_log)}
        return Lease(tuple(shards), epoch)

    def _take_lock(self) -> sqlite3.Connection:
        """An open transaction on a side file: a lock that any system drops when its process dies."""
        try:
            lock = sqlite3.connect(
                f"{self._path}.lock", timeout=1, isolation_level=None, check_same_thread=False
            )
            self._connections.append(lock)
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise in_use(self.name) from error
            raise StoreDown(f"cannot lock the store {self.name}: {error}") from error
        return lock

    def commit(self, lease: Lease, commit: Commit) -> None:
        with self._transaction() as db:
            found = self._fences(db, lease)
            if found != {(lease.epoch, lease.commits + 1)}:  # else this repeats a commit that landed
                if found - {(lease.epoch, lease.commits)}:
                    raise Lost(f"{self.name} has lost recent writes")
                if commit:
                    self._write(db, commit)
                    db.execute("UPDATE fences SET commits = commits + 1 WHERE epoch = ?", (lease.epoch,))
        lease.commits += bool(commit)

    def _fences(self, db: sqlite3.Connection, lease: Lease) -> set[tuple[int, int]]:
        """The epoch and the count of commits that the lease's shards have. Raises if a newer owner has any."""
        rows = db.execute("SELECT shard, epoch, commits FROM fences")
        fences = {shard: (epoch, commits) for shard, epoch, commits in rows}
        found = {fences.get(shard, (0, 0)) for shard in lease.shards}
        if any(epoch > lease.epoch for epoch, _ in found):
            raise Fenced(f"another worker has taken over {self.name}")
        return found

    def _write(self, db: sqlite3.Connection, commit: Commit) -> None:
        for table, (keys, values) in commit.writes.items():
            pairs = list(zip(keys, values, strict=True))
            db.executemany(_PUT + "excluded.value", [(table, key, value) for key, value in pairs if value])
            db.executemany(_DELETE, [(table, key) for key, value in pairs if not value])
        db.executemany(
            _PUT + f"substr(CAST(value || excluded.value AS BLOB), -{CHART_BYTES})",
            [(CHARTS, key, point) for key, point in commit.points],
        )
        db.executemany("DELETE FROM series WHERE key = ?", [(key,) for key in commit.restarts])
        db.executemany("INSERT INTO series VALUES (?, ?)", zip(*commit.appends, strict=True))
        if commit.rejected:
            db.executemany("INSERT INTO rejected (value) VALUES (?)", [(value,) for value in commit.rejected])
            db.execute("DELETE FROM rejected WHERE number <= last_insert_rowid() - ?", (MAX_REJECTED,))

    def get(self, table: str, keys: Sequence[bytes]) -> list[bytes | None]:
        with self._connection() as db:
            query = "SELECT value FROM entries WHERE tbl = ? AND key = ?"
            return [(db.execute(query, (table, key)).fetchone() or [None])[0] for key in keys]

    def scan(self, table: str) -> Iterator[Pairs]:
        after = b""
        while chunk := self.page(table, after, 2000):
            yield chunk
            after = chunk[-1][0]

    def page(self, table: str, after: bytes, limit: int) -> Pairs:
        with self._connection() as db:
            query = "SELECT key, value FROM entries WHERE tbl = ? AND key > ? ORDER BY key LIMIT ?"
            return db.execute(query, (table, after, limit)).fetchall()

    def count(self, table: str) -> int:
        with self._connection() as db:
            return int(db.execute("SELECT count(*) FROM entries WHERE tbl = ?", (table,)).fetchone()[0])

    def series(self, keys: Sequence[bytes]) -> list[bytes]:
        with self._connection() as db:
            if not _has_series(db):
                return [b""] * len(keys)
            query = "SELECT piece FROM series WHERE key = ? ORDER BY rowid"
            return [b"".join(row[0] for row in db.execute(query, (key,))) for key in keys]

    def capacity(self) -> int | None:
        return None

    def remove(self, table: str, keys: Sequence[bytes]) -> None:
        with self._transaction() as db:
            db.executemany(_DELETE, [(table, key) for key in keys])

    def version(self) -> int:
        with self._connection() as db:
            return int(db.execute("PRAGMA user_version").fetchone()[0])

    def clear(self, tables: Sequence[str]) -> None:
        with self._transaction() as db:
            db.executemany("DELETE FROM entries WHERE tbl = ?", [(table,) for table in tables])

    def upgrade(self, lease: Lease, tables: Sequence[str], version: int) -> None:
        with self._transaction() as db:
            self._fences(db, lease)
            for table in tables:
                db.execute("DELETE FROM entries WHERE tbl = ?", (table,))
                db.execute("UPDATE entries SET tbl = ? WHERE tbl = ?", (table, STAGED + table))
            _set_version(db, version)

    def rejected(self, limit: int) -> list[bytes]:
        with self._connection() as db:
            return [
                row[0]
                for row in db.execute("SELECT value FROM rejected ORDER BY number DESC LIMIT ?", (limit,))
            ]

    def tables(self) -> list[str]:
        with self._connection() as db:
            names = [row[0] for row in db.execute("SELECT DISTINCT tbl FROM entries ORDER BY tbl")]
        return [name for name in names if not name.startswith(STAGED)]

    def series_keys(self) -> list[bytes]:
        with self._connection() as db:
            query = "SELECT DISTINCT key FROM series ORDER BY key"
            return [row[0] for row in db.execute(query)] if _has_series(db) else []

    def epoch(self) -> int:
        with self._connection() as db:
            return int(db.execute("SELECT coalesce(max(epoch), 0) FROM fences").fetchone()[0])

    @contextmanager
    def snapshot(self) -> Iterator["SqliteStore"]:
        with closing(SqliteStore(self._path, create=False)) as snapshot, snapshot._connection() as db:
            db.execute("BEGIN")
            snapshot.epoch()  # a transaction's view is fixed by its first read
            yield snapshot

    def replace(self, lease: Lease, commits: Iterable[Commit], identity: str, epoch: int) -> None:
        with self._transaction() as db:
            self._fences(db, lease)
            for table in ("entries", "series", "rejected"):
                db.execute(f"DELETE FROM {table}")
            for commit in commits:
                self._write(db, commit)
            db.execute("UPDATE identity SET value = ?", (identity,))
            db.execute("UPDATE fences SET epoch = ?, commits = 0", (max(epoch, lease.epoch) + 1,))
        self.identity = identity

    def seal(self) -> None:
        """Leave it as one whole file, which can be read where nothing may be written. Only `close` may follow."""
        with self._connection() as db:
            db.execute("PRAGMA journal_mode = DELETE")

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()

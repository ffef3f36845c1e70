"""What a store is: named tables of bytes, changed by atomic, fenced commits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from wearline.core.errors import WearlineError
from wearline.core.outcome import POINT

FORMAT_VERSION = 2

# The tables. A part's key is `core.outcome.part_key`.
PARTS = "parts"  # part → its record
FORECASTS = "forecasts"  # part → its FORECAST
CHARTS = "charts"  # part → its latest POINTs, oldest first
METERS = "meters"  # machine → its row in `core.age.meters`
LOGS = "logs"  # machine → each of its parts' event logs and its meter's track, as MessagePack
LAYOUTS = "layouts"  # a layout's digest in decimal → the layout as JSON
ALERTS = "alerts"  # part, \x01, kind → the open alert as JSON
MEMORY = "memory"  # whatever decoders must remember
OUTBOX = "outbox:"  # and a sink's name: a sequence number, then the machine → an alert as JSON
SINKS = "sinks"  # a sink's name → its address's fingerprint as JSON
SERVED = "served"  # a shard → the names and fingerprints of the sinks that its last owner had, as JSON
KEPT = "kept"  # machine → the bytes that its series takes
TIMELINE = "timeline"  # machine, \x01, an entry's identity → an event or a change of an alert, as MessagePack
PREDICTED = "predicted"  # a shard, \x01, component → the failures that its forecasts have added up to
BUDGET = "budget"  # b"megabytes" → the history's budget, as it was last set
DETAILS = "details"  # facts about the whole store, under the keys below
STAGED = "staged:"  # and a table's name: its successor, while a migration writes it
# `page` does not serve these.
UNORDERED = (PARTS, CHARTS, METERS, LOGS, LAYOUTS, MEMORY, SINKS, SERVED, KEPT, PREDICTED, BUDGET, DETAILS)
# In every other table but the outboxes, a key is a machine's name, or that name, \x01 and more.
NOT_BY_MACHINE = (LAYOUTS, MEMORY, SINKS, SERVED, PREDICTED, BUDGET, DETAILS)

ID_SALT = b"id_salt"  # a number in decimal that enters the ids of new alerts
BACKUP_TIME = b"backup_time"  # only in a backup: when it was taken

CHART_BYTES = 100 * POINT.itemsize
MAX_REJECTED = 1000
ALL = "all"  # the shard of a lone worker; a Kafka partition's is "<partition>/<partitions>"

Pairs = list[tuple[bytes, bytes]]


class StoreDown(WearlineError):
    """The store is unreachable, full, busy or gone. A commit may or may not have landed, and is safe to repeat."""


class Fenced(WearlineError):
    """A newer owner has claimed one of the lease's shards. Nothing was written."""


class InUse(WearlineError):
    """Another process owns the store, and must not be fenced out."""


class Lost(WearlineError):
    """The store no longer has this lease's last commit. Nothing was written."""


@dataclass
class Lease:
    shards: tuple[str, ...]
    epoch: int  # rises with every claim
    commits: int = 0


@dataclass
class Commit:
    writes: dict[str, tuple[list[bytes], list[bytes]]] = field(default_factory=dict)  # b"" deletes
    points: Pairs = field(default_factory=list)  # appended in CHARTS
    rejected: list[bytes] = field(default_factory=list)
    # A series is a machine's history: bytes that grow at the end, at a cost that does not depend on their length.
    restarts: list[bytes] = field(default_factory=list)  # series to empty, before the appends
    appends: tuple[list[bytes], list[bytes]] = field(default_factory=lambda: ([], []))  # keys and pieces

    def put(self, table: str, entries: Mapping[bytes, bytes]) -> None:
        self.extend(table, list(entries), list(entries.values()))

    def extend(self, table: str, keys: list[bytes], values: list[bytes]) -> None:
        """No key may come twice in one commit."""
        if keys:
            earlier_keys, earlier_values = self.writes.get(table, ([], []))
            self.writes[table] = (earlier_keys + keys, earlier_values + values)

    def __bool__(self) -> bool:
        return bool(self.writes or self.points or self.rejected or self.restarts or self.appends[0])


class Store(Protocol):
    """Any thread may read. One thread at a time claims and commits."""

    name: str  # fit for logs
    identity: str  # random, and made with the store

    def claim(self, shards: Sequence[str], alone: bool = False) -> Lease:
        """Fence out earlier owners of these shards, and of any other way of sharding.

        With `alone`, refuse instead while another process that has claimed is alive.
        """

    def commit(self, lease: Lease, commit: Commit) -> None:
        """All or nothing. An empty commit only checks the lease."""

    def get(self, table: str, keys: Sequence[bytes]) -> list[bytes | None]: ...

    def scan(self, table: str) -> Iterator[Pairs]:
        """The whole table in chunks, in any order. An entry may come twice."""

    def page(self, table: str, after: bytes, limit: int) -> Pairs:
        """The entries with the next keys above `after`, in order."""

    def count(self, table: str) -> int: ...

    def series(self, keys: Sequence[bytes]) -> list[bytes]:
        """Each one's pieces joined in order, or b"" if it has none."""

    def capacity(self) -> int | None:
        """The most bytes that the store may hold, if it has a limit and tells it."""

    def remove(self, table: str, keys: Sequence[bytes]) -> None:
        """Unfenced: for outbox entries that have been delivered."""

    def version(self) -> int:
        """Of its format."""

    def clear(self, tables: Sequence[str]) -> None:
        """Unfenced: empty these tables."""

    def upgrade(self, lease: Lease, tables: Sequence[str], version: int) -> None:
        """In one step, replace each table with its STAGED one, set the version, and lock earlier releases out."""

    def rejected(self, limit: int) -> list[bytes]:
        """Newest first."""

    def tables(self) -> list[str]:
        """Every table that has entries, known to this release or not, but for the staged ones."""

    def series_keys(self) -> list[bytes]: ...

    def epoch(self) -> int:
        """Of the latest claim."""

    def snapshot(self) -> AbstractContextManager["Store"]:
        """The store as of this instant, for this thread to read while others commit."""

    def replace(self, lease: Lease, commits: Iterable[Commit], identity: str, epoch: int) -> None:
        """In one step, make the store hold only what these commits write. That ends the lease.

        Later claims get epochs above `epoch`, so that their outbox entries sort after those that came with it.
        """

    def close(self) -> None: ...


def check_version(name: str, version: int) -> None:
    if version > FORMAT_VERSION:
        raise WearlineError(
            f"{name} has state format {version} and this Wearline reads {FORMAT_VERSION}: upgrade Wearline"
        )


def in_use(name: str) -> InUse:
    return InUse(
        f"another worker is using {name}. Stop it first; only Kafka workers can share a store, on Redis"
    )

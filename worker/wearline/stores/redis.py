"""The store on Redis: a hash for each table, and one Lua script for each commit."""

import copy
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any, Self

import msgspec
import redis

from wearline.config.settings import RedisSettings, redact
from wearline.core.errors import WearlineError
from wearline.stores.contract import (
    CHART_BYTES,
    CHARTS,
    FORMAT_VERSION,
    MAX_REJECTED,
    STAGED,
    UNORDERED,
    Commit,
    Fenced,
    Lease,
    Lost,
    Pairs,
    StoreDown,
    check_version,
    in_use,
)
from wearline.stores.redis_server import check_durability, connect, server_facts

# Seconds. Only the timeout tells that a primary's host has gone, so a failover takes at least that long.
_TIMEOUT, _WHOLE_STORE_TIMEOUT = 5, 300
_HEARTBEAT = 10  # seconds; an owner renews it with every commit, empty ones too
_PRESENCE_CHECK = 2.0  # seconds between checks that our subscription is on the present primary
_SNAPSHOT_LASTS = 3600  # seconds
_SERIES = "series:"  # and a series' key: the list of its pieces
_LARGE = 2**16  # as a memoryview, an argument costs a system call but is not copied


def _lua(name: str) -> str:
    return files(__package__).joinpath(f"{name}.lua").read_text()


def _fence_of(lease: Lease) -> str:
    return f"{lease.epoch}:{lease.commits}"


class RedisStore:
    def __init__(self, url: str, settings: RedisSettings, create: bool = True) -> None:
        self.name, self._prefix = redact(url), settings.prefix
        self._redis = connect(url, settings, _TIMEOUT)
        self._patient = connect(url, settings, _WHOLE_STORE_TIMEOUT)
        self._claim = self._redis.register_script(_lua("claim"))
        self._commit = self._redis.register_script(_lua("commit"))
        self._upgrade = self._redis.register_script(_lua("upgrade"))
        # Channels are shared by all of a server's databases.
        self._channel = self._key(f"owners:{self._redis.get_connection_kwargs().get('db', 0)}")
        self._presence: Any = None  # a subscription, by which others see that we are alive
        self._presence_due = 0.0
        with self._errors():
            details = self._key("store")
            if create:
                check_durability(self._redis, self.name)
                if not self._redis.exists(details):
                    with self._redis.pipeline() as both:
                        both.hsetnx(details, "identity", secrets.token_hex(6))
                        both.hsetnx(details, "version", FORMAT_VERSION).execute()
            version, identity = self._redis.hmget(details, ["version", "identity"])
        if version is None:
            raise WearlineError(f"there is no store at {self.name}")
        check_version(self.name, int(version))
        self.identity: str = identity.decode()

    def _key(self, name: str) -> str:
        return f"{self._prefix}:{name}"

    def _keys_of(self, table: str) -> tuple[str, str]:
        """Its hash, and the sorted set that keeps its keys in order."""
        return self._key(table), self._key(f"index:{table}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, OSError) as error:
            # After a failover, the idle connections still lead to a server that is dead or has become a replica.
            self._redis.connection_pool.disconnect(inuse_connections=False)
            raise StoreDown(f"cannot use the store {self.name}: {str(error)[:500]}") from error

    def claim(self, shards: Sequence[str], alone: bool = False) -> Lease:
        with self._errors():
            if self._presence is None:
                if alone:
                    self._refuse_if_owned()
                self._subscribe()
            return self._fence(shards)

    def _fence(self, shards: Sequence[str]) -> Lease:
        keys = [self._key(name) for name in ("fences", "store", "heartbeat")]
        epoch = self._claim(keys, [FORMAT_VERSION, self.identity, _HEARTBEAT, *shards])
        return Lease(tuple(shards), int(epoch))

    def _subscribe(self) -> None:
        if self._presence is not None:
            self._presence.close()
        self._presence = self._redis.pubsub()
        self._presence.subscribe(self._channel)

    def _subscribers(self) -> int:
        return int(self._redis.pubsub_numsub(self._channel)[0][1])

    def _stay_present(self) -> None:
        """A subscription ends with its connection, and does not follow a failover."""
        if self._presence is not None and time.monotonic() > self._presence_due:
            self._presence_due = time.monotonic() + _PRESENCE_CHECK
            with suppress(StoreDown), self._errors():  # the next commit will meet the trouble, and report it
                if not self._subscribers():
                    self._subscribe()

    def _refuse_if_owned(self) -> None:
        """A killed owner's subscription ends at once. One cut off by a power failure stops its heartbeat."""
        first = self._redis.get(self._key("heartbeat"))
        while self._subscribers() and (beat := self._redis.get(self._key("heartbeat"))):
            if beat != first:
                raise in_use(self.name)
            time.sleep(0.1)

    def commit(self, lease: Lease, commit: Commit) -> None:
        keys = [self._key(name) for name in ("fences", "heartbeat", "rejected", CHARTS)]
        tables, lists = [], list[Sequence[bytes]]()
        for table, (fields, values) in commit.writes.items():
            keys += self._keys_of(table)
            tables.append(table.removeprefix(STAGED) not in UNORDERED)
            lists += fields, values
        lists += [key for key, _ in commit.points], [point for _, point in commit.points]
        lists += commit.rejected[-MAX_REJECTED:], commit.restarts, *commit.appends
        header = {
            "epoch": str(lease.epoch),
            "commits": lease.commits,
            "shards": lease.shards,
            "empty": not commit,
            "ordered": tables,
            "sizes": [list(map(len, entries)) for entries in lists],
            "series": self._key(_SERIES),
            "heartbeat": _HEARTBEAT,
            "chart_bytes": CHART_BYTES,
            "max_rejected": MAX_REJECTED,
        }
        # A list goes as one argument, which the script cuts up: the client spends a microsecond on each argument.
        joined = map(b"".join, lists)
        arguments = [memoryview(one) if len(one) > _LARGE else one for one in joined]
        with self._errors():
            verdict = self._commit(keys, [msgspec.json.encode(header), *arguments])
        self._check(verdict)
        lease.commits += bool(commit)
        self._stay_present()

    def _check(self, verdict: bytes) -> None:
        if verdict == b"fenced":
            raise Fenced(f"another worker has taken over {self.name}")
        if verdict == b"lost":
            raise Lost(f"{self.name} has lost recent writes")

    def get(self, table: str, keys: Sequence[bytes]) -> list[bytes | None]:
        with self._errors():
            return list(self._redis.hmget(self._key(table), keys)) if keys else []

    def scan(self, table: str) -> Iterator[Pairs]:
        cursor = None
        while cursor != 0:
            with self._errors():
                cursor, entries = self._redis.hscan(self._key(table), cursor or 0, count=2000)
            if entries:
                yield list(entries.items())

    def page(self, table: str, after: bytes, limit: int) -> Pairs:
        found: Pairs = []
        while len(found) < limit:  # an entry may go between the two reads
            wanted = limit - len(found)
            with self._errors():
                keys = self._redis.zrangebylex(self._key(f"index:{table}"), b"(" + after, "+", 0, wanted)
            found += [(key, value) for key, value in zip(keys, self.get(table, keys), strict=True) if value]
            if len(keys) < wanted:
                break
            after = keys[-1]
        return found

    def count(self, table: str) -> int:
        with self._errors():
            return int(self._redis.hlen(self._key(table)))

    def series(self, keys: Sequence[bytes]) -> list[bytes]:
        start = self._key(_SERIES).encode()
        with self._errors(), self._redis.pipeline(transaction=False) as reads:
            for key in keys:
                reads.lrange(start + key, 0, -1)
            return [b"".join(pieces) for pieces in reads.execute()]

    def capacity(self) -> int | None:
        with self._errors():
            return int(server_facts(self._redis).get("maxmemory", 0)) or None

    def remove(self, table: str, keys: Sequence[bytes]) -> None:
        if keys:  # not in MULTI, which a full Redis refuses: emptying the outbox is how it gets room
            script = "redis.call('HDEL', KEYS[1], unpack(ARGV)) redis.call('ZREM', KEYS[2], unpack(ARGV))"
            with self._errors():
                for start in range(0, len(keys), 2000):
                    self._redis.eval(script, 2, *self._keys_of(table), *keys[start : start + 2000])

    def version(self) -> int:
        with self._errors():
            return int(self._redis.hget(self._key("store"), "version") or FORMAT_VERSION)

    def clear(self, tables: Sequence[str]) -> None:
        with self._errors():
            self._redis.unlink(*(key for table in tables for key in self._keys_of(table)))

    def upgrade(self, lease: Lease, tables: Sequence[str], version: int) -> None:
        keys = [self._key("fences"), self._key("store")]
        for table in tables:
            for staged, old in zip(self._keys_of(STAGED + table), self._keys_of(table), strict=True):
                keys += staged, old
        with self._errors():
            self._check(self._upgrade(keys, [lease.shards[0], _fence_of(lease), version]))

    def rejected(self, limit: int) -> list[bytes]:
        with self._errors():
            return list(self._redis.lrange(self._key("rejected"), 0, limit - 1))

    def tables(self) -> list[str]:
        others = tuple(start.encode() for start in ("index:", _SERIES, STAGED))
        names = (name.decode() for name in self._contents() if not name.startswith(others))
        return sorted(name for name in names if name != "rejected")

    def series_keys(self) -> list[bytes]:
        start = _SERIES.encode()
        return sorted(name.removeprefix(start) for name in self._contents() if name.startswith(start))

    def _contents(self) -> list[bytes]:
        return list(self._on_whole_store("return contents(ARGV[1])"))

    def _on_whole_store(self, script: str, *arguments: str | int) -> Any:
        with self._errors():
            return self._patient.eval(_lua("keys") + script, 0, self._key(""), *arguments)

    def epoch(self) -> int:
        with self._errors():
            latest, in_format_1 = self._redis.hmget(self._key("store"), ["last_epoch", "epoch"])
        return int(latest or in_format_1 or 0)

    def _spare(self, name: str) -> Self:
        """A temporary store on the same connections, under keys that are no part of this one."""
        spare = copy.copy(self)
        spare._prefix, spare._presence = self._key(f"spare:{name}"), None
        return spare

    def _unlink(self, names: Sequence[bytes]) -> int:
        """Returns how many there were."""
        keys = [self._key("").encode() + name for name in names]
        with self._errors():
            return sum(self._redis.unlink(*keys[start : start + 2000]) for start in range(0, len(keys), 2000))

    @contextmanager
    def snapshot(self) -> Iterator[Self]:
        """Redis has no read transactions, so it copies the store: that takes as much memory again."""
        snapshot = self._spare(secrets.token_hex(6))
        names = self._on_whole_store(_lua("snapshot"), snapshot._key(""), _SNAPSHOT_LASTS)
        try:
            yield snapshot
        finally:
            left = snapshot._unlink(names)
        if left < len(names):
            raise StoreDown(f"{self.name} dropped its snapshot before it was read: try again")

    def replace(self, lease: Lease, commits: Iterable[Commit], identity: str, epoch: int) -> None:
        incoming = self._spare("incoming")
        incoming._unlink(incoming._contents())  # what an interrupted attempt left
        with self._errors():
            building = incoming._fence(lease.shards)
        try:
            for commit in commits:
                incoming.commit(building, commit)
                self.commit(lease, Commit())  # renews the heartbeat
            fences = lease.shards[0], _fence_of(lease), _fence_of(building)
            new_epoch = max(epoch, lease.epoch) + 1
            self._check(
                self._on_whole_store(_lua("replace"), incoming._key(""), *fences, identity, new_epoch)
            )
        except WearlineError:
            with suppress(StoreDown):
                incoming._unlink(incoming._contents())
            raise
        self.identity = identity

    def close(self) -> None:
        if self._presence is not None:
            self._presence.close()
        self._redis.close()
        self._patient.close()

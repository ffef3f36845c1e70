"""The store on Redis: a hash for each table, and one Lua script for each commit."""

import logging
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from wearline.config.settings import RedisSettings, check_password, redact, secret, tls_context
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

log = logging.getLogger(__name__)

_HEARTBEAT = 10  # seconds; an owner renews it with every commit, empty ones too
_SERIES = "series:"  # and a series' key: the list of its pieces
_LARGE = 2**16  # as a memoryview, an argument costs a system call but is not copied


def _connect(url: str, settings: RedisSettings) -> Any:
    options: dict[str, Any] = {
        "username": settings.username,
        "password": secret("WEARLINE_REDIS_PASSWORD", settings.password_file),
        "socket_timeout": 10,
        "socket_connect_timeout": 5,
        "protocol": 2,
        "retry": Retry(NoBackoff(), 1),  # once, for a pooled connection that has gone stale
    }
    tls = {
        "ssl_ca_certs": settings.ca_file,
        "ssl_certfile": settings.cert_file,
        "ssl_keyfile": settings.key_file,
    }
    if url.startswith("rediss://"):
        tls_context(
            settings
        )  # names a file that cannot be loaded, where the client would ask for a passphrase
        options |= {name: str(path) for name, path in tls.items() if path} | {"ssl_check_hostname": True}
    elif any(tls.values()):
        raise WearlineError("TLS files are set, but the store's URL is not rediss://")
    try:
        if not url.startswith("unix://"):
            check_password(url, "the store's URL")
            if not re.fullmatch(r"/?\d*/?", urlsplit(url).path):  # the client would take database 0
                raise ValueError
        client = redis.Redis.from_url(url, **options)
        client.connection_pool.make_connection()  # an unknown option in the URL shows only here
    except (ValueError, TypeError):
        raise WearlineError(f"the store must be redis://HOST:PORT/DB, not {redact(url)!r}") from None
    given = client.get_connection_kwargs()
    if given.get("ssl_cert_reqs", "required") != "required" or not given.get("ssl_check_hostname", True):
        raise WearlineError(
            "the store's certificate is always verified: name its authority in `redis.ca_file`"
        )
    return client


class RedisStore:
    def __init__(self, url: str, settings: RedisSettings, create: bool = True) -> None:
        self.name, self._prefix = redact(url), settings.prefix
        self._redis = _connect(url, settings)
        scripts = files(__package__)
        self._claim = self._redis.register_script(scripts.joinpath("claim.lua").read_text())
        self._commit = self._redis.register_script(scripts.joinpath("commit.lua").read_text())
        self._upgrade = self._redis.register_script(scripts.joinpath("upgrade.lua").read_text())
        # Channels are shared by all of a server's databases.
        self._channel = self._key(f"owners:{self._redis.get_connection_kwargs().get('db', 0)}")
        self._presence: Any = None
        with self._errors():
            details = self._key("store")
            if create:
                self._check_durability()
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
            raise StoreDown(f"cannot use the store {self.name}: {str(error)[:200]}") from error

    def _check_durability(self) -> None:
        try:
            info = self._redis.info()
        except redis.exceptions.NoPermissionError:
            log.warning("may not run INFO on %s, so its durability is unchecked", self.name)
            return
        if info.get("maxmemory") and str(info.get("maxmemory_policy")).startswith("allkeys"):
            raise WearlineError(f"{self.name} would evict state when full: set `maxmemory-policy noeviction`")
        if not info.get("aof_enabled"):
            log.warning("%s loses recent state if it crashes: set `appendonly yes`", self.name)

    def claim(self, shards: Sequence[str], alone: bool = False) -> Lease:
        with self._errors():
            if self._presence is None:
                if alone:
                    self._refuse_if_owned()
                self._presence = self._redis.pubsub()
                self._presence.subscribe(self._channel)
            keys = [self._key(name) for name in ("fences", "store", "heartbeat")]
            return Lease(
                tuple(shards), int(self._claim(keys, [FORMAT_VERSION, self.identity, _HEARTBEAT, *shards]))
            )

    def _refuse_if_owned(self) -> None:
        """A killed owner's subscription ends at once. One cut off by a power failure stops its heartbeat."""
        first = self._redis.get(self._key("heartbeat"))
        while self._redis.pubsub_numsub(self._channel)[0][1] and (
            beat := self._redis.get(self._key("heartbeat"))
        ):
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
        if verdict == b"fenced":
            raise Fenced(f"another worker has taken over {self.name}")
        if verdict == b"lost":
            raise Lost(f"{self.name} has lost recent writes")
        lease.commits += bool(commit)
        if not commit and self._presence is not None:
            with suppress(redis.RedisError):
                self._presence.get_message()  # subscribes again if the connection was cut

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
        with self._errors(), suppress(redis.ResponseError):  # INFO may be forbidden
            return int(self._redis.info("memory").get("maxmemory", 0)) or None
        return None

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
            verdict = self._upgrade(keys, [lease.shards[0], f"{lease.epoch}:{lease.commits}", version])
        if verdict == b"fenced":
            raise Fenced(f"another worker has taken over {self.name}")

    def rejected(self, limit: int) -> list[bytes]:
        with self._errors():
            return list(self._redis.lrange(self._key("rejected"), 0, limit - 1))

    def close(self) -> None:
        if self._presence is not None:
            self._presence.close()
        self._redis.close()

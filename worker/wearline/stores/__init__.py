"""Where state lives: Redis, or an SQLite file. Both keep the contract in `contract.py`."""

import re
from contextlib import ExitStack, closing
from pathlib import Path

from wearline.config.settings import Settings, redact
from wearline.core.errors import WearlineError
from wearline.stores.contract import BACKUP_TIME, DETAILS, Store
from wearline.stores.migrations import migrate


def is_redis(url: str) -> bool:
    return url.startswith(("redis://", "rediss://", "redis+sentinel://", "rediss+sentinel://", "unix://"))


def is_file(name: str) -> bool:
    """As a file's name, `redis:6379` would put the state where nobody looks for it."""
    return not re.search(r"://|(^|/)rediss?:|:\d+(/\d+)?$", name)


def open_store(settings: Settings, create: bool = True) -> Store:
    """With `create`, a store is made or brought up to date. Without, it is only to be read, in whatever format."""
    with ExitStack() as on_failure:
        store = on_failure.enter_context(closing(connect(settings, create)))
        if create:
            refuse_backup(store)
            migrate(store)
        on_failure.pop_all()
    return store


def connect(settings: Settings, create: bool = True) -> Store:
    """The store as it is, even if it is a backup or has an earlier format."""
    if is_redis(settings.store):
        from wearline.stores.redis import RedisStore

        return RedisStore(settings.store, settings.redis, create)
    if not is_file(settings.store):
        raise WearlineError(
            f"the store must be redis://…, rediss://… or a file, not {redact(settings.store)!r}"
        )
    from wearline.stores.sqlite import SqliteStore

    return SqliteStore(Path(settings.store), create)


def backup_time(store: Store) -> str | None:
    """When a backup was taken. None for a store that is not one."""
    [taken] = store.get(DETAILS, [BACKUP_TIME])
    return taken.decode() if taken else None


def refuse_backup(store: Store) -> None:
    """Put to use as it is, a backup would leave the sinks with alerts that it never resolves."""
    if taken := backup_time(store):
        raise WearlineError(
            f"{store.name} is a backup from {taken}. To use it, run `wearline store restore` with it, "
            "which also puts the open alerts right"
        )

"""Where state lives: Redis, or an SQLite file. Both keep the contract in `contract.py`."""

from pathlib import Path

from wearline.config import Settings, redact
from wearline.core.errors import WearlineError
from wearline.stores.contract import Store


def is_redis(url: str) -> bool:
    return url.startswith(("redis://", "rediss://", "unix://"))


def open_store(settings: Settings, create: bool = True) -> Store:
    if is_redis(settings.store):
        from wearline.stores.redis import RedisStore

        return RedisStore(settings.store, settings.redis, create)
    if "://" in settings.store:
        raise WearlineError(
            f"the store must be redis://…, rediss://… or a file, not {redact(settings.store)!r}"
        )
    from wearline.stores.sqlite import SqliteStore

    return SqliteStore(Path(settings.store), create)

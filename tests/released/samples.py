"""A store of each kind and a bundle, as one format wrote them. Add a format's: python -m tests.released.samples"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from tests.support.models import save_wear_bundle, wearing
from tests.support.rig import T0
from tests.support.servers import Redis
from wearline.config.settings import Settings
from wearline.core.events import Event
from wearline.formats.decoded import Decoded, Rejected
from wearline.models import bundle
from wearline.models.catalog import load_catalog
from wearline.runtime.assembly import assemble
from wearline.stores import contract, open_store

HERE = Path(__file__).parent
HISTORY = [
    Event("worn", "installed", T0, 0, attributes={"site": "north", "power": 7.5}),
    *wearing("worn", 105, time=T0),
    *wearing("renewed", 50, time=T0),
    Event("renewed", "replaced", meter=50),
    *wearing("renewed", 3, 50, time=T0),
]


def serving(model, store):
    worker = assemble(Settings(model=model), store, load_catalog(Settings(model=model)))
    worker.outbox.sinks = {"log": ""}
    worker.pipeline.own([contract.ALL])
    return worker.pipeline


def restore(folder, url):
    """Put a sample into an empty store."""
    if not url.startswith("redis://"):
        with closing(sqlite3.connect(url)) as db:
            db.executescript((folder / "sqlite.sql").read_text())
        return
    with closing(redis.Redis.from_url(url)) as client:
        for command in (folder / "redis.jsonl").read_text().splitlines():
            client.execute_command(*(word.encode("latin-1") for word in json.loads(command)))


def _redis_commands(client):
    for key in sorted(client.keys()):
        if (kind := client.type(key)) == b"hash":
            yield from ([b"HSET", key, *pair] for pair in client.hgetall(key).items())
        elif kind == b"zset":
            yield from ([b"ZADD", key, b"0", member] for member in client.zrange(key, 0, -1))
        elif kind == b"list":
            yield [b"RPUSH", key, *client.lrange(key, 0, -1)]


def main():
    folder = HERE / f"state-{contract.FORMAT_VERSION}-bundle-{bundle.FORMAT_VERSION}"
    folder.mkdir()  # a released sample is never written again
    save_wear_bundle(folder / "model")
    with TemporaryDirectory() as scratch, Redis(scratch) as server:
        for url in (f"{scratch}/state.db", server.url):
            with closing(open_store(Settings(store=url))) as store:
                serving(folder / "model", store).apply(
                    Decoded(HISTORY, [Rejected("topic", "a reason")], {b"k": b"v"})
                )
        with closing(sqlite3.connect(f"{scratch}/state.db")) as db:
            marks = [
                f"PRAGMA {n} = {db.execute(f'PRAGMA {n}').fetchone()[0]};"
                for n in ("application_id", "user_version")
            ]
            (folder / "sqlite.sql").write_text("\n".join([*marks, *db.iterdump(), ""]))
        with closing(redis.Redis.from_url(server.url)) as client:
            lines = [
                json.dumps([word.decode("latin-1") for word in words]) for words in _redis_commands(client)
            ]
            (folder / "redis.jsonl").write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    main()

"""Outboxes across restarts: which sink gets which, and what a sink that was away has missed."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import msgspec

from wearline.core.alerts import Alert
from wearline.stores.codec import Owns
from wearline.stores.contract import OUTBOX, SERVED, SINKS, Commit, Pairs, Store

_PAGE = 500


def outbox_machine(key: bytes) -> str:
    return key[32:].decode()


def waiting(store: Store, sink: str, wanted: Owns) -> Iterator[Pairs]:
    """A sink's entries for the wanted machines, oldest first, in pages."""
    after = b""
    while page := store.page(OUTBOX + sink, after, _PAGE):
        after = page[-1][0]
        yield [(key, text) for key, text in page if wanted(outbox_machine(key))]


def known_sinks(store: Store) -> dict[str, str]:
    """The last address of every sink that has had an outbox, by name."""
    return {key.decode(): msgspec.json.decode(value) for chunk in store.scan(SINKS) for key, value in chunk}


def name_sinks(kind: str, addresses: Sequence[str], known: Mapping[str, str]) -> list[str]:
    """A known address keeps its name. A new one takes the first free name, and with it that outbox."""
    unclaimed = {name: address for name, address in known.items() if name.partition("-")[0] == kind}
    kept = []
    for address in addresses:
        kept.append(next((name for name in sorted(unclaimed) if unclaimed[name] == address), ""))
        unclaimed.pop(kept[-1], None)
    free = (name for n in count(1) if (name := kind if n == 1 else f"{kind}-{n}") not in kept)
    return [name or next(free) for name in kept]


def enrol(store: Store, commit: Commit, shards: Sequence[str], sinks: Mapping[str, str]) -> list[str]:
    """Record that these sinks now hear of these shards. Returns those that are new, or at a new address."""
    keys = [shard.encode() for shard in shards]
    before = [msgspec.json.decode(text or b"{}") for text in store.get(SERVED, keys)]
    commit.put(SERVED, dict.fromkeys(keys, msgspec.json.encode(sinks)))
    commit.put(SINKS, {name.encode(): msgspec.json.encode(address) for name, address in sinks.items()})
    return [name for name, address in sinks.items() if any(told.get(name) != address for told in before)]


def drop_stale(store: Store, sink: str, owns: Owns, open_alerts: Mapping[bytes, bytes]) -> None:
    """Remove firings that ended while the sink was not configured: no resolution would ever follow them."""
    unresolved: dict[str, list[bytes]] = {}
    for page in waiting(store, sink, owns):
        for key, text in page:
            alert = msgspec.json.decode(text, type=Alert)
            unresolved.setdefault(alert.id, []).append(key)
            if alert.status == "resolved":
                del unresolved[alert.id]
    for text in open_alerts.values() if unresolved else ():
        unresolved.pop(msgspec.json.decode(text, type=Alert).id, None)
    if stale := [key for keys in unresolved.values() for key in keys]:
        store.remove(OUTBOX + sink, stale)

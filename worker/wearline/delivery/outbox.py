"""The open alerts, and each sink's outbox of those that it has yet to hear of. Both are written in the commit."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, islice
from typing import Any

import msgspec

from wearline.core.alerts import Alert, resolve
from wearline.core.outcome import split_key
from wearline.delivery.wording import add_summaries
from wearline.stores.codec import Owns, alert_key, owned
from wearline.stores.contract import ALERTS, OUTBOX, SERVED, SINKS, Commit, Pairs, Store

_PAGE = 500
# How many of the latest we remember, to write them again if the store loses its last writes.
_UNDELIVERED, _RESOLUTIONS = 10_000, 1000


class Outbox:
    """For the machines that one worker owns. Any thread may read it.

    An `epoch` is that of the worker's lease: it makes a later owner's entries sort after ours.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.sinks: Mapping[str, str] = {}  # each one's address, by name
        self.owns: Owns = _nobody
        self._open: dict[bytes, bytes] = {}  # as the ALERTS table has them
        self._shards: Sequence[str] = ()
        self._undelivered: dict[tuple[str, bytes], bytes] = {}  # texts, by sink and key in its outbox
        self._resolutions: dict[str, bytes] = {}  # texts, by id
        self._lock, self._sequence = threading.Lock(), count()

    def open_alerts(self) -> dict[bytes, bytes]:
        with self._lock:
            return dict(self._open)

    def is_open(self, alert: Alert) -> bool:
        text = self._open.get(alert_key(alert))
        return text is not None and msgspec.json.decode(text, type=Alert).id == alert.id

    def load(self, owns: Owns) -> None:
        found = {key: text for chunk in owned(self.store, ALERTS, owns) for key, text in chunk}
        with self._lock:
            self._open = found

    def take_over(
        self, shards: Sequence[str], owns: Owns, epoch: int, write: Callable[[Commit], None]
    ) -> None:
        """A sink that is new, or at a new address, is told of the alerts that are already open."""
        self.load(owns)
        commit = Commit()
        newcomers = enrol(self.store, commit, shards, self.sinks)
        for sink in newcomers:
            drop_stale(self.store, sink, owns, self._open)
        self.post(commit, epoch, sorted(self._open.items()), newcomers)
        write(commit)
        self.owns, self._shards = owns, shards

    def release(self) -> None:
        with self._lock:
            self.owns, self._open = _nobody, {}
            self._shards, self._undelivered, self._resolutions = (), {}, {}

    def add(self, commit: Commit, epoch: int, alerts: Sequence[Alert]) -> Pairs:
        """Put changes of alerts in the commit, for every sink. Returns their keys and texts."""
        add_summaries(alerts)
        entries = [(alert_key(alert), msgspec.json.encode(alert)) for alert in alerts]
        changes = {}
        for alert, (key, text) in zip(alerts, entries, strict=True):
            changes[key] = text if alert.status == "firing" else b""  # which deletes it
            if alert.status == "resolved":
                self._resolutions[alert.id] = text
        commit.put(ALERTS, changes)
        self.post(commit, epoch, entries, list(self.sinks))
        return entries

    def committed(self, commit: Commit) -> None:
        with self._lock:
            for key, text in zip(*commit.writes.get(ALERTS, ((), ())), strict=True):
                if text:
                    self._open[key] = text
                else:
                    self._open.pop(key, None)
            _keep_latest(self._undelivered, _UNDELIVERED)
            _keep_latest(self._resolutions, _RESOLUTIONS)

    def post(self, commit: Commit, epoch: int, alerts: Pairs, sinks: Sequence[str]) -> None:
        """Queue these alerts, each a key and a text, for these sinks."""
        entries = {
            b"%016x%016x" % (epoch, next(self._sequence)) + split_key(key)[0].encode(): text
            for key, text in alerts
        }
        for sink in sinks:
            commit.put(OUTBOX + sink, entries)
        if entries:
            with self._lock:
                self._undelivered |= {(sink, key): text for sink in sinks for key, text in entries.items()}

    def remove(self, sink: str, keys: Sequence[bytes]) -> None:
        """These entries have been delivered, or given up."""
        with self._lock:
            for key in keys:
                self._undelivered.pop((sink, key), None)
        self.store.remove(OUTBOX + sink, keys)

    def rewrite(self, commit: Commit, epoch: int) -> None:
        """For a store that has lost its last writes, as in a failover: leave every sink with the right last word.

        Entries that were lost before their delivery are queued again. The store may also have gone back to before
        an alert fired or resolved, and to outbox entries from that time, so that change is repeated.
        """
        stored = {key: text for chunk in owned(self.store, ALERTS, self.owns) for key, text in chunk}
        commit.put(ALERTS, dict.fromkeys(stored, b"") | self._open)
        if self._shards:
            enrol(self.store, commit, self._shards, self.sinks)
        with self._lock:
            undelivered = list(self._undelivered.items())
        for sink in {sink for (sink, _), _ in undelivered}:
            commit.put(OUTBOX + sink, {key: text for (name, key), text in undelivered if name == sink})
        theirs, ours = _by_id(stored), _by_id(self._open)
        ended = [(key, self._resolution_of(text)) for id_, (key, text) in theirs.items() if id_ not in ours]
        # An alert may be resolving in the very commit that found the loss, and its firing must not follow that.
        fired = [entry for id_, entry in ours.items() if id_ not in theirs and id_ not in self._resolutions]
        self.post(commit, epoch, ended + fired, list(self.sinks))

    def _resolution_of(self, firing: bytes) -> bytes:
        alert = msgspec.json.decode(firing, type=Alert)
        if alert.id in self._resolutions:
            return self._resolutions[alert.id]
        resolved = resolve(alert, "restored", alert.forecast)
        add_summaries([resolved])
        return msgspec.json.encode(resolved)


def _by_id(alerts: Mapping[bytes, bytes]) -> dict[str, tuple[bytes, bytes]]:
    return {msgspec.json.decode(text, type=Alert).id: (key, text) for key, text in alerts.items()}


def _keep_latest(entries: dict[Any, bytes], limit: int) -> None:
    for key in list(islice(entries, max(len(entries) - limit, 0))):
        del entries[key]


def _nobody(machine: str) -> bool:
    return False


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


def served_sinks(store: Store) -> dict[str, str]:
    """The address of each sink that the latest workers had, by name."""
    sinks: dict[str, str] = {}
    for chunk in store.scan(SERVED):
        for _, text in chunk:
            sinks |= msgspec.json.decode(text)
    return sinks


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

"""Changing a store while no worker runs: restoring a backup, and deleting machines.

Both end alerts behind the engine's back, so both queue the resolutions for the sinks. Both also take a part's count
of alerts back, so both give the store a new salt for the ids of later ones.
"""

import difflib
import secrets
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import chain

import msgspec

from wearline.core.alerts import Alert, resolve
from wearline.core.errors import WearlineError
from wearline.core.outcome import split_key
from wearline.core.state import digest
from wearline.delivery.outbox import Outbox, served_sinks
from wearline.history import timeline
from wearline.history.entries import entry_of_alert
from wearline.stores import backup_time
from wearline.stores.codec import alert_key
from wearline.stores.contract import (
    ALERTS,
    ALL,
    BACKUP_TIME,
    DETAILS,
    ID_SALT,
    NOT_BY_MACHINE,
    OUTBOX,
    PARTS,
    SERVED,
    SINKS,
    TIMELINE,
    Commit,
    Store,
)
from wearline.stores.copying import contents, in_current_format


@dataclass(frozen=True)
class Restored:
    parts: int
    resolved: int  # alerts that the sinks may have taken for open
    reopened: int  # the backup's open alerts that fire again, under new ids
    knew_sinks: bool  # the store that was replaced showed which alerts the sinks had been told of
    taken: str | None  # when the backup was made, if it says


def restore(backup: Store, store: Store) -> Restored:
    """Make `store` hold the backup's state, in one step, and queue what brings the sinks in line with it.

    An alert that is open in both carries on. One that is open only in the store resolves. One that is open only in
    the backup fires under a new id, since a resolved alert never reopens. Where the store is not the one that was
    backed up, nothing tells what became of the backup's alerts, so each resolves first.
    """
    lease = store.claim([ALL], alone=True)
    with in_current_format(backup) as source:
        knew_sinks = store.identity == source.identity and not backup_time(store)
        told, wanted = _open_alerts(store), _open_alerts(source)
        kept = told.keys() & wanted.keys() if knew_sinks else set()
        maybe_open = told if knew_sinks else told | wanted
        ended = [_closed(one) for one in maybe_open.values() if one.id not in kept]
        salt, stale = _new_salt(), [one for one in wanted.values() if one.id not in kept]
        reopened = [_fired_again(one, salt) for one in stale]

        # The sinks, and what waits for them, are the store's own if it has ever had any.
        sender, news = store if store.count(SERVED) else source, Commit()
        epoch = max(lease.epoch, source.epoch()) + 1
        _outbox_for(sender).add(news, epoch, ended + reopened)
        # These may have been acknowledged since.
        news.put(ALERTS, {alert_key(told[id_]): msgspec.json.encode(told[id_]) for id_ in kept})
        news.put(TIMELINE, _timeline_entries([*map(_closed, stale), *reopened]))
        news.put(DETAILS, {ID_SALT: b"%d" % salt, BACKUP_TIME: b""})

        state = contents(source, without=list(filter(_is_for_delivery, source.tables())))
        restored = Restored(source.count(PARTS), len(ended), len(reopened), knew_sinks, backup_time(source))
        store.replace(lease, chain(state, [_delivery_tables(sender), news]), source.identity, epoch)
    return restored


def delete_machines(store: Store, machines: Collection[str]) -> int:
    """Remove all that the store holds about them, in one commit. Returns how many alerts that resolves."""
    lease = store.claim([ALL], alone=True)
    _refuse_unknown(store, machines)
    names, commit = {machine.encode() for machine in machines}, Commit()
    ended = [resolve(a, "deleted", a.forecast) for a in _open_alerts(store).values() if a.machine in machines]
    _outbox_for(store).add(commit, lease.epoch, ended)
    for table in store.tables():
        if table not in (*NOT_BY_MACHINE, ALERTS) and not table.startswith(OUTBOX):
            keys = (key for chunk in store.scan(table) for key, _ in chunk)
            commit.put(table, {key: b"" for key in keys if key.partition(b"\x01")[0] in names})
    commit.restarts = list(names)
    commit.put(DETAILS, {ID_SALT: b"%d" % _new_salt()})
    store.commit(lease, commit)
    return len(ended)


def _refuse_unknown(store: Store, machines: Iterable[str]) -> None:
    known = {split_key(key)[0] for chunk in store.scan(PARTS) for key, _ in chunk}
    for machine in machines:
        if machine not in known:
            close = difflib.get_close_matches(machine, known, 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise WearlineError(f"{store.name} has no machine {machine!r}, so nothing was deleted.{hint}")


def _closed(alert: Alert) -> Alert:
    return resolve(alert, "restored", alert.forecast)


def _timeline_entries(changes: Iterable[Alert]) -> dict[bytes, bytes]:
    entries = (entry_of_alert(alert, time.time()) for alert in changes)
    return {entry.key: timeline.encode(entry) for entry in entries}


def _fired_again(alert: Alert, salt: int) -> Alert:
    return replace(alert, id=f"{digest(alert.id, salt):016x}", acknowledged=None)


def _new_salt() -> int:
    return secrets.randbits(64)


def _open_alerts(store: Store) -> dict[str, Alert]:
    """By id."""
    entries = sorted(entry for chunk in store.scan(ALERTS) for entry in chunk)
    return {alert.id: alert for alert in (msgspec.json.decode(text, type=Alert) for _, text in entries)}


def _outbox_for(store: Store) -> Outbox:
    outbox = Outbox(store)
    outbox.sinks = served_sinks(store)
    return outbox


def _is_for_delivery(table: str) -> bool:
    return table in (SINKS, SERVED) or table.startswith(OUTBOX)


def _delivery_tables(store: Store) -> Commit:
    commit = Commit()
    for table in filter(_is_for_delivery, store.tables()):
        commit.put(table, {key: value for chunk in store.scan(table) for key, value in chunk})
    return commit

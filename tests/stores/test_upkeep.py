"""`wearline store`: backup, restore, copy and delete."""

import json
import shutil
import sqlite3
from contextlib import closing
from math import nan

import pytest
import redis
from click.testing import CliRunner

from tests.released import samples
from tests.released.test_migration import PARTS as SAMPLE_PARTS
from tests.released.test_migration import SAMPLE, assert_carries_on
from tests.stores.running import Sink, everything, running
from tests.support.models import wearing
from wearline.cli import main
from wearline.config.settings import Limits, RedisSettings, Settings
from wearline.core.errors import WearlineError
from wearline.core.events import Batch, Event
from wearline.formats.decoded import Rejected
from wearline.history.kept import read_history
from wearline.stores import open_store
from wearline.stores.contract import ALL, DETAILS, FORECASTS, OUTBOX, PARTS, Commit


def store_command(*arguments, fails=False, answer=None):
    result = CliRunner().invoke(main, ["store", *map(str, arguments)], input=answer, catch_exceptions=False)
    assert result.exit_code == int(fails), result.output
    return result.output


def write(url, commit, **settings):
    with closing(open_store(Settings(store=str(url), **settings))) as store:
        store.commit(store.claim([ALL]), commit)


def fill(bundle, url):
    """Open and undelivered alerts, rejected input, a decoder's memory, and a table of some later release."""
    with running(bundle, url) as worker:
        worker.wear_out("worn")
        worker.apply(
            wearing("pump", 40) + wearing("pump-2", 30),
            rejected=[Rejected("topic", "first"), Rejected("topic", "second")],
            memory={b"birth": b"aliases"},
        )
    later = {b"pump": b"1", b"pump\x01x": b"2", b"pump-2\x01x": b"3"}
    write(url, Commit({"later": (list(later), list(later.values()))}))


def carry_on(bundle, url):
    """The forecasts and the alerts, in the order of delivery, after some more input."""
    with running(bundle, url) as worker:
        items = [Event("worn", "replaced", nan, 105.0), *wearing("pump", 65, start=40)]
        worker.pipeline.apply_batch(Batch.of(items, worker.pipeline.signals()))  # with no time of receipt
        return worker.store.page(FORECASTS, b"", 10), worker.deliver()


def statuses(alerts, machine):
    return [alert["status"] for alert in alerts if alert["machine"] == machine]


def test_a_store_copied_to_redis_and_back_gives_the_same_forecasts_alerts_and_ids(
    tmp_path, wear_bundle, redis_server
):
    first, back = tmp_path / "first.db", tmp_path / "back.db"
    fill(wear_bundle, first)
    assert "Copied 3 parts" in store_command("copy", redis_server.url, "--store", first)
    store_command("copy", back, "--store", redis_server.url)
    assert everything(first) == everything(redis_server.url) == everything(back)
    assert len(everything(back)["rejected"]) == 2

    forecasts, alerts = carry_on(wear_bundle, first)
    assert statuses(alerts, "worn") == ["firing", "resolved", "firing", "resolved"]
    assert statuses(alerts, "pump") == ["firing", "resolved", "firing"]
    assert carry_on(wear_bundle, redis_server.url) == carry_on(wear_bundle, back) == (forecasts, alerts)


def test_alerts_that_wait_in_redis_stay_ahead_of_those_raised_after_a_copy(
    tmp_path, wear_bundle, redis_server
):
    fill(wear_bundle, redis_server.url)
    store_command("copy", tmp_path / "new.db", "--store", redis_server.url)
    _, alerts = carry_on(wear_bundle, tmp_path / "new.db")
    assert statuses(alerts, "worn") == ["firing", "resolved", "firing", "resolved"]


def test_a_copy_never_writes_over_machines(tmp_path, wear_bundle):
    fill(wear_bundle, tmp_path / "a.db")
    write(tmp_path / "b.db", Commit({PARTS: ([b"x"], [b"y"])}))
    before = everything(tmp_path / "b.db")
    output = store_command("copy", tmp_path / "b.db", "--store", tmp_path / "a.db", fails=True)
    assert "already holds machines" in output
    assert everything(tmp_path / "b.db") == before


def test_only_a_backup_may_be_taken_while_a_worker_runs(tmp_path, wear_bundle):
    url, backup = tmp_path / "state.db", tmp_path / "backup.db"
    with running(wear_bundle, url) as worker:
        worker.wear_out("worn")
        store_command("backup", backup, "--store", url)
        for arguments in (
            ("copy", tmp_path / "b"),
            ("restore", backup, "--yes"),
            ("delete", "worn", "--yes"),
        ):
            assert "another worker is using" in store_command(*arguments, "--store", url, fails=True)
        assert worker.replace("worn").alerts


def test_a_backup_is_one_file_that_holds_everything(tmp_path, wear_bundle, store_url):
    fill(wear_bundle, store_url)
    write(store_url, Commit(appends=([b"pump"], [b"a piece"])))
    (folder := tmp_path / "backups").mkdir()
    for _ in range(2):
        assert "Backed up 3 parts" in store_command("backup", folder / "b.db", "--store", store_url)
    found = everything(folder / "b.db")
    assert [file.name for file in folder.iterdir()] == ["b.db"]
    assert found.pop(DETAILS).keys() == {b"backup_time"}
    assert found == everything(store_url)
    assert found["series"][b"pump"].endswith(b"a piece")


def test_a_backup_writes_over_nothing_but_a_backup(tmp_path, wear_bundle):
    url, notes = tmp_path / "state.db", tmp_path / "notes.txt"
    fill(wear_bundle, url)
    notes.write_text("mine")
    for file in (url, notes):
        before = file.read_bytes()
        assert "choose another name" in store_command("backup", file, "--store", url, fails=True)
        assert file.read_bytes() == before


def test_a_backup_that_is_simply_put_in_the_stores_place_is_refused_until_restored(tmp_path, wear_bundle):
    url, backup = tmp_path / "state.db", tmp_path / "backup.db"
    fill(wear_bundle, url)
    store_command("backup", backup, "--store", url)
    shutil.copy(backup, url)
    with pytest.raises(WearlineError, match="wearline store restore"):
        open_store(Settings(store=str(url)))
    assert "Close them in your receivers" in store_command("restore", backup, "--store", url, "--yes")
    with running(wear_bundle, url) as worker:
        assert len(worker.open_ids()) == 1


def test_after_a_restore_the_sinks_have_the_open_alerts_right_and_no_id_is_used_again(
    tmp_path, wear_bundle, store_url
):
    sink, backup = Sink(), tmp_path / "backup.db"
    with running(wear_bundle, store_url, sink) as worker:
        steady = {worker.wear_out("steady").alerts[-1].id}
        worker.wear_out("repaired")
        worker.apply(wearing("later", 10))
        store_command("backup", backup, "--store", store_url)
        worker.replace("repaired")
        worker.wear_out("later")
        worker.deliver()
        worker.wear_out("unknown")  # its alerts are still in the outbox
    output = store_command("restore", backup, "--store", store_url, answer="y\n")
    assert "resolves 2 alerts and reopens 1" in output
    assert "Close them" not in output

    with running(wear_bundle, store_url, sink) as worker:
        told = worker.deliver()
        assert sink.open_ids() == worker.open_ids() > steady
        assert [(alert["machine"], alert["resolution"]) for alert in told] == [
            *[("unknown", resolution) for resolution in (None, "superseded", None)],
            ("later", "restored"),
            ("unknown", "restored"),
            ("repaired", None),
        ]
        history = read_history(worker.store, "repaired").alerts
        assert [alert.id for alert in history if not alert.resolution] == [told[-1]["id"]]
        # The same input comes again, as when the gap is backfilled.
        worker.replace("repaired")
        assert len(worker.wear_out("later").alerts + worker.wear_out("unknown").alerts) == 6
        worker.deliver()
        assert sink.open_ids() == worker.open_ids()
    assert not sink.reopened_ids()


def test_a_restore_to_a_new_store_resolves_the_backups_alerts_before_it_reopens_them(
    tmp_path, wear_bundle, store_url
):
    sink, lost, backup = Sink(), tmp_path / "lost.db", tmp_path / "backup.db"
    with running(wear_bundle, lost, sink) as worker:
        worker.wear_out("steady")
        worker.wear_out("repaired")
        worker.deliver()
        store_command("backup", backup, "--store", lost)
        worker.replace("repaired")
        worker.deliver()
    assert "Close them in your receivers" in store_command("restore", backup, "--store", store_url)
    with running(wear_bundle, store_url, sink) as worker:
        worker.deliver()
        assert sink.open_ids() == worker.open_ids()
        assert len(sink.open_ids()) == 2
        assert worker.store.identity == everything(lost)["identity"]  # and so the broker's session
    assert not sink.reopened_ids()


def test_a_restore_that_is_declined_or_has_no_backup_changes_nothing(tmp_path, wear_bundle):
    url, backup = tmp_path / "state.db", tmp_path / "backup.db"
    fill(wear_bundle, url)
    store_command("backup", backup, "--store", url)
    (tmp_path / "empty.db").touch()
    before = everything(url)
    assert "Replace the 3 parts" in store_command("restore", backup, "--store", url, answer="n\n", fails=True)
    for name, problem in (("typo.db", "there is no store"), ("empty.db", "is not a Wearline store")):
        assert problem in store_command("restore", tmp_path / name, "--store", url, "--yes", fails=True)
    assert everything(url) == before


def test_a_damaged_file_is_left_alone_and_the_way_to_restore_is_told(tmp_path, wear_bundle):
    url, backup = tmp_path / "state.db", tmp_path / "backup.db"
    fill(wear_bundle, url)
    store_command("backup", backup, "--store", url)
    good = backup.read_bytes()
    url.write_bytes(damaged := url.read_bytes()[:8192])
    for command in ("backup", "restore"):
        assert "move it away" in store_command(command, backup, "--store", url, fails=True)
    assert (url.read_bytes(), backup.read_bytes()) == (damaged, good)
    url.rename(tmp_path / "damaged.db")
    assert "Restored 3 parts" in store_command("restore", backup, "--store", url)


def test_every_command_works_with_the_least_rights_to_redis(tmp_path, wear_bundle, redis_server):
    with closing(redis.Redis.from_url(redis_server.url)) as client:
        client.execute_command("ACL SETUSER least on >word ~wearline:* &wearline:* +@all -@dangerous")
    url, first = redis_server.url.replace("//", "//least:word@"), tmp_path / "first.db"
    fill(wear_bundle, first)
    store_command("copy", url, "--store", first)
    store_command("backup", tmp_path / "b.db", "--store", url)
    store_command("delete", "pump", "--store", url, "--yes")
    assert "word" not in store_command("restore", tmp_path / "b.db", "--store", url, "--yes")
    assert everything(url)[PARTS] == everything(first)[PARTS]


def test_a_backup_of_format_1_stays_in_that_format_and_can_be_restored(tmp_path, store_url):
    backup = tmp_path / "backup.db"
    samples.restore(SAMPLE, store_url)
    store_command("backup", backup, "--store", store_url)
    written = backup.read_bytes()
    store_command("restore", backup, "--store", store_url, "--yes")
    assert backup.read_bytes() == written
    with closing(sqlite3.connect(backup)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        db.execute("REPLACE INTO fences VALUES ('all', 99, 0)")  # as a worker of format 1 claims it
    restored = everything(store_url)
    assert_carries_on(Settings(store=str(backup), components=SAMPLE_PARTS))
    assert restored[PARTS].keys() == everything(backup)[PARTS].keys()


def test_other_stores_on_the_same_redis_are_neither_backed_up_nor_replaced(
    tmp_path, wear_bundle, redis_server
):
    url, bridge = redis_server.url, {"redis": RedisSettings(prefix="wearline:bridge")}
    fill(wear_bundle, url)
    write(url, Commit({"memory": ([b"theirs"], [b"1"])}), **bridge)
    theirs = everything(url, **bridge)
    store_command("backup", tmp_path / "b.db", "--store", url)
    store_command("restore", tmp_path / "b.db", "--store", url, "--yes")
    assert everything(url, **bridge) == theirs
    assert not [table for table in everything(tmp_path / "b.db") if "bridge" in table]
    with closing(redis.Redis.from_url(url)) as client:
        assert not client.keys("*spare*")


def test_a_deleted_machine_leaves_no_trace_and_takes_no_other_with_it(wear_bundle, store_url):
    fill(wear_bundle, store_url)
    write(store_url, Commit(appends=([b"pump", b"pump-2"], [b"1", b"2"])))
    expected = everything(store_url)
    store_command("delete", "pump", "--store", store_url, answer="y\n")
    for table in expected.values():
        for key in list(table) if isinstance(table, dict) else ():
            if key == b"pump" or key.startswith(b"pump\x01"):
                del table[key]
    found = everything(store_url)
    del found[DETAILS]
    assert found == {name: table for name, table in expected.items() if table}
    assert found["later"] == {b"pump-2\x01x": b"3"}


def test_a_deleted_machines_alerts_resolve_and_it_comes_back_with_new_ids(wear_bundle, store_url):
    sink = Sink()
    with running(wear_bundle, store_url, sink) as worker:
        worker.wear_out("worn")
    assert "resolves 1 alert" in store_command("delete", "worn", "--store", store_url, "--yes")
    waiting = map(json.loads, everything(store_url)[OUTBOX + "log"].values())
    assert [alert["summary"] for alert in waiting if alert["resolution"] == "deleted"] == [
        "worn was deleted."
    ]
    with running(wear_bundle, store_url, sink) as worker:
        assert worker.pipeline.machine_count() == 0
        worker.wear_out("worn")
        worker.deliver()
        assert sink.open_ids() == worker.open_ids() != set()
    assert not sink.reopened_ids()


def test_one_mistyped_name_deletes_nothing(tmp_path, wear_bundle):
    fill(wear_bundle, url := tmp_path / "state.db")
    before = everything(url)
    output = store_command("delete", "worn", "pmp-2", "--store", url, "--yes", fails=True)
    assert "Did you mean 'pump-2'?" in output
    assert everything(url) == before


def test_retired_machines_do_not_count_against_the_limit(tmp_path, wear_bundle):
    url, limits = tmp_path / "state.db", Limits(machines=1)
    with running(wear_bundle, url, limits=limits) as worker:
        assert [one.machine for one in worker.apply(wearing("a", 1) + wearing("b", 1)).rejections] == ["b"]
        worker.apply([Event("a", "retired", nan, 1.0)])
        assert not worker.apply(wearing("b", 1)).rejections
        worker.apply([Event("b", "retired", nan, 1.0)])
    with running(wear_bundle, url, limits=limits) as worker:
        assert [one.machine for one in worker.apply(wearing("c", 1) + wearing("d", 1)).rejections] == ["d"]

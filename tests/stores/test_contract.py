"""What every store must do."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from wearline.config.settings import Settings
from wearline.core.errors import WearlineError
from wearline.stores import open_store
from wearline.stores.contract import (
    ALERTS,
    ALL,
    CHART_BYTES,
    CHARTS,
    MAX_REJECTED,
    PARTS,
    Commit,
    Fenced,
    Lease,
    Lost,
)

BINARY = bytes(range(256))


@pytest.fixture
def store(store_url):
    with closing(open_store(Settings(store=store_url))) as opened:
        yield opened


def writing(table=PARTS, **entries):
    commit = Commit()
    commit.put(table, {key.encode(): value for key, value in entries.items()})
    return commit


def test_a_commit_is_there_when_the_store_is_opened_again(store, store_url):
    store.commit(store.claim([ALL]), Commit({PARTS: ([BINARY], [BINARY])}))
    with closing(open_store(Settings(store=store_url))) as again:
        assert again.get(PARTS, [BINARY, b"absent"]) == [BINARY, None]
        assert again.identity == store.identity


def test_an_empty_value_deletes(store):
    lease = store.claim([ALL])
    store.commit(lease, writing(ALERTS, a=b"1", b=b"2"))
    store.commit(lease, writing(ALERTS, a=b"", c=b"3"))
    assert store.page(ALERTS, b"", 10) == [(b"b", b"2"), (b"c", b"3")]
    assert store.count(ALERTS) == 2


def test_a_large_table_is_paged_in_order_and_scanned_whole(store):
    entries = {b"%05d" % number: b"%d" % number for number in reversed(range(12000))}
    commit = Commit()
    commit.put(ALERTS, entries)
    store.commit(store.claim([ALL]), commit)
    assert store.page(ALERTS, b"00041", 2) == [(b"00042", b"42"), (b"00043", b"43")]
    assert {key: value for chunk in store.scan(ALERTS) for key, value in chunk} == entries
    store.remove(ALERTS, list(entries)[1:])
    assert store.page(ALERTS, b"", 5) == [(b"11999", b"11999")]


@pytest.mark.parametrize(
    ("old", "new"), [([ALL], [ALL]), (["0/2", "1/2"], ["1/2"]), (["0/2"], ["2/3"]), ([ALL], ["0/2"])]
)
def test_a_stale_owner_writes_nothing(store, old, new):
    stale = store.claim(old)
    store.commit(store.claim(new), writing(a=b"new"))
    commit = writing(a=b"stale", b=b"stale")
    commit.points, commit.rejected = [(b"a", b"point")], [b"entry"]
    with pytest.raises(Fenced):
        store.commit(stale, commit)
    assert store.get(PARTS, [b"a", b"b"]) == [b"new", None]
    assert (store.count(CHARTS), store.rejected(1)) == (0, [])


def test_owners_of_different_shards_write_side_by_side(store):
    first, second = store.claim(["0/2"]), store.claim(["1/2"])
    store.commit(first, writing(a=b"1"))
    store.commit(second, writing(b=b"2"))
    assert store.count(PARTS) == 2


def test_a_commit_repeated_after_a_lost_reply_applies_once(store):
    lease, commit = store.claim([ALL]), Commit(points=[(b"a", b"point")], rejected=[b"entry"])
    store.commit(Lease(lease.shards, lease.epoch), commit)
    store.commit(lease, commit)
    store.commit(lease, writing(a=b"next"))
    assert (store.get(CHARTS, [b"a"]), store.rejected(5)) == ([b"point"], [b"entry"])


def test_a_store_that_has_lost_commits_says_so(store):
    lease = store.claim([ALL])
    lease.commits += 1
    with pytest.raises(Lost):
        store.commit(lease, writing(a=b"1"))


def test_charts_and_rejected_messages_are_bounded_and_keep_the_newest(store):
    lease = store.claim([ALL])
    for _ in range(3):
        entries = [json.dumps(number).encode() for number in range(600)]
        store.commit(lease, Commit(points=[(b"a", BINARY)] * 4, rejected=entries))
    assert store.get(CHARTS, [b"a"]) == [(BINARY * 12)[-CHART_BYTES:]]
    assert (len(store.rejected(5000)), store.rejected(2)) == (MAX_REJECTED, [b"599", b"598"])


def test_a_series_grows_by_appends_and_is_emptied_before_them(store):
    assert store.series([b"a"]) == [b""]
    lease = store.claim([ALL])
    store.commit(lease, Commit(appends=([b"a", BINARY], [b"1", BINARY])))
    store.commit(lease, Commit(appends=([b"a", b"b"], [b"2", b"old"])))
    store.commit(lease, Commit(restarts=[b"b"], appends=([b"b"], [b"new"])))
    assert store.series([b"a", b"b", BINARY, b"absent"]) == [b"12", b"new", BINARY, b""]
    store.commit(lease, Commit(restarts=[b"a"]))
    assert store.series([b"a"]) == [b""]


def test_a_snapshot_does_not_see_later_commits(store):
    lease, before = store.claim([ALL]), writing(a=b"1")
    before.appends = [b"a"], [b"early"]
    store.commit(lease, before)
    with store.snapshot() as snapshot:
        store.commit(lease, writing(a=b"2"))
        store.commit(lease, Commit({ALERTS: ([b"a"], [b"1"])}, appends=([b"a", b"b"], [b"late", b"late"])))
        assert (snapshot.tables(), snapshot.get(PARTS, [b"a"])) == ([PARTS], [b"1"])
        assert (snapshot.series_keys(), snapshot.series([b"a"])) == ([b"a"], [b"early"])
        assert store.tables() == [ALERTS, PARTS]


def test_replacing_the_contents_is_all_or_nothing(store):
    lease = store.claim([ALL])
    store.commit(lease, Commit({PARTS: ([b"a"], [b"old"])}, appends=([b"a"], [b"old"]), rejected=[b"old"]))

    def interrupted():
        yield writing("other", a=b"half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.replace(lease, interrupted(), "identity", 0)
    assert (store.tables(), store.get(PARTS, [b"a"])) == ([PARTS], [b"old"])

    far_ahead = 2 * 10**14
    store.replace(lease, [writing(ALERTS, b=b"new")], "identity", far_ahead)
    assert (store.tables(), store.series_keys(), store.rejected(1)) == ([ALERTS], [], [])
    assert store.page(ALERTS, b"", 5) == [(b"b", b"new")]
    assert store.claim([ALL]).epoch > far_ahead


def test_a_stale_owner_cannot_replace_the_contents(store):
    stale = store.claim([ALL])
    store.commit(store.claim([ALL]), writing(a=b"new"))
    with pytest.raises(Fenced):
        store.replace(stale, [], "identity", 0)
    assert store.get(PARTS, [b"a"]) == [b"new"]


OWNER = """
import sys, time
from wearline.config.settings import Settings
from wearline.stores import open_store
from wearline.stores.contract import Commit
store = open_store(Settings(store=sys.argv[1]))
lease = store.claim(["all"], alone=True)
print(flush=True)
while True:
    store.commit(lease, Commit())
    time.sleep(0.1)
"""


def test_a_second_lone_worker_is_refused_until_the_first_has_died(store, store_url):
    with subprocess.Popen([sys.executable, "-c", OWNER, store_url], stdout=subprocess.PIPE) as owner:
        try:
            owner.stdout.readline()
            with pytest.raises(WearlineError, match="another worker is using"):
                store.claim([ALL], alone=True)
        finally:
            owner.kill()
    store.commit(store.claim([ALL], alone=True), writing(a=b"1"))
    assert store.count(PARTS) == 1


def test_looking_at_a_store_does_not_create_one(store_url):
    with pytest.raises(WearlineError, match="there is no store"):
        open_store(Settings(store=store_url), create=False)

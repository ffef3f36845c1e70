"""A store that loses its last writes, or its files, under a running worker."""

from contextlib import closing
from pathlib import Path

import pytest
import redis

from tests.stores.running import Sink, everything, running
from tests.support.models import wearing
from tests.support.plant import Plant
from wearline.config.settings import Settings
from wearline.formats.sparkplug_schema import Payload
from wearline.stores import open_store
from wearline.stores.contract import ALL, MEMORY, PARTS, SERVED, Commit, StoreDown


class Replica:
    """What a replica that has fallen behind would hold."""

    def __init__(self, url):
        self._url = url
        with closing(redis.Redis.from_url(url)) as client:
            keys = client.keys()
            self._dumps = {key: client.dump(key) for key in keys if not key.endswith(b"heartbeat")}

    def take_over(self):
        with closing(redis.Redis.from_url(self._url)) as client:
            client.flushall()
            for key, dump in self._dumps.items():
                client.restore(key, 0, dump)


def empty(url):
    with closing(redis.Redis.from_url(url)) as client:
        client.flushall()


def test_sparkplug_births_from_before_a_restart_are_written_again(wear_bundle, redis_server):
    plant, birth = Plant(topic="spBv1.0/#", format="sparkplug"), Payload(timestamp=1767225600000, seq=0)
    birth.metrics.add(name=b"temp", alias=7, datatype=10, double_value=1)
    plant.send("spBv1.0/g/NBIRTH/n", birth.SerializeToString())
    with running(wear_bundle, redis_server.url) as worker:
        worker.apply(memory=plant.memory)
    with running(wear_bundle, redis_server.url) as worker:
        empty(redis_server.url)
        worker.apply(wearing("pump", 1))

    plant.memory, data = everything(redis_server.url)[MEMORY], Payload(timestamp=1767225601000, seq=1)
    data.metrics.add(alias=7, double_value=2)
    plant.restart().send("spBv1.0/g/NDATA/n", data.SerializeToString())
    assert [values for _, values in plant.values] == [{"temp": 2}]


def test_alerts_that_were_lost_before_their_delivery_are_queued_again_and_no_others(
    wear_bundle, redis_server
):
    with running(wear_bundle, redis_server.url) as worker:
        worker.wear_out("steady")
        worker.deliver()
        replica = Replica(redis_server.url)
        brief = worker.wear_out("brief").alerts + worker.replace("brief").alerts
        replica.take_over()
        worker.apply()
        assert [(a["id"], a["status"]) for a in worker.deliver()] == [(a.id, a.status) for a in brief]


def test_a_firing_that_comes_back_with_an_old_outbox_is_resolved_again(wear_bundle, redis_server):
    sink = Sink()
    with running(wear_bundle, redis_server.url, sink) as worker:
        worker.wear_out("pump")
        replica = Replica(redis_server.url)
        worker.replace("pump")
        worker.deliver()
        replica.take_over()
        worker.apply()
        assert [alert["resolution"] for alert in worker.deliver()] == [None, "superseded", None, "renewed"]
        assert sink.open_ids() == worker.open_ids() == set()


def test_an_alert_that_resolves_in_the_commit_that_finds_the_loss_stays_resolved(wear_bundle, redis_server):
    sink = Sink()
    with running(wear_bundle, redis_server.url, sink) as worker:
        worker.wear_out("pump")
        worker.wear_out("steady")
        worker.deliver()
        empty(redis_server.url)
        worker.replace("pump")
        worker.deliver()
        assert sink.open_ids() == worker.open_ids()
        assert len(sink.open_ids()) == 1
        assert worker.store.count(SERVED) == 1


@pytest.mark.parametrize("suffix", ["", "-wal"])
def test_sqlite_commits_nothing_while_one_of_its_files_is_away(tmp_path, suffix):
    with closing(open_store(Settings(store=str(tmp_path / "state.db")))) as store:
        lease, commit = store.claim([ALL]), Commit({PARTS: ([b"a"], [b"1"])})
        file = Path(store.name + suffix)
        file.rename(tmp_path / "away")
        with pytest.raises(StoreDown, match="deleted or replaced"):
            store.commit(lease, commit)
        file.touch()
        with pytest.raises(StoreDown, match="deleted or replaced"):
            store.commit(lease, commit)
        (tmp_path / "away").replace(file)
        store.commit(lease, commit)
    assert everything(tmp_path / "state.db")[PARTS] == {b"a": b"1"}

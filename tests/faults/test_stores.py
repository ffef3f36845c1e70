import signal
import sqlite3
from contextlib import closing

import psutil
import pytest
import redis

from tests.faults.plant import LONG, Plant, long_only
from tests.support.servers import wait_for
from wearline.config.settings import Settings
from wearline.stores import open_store


@pytest.mark.parametrize("how", [signal.SIGKILL, *[signal.SIGTERM] * LONG], ids=lambda how: how.name)
def test_redis_restarted(tmp_path, wear_bundle, how):
    with Plant(tmp_path, wear_bundle) as plant:
        plant.feed()
        plant.redis.stop(how)
        plant.feed()
        plant.suffer("store")
        plant.redis.start()
        plant.finish()


def test_redis_restarted_empty_is_written_again_from_memory(tmp_path, wear_bundle):
    with Plant(tmp_path, wear_bundle, redis=["--appendonly", "no"]) as plant:
        plant.feed()
        plant.settle()
        plant.drain()
        plant.redis.kill()
        plant.feed()
        plant.suffer("store")
        plant.redis.start()
        plant.finish()
        assert "loses recent state if it crashes" in plant.worker.log


def test_redis_full(tmp_path, wear_bundle):
    with Plant(tmp_path, wear_bundle) as plant, redis.Redis(port=plant.redis.port) as client:
        plant.feed()
        client.config_set("maxmemory", 1)
        plant.feed()
        plant.suffer("store")
        assert "maxmemory" in plant.problems()["store"]
        client.config_set("maxmemory", 0)
        plant.finish()


@long_only
def test_the_connection_to_redis_cut(tmp_path, wear_bundle):
    with Plant(tmp_path, wear_bundle) as plant:
        plant.feed()
        plant.to_redis.cut()
        plant.feed()
        plant.suffer("store")
        plant.to_redis.mend()
        plant.finish()


@pytest.mark.parametrize("requests", [False, *[True] * LONG], ids=lambda both: "both" if both else "answers")
def test_the_connection_to_redis_stalled(tmp_path, wear_bundle, requests):
    """A commit lands unconfirmed, or arrives after its own retry."""
    with Plant(tmp_path, wear_bundle) as plant:
        plant.feed()
        plant.to_redis.stall(requests)
        plant.feed()
        plant.suffer("store")
        plant.to_redis.mend()
        plant.finish()


def test_sqlite_cannot_grow(tmp_path, wear_bundle):
    with Plant(tmp_path, wear_bundle, "sqlite") as plant:
        plant.feed()
        plant.settle()
        process = psutil.Process(plant.worker.process.pid)
        before = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (4096, before[1]))  # the worker's writes fail, as on a full disk
        plant.feed()
        plant.suffer("store")
        process.rlimit(psutil.RLIMIT_FSIZE, before)
        plant.finish()


def test_a_worker_whose_sqlite_file_has_gone_acknowledges_nothing(tmp_path, wear_bundle):
    """Only a backup from before the loss is left, so whatever was acknowledged after it would be missed."""
    with Plant(tmp_path, wear_bundle, "sqlite") as plant:
        plant.feed()
        plant.settle()
        plant.drain()
        with (
            closing(sqlite3.connect(plant.store_url)) as db,
            closing(sqlite3.connect(tmp_path / "b")) as copy,
        ):
            db.backup(copy)
        plant.store.close()
        for file in tmp_path.glob("state.db*"):
            file.unlink()
        plant.feed()
        plant.suffer("store")
        assert "has been deleted or replaced" in plant.problems()["store"]
        assert plant.worker.stop() == 0
        assert not list(tmp_path.glob("state.db*"))
        (tmp_path / "b").rename(plant.store_url)
        plant.store = plant.enter_context(closing(open_store(Settings(store=plant.store_url), create=False)))
        plant.worker.start()
        plant.finish()


@long_only
def test_sqlite_locked_by_another_program(tmp_path, wear_bundle):
    with Plant(tmp_path, wear_bundle, "sqlite") as plant:
        plant.feed()
        with closing(sqlite3.connect(plant.store_url, timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            plant.feed()
            plant.suffer("store")
        plant.finish()


def test_a_worker_stopped_while_the_store_is_down_acknowledges_nothing(tmp_path, wear_bundle):
    with Plant(tmp_path, wear_bundle) as plant:
        plant.feed()
        plant.to_redis.cut()
        plant.feed()
        plant.suffer("store")
        assert plant.worker.stop() == 0
        plant.to_redis.mend()
        plant.worker.start()
        plant.finish()


@pytest.mark.parametrize("store", ["redis", "sqlite"])
def test_a_second_worker_is_refused(tmp_path, wear_bundle, store):
    with Plant(tmp_path, wear_bundle, store) as plant:
        plant.feed()
        second = plant.new_worker().spawn()
        plant.callback(second.kill)
        plant.feed()
        assert second.process.wait(90) == 1
        assert "another worker is using" in second.log
        assert not plant.problems()
        assert "the connection was lost" not in plant.worker.log
        plant.finish()


@long_only
def test_a_frozen_worker_is_replaced_and_cannot_write_when_it_wakes(tmp_path, wear_bundle):
    with Plant(tmp_path, wear_bundle) as plant:
        plant.feed()
        first = plant.worker
        first.process.send_signal(signal.SIGSTOP)
        plant.feed()
        plant.worker = plant.enter_context(plant.new_worker())
        plant.settle()
        first.process.send_signal(signal.SIGCONT)
        assert wait_for(first.process.poll, lambda: first.log) == 1
        assert "another worker has taken over" in first.log
        plant.finish()

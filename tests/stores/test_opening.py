import sqlite3
from contextlib import closing

import pytest
import redis

from tests.support.servers import Redis, free_port
from wearline.config.settings import Settings
from wearline.core.errors import WearlineError
from wearline.stores import open_store


def opening(store):
    return closing(open_store(Settings(store=str(store))))


def test_a_newer_sqlite_format_is_refused(tmp_path):
    with opening(tmp_path / "s.db"), closing(sqlite3.connect(tmp_path / "s.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(WearlineError, match=r"format 99.*upgrade"):
        opening(tmp_path / "s.db")


def test_a_newer_redis_format_is_refused(redis_server):
    with opening(redis_server.url), redis.Redis.from_url(redis_server.url) as client:
        client.hset("wearline:store", "version", 99)
    with pytest.raises(WearlineError, match=r"format 99.*upgrade"):
        opening(redis_server.url)


def test_a_file_that_is_not_a_store_is_left_untouched(tmp_path):
    other, text = tmp_path / "other.db", tmp_path / "readings.csv"
    with closing(sqlite3.connect(other)) as db:
        db.execute("CREATE TABLE theirs (x)")
    text.write_text("machine,meter\n" * 100)
    for path, message in ((other, "another program's database"), (text, "not a database")):
        before = path.read_bytes()
        with pytest.raises(WearlineError, match=message):
            opening(path)
        assert path.read_bytes() == before


def test_a_redis_that_would_evict_state_is_refused(tmp_path):
    with (
        Redis(tmp_path, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru") as server,
        pytest.raises(WearlineError, match="noeviction"),
    ):
        opening(server.url)


def test_a_redis_without_an_append_only_file_gets_a_warning(tmp_path, caplog):
    with Redis(tmp_path, "--appendonly", "no") as server, opening(server.url):
        assert "appendonly yes" in caplog.text


@pytest.mark.parametrize(
    "url",
    ["redis://:hunter2@127.0.0.1:{}/0", "postgres://u:hunter2@127.0.0.1:{}", "redis://:hunter2@127.0.0.1:x"],
)
def test_a_store_that_cannot_be_used_is_named_without_its_password(url):
    with pytest.raises(WearlineError, match=r"127\.0\.0\.1") as caught:
        opening(url.format(free_port()))
    assert "hunter2" not in str(caught.value)

import sqlite3
from contextlib import closing

import pytest
import redis

from tests.support.servers import Redis, free_port
from wearline.config.settings import Settings
from wearline.core.errors import WearlineError
from wearline.stores import open_store
from wearline.stores.contract import ALL, PARTS, Commit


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


WITHOUT_INFO, WITHOUT_CONFIG = ["--rename-command", "INFO", ""], ["--rename-command", "CONFIG", ""]
ALWAYS = ["--appendfsync", "always"]


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        (ALWAYS, ""),
        (["--appendfsync", "everysec"], "set `appendfsync always`"),
        (ALWAYS + WITHOUT_INFO, ""),
        (["--appendonly", "no", *WITHOUT_INFO], "set `appendonly yes`"),
        (WITHOUT_CONFIG, "does not tell its appendfsync, so"),
        (WITHOUT_INFO + WITHOUT_CONFIG, "does not tell its appendonly, appendfsync, maxmemory-policy, so"),
    ],
)
def test_a_redis_passes_for_durable_only_if_it_says_that_it_syncs_each_write(
    tmp_path, caplog, options, warning
):
    caplog.set_level("INFO", "wearline")
    with Redis(tmp_path, *options) as server, opening(server.url) as store:
        store.commit(store.claim([ALL], alone=True), Commit({PARTS: ([b"a"], [b"1"])}))
        assert (store.count(PARTS), store.capacity()) == (1, None)
    assert warning in caplog.text
    assert len(caplog.records) == bool(warning)


@pytest.mark.parametrize("url", ["redis+sentinel://127.0.0.1:{}", "redis+sentinel://127.0.0.1:{}/main/x"])
def test_a_sentinel_url_that_is_not_whole_is_refused_with_its_form(url):
    with pytest.raises(WearlineError, match="HOST:PORT,HOST:PORT/NAME/DB"):
        opening(url.format(free_port()))


@pytest.mark.parametrize(
    "url",
    [
        "redis+sentinel://:hunter2@127.0.0.1:{}/main",
        "redis://:hunter2@127.0.0.1:{}/0",
        "postgres://u:hunter2@127.0.0.1:{}",
        "redis://:hunter2@127.0.0.1:x",
    ],
)
def test_a_store_that_cannot_be_used_is_named_without_its_password(url):
    with pytest.raises(WearlineError, match=r"127\.0\.0\.1") as caught:
        opening(url.format(free_port()))
    assert "hunter2" not in str(caught.value)

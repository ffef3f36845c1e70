import base64
import logging
import socket

import pytest

from tests.support.site import Site
from tests.support.worker import http
from wearline.config.settings import Settings
from wearline.core.errors import WearlineError
from wearline.web.access import Access

TOKEN = "0123456789abcdef"
GUARDED = [
    "/",
    "/page/main.js",
    "/metrics",
    "/api/machines",
    "/api/machines.csv",
    "/api/alerts",
    "/api/rejected",
]


@pytest.fixture
def locked(wear_bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("WEARLINE_TOKEN", TOKEN)
    with Site(wear_bundle, tmp_path / "state.db") as site:
        yield site


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


@pytest.mark.parametrize("address", ["0.0.0.0", "::"])
def test_listening_beyond_loopback_needs_a_token_or_a_choice(address, tmp_path):
    file = tmp_path / "token"
    file.write_text(" \n")
    for settings in (Settings(), Settings(token_file=file)):
        with pytest.raises(WearlineError, match=r"WEARLINE_TOKEN.*--no-token"):
            Access.of(settings, address, address)
    assert Access.of(Settings(no_token=True), address, address).authorized("")
    file.write_text(TOKEN + "\n")
    access = Access.of(Settings(token_file=file, no_token=True), address, address)
    assert (access.authorized(""), access.authorized(f"Bearer {TOKEN}")) == (False, True)


def test_everything_but_the_probes_needs_the_token(locked):
    for path in GUARDED:
        assert http(locked.url + path)[0] == 401
        for right in (f"Bearer {TOKEN}", basic(f"anyone:{TOKEN}"), basic(f"{TOKEN}:")):
            assert http(locked.url + path, {"Authorization": right})[0] == 200
    for wrong in ("Bearer", f"Bearer {TOKEN[:-1]}", "Bearer ü", "Basic ü", "Basic a", basic(":"), TOKEN):
        assert http(locked.url + "/metrics", {"Authorization": wrong})[0] == 401
    assert http(locked.url + "/healthz")[0] == http(locked.url + "/readyz")[0] == 200


def test_only_the_token_shows_why_a_worker_is_not_ready(locked):
    locked.worker.health.report("store", "cannot use redis://inner-host")
    status, body = http(locked.url + "/readyz")
    assert (status, "store" in body, "inner-host" in body) == (503, True, False)
    assert "inner-host" in http(locked.url + "/readyz", {"Authorization": f"Bearer {TOKEN}"})[1]


def test_a_malformed_request_does_not_put_the_token_in_the_log(locked, caplog):
    caplog.set_level(logging.DEBUG)
    with socket.create_connection(("127.0.0.1", locked.port)) as connection:
        connection.sendall(f"GET / HTTP/1.1\r\nAuthorization Bearer {TOKEN}\r\n\r\n".encode())
        assert b" 400 " in connection.recv(100)
    assert TOKEN not in caplog.text


def test_without_a_token_only_this_computers_names_are_answered(wear_bundle, tmp_path):
    with Site(wear_bundle, tmp_path / "state.db") as site:
        for host in ("localhost", "LOCALHOST:9000", f"127.0.0.1:{site.port}", "[::1]:8470"):
            assert http(site.url + "/api/machines", {"Host": host})[0] == 200
        for host in ("rebound.example", "localhost.example", "127.0.0.1.example:8470", "["):
            assert http(site.url + "/api/machines", {"Host": host})[0] in (400, 403)
        assert http(site.url + "/healthz", {"Host": "worker"})[0] == 200

import base64
import socket
import ssl
import threading

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.certificates import Certificates
from tests.support.receiver import Receiver
from wearline.config import settings as config
from wearline.core.alerts import Alert
from wearline.core.errors import WearlineError
from wearline.delivery.http import Endpoint
from wearline.delivery.sink import Unavailable
from wearline.delivery.webhook import WebhookSink

SECRET = "whsec_" + base64.b64encode(b"a key of thirty-two bytes or so.").decode()


def alert(status="firing"):
    return Alert("00ff", "replace", status, 'Pümpe "7"', "main", "Replace it.", {"age": 1.5})


def sink(url=None, **details):
    return WebhookSink("webhook", Endpoint("webhook", config.Receiver(url=url, **details)))


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


def test_the_specifications_own_library_verifies_a_request(receiver, monkeypatch):
    monkeypatch.setenv("WEARLINE_WEBHOOK_SECRET", SECRET)
    sink(receiver.url).send([alert()])
    [request] = receiver.requests
    assert Webhook(SECRET).verify(request.body, dict(request.headers))["machine"] == 'Pümpe "7"'
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(request.body.replace(b"1.5", b"2.5"), dict(request.headers))


def test_each_line_of_the_secret_signs_so_that_it_can_be_rotated(receiver, tmp_path):
    (tmp_path / "secret").write_bytes(f"{SECRET}\r\nplain words\r\n".encode())
    sink(receiver.url, secret_file=tmp_path / "secret").send([alert()])
    [request] = receiver.requests
    for key in (SECRET, b"plain words"):
        assert Webhook(key).verify(request.body, dict(request.headers))["id"] == "00ff"


def test_a_resolution_is_not_taken_for_a_repeat_of_its_firing(receiver):
    sink(receiver.url).send([alert(), alert(), alert("resolved")])
    for header in ("Idempotency-Key", "webhook-id"):
        assert [request.headers[header] for request in receiver.requests] == ["00ff", "00ff", "00ff-resolved"]


def test_the_path_query_and_login_are_sent_as_given(receiver):
    sink(f"http://me:p%40ss@127.0.0.1:{receiver.port}/a%2Fb/süd halle?sig=x%3D&v=1").send([alert()])
    [request] = receiver.requests
    assert request.path == "/a%2Fb/s%C3%BCd%20halle?sig=x%3D&v=1"
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"me:p@ss").decode()


def test_the_url_and_a_token_can_come_from_files(receiver, tmp_path):
    (tmp_path / "url").write_text(f"{receiver.url}/hook\n")
    (tmp_path / "token").write_text("abc\n")
    sink(url_file=tmp_path / "url", token_file=tmp_path / "token").send([alert()])
    assert [(r.path, r.headers["Authorization"]) for r in receiver.requests] == [("/hook", "Bearer abc")]


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_neither_followed_nor_counted_as_delivery(receiver, status):
    with Receiver(status) as first, pytest.raises(Unavailable, match="give the final URL"):
        first.headers["Location"] = receiver.url
        sink(first.url).send([alert()])
    assert not receiver.requests


def test_an_answer_that_is_not_http_is_not_repeated_in_the_error():
    def echo():
        with server.accept()[0] as connection:
            connection.sendall(connection.recv(10000))
            while connection.recv(10000):
                pass

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=echo, daemon=True).start()
        with pytest.raises(Unavailable) as caught:
            sink(f"http://127.0.0.1:{server.getsockname()[1]}/hush").send([alert()])
    assert "hush" not in str(caught.value)


def test_https_is_verified_both_ways(tmp_path):
    ours = Certificates(tmp_path)
    context = ours.server_context()
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(ours.ca)
    with Receiver(tls=context) as receiver:
        with pytest.raises(Unavailable, match="certificate verify failed"):
            sink(receiver.url).send([alert()])
        with pytest.raises(Unavailable):
            sink(receiver.url, ca_file=ours.ca).send([alert()])
        sink(receiver.url, **ours.login).send([alert()])
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(
    "url",
    ["", "hush", "localhost:80/hush", "ftp://localhost/hush", "http://me:hush/1@localhost", "http://[hush"],
)
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(WearlineError, match="must be http") as caught:
        sink(url)
    assert "hush" not in str(caught.value)


def test_a_damaged_secret_is_refused(monkeypatch):
    monkeypatch.setenv("WEARLINE_WEBHOOK_SECRET", "whsec_not base64!")
    with pytest.raises(WearlineError, match="must be base64"):
        sink("http://localhost")

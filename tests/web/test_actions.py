import base64
import json
import time

import pytest

from tests.support.models import wearing
from tests.support.site import Site
from tests.support.worker import http
from tests.web.writing import post, writable
from wearline.core.errors import WearlineError
from wearline.delivery.outbox import waiting
from wearline.runtime import actions

REPLACED = {"machine": "m", "event": "replaced", "meter": 105}
READER, OPERATOR = {"Authorization": "Bearer reads"}, {"Authorization": "Bearer writes"}


@pytest.fixture
def site(wear_bundle, tmp_path):
    with Site(wear_bundle, tmp_path / "state.db") as site:
        site.send(*wearing("m", 105))
        yield site


@pytest.fixture
def url(site):
    with writable(site) as (url, _):
        yield url


def sent_to_sinks(site):
    return [json.loads(text) for page in waiting(site.store, "log", bool) for _, text in page]


def writing(url, headers=None):
    return json.loads(http(url + "/api/summary", headers)[1])["writing"]


def test_an_event_is_stored_when_confirmed_applies_once_and_can_be_undone(site, url):
    event = REPLACED | {"event": "failed", "mode": "seal", "by": "Ana", "note": "WO 7"}
    status, reply = post(url + "/api/events", event)
    assert (status, reply["outcome"], reply["parts"][0]["age"], site.machine("m")["age"]) == (
        200,
        "applied",
        0,
        0,
    )
    assert post(url + "/api/events", event)[1]["outcome"] == "unchanged"
    (kept,) = site.get("/api/history/m")["events"]
    assert [kept[name] for name in ("kind", "mode", "by", "note", "age")] == [
        "failed",
        "seal",
        "Ana",
        "WO 7",
        105,
    ]
    assert [alert["resolution"] for alert in sent_to_sinks(site)].count("renewed") == 1

    assert post(url + "/api/events", REPLACED | {"event": "retracted"})[1]["outcome"] == "applied"
    assert (site.machine("m")["age"], site.get("/api/history/m")["events"][0]["retracted"]) == (105, True)
    status, reply = post(url + "/api/events", event)
    assert (status, "taken back" in reply["error"]) == (409, True)


def test_the_first_acknowledgement_counts_and_reaches_the_sinks_once_as_it_was_typed(site, url):
    (alert,) = site.machine("m")["alerts"]
    path, before = f"{url}/api/alerts/{alert['id']}/acknowledge", len(sent_to_sinks(site))
    told = {"by": '=Ana "<b>"', "note": "line one\nline two </script>"}
    replies = [post(path, body) for body in (told, told, {"by": "Ben"})]
    assert [(status, reply["outcome"]) for status, reply in replies] == [
        (200, "applied"),
        *[(200, "unchanged")] * 2,
    ]
    (sent,) = sent_to_sinks(site)[before:]
    for seen in (sent, replies[2][1]["alert"], site.machine("m")["alerts"][0]):
        assert (seen["id"], seen["status"]) == (alert["id"], "firing")
        assert told.items() <= seen["acknowledged"].items()
    assert post(f"{url}/api/alerts/{alert['id'][:-1]}/acknowledge", told)[0] == 404
    assert post(path, {"machine": "other"})[0] == 400


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "not JSON"),
        ([REPLACED], 400, "JSON object"),
        ({"machine": "m", "meter": 200}, 400, "must have an `event`"),
        (REPLACED | {"values": {"vibration": 1}}, 400, "no `values`"),
        (REPLACED | {"event": "offline"}, 400, "a person records"),
        ({"machine": "m", "event": "replaced"}, 400, "`time` or `meter`"),
        (REPLACED | {"time": time.time() + 86400}, 400, "future"),
        (REPLACED | {"note": "x" * 2000}, 400, "`note`"),
        (REPLACED | {"note": "x" * 300_000}, 413, "too large"),
        (REPLACED | {"component": "seal"}, 409, "seal"),
        (REPLACED | {"machine": "M", "time": 1.7e9}, 409, "Did you mean 'm'"),
    ],
)
def test_a_bad_event_is_explained_and_changes_nothing(site, url, body, status, words):
    answer = post(url + "/api/events", body)
    assert (answer[0], words in answer[1]["error"], site.machine("m")["age"]) == (status, True, 105), answer


def test_an_event_that_was_called_not_applied_is_not_applied_later(site, monkeypatch):
    monkeypatch.setattr(actions, "_PATIENCE", 0.01)
    with writable(site, running=False) as (url, stalled):
        status, reply = post(url + "/api/events", REPLACED)
        stalled.apply_waiting()
    assert (status, "not applied" in reply["error"], site.machine("m")["age"]) == (503, True, 105)


def test_an_event_is_not_confirmed_while_the_store_is_down(wear_bundle, redis_server, monkeypatch):
    monkeypatch.setattr(actions, "_PATIENCE", 1)
    with Site(wear_bundle, redis_server.url) as site, writable(site) as (url, _):
        site.send(*wearing("m", 105))
        redis_server.kill()
        assert post(url + "/api/events", REPLACED)[0] == 503
        redis_server.start()


@pytest.mark.parametrize(
    ("tokens", "no_token", "headers", "status", "told"),
    [
        ({"TOKEN": "reads"}, False, READER, 403, "off"),
        ({}, True, {}, 403, "off"),
        ({}, False, {"X-Forwarded-For": "127.0.0.2"}, 403, "off"),
        ({"OPERATOR_TOKEN": "writes"}, False, {}, 403, "needs_token"),
        ({"OPERATOR_TOKEN": "writes"}, True, READER, 403, "needs_token"),
        ({"OPERATOR_TOKEN": "writes", "TOKEN": "reads"}, False, READER, 403, "needs_token"),
        ({"OPERATOR_TOKEN": "writes", "TOKEN": "reads"}, False, OPERATOR, 200, "allowed"),
        (
            {"OPERATOR_TOKEN": "writes"},
            True,
            {"Authorization": "Basic " + base64.b64encode(b"x:writes").decode()},
            200,
            "allowed",
        ),
    ],
)
def test_only_the_operator_token_lets_others_write(
    site, monkeypatch, tokens, no_token, headers, status, told
):
    for name, token in tokens.items():
        monkeypatch.setenv(f"WEARLINE_{name}", token)
    (alert,) = site.machine("m")["alerts"]
    with writable(site, no_token=no_token) as (url, _):
        assert writing(url, headers) == told
        assert post(f"{url}/api/alerts/{alert['id']}/acknowledge", {"by": "Ana"}, headers)[0] == status
        assert post(url + "/api/events", REPLACED, headers)[0] == status
    assert site.machine("m")["age"] == (0 if status == 200 else 105)


def test_one_token_cannot_serve_for_both(site, monkeypatch):
    monkeypatch.setenv("WEARLINE_TOKEN", "same")
    monkeypatch.setenv("WEARLINE_OPERATOR_TOKEN", "same")
    with pytest.raises(WearlineError, match="must differ"), writable(site):
        pass


@pytest.mark.parametrize("token", [None, "writes"])
def test_a_write_from_another_sites_page_is_refused(site, monkeypatch, token):
    monkeypatch.setenv("WEARLINE_OPERATOR_TOKEN", token or "")
    with writable(site) as (url, _):
        for headers, status in (
            ({"Origin": "http://other.example"}, 403),
            ({"Origin": site.url}, 403),  # the same host, on another port
            ({"Origin": "null"}, 403),
            ({"Sec-Fetch-Site": "same-site"}, 403),
            ({"Origin": "http://rebound.example", "Host": "rebound.example"}, 403),
            ({"Content-Type": "text/plain"}, 415),
            ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ):
            assert post(url + "/api/events", REPLACED, OPERATOR | headers)[0] == status, headers
        assert site.machine("m")["age"] == 105
        proxied = {"Origin": "https://plant.example", "Sec-Fetch-Site": "same-origin"}
        assert post(url + "/api/events", REPLACED, OPERATOR | proxied)[0] == (200 if token else 403)
        assert post(url + "/api/events", REPLACED, OPERATOR | {"Origin": url})[0] == 200

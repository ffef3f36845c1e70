import csv
import io
import signal
import socket
from dataclasses import replace
from typing import get_args
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.models import batch_of, wearing
from tests.support.servers import free_port
from tests.support.site import AWKWARD, Site, newcomers
from tests.support.worker import http
from wearline.config.settings import ComponentSettings, PolicySettings, SignalSettings
from wearline.core.alerts import Resolution
from wearline.core.engine import Engine
from wearline.core.errors import WearlineError
from wearline.core.events import Event, Reading, name_problem
from wearline.core.forecast.decide import PLAN
from wearline.core.forecast.figures import FORECAST
from wearline.core.forecast.flags import FLAGS, explains_unknown
from wearline.core.forecast.urgency import by_urgency
from wearline.web import ranking, routes
from wearline.web.meanings import MEANINGS


@pytest.fixture(autouse=True)
def rank_afresh(monkeypatch):
    monkeypatch.setattr(ranking, "_REUSE", 0)


@pytest.fixture
def site(wear_bundle, tmp_path):
    with Site(wear_bundle, tmp_path / "state.db") as site:
        yield site


@pytest.fixture(scope="module")
def shared_site(wear_bundle, tmp_path_factory):
    with Site(wear_bundle, tmp_path_factory.mktemp("site") / "state.db") as site:
        yield site


def names(page):
    return [item["machine"] for item in page["items"]]


def wear_some(site):
    site.send(*wearing("fresh", 20), *wearing("worn", 105), *wearing("worn-less", 92), *wearing("middle", 60))
    site.send(Reading("blind", float("nan"), 1.0, {"load": 1.0}))


def test_paging_by_name_gives_every_part_once(wear_bundle, store_url):
    with Site(wear_bundle, store_url) as site:
        site.send(*newcomers(2500))
        assert [item["machine"] for item in site.items("/api/machines")] == [
            r.machine for r in newcomers(2500)
        ]
        assert site.get("/api/machines?limit=2500")["next"] is None
        assert len(site.get("/api/machines")["items"]) == 100


def test_urgency_puts_the_unknown_before_the_healthy(site):
    wear_some(site)
    page = site.get("/api/machines?order=urgency&limit=3")
    rest = site.get(f"/api/machines?order=urgency&cursor={page['next']}")
    assert names(page) + names(rest) == ["worn", "worn-less", "blind", "middle", "fresh"]
    assert (page["total"], rest["next"]) == (5, None)
    assert site.get("/api/summary")["parts"] == {"replace": 1, "plan": 1, "unknown": 1, "run": 2}
    kinds = [(alert["kind"], alert["machine"]) for alert in site.get("/api/alerts?order=urgency")["items"]]
    assert kinds == [("replace", "worn"), ("plan", "worn-less")]


def test_search_ignores_case_and_puts_the_exact_name_first(site):
    site.send(*wearing("Pump-1", 5), *wearing("pump-10", 105), *wearing("fan", 105))
    assert names(site.get("/api/machines?search=PUMP-1")) == ["Pump-1", "pump-10"]
    assert names(site.get("/api/machines?search=pump&action=replace")) == ["pump-10"]
    assert names(site.get("/api/alerts?search=fan&kind=replace")) == ["fan"]
    assert names(site.get("/api/machines?search=main")) == names(site.get("/api/alerts?search=plan")) == []


@pytest.mark.parametrize("path", ["machines?", "alerts?", "rejected?", "machines?order=urgency&"])
@pytest.mark.parametrize(
    "bad", ["limit=0", "limit=-1", "limit=", "limit=1.5", "limit=%C2%B2", "cursor=x", "cursor=-1"]
)
def test_a_bad_limit_or_cursor_is_a_400_that_names_it(shared_site, path, bad):
    status, body = http(f"{shared_site.url}/api/{path}{bad}")
    assert status == 400
    assert f"`{bad.partition('=')[0]}`" in body


@pytest.mark.parametrize(
    "path",
    [
        "machines?order=x",
        "machines?action=x",
        "alerts?kind=run",
        "machines?cursor=25",
        "machines.csv?action=x",
    ],
)
def test_other_bad_questions_are_a_400(shared_site, path):
    assert http(f"{shared_site.url}/api/{path}")[0] == 400


@pytest.mark.parametrize("name", ["nobody", "%FF", "a%01main", "x" * 300, ""])
def test_an_unknown_machine_is_a_404(shared_site, name):
    status, body = http(f"{shared_site.url}/api/machines/{name}")
    assert (status, "no machine named" in body) == (404, True)


@given(name=st.text("ab/%2F5 .?#+&={}\\ü😀", min_size=1).filter(lambda name: not name_problem(name)))
@example(name="😀" * 256)
@example(name="%2F")
@example(name="a/../b")
@example(name="..")
def test_any_name_works_in_a_url(shared_site, name):
    shared_site.send(*wearing(name, 1))
    assert shared_site.machine(name)["machine"] == name
    assert shared_site.get(f"/api/machines/?name={quote(name, safe='')}")["machine"] == name


def test_any_worker_shows_and_explains_the_whole_fleet_but_exports_only_its_own(wear_bundle, redis_server):
    with (
        Site(wear_bundle, redis_server.url, "0/2", lambda name: name == "a") as first,
        Site(wear_bundle, redis_server.url, "1/2", lambda name: name == "b") as second,
    ):
        first.send(*wearing("a", 105))
        second.send(*wearing("b", 50))
        assert list(first.forecasts()) == list(second.forecasts()) == [("a", "main"), ("b", "main")]
        assert second.machine("a", "?explain=true") == first.machine("a", "?explain=true")
        assert set(names(second.get("/api/alerts"))) == {"a"}
        assert {s.labels["machine"] for s in second.samples() if "machine" in s.labels} == {"b"}
        assert second.metric("wearline_open_alerts") == 0


def test_uncommitted_changes_do_not_show(site):
    site.send(*wearing("m", 50))
    before = site.machine("m", "?explain=true")
    fleet = site.pipeline._fleet
    Engine(fleet).step(batch_of(fleet, wearing("m", 50, start=50) + wearing("new", 5)), float("nan"))
    assert site.machine("m", "?explain=true") == before
    assert names(site.get("/api/machines")) == ["m"]


def test_a_dead_store_is_a_503_while_probes_and_metrics_answer(wear_bundle, redis_server):
    with Site(wear_bundle, redis_server.url) as site:
        site.send(*wearing("m", 5))
        redis_server.kill()
        for path in ("machines", "machines/m", "machines.csv", "alerts", "rejected", "summary"):
            assert http(f"{site.url}/api/{path}")[0] == 503
        assert http(site.url + "/healthz")[0] == 200
        assert site.metric("wearline_machines") == 1


def test_a_stalled_store_holds_up_no_scrape(wear_bundle, redis_server, monkeypatch):
    monkeypatch.setattr(routes, "_PATIENCE", 0.05)
    with Site(wear_bundle, redis_server.url) as site:
        redis_server.process.send_signal(signal.SIGSTOP)
        assert [http(site.url + "/api/machines")[0] for _ in range(5)] == [503] * 5
        exported = {sample.name for sample in site.samples()}
        redis_server.process.send_signal(signal.SIGCONT)
    assert "wearline_machines" in exported
    assert "wearline_outbox_alerts" not in exported


def test_rejected_messages_are_listed_newest_first(site):
    site.receive(b"{oops", "wearline/in/first")
    site.receive({"machine": "m", "event": "exploded", "meter": 1}, "wearline/in/second")
    newest, oldest = site.get("/api/rejected")["items"]
    assert "`event` must be" in newest["reason"]
    assert (oldest["source"], oldest["payload"]) == ("wearline/in/first", "{oops")
    assert site.get("/api/rejected?search=OOPS")["items"] == [oldest]


def test_a_machine_leads_with_its_most_urgent_component(wear_bundle, tmp_path):
    components = tuple(ComponentSettings(model=wear_bundle, name=f"part-{k:02}") for k in range(20))
    with Site(None, tmp_path / "state.db", components=components) as site:
        site.send(*wearing("m", 105), *wearing("m2", 5))
        site.send(*(Event("m", "replaced", meter=105.0, component=f"part-{k:02}") for k in range(19)))
        machine = site.machine("m")
    assert (machine["component"], machine["action"], len(machine["components"])) == ("part-19", "replace", 20)
    assert [alert["kind"] for alert in machine["alerts"]] == ["replace"]


@pytest.mark.parametrize("lead_time", [0, 15])
def test_the_curves_agree_with_the_forecast(wear_bundle, tmp_path, lead_time):
    with Site(wear_bundle, tmp_path / "state.db", policy=PolicySettings(lead_time=lead_time)) as site:
        site.send(*wearing("m", 60))
        assert "reasons" not in site.machine("m")["components"][0]
        (part,) = site.machine("m", "?explain=true")["components"]
    survival, cost, history = part["survival"], part["cost"], part["history"]
    for name, share in (("low", 0.95), ("median", 0.5), ("high", 0.05)):
        alive = np.interp(part[f"remaining_{name}"], survival["ahead"], survival["probability"])
        assert alive == pytest.approx(share, abs=0.01)
        assert history[name][-1] == part[f"remaining_{name}"]
    assert cost["ahead"][np.argmin(cost["expected"])] == pytest.approx(part["replace_in"], rel=0.05)
    assert cost["expected"][0] == pytest.approx(1 + part["remaining_mean"] / 100, rel=1e-4)
    assert history["age"] == sorted(set(history["age"]))
    assert history["median"][0] > 1.5 * history["median"][-1]
    assert [reason["signal"] for reason in part["reasons"]] == ["vibration"]


def test_the_history_is_of_the_current_life(site):
    site.send(*wearing("m", 90))
    site.send(Event("m", "replaced", meter=90.0), *wearing("m", 10, start=90, installed=90))
    (part,) = site.machine("m", "?explain=true")["components"]
    assert len(part["history"]["age"]) == len(set(part["history"]["age"])) > 3
    assert max(part["history"]["age"]) == 10


def test_the_csv_keeps_names_as_text(site):
    formulas = ["=1+1", "+1", "-1", "@SUM(1)"]
    site.send(
        *(reading for name in {*AWKWARD, *formulas, "a;=1+1"} for reading in wearing(name, 3)),
        *newcomers(600),
    )
    status, text = http(site.url + "/api/machines.csv")
    assert (status, text[0]) == (200, "\ufeff")
    rows = {row["machine"]: row for row in csv.DictReader(io.StringIO(text[1:], newline=""))}
    assert {name for name in rows if not name.startswith("pump-")} == {
        *("<script>", "a/b#+", 'Pümpe "7"', "a;=1+1"),
        *(f"'{name}" for name in formulas),
    }
    assert len(rows) == 608
    assert '\r\n"a;=1+1",' in text
    assert float(rows["<script>"]["remaining_median"]) == site.machine("<script>")["remaining_median"]


def test_a_port_in_use_is_one_clear_message(wear_bundle, tmp_path):
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(WearlineError, match=f"{listen}: the port is in use"):
            Site(wear_bundle, tmp_path / "state.db", listen=listen).__enter__()


def test_the_csv_the_api_the_alerts_and_the_metrics_give_one_advice(wear_bundle, tmp_path):
    with Site(wear_bundle, tmp_path / "state.db", policy=PolicySettings(lead_time=15)) as site:
        site.send(*wearing("worn", 105, time=1.7e9), Reading("blind", 1.7e9, 1.0, {"load": 1.0}))
        rows = csv.DictReader(io.StringIO(http(site.url + "/api/machines.csv")[1][1:]))
        (worn_row, blind_row), worn, blind = rows, site.machine("worn"), site.machine("blind")
        (alert,) = site.get("/api/alerts?search=worn")["items"]
        series = {(one.labels.get("machine"), one.name): one.value for one in site.samples()}
    assert (
        worn["replace_in"] == float(worn_row["replace_in"]) == series["worn", "wearline_part_replace_in"] == 0
    )
    assert worn["replace_date"] == worn_row["replace_date"] == worn["time"][:10] <= worn["failure_date"]
    assert (
        alert["current"]["remaining_median"]
        == worn["remaining_median"]
        < alert["forecast"]["remaining_median"]
    )
    for name in ("remaining_median", "failure_probability", "risk_group", "replace_date"):
        assert (blind[name], blind_row[name], series.get(("blind", f"wearline_part_{name}"))) == (
            None,
            "",
            None,
        )


def test_paging_by_urgency_skips_no_part_while_the_order_shifts(site):
    site.send(*(reading for k in range(6) for reading in wearing(f"m{k}", 60 - k)))
    page = site.get("/api/machines?order=urgency&limit=3")
    site.send(*wearing("m5", 50, start=55))
    rest = site.get(f"/api/machines?order=urgency&cursor={page['next']}")
    assert sorted(names(page) + names(rest)) == [f"m{k}" for k in range(6)]
    assert [part["action"] for part in rest["items"] if part["machine"] == "m5"] == ["replace"]


def test_parts_to_plan_are_in_the_order_that_they_fall_due():
    forecasts = np.zeros(4, FORECAST)
    forecasts["action"], forecasts["failure_probability"] = PLAN, [0.9, 0.1, 0.5, 0.99]
    forecasts["replace_in"], forecasts["pace"] = [100, 200, 50, np.nan], np.array([24, 24, 2, 24]) / 86400
    assert by_urgency(forecasts).tolist() == [0, 1, 2, 3]


def test_repeated_rejections_are_counted_and_each_machine_is_named(site):
    good = {"machine": "good", "meter": 1, "values": {}}
    for k in range(30):
        site.receive([good] * k + [{"machine": "pump-7", "meter": "x"}])
    site.receive([good, {"machine": "pump-8", "meter": "x"}])
    groups = site.get("/api/rejected?group=true")["items"]
    assert [(one["count"], one["payload"].count("machine")) for one in groups] == [(1, 1), (30, 1)]
    assert ("pump-8" in groups[0]["reason"], "pump-7" in groups[1]["reason"]) == (True, True)


def test_a_new_part_does_not_show_the_old_ones_values(site):
    def values():
        return [one["value"] for one in site.machine("m", "?explain=true")["components"][0]["signals"]]

    site.send(*wearing("m", 90), Event("m", "replaced", meter=90.0))
    assert set(values()) == {None}
    site.send(*wearing("m", 1, start=90, installed=90))
    assert None not in values()


def test_the_workers_own_trouble_is_in_the_summary_and_the_metrics(site):
    assert (site.get("/api/summary")["warnings"], site.metric("wearline_warning")) == ({}, 0)
    site.worker.health.warn("dropped", "the broker dropped 2,001 messages")
    assert site.get("/api/summary")["warnings"] == {"dropped": "the broker dropped 2,001 messages"}
    assert site.metric("wearline_warning", subject="dropped") == 1


def test_the_page_has_words_for_every_flag_and_every_end_of_an_alert(shared_site):
    words = http(shared_site.url + "/page/words.js")[1]
    assert [name for name in get_args(Resolution) if f"\n  {name}: " not in words] == []
    assert set(MEANINGS) == set(FLAGS)
    each = np.zeros(len(FLAGS), FORECAST)
    each["flags"] = 1 << np.arange(len(FLAGS))
    assert all(MEANINGS[flag].explains for flag in np.array(FLAGS)[explains_unknown(each)])


def test_a_part_past_its_limit_comes_before_one_to_plan(wear_bundle, tmp_path):
    limits = {"temperature": SignalSettings(alarm_above=80)}
    with Site(wear_bundle, tmp_path / "state.db", signals=limits) as site:
        hot = [replace(one, values=one.values | {"temperature": 90 + one.meter}) for one in wearing("hot", 9)]
        site.send(*wearing("worn", 105), *wearing("worn-less", 92), *wearing("a", 9), *hot)
        page = site.get("/api/machines?order=urgency")
    assert names(page) == ["worn", "hot", "worn-less", "a"]
    assert page["items"][2]["action"] == "plan"

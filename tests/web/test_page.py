import csv
import json
import re
import signal
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import msgspec
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from tests.support.browser import Page, chromium
from tests.support.kafka import kafka_worker, owned_partitions, wait_until_shared
from tests.support.models import save_wear_bundle, wearing
from tests.support.servers import DEEP_QUEUE, Mosquitto, wait_for
from tests.support.site import AWKWARD, Site, newcomers
from tests.support.worker import Listener, Worker, publish
from tests.web.writing import writable
from wearline.config.settings import SignalSettings
from wearline.core.events import Event
from wearline.formats.wearline import encode
from wearline.kafka.records import key_hash

pytestmark = pytest.mark.xdist_group("browser")

ROWS = "tbody .machine"
MARKUP = '<img src="x" onerror="alert(1)">'
LINE_IS_DRAWN = """
    const canvas = document.querySelector("#signals canvas");
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return pixels.filter((red, k) => k % 4 === 0 && red < 60 && pixels[k + 2] > 190).length > 200;
"""
ALL_IS_IN_VIEW = """
    const isWhole = (cell) => cell.scrollWidth <= cell.clientWidth && cell.getBoundingClientRect().right <= 390;
    return [...document.querySelectorAll("th, td")].every(isWhole);
"""
FORGE = """
    const [url, body, done] = arguments;
    const asForm = fetch(url, { method: "POST", mode: "no-cors", body });
    const asJson = fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    Promise.allSettled([asForm, asJson]).then((tries) => done(tries.map((one) => one.status)));
"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    with chromium(folder) as browser:
        yield Page(browser, folder)


@pytest.fixture(scope="module")
def plant(tmp_path_factory, wear_bundle):
    """A real worker with 10,000 healthy machines and four worn ones, and a listener to its alerts."""
    folder = tmp_path_factory.mktemp("plant")
    with (
        Mosquitto(folder, DEEP_QUEUE) as broker,
        Listener(broker.port) as listener,
        Worker(folder, "--model", wear_bundle, "--mqtt", broker.url, "--silent-after", 1e6) as worker,
    ):
        healthy = newcomers(10_000)
        publish(broker.url, [MARKUP.encode(), *(encode(healthy[k : k + 500]) for k in range(0, 10_000, 500))])
        publish(broker.url, [encode(wearing(name, 105)) for name in AWKWARD])
        worker.wait_for_readings(10_000 + 105 * len(AWKWARD))
        wait_for(lambda: worker.get("/api/summary")["parts"]["replace"] == len(AWKWARD))
        worker.listener, worker.broker = listener, broker
        yield worker


def test_ten_thousand_machines_are_counted_ranked_paged_and_searched(page, plant):
    page.open(plant.url)
    page.wait(".tile strong", ["4", "0", "0", "10,000"])
    assert page.texts(ROWS) == sorted(AWKWARD) + [f"pump-{k:06}" for k in range(21)]
    page.click("[data-key=Next]")
    page.wait(ROWS, [f"pump-{k:06}" for k in range(21, 46)])
    assert page.run("return scrollY") == 0
    page.click(".tile.replace")
    page.wait(ROWS, sorted(AWKWARD))
    page.click(".tile.replace")
    page.search("PUMP-009999")
    page.wait(ROWS, ["pump-009999"])
    assert page.errors() == []


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_name_is_found_opened_and_shown_as_text(page, plant, name):
    page.open(plant.url, width=390)
    page.search(name)
    page.wait(ROWS, [name])
    page.click(".row-link")
    page.wait("h2", [name])
    assert page.texts(ROWS) == []
    assert len(page.texts("#outlook canvas")) == 3
    assert page.texts("#signals figcaption")[0] == "vibration"
    assert page.texts(".reasons .machine") == ["vibration"]
    assert f"Replace {name}: about" in page.texts(".note")[0]
    assert page.browser.execute_script("return document.documentElement.scrollWidth") <= 390
    page.click(".back")
    page.wait(ROWS, [name])
    assert page.errors() == []


def test_open_alerts_and_rejected_payloads_are_text(page, plant):
    page.open(plant.url, tab="alerts")
    page.wait(".entries .machine", sorted(AWKWARD))
    page.click("[data-key=Rejected]")
    page.wait(".entries pre", [MARKUP])
    assert page.browser.find_elements(By.CSS_SELECTOR, "main script, main img") == []
    assert page.errors() == []


def test_awkward_names_stay_text_in_topics_labels_and_the_download(page, plant):
    wait_for(lambda: len(set(plant.listener.topics)) == len(AWKWARD))
    assert {unquote(topic.split("/")[2]) for topic in plant.listener.topics} == set(AWKWARD)
    assert set(AWKWARD) < {sample.labels.get("machine") for sample in plant.samples()}
    page.open(plant.url)
    page.click(".download")
    wait_for((page.folder / "fleet.csv").exists, "the download")
    with (page.folder / "fleet.csv").open(encoding="utf-8-sig", newline="") as file:
        names = [row["machine"] for row in csv.DictReader(file)]
    assert (names[:4], len(names)) == (["<script>", "'=1+1", 'Pümpe "7"', "a/b#+"], 10_004)


def test_the_content_policy_forbids_writing_markup(page, plant):
    page.open(plant.url)
    page.wait("#state", ["Live"])
    page.browser.execute_script("setTimeout(() => { document.body.innerHTML = '<b>taken</b>' })")
    wait_for(lambda: any("TrustedHTML" in error for error in page.errors()))
    assert page.texts("h1") == ["Wearline"]


def test_with_a_token_the_page_follows_the_fleet_and_says_when_it_cannot(page, wear_bundle, tmp_path):
    (tmp_path / "token").write_text("the-token")
    with Site(wear_bundle, tmp_path / "state.db", token_file=tmp_path / "token") as site:
        page.open(site.url.replace("//", "//anyone:the-token@"))
        page.wait(".empty", lambda texts: texts and "No machine has reported" in texts[0])
        site.send(*wearing("..", 105))
        page.wait("#standing .pill", ["Replace"])
        assert page.texts("[data-key=record], [data-key^=acknowledge]") == []
        site.worker.health.warn("dropped", "the broker dropped messages")
        page.wait("#banner", ["The broker dropped messages"])
        page.click(".row-link")
        site.send(Event("..", "retired", meter=105.0))
        site.worker.health.report("source", "the broker is away")
        page.wait("#banner", lambda texts: texts and "the broker is away" in texts[0])
        page.wait(".part .empty", ["No machine named .. is in service."])
    page.wait("#state", ["No connection"])
    assert "This is the fleet as of" in page.texts("#banner")[0]


def test_the_keyboard_keeps_its_place_and_back_keeps_a_search(page, plant):
    page.open(plant.url, width=390)
    page.press("/")
    page.press("pump-00001")
    page.wait(ROWS, [f"pump-0000{k}" for k in range(10, 20)])
    page.run("document.querySelector('.row-link').focus()")
    page.press(Keys.ENTER)
    page.wait("h2", ["pump-000010"])
    publish(plant.broker.url, wearing("pump-000010", 1, start=1))
    page.wait(".figures strong", lambda texts: "2 hours" in texts)
    assert page.texts(":focus") == ["← Fleet"]
    page.press(Keys.ESCAPE)
    page.wait(":focus", ["pump-000010"])
    page.press(Keys.ESCAPE)
    page.wait(ROWS, lambda names: len(names) == 25)
    page.browser.back()
    page.wait(ROWS, lambda names: len(names) == 10)
    assert page.find("#search").get_property("value") == "pump-00001"


def test_a_hung_worker_is_not_called_live(page, plant):
    page.open(plant.url)
    page.wait("#state", ["Live"])
    plant.process.send_signal(signal.SIGSTOP)
    try:
        page.wait("#state", ["No answer"])
    finally:
        plant.process.send_signal(signal.SIGCONT)
    page.wait("#state", ["Live"])


def close_the_loop(page, url, machine, width, feed, **token):
    """From an open alert to the new life, as a planner would. `feed` sends readings to the broker."""
    feed(wearing(machine, 105, time=time.time() - 105 * 3600))
    page.open(url, width, tab="alerts", search=machine)
    page.wait(".entries .pill", ["Replace"])
    page.click(".row-link")
    page.wait("#signals figcaption", lambda names: names[:1] == ["vibration"])
    assert page.run(LINE_IS_DRAWN)
    page.run("document.querySelector('#signals .u-over').scrollIntoView({block: 'center'})")
    ActionChains(page.browser).move_to_element(page.find("#signals .u-over")).perform()
    page.wait(".readout.pointed", lambda texts: texts and re.match(r"[\d.]+ at age 5\d", texts[0]))

    page.click("[data-key^=acknowledge]")
    page.submit(by="Ana\u202e", note=MARKUP, **token)
    page.wait(".note .in-hand bdi", [r"Ana\u202e", MARKUP])

    page.click("[data-key=record]")
    page.submit(event="failed", mode="<b>seal</b>", note="=1+1")
    page.wait(".cause li", lambda texts: texts and "since this life began" in texts[-1])
    assert (page.texts(".alert"), page.texts("#standing .figures strong")) == ([], ["0 hours"])
    feed([replace(wearing(machine, 1, start=105, installed=105, step=0.01)[0], time=time.time() + 1)])
    page.wait("#standing .pill", ["Run"])
    page.wait(".timeline li:first-child bdi", ["<b>seal</b>", r"Ana\u202e", "=1+1"])
    assert page.texts(".note") == []
    assert 0 < float(page.texts("#standing .figures strong")[-1].removesuffix(" hours")) <= 0.01
    assert page.texts("#standing img, .timeline img, .timeline bdi b") == []
    assert page.run("return document.documentElement.scrollWidth") <= width
    assert page.errors() == []


def test_an_alert_is_acknowledged_and_the_repair_recorded_and_undone(
    page, tmp_path, wear_bundle, mosquitto, redis_server
):
    arguments = ("--model", wear_bundle, "--mqtt", mosquitto.url, "--store", redis_server.url)
    with Listener(mosquitto.port) as sink, Worker(tmp_path, *arguments) as worker:
        for machine, width in (("desktop", 1360), ("phone", 390)):
            close_the_loop(
                page, worker.url, machine, width, lambda items: publish(mosquitto.url, [encode(items)])
            )
        wait_for(lambda: sum(alert["resolution"] == "renewed" for alert in sink.messages) == 2)
        told = [alert for alert in sink.messages if alert["acknowledged"] and alert["status"] == "firing"]
        assert [alert["acknowledged"]["note"] for alert in told] == [MARKUP, MARKUP]

        page.click(".timeline button")
        page.submit()
        page.wait("#standing .pill", ["Replace"])
        page.open(worker.url, tab="record")
        page.wait(".totals strong", ["1", "1", "0", "0"])

        # The same host on another port is another site.
        with another_site(tmp_path) as other:
            page.browser.get(other)
            event = json.dumps({"machine": "phone", "event": "replaced", "meter": 105})
            assert page.browser.execute_async_script(FORGE, worker.url + "/api/events", event) == [
                "fulfilled",
                "rejected",
            ]
        assert worker.get("/api/machines/phone")["age"] == 105.01


def test_a_plot_zooms_and_a_back_dated_inspection_closes_the_alert(page, wear_bundle, tmp_path):
    start = time.time() - 110 * 3600
    with Site(wear_bundle, tmp_path / "state.db") as site, writable(site) as (url, _):
        site.send(*wearing("m", 105, time=start))
        page.open(url, machine="m")
        page.wait("#signals .readout", lambda texts: texts[:1] == ["latest 11.044"])
        page.click("[data-key=departure]")
        page.wait("#signals figcaption", lambda names: names[:1] == ["vibration, less normal"])
        assert float(page.texts("#signals .readout")[0].split()[-1]) == pytest.approx(10, abs=0.1)
        plot = page.find("#signals .u-over")
        ActionChains(page.browser).drag_and_drop_by_offset(plot, plot.size["width"] // 4, 0).perform()
        page.wait("[data-key=All]", ["All"])
        ActionChains(page.browser).move_to_element(page.find("#signals .u-over")).perform()
        page.wait(".readout.pointed", lambda texts: texts and re.search(r"at age 6[5-7],", texts[0]))

        page.click("[data-key=record]")
        when = datetime.fromtimestamp(start + 107 * 3600).astimezone().replace(second=0, microsecond=0)
        page.run(f"document.querySelector('dialog [name=time]').value = '{when:%Y-%m-%dT%H:%M}'")
        page.submit(event="inspected")
        page.wait("#standing .pill", ["Run"])
        (event,) = site.get("/api/history/m")["events"]
        assert datetime.fromisoformat(event["time"]) == when
        page.click("[data-key='Track record']")
        page.wait(".entries .pill", ["Needless alert"])
        assert page.errors() == []


def test_a_phone_shows_whole_names_due_dates_and_why_a_part_is_unknown(page, wear_bundle, tmp_path):
    names = [f"north-hall-line-3-boiler-feed-pump-{letter}" for letter in "AB"]
    with Site(wear_bundle, tmp_path / "state.db") as site:
        site.send(*wearing(names[0], 92, time=time.time() - 92 * 3600))
        site.receive({"machine": names[1], "meter": 1, "values": {"load": 1}})
        page.open(site.url, 390)
        page.wait(ROWS, names)
        assert re.fullmatch(r"\w+ \d+", page.texts("td.due")[0])
        assert page.run(ALL_IS_IN_VIEW)
        page.click("tr.unknown .row-link")
        page.wait(
            ".cause li", lambda texts: texts == ["No usable value has come for vibration, temperature."]
        )


def test_a_life_beyond_the_record_gets_a_risk_and_no_date(page, tmp_path):
    bundle = save_wear_bundle(tmp_path / "whole")
    manifest = msgspec.structs.replace(bundle.manifest, supported_age=40.0)
    replace(bundle, manifest=manifest).save(tmp_path / "short")
    with Site(tmp_path / "short", tmp_path / "state.db") as site:
        site.send(*wearing("young", 5, time=time.time() - 5 * 3600))
        page.open(site.url, 390)
        page.wait("tbody td", ["Run", "<0.1%", "not due"])
        assert page.texts("thead small") == ["in 4 hours"]
        page.click(".row-link")
        page.wait("#standing .figures strong", ["–", "<0.1%", "not due", "5 hours"])
        assert [site.machine("young")[name] for name in ("replace_date", "failure_date")] == [None, None]


def test_with_no_model_the_page_says_what_is_watched_and_leads_with_a_broken_limit(page, tmp_path):
    with Site(None, tmp_path / "state.db", signals={"heat": SignalSettings(alarm_above=80)}) as site:
        for hour in range(-5, 0):
            for machine, heat in (("cool", 60), ("hot", 90)):
                values = {"heat": heat, "speed": 1500}
                site.receive({"machine": machine, "time": time.time() + 3600 * hour, "values": values})
        page.open(site.url, 390)
        page.wait("tbody .pill", ["Past limit", "No forecast"])
        assert (page.texts(".tile"), page.texts("thead th")) == ([], ["Part", "State", "Last reading"])
        assert "No model is loaded" in page.texts(".first-steps")[0]
        assert page.run(ALL_IS_IN_VIEW)
        page.click(".row-link")
        page.wait("#signals figcaption", ["heat", "speed"])
        assert "above its limit of 80" in page.texts(".alert")[0]
        assert page.errors() == []


@contextmanager
def another_site(folder):
    (folder / "empty").mkdir()
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder / "empty")
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@pytest.mark.kafka
def test_actions_work_through_the_kafka_worker_that_does_not_own_the_machine(
    page, tmp_path, wear_bundle, kafka, redis_server
):
    settings = kafka.settings(2, replies="page.replies")
    kafka.create(settings.replies)
    env = {"WEARLINE_OPERATOR_TOKEN": "writes"}
    first, second = (
        kafka_worker(tmp_path, settings, wear_bundle, redis_server.url, env=env) for _ in range(2)
    )
    with first, second:
        wait_until_shared([first, second], 2)
        owner, other = (first, second) if key_hash("m") % 2 in owned_partitions(first) else (second, first)
        close_the_loop(page, other.url, "m", 1360, partial(kafka.send, settings.topic), token="writes")
        applied = [worker.metric("wearline_events_total", outcome="applied") for worker in (owner, other)]
        assert applied == [2, 0]
        wait_for(lambda: any(alert["acknowledged"] for alert in kafka.values(settings.alerts)))

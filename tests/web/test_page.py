import csv
from urllib.parse import unquote, urlencode

import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By

from tests.support.browser import chromium, emulate
from tests.support.models import wearing
from tests.support.servers import DEEP_QUEUE, Mosquitto, wait_for
from tests.support.site import AWKWARD, Site, newcomers
from tests.support.worker import Listener, Worker, publish
from wearline.core.events import Event
from wearline.formats.wearline import encode

pytestmark = pytest.mark.xdist_group("browser")

ROWS = "tbody .machine"
MARKUP = '<img src="x" onerror="alert(1)">'


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def open(self, url, width=1360, **view):
        self.browser.get("about:blank")
        self.browser.get_log("browser")
        emulate(self.browser, width, 860)
        self.browser.get(f"{url}/#{urlencode(view)}")

    def texts(self, selector):
        """Of the elements that can be seen."""
        seen = "[...document.querySelectorAll(arguments[0])].filter(node => node.checkVisibility())"
        script = f"return {seen}.map(node => node.textContent)"
        return self.browser.execute_script(script, selector)

    def wait(self, selector, expected):
        check = expected if callable(expected) else lambda texts: texts == expected
        wait_for(
            lambda: check(self.texts(selector)), lambda: f"{selector} to change from {self.texts(selector)}"
        )

    def click(self, selector):
        def clicked():
            try:
                return [found.click() for found in self.browser.find_elements(By.CSS_SELECTOR, selector)[:1]]
            except StaleElementReferenceException:  # redrawn in between
                return False

        wait_for(clicked, selector)

    def search(self, text):
        box = self.browser.find_element(By.ID, "search")
        box.clear()
        box.send_keys(text)
        # The start of the text may find the same rows, and the search for the whole would then undo a click.
        searched = "return new URLSearchParams(location.hash.slice(1)).get('search')"
        wait_for(lambda: self.browser.execute_script(searched) == text)

    def errors(self):
        return [entry["message"] for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]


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
        worker.listener = listener
        yield worker


def test_ten_thousand_machines_are_counted_ranked_paged_and_searched(page, plant):
    page.open(plant.url)
    page.wait(".tile strong", ["4", "0", "0", "10,000"])
    assert page.texts(ROWS) == sorted(AWKWARD) + [f"pump-{k:06}" for k in range(21)]
    page.click("[data-key=Next]")
    page.wait(ROWS, [f"pump-{k:06}" for k in range(21, 46)])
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
    assert len(page.texts("figure svg .line")) == 3
    assert page.texts(".reasons .machine") == ["vibration"]
    assert f"Replace {name}: about" in page.texts(".note")[0]
    assert page.browser.execute_script("return document.documentElement.scrollWidth") <= 390
    page.click(".back")
    page.wait(ROWS, [name])
    assert page.errors() == []


def test_open_alerts_and_rejected_payloads_are_text(page, plant):
    page.open(plant.url, tab="alerts")
    page.wait(".entries .machine", 2 * sorted(AWKWARD))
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
        page.wait(".part .pill", ["Replace"])
        page.click(".row-link")
        site.send(Event("..", "retired", meter=105.0))
        site.worker.health.report("source", "the broker is away")
        page.wait("#banner", lambda texts: texts and "the broker is away" in texts[0])
        page.wait(".part .empty", ["No machine named .. is in service."])
    page.wait("#state", ["No connection"])
    assert "This is the fleet as of" in page.texts("#banner")[0]

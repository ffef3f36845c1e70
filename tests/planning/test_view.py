"""The plan over HTTP, and its view in a browser."""

import csv
import io
import threading
import time
from datetime import UTC, datetime, timedelta
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

import wearline
from tests.support.browser import Page, chromium, emulate
from tests.support.planning import aged
from tests.support.servers import wait_for
from tests.support.site import AWKWARD, Site
from wearline.core.events import Reading
from wearline.web import plan as routes

STOPS = [str(datetime.now(UTC).date() + timedelta(days)) for days in (30, 120)]
QUERY = f"months=4&stop={STOPS[0]}&stop={STOPS[1]}&stop_cost=0.5"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Four awkward names are due at the first stop, 250 parts at the second, and one before either."""
    folder = tmp_path_factory.mktemp("view")
    wearline.assume(shape=2.5, scale=1000).save(folder / "model")
    names = [*AWKWARD, *(f"m{number}" for number in range(250)), "busy"]
    with Site(folder / "model", folder / "s.db") as site:
        site.send(*aged([400] * 4 + [100] * 250 + [480], [0.1] * 254 + [1], names, now=time.time()))
        yield site


def test_the_answer_is_cut_short_and_the_download_is_whole(site):
    found = site.get(f"/api/plan?{QUERY}")
    assert [(len(stop["parts"]), stop["parts_total"]) for stop in found["stops"]] == [(4, 4), (200, 250)]
    with urlopen(f"{site.url}/api/plan.csv?table=jobs&{QUERY}") as response:
        rows = list(csv.DictReader(io.StringIO(response.read().decode("utf-8-sig"))))
    assert len(rows) == 255 and (rows[0]["when"], rows[0]["machine"]) == ("cannot wait", "busy")
    assert {row["machine"] for row in rows[1:5]} == {"<script>", "a/b#+", "'=1+1", 'Pümpe "7"'}


@pytest.mark.parametrize(
    "query", ["?months=1.5", "?months=x", "?service_level=95", "?stop=March", "?stop_cost=1", ".csv?table=x"]
)
def test_a_mistaken_request_is_refused(site, query):
    with pytest.raises(HTTPError) as refusal:
        urlopen(f"{site.url}/api/plan{query}")
    with refusal.value:
        assert refusal.value.code == 400


def test_readings_and_other_requests_go_on_while_a_plan_is_made(site, monkeypatch):
    begun, go_on, make_plan = threading.Event(), threading.Event(), routes.make_plan

    def held(*arguments):
        begun.set()
        go_on.wait(60)
        return make_plan(*arguments)

    monkeypatch.setattr(routes, "make_plan", held)
    asking = threading.Thread(target=site.get, args=["/api/plan?months=1"])
    asking.start()
    try:
        assert begun.wait(60)
        site.send(Reading("m0", time.time() + 1, 100_000.0003, {}))
        assert site.machine("m0")["machine"] == "m0" and asking.is_alive()
    finally:
        go_on.set()
        asking.join()


def test_a_planner_gets_from_the_fleet_to_the_jobs_and_their_download(site, tmp_path):
    with chromium(tmp_path) as browser:
        page = Page(browser, tmp_path)
        page.open(site.url)
        page.click("a[href=plan]")
        page.wait(".answer", lambda texts: texts and "will need about" in texts[0])
        page.find("[name=stop]").send_keys(", ".join(STOPS))
        page.click("#request button")
        page.wait(".answer", lambda texts: len(texts) == 2 and "1 part cannot wait" in texts[1])
        assert set(AWKWARD) <= set(page.texts("td .machine"))
        page.click("a[href*='table=jobs']")
        wait_for((tmp_path / "jobs.csv").exists)

        emulate(browser, 390, 800)
        browser.refresh()  # the request is in the address
        page.wait(".answer", lambda texts: len(texts) == 2)
        assert page.run("return document.documentElement.scrollWidth") <= 390
        assert page.errors() == []

        page.find("[name=stop]").send_keys(", March")
        page.click("#request button")
        page.wait("#banner", lambda texts: texts and "takes a date such as" in texts[0])

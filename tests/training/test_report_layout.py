"""Both reports on a phone and on A4: nothing is cut, and every axis says what it measures."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure

import wearline
from tests.support.browser import chromium, emulate
from tests.support.lifetimes import parts
from wearline.core.forecast.policy import Policy
from wearline.files.history import History
from wearline_simulators.batches import join
from wearline_simulators.pumps import Pumps
from wearline_training.reports.backtest.page import page
from wearline_training.reports.backtest.rule import Rule
from wearline_training.reports.backtest.run import backtest
from wearline_training.reports.page import Page, Table, render
from wearline_training.sensor.study import Options
from wearline_training.sensor.train import train

A4 = 718  # CSS pixels between margins of 10 mm
LONG = "Hydraulikaggregatehersteller_Nord_GmbH_"
WITHOUT_UNIT = (
    "Share",
    "Cumulative hazard",
    "Hazard ratio",
    "Risk score",
    "Lives",
    "Failures",
    "Step",
    "Loss",
)
UNITS = ("day", "hour", "%", "own unit", "currency")
CUT = """
const page = document.documentElement.clientWidth, cut = [];
for (const node of document.querySelectorAll("body *")) {
  const box = node.getBoundingClientRect();
  const spills = getComputedStyle(node).display !== "inline" && node.scrollWidth > node.clientWidth + 1;
  const outside = box.right > page + 1 || box.left < -1;
  if (box.width && (outside || spills)) cut.push(node.tagName + ": " + node.textContent.slice(0, 60));
}
return cut;
"""


def analysis_page():
    random = np.random.default_rng(1)
    frame = parts(240).assign(maker=np.resize([f"{LONG}{n}" for n in range(3)], 240))
    frame = frame.assign(**{f"{LONG}mm{n}": random.normal(size=240) for n in range(5)})
    frame["how"] = np.where(frame.failed, random.choice([f"{LONG}Riss", "wear"], 240), None)
    more = {"by": "maker", "mode": "how", "at": "usage=12", "family": ["weibull", "cox"], "horizon": 50}
    return wearline.analyze(frame, duration="days", event="failed", **more).html


def backtest_page():
    history = History(join(Pumps(8, seed=1, step=32).steps(200)), {})
    trained, rule = train(history, Options(conditions=("load",))), Rule.of("vibration > 4.5", history.batch)
    return render(page(backtest(history, trained, Policy(4_000, 65_000), rule=rule)))


def overlap(axis):
    low, high = sorted(axis.get_view_interval())
    ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=False)
    boxes = [text.get_window_extent() for at, text in ticks if low <= at <= high and text.get_text()]
    return any(one.overlaps(other) for one, other in pairwise(boxes))


def faults_in(figure):
    """Just after it was drawn."""
    (left, bottom), (right, top) = figure.get_tightbbox().get_points()
    width, height = figure.get_size_inches()
    if min(left, bottom, width - right, height - top) < -0.02:
        yield f"the plot of {figure.axes[0].get_xlabel()!r} spills over its edge at {width} inches"
    for axes in (axes for axes in figure.axes if axes.get_visible() and axes.axison):
        if axes.get_position().width * width < 1.5:
            yield f"{axes.get_xlabel()!r} is squeezed"
        for axis, shared in ((axes.xaxis, figure.get_supxlabel()), (axes.yaxis, figure.get_supylabel())):
            name = axis.get_label_text() or shared
            if overlap(axis):
                yield f"the ticks of {name!r} run into each other"
            named_ticks = any(tick.get_text()[:1].isalpha() for tick in axis.get_ticklabels())
            if not (named_ticks or name.startswith(WITHOUT_UNIT) or any(unit in name for unit in UNITS)):
                yield f"the {axis.axis_name} axis {name!r} of {axes.get_title('left')!r} has no unit"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


def cut_in(browser, path, width, media):
    emulate(browser, width, 900)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
    browser.get(path.as_uri())
    return browser.execute_script(CUT)


@pytest.mark.parametrize("make", [analysis_page, backtest_page])
def test_nothing_is_cut_on_a_phone_or_on_a4_and_every_axis_has_its_unit(make, browser, tmp_path, monkeypatch):
    faults, save = [], Figure.savefig

    def checked(figure, *arguments, **options):
        save(figure, *arguments, **options)
        faults.extend(faults_in(figure))

    monkeypatch.setattr(Figure, "savefig", checked)
    (path := tmp_path / "report.html").write_text(make(), "utf-8")
    assert faults == []
    assert cut_in(browser, path, 390, "screen") == []
    scales = browser.execute_script("return [...document.images].map((i) => i.width / i.naturalWidth)")
    assert len(scales) >= 3 and min(scales) > 0.85  # so the plots' text can be read
    assert cut_in(browser, path, A4, "print") == []


def test_a_table_that_cannot_fit_is_noticed(browser, tmp_path):
    fitting = Page("", "", "", [], [Table(["Rate"] * 8, [[123_456] * 8])], [])
    for report, cut in (
        (fitting, False),
        (replace(fitting, lead=[Table(["Rate"] * 30, [[123_456] * 30])]), True),
    ):
        (path := tmp_path / f"{cut}.html").write_text(render(report), "utf-8")
        assert bool(cut_in(browser, path, A4, "print")) == cut

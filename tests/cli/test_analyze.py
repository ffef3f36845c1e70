import base64
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from lifelines.statistics import logrank_test
from pytest import approx
from scipy import stats

from tests.support.lifetimes import AN_HOUR, NEWER, analysis, bathtub, flags, inspected, parts, refusal, run
from wearline_training.reports.page import Page, render
from wearline_training.reports.plots import label

FRAME = parts(300)
HOSTILE = ["<script>alert(1)</script>", "_$\\frac{$ 泵", "[red]\x1b[31m&amp;"]


class Report(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))
        images = [
            base64.b64decode(link.partition(",")[2]) for link in self.links if link.startswith("data:image")
        ]
        self.plots = ["|".join(ElementTree.fromstring(image).itertext()) for image in images]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_one_file_that_leads_with_the_advice_and_keeps_text_as_text(tmp_path):
    frame, page = FRAME.assign(maker=np.resize(HOSTILE, 300)), tmp_path / "report.html"
    more = ["--by", "maker", "--at", "usage=12", "--family", "cox", "--family", "linear-mtlr", "--out", page]
    output, report = run("analyze", *flags(frame, tmp_path), *more), Report(page)
    headline = output.splitlines()[0]
    assert re.fullmatch(r"Replace at \d+ days\. That costs \d+% less than running to failure\.", headline)
    assert report.text.index(headline) < report.text.index("Weibull fit")
    assert "script" not in report.tags and "\x1b" not in output
    assert all(link.startswith(("data:", "#")) for link in report.links)
    assert HOSTILE[0] in report.text and HOSTILE[0] in output
    plots = "".join(report.plots)
    titles = [
        "Kaplan-Meier",
        "Nelson-Aalen",
        "At risk",
        "Share failed",
        "Density",
        "Cost rate",
        "Hazard ratio",
    ]
    for text in [*titles, "Risk scores", "validation", *HOSTILE[:2]]:
        assert text in plots
    assert "mathdefault" not in plots


@pytest.mark.parametrize(
    ("frame", "more", "said"),
    [
        (inspected(FRAME), ["--by", "generation"], "There is no log-rank test"),
        (FRAME.assign(failed=0)[:20], ["--shape", 2, "--by", "generation"], "the scale is a lower bound"),
        (parts(5, watched=1e6).assign(entry=lambda frame: frame.days * 0.4), [], "This rests on 5 failures"),
    ],
)
def test_thin_data_still_gives_a_report_that_says_what_is_missing(tmp_path, frame, more, said):
    run("analyze", *flags(frame, tmp_path), *more, "--out", tmp_path / "report.html")
    assert said in Report(tmp_path / "report.html").text


def test_the_best_age_follows_the_group_and_the_given_attributes(tmp_path):
    given = ["--at", "generation=old,usage=6", "--at", "Usage = 12, generation = OLD"]
    found = analysis(*flags(parts(4000), tmp_path), "--by", "generation", *given, "--lead-time", 30)
    new, old, light, heavy = (case["replacement"]["age"] for case in found["groups"] + found["at"])
    assert np.log([new / old, heavy / light]) == approx([NEWER, 6 * AN_HOUR], rel=0.12)
    best = found["replacement"]
    assert best["order_at"] == approx(best["age"] - 30)
    assert best["age_interval"][0] < best["age"] < best["age_interval"][1] < 1.06 * best["age"]
    assert best["saving"] == approx(1 - best["cost_rate"] * found["weibull"]["mean"] / 5, abs=1e-3)


@pytest.mark.parametrize(("shape", "costs"), [(0.7, (1, 5)), (3, (5, 5))])
def test_running_to_failure_is_advised_where_no_age_pays(tmp_path, shape, costs):
    arguments = [*flags(parts(shape=shape), tmp_path), "--planned-cost", costs[0], "--failure-cost", costs[1]]
    found = analysis(*arguments)
    assert found["replacement"]["age"] is None
    assert found["replacement"]["cost_rate"] == approx(5 / found["weibull"]["mean"], rel=2e-3)
    assert run("analyze", *arguments).startswith("Run to failure")


def test_a_horizon_gives_the_failures_to_expect(tmp_path):
    table = flags(pd.DataFrame({"days": [100] * 100, "failed": [1] * 50 + [0] * 50}), tmp_path)
    output = " ".join(run("analyze", *table, "--shape", 1, "--horizon", 200).split())
    assert (
        "If all 50 parts without a failure ran on for 200 days, about 32 would fail." in output
    )  # 50 (1 − 1/e)
    record = json.loads(run("analyze", *table, "--shape", 1, "--horizon", 200, "--json"))
    assert record["failures_within_horizon"] == approx(31.606, rel=1e-3)


def test_a_bathtub_is_not_mistaken_for_random_failures(tmp_path):
    ages = np.linspace(0, 1500, 3001)
    survival = np.exp(-((ages / 3000) ** 0.5) - (ages / 1000) ** 5)
    best = ages[np.argmin((5 - 4 * survival) / survival.cumsum())]
    found = analysis(*flags(bathtub(), tmp_path))
    assert found["weibull"]["shape"] < 1.2
    assert (found["recommendation"]["model"], found["recommendation"]["age"]) == (
        "weibull-mixture",
        approx(best, rel=0.06),
    )


def test_rounding_is_not_mistaken_for_a_second_mode(tmp_path):
    assert analysis(*flags(FRAME.assign(days=np.ceil(FRAME.days / 700)), tmp_path))["mixture"] is None


@pytest.mark.filterwarnings("ignore:Starting with pandas")  # raised inside lifelines
def test_weighted_tests_equal_the_libraries_on_repeated_rows(tmp_path):
    frame = FRAME.assign(weight=1 + FRAME.index % 3, days=np.ceil(FRAME.days / 20))
    rows = frame.loc[frame.index.repeat(frame.weight)]
    found = analysis(*flags(frame, tmp_path), "--by", "generation")
    new, old = (rows[rows.generation == name] for name in ("new", "old"))
    assert found["logrank"][0]["statistic"] == approx(
        logrank_test(new.days, old.days, new.failed, old.failed).test_statistic
    )
    ranked = stats.mannwhitneyu(rows.usage[rows.failed > 0], rows.usage[rows.failed == 0])
    assert (found["mann_whitney"][0]["statistic"], found["mann_whitney"][0]["p"]) == approx(tuple(ranked))
    assert found["chi_squared"][0]["p"] == approx(
        stats.chi2_contingency(pd.crosstab(rows.generation, rows.failed)).pvalue
    )
    assert found["correlations"]["spearman"][0][1] == approx(stats.spearmanr(rows.days, rows.usage).statistic)
    assert found["distributions"]["usage"]["sd"] == approx(rows.usage.std())
    curve = found["kaplan_meier"]
    assert curve["at_risk"] == [(rows.days >= age).sum() for age in curve["age"]]


def test_inspections_give_the_curve_that_exact_ages_would(tmp_path):
    lives = parts(2000, inspections=True)
    exact, found = (analysis(*flags(frame, tmp_path))["kaplan_meier"] for frame in (lives, inspected(lives)))
    assert found["survival"][:6] == approx(
        np.interp(found["age"][:6], exact["age"], exact["survival"]), abs=0.02
    )


def test_a_group_without_failures_gets_a_bound_and_a_number_splits_into_thirds(tmp_path):
    frame = FRAME.assign(
        failed=FRAME.failed * (FRAME.index % 5 > 0), line=np.where(FRAME.index % 5, "a", None)
    )
    _, spared, *thirds = analysis(*flags(frame, tmp_path), "--by", "line", "--by", "usage")["groups"]
    assert (spared["name"], spared["failures"], spared["weibull"]["lower_bound"]) == ("(empty)", 0, True)
    assert [group["lives"] for group in thirds] == approx([100] * 3, abs=2)


def test_a_saving_by_group_is_promised_only_where_the_groups_differ(tmp_path):
    def said(frame, *more):
        return " ".join(run("analyze", *flags(frame, tmp_path), *more).split())

    assert "each generation would save a further" in said(FRAME, "--by", "generation")
    few = FRAME[:40].assign(shift=np.resize(list("abcdef"), 40))
    assert "may differ by chance" in said(few, "--by", "shift")
    assert "save a further" not in said(few.assign(failed=0), "--shape", 2, "--by", "generation")


def test_components_are_studied_one_at_a_time_or_side_by_side(tmp_path):
    seals = analysis(*flags(FRAME, tmp_path))["replacement"]["age"]
    both = pd.concat([FRAME.assign(component="seal"), FRAME.assign(component="belt", days=FRAME.days * 3)])
    table = flags(both, tmp_path)
    assert "mixes the lives of seal, belt" in refusal("analyze", *table)
    found = analysis(*table, "--component", "Seal", "--test", table[1], "--family", "weibull")
    assert (found["replacement"]["age"], "300 lives" in found["comparison"]["method"]) == (seals, True)
    ages = [group["replacement"]["age"] for group in analysis(*table, "--by", "component")["groups"]]
    assert ages == approx([3 * seals, seals], rel=1e-3)


def test_risk_groups_run_from_long_lives_to_short(tmp_path):
    groups = analysis(*flags(FRAME, tmp_path), "--scores", tmp_path / "scores.csv")["risk"]["groups"]
    assert (
        groups["low"]["remaining_mean"]
        > groups["medium"]["remaining_mean"]
        > groups["high"]["remaining_mean"]
    )
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores.risk_group.value_counts().to_dict() == {
        name: group["lives"] for name, group in groups.items()
    }
    high = FRAME.loc[scores.row[scores.risk_group == "high"] - 2]
    assert (high.generation == "old").mean() > 0.9


def test_a_test_table_is_scored_by_models_that_never_saw_it(tmp_path):
    same, turned = (
        parts(seed=1),
        parts(seed=1).replace({"old": "new", "new": "old"}).assign(usage=lambda f: 18 - f.usage),
    )
    scores = []
    for frame in (same, turned):
        more = ["--test", flags(frame, tmp_path, "test.csv")[1], "--family", "cox"]
        scores.append(analysis(*flags(FRAME, tmp_path), *more)["models"]["cox"])
    assert scores[0]["c_index"] == approx(1 - scores[1]["c_index"], abs=0.01)
    assert scores[0]["c_index"] > 0.65
    assert set(scores[0]) == {"c_index", "ibs", "count_rmse", "count_mean_error", "count_median_error"}


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--by", "colour"], "no attribute 'colour'"),
        (["--by", "serial"], "makes 300 groups"),
        (["--at", "generation=third"], "must be one of new, old"),
        (["--at", "usage=much"], "must be a number"),
        (["--at", "usage=9000"], "say nothing of 9000"),
        (["--at", "usage"], "NAME=VALUE"),
        (["--max-hazard", 1], "goes by cost alone"),
        (["--out", "lives.csv"], "name another file"),
        (["--out", "lives.csv/report.html"], "cannot write lives.csv/report.html"),
        (["--out", "x", "--left-out", "x"], "name another file"),
        (["--scores", "scores.xlsx"], "another ending"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_the_files_alone(tmp_path, monkeypatch, more, message):
    monkeypatch.chdir(tmp_path)
    table = flags(FRAME.assign(serial=[f"S{n}" for n in range(300)]), tmp_path)
    before = table[1].read_bytes()
    assert message in refusal("analyze", *table, *more)
    assert table[1].read_bytes() == before


def test_a_flag_in_a_report_is_set_as_code_and_other_markup_stays_text():
    page = render(Page("", "", "", [], ["Drop <b> (`ignore=`)"], []))
    assert "Drop &lt;b&gt; (<code>--ignore</code>)" in page


def test_long_names_stay_apart_in_a_legend():
    assert [label(f"Cooling water pump {n}", 12) for n in (1, 12)] == ["Cooling…mp 1", "Cooling…p 12"]

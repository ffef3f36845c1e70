"""Tables of lives as textbooks and other programs lay them out."""

from math import inf

import numpy as np
import pytest
from scipy.stats import CensoredData, weibull_min

import wearline
from wearline.core.errors import WearlineError
from wearline.files.lifetimes import read_lifetimes
from wearline.files.settings import FileSettings

INTERVAL = {"duration": "start", "upper": "end"}


def read(path, **columns):
    return read_lifetimes(path, FileSettings(), **columns)


def spans(lives):
    """For each life, the last age known good and the first known failed."""
    assert (lives.failed == (lives.upper < inf)).all()
    return list(zip(lives.duration.tolist(), lives.upper.tolist(), strict=True))


@pytest.mark.parametrize(
    ("text", "event"),
    [
        ("start,end,event\n0,10,0\n10,20,0\n25,25,1\n30,inf,0\n", "event"),
        ("start,end,event\n10,10,Left\n10,20,Interval\n25,25,Exact\n30,30,Right\n", "event"),
        ("start,end\nNULL,10\n10,20\n25,25\n30,NULL\n", None),
        ("start,end\n*,10\n10,20\n25,25\n30,*\n", None),
        ("start,end,event\n,10,1\n10,20,1\n25,,1\n30,,0\n", "event"),
    ],
    ids=["lifelines", "kinds of censoring", "open ends", "stars", "empty cells"],
)
def test_intervals_mean_the_same_in_each_layout(write, text, event):
    assert spans(read(write(text), **INTERVAL, event=event)) == [(0, 10), (10, 20), (25, 25), (30, inf)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (
            "5,9,1\n5,9,0\n",
            "row 3: 'event' says that the part did not fail, but 'end' that it had failed by 9",
        ),
        ("5,9,1\n5,soon,1\n", "row 3: 'end' is 'soon', which is not a number"),
        ("5,9,1\n,,0\n", "row 3: 'start' is empty"),
    ],
)
def test_an_interval_that_contradicts_its_event_is_refused(write, rows, cause):
    with pytest.raises(WearlineError, match=cause):
        read(write("start,end,event\n" + rows), **INTERVAL, event="event")


def test_an_interval_begins_no_earlier_than_the_watching(write):
    lives = read(write("start,end,entry\n0,90,30\n40,90,30\n"), **INTERVAL, entry="entry")
    assert spans(lives) == [(30, 90), (40, 90)]


def test_a_column_called_c_needs_the_value_that_marks_a_failure(write, caplog):
    path = write("x,c,n\n450.0,0.0,1.0\n460.0,1.0,5.0\n")
    with pytest.raises(WearlineError, match=r'may mean a failure or a survivor.*event="c=0"'):
        read(path, duration="x", event="c", weight="n")
    assert read(path, duration="x", event="c=0", weight="n").failed.tolist() == [True, False]
    assert "6 lives, 1 failure" in caplog.text
    with pytest.raises(WearlineError, match="'c' is '7' in no row"):
        read(path, duration="x", event="c=7")


def test_a_status_of_1_and_2_is_read_as_in_r_and_says_so(write, caplog):
    path = write("time,status\n306,2\n1010,1\n")
    assert read(path, duration="time", event="status").failed.tolist() == [True, False]
    assert "a status of 2 is taken as a failure" in caplog.text
    assert read(path, duration="time", event="status=1").failed.tolist() == [False, True]


@pytest.mark.parametrize("text", ["120\n80.5\n200\n", "Hours\n120\n80.5\n200\n", "Ages\nh\n120\n80.5\n200\n"])
def test_a_plain_list_of_ages_is_all_failures_and_says_so(write, caplog, text):
    lives = read(write(text))
    assert (lives.duration.tolist(), lives.failed.all()) == ([120, 80.5, 200], True)
    assert "every life is taken as a failure" in caplog.text


@pytest.mark.parametrize("cells", [(1, 0), ("F", "S"), ("seal", "still running"), (2, 1)])
def test_survivors_are_not_taken_for_failures_because_the_event_was_left_out(write, cells):
    with pytest.raises(WearlineError, match="'what' may say which lives ended in a failure"):
        read(write("hours,what\n5,{}\n6,{}\n".format(*cells)), duration="hours")


def test_still_running_is_a_survivor(write):
    lives = read(write("hours,event\n5,Failed\n6,still running\n"), duration="hours", event="event")
    assert lives.failed.tolist() == [True, False]


def test_a_mode_tells_failures_from_survivors_unless_an_event_column_does(write):
    lives = read(write("km,how\n1,Surge\n2,Suspended\n3,surge.\n4,\n5,Wear\n"), duration="km", mode="how")
    assert lives.mode.tolist() == ["Surge", None, "Surge", None, "Wear"]
    assert (lives.failed.tolist(), list(lives.attributes)) == ([True, False, True, False, True], [])
    lives = read(
        write("km,failed,how\n1,1,Wear\n2,1,\n3,0,Wear\n"), duration="km", event="failed", mode="how"
    )
    assert (lives.failed.tolist(), lives.mode.tolist()) == ([True, True, False], ["Wear", None, None])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("n/a,Wear\n5,Surge\n", "row 2: 'km' is 'n/a'"), ("4,Wear\n5,S\n", "'S' may stand for a survivor")],
)
def test_a_doubtful_row_with_a_mode_is_refused(write, rows, cause):
    with pytest.raises(WearlineError, match=cause):
        read(write("km,how\n" + rows), duration="km", mode="how")


@pytest.mark.parametrize("text", ["Stunden\n120\n80,5\n", "120 h\n80.5 h\n", "age\n120:00:00\n80:30:00\n"])
def test_a_list_of_ages_may_be_spelt_as_any_other_column(write, text):
    assert read(write(text)).duration.tolist() == [120, 80.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("100\n200\n300 S\n", "row 3: 'age' is '300 S'"),
        ("hours\nabout 100\n200\n", "row 2: 'hours' is 'about 100'"),
        ("100 h\n2 days\n", "row 1: 'age' is '100 h'"),
        ("100,1\n200,0\n", "there is no header"),
    ],
)
def test_no_age_of_a_list_is_taken_for_its_header_or_a_note(write, text, cause):
    with pytest.raises(WearlineError, match=cause):
        read(write(text))


def test_a_last_life_of_the_supplier_total_is_kept(write):
    lives = read(
        write("supplier,hours,event\nShell,100,1\nBP,200,0\nTotal,250,1\n"), duration="hours", event="event"
    )
    assert lives.duration.tolist() == [100, 200, 250]


def test_intervals_marked_0_are_fitted_as_scipy_fits_them(write):
    ages = 1000 * np.random.default_rng(0).weibull(2.5, 40)
    start = np.minimum(ages // 250 * 250, 1250)
    end, exact = np.where(start < 1250, start + 250, inf), np.arange(40) % 4 == 0
    start[exact] = end[exact] = ages[exact]
    rows = [f"{a},{b},{int(event)}\n" for a, b, event in zip(start, end, exact, strict=True)]
    report = wearline.analyze(write("start,end,event\n" + "".join(rows)), **INTERVAL, event="event")
    shape, _, scale = weibull_min.fit(CensoredData(interval=np.c_[start, end]), 2, floc=0, scale=1000)
    found = report.to_dict()["weibull"]
    assert (found["scale"], found["shape"]) == pytest.approx((scale, shape), rel=1e-3)

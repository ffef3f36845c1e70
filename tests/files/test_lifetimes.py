from math import inf

import pytest

from wearline.core.errors import WearlineError
from wearline.files.lifetimes import read_lifetimes
from wearline.files.settings import FileSettings


def read(path, event="failed", **columns):
    return read_lifetimes(path, FileSettings(), duration="hours", event=event, **columns)


@pytest.mark.parametrize(
    "text",
    [
        "hours,failed,site\n1200.5,1,NA\n80,0,007\n",
        "Lives of pumps\n\nHours;Failed;site\n1.200,5;WAHR;NA\n;;\n80;FALSCH;007\n\nSource: the planners\n",
        'hours,failed,site\r\n"1,200.50",Yes,NA\r\n80.00,no ,007\r\n',
        "hours\tfailed\tsite\n1200.5\tF\tNA\n80\tS\t007\nTotal\t\t\n",
        "hours,failed,site\n1200.5,T,NA\n80,F,007\n",
    ],
)
def test_a_lifetimes_table_gives_the_clean_result(write, text):
    lives = read(write(text))
    assert (lives.duration.tolist(), lives.failed.tolist()) == ([1200.5, 80], [True, False])
    assert (lives.entry.tolist(), lives.weight.tolist(), lives.upper) == ([0, 0], [1, 1], None)
    assert lives.attributes.to_dict("list") == {"site": ["NA", "007"]}


@pytest.mark.parametrize(
    "name", ["censored", "still_running", "Alive", "Suspended? (Y/N)", "Censored (1=yes)"]
)
def test_a_column_named_for_survivors_says_yes_for_no_failure(write, name):
    assert read(write(f"hours,{name}\n5,1\n6,0\n"), event=name).failed.tolist() == [False, True]


def test_a_column_that_may_count_failures_or_survivors_needs_words(write):
    assert read(write("hours,Censor\n5,F\n6,C\n"), event="censor").failed.tolist() == [True, False]
    with pytest.raises(WearlineError, match="1 may mean a failure or a survivor"):
        read(write("hours,Censor\n5,1\n6,0\n"), event="censor")


def test_entry_weight_and_interval_are_read(write):
    path = write("hours,failed,from,n,to\n5,1,,2,8\n6,0,1,3,\n7,1,0,1,\n9,1,0,0,\n")
    lives = read(path, entry="from", weight="n", upper="to")
    assert (lives.entry.tolist(), lives.weight.tolist()) == ([0, 1, 0], [2, 3, 1])
    assert lives.upper.tolist() == [8, inf, 7]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("-5,1,0", "cannot be negative"),
        ("0,1,0", "'hours' is 0"),
        (",1,0", "'hours' is empty"),
        ("5 h,1,0", "'5 h', which is not a number"),
        ("5,2,0", "'failed' is '2'"),
        ("5,-1,0", "'failed' is '-1'"),
        ("5,,0", "'failed' is empty"),
        ("5,1,6", "'entry' is 6, after 'hours'"),
        ("5,5,1,0", "more cells than the header"),
    ],
)
def test_an_impossible_life_is_refused_by_its_row(write, row, cause):
    with pytest.raises(WearlineError, match=f"row 3: .*{cause}"):
        read(write(f"hours,failed,entry\n9,1,0\n{row}\n"), entry="entry")


def test_a_misspelt_column_to_ignore_is_reported(write, caplog):
    path = write("hours,failed,cost\n5,1,9\n")
    read_lifetimes(path, FileSettings(ignore=("Cost", "cots")), duration="hours", event="failed")
    assert "no column 'cots' to ignore" in caplog.text


def test_money_is_a_number_and_a_percentage_is_ambiguous(write):
    assert read(write("hours;failed;price\n5;1;$12\n6;1;3,5 €\n")).attributes["price"].tolist() == [12, 3.5]
    with pytest.raises(WearlineError, match="'duty' is 55%, which"):
        read(write("hours,failed,duty\n5,1,55%\n6,1,60%\n"))

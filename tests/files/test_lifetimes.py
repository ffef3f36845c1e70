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
        "hours,failed,site\n1200.5,Y,NA\n80,F,007\n",
        "hours,failed,site\n1200.5,S,NA\n80,N,007\n",
        "hours,failed,site\n1200.5,x,NA\n80,,007\n",
        "hours,failed,site\n1200:30:00,1,NA\n80:00:00,0,007\n",
        "hours,failed,site\nh,1/0,\n1200.5,1,NA\n80,0,007\n\nConfidential\nPrinted:,2026-01-05\n",
        "hours,failed,site\n1200.5,1,NA\n80,0,007\n1280.5,1,\n",
        "site,hours,failed\nNA,1200.5,1\n007,80,0\nAverage,640.25,0.5\nMax,1200.5,1\nMin,80,0\n",
        "hours,failed,site\n1200.5,1,NA\n1200.5,1,Subtotal\n80,0,007\n80,0,Subtotal\n1280.5,1,Total\n",
        "site,hours,failed,by\nNA,1200.5,1,\nNA Total,1200.5,,\n007,80,0,\nTotal (2 rows),1280.5,1,\n",
    ],
)
def test_a_lifetimes_table_gives_the_clean_result(write, text):
    lives = read(write(text))
    assert (lives.duration.tolist(), lives.failed.tolist()) == ([1200.5, 80], [True, False])
    assert (lives.entry.tolist(), lives.weight.tolist(), lives.upper) == ([0, 0], [1, 1], None)
    assert lives.attributes.to_dict("list") == {"site": ["NA", "007"]}


@pytest.mark.parametrize(
    "name",
    [
        *(
            "censored",
            "still_running",
            "Alive",
            "Suspended? (Y/N)",
            "Censored (1=yes)",
            "Not failed",
            "In use",
        ),
        *(
            "OK",
            "Planned change",
            "event_censored",
            "isActive",
            "Censored (not failed)",
            "Status (0 = failed)",
            "STILLRUNNING",
        ),
    ],
)
def test_a_column_named_for_survivors_says_yes_for_no_failure(write, name):
    assert read(write(f"hours,{name}\n5,1\n6,0\n"), event=name).failed.tolist() == [False, True]


@pytest.mark.parametrize(
    "name",
    [
        "status",
        "Unplanned",
        "In-service failure",
        "not censored",
        "Not OK",
        "Failed while running",
        "Censor (1=failure; 0=censored)",
    ],
)
def test_any_other_column_says_yes_for_a_failure(write, name):
    assert read(write(f"hours,{name}\n5,1\n6,0\n"), event=name).failed.tolist() == [True, False]


@pytest.mark.parametrize(
    "name", ["Censor", "cens", "Censoring indicator", "No. failures", "Suspended/Failed"]
)
def test_a_column_that_may_count_failures_or_survivors_needs_words(write, name):
    assert read(write(f"hours,{name}\n5,F\n6,C\n"), event=name).failed.tolist() == [True, False]
    with pytest.raises(WearlineError, match="1 may mean a failure or a survivor"):
        read(write(f"hours,{name}\n5,1\n6,0\n"), event=name)


@pytest.mark.parametrize(
    "text",
    [
        "hours,failed\n100,1\n200,0\n300,1\n",
        "maker,hours,failed,remark\nShell,100,1,\nTotal,200,0,\nBP,300,1,noisy\n",
        "hours,failed,oil\n100,1,Total\n200,0,Total\n300,1,Total\n",
        "fitter,hours,failed\nAnn,100,1\nBo,200,0\nMax,300,1\n",
    ],
)
def test_a_life_that_looks_like_a_total_is_kept(write, text):
    assert read(write(text)).duration.tolist() == [100, 200, 300]


@pytest.mark.parametrize(
    ("name", "ids", "again", "count"),
    [
        ("Serial No", range(12), 12, 12),
        ("Asset", range(12), 2, 12),
        ("Motor ID", range(12), 2, 12),
        ("Asset", range(12), 12, 24),  # two such parts in each
        ("Asset", [0, *range(11)], 2, 14),  # several lives in each
        ("load", range(12), 2, 14),
        ("Serial No", ["", *range(11)], 2, 13),
    ],
)
def test_equal_rows_count_once_only_if_an_identifier_proves_them_one_life(write, name, ids, again, count):
    rows = [f"{one},{100 + at},1" for at, one in enumerate(ids)]
    assert len(read(write("\n".join([f"{name},hours,failed", *rows, *rows[:again]]))).duration) == count


@pytest.mark.parametrize("separator", ";,")
def test_thousands_are_not_taken_for_fractions_on_another_columns_word(write, separator):
    path = write("hours;failed;version\n268;1;2.1\n1.847;1;2.1\n940;0;3\n512;1;3\n".replace(";", separator))
    with pytest.raises(WearlineError, match=r"row 3: 'hours' is 1\.847, which may be 1847"):
        read(path)
    stated = read_lifetimes(path, FileSettings(decimal=","), duration="hours", event="failed")
    assert stated.duration.tolist() == [268, 1847, 940, 512]


def test_attributes_lose_their_unit_and_placeholders_but_not_their_codes(write):
    rows = "5,1,7.5 kW,Acme,1E5,5 h\n6,1,11kW,n/a,2E3,5 days\n7,1,15,-,2E3,5 h\n"
    assert read(write("hours,failed,power,maker,lot,every\n" + rows)).attributes.to_dict("list") == {
        "power": [7.5, 11, 15],
        "maker": ["Acme", None, None],
        "lot": ["1E5", "2E3", "2E3"],
        "every": ["5 h", "5 days", "5 h"],
    }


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

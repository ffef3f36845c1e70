import csv
from itertools import pairwise
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tables import at, readings
from wearline.core.errors import WearlineError
from wearline.files.report import start_list

TAGS = "tag,machine,signal,scale,offset\nP1.V,p1,vibration,0.5,\nP1.H,p1,meter,,100\nP2.V,p2,vibration,,\n"
SIX, SEVEN = at("2026-01-01 06:00"), at("2026-01-01 07:00")


@pytest.mark.parametrize(
    "text",
    [
        """
        Tagname,TimeStamp,Value,DataQuality
        P1.V,2026-01-01 06:00,4,Good
        p1.v,2026-01-01 07:00,6,Bad
        P2.V,2026-01-01 06:00,3,192
        P1.H,2026-01-01 06:00,1,Good
        P1.H,2026-01-01 07:00,2,Good
        P9.V,2026-01-01 07:00,2,Good
        P2.V,2026-01-01 07:00,Shutdown,Good
        """,
        """
        Timestamp,P1.V,P1.V Quality,P1.H,P2.V,P9.V
        2026-01-01 06:00,4,Good,1,3,1
        2026-01-01 07:00,6,Bad,2,Shutdown,2
        """,
    ],
    ids=["long", "wide"],
)
def test_a_historians_export_is_read_through_the_tag_table(write, caplog, text):
    assert readings(write(text), tags=write(TAGS, "tags.csv")) == [
        ("p1", SIX, 101, {"vibration": 2}),
        ("p2", SIX, None, {"vibration": 3}),
        ("p1", SEVEN, 102, {"vibration": inf}),
        ("p2", SEVEN, None, {"vibration": inf}),
    ]
    assert "P9.V" in caplog.text
    assert "1 row with no number for 'vibration' ('Shutdown')" in caplog.text
    assert "1 row with bad quality for 'vibration'" in caplog.text


@given(st.data())
def test_long_and_wide_give_the_same_in_any_order_of_rows(tmp_path_factory, data):
    moments = st.tuples(st.sampled_from("AB"), st.integers(0, 3))
    values = st.dictionaries(st.sampled_from("xyz"), st.integers(0, 9), min_size=1)
    truth = data.draw(st.dictionaries(moments, values, min_size=1))
    wide = [
        f"{m},{SIX + t},{v.get('x', '')},{v.get('y', '')},{v.get('z', '')}" for (m, t), v in truth.items()
    ]
    long = [f"{m},{SIX + t},{name},{x}" for (m, t), v in truth.items() for name, x in v.items()]
    path = tmp_path_factory.mktemp("shapes") / "r.csv"
    for header, rows in (("machine,time,x,y,z", wide), ("machine,time,signal,value", long)):
        path.write_text("\n".join([header, *data.draw(st.permutations(rows))]))
        found = readings(path)
        assert sorted(found) == sorted((m, SIX + t, None, v) for (m, t), v in truth.items())
        assert [row[1] for row in found] == sorted(row[1] for row in found)


def test_off_is_zero_in_a_switch_and_missing_among_numbers(write, caplog):
    path = write("machine,meter,running,heat,site\nA,1,On,61,Nord\nA,2,OFF,Off,Nord\n")
    assert [row[3] for row in readings(path)] == [{"running": 1, "heat": 61}, {"running": 0, "heat": inf}]
    assert "'site' is skipped: it holds no numbers, only 'Nord'" in caplog.text


def test_unknown_quality_codes_are_asked_about(write):
    path = write("machine,meter,v,quality\nA,1,5,100\nA,2,6,0\n")
    with pytest.raises(WearlineError, match=r"'quality' says '100', '0'.*good_quality="):
        readings(path)
    assert [row[3]["v"] for row in readings(path, good_quality=(100,))] == [5, inf]
    assert [row[3]["v"] for row in readings(path, ignore=("quality",))] == [5, 6]


def test_columns_are_mapped_and_ignored(write):
    path = write("Unit No,time,Vib (mm/s),RUL\nA,12,0.5,99\n")
    columns = {"machine": ("Other", "unit no"), "meter": "time", "vibration": "Vib (mm/s)"}
    assert readings(path, columns=columns, ignore=("rul",)) == [("A", None, 12, {"vibration": 0.5})]


def test_a_mistyped_mapping_is_refused(write):
    with pytest.raises(WearlineError, match=r"no column 'Hourz'.*mapped to meter"):
        readings(write("machine,time,Hours\nA,2026-01-01,5\n"), columns={"meter": "Hourz"})


def test_every_row_left_out_is_listed_with_its_reason(write, tmp_path):
    good = "".join(f"A,2026-01-{day:02},1\n" for day in range(1, 21))
    bad = "A,=never,1\n,2026-02-01,1\nA,2026-01-01,1\nA,2026-01-02,7\nA,,1\nA,2026-02-02,1,1\n"
    start_list(tmp_path / "left.csv")
    found = readings(write("machine,time,v\n" + good + bad), left_out=tmp_path / "left.csv")
    assert [row[3]["v"] for row in found] == [1] * 20
    with (tmp_path / "left.csv").open(encoding="utf-8-sig") as file:
        reasons = {int(row["row"]): row["reason"] for row in csv.DictReader(file)}
    causes = ["not a full date", "no machine", "a repeat", "the first is kept", "no time", "more cells"]
    assert sorted(reasons) == list(range(22, 28))
    assert all(cause in reasons[row] for row, cause in enumerate(causes, 22))


def test_the_list_of_rows_left_out_overwrites_no_other_file(write):
    path = write("machine,time\n")
    with pytest.raises(WearlineError, match="would overwrite"):
        start_list(path)
    assert path.read_text() == "machine,time\n"


def test_letter_case_makes_two_machines_only_if_both_report_at_once(write):
    assert [row[0] for row in readings(write("machine,meter\np1,1\nP1,2\nP1,3\n"))] == ["P1"] * 3
    assert [row[0] for row in readings(write("machine,meter\np1,1\nP1,1\n"))] == ["p1", "P1"]


def test_lives_whose_meters_each_start_again_are_not_sorted_into_one(write):
    rows = [f"A,{meter + life / 10},{life}" for life in (1, 2) for meter in range(30)]
    with pytest.raises(WearlineError, match=r"row 32: the meter of 'A' falls from 29\.1 to 0\.2"):
        readings(write("\n".join(["machine,meter,v", *rows])))


def test_exports_joined_in_the_wrong_order_are_sorted(write):
    rows = [f"A,{meter},1" for meter in (*range(20, 60), *range(30))]
    assert [row[2] for row in readings(write("\n".join(["machine,meter,v", *rows])))] == list(range(60))


def test_a_row_with_only_a_meter_takes_its_place_among_timed_rows(write):
    path = write("machine,time,meter\nA,2026-01-03,30\nA,,20\nA,2026-01-01,10\n")
    assert [row[2] for row in readings(path)] == [10, 20, 30]


def test_readings_that_share_a_date_all_count(write):
    rows = "".join(
        f"{name},2026-01-0{1 + meter // 3},{meter},{meter}\n" for meter in range(6) for name in "AB"
    )
    found = [row for row in readings(write("machine,time,meter,v\n" + rows)) if row[0] == "B"]
    assert [row[2] for row in found] == list(range(6))
    assert all(0 < after[1] - before[1] <= 86400 for before, after in pairwise(found))


def test_a_machine_called_total_is_no_total(write):
    assert [row[2] for row in readings(write("machine,meter,v\nTotal,1,1\nTotal,2,1\n# 4,3,1\n"))] == [
        1,
        2,
        3,
    ]


def test_statistics_under_the_readings_are_no_machines(write):
    path = write("machine,time,meter\nA,2026-01-01,20:30:00\nMin,,20\nMax,,20\n")
    assert [(row[0], row[2]) for row in readings(path)] == [("A", 20.5)]


def test_a_meter_that_is_never_a_number_does_not_give_way_to_the_calendar(write):
    with pytest.raises(WearlineError, match="row 2: the meter is a number in no row"):
        readings(write("machine,time,meter\nA,2026-01-01,20 h\nA,2026-01-02,2 days\n"))


def test_values_under_no_heading_are_reported(write, caplog):
    readings(write("machine,meter,v,\nA,1,2,9\n"))
    assert "1 row with a cell in column 4, which has no name" in caplog.text

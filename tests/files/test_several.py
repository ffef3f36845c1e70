"""Several files of one kind add up."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tables import readings
from wearline.core.errors import WearlineError
from wearline.files.history import read_history
from wearline.files.settings import FileSettings, Rule, WorkOrders


def events(paths, **settings):
    found = read_history(None, paths, None, FileSettings(**settings)).batch.events
    return [(event.machine, event.kind, event.meter) for _, event in found]


@given(st.data())
def test_values_may_be_spread_over_files_in_any_way(tmp_path_factory, data):
    places = st.tuples(st.sampled_from("AB"), st.integers(0, 3), st.sampled_from("xy"))
    truth = data.draw(st.dictionaries(places, st.integers(0, 9), min_size=1))
    folder, files, expected = tmp_path_factory.mktemp("spread"), {}, {}
    for (machine, meter, signal), value in truth.items():
        expected.setdefault((machine, None, meter), {})[signal] = value
        for number in data.draw(st.sets(st.integers(0, 2), min_size=1)):
            files.setdefault(number, ["machine,meter,signal,value"]).append(
                f"{machine},{meter},{signal},{value}"
            )
    for number, lines in files.items():
        (folder / f"{number}.csv").write_text("\n".join(lines))
    found = readings(folder)
    assert {row[:3]: row[3] for row in found} == expected
    assert [row[2] for row in found] == sorted(meter for *_, meter in expected)


def test_a_file_without_a_machine_column_is_named_after_its_machine(write, caplog):
    files = [write("meter,v\n1,5\n", "P1.csv"), write("Meter;V\n2;6\n", "P.2.csv")]
    assert readings(files) == [("P1", None, 1, {"v": 5}), ("P.2", None, 2, {"v": 6})]
    assert "the machine taken from the file's name" in caplog.text
    assert events(write("meter,event\n1,failed\n", "P1.csv")) == [("P1", "failed", 1)]


@pytest.mark.parametrize("rows", ["A,1,1\nB,2,1\n", "1,1,1\n2,1,1\n1,2,1\n2,2,1\n"])
def test_a_files_name_is_not_used_where_a_column_may_be_the_machine(write, rows):
    with pytest.raises(WearlineError, match="no column 'machine', only unit, meter, v"):
        readings(write("unit,meter,v\n" + rows))


def test_files_that_use_one_name_for_different_machines_are_refused(write):
    files = [write(f"machine,meter,v\n1,1,{n}\n1,2,{n}\n", f"site{n}.csv") for n in (1, 2)]
    with pytest.raises(WearlineError, match=r"site2\.csv, row 2: 2 rows give other values"):
        readings(files)


def test_events_files_add_up_and_an_event_in_both_counts_once(write):
    one = write("machine,meter,event\nA,5,failed\nB,6,replaced\n", "one.csv")
    other = write("machine,meter,event\nA,5,failed\nA,9,failed\n", "other.csv")
    assert events([one, other]) == [("A", "failed", 5), ("B", "replaced", 6), ("A", "failed", 9)]


def test_work_orders_add_up_with_a_plain_events_file(write):
    files = [write(f"machine,meter,text\nA,{n},seized\n", f"{n}.csv") for n in (5, 9)]
    files.append(write("machine,meter,event\nA,1,installed\n"))
    orders = WorkOrders(rules=(Rule("failed", patterns={"text": "seized"}),))
    assert events(files, work_orders=(orders,)) == [
        ("A", "installed", 1),
        ("A", "failed", 5),
        ("A", "failed", 9),
    ]


@pytest.mark.parametrize(
    "text",
    ["unit,meter,v\n1,1,5\n2,2,5\n", ",meter,v\nA,1,5\nB,2,5\n", "tag,meter,value\nP1.V,1,5\nP2.V,2,5\n"],
    ids=["numbered units", "names under no heading", "a plant's tags"],
)
def test_machines_that_never_report_at_once_are_not_taken_for_one(write, text):
    with pytest.raises(WearlineError, match="no column 'machine'"):
        readings(write(text))

"""`failed=`: a column of the readings that marks failures."""

import pytest

from wearline.core.errors import WearlineError
from wearline.files.history import read_history
from wearline.files.settings import FileSettings


def read(path, failed="failure", events=None, **settings):
    return read_history(path, events, None, FileSettings(failed=failed, **settings)).batch


def table(*marks, header="failure"):
    """Machine A has the marks, hour by hour, and B has the first of them throughout."""
    rows = [
        f"{name},2026-01-01 {hour:02}:00,{hour},{hour}.5,{mark}"
        for hour, own in enumerate(marks)
        for name, mark in (("A", own), ("B", marks[0]))
    ]
    return "\n".join([f"machine,time,meter,v,{header}", *rows])


def failures(batch):
    return [(event.machine, event.kind, event.meter) for _, event in batch.events]


def meters(batch):
    return batch.meter[batch.machine == batch.machines.index("A")].tolist()


@pytest.mark.parametrize(
    ("no", "yes", "header", "failed"),
    [
        (0, 1, "failure", "failure"),
        ("", 1, "Failure", "failure"),
        ("", "x", "failure", "failure"),
        ("FALSE", "TRUE", "failure", "failure"),
        ("ok", "failed", "state", "state"),
        ("NORMAL", "TRIP", "state", "state=trip"),
        (1, 0, "healthy", "healthy"),
    ],
)
def test_a_mark_is_a_failure_after_its_reading_and_no_signal(write, no, yes, header, failed):
    batch = read(write(table(no, yes, no, no, yes, header=header)), failed)
    assert failures(batch) == [("A", "failed", 1), ("A", "failed", 4)]
    assert (batch.signals, meters(batch)) == (("v",), [0, 1, 2, 3, 4])
    assert batch.meter[batch.events[0][0] - 1] == 1


def test_an_outage_is_one_failure_and_its_readings_teach_nothing(write, caplog):
    batch = read(write(table(0, 1, 1, "", 1, 0, 0, 1, 0, 1, 1)))
    assert failures(batch) == [("A", "failed", 1), ("A", "failed", 7), ("A", "failed", 9)]
    assert meters(batch) == [0, 5, 6, 8]
    assert "marks 3 failures; 7 readings of machines that were down left out" in caplog.text


def test_an_outage_that_spans_two_files_is_one_failure(write):
    header, *rows = table(0, 1, 1, 1, 0).splitlines()
    files = [write("\n".join([header, *some]), f"{n}.csv") for n, some in enumerate((rows[:4], rows[4:]))]
    assert failures(read(files)) == [("A", "failed", 1)]


def test_a_long_file_may_carry_the_mark_as_a_signal(write):
    path = write("machine,meter,signal,value\nA,1,v,2\nA,1,failure,0\nA,2,v,3\nA,2,failure,1\n")
    assert (failures(read(path)), read(path).signals) == ([("A", "failed", 2)], ("v",))


def test_the_events_files_record_of_the_same_failure_adds_its_mode(write):
    events = write("machine,time,event,mode\nA,2026-01-01 05:00,failed,Seal\n", "events.csv")
    ((_, event),) = read(write(table(0, 1, 0)), events=events).events
    assert (event.meter, event.mode) == (1, "Seal")


@pytest.mark.parametrize(
    ("marks", "failed", "cause"),
    [
        ((0, 2), "failure", "row 4: 'failure' is '2'.*failed=.failure=VALUE"),
        ((0, 1), "falure", "only v, failure"),
    ],
)
def test_a_column_that_cannot_be_the_mark_is_refused(write, marks, failed, cause):
    with pytest.raises(WearlineError, match=cause):
        read(write(table(*marks)), failed)


def test_a_failure_is_not_lost_where_the_meter_stands_still(write):
    rows = [f"A,{meter},{mark}" for meter, mark in ((1, 0), (2, 0), (2, 1), (2, 1), (2, 0), (3, 0))]
    assert failures(read(write("\n".join(["machine,meter,failure", *rows])))) == [("A", "failed", 2)]


def test_the_mark_cannot_be_ignored_too(write):
    with pytest.raises(WearlineError, match="`ignore=` skips the column that `failed=` names"):
        read(write(table(0, 1)), ignore=("Failure",))

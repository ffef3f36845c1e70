"""`wearline.lifetimes` on the histories that plants have."""

import pandas as pd
import pytest

import wearline


def test_a_failure_counts_without_an_installation_by_either_clock(write):
    readings = write("machine,time,v\n" + "".join(f"A,2026-01-{day:02},1\n" for day in range(1, 12)))
    lives = wearline.lifetimes(write("machine,time,event\nA,2026-01-09,failed\n", "events.csv"), readings)
    assert (lives.duration.tolist(), lives.event.tolist()) == ([8, 2], [1, 0])
    lives = wearline.lifetimes(write("machine,meter,event\nA,70,failed\n", "events.csv"))
    assert (lives.duration.tolist(), lives.event.tolist()) == ([70], [1])


def test_still_running_ends_the_record_of_a_part_without_renewing_it(write, caplog):
    lives = wearline.lifetimes(
        write("machine,meter,event\nA,70,failed\nA,100,still running\nB,40,Still Running\n")
    )
    assert sorted(lives.to_numpy().tolist()) == [["A", 30, 0], ["A", 70, 1], ["B", 40, 0]]
    assert "2 rows taken to say only that the part had not failed" in caplog.text


def test_an_inspection_ends_no_life_and_a_failure_keeps_its_mode(write):
    rows = "A,30,inspected,\nA,70,failed,Wear\nA,90,failed,\nA,95,replaced,\n"
    lives = wearline.lifetimes(write("machine,meter,event,mode\n" + rows))
    assert lives.duration.tolist() == [70, 20, 5]
    assert lives["mode"].fillna("").tolist() == ["Wear", "unknown", ""]


def test_a_list_of_frames_with_a_failure_column_needs_no_events():
    frames = [
        pd.DataFrame({"machine": name, "meter": [10, 20, 30, 40], "down": down})
        for name, down in (("A", [False, True, True, False]), ("B", [False] * 4))
    ]
    lives = wearline.lifetimes(readings=frames, failed="down")
    assert lives.to_numpy().tolist() == [["A", 20, 1], ["A", 20, 0], ["B", 40, 0]]


def test_a_full_stop_makes_no_other_event_or_component(write):
    lives = wearline.lifetimes(write("machine,meter,event,component\nA,10,failed.,Seal\nA,40,Failed,seal.\n"))
    assert lives.to_numpy().tolist() == [["A", 10, 1], ["A", 30, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("machine,meter,event\nA,about 70,failed\n", "row 2: the meter is not a number.*'about 70'"),
        ("machine,meter,comment\nA,10,greased\nA,20,seized\n", "no column 'event'"),
    ],
)
def test_doubtful_events_are_refused(write, text, cause):
    with pytest.raises(wearline.WearlineError, match=cause):
        wearline.lifetimes(write(text))


@pytest.mark.parametrize(("renewals", "failures"), [(1, 6), (3, 12)])
def test_first_lives_of_unknown_age_count_only_where_dated_failures_are_few(write, renewals, failures):
    rows = [
        f"P{machine},{1767225600 + hour * 3600},{hour % life},{int(hour % life == life - 1)}"
        for machine, life in enumerate(range(30, 36))
        for hour in range(renewals * life + 5)
    ]
    path = write("\n".join(["machine,time,v,failure", *rows]))
    assert wearline.lifetimes(readings=path, failed="failure").event.sum() == failures

"""`wearline lifetimes`."""

import csv

import pytest

from tests.support.tables import invoke

EVENTS = """
    machine,time,event,component
    A,2026-01-01,installed,
    A,2026-01-11,failed,seal
    A,2026-01-16,replaced,seal
    A,2026-01-21,failed,bearing
    B,2026-01-06,replaced,seal
    B,2026-01-09,retired,
    C,2026-01-31,failed,seal
    """


def lives(*arguments):
    rows = csv.DictReader(invoke("lifetimes", *arguments).stdout.splitlines())
    return [
        (r["machine"], r.get("component"), float(r["duration"]), int(r["event"]), float(r.get("entry", 0)))
        for r in rows
    ]


def test_each_component_has_its_own_lives_and_survivors_are_censored(write, caplog):
    assert lives("--events", write(EVENTS)) == [
        ("A", "bearing", 20, 1, 0),
        ("A", "bearing", 10, 0, 0),
        ("A", "seal", 10, 1, 0),
        ("A", "seal", 5, 0, 0),
        ("A", "seal", 15, 0, 0),
        ("B", "seal", 3, 0, 0),
    ]
    assert "first lives left out, because no event tells when they began" in caplog.text


def test_a_name_that_a_spreadsheet_stripped_in_one_file_is_the_same_machine(write):
    write("machine,meter\n007,10\n007,45\n", "planned.csv")
    config = write('[[files.work_orders]]\nfile = "planned.csv"\nevent = "replaced"\n', "w.toml")
    found = lives("-c", config, "--events", write("machine,meter,event\n7,25,failed\n"))
    assert [(life[0], life[2]) for life in found] == [("007", 10), ("007", 15), ("007", 20)]
    both = lives("--events", write("machine,meter,event\n7,25,failed\n007,30,failed\n"))
    assert [(life[0], life[2]) for life in both] == [("7", 25), ("007", 30)]


def test_units_and_notes_around_the_events_are_no_events(write):
    path = write("machine,meter,event\n,h,\nA,10:30:00,failed\nDraft\n")
    assert lives("--events", path) == [("A", None, 10.5, 1, 0)]


def test_a_failure_after_retirement_and_an_unused_meter_are_reported(write, caplog):
    rows = "A,2026-01-01,0,installed\nA,2026-01-03,9,retired\nA,2026-01-05,,failed\n"
    assert lives("--events", write("machine,time,meter,event\n" + rows)) == [("A", None, 2, 0, 0)]
    assert "after `retired` are left out" in caplog.text and "some events have no meter" in caplog.text


def test_a_window_truncates_and_censors(write):
    window = ("--since", "2026-01-13", "--until", "2026-01-19", "--unit", "hours")
    assert lives("--events", write(EVENTS), *window) == [
        ("A", "bearing", 18 * 24, 0, 12 * 24),
        ("A", "seal", 5 * 24, 0, 2 * 24),
        ("A", "seal", 3 * 24, 0, 0),
    ]


def test_readings_give_events_their_meter_and_survivors_their_age(write):
    rows = "A,2026-01-01,10\nA,2026-01-03,30\nA,2026-01-09,45\nB,2026-01-05,70\n"
    files = ("--readings", write("machine,time,meter\n" + rows, "r.csv"))
    files += ("--events", write("machine,time,event\nA,2026-01-02,failed\n"))
    assert lives(*files) == [("A", None, 20, 1, 0), ("A", None, 25, 0, 0), ("B", None, 70, 0, 0)]
    assert lives(*files, "--known-starts") == [("A", None, 25, 0, 0)]


def test_a_machine_whose_work_orders_stop_is_not_a_long_survivor(write):
    rows = [f"{name},2026-01-{day:02},check" for name in "AB" for day in range(2, 26)]
    rows += ["A,2026-01-01,new", "B,2026-01-01,new", "B,2026-04-11,check"]
    config = write('[[files.work_orders]]\nrules = [{event = "replaced", codes = {job = ["new"]}}]', "w.toml")
    found = lives("-c", config, "--events", write("\n".join(["machine,date,job", *rows])))
    assert found == [("A", None, 24, 0, 0), ("B", None, 100, 0, 0)]


@pytest.mark.parametrize(
    ("events", "options", "cause"),
    [
        ("machine,time,meter,event\nA,2026-01-01,9,failed\nA,2026-02-01,5,failed\n", (), "falls from 9 to 5"),
        (EVENTS, ("--component", "belt"), "only seal, bearing"),
        (EVENTS + "C,2126-01-31,failed,seal", (), "'C' has a row dated 2126-01-31"),
        (EVENTS, ("--since", "2026-02-01", "--until", "2026-01-01"), "must be before"),
        (EVENTS, ("--unit", "meter"), "has no meter"),
        ("machine,time,event\nA,2026-01-01,failed\n", (), "no life has both a start and an end"),
    ],
)
def test_a_failed_command_leaves_the_output_alone(write, events, options, cause):
    out = write("earlier", "out.csv")
    assert cause in invoke("lifetimes", "--events", write(events), "--out", out, *options, ok=False).stderr
    assert out.read_text() == "earlier"
    assert sorted(path.name for path in out.parent.iterdir()) == ["out.csv", "table.csv"]


def test_an_input_is_never_overwritten(write):
    events = write(EVENTS)
    config = write('[[files.work_orders]]\nfile = "table.csv"\nevent = "failed"\n', "wearline.toml")
    for flags in (
        ("--events", events, "--out", events),
        *(("-c", config, "--out", out) for out in (events, config)),
    ):
        assert "name another file" in invoke("lifetimes", *flags, ok=False).stderr


def test_the_flags_to_read_the_table_with_state_its_unit(write, caplog, tmp_path):
    invoke("lifetimes", "--events", write(EVENTS), "--out", tmp_path / "lives.csv")
    assert "--duration duration --event event --unit days" in caplog.text


def test_repeated_flags_add_up_and_the_mode_reaches_the_table(write, tmp_path, caplog):
    first = write("machine,meter,event,mode\nA,70,failed,Wear\n", "2025.csv")
    second = write("machine,meter,event,mode\nB,40,failed,Surge\n", "2026.csv")
    a, b = write("meter,v\n10,1\n100,1\n", "A.csv"), write("meter,v\n10,1\n45,1\n", "B.csv")
    files = ["--events", first, "--events", second, "--readings", a, "--readings", b]
    invoke("lifetimes", *files, "--out", tmp_path / "lives.csv")
    rows = (tmp_path / "lives.csv").read_text("utf-8-sig").split()
    assert rows == ["machine,duration,event,mode", "A,70,1,Wear", "A,30,0,", "B,40,1,Surge", "B,5,0,"]
    assert "--event event --mode mode" in caplog.text

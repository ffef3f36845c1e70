import pytest
from msgspec.structs import replace

from tests.support.tables import at
from wearline.core.errors import WearlineError
from wearline.files.history import read_history, read_machines
from wearline.files.settings import FileSettings, Rule, WorkOrders
from wearline.files.tags import read_tags
from wearline.formats.tags import Tag

DAILY = "machine,time,meter,v\n" + "".join(
    f"{name},2026-01-0{day},{10 * day},1\n" for name in ("A", "007") for day in (1, 2, 3)
)


def story(write, events, readings=DAILY, machine="A"):
    """One machine's meters and events, in order."""
    batch = read_history(write(readings), write(events, "events.csv"), None, FileSettings()).batch
    items = [(2 * row + 1, batch.machines[batch.machine[row]], batch.meter[row]) for row in range(len(batch))]
    items += [(2 * place, event.machine, event.kind) for place, event in batch.events]
    return [what for _, name, what in sorted(items, key=lambda item: item[0]) if name == machine]


@pytest.mark.parametrize(
    "events",
    [
        "machine,time,event\nA,2026-01-03,retired\nA,2026-01-02,failed\nA,2026-01-01,installed\n",
        "machine,meter,event\nA,30,retired\nA,20,failed\nA,10,installed\n",
        "Asset;Date;Meter;Event\na;2026-01-03;;Retired\nA;;20,0;FAILURE\nA;2026-01-01;10;Install\n",
    ],
)
def test_an_installation_precedes_a_tied_reading_and_an_ending_follows_it(write, events):
    assert story(write, events) == ["installed", 10, 20, "failed", 30, "retired"]


@pytest.mark.parametrize("other", ["installed", "replaced", "failed"])
def test_a_failure_is_not_lost_to_another_event_of_its_moment(write, other):
    assert story(write, f"machine,meter,event\nA,20,{other}\nA,20,failed\n") == [10, 20, "failed", 30]


def test_the_meter_places_an_event_among_readings_of_one_date(write):
    readings = "machine,time,meter\n" + "".join(f"A,2026-01-01,{meter}\n" for meter in (1, 2, 3))
    assert story(write, "machine,time,meter,event\nA,2026-01-01,2,failed\n", readings) == [1, 2, "failed", 3]


def test_an_id_that_a_spreadsheet_stripped_finds_its_machine(write, caplog):
    assert story(write, "machine,meter,event\n7,20,failed\n", machine="007") == [10, 20, "failed", 30]
    assert "7 for 007" in caplog.text


def test_an_events_file_with_only_a_header_means_no_events(write):
    assert story(write, "machine,meter,event\n") == [10, 20, 30]


@pytest.mark.parametrize(
    ("events", "readings", "cause"),
    [
        ("machine,meter,event\nA,20,repaired\n", DAILY, "row 2: the event is 'repaired'"),
        ("machine,meter,event\nA,,failed\n", DAILY, "row 2: there is neither a time nor a meter"),
        ("machine,meter,event\nA,-1,failed\n", DAILY, "row 2: the meter is not a number from 0 up"),
        ("machine,meter,event\nZ,20,failed\n", DAILY, r"none of its machines \(Z\) is in the readings"),
        (
            "machine,time,event\nA,2026-01-01,failed\n",
            "machine,meter\nA,1\n",
            "row 2: the event has only a time",
        ),
        (
            "machine,meter,event\nA,1,failed\n",
            "machine,time\nA,2026-01-01\n",
            "row 2: the event has only a meter",
        ),
        (
            "machine,meter,event\nA,2,failed\n",
            DAILY + "A,2026-01-04,1,1\nA,2026-01-05,2,1\nA,2026-01-06,3,1\n",
            "starts again, so the event needs a time",
        ),
    ],
)
def test_an_event_that_cannot_be_placed_is_refused(write, events, readings, cause):
    with pytest.raises(WearlineError, match=f"events.csv.*{cause}"):
        story(write, events, readings)


ORDERS = """
    Start,Asset,Text,Type
    2026-01-01,A,Replace BEARING,PM02
    2026-01-02,A,bearing seized,pm01
    2026-02-01,A,Grease bearing,PM02
    2026-03-01,A,Replace bearing,PM02
    2026-03-01,A,Paint guard,PM02
    soon,A,Replace bearing,PM02
    """
RULES = (
    Rule("ignore", patterns={"Text": "grease"}),
    Rule("failed", "bearing", codes={"Type": ("PM01",)}, patterns={"Text": "bearing"}),
    Rule("replaced", "bearing", patterns={"Text": "bearing"}),
)
MAPPED = FileSettings(work_orders=(WorkOrders(columns={"time": "Start"}, rules=RULES),))


def test_work_orders_take_the_first_rule_that_fits_and_one_job_is_one_event(write, caplog):
    events = read_history(None, write(ORDERS), None, MAPPED).batch.events
    assert [(e.kind, e.component, e.time) for _, e in events] == [
        ("failed", "bearing", at("2026-01-01 00:00")),
        ("replaced", "bearing", at("2026-03-01 00:00")),
    ]
    for line in ("matches no rule (row 6 'Paint guard | PM02')", "ignored by rule 1 (row 4", "(row 7 "):
        assert line in caplog.text
    assert len(read_history(None, write(ORDERS), None, replace(MAPPED, same_job_days=0)).batch.events) == 3


def test_a_rule_that_names_no_column_of_the_file_is_refused(write):
    with pytest.raises(WearlineError, match="no column 'Type', only Start, Asset, Text"):
        read_history(None, write("Start,Asset,Text\n2026-01-01,A,x\n"), None, MAPPED)


def test_attributes_are_numbers_or_categories_and_codes_stay_text(write, caplog):
    path = write("machine;power;line;site;size\nNA;7,5;01;Nord;1\n007;#DIV/0!;02;NORD;2\nB;2;03;Nord;2b\n")
    assert read_machines(path, FileSettings()) == {
        "NA": {"power": 7.5, "line": "01", "site": "Nord", "size": "1"},
        "007": {"line": "02", "site": "Nord", "size": "2"},
        "B": {"power": 2, "line": "03", "site": "Nord", "size": "2b"},
    }
    assert "'size' is read as categories: row 4 has '2b'" in caplog.text


def test_attributes_follow_the_historys_spelling(write):
    history = read_history(write(DAILY), None, write("machine,site\na,x\n7,y\n", "m.csv"), FileSettings())
    assert (history.attributes["A"], history.attributes["007"]) == ({"site": "x"}, {"site": "y"})


def test_a_tag_table_has_a_scale_of_one_and_no_offset_unless_it_says(write):
    path = write("Tag;Machine;Signal;Scale;Offset\nT1;007;heat;1,8;32\nT2;007;Meter;;\nT3;;;;\n")
    assert read_tags(path, FileSettings()) == {"T1": Tag("007", "heat", 1.8, 32), "T2": Tag("007", "meter")}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("T,A,v,#N/A", "not a number"), ("T,A,v,0", "a scale of 0"), ("T,A,v,1\nT,B,v,1", "listed again")],
)
def test_a_doubtful_tag_is_refused(write, rows, cause):
    with pytest.raises(WearlineError, match=cause):
        read_tags(write(f"tag,machine,signal,scale\n{rows}\n"), FileSettings())


def events_in(path, settings=None):
    return [event for _, event in read_history(None, path, None, settings or FileSettings()).batch.events]


def test_events_carry_their_mode_note_author_and_attributes(write):
    path = write("""
        machine,time,meter,event,component,mode,note,by,attributes.supplier
        A,2026-01-01T00:00:00.000001Z,,installed,,,,,Acme
        A,2026-01-02T00:00:00Z,,inspected,,n/a,"'=fine, really",Ann,
        A,2026-01-02T00:00:00Z,20,failed,,Wear,seized,Bo,
        """)
    assert [(e.kind, e.mode, e.note, e.by, e.attributes) for e in events_in(path)] == [
        ("installed", None, None, None, {"supplier": "Acme"}),
        ("inspected", None, "=fine, really", "Ann", {}),
        ("failed", "Wear", "seized", "Bo", {}),
    ]


def test_a_work_orders_mode_comes_from_its_rule_or_else_its_column(write):
    path = write("""
        machine,date,Text,Damage
        A,2026-01-01,leak,X1
        A,2026-02-01,check,
        A,2026-02-01,broke,X2
        """)
    rules = (
        Rule("failed", mode="seal", patterns={"Text": "leak"}),
        Rule("inspected", patterns={"Text": "check"}),
    )
    orders = WorkOrders(columns={"mode": "Damage", "note": "Text"}, rules=rules, event="failed")
    assert [(e.kind, e.mode, e.note) for e in events_in(path, FileSettings(work_orders=(orders,)))] == [
        ("failed", "seal", "leak"),
        ("inspected", None, "check"),
        ("failed", "X2", "broke"),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [("log.csv", "machine,meter\nA,5\n"), ("failures.csv", "machine,meter,fitter\nA,5,Ann\n")],
)
def test_a_failure_log_needs_no_event_column(write, caplog, name, text):
    assert [(e.kind, e.meter) for e in events_in(write(text, name))] == [("failed", 5)]
    assert "every row is taken as a failure" in caplog.text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("orders.csv", "machine,meter,Type\nA,5,PM02\n"),
        ("failures.csv", "machine,meter,what\nA,5,replaced\n"),
    ],
)
def test_a_log_that_may_hold_other_work_is_not_taken_for_failures(write, name, text):
    with pytest.raises(WearlineError, match="no column 'event'"):
        events_in(write(text, name))


def test_readings_of_changes_only_are_steady(write):
    path = write("machine,meter,v,w\nA,1,1,2\nA,2,,3\n")
    assert read_history(path, None, None, FileSettings(steady=True)).batch.steady.tolist() == [True, True]

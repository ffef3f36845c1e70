"""Exports in the layouts of particular systems."""

import csv
import io
from datetime import datetime
from math import inf

import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st

import wearline
from tests.support.tables import at, readings
from wearline.core.errors import WearlineError
from wearline.files import delimited, grids
from wearline.files.cells import strings
from wearline.files.history import read_machines
from wearline.files.settings import FileSettings
from wearline.files.table import Table
from wearline.files.tags import read_tags

TEN, ELEVEN = at("2026-03-14 10:00"), at("2026-03-14 11:00")


def values(path, **settings):
    return [row[3] for row in readings(path, **settings)]


def test_a_utf_16_export_is_read_beside_a_utf_8_tag_table(write):
    export = write('"Time"\t"Kühler"\r\n2026-03-14 10:00:00\t2.5\r\n', encoding="utf-16")
    tags = write("tag,machine,signal\nKühler,Süd,vibration\n", "tags.csv")
    assert readings(export, tags=tags) == [("Süd", TEN, None, {"vibration": 2.5})]


def test_an_xls_workbook_is_read(tmp_path):
    book, when = xlwt.Workbook(), xlwt.easyxf(num_format_str="dd.mm.yyyy hh:mm")
    book.add_sheet("About").write(0, 0, "Plant 4")
    sheet = book.add_sheet("Data")
    for column, cell in enumerate(["Machine", "Time", "Meter", "Vibration"]):
        sheet.write(1, column, cell)
    for column, cell in enumerate([7, datetime.fromisoformat("2026-03-14 10:00"), 1200, 2.125]):
        sheet.write(2, column, cell, *[when] * (column == 1))
    book.save(str(tmp_path / "r.xls"))
    assert readings(tmp_path / "r.xls") == [("7", TEN, 1200, {"vibration": 2.125})]


def influx(*series):
    """An annotated table for each field, measurement and value."""
    return "\r\n".join(
        "#group,false,false,false,false,true,true,true\r\n"
        "#datatype,string,long,dateTime:RFC3339,double,string,string,string\r\n"
        "#default,_result,,,,,,\r\n"
        ",result,table,_time,_value,_field,_measurement,asset\r\n"
        f",,{number},2026-03-14T10:00:00Z,{value},{field},{measurement},P1\r\n"
        for number, (field, measurement, value) in enumerate(series)
    )


def test_each_of_influxdbs_fields_is_a_signal(write, caplog):
    path = write(influx(("temperature", "pump", 61.5), ("vibration", "pump", 2)))
    assert readings(path) == [("P1", TEN, None, {"temperature": 61.5, "vibration": 2})]
    assert "columns not used: result, table, _measurement" in caplog.text


def test_one_field_of_two_measurements_is_not_taken_for_one_signal(write):
    path = write(influx(("value", "temperature", 61.5), ("value", "vibration", 2)))
    with pytest.raises(
        WearlineError, match=r"row 11: 'value' comes with .*'_measurement'.*column=.signal=NAME"
    ):
        readings(path)
    assert values(path, columns={"signal": "_measurement"}) == [{"temperature": 61.5, "vibration": 2}]


def test_winccs_invalid_rows_are_missing_and_never_zero(write, caplog):
    path = write("""
        "VarName";"TimeString";"VarValue";"Validity";"Time_ms"
        "P1_Vib";"14.03.2026 10:00:00";2,5;1;46095416660,67
        "P1_Vib";"14.03.2026 11:00:00";0;0;46095458326,67
        "$RT_OFF$";"14.03.2026 12:00:00";0;2;46095499992,67
        "$RT_COUNT$";4;;;;
        """)
    tags = write("tag,machine,signal\nP1_Vib,P1,vibration\n", "tags.csv")
    assert values(path, tags=tags) == [{"vibration": 2.5}, {"vibration": inf}]
    assert "columns not used: Time_ms" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "machine,meter,heat,v\nA,1 h,60.5 °C,2.5 mm/s\nA,2 h,-3°C,\n",
        "machine;meter;heat;v\nA;1;60,5\u00a0°C;2,5 m/s2\nA;2;-3 °C;\n",
        "machine,meter,signal,value\nA,1,heat,60.5 °C\nA,1,v,2.5\nA,2,heat,-3 °C\n",
        "machine,Meter (h),Heat (°C),v [mm/s]\nA,1,60.5,2.5\nA,2,-3,\n",
    ],
)
def test_a_unit_in_each_cell_or_in_the_heading_is_set_aside(write, text):
    assert readings(write(text)) == [("A", None, 1, {"heat": 60.5, "v": 2.5}), ("A", None, 2, {"heat": -3})]


def test_numbers_in_several_units_are_not_compared(write, caplog):
    path = write("machine,meter,power,v\nA,1,950 W,2\nA,2,1.2 kW,0 Bad\n")
    assert values(path) == [{"v": 2}, {"v": inf}]
    assert "'power' mixes the units W, kW" in caplog.text


def test_brackets_stay_where_they_tell_signals_apart(write):
    path = write("machine,meter,v (mm/s),v (g),heat (DE),load (%)\nA,1,1,2,3,4\n")
    found = values(path, columns={"load (%)": "load (%)"})
    assert found == [{"v (mm/s)": 1, "v (g)": 2, "heat (de)": 3, "load (%)": 4}]


@pytest.mark.parametrize(
    "cell",
    [
        "Sat Mar 14 2026 15:00:00 GMT+0100 (Central European Standard Time)",
        "Sat Mar 14 2026 09:00:00 GMT-0500",
        "14-MAR-26 02.00.00.000000000 PM",
        "14-MAR-26 03.00.00.000000 PM +01:00",
    ],
)
def test_javascripts_and_oracles_times_are_read(write, cell):
    assert readings(write(f"machine,time,v\nA,{cell},1\n"))[0][1] == at("2026-03-14 14:00")


def test_a_time_that_is_refused_is_shown(write):
    path = write("machine,time,event\nA,week 11,failed\n")
    with pytest.raises(WearlineError, match=r"row 2: .*'week 11'"):
        readings(path)
    with pytest.raises(WearlineError, match=r"row 2: .*'week 11'"):
        wearline.lifetimes(path)


def test_a_bar_in_the_text_of_an_sap_list_loses_no_failure(write):
    orders = write("""
        31.12.2026      Dynamic List Display      1
        -----------------------------------------
        |Order|Equipment|Date      |Description |
        |---------------------------------------|
        |41   |A        |15.01.2024|new bearing |
        |42   |A        |25.01.2024|2|bearing   |
        |43   |A        |14.02.2024|bearing     |
        -----------------------------------------
        """)
    rules = '[[files.work_orders]]\nrules = [{ event = "failed", patterns = { Description = "bearing" } }]'
    lives = wearline.lifetimes(orders, config=write(rules, "sap.toml"))
    assert (lives.duration.tolist(), lives.event.tolist()) == ([10, 20], [1, 1])


def test_a_complete_last_row_of_the_supplier_total_is_kept(write):
    machines = write("supplier,machine\nShell,A\nBP,B\nTotal,C\n")
    assert read_machines(machines, FileSettings())["C"] == {"supplier": "Total"}
    assert len(readings(write("supplier,machine,meter\nShell,A,1\nTotal,B,2\n"))) == 2
    lives = wearline.lifetimes(write("supplier,machine,meter,event\nShell,A,5,failed\nTotal,B,7,failed\n"))
    assert lives.duration.tolist() == [5, 7]


CELLS = st.text('ab1 ,;"\n\\é', max_size=4)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8), st.integers(1, 40), st.booleans())
def test_cells_come_back_as_written_wherever_the_blocks_are_cut(tmp_path_factory, rows, block, quote_all):
    text, path = io.StringIO(), tmp_path_factory.mktemp("blocks") / "t.csv"
    writer = csv.writer(text, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    writer.writerows([("machine", "x", "y"), *(("A", *row) for row in rows)])
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grids, "TOP", 1)
        patch.setattr(delimited, "_BLOCK", block)
        chunk = Table(path, FileSettings(), ["machine"]).read()
    assert chunk.rows.tolist() == list(range(2, len(rows) + 2))
    found = list(zip(strings(chunk.columns[1]), strings(chunk.columns[2]), strict=True))
    assert found == [tuple(" ".join(cell.split()) for cell in row) for row in rows]


@pytest.mark.parametrize(("line", "cause"), [("A,1,2,3", "more cells"), ('A,"1,2', "a quote opens here")])
def test_a_fault_far_down_a_file_is_named_by_its_row(write, line, cause):
    path = write("machine,x,y\n" + "A,1,2\n" * 500 + f"{line}\n" + "A,1,2\n" * 5)
    with pytest.raises(WearlineError, match=f"row 502: {cause}"):
        read_machines(path, FileSettings())


def test_a_bare_number_among_numbers_with_a_unit_is_missing(write, caplog):
    assert values(write("machine,meter,v\nA,1,1.5e3 rpm\nA,2,7\nA,3,9 rpm\n")) == [{"v": 1500}, {}, {"v": 9}]
    assert "1 row with no unit for 'v', taken as missing (row 3)" in caplog.text


def test_an_unread_column_of_good_and_bad_stops_a_long_file(write):
    path = write("machine,meter,signal,value,state\nA,1,v,2,Good\nA,2,v,0,BadCommFailure\n")
    with pytest.raises(WearlineError, match=r"row 3: 'state' is 'BadCommFailure'.*quality=state"):
        readings(path)
    assert values(path, columns={"quality": "state"}) == [{"v": 2}, {"v": inf}]


def test_a_failed_formula_in_an_xls_tag_table_is_no_scale_of_one(tmp_path):
    sheet = (book := xlwt.Workbook()).add_sheet("Tags")
    for column, cells in enumerate([("tag", "T1"), ("machine", "A"), ("signal", "v")]):
        for row, cell in enumerate(cells):
            sheet.write(row, column, cell)
    sheet.write(0, 3, "scale")
    sheet.row(1).set_cell_error(3, "#DIV/0!")
    book.save(str(tmp_path / "tags.xls"))
    with pytest.raises(WearlineError, match="row 2: 'scale' is '#DIV/0!'"):
        read_tags(tmp_path / "tags.xls", FileSettings())


def test_no_column_is_dropped_unmentioned(write, tmp_path, caplog):
    read_tags(write("tag,machine,signal,factor\nT1,A,v,10\n"), FileSettings())
    assert "columns not used: factor" in caplog.text
    rules = '[[files.work_orders]]\nevent = "failed"'
    wearline.lifetimes(write("machine,meter,cost\nA,5,100\n"), config=write(rules, "orders.toml"))
    assert "columns not used: cost" in caplog.text
    pd.DataFrame({"machine": ["A"], "meter": [1], "spectrum": [[1, 2]]}).to_parquet(tmp_path / "r.parquet")
    readings(tmp_path / "r.parquet")
    assert "skipped: spectrum" in caplog.text
    readings(write(",machine,meter\nnorth,A,1\n7,A,2\n"))
    assert "1 row with a cell in column 1, which has no name to read it by (row 2)" in caplog.text
    book = openpyxl.Workbook()
    book.active.append(["machine", "meter"])
    book.active.append(["A", 1, 2.5])
    book.save(tmp_path / "r.xlsx")
    readings(tmp_path / "r.xlsx")
    assert "r.xlsx: 1 row with a cell beyond the header" in caplog.text


def test_an_accent_is_the_same_however_it_is_stored(write):
    files = [write("meter,v\n1,5\n", "Ku\u0308hler.csv"), write("machine,meter\nKu\u0308hler,2\nKühler,3\n")]
    assert [row[0] for row in readings(files)] == ["Kühler"] * 3


def test_a_frame_with_a_doubled_column_is_refused():
    frame = pd.DataFrame([["A", 5, "failed", 6]], columns=["machine", "meter", "event", "meter"])
    with pytest.raises(WearlineError, match="two columns are called 'meter'"):
        wearline.lifetimes(frame)
    indexed = frame.iloc[:, :3].set_index("machine", drop=False)
    assert wearline.lifetimes(indexed).to_numpy().tolist() == [["A", 5, 1]]

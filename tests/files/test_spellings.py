"""However a table was saved, it gives the clean file's result or a message that names the cause."""

import gzip
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tables import at, readings
from wearline.core.errors import WearlineError
from wearline.files import delimited, grids, table

CLEAN = """\
machine,time,meter,vibration
007,2026-01-05 06:00:00,1000.5,2.125
NA,2026-01-17 18:30:00,24,-0.5
Kühler,2026-02-03 06:00:00,20500,
"""
EXPECTED = [
    ("007", at("2026-01-05 06:00"), 1000.5, {"vibration": 2.125}),
    ("NA", at("2026-01-17 18:30"), 24, {"vibration": -0.5}),
    ("Kühler", at("2026-02-03 06:00"), 20500, {}),
]
HEADER, *ROWS = CLEAN.splitlines()
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "capitals": CLEAN.replace(HEADER, " Machine ID ,TIMESTAMP,Meter,Vibration"),
    "unit of the meter": CLEAN.replace("meter", "Meter (h)"),
    "title": "Plant 4, machine export\n\nPrinted,2026-03-01\n" + CLEAN,
    "empty rows and columns": "".join(f",{line},,\n,,,,,,\n\n" for line in CLEAN.splitlines()),
    "summed": "\n".join([HEADER, *ROWS, "Total running hours,2026-01-31,21524.5,9"]),
    "pages": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:], "Total,,21524.5,"]),
    "units": "\n".join([HEADER, ",,h,mm/s", *ROWS]),
    "newest first": "\n".join([HEADER, *ROWS[::-1]]),
    "exported twice": "\n".join([HEADER, *ROWS, *ROWS]),
    "pandas index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "german": "machine;time;meter;vibration\n007;05.01.2026 06:00;1.000,5;2,125\n"
    "NA;17.01.2026 18:30;24;-0,5\nKühler;03.02.2026 06:00;20.500;\n",
    "french": "machine;time;meter;vibration\n007;05/01/2026 06:00;1\u202f000,5;2,125\n"
    "NA;17/01/2026 18:30;24;−0,5\nKühler;03/02/2026 06:00;20\u202f500;\n",
    "american": 'machine,time,meter,vibration\n007,1/5/26 6:00 AM,"1,000.5",2.125\n'
    'NA,1/17/26 6:30 PM,24,(0.5)\nKühler,2/3/26 6:00 AM,"20,500",#N/A\n',
    "date and time apart": "machine,date,time,meter,vibration\n007,5 Jan 2026,06:00,1000.5,2.125\n"
    "NA,17-Jan-26,18:30,24,-.5\nKühler,3 Februar 2026,06:00,2.05E+04,\n",
    "zones and unix": "machine,time,meter,vibration\n007,2026-01-05T07:00:00+01:00,1000.5,2.125\n"
    "NA,1768674600000,24,-0.5\nKühler,46056.25,20500,NULL\n",
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("pieces", ["row by row", "at once"])
def test_a_text_file_gives_the_clean_result(tmp_path, monkeypatch, way, pieces):
    if pieces == "row by row":
        monkeypatch.setattr(table, "_CHUNK_CELLS", 1)
        monkeypatch.setattr(delimited, "_BLOCK", 1)
        monkeypatch.setattr(grids, "TOP", {"title": 4, "separator hint": 2}.get(way, 1))
    (tmp_path / "saved.csv").write_bytes(SAVED[way].encode())
    assert readings(tmp_path / "saved.csv") == EXPECTED


def test_a_gzipped_file_gives_the_clean_result(tmp_path):
    (tmp_path / "r.tsv.gz").write_bytes(gzip.compress(SAVED["tabs"].encode()))
    assert readings(tmp_path / "r.tsv.gz") == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excels_encodings_give_the_clean_result(write, encoding):
    assert readings(write(CLEAN, encoding=encoding)) == EXPECTED


@pytest.mark.parametrize("name", ["°C", "Müller", "µ²€“äÖñ×½"])
@pytest.mark.parametrize(("first", "rows"), [('"', 0), ("°", 0), ("m", 3000)])
def test_no_text_is_taken_for_another_encoding(tmp_path, name, first, rows):
    path = tmp_path / "r.csv"
    text = f"{first}{first}\nmachine,meter\n" + "".join(f"B,{n}\n" for n in range(rows)) + f"{name},9999\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        path.write_text(text, encoding)
        assert readings(path)[-1][0] == name


def test_any_other_encoding_can_be_named(write):
    assert readings(write("machine,meter\n水泵,1\n", encoding="gbk"), encoding="gbk")[0][0] == "水泵"
    with pytest.raises(WearlineError, match=r"not UTF-8, UTF-16 or Windows-1252.*encoding="):
        readings(write("machine,meter\nŤ,1\n", encoding="cp1250"))


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    for name in sheets:
        sheet = book.create_sheet(name)
        sheet.append(["Plant 4"])
        sheet.append(["Machine", "Date", "Time", "Meter", "Vibration"])
        sheet.append([7, date(2026, 1, 5), time(6), timedelta(hours=1000.5), 2.125])
        sheet.append(["NA", date(2026, 1, 17), time(18, 30), "24", "-0,5"])
        sheet.append(["Kühler", date(2026, 2, 3), time(6), 20500, None])
        sheet["A3"].number_format = "000"
    book.save(path)
    return path


def test_a_workbook_gives_the_clean_result(tmp_path):
    assert readings(workbook(tmp_path / "r.xlsx", "Data")) == EXPECTED


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    path = workbook(tmp_path / "r.xlsx", "2025", "2026")
    with pytest.raises(WearlineError, match="2025, 2026 all fit; choose one with `sheet=`"):
        readings(path)
    assert readings(path, sheet="2026") == EXPECTED


@pytest.mark.parametrize("kind", ["naive", "zoned", "float milliseconds", "integer seconds"])
def test_parquet_gives_the_clean_result(tmp_path, kind):
    seconds = [row[1] for row in EXPECTED]
    moments = [datetime.fromtimestamp(x, UTC) for x in seconds]
    times = {
        "naive": pa.array([moment.replace(tzinfo=None) for moment in moments]),
        "zoned": pa.array(moments, pa.timestamp("ms", "Asia/Kolkata")),
        "float milliseconds": pa.array([1000 * x for x in seconds]),
        "integer seconds": pa.array(map(int, seconds)),
    }
    columns = {
        "machine": pa.array([b"007", b"NA", "Kühler".encode()]).dictionary_encode(),
        "time": times[kind],
        "meter": pa.array([timedelta(hours=row[2]) for row in EXPECTED]),
        "vibration": pa.array([Decimal("2.125"), Decimal("-0.5"), None]),
    }
    pq.write_table(pa.table(columns), tmp_path / "r.parquet")
    assert readings(tmp_path / "r.parquet") == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "machine,time,v\nA,01/02/2026,1\n",
            "row 2: '01/02/2026' may be day first or month first.*date_order=",
        ),
        ("machine,time,v\nA,13.02.2026,1\nA,03/04/2026,1\n", "row 3: '03/04/2026' may be day first"),
        ("machine,time,v\nA,13/02/2026,1\nA,02/14/2026,1\n", "the dates mix orders"),
        (
            "machine;meter;v\nA;1.234;1\n",
            "row 2: 'meter' is 1.234, which may be 1234 or a fraction.*decimal=",
        ),
        ('machine,meter,v\nA,1,"1,234"\n', "row 2: 'v' is 1,234.*decimal="),
        ("machine,time,v\nA,1.76723E+12,1\n", "row 2: the time is not a full date"),
        ("machine,time,v\nA,1,1\nA,2,1\n", "row 2: .*column=.meter=NAME"),
        ("machine,time,v\nA,12:30.0,1\n", "row 2: the time is not a full date"),
        ("machine,time,v\nA,5 Jan 2026 06:00 CST,1\n", "row 2: the time is not a full date"),
        ("machine,meter,v\nA,1,2,5\nA,2,2,6\nA,3,3\n", "row 2: more cells than the header"),
        ("machine,meter,v\nA,1,1\n,2,1\n,3,1\n", "row 3: the machine is empty in most rows"),
        ("machine,meter,v,V\nA,1,1,2\n", "two columns are called 'V'"),
        ('machine,meter,v\n"A,1,1\nA,2,1\n', "row 2: a quote opens here"),
        ("unit,meter,v\nA,1,1\n", "no column 'machine', only unit, meter, v.*column=.machine=NAME"),
        ("machine,cycle,v\nA,1,1\n", "no column 'time' or 'meter'"),
        ("machine,meter,kind,value\nA,1,x,1\nA,1,y,2\n", "row 3: .*column=.signal=NAME"),
        ("machine,date,hour\n" + "".join(f"A,2026-01-01,{n}\n" for n in range(3)), "exported in full"),
        ("machine,meter,v\n", "no rows under the header"),
        ("", "the file is empty"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(write, text, cause):
    with pytest.raises(WearlineError, match=f"table.csv.*{cause}"):
        readings(write(text))


def test_an_id_that_a_spreadsheet_rounded_is_refused(write):
    with pytest.raises(WearlineError, match="rounded a machine's name"):
        readings(write("machine,meter\n1.23457E+11,1\n"))


def test_the_option_that_a_message_names_settles_the_doubt(write):
    path = write("machine;time;v\nA;01/02/2026;1.250\n")
    assert readings(path, date_order="dmy", decimal=",") == [("A", at("2026-02-01 00:00"), None, {"v": 1250})]
    assert readings(path, date_order="mdy", decimal=".") == [("A", at("2026-01-02 00:00"), None, {"v": 1.25})]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("r.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cannot be read"),
        ("r.xlsx", b"PK\x03\x04 and no more", "cannot be read"),
        ("r.parquet", b"PAR1 and no more", "cannot be read"),
        ("r.xls", b"\xd0\xcf\x11\xe0", "cannot be read"),
    ],
    ids=["gzip", "xlsx", "parquet", "xls"],
)
def test_a_damaged_file_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(WearlineError, match=cause):
        readings(tmp_path / name)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.integers(0, 4),
    st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (".", "'")]),
)
def test_no_locales_numbers_are_misread(tmp_path_factory, numbers, places, marks):
    values, path = [number / 10**places for number in numbers], tmp_path_factory.mktemp("n") / "r.csv"
    cells = [f"{x:,.{places}f}".translate({ord("."): marks[0], ord(","): marks[1]}) for x in values]
    path.write_text("machine;meter;v\n" + "".join(f"A;{n};{cell}\n" for n, cell in enumerate(cells)))
    try:
        found = readings(path)
    except WearlineError as error:
        assert "decimal=" in str(error)
        found = readings(path, decimal=marks[0])
    assert [row[3]["v"] for row in found] == pytest.approx(values, rel=1e-6)


@given(
    st.lists(st.dates(date(1990, 1, 1), date(2060, 1, 1)), min_size=1, max_size=4, unique=True),
    st.sampled_from(
        [
            ("%d/%m/%Y", "dmy"),
            ("%m/%d/%y", "mdy"),
            ("%d.%m.%y", "dmy"),
            ("%y-%m-%d", "ymd"),
            ("%b %d %Y", None),
        ]
    ),
)
def test_no_locales_dates_are_misread(tmp_path_factory, days, style):
    path = tmp_path_factory.mktemp("d") / "r.csv"
    path.write_text("machine,time,v\n" + "".join(f"A,{day.strftime(style[0])},1\n" for day in days))
    try:
        found = readings(path)
    except WearlineError as error:
        assert f'date_order="{style[1]}"' in str(error)
        found = readings(path, date_order=style[1])
    assert [row[1] for row in found] == [at(f"{day} 00:00") for day in sorted(days)]


@pytest.mark.parametrize("arrange", [list, sorted, reversed])
def test_the_hour_that_repeats_in_autumn_keeps_both_passes(write, arrange):
    moments = pd.date_range("2025-10-25 23:00", periods=10, freq="30min", tz="UTC")
    rows = [f"A,{moment.tz_convert('Europe/Berlin'):%Y-%m-%d %H:%M},{n}" for n, moment in enumerate(moments)]
    found = readings(write("\n".join(["machine,time,v", *arrange(rows)])), timezone="Europe/Berlin")
    assert [(row[1], row[3]["v"]) for row in found] == [(m.timestamp(), n) for n, m in enumerate(moments)]


def test_a_time_that_states_its_zone_ignores_the_option(write):
    path = write("machine,time,v\nA,2026-07-01T12:00Z,1\nA,2026-07-02 12:00,1\n")
    found = readings(path, timezone="America/Chicago")
    assert [row[1] for row in found] == [at("2026-07-01 12:00"), at("2026-07-02 17:00")]
    with pytest.raises(WearlineError, match="'Chicago' is not a time zone"):
        readings(path, timezone="Chicago")


@given(
    st.lists(st.integers(0, 86399), min_size=1, max_size=4, unique=True),
    st.sampled_from(["%m/%d/%Y %I:%M:%S %p", "%m/%d/%y %I:%M:%S%p", "%d.%m.%Y %H:%M:%S.%f", 1, 10**3, 10**9]),
)
def test_no_time_of_day_is_misread(tmp_path_factory, seconds, style):
    path = tmp_path_factory.mktemp("t") / "r.csv"
    times = [int(at("2026-01-31 00:00")) + x for x in (0, *seconds, 43200)]
    cells = [
        x * style if type(style) is int else datetime.fromtimestamp(x, UTC).strftime(style) for x in times
    ]
    path.write_text("machine,time,v\n" + "".join(f"A,{cell},1\n" for cell in cells))
    assert [row[1] for row in readings(path)] == pytest.approx(sorted(set(times)), abs=1e-6, rel=0)

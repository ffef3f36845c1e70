import csv
import json

import pytest

from tests.support.models import wear_model, wearing
from tests.support.rig import T0, Rig
from tests.support.tables import invoke, readings, write_readings
from wearline.core.events import Event

NAMES = ("=1+1", "[red]007", "NA")
WORN, RENEWED, YOUNG = (
    wearing(name, hours, time=T0) for name, hours in zip(NAMES, (110, 110, 30), strict=True)
)


@pytest.fixture
def replay(tmp_path, wear_bundle):
    (tmp_path / "events.csv").write_text(f"machine,meter,event\n{NAMES[1]},110,failed\n")
    files = ("--readings", write_readings(tmp_path / "r.csv", WORN + RENEWED + YOUNG))
    files += ("--events", tmp_path / "events.csv")
    return lambda *options, **more: invoke("replay", "--model", wear_bundle, *files, *options, **more)


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_last_forecasts_are_those_of_the_engine_on_a_stream(replay):
    rig = Rig(wear_model()).send(*WORN, *RENEWED, Event(NAMES[1], "failed", meter=110), *YOUNG)
    last = objects(replay("--json", "--last"))
    assert {one["machine"]: one["age"] for one in last} == dict(zip(NAMES, (110, 0, 30), strict=True))
    for one in last:
        assert one["remaining_mean"] == pytest.approx(
            rig.forecast(one["machine"])["remaining_mean"], rel=1e-4
        )


def test_json_has_a_forecast_for_every_reading_and_event_in_order(replay):
    every = objects(replay("--json"))
    assert [one["age"] for one in every if one["machine"] == NAMES[1]] == [*range(1, 111), 0]
    assert len(every) == 251


def test_the_table_puts_the_most_urgent_first_and_names_as_they_are(replay):
    header, first, *rest = replay().stdout.splitlines()
    assert header.startswith("machine") and first.startswith("=1+1 ") and " replace " in first
    assert {line.split()[0] for line in rest} == set(NAMES[1:])


def test_alerts_fire_once_and_resolve(replay):
    alerts = [
        (a["machine"], a["status"]) for a in objects(replay("--alerts", "--json")) if a["kind"] == "replace"
    ]
    assert sorted(alerts) == [(NAMES[0], "firing"), (NAMES[1], "firing"), (NAMES[1], "resolved")]
    assert "Replace =1+1: about" in replay("--alerts").stdout


@pytest.mark.parametrize("view", ["--last", "--alerts"])
def test_no_cell_of_the_csv_is_a_formula(replay, tmp_path, view):
    replay(view, "--out", tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text("utf-8-sig")
    cells = [cell for row in csv.reader(text.splitlines()) for cell in row]
    assert "'=1+1" in cells and not any(cell.startswith(("=", "+", "@")) for cell in cells)
    assert text == replay(view, "--csv").stdout


def test_names_survive_a_round_trip_through_the_csv(replay, tmp_path):
    replay("--last", "--out", tmp_path / "out.csv")
    assert {row[0] for row in readings(tmp_path / "out.csv")} == set(NAMES)


def test_readings_without_the_models_signals_are_refused(tmp_path, wear_bundle):
    (tmp_path / "r.csv").write_text("machine,meter,Vib\nA,1,2\n")
    command = ("replay", "--model", wear_bundle, "--readings", tmp_path / "r.csv")
    assert "none of the model's signals" in invoke(*command, ok=False).stderr
    assert "missing_signal" in invoke(*command, "--column", "vibration=vib").stdout


def test_with_only_events_parts_age_up_to_the_last_of_them(tmp_path):
    invoke("assume", "--shape", 3, "--scale", 100, "--unit", "days", "--out", tmp_path / "model")
    (tmp_path / "e.csv").write_text("machine,time,event\nA,2026-01-01,installed\nB,2026-04-01,failed\n")
    last = objects(
        invoke("replay", "--model", tmp_path / "model", "--events", tmp_path / "e.csv", "--last", "--json")
    )
    assert [(one["age"], one["action"]) for one in last] == [(90, "replace"), (0, "run")]


def test_the_model_is_never_overwritten(replay, wear_bundle):
    assert "name another file" in replay("--out", wear_bundle / "manifest.json", ok=False).stderr

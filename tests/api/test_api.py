"""The Python API, as a notebook uses it."""

import json
import subprocess
import sys

import pandas as pd
import pytest

import wearline
from tests.support.tables import invoke
from wearline.core.forecast.figures import FIELDS
from wearline.core.words import as_flags


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    invoke("simulate", "--out", folder := tmp_path_factory.mktemp("history"), "--machines", 8)
    return folder


@pytest.fixture(scope="module")
def tables(folder):
    return [pd.read_csv(folder / f"{name}.csv", parse_dates=["time"]) for name in ("readings", "events")]


def test_importing_it_loads_no_large_library():
    code = "import sys, wearline; print(*{'numpy', 'pandas', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_modules_that_the_first_manual_named_are_where_it_said():
    modules = "wearline.files.history, wearline.files.settings, wearline_training.sensor.train, "
    exec(
        f"import {modules} wearline_simulators.pumps, wearline_simulators.batches, wearline_simulators.demo.rebuild"
    )


def test_a_model_trained_on_dataframes_is_saved_loaded_and_replayed_as_the_commands_do(
    folder, tables, tmp_path
):
    model = wearline.train(*tables, conditions=["load"])
    model.save(tmp_path / "model")
    assert wearline.load(tmp_path / "model").manifest.checksum == model.manifest.checksum
    run = wearline.replay(model, *tables, planned_cost=1, failure_cost=8)
    assert list(run.forecasts.columns) == list(FIELDS)
    assert {"plan", "replace"} <= set(run.alerts.kind) and run.alerts.summary.str.len().min() > 0
    files = ("--readings", folder / "readings.csv", "--events", folder / "events.csv")
    costs = ("--planned-cost", 1, "--failure-cost", 8)
    lines = invoke("replay", "--model", tmp_path / "model", *files, *costs, "--json").stdout.splitlines()
    assert run.forecasts.remaining_median.tolist() == pytest.approx(
        [json.loads(line)["remaining_median"] for line in lines], rel=1e-4
    )


def test_a_report_has_the_figures_that_json_prints_and_a_page(tables, tmp_path):
    lives = wearline.lifetimes(tables[1], tables[0])
    report = wearline.analyze(lives, duration="duration", event="event")
    lives.to_csv(tmp_path / "lifetimes", index=False)
    flags = ("--lifetimes", tmp_path / "lifetimes", "--duration", "duration", "--event", "event")
    assert json.loads(json.dumps(report.to_dict())) == json.loads(invoke("analyze", *flags, "--json").stdout)
    report.save(tmp_path / "report.html")
    assert "<h1" in (tmp_path / "report.html").read_text() and report._repr_html_().startswith("<iframe")


def test_an_index_and_a_column_of_mixed_types_are_read(tables):
    readings = tables[0].head(50).astype({"vibration": object}).set_index(["machine", "time"])
    readings.iloc[3, readings.columns.get_loc("vibration")] = "Shutdown"
    assert len(wearline.replay(wearline.assume(2, 1000), readings).forecasts) == 50


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"condition": "load"}, "there is no keyword 'condition'. Did you mean 'conditions'?"),
        ({"conditions": "speed"}, "`conditions=` names 'speed'"),
        ({"ignore": "machine"}, "events: there is no column 'machine'"),
        ({"date_order": "dym"}, "date_order"),
        ({"machines": 5}, "`machines=` must be a DataFrame or a path"),
    ],
)
def test_bad_input_raises_an_error_that_names_a_keyword_and_no_flag(tables, keywords, message):
    with pytest.raises(wearline.WearlineError) as raised:
        wearline.train(*tables, **keywords)
    assert message in str(raised.value) and "--" not in str(raised.value)


def test_the_command_line_shows_a_keyword_as_its_flag():
    text = 'give `date_order="dmy"`, `ignore="Life left"` or `keep=`'
    assert as_flags(text) == "give --date-order dmy, --ignore 'Life left' or --keep"

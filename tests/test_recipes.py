"""The recipes in examples/, run as they are written."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.servers import ROOT, data_folder, wait_for
from tests.support.tables import invoke
from tests.support.worker import Worker


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for path in data_folder("work-orders").glob("*.csv"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def recipe(name, folder):
    """Copies the example's settings, and returns the arguments of the commands in its comment."""
    text = Path(shutil.copy(ROOT / "examples" / name, folder)).read_text("utf-8")
    script = "".join(re.findall(r"^#     (.*\n)", text, re.M)).replace("\\\n", "")

    def unroll(loop):
        return "".join(loop[2].replace("$part", part) for part in loop[1].split())

    script = re.sub(r"for part in (.*?); do\n(.*?)done\n", unroll, script, flags=re.S)
    return [shlex.split(line)[1:] for line in script.splitlines()]


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_one_worker_serves_four_components_from_a_maintenance_log(folder, mosquitto):
    *steps, run, record = recipe("pdm.toml", folder)
    for step in steps:
        invoke(*step)
    failures = table(folder / "PdM_failures.csv")
    for part in ("comp1", "comp2", "comp3", "comp4"):
        found = sum(int(life["event"]) for life in table(folder / f"{part}.csv"))
        assert found == sum(row["failure"] == part for row in failures)

    with Worker(folder, *run[1:-1], mosquitto.url) as worker:

        def ages():
            return {one["component"]: one["age"] for one in worker.get("/api/machines/1")["components"]}

        wait_for(lambda: min(ages().values()) > 3000, "the parts to age up to today")
        invoke(*record[:-1], mosquitto.url, "--wait", 120)
        assert {part: age < 1 for part, age in ages().items()} == {f"comp{n}": n == 2 for n in (1, 2, 3, 4)}
        assert len(worker.forecasts()) == 400


def test_free_text_work_orders_lead_to_a_report(folder):
    lifetimes, analyze = recipe("teeth.toml", folder)
    invoke(*lifetimes)
    lives, left_out = table(folder / "teeth.csv"), table(folder / "unmatched.csv")
    # Each order is left out, or is a renewal: one for each life that it begins.
    assert len({row["row"] for row in left_out if row["reason"].startswith("left out")}) + len(lives) == 5485
    figures = json.loads(invoke(*analyze, "--json").stdout)
    assert figures["weibull"]["shape"] < 1 and figures["replacement"]["age"] is None
    assert "<svg" in (page := (folder / "teeth.html").read_text("utf-8")) or "<img" in page

import csv
from math import nan

import pandas as pd
import pytest

import wearline
from tests.support.keeping import Keeping
from tests.support.models import wearing
from tests.support.rig import T0
from tests.support.tables import invoke
from wearline.core.events import Event, Reading

HOUR = 3600.0


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("megabytes", [None, 0.02])
def test_a_backfilled_history_comes_back_with_the_same_lives(tmp_path, store_url, wear_bundle, megabytes):
    given, out = tmp_path / "given", tmp_path / "out"
    invoke("simulate", "--out", given, "--machines", 2)
    Keeping(store_url, megabytes=megabytes).close()
    invoke(
        "backfill",
        "--store",
        store_url,
        "--readings",
        given / "readings.csv",
        "--events",
        given / "events.csv",
    )
    printed = invoke("export", "--store", store_url, "--out", out).stdout
    before, after = (wearline.lifetimes(x / "events.csv", x / "readings.csv") for x in (given, out))
    pd.testing.assert_frame_equal(before, after)
    assert before["event"].sum() >= 2
    assert ("means of several" in printed) == bool(megabytes)
    if not megabytes:
        sent, kept = (pd.read_csv(x / "readings.csv").sort_values(["machine", "time"]) for x in (given, out))
        pd.testing.assert_frame_equal(sent.reset_index(drop=True), kept.reset_index(drop=True))


def test_text_stays_text_and_what_was_taken_back_is_left_out(tmp_path, wear_bundle):
    name = '=1+1, "Pümpe"'
    with Keeping(tmp_path / "s.db", wear_bundle) as site:
        site.send(
            [Event(name, "installed", T0, 0.0, attributes={"maker": "@acme"}), *wearing(name, 105, time=T0)]
        )
        site.send([Event(name, "failed", T0 + 105 * HOUR, mode="seal", note="=cmd()\nleak", by="+Ann")])
        site.send([*wearing(name, 5, 105, 105, time=T0), Event(name, "replaced", T0 + 110 * HOUR)])
        site.send([Event(name, "retracted", T0 + 110 * HOUR)])
        invoke("export", "--store", tmp_path / "s.db", "--out", tmp_path / "out")
    out = tmp_path / "out"
    installation, failure = rows(out / "events.csv")
    assert [failure[key] for key in ("meter", "mode", "note", "by")] == [
        "105.0",
        "seal",
        "'=cmd()\nleak",
        "'+Ann",
    ]
    assert (installation["machine"], installation["attributes.maker"]) == (f"'{name}", "'@acme")
    assert [alert["resolution"] for alert in rows(out / "alerts.csv")[:2]] == ["superseded", "renewed"]
    lives = wearline.lifetimes(out / "events.csv", out / "readings.csv")
    assert (lives["machine"].tolist(), lives["duration"].tolist()) == ([name, name], [105, 5])


def test_the_meter_is_exported_without_its_reset(tmp_path, wear_bundle):
    meters = [*range(100, 120), *range(10)]
    with Keeping(tmp_path / "s.db", wear_bundle) as site:
        site.send([Reading("m", T0 + n * HOUR, float(x), {"load": 1.0}) for n, x in enumerate(meters)])
    invoke("export", "--store", tmp_path / "s.db", "--out", tmp_path / "out")
    assert [float(row["meter"]) for row in rows(tmp_path / "out/readings.csv")] == list(range(100, 130))


def test_it_overwrites_nothing_and_names_an_empty_store(tmp_path, wear_bundle):
    arguments = ("export", "--store", tmp_path / "s.db", "--out", tmp_path)
    assert "there is no store" in invoke(*arguments, ok=False).stderr
    with Keeping(tmp_path / "s.db", wear_bundle) as site:
        assert "no history yet" in invoke(*arguments, ok=False).stderr
        site.send([Reading("m", nan, 1.0, {"load": 1.0})])
    (tmp_path / "events.csv").write_text("mine")
    assert "already has events.csv" in invoke(*arguments, ok=False).stderr
    assert (tmp_path / "events.csv").read_text() == "mine"

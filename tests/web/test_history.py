import numpy as np
import pytest

import wearline
from tests.support.healthy import CONDITIONS, RUNNING, day, healthy_pumps, shifted
from tests.support.models import wearing
from tests.support.site import Site
from tests.support.worker import http
from wearline.config.settings import SignalSettings
from wearline.core.events import Event
from wearline.web import track_record

START = 1.7e9


def at(hours):
    return START + 3600 * hours


@pytest.fixture
def site(wear_bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(track_record, "_REUSE", 0)
    with Site(
        wear_bundle, tmp_path / "state.db", signals={"vibration": SignalSettings(alarm_above=50)}
    ) as site:
        yield site


def test_the_history_has_every_life_with_its_events_alerts_and_limits(site):
    site.send(*wearing("m", 105, time=START), Event("m", "failed", at(105), 105.0, mode="seal"))
    site.send(*wearing("m", 20, start=105, installed=105, time=START))
    history = site.get("/api/history/m")
    points = history["signals"]["vibration"]
    assert (points[-1]["life"], points[-1]["age"], points[-1]["position"]) == (1, 20, 125)
    sent = [reading.values["vibration"] for reading in wearing("m", 105)]
    assert max(point["high"] for point in points if point["life"] == 0) == pytest.approx(max(sent), rel=1e-3)
    assert [(event["kind"], event["mode"], event["age"]) for event in history["events"]] == [
        ("failed", "seal", 105)
    ]
    ends = [(alert["kind"], alert["resolution"]) for alert in history["alerts"]]
    assert history["limits"] == {"vibration": {"alarm_above": 50, "alarm_below": None}}
    assert ends == [("plan", "superseded"), ("replace", "renewed")]

    zoomed = site.get(f"/api/history/m?since={at(50)}&until={at(60)}")["signals"]["vibration"]
    assert zoomed == [point for point in points if 50 <= point["position"] <= 60]
    assert 2 <= len(site.get("/api/history/m?points=20")["signals"]["vibration"]) <= 20


def test_normal_follows_the_load_so_that_only_wear_leaves_it(site):
    site.send(*wearing("m", 60, time=START, rate=0), *wearing("m", 40, start=60, installed=60, time=START))
    points = site.get("/api/history/m")["signals"]["vibration"]
    excess = np.array([point["mean"] - point["normal_high"] for point in points])
    assert excess == pytest.approx([max(0.1 * (point["position"] - 60), 0) for point in points], abs=0.05)


def test_normal_is_the_range_that_a_changed_alert_is_held_to(tmp_path):
    wearline.train(healthy_pumps(days=120), conditions=CONDITIONS, running=RUNNING).save(tmp_path / "model")
    readings = shifted(healthy_pumps(1, days=120, seed=1, stops=False), "vibration", 2, since=100)
    with Site(tmp_path / "model", tmp_path / "state.db") as site:
        rows = readings.to_dict("records")
        site.receive(
            [
                {"machine": row.pop("machine"), "time": row.pop("time").timestamp(), "values": row}
                for row in rows
            ]
        )
        history = site.get("/api/history/pump-1")
    assert [alert["kind"] for alert in history["alerts"] if not alert["resolution"]] == ["changed"]
    points = history["signals"]["vibration"]
    outside = np.array([not one["normal_low"] <= one["mean"] <= one["normal_high"] for one in points])
    worn = np.array([one["time"] >= day(102).isoformat() for one in points])
    assert outside[worn].all() and outside[~worn].mean() < 0.1


@pytest.mark.parametrize(
    ("path", "status"),
    [("nobody", 404), ("m%01", 404), ("m?since=x", 400), ("m?points=inf", 400), ("m?component=x", 400)],
)
def test_a_bad_question_about_history_is_an_error(site, path, status):
    site.send(*wearing("m", 5))
    assert http(f"{site.url}/api/history/{path}")[0] == status


def test_the_track_record_tells_warned_from_missed_and_needless(site):
    site.send(*wearing("warned", 105, time=START), Event("warned", "failed", at(105), 105.0))
    first = site.get("/api/history/warned")["alerts"][0]
    # The last life's alerts are no warning of the next failure.
    site.send(
        *wearing("warned", 20, start=105, installed=105, time=START),
        Event("warned", "failed", at(125), 125.0),
    )
    site.send(*wearing("sound", 105, time=START), Event("sound", "inspected", at(106), 105.0))
    site.send(
        *wearing("mistake", 20, time=START),
        Event("mistake", "failed", at(20), 20.0),
        Event("mistake", "retracted", at(20)),
    )
    # Nor is an alert that fired after the failure, as a back-dated event shows.
    site.send(*wearing("late", 105, time=START), Event("late", "failed", at(30), 30.0))
    record = site.get("/api/track-record")
    cases = [(case["machine"], case["outcome"]) for case in record["items"]]
    assert cases == [("warned", "missed"), ("sound", "needless"), ("warned", "warned"), ("late", "missed")]
    (totals,) = record["components"]
    assert [totals[name] for name in ("failures", "observed", "warned", "missed", "needless")] == [
        3,
        3,
        1,
        2,
        1,
    ]
    assert totals["median_warning"] == 105 - first["age"] > 0
    assert totals["predicted"] == pytest.approx(site.metric("wearline_failures_predicted_total"), rel=0.01)

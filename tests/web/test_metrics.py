import re
import time

import pytest

from tests.support.models import wearing
from tests.support.servers import ROOT
from tests.support.site import AWKWARD, Site, newcomers
from tests.support.worker import http
from wearline.config.settings import ComponentSettings, Limits
from wearline.core.events import Event


@pytest.fixture
def site(wear_bundle, tmp_path):
    with Site(wear_bundle, tmp_path / "state.db", limits=Limits(metric_parts=5)) as site:
        yield site


def exported(site):
    return {sample.labels["machine"] for sample in site.samples() if "machine" in sample.labels}


def test_a_parts_series_are_its_forecast(site):
    site.send(*wearing("m", 92))
    forecast = site.machine("m")
    for name in ("age", "hazard", "failure_probability", "replace_in", "remaining_low", "remaining_high"):
        found = site.metric(f"wearline_part_{name}", machine="m", component="main", unit="hours")
        assert found == pytest.approx(forecast[name], rel=1e-6)
    assert site.metric("wearline_part_urgency") == 2
    assert (
        site.metric("wearline_open_alerts", kind="plan")
        == site.metric("wearline_outbox_alerts", sink="log")
        == 1
    )


def test_past_the_cap_the_most_urgent_stay_and_the_rest_are_counted(site):
    worn = [f"worn-{k}" for k in range(5)]
    site.send(*newcomers(50), *(r for k, name in enumerate(worn) for r in wearing(name, 60 + 10 * k)))
    assert exported(site) == set(worn)
    assert site.metric("wearline_parts_omitted") == 50
    assert site.metric("wearline_parts") == site.metric("wearline_machines") == 55


def test_series_go_when_a_machine_retires_or_its_shard_is_released(site):
    site.send(*wearing("kept", 5), *wearing("retired", 105))
    site.send(Event("retired", "retired", meter=105.0))
    assert exported(site) == {"kept"}
    assert (site.metric("wearline_machines"), site.metric("wearline_open_alerts")) == (1, 0)
    site.pipeline.release()
    assert exported(site) == set()
    assert site.metric("wearline_ready") == 0


def test_names_stay_text_in_labels(site):
    names = {*AWKWARD, 'a\\n"} 1'}
    site.send(*(reading for name in names for reading in wearing(name, 1)))
    assert exported(site) == names


def test_two_models_of_one_component_share_its_totals(wear_bundle, tmp_path):
    special = (ComponentSettings(model=wear_bundle, machines=("a*",)),)
    with Site(wear_bundle, tmp_path / "state.db", components=special) as site:
        site.send(*wearing("a", 5), *wearing("b", 5))
        series = [(sample.name, *sample.labels.items()) for sample in site.samples()]
        assert len(series) == len(set(series))
        assert site.metric("wearline_parts", component="main", action="run") == 2


def test_input_is_counted_by_outcome_and_failures_against_the_prediction(site):
    site.send(*wearing("m", 105), *wearing("m", 2))
    site.send(Event("m", "failed", meter=105.0))
    site.receive(b"not json")
    counts = [
        site.metric("wearline_readings_total", outcome=name) for name in ("applied", "duplicate", "rejected")
    ]
    assert counts == [105, 2, 1]
    assert site.metric("wearline_failures_observed_total", component="main") == 1
    assert site.metric("wearline_failures_predicted_total", component="main") > 0


def test_the_latest_readings_time_does_not_depend_on_its_place_in_a_batch(site):
    name, start = "wearline_last_reading_timestamp_seconds", 1.7e9
    site.send(*wearing("ahead", 3, time=start), *wearing("behind", 1, time=start))
    assert site.metric(name) == start + 3 * 3600
    before = time.time()
    site.send(*wearing("meter-only", 1))
    assert before <= site.metric(name) <= time.time()


def test_latencies_add_up_across_scrapes(site):
    site.worker.counts.latencies.extend([0.01, 0.011])
    site.samples()
    site.worker.counts.latencies.append(100.0)
    buckets = {s.labels["le"]: s.value for s in site.samples() if "le" in s.labels}
    assert [buckets[bound] for bound in ("0.005", "0.01", "60.0", "+Inf")] == [0, 1, 2, 3]
    assert site.metric("wearline_commit_latency_seconds_sum") == pytest.approx(100.021)


def test_the_docs_list_exactly_the_metrics(site):
    counts = site.worker.counts
    counts.consumer_lag, counts.broker_dropped, counts.newest = {0: 1}, 0, 1.0
    served = set(re.findall(r"# TYPE wearline_(\w+)", http(site.url + "/metrics")[1]))
    text = (ROOT / "docs/reference/api.md").read_text("utf-8").partition("## Metrics")[2]
    first_cells = " ".join(re.findall(r"^\|([^|]*)", text, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == served

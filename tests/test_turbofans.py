"""NASA's FD001 engines, from training through Mosquitto and Redis to the API and the alerts."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.servers import Process, wait_for
from tests.support.trained import fd001_bundle, fd001_files
from tests.support.worker import WEARLINE, Listener, Worker, as_served, wearline
from wearline.core.forecast.figures import FIGURES

pytestmark = pytest.mark.xdist_group("turbofans")
HORIZON = 125


@pytest.fixture(scope="module")
def replayed():
    arguments = ["--readings", fd001_files().test_readings, "--horizon", HORIZON, "--last", "--json"]
    lines = wearline("replay", "--model", fd001_bundle(), *arguments).stdout.splitlines()
    return {forecast["machine"]: as_served(forecast) for forecast in map(json.loads, lines)}


@pytest.fixture
def worker(tmp_path, mosquitto, redis_server):
    arguments = ["--mqtt", mosquitto.url, "--store", redis_server.url, "--horizon", HORIZON]
    with Worker(tmp_path, "--model", fd001_bundle(), *arguments) as running:
        yield running


def play(table, broker, folder):
    table.to_csv(folder / "played.csv", index=False)
    wearline("simulate", "--readings", folder / "played.csv", "--mqtt", broker.url, "--rate", 0)


def assert_same(worker, replayed):
    found = {machine: forecast for (machine, _), forecast in worker.forecasts().items()}
    assert found.keys() == replayed.keys()
    for machine, expected in replayed.items():
        for name in FIGURES:
            assert found[machine][name] == pytest.approx(expected[name], rel=1e-4), (machine, name)
        for name in ("age", "action", "risk_group", "flags"):
            assert found[machine][name] == expected[name], (machine, name)
    return found


def test_streamed_test_engines_match_replay_and_the_truth(worker, mosquitto, replayed, tmp_path):
    readings = pd.read_csv(fd001_files().test_readings)
    play(readings, mosquitto, tmp_path)
    worker.wait_for_readings(len(readings))
    found = assert_same(worker, replayed)
    truth = pd.read_csv(fd001_files().test_truth, index_col="machine")["remaining"].clip(upper=HORIZON)
    errors = [found[machine]["remaining_within_horizon"] - left for machine, left in truth.items()]
    assert len(errors) == 100
    assert np.sqrt(np.mean(np.square(errors))) <= 11.0


def test_a_restart_in_mid_stream_changes_nothing(worker, mosquitto, replayed, tmp_path):
    readings = pd.read_csv(fd001_files().test_readings)
    readings.to_csv(tmp_path / "played.csv", index=False)
    arguments = ["simulate", "--readings", "played.csv", "--mqtt", mosquitto.url, "--rate", 2000]
    with Process([*WEARLINE, *arguments], tmp_path, "simulate"):
        worker.wait_for_readings(1000)
        worker.kill()
        worker.start()
        ages = {machine: forecast["age"] for machine, forecast in replayed.items()}
        wait_for(
            lambda: {machine: f["age"] for (machine, _), f in worker.forecasts().items()} == ages, every=0.3
        )
    assert 0 < worker.metric("wearline_readings_total", outcome="applied") <= len(readings) - 1000
    assert_same(worker, replayed)


def test_engines_run_to_failure_raise_one_replace_alert_each_before_they_fail(worker, mosquitto, tmp_path):
    readings = pd.read_csv(fd001_files().train_readings)
    lives = readings.groupby("machine")["meter"].max()
    with Listener(mosquitto.port) as listener:
        play(readings, mosquitto, tmp_path)
        worker.wait_for_readings(len(readings))
        fired = worker.metric("wearline_alerts_total")
        wait_for(lambda: len(listener.messages) >= fired)
    assert {alert["kind"] for alert in listener.messages} == {"plan", "replace"}
    alerts = [alert for alert in listener.messages if alert["kind"] == "replace"]
    assert sorted(alert["machine"] for alert in alerts) == sorted(lives.index)
    warnings = np.array([lives[alert["machine"]] - alert["forecast"]["age"] for alert in alerts])
    assert 0 < warnings.min() <= warnings.max() < 50

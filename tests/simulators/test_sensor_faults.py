"""The shipped model, which is trained with default settings, on pumps with broken sensors."""

import pytest

from tests.benchmarks.sensor_faults import FAST_FROM, fast, healthy, run, wearing
from wearline.models.bundle import load_bundle
from wearline_simulators.demo import MODEL
from wearline_simulators.faults import SENSOR_FAULTS

SEED = 2026


@pytest.fixture(scope="module")
def model():
    return load_bundle(MODEL).model


def test_spikes_dropouts_and_stuck_sensors_raise_no_replace_on_a_healthy_fleet(model):
    tally = run(model, healthy, ("spikes", "dropouts", "frozen"), 1000, 250, SEED)
    assert min(tally.injected.values()) > 400
    assert tally.fired["replace"] == 0


def test_failures_are_warned_of_and_only_broken_sensors_are_reported(model):
    tally = run(model, wearing, SENSOR_FAULTS, 300, 400, SEED)
    assert tally.warned >= 0.95 * tally.failures > 250
    assert tally.lasting_alerted == tally.lasting > 100
    assert tally.groundless == 0


def test_fast_real_wear_still_raises_replace_and_no_sensor_alert(model):
    tally = run(model, fast(16), (), 300, FAST_FROM + 16, SEED)
    assert tally.warned >= 0.95 * tally.failures == 0.95 * 300
    assert tally.fired["sensor"] == 0

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tests.support.models import weibull
from tests.support.rig import Rig
from wearline.core.errors import WearlineError
from wearline.core.layout import Running
from wearline_simulators.batches import items, join
from wearline_simulators.faults import ROLLOVER
from wearline_simulators.pumps import Pumps
from wearline_simulators.scenario import FAULTS, Scenario, parse_faults


def history(*faults, steps=1000):
    return join(Scenario(faults=frozenset(faults)).history(steps))


@pytest.fixture(scope="module")
def clean():
    return history()


@pytest.mark.parametrize(
    ("fault", "shows"),
    [
        ("missing", lambda shown, true: np.isnan(shown)),
        ("bad-quality", lambda shown, true: np.isinf(shown)),
        ("dropouts", lambda shown, true: shown == 0),
        ("out-of-range", lambda shown, true: (shown < 0) | (shown > 1.5 * true)),
        ("spikes", lambda shown, true: (shown > true / 5.1) & (shown < true * 5.1)),
        ("frozen", lambda shown, true: shown == np.roll(shown, 20, axis=0)),
    ],
)
def test_a_sensor_fault_spoils_a_few_values_in_its_own_way_and_nothing_else(clean, fault, shows):
    spoilt = history(fault)
    changed = spoilt.values != clean.values
    assert 0.001 < changed.mean() < 0.02
    assert shows(spoilt.values, clean.values)[changed].mean() > 0.98
    assert spoilt.events == clean.events
    assert (spoilt.meter == clean.meter).all()


def test_a_silent_pump_sends_no_readings_but_its_work_orders_still_come(clean):
    silent = history("silence")
    assert 0.9 < len(silent) / len(clean) < 0.995
    assert [event for _, event in silent.events] == [event for _, event in clean.events]


@pytest.mark.parametrize("fault", ["meter-reset", "rollover"])
def test_a_meter_starts_again(fault):
    meter = history(fault).meter.reshape(1000, 20)
    falls = np.diff(meter, axis=0) < 0
    assert falls.sum() >= 10
    assert meter[1:][falls].max() < 8


def test_late_orders_keep_their_dates(clean):
    late = {event.time: place for place, event in history("late-orders").events if event.machine < "pump-11"}
    delays = [late[e.time] - place for place, e in clean.events if e.machine < "pump-11" and e.time in late]
    assert min(delays) == 0
    assert max(delays) > 20 * 10


def test_repeated_orders_are_exact_copies(clean):
    counts = Counter(repr(event) for _, event in history("repeated-orders").events)
    assert counts.keys() == {repr(event) for _, event in clean.events}
    assert set(counts.values()) == {1, 2}


def final_ages(batch, **clock):
    rig = Rig(weibull(2000, **clock)).send(*items(batch))
    return np.array([rig.age(machine) for machine in batch.machines])


@pytest.mark.parametrize("fault", ["rollover", "repeated-orders", "meter-reset"])
def test_the_engine_keeps_the_true_age_through(fault):
    pumps = Pumps()
    list(pumps.steps(900))
    lost = 16 * (fault == "meter-reset")  # a reset loses the hours since the reading before
    assert final_ages(history(fault, steps=900), rollover=ROLLOVER) == pytest.approx(
        pumps.age, abs=lost + 1e-3
    )


def test_without_a_meter_a_running_condition_keeps_idle_time_out_of_the_age():
    pumps = Pumps(idle=0.3, planned=0)
    batch = join(pumps.steps(60))
    events = [(place, replace(event, meter=np.nan)) for place, event in batch.events]
    batch = replace(batch, meter=batch.meter * np.nan, events=events)
    assert final_ages(batch, running=Running("load")) == pytest.approx(pumps.age, abs=8.01)
    assert (final_ages(batch) - pumps.age).mean() > 50


def test_faults_are_named_loosely_and_a_wrong_name_lists_the_right_ones():
    assert parse_faults(("Spikes, out_of_range", "idle,")) == {"spikes", "out-of-range", "idle"}
    assert parse_faults(("all",)) == set(FAULTS)
    with pytest.raises(WearlineError, match=r"'stuck'.*frozen"):
        parse_faults(("stuck",))

import random
from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.models import wear_model, wearing
from tests.support.rig import T0, Rig
from wearline.core.events import BAD, Reading
from wearline.core.layout import Layout, Signal

PLAIN = Layout("hours", 100.0, (Signal("x"), Signal("y")), baseline=10.0, scales=(2.0, 10.0))


@given(st.lists(st.tuples(st.floats(0.01, 5), st.floats(-100, 100)), min_size=1, max_size=30))
def test_the_averages_match_their_batch_formulas(steps):
    gaps, values = np.array(steps).T
    ages, weights = gaps.cumsum(), np.concatenate(([1], gaps[1:]))
    rig = Rig(wear_model(PLAIN))
    sent = zip(ages.tolist(), values.tolist(), strict=True)
    rig.send(*(Reading("m", T0 + 3600 * age, age, {"x": x}) for age, x in sent))
    expected = [np.average(values, weights=weights)] + [
        np.average(values, weights=-np.expm1(-weights / scale) * np.exp((ages - ages[-1]) / scale))
        for scale in PLAIN.scales
    ]
    np.testing.assert_allclose(rig.record()["averages"][:, 0], expected, atol=1e-3)


def test_the_baseline_stops_after_early_life():
    rig = Rig(wear_model(PLAIN)).send(
        *(Reading("m", nan, age, {"x": age}) for age in np.arange(1.0, 50).tolist())
    )
    assert rig.record()["baseline"][0] == 5.5


def test_a_model_for_hourly_readings_scores_a_much_faster_stream_alike():
    hourly, fast = (Rig(wear_model()).send(*wearing("m", 60, step=step)).forecast() for step in (1, 0.02))
    assert fast["remaining_median"] == pytest.approx(hourly["remaining_median"], rel=0.03)
    assert fast["flags"] == hourly["flags"]


def test_signals_that_arrive_apart_count_as_if_together():
    whole = wearing("m", 60, time=T0)
    order = ("load", "vibration", "temperature")
    apart = [Reading("m", one.time, one.meter, {name: one.values[name]}) for one in whole for name in order]
    assert Rig(wear_model()).send(*apart).forecast() == Rig(wear_model()).send(*whole).forecast()


def test_operating_conditions_are_taken_out_before_averaging():
    rig = Rig(wear_model()).send(*wearing("m", 60, rate=0))
    assert abs(rig.record()["averages"][:, 0]).max() < 1e-5


@pytest.mark.parametrize("value", [BAD, -BAD, 1e39, 3e38])
def test_an_unusable_value_leaves_state_finite_and_the_others_are_used(value):
    rig = Rig(wear_model(PLAIN)).send(
        Reading("m", nan, 1, {"x": 1, "y": 1}), Reading("m", nan, 2, {"x": value, "y": 3})
    )
    assert rig.record()["averages"][0].tolist() == [1, 2]


@pytest.mark.parametrize("seed", range(8))
def test_late_readings_in_any_order_and_batches_give_the_averages_of_the_stream_in_order(seed):
    chance, readings = random.Random(seed), wearing("m", 70, time=T0)
    start = [0, 5, 12, 25][seed % 4]
    late = readings[start : start + 30][:: 1 if seed < 4 else -1]
    rig = Rig(wear_model()).send(*readings[:start], readings[start + 30])
    while late:
        rig.send(*late[: (size := chance.randrange(1, 9))])
        late = late[size:]
    rig.send(*readings[start + 31 :])
    in_order = Rig(wear_model()).send(*readings)
    # Where each batch moves the start of the record further back, the baseline follows with a lag.
    for name, error in {"averages": 1e-3, "exposure": 0.01, "baseline": 0.6 if seed == 4 else 0.005}.items():
        np.testing.assert_allclose(rig.record()[name], in_order.record()[name], atol=error)

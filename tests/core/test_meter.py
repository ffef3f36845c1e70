"""One meter for each machine: glitches, resets and swaps, and time carrying the age on."""

from math import nan

import pytest

from tests.support.models import weibull
from tests.support.rig import HOUR, T0, Rig
from wearline.core.events import Event, Reading
from wearline.core.layout import Running
from wearline.core.parts import Component


def hourly(*meters, start=0, **values):
    return [Reading("m", T0 + (start + k) * HOUR, float(meter), values) for k, meter in enumerate(meters)]


def untimed(*meters):
    return [Reading("m", nan, float(meter), {}) for meter in meters]


def test_a_glitch_that_is_delivered_twice_changes_no_age():
    readings = hourly(*range(5000, 5074))
    readings[40].meter = 0.0
    rig = Rig(weibull(1000)).send(Event("m", "installed", T0, 5000), *readings[:41], *readings[40:])
    assert (rig.age(), rig.alerts) == (73, [])


def test_a_meter_that_restarts_and_is_preset_again_counts_once():
    assert Rig(weibull()).send(*hourly(6000, 6001, 0, 1, 6004, 6005, 6006, 6007)).age() == 6007


def test_parts_with_different_models_agree_on_a_swapped_meter():
    rig = Rig(Component(weibull(5), name="seal"), Component(weibull(50_000), name="bearing"))
    rig.send(*hourly(0, 1, 900, 901))
    assert (rig.age("m", "seal"), rig.age("m", "bearing")) == (3, 3)


def test_a_first_value_that_the_meter_never_counts_on_from_is_a_glitch():
    assert Rig(weibull()).send(*hourly(0, 0, 6002, 6003)).age() == 6003


def test_a_step_that_was_too_large_is_taken_back():
    assert Rig(weibull()).send(*hourly(58, 59, 65, 61, 62)).age() == 62


def test_a_machine_that_takes_up_a_much_faster_pace_loses_no_usage():
    assert Rig(weibull(unit="km")).send(*hourly(0, 1, 2, 102, 202, 290)).age() == 290


def test_time_carries_the_age_at_the_machines_pace_until_the_meter_comes_again():
    rig = Rig(weibull()).send(*hourly(10, 10.5, 11, *[nan] * 20))
    assert rig.age() == 21
    assert rig.send(*hourly(19, start=23)).age() == 19


@pytest.mark.parametrize("resumes_at", [13, 113])
def test_time_carries_the_age_while_the_meter_is_stuck_and_the_machine_runs(resumes_at):
    rig = Rig(weibull(running=Running("speed"))).send(*hourly(10, 11, *[12] * 101, speed=1.0))
    assert rig.age() == pytest.approx(112)
    assert rig.send(*hourly(resumes_at, start=103, speed=1.0)).age() == pytest.approx(113)


def test_a_standing_machine_does_not_age_by_time():
    rig = Rig(weibull(running=Running("speed"))).send(*hourly(10, 11, 12, speed=0.0))
    assert rig.send(*hourly(12, 12, nan, nan, start=3, speed=0.0)).age() == 12


def test_a_mistyped_meter_is_corrected_by_readings_that_have_no_time():
    rig = Rig(weibull()).send(*untimed(784, 792, 800), Event("m", "replaced", meter=8000))
    rig.send(*untimed(*range(808, 1000, 8)))
    assert (rig.age(), rig.forecast()["action"]) == (192, "replace")
    assert "age_assumed" in rig.forecast()["flags"]


def test_an_event_from_before_a_reset_is_placed_on_the_old_meter():
    rig = Rig(weibull()).send(*hourly(*range(500, 530), *range(20)))
    assert rig.send(Event("m", "replaced", meter=520)).age() == 29


def test_an_event_that_no_clock_can_place_applies_once_after_many_later_ones():
    first = Event("m", "replaced", meter=7)
    rig = Rig(weibull()).send(*hourly(nan), first)
    for hour in range(1, 10):
        rig.send(*hourly(nan, start=hour), Event("m", "replaced", T0 + hour * HOUR))
    assert rig.send(*hourly(nan, start=14), first).age() == 5

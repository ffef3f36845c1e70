from math import nan

import numpy as np
import pytest

from tests.support.models import wear_model, wearing, weibull
from tests.support.rig import DAY, HOUR, T0, Rig
from wearline.core.events import Event, Reading
from wearline.core.parts import Component


def meter(value, machine="m"):
    return Reading(machine, T0 + value * HOUR, float(value), {})


def two_components():
    return Rig(Component(weibull(), name="bearing"), Component(weibull(), name="seal"))


@pytest.mark.parametrize("kind", ["installed", "replaced", "failed"])
def test_an_event_begins_a_new_life(kind):
    assert Rig(weibull()).send(meter(30), Event("m", kind, meter=30), meter(34)).age() == 4


@pytest.mark.parametrize(
    "place", [{"meter": 30}, {"time": T0 + 30 * HOUR}, {"meter": 30, "time": T0 + 30 * HOUR}]
)
def test_a_repeated_event_applies_once(place):
    event = Event("m", "replaced", **place)
    rig = Rig(wear_model()).send(*wearing("m", 30, time=T0), event, *wearing("m", 20, 30, 30, time=T0))
    before = rig.forecast()
    assert rig.send(event, event).forecast() == before
    assert (before["age"], rig.events) == (20, {"applied": 1, "duplicate": 2})


def test_the_same_job_entered_again_at_a_later_hour_applies_once():
    first, again = (Event("m", "replaced", T0 + hour * HOUR, 30) for hour in (30, 33))
    assert Rig(weibull()).send(meter(30), first, meter(35), again).age() == 5


def test_an_older_event_that_comes_after_a_newer_one_changes_nothing():
    assert (
        Rig(weibull()).send(meter(50), Event("m", "replaced", meter=40), Event("m", "failed", meter=20)).age()
        == 10
    )


def test_a_back_dated_event_with_only_a_date_is_placed_by_the_usage_of_the_time():
    rig = Rig(weibull()).send(*(Reading("m", T0 + day * DAY, 8.0 * day, {}) for day in range(11)))
    assert rig.send(Event("m", "replaced", T0 + 7 * DAY)).age() == pytest.approx(24)


def test_a_back_dated_replacement_drops_the_old_parts_wear():
    rig = Rig(wear_model()).send(
        *wearing("m", 95), *wearing("m", 5, 95, 95), Event("m", "replaced", meter=95)
    )
    forecast = rig.send(*wearing("m", 5, 100, 95)).forecast()
    assert (forecast["age"], forecast["action"]) == (10, "run")
    assert forecast["remaining_median"] > 90


def test_a_late_reading_of_the_old_part_stays_out_of_the_new_life():
    rig = Rig(wear_model()).send(*wearing("m", 80), Event("m", "replaced", meter=90), *wearing("m", 9, 80))
    assert not rig.record()["exposure"].any()


def test_a_meter_that_goes_with_the_part_starts_the_new_life_at_zero():
    swapped = [Event("m", "replaced", T0 + 61 * HOUR, 0), Reading("m", T0 + 63 * HOUR, 2, {})]
    assert Rig(weibull()).send(meter(60), *swapped).age() == 2


def test_replacing_a_bearing_leaves_the_seal_alone():
    rig = two_components().send(meter(30), Event("m", "replaced", meter=30, component="Bearing"), meter(35))
    assert (rig.age("m", "bearing"), rig.age("m", "seal")) == (5, 35)


@pytest.mark.parametrize(
    ("component", "reason"), [(None, "must name a component"), ("belt", "no model serves")]
)
def test_a_replacement_of_no_known_component_is_rejected(component, reason):
    rig = two_components().send(meter(30), Event("m", "replaced", meter=30, component=component))
    assert reason in rig.rejections[0]
    assert (rig.age("m", "bearing"), rig.age("m", "seal")) == (30, 30)


def test_each_type_of_machine_gets_its_own_model():
    rig = Rig(
        Component(weibull(10), machines=("fan-*",)),
        Component(weibull(100), where={"type": "pump"}),
        Component(weibull(1000)),
        attributes={"p": {"Type": "Pump"}},
    ).send(*(meter(0, name) for name in ("fan-1", "p", "x")))
    medians = [rig.forecast(name)["remaining_median"] for name in ("fan-1", "p", "x")]
    assert medians == pytest.approx([8.3255, 83.255, 832.55], rel=1e-3)


def test_a_machine_that_turns_out_to_be_of_another_type_keeps_its_age():
    rig = Rig(Component(weibull(100), where={"type": "pump"}), Component(weibull(1000)))
    rig.send(
        Event("m", "installed", meter=5), meter(20), Event("m", "described", attributes={"type": "pump"})
    )
    assert (rig.age(), rig.forecast()["remaining_median"] < 100) == (15, True)


def test_a_retired_machine_takes_no_readings_until_it_is_installed_again():
    rig = Rig(weibull()).send(meter(30), Event("m", "retired", T0 + 30 * HOUR, 30), meter(31))
    assert rig.rejections == ["the machine is retired"]
    assert len(rig.fleet.tables[0].in_service()) == 0
    assert rig.send(Event("m", "installed", T0 + 40 * HOUR, 40), meter(42)).age() == 2


def test_taking_back_a_mistaken_replacement_restores_the_life_and_its_averages():
    mistake = Event("m", "replaced", meter=50)
    honest = Rig(wear_model()).send(*wearing("m", 60))
    rig = Rig(wear_model()).send(*wearing("m", 50), mistake, *wearing("m", 5, 50))
    rig.send(Event("m", "retracted", meter=50), *wearing("m", 5, 55), mistake)
    assert rig.age() == 60
    np.testing.assert_allclose(rig.record()["averages"], honest.record()["averages"], atol=1e-5)
    assert rig.forecast()["remaining_median"] == pytest.approx(
        honest.forecast()["remaining_median"], rel=1e-5
    )


def test_a_mistake_taken_back_long_after_still_restores_the_wear():
    honest = Rig(wear_model()).send(*wearing("m", 90))
    rig = Rig(wear_model()).send(*wearing("m", 50), Event("m", "replaced", meter=50), *wearing("m", 35, 50))
    rig.tick(T0).send(Event("m", "retracted", meter=50), *wearing("m", 5, 85))
    assert rig.forecast()["remaining_median"] == pytest.approx(
        honest.forecast()["remaining_median"], rel=0.01
    )


def test_only_the_latest_event_can_be_taken_back():
    rig = Rig(weibull()).send(meter(50), *(Event("m", "replaced", meter=at) for at in (20, 40)))
    assert rig.send(Event("m", "retracted", meter=20)).age() == 10
    assert "only a part's latest event" in rig.rejections[0]


def test_machines_past_the_limit_are_refused_and_the_rest_are_served():
    rig = Rig(weibull())
    rig.fleet._max_machines = 2
    rig.send(*(Reading(name, nan, 1, {}) for name in "abc"), Event("d", "installed", meter=0))
    assert (set(rig.fleet.machines), rig.readings) == ({"a", "b"}, {"applied": 2, "rejected": 1})
    assert all("limit of 2 machines" in reason for reason in rig.rejections)


@pytest.mark.parametrize(("kind", "position"), [("installed", 30), ("replaced", 30 + 1000)])
def test_a_new_part_and_meter_after_a_long_silence_start_at_age_0(kind, position):
    rig, back = Rig(weibull()), T0 + 1030 * HOUR
    rig.send(
        *(Reading("m", T0 + hour * HOUR, float(hour), {}) for hour in range(31)), Event("m", kind, back, 0)
    )
    assert [rig.send(Reading("m", back + hour * HOUR, float(hour), {})).age() for hour in range(3)] == [
        0,
        1,
        2,
    ]
    assert rig.record()["installed"] == position  # a machine that is installed did not run before
    assert ("replace", "firing") not in rig.story()

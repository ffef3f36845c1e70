"""Readings and events that do not share a clock, and events at one moment."""

from math import nan

import pytest

from tests.support.models import weibull
from tests.support.rig import DAY, HOUR, T0, Rig
from wearline.core.events import Event, Reading
from wearline.core.parts import Component
from wearline.stores.codec import fleet_commit
from wearline.stores.contract import FORECASTS, PARTS


def at(hour):
    return T0 + hour * HOUR


def read(hour=nan, meter=nan):
    return Reading("m", at(hour), meter, {})


def event(kind, hour=nan, meter=nan, component=None):
    return Event("m", kind, at(hour), meter, component)


def live(rig, *timeline):
    """Send each (hour of receipt, item)."""
    for hour, item in timeline:
        rig.send(item, now=at(hour))
    return rig


@pytest.mark.parametrize("unit", ["hours", "cycles"])
def test_a_dated_installation_is_not_given_the_past_of_an_untimed_meter(unit):
    rig = Rig(weibull(unit=unit))
    live(rig, (0, event("installed", 0)), (2, read(meter=5000)), (12, read(meter=5010)))
    assert (rig.age(), rig.forecast()["flags"], rig.alerts) == (12, [], [])


@pytest.mark.parametrize(("second", "age"), [({"meter": 500}, 10), ({}, 510 - 500 * 100 / 101)])
def test_each_event_before_the_first_meter_counts_whatever_the_unit(second, age):
    rig = Rig(weibull(unit="cycles")).send(event("installed", 0, 0), event("failed", 100, **second))
    assert rig.send(read(101, 500), read(102, 510)).age() == pytest.approx(age)


def test_an_event_with_only_a_meter_renews_a_part_that_the_timer_ages():
    rig = live(Rig(weibull()), (0, event("installed", 0))).tick(at(90))
    live(rig, (90, event("replaced", meter=90))).tick(at(95))
    assert (rig.age(), rig.story()) == (5, [("replace", "firing"), ("replace", "resolved")])


def test_an_event_that_no_clock_can_place_still_applies_once():
    first = event("replaced", meter=7)
    rig = Rig(weibull()).send(read(0), read(10), first, read(20), event("replaced", 20), read(25), first)
    assert rig.age() == 5


def test_a_back_dated_event_within_the_life_is_never_taken_for_an_older_one():
    rig = Rig(weibull()).send(event("installed", 0, 100), read(2400, 150), event("replaced", 1200))
    assert rig.age() == 25


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("hour", [59.9, 60, 60.5])
@pytest.mark.parametrize("meters", [(2, 3), (62, 63)], ids=["restarts", "counts on"])
def test_an_event_with_a_time_and_meter_zero_begins_a_life_whatever_the_meter_does(timed, hour, meters):
    def reading(hour, meter):
        return hour, read(hour if timed else nan, meter)

    rig = live(Rig(weibull(200)), (0, event("installed", 0, 0)), *(reading(k, k) for k in range(1, 61)))
    live(rig, (61, event("replaced", hour, 0)), reading(62, meters[0]), reading(63, meters[1]))
    assert rig.age() == pytest.approx(3 if meters[0] == 2 else 63 - hour, abs=0.11)


def test_an_early_event_that_comes_late_is_not_taken_for_a_new_meter():
    rig = Rig(weibull()).send(*(read(k, k) for k in range(61)), event("installed", 5, 5))
    assert rig.age() == 55


def test_a_mistaken_event_with_meter_zero_can_be_taken_back():
    rig = Rig(weibull()).send(read(39, 39), read(40, 40), event("replaced", 41, 0), event("retracted", 41))
    assert rig.send(read(42, 42)).age() == 42


PLACES = [{"meter": 30}, {"hour": 30}, {"hour": 30, "meter": 30}]


@pytest.mark.parametrize("out", PLACES)
@pytest.mark.parametrize("back", PLACES)
def test_a_machine_comes_back_at_the_moment_or_meter_at_which_it_was_retired(out, back):
    events = [event("retired", **out), event("installed", **back)]
    rig = Rig(weibull()).send(read(30, 30), *events, events[0], read(32, 32), *events)
    assert (rig.age(), rig.rejections, rig.events) == (2, [], {"applied": 2, "duplicate": 3})


@pytest.mark.parametrize("place", PLACES)
def test_a_replayed_installation_does_not_bring_back_a_retired_machine(place):
    first = event("installed", **place)
    assert Rig(weibull()).send(read(30, 30), first, event("retired", **place), first).record()["retired"]


def test_a_machine_comes_back_with_a_used_meter():
    rig = Rig(weibull()).send(read(0, 60), event("retired", 1, 60), event("installed", 9, 20), read(12, 23))
    assert rig.age() == 3


def test_taking_back_a_return_retires_the_machine_again():
    rig = Rig(weibull()).send(read(0, 5), event("retired", 1), event("installed", 2), event("retracted", 2))
    assert rig.record()["retired"]


@pytest.mark.parametrize("meter", [nan, 1])
def test_a_machine_was_not_silent_while_it_was_retired(meter):
    rig = live(Rig(weibull(1000)), (0, read(0, meter)), (1, event("retired", 1)))
    live(rig, (900, event("installed", 900))).tick(at(902))
    assert (rig.alerts, rig.age()) == ([], 0 if meter == 1 else 2)
    assert rig.tick(at(930)).story() == [("silent", "firing")]


def test_an_idle_machine_that_repeats_its_meter_is_not_silent():
    rig = Rig(weibull())
    for hour in range(40):
        live(rig, (hour, read(meter=min(hour, 8)))).tick(at(hour + 0.5))
    assert rig.alerts == []
    assert rig.tick(at(50)).story() == [("silent", "firing")]


def test_silence_is_told_once_whichever_components_are_in_service():
    rig = Rig(Component(weibull(), name="bearing"), Component(weibull(), name="seal"))
    live(rig, (0, read(0, 1)), (1, event("retired", 1, component="bearing"))).tick(T0 + 2 * DAY)
    assert [(alert.kind, alert.component) for alert in rig.alerts] == [("silent", "seal")]
    live(rig, (50, event("installed", 50, component="bearing")), (51, read(51, 2)))
    assert [(alert.status, alert.id) for alert in rig.alerts[1:]] == [("resolved", rig.alerts[0].id)]


def test_the_first_meter_withdraws_an_alert_that_rested_on_the_calendar():
    rig = live(Rig(weibull()), (5000, event("installed", 0))).tick(at(5001)).tick(at(5002))
    live(rig, (5003, read(5003, 8)))
    assert (rig.age(), rig.forecast()["action"]) == (8, "run")
    assert rig.story() == [("replace", "firing"), ("replace", "resolved")]


@pytest.mark.parametrize("unit", ["hours", "cycles"])
@pytest.mark.parametrize("ending", [[], [event("failed", 21, 21)]])
def test_a_new_meter_may_have_passed_the_old_one_by_its_first_reading(unit, ending):
    rig = Rig(weibull(unit=unit)).send(read(0, 0), read(20, 20), *ending, event("installed", 21, 0))
    assert rig.send(read(46, 25)).age() == 25


@pytest.mark.parametrize("news", [Event("m", "described", attributes={"site": "a"}), Event("m", "online")])
def test_other_news_of_a_machine_keeps_the_age_that_the_timer_gave_it(news):
    rig = live(Rig(weibull()), (0, event("installed", 0))).tick(at(90))
    assert live(rig, (91, news)).age() == 91
    assert rig.tick(at(92)).story() == [("replace", "firing")]


def test_a_machine_installed_by_its_meter_that_never_reports_is_silent_after_a_day():
    rig = live(Rig(weibull()), (0, event("installed", meter=0)))
    assert rig.tick(at(23)).story() == []
    assert (rig.tick(at(25)).story(), rig.forecast()["action"]) == ([("silent", "firing")], "unknown")


def test_a_refused_event_adds_no_machine():
    rig = Rig(weibull()).send(event("replaced", 0, component="belt"))
    assert (rig.fleet.machines, PARTS in rig.stored()) == ({}, False)


@pytest.mark.parametrize("component", ["bearing", "seal"])
def test_a_retraction_finds_its_component(component):
    rig = Rig(Component(weibull(), name="bearing"), Component(weibull(), name="seal"))
    rig.send(read(0, 9), event("replaced", 1, component=component), event("retracted", 1))
    assert (rig.age("m", component), rig.rejections) == (9, [])


def test_a_part_that_returns_to_its_first_model_is_stored_once():
    rig = Rig(Component(weibull(), where={"type": "pump"}), Component(weibull(1000))).send(read(0, 9))
    rig.send(*(Event("m", "described", attributes={"type": kind}) for kind in ("pump", "fan")))
    keys, forecasts = fleet_commit(rig.fleet).writes[FORECASTS]
    assert (len(keys), all(forecasts)) == (1, True)

from math import nan

import pytest

from tests.support.models import wear_layout, wear_model, weibull
from tests.support.rig import DAY, HOUR, T0, Rig
from wearline.core.events import Event, Reading
from wearline.core.layout import Running


def metered(*meters, start=0):
    return [Reading("m", T0 + (start + k) * HOUR, float(meter), {}) for k, meter in enumerate(meters)]


def timed(*hours, **values):
    return [Reading("m", T0 + hour * HOUR, nan, values) for hour in hours]


def test_with_no_installation_a_meter_counts_from_zero_and_is_flagged():
    forecast = Rig(weibull()).send(*metered(40)).forecast()
    assert (forecast["age"], "age_assumed" in forecast["flags"]) == (40, True)


def test_with_no_installation_a_clock_counts_from_first_sight():
    assert Rig(weibull()).send(*timed(5, 12)).age() == 7


def test_age_is_the_meter_less_the_meter_at_installation():
    forecast = Rig(weibull()).send(Event("m", "installed", meter=800), *metered(812.5)).forecast()
    assert (forecast["age"], forecast["flags"]) == (12.5, [])


def test_age_by_the_clock_is_in_the_models_unit():
    assert Rig(weibull(unit="weeks")).send(Event("m", "installed", T0), *timed(14 * 24)).age() == 2


def test_a_second_counts_on_a_meter_of_many_years():
    rig = Rig(weibull()).send(Event("m", "installed", meter=500_000.0), *metered(500_000 + 1 / 3600))
    assert rig.age() == pytest.approx(1 / 3600, rel=1e-6)


def test_a_meter_that_resets_keeps_the_age():
    assert Rig(weibull()).send(*metered(58, 59, 60, 1, 2, 3)).age() == 63


def test_a_meter_swapped_for_a_used_one_adds_none_of_its_past():
    assert Rig(weibull()).send(*metered(58, 59, 60, 30, 31, 32)).age() == 63


def test_a_meter_that_rolls_over_loses_nothing():
    rig = Rig(weibull(rollover=65536)).send(Event("m", "installed", meter=65500), *metered(65530, 65535, 4))
    assert rig.age() == 40


@pytest.mark.parametrize("glitch", [0, 3, 999, 65535, 4294967295])
def test_one_wild_meter_value_changes_no_age(glitch):
    assert Rig(weibull()).send(*metered(58, 59, glitch, 61)).age() == 61


@pytest.mark.parametrize("glitch", [999, 65535, 4294967295])
@pytest.mark.parametrize("installed", [None, 10.0])
def test_a_wild_first_meter_leaves_no_age_and_no_alert_behind(glitch, installed):
    rig = Rig(weibull(shape=3)).send(*([Event("m", "installed", meter=installed)] if installed else []))
    rig.send(*metered(glitch, 13, 14, 15))
    assert rig.age() == 15 - (installed or 0)
    assert rig.story() == [("replace", "firing"), ("replace", "resolved")]
    rig.send(*metered(*range(16, 100), start=4))
    assert rig.story()[2:] == [("plan", "firing"), ("plan", "resolved"), ("replace", "firing")]
    assert rig.alerts[-1].id != rig.alerts[0].id


def test_a_wild_first_meter_without_a_time_hides_no_later_reading_even_when_replayed():
    readings = [Reading("m", nan, meter, {}) for meter in (4294967295.0, 5.0, 6.0, 7.0)]
    rig = Rig(weibull()).send(*readings, now=T0)
    assert rig.age() == 7
    assert rig.send(*readings, Reading("m", nan, 8.0, {}), now=T0 + 1).age() == 8


def test_a_great_age_that_the_meter_counted_on_from_outlasts_a_reset():
    rig = Rig(weibull()).send(*metered(999, 1000, 1, 2))
    assert (rig.age(), rig.story()) == (1002, [("replace", "firing")])


def test_a_meter_that_reads_zero_for_a_while_and_comes_back_is_not_counted_twice():
    assert Rig(weibull()).send(*metered(58, 59, 0, 0, 0, 63, 64)).age() == 64


def test_a_reset_near_the_top_of_the_meters_range_is_no_rollover():
    rig = Rig(weibull(rollover=65536)).send(
        Event("m", "installed", meter=65000), *metered(65001, 65002, 1, 2)
    )
    assert rig.age() == 4


def test_two_wild_meter_values_in_a_row_change_no_age():
    assert Rig(weibull()).send(*metered(58, 59, 0, 999, 999, 63)).age() == 63


def test_a_meter_that_leaps_further_than_time_allows_is_another_meter():
    assert Rig(weibull()).send(*metered(58, 59, 200, 201)).age() == 61


def test_a_leap_that_fits_the_time_passed_is_believed_at_once():
    assert Rig(weibull()).send(*metered(58, 59), *metered(200, start=150)).age() == 200


def test_a_device_clock_that_starts_in_1970_adds_no_age():
    assert Rig(weibull()).send(Reading("m", 12, nan, {}), *timed(0, 3)).age() == 3


def test_a_mistyped_meter_in_a_work_order_does_not_stop_the_part_from_ageing():
    rig = Rig(weibull()).send(
        *metered(50), Event("m", "replaced", T0 + 1, 500), *metered(*range(51, 151), start=1)
    )
    assert (rig.age(), rig.forecast()["flags"]) == (pytest.approx(100, abs=0.01), ["age_assumed"])
    rig.send(Event("m", "replaced", meter=15000), *metered(151, 152, start=101))
    assert (rig.age(), rig.forecast()["flags"]) == (2, ["age_assumed"])


def test_a_wild_meter_without_a_time_is_rejected_and_hides_no_later_reading():
    rig = Rig(weibull()).send(*(Reading("m", nan, meter, {}) for meter in (5.0, 4294967295.0, 6.0)))
    assert (rig.age(), rig.readings) == (6, {"applied": 2, "rejected": 1})


def test_idle_time_neither_ages_a_part_nor_moves_its_averages():
    rig = Rig(wear_model(wear_layout(running=Running("speed", 100))))
    for hour in range(30):
        running = hour < 10 or hour >= 25
        values = {"vibration": 2 + hour / 1e3, "temperature": 60 + hour / 1e3} if running else {}
        rig.send(
            *timed(
                hour, **{"vibration": 0.0, "temperature": 20.0, "load": 1.0} | values, speed=1500 * running
            )
        )
        assert ("idle" in rig.forecast()["flags"]) != running
    assert rig.age() == 14
    assert abs(rig.record()["averages"][:, :2]).max() < 0.03
    assert rig.alerts == []


def test_a_gap_counts_as_running_up_to_the_stated_limit():
    assert Rig(weibull()).send(*timed(0, 1, 49)).age() == 49
    assert Rig(weibull(max_gap=4)).send(*timed(0, 1, 49)).age() == 5


def test_the_timer_ages_a_part_that_sends_nothing():
    rig = Rig(weibull(1000, 2.5)).send(Event("m", "installed", T0), now=T0)
    assert rig.tick(T0 + 100 * HOUR).age() == 100
    rig.tick(T0 + 500 * HOUR)
    assert rig.story() == [("replace", "firing")]


def test_the_timer_leaves_the_stored_age_to_the_readings():
    rig = Rig(weibull()).send(*timed(0), now=T0).tick(T0 + 10 * HOUR)
    assert rig.send(*timed(11), now=T0 + 11 * HOUR).age() == 11


def test_the_timer_does_not_age_a_metered_part():
    assert Rig(weibull()).send(*metered(5), now=T0).tick(T0 + DAY / 2).age() == 5


def test_a_reading_from_long_ago_does_not_age_the_part_to_today():
    rig = Rig(weibull()).send(*timed(0, 1), now=T0 + 300 * DAY).tick(T0 + 300 * DAY + 1)
    assert rig.age() == 1


def test_a_part_known_from_history_falls_silent_only_if_it_needs_readings():
    rig = Rig(weibull(1e6)).send(*metered(5), Event("by calendar", "installed", T0))
    assert rig.tick(T0 + DAY / 2, listening_since=T0).alerts == []
    rig.tick(T0 + 2 * DAY, listening_since=T0)
    assert [(alert.machine, alert.kind) for alert in rig.alerts] == [("m", "silent")]

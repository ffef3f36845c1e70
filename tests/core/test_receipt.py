"""Live readings with no time, while their meter is in doubt."""

from math import nan

from tests.support.models import weibull
from tests.support.rig import DAY, HOUR, T0, Rig
from wearline.core.events import Reading
from wearline.core.layout import Limit


def running_for(hours):
    rig = Rig(weibull(scale=1e6, limits=(Limit("vibration", above=7.1),)))
    for hour in range(hours + 1):
        rig.send(Reading("m", nan, float(hour), {"vibration": 2.0}), now=T0 + hour * HOUR)
    return rig


def test_a_limit_alerts_though_the_meter_stands():
    rig = running_for(10)
    for minute in range(1, 7):
        rig.send(Reading("m", nan, 10.0, {"vibration": 9.0}), now=T0 + 10 * HOUR + 60 * minute)
    assert (rig.story(), rig.age()) == ([("limit", "firing")], 10)


def test_a_message_that_comes_again_after_an_outage_is_still_a_repeat():
    rig, spike = running_for(10), Reading("m", nan, 11.0, {"vibration": 9.0})
    rig.send(spike, now=T0 + 11 * HOUR).send(spike, now=T0 + 14 * HOUR)
    assert (rig.story(), rig.readings["duplicate"]) == ([], 1)


def test_the_nights_of_a_machine_that_idles_add_no_age_and_raise_nothing():
    rig, meter = running_for(0), 0.0
    for hour in range(1, 30 * 24):
        meter += hour % 24 < 8
        rig.send(Reading("m", nan, meter, {"vibration": 2.0}), now=T0 + hour * HOUR).tick(T0 + hour * HOUR)
    assert (rig.story(), rig.age(), rig.forecast()["action"]) == ([], meter, "run")


def test_a_history_that_is_sent_all_at_once_does_not_outrun_the_clock():
    rig = running_for(0)
    for hour in range(1, 500):
        rig.send(Reading("m", nan, float(hour), {}), now=T0 + hour / 10)
    for hour in range(1, 72):
        rig.send(Reading("m", nan, 499.0 + hour, {}), now=T0 + hour * HOUR)
    assert (rig.tick(T0 + 3 * DAY).story(), rig.age()) == ([], 570)

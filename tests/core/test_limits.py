"""Engineers' alarm limits."""

from math import inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.models import wear_layout, wear_model, wearing, weibull
from tests.support.rig import HOUR, T0, Rig
from wearline.core.events import Reading
from wearline.core.layout import Limit, Running

FIRING, RESOLVED = ("limit", "firing"), ("limit", "resolved")
LIMITS = (Limit("oil", below=1.0), Limit("vibration", above=7.1))


def stream(signal, values, seconds=HOUR, **others):
    return [Reading("m", T0 + k * seconds, nan, {signal: x, **others}) for k, x in enumerate(values)]


def age_only(**layout):
    return Rig(weibull(scale=1e6, limits=LIMITS, **layout))


@pytest.mark.parametrize("value", [7.2, 45.0, 1e6], ids=["just past", "a leap", "out of range"])
def test_a_limit_alerts_at_the_second_value_past_it_whatever_the_checks_make_of_that(value):
    readings = wearing("m", 22, rate=0)
    readings[20].values["vibration"] = readings[21].values["vibration"] = value
    rig = Rig(wear_model(wear_layout(limits=LIMITS))).send(*readings[:21])
    assert rig.story() == []
    assert rig.send(readings[21]).story() == [FIRING]
    assert "above its limit of 7.1" in rig.alerts[0].summary
    assert rig.forecast()["action"] != "run"


def test_every_second_value_past_a_limit_alerts_within_three_readings():
    assert age_only().send(*stream("vibration", [15, 2, 15], seconds=0.1)).story() == [FIRING]


@given(st.lists(st.floats(6.97, 7.3), min_size=1, max_size=80))
def test_a_signal_that_hovers_at_its_limit_does_not_flap(values):
    assert age_only().send(*stream("vibration", [8, 8, *values])).story() == [FIRING]


@pytest.mark.parametrize(("seconds", "calm"), [(HOUR, 12), (1, 600)])
def test_it_resolves_after_twelve_calm_values_and_ten_minutes(seconds, calm):
    readings = stream("vibration", [8, 8] + [3] * calm, seconds)
    rig = age_only().send(*readings[:-1])
    assert rig.story() == [FIRING]
    assert rig.send(readings[-1]).story() == [FIRING, RESOLVED]


def test_a_repeated_message_is_no_second_value():
    first, second = stream("vibration", [2, 8])
    assert age_only().send(first, second, second).send(second).story() == []


def test_bad_quality_breaks_no_limit_and_ends_none():
    assert age_only().send(*stream("vibration", [inf, inf, 8, 8] + [inf] * 20)).story() == [FIRING]


@pytest.mark.parametrize(("speed", "story"), [(0.0, []), (1.0, [FIRING])])
def test_a_low_value_counts_only_while_the_machine_runs(speed, story):
    assert age_only(running=Running("speed")).send(*stream("oil", [0.1] * 5, speed=speed)).story() == story


def test_a_second_broken_limit_is_told_too():
    readings = stream("vibration", [8] * 5)
    for reading in readings[3:]:
        reading.values["oil"] = 0.5
    rig = age_only().send(*readings)
    assert rig.story() == [FIRING, RESOLVED, FIRING]
    assert rig.alerts[-1].faults == {"oil": "below", "vibration": "above"}

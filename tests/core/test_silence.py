from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from tests.support.models import wear_model, wearing
from tests.support.rig import DAY, HOUR, T0, Rig
from wearline.core.events import Event

SILENT, BACK = ("silent", "firing"), ("silent", "resolved")


def reporting(gap, count=5):
    """A healthy machine heard every `gap` seconds, and when it was last heard."""
    rig = Rig(wear_model())
    for number, reading in enumerate(wearing("m", count / 10, step=0.1, rate=0)):
        rig.send(reading, now=T0 + number * gap)
    return rig, T0 + (count - 1) * gap


@given(st.sampled_from([200, HOUR, DAY, 7 * DAY]))
def test_a_machine_is_silent_after_five_of_its_usual_gaps(gap):
    rig, last = reporting(gap)
    assert rig.tick(last + 4.9 * gap).story() == []
    assert rig.tick(last + 5.1 * gap).tick(last + 9 * gap).story() == [SILENT]
    assert (rig.forecast()["action"], "stale" in rig.forecast()["flags"]) == ("unknown", True)


def test_a_fast_reporter_gets_ten_minutes():
    rig, last = reporting(2, count=40)
    assert rig.tick(last + 590).story() == []
    assert rig.tick(last + 610).story() == [SILENT]


def test_a_machine_heard_only_once_gets_a_day():
    rig, last = reporting(1, count=1)
    assert rig.tick(last + 23 * HOUR).story() == []
    assert rig.tick(last + 25 * HOUR).story() == [SILENT]


def test_a_stated_limit_beats_the_learnt_one():
    rig, last = reporting(HOUR)
    assert rig.tick(last + 31, silent_after=30).story() == [SILENT]


def test_the_workers_own_downtime_is_not_the_machines_silence():
    rig, last = reporting(HOUR)
    assert rig.tick(last + 10 * DAY + HOUR, listening_since=last + 10 * DAY).story() == []


def test_one_outage_does_not_become_the_usual_gap():
    rig, last = reporting(HOUR)
    rig.send(*wearing("m", 1, start=1, rate=0), now=last + 30 * DAY)
    assert rig.tick(last + 31 * DAY).story() == [SILENT]


def test_each_silence_is_its_own_alert_and_a_replay_ends_none():
    rig, last = reporting(HOUR)
    rig.tick(last + DAY).send(*wearing("m", 0.1, step=0.1, rate=0), now=last + DAY)
    assert rig.story() == [SILENT]
    rig.send(*wearing("m", 1, start=1, rate=0), now=last + DAY).tick(last + 9 * DAY)
    assert rig.story() == [SILENT, BACK, SILENT]
    assert rig.alerts[0].id == rig.alerts[1].id != rig.alerts[2].id


def test_silence_never_resolves_replace():
    rig = Rig(wear_model()).send(*wearing("m", 99), now=T0)
    assert rig.story()[-1] == ("replace", "firing")
    rig.alerts.clear()
    rig.tick(T0 + 2 * DAY).tick(T0 + 400 * DAY)
    assert (rig.story(), rig.forecast()["action"]) == ([SILENT], "replace")
    rig.send(*wearing("m", 1, start=99), now=T0 + 401 * DAY)
    assert (rig.story(), rig.forecast()["action"]) == ([SILENT, BACK], "replace")


def test_a_machine_that_reports_by_exception_is_silent_only_when_its_session_ends():
    rig = Rig(wear_model()).send(replace(wearing("m", 1)[0], steady=True), Event("m", "online"), now=T0)
    assert rig.tick(T0 + 30 * DAY).story() == []
    assert rig.send(Event("m", "offline"), now=T0 + 30 * DAY).story() == [SILENT]


def test_an_event_right_after_the_first_reading_back_raises_no_second_alert():
    rig = Rig(wear_model()).send(*wearing("m", 1), now=T0).tick(T0 + 2 * DAY)
    rig.send(*wearing("m", 1, start=1), Event("m", "replaced", meter=2.0), now=T0 + 3 * DAY)
    assert rig.story() == [SILENT, BACK]


def test_a_machine_that_works_one_shift_is_silent_only_until_its_habits_are_known():
    rig, meter, monday = Rig(wear_model()), 0, T0 + 4 * DAY
    fired = []
    for hour in range(21 * 24):
        now, day = monday + hour * HOUR, hour // 24
        if day % 7 < 5 and 8 <= hour % 24 < 16 and day != 17:
            rig.send(*wearing("m", 0.1, start=meter, step=0.1, rate=0), now=now)
            meter += 0.1
        if rig.tick(now + 60).story().count(SILENT) > len(fired):
            fired.append(day)
    first_night, first_weekend, day_missed = 0, 5, 17
    assert fired == [first_night, first_weekend, day_missed]

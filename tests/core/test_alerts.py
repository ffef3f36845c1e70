from tests.support.models import wear_model, wearing, weibull
from tests.support.rig import T0, Rig
from wearline.core.events import Event, Reading

WORN = [("plan", "firing"), ("replace", "firing")]
RENEWED = [("plan", "resolved"), ("replace", "resolved")]


def test_a_wearing_part_alerts_once_of_each_kind_and_resolves_on_replacement():
    rig = Rig(wear_model()).send(*wearing("m", 105))
    assert rig.story() == WORN
    rig.send(Event("m", "replaced", meter=105))
    assert rig.story() == WORN + RENEWED
    assert [alert.id for alert in rig.alerts[:2]] == [alert.id for alert in rig.alerts[2:]]


def test_alerts_do_not_flap_when_the_signal_falls_back():
    rig = Rig(wear_model()).send(*wearing("m", 105))
    for start in range(105, 205, 20):
        rig.send(*wearing("m", 10, start, start), *wearing("m", 10, start + 10, start - 90))
        assert rig.forecast()["action"] == "replace"
    assert rig.story() == WORN


def test_each_life_and_machine_has_its_own_ids():
    rig = Rig(wear_model())
    for machine in "ab":
        rig.send(
            *wearing(machine, 105), Event(machine, "failed", meter=105), *wearing(machine, 105, 105, 105)
        )
    ids = [alert.id for alert in rig.alerts if alert.status == "firing"]
    assert len(ids) == len(set(ids)) == 8


def test_retiring_a_machine_resolves_its_alerts():
    rig = Rig(wear_model()).send(*wearing("m", 105), Event("m", "retired", meter=105))
    assert rig.story() == WORN + RENEWED
    assert rig.alerts[-1].summary == "m was retired."


def test_an_alert_says_why():
    alert = Rig(wear_model()).send(*wearing("m", 105)).alerts[-1]
    assert [reason["signal"] for reason in alert.reasons] == ["vibration"]
    assert 8.5 < alert.reasons[0]["drift"] < 10
    assert alert.summary.startswith("Replace m: about ")
    assert "vibration up 9." in alert.summary


def test_taking_back_a_replacement_raises_the_alert_again():
    rig = Rig(wear_model()).send(*wearing("m", 105), Event("m", "replaced", meter=105))
    rig.send(Event("m", "retracted", meter=105))
    assert rig.story() == [*WORN, *RENEWED, ("replace", "firing")]


def test_learning_the_installation_of_a_worn_part_does_not_repeat_its_alerts():
    rig = Rig(wear_model()).send(*wearing("m", 105), Event("m", "installed", meter=0))
    assert rig.story() == WORN


def test_a_first_meter_at_the_moment_of_the_installation_event_is_judged():
    rig = Rig(weibull(1000, 2.5)).send(Event("m", "installed", T0, 0), Reading("m", T0, 600, {}))
    assert rig.story() == [("replace", "firing")]


def test_the_timer_raises_an_alert_that_fell_between_checkpoints():
    rig = Rig(weibull(100, 2), failure_cost=1, max_hazard=0.02)
    rig.send(*(Reading("m", T0 + late, 100 + late / 10, {}) for late in (-0.9, -0.2)))
    assert rig.alerts == []
    rig.send(Reading("m", T0 - 0.1, 100.01, {}))
    assert (rig.forecast()["action"], rig.alerts) == ("replace", [])
    assert rig.tick(T0, listening_since=T0).story() == [("replace", "firing")]

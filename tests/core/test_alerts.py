from tests.support.models import wear_model, wearing, weibull
from tests.support.rig import HOUR, T0, Rig
from wearline.core.events import Event, Reading

WORN = [("plan", "firing"), ("plan", "resolved"), ("replace", "firing")]
RENEWED = [("replace", "resolved")]


def test_a_wearing_part_alerts_once_of_each_kind_and_resolves_on_replacement():
    rig = Rig(wear_model()).send(*wearing("m", 105))
    assert rig.story() == WORN
    rig.send(Event("m", "replaced", meter=105))
    assert rig.story() == WORN + RENEWED
    assert [alert.id for alert in rig.alerts[::2]] == [alert.id for alert in rig.alerts[1::2]]
    assert [alert.resolution for alert in rig.alerts[1::2]] == ["superseded", "renewed"]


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


def test_a_part_that_recovers_says_so_and_alerts_anew_if_it_wears_again():
    rig = Rig(wear_model()).send(*wearing("m", 105), *wearing("m", 8, 105, 105))
    assert (rig.story(), "recovered" in rig.forecast()["flags"]) == (WORN, True)
    rig.send(*wearing("m", 25, 113, 105))
    assert (rig.alerts[-1].resolution, rig.forecast()["action"]) == ("recovered", "run")
    assert rig.send(*wearing("m", 75, 138, 105)).story() == [*WORN, *RENEWED, *WORN]


def test_an_inspection_closes_the_alert_until_the_part_is_clearly_worse():
    rig = Rig(weibull(100, 3)).send(*(Reading("m", T0 + k * HOUR, k, {}) for k in range(61)))
    inspected = Event("m", "inspected", T0 + 60 * HOUR, by="day shift")
    rig.send(inspected, Reading("m", T0 + 70 * HOUR, 70, {}), inspected)
    assert (rig.story(), rig.alerts[-1].resolution) == (WORN + RENEWED, "inspected")
    assert (rig.forecast()["action"], rig.events) == ("run", {"applied": 1, "duplicate": 1})
    assert "inspected" in rig.forecast()["flags"]
    assert rig.send(Reading("m", T0 + 86 * HOUR, 86, {})).story()[-1] == ("replace", "firing")


def test_taking_back_an_inspection_raises_the_alert_again():
    rig = Rig(weibull(100, 3)).send(Reading("m", T0, 60, {}), Event("m", "inspected", T0))
    assert rig.send(Event("m", "retracted", T0)).story() == [
        ("replace", x) for x in ("firing", "resolved", "firing")
    ]


def test_an_inspection_from_long_before_an_alert_leaves_it_open():
    rig = Rig(weibull(100, 3)).send(Reading("m", T0, 60, {}), Event("m", "inspected", T0 - 48 * HOUR))
    assert rig.story() == [("replace", "firing")]


def test_an_acknowledged_alert_stays_open_and_a_second_acknowledgement_changes_nothing():
    rig = Rig(wear_model()).send(*wearing("m", 105))
    event = Event("m", "acknowledged", T0, alert=rig.alerts[-1].id, by="planner", note="on order")
    rig.send(event, event, Event("m", "acknowledged", T0, alert="other"))
    assert rig.story() == [*WORN, ("replace", "firing")] and rig.alerts[-1].acknowledged.note == "on order"
    assert rig.events == {"applied": 1, "duplicate": 1, "rejected": 1}

"""Which model serves a part, by whose attributes, and what becomes of its state when that changes."""

from math import nan

import numpy as np
import pytest

from tests.support.models import wear_model, wearing, weibull
from tests.support.rig import DAY, T0, Rig
from wearline.core.alerts import Acknowledgement, acknowledge, resolve
from wearline.core.events import Event, Reading
from wearline.core.layout import NO_MODEL
from wearline.core.model import Model
from wearline.core.parts import Component
from wearline.stores.contract import FORECASTS


def test_attributes_given_with_a_parts_event_belong_to_that_part():
    poor = [Component(weibull(10), name=name, where={"supplier": "B"}) for name in ("bearing", "seal")]
    rig = Rig(*poor, *(Component(weibull(1000), name=name) for name in ("bearing", "seal")))
    rig.send(Event("m", "installed", T0, 0, attributes={"supplier": "A"}), Reading("m", T0 + 1, 50, {}))
    rig.send(Event("m", "replaced", T0 + 1, 50, "seal", {"supplier": "B"}))
    assert [rig.fleet.attributes("m", name)["supplier"] for name in ("bearing", "seal")] == ["A", "B"]
    assert rig.forecast("m", "seal")["remaining_median"] < 10
    assert not [alert for alert in rig.alerts if alert.component == "bearing"]
    rig.send(Event("m", "retracted", T0 + 1, component="seal"))
    assert rig.forecast("m", "seal")["remaining_median"] > 500


def test_a_spell_under_an_age_only_model_costs_no_baseline():
    first = Rig(wear_model()).send(*wearing("m", 30))
    by_age = Rig(weibull()).take_over(first).send(*wearing("m", 20, 30))
    again = Rig(wear_model()).take_over(by_age).send(*wearing("m", 10, 50))
    unbroken = Rig(wear_model()).send(*wearing("m", 60))
    for name in ("baseline", "averages", "exposure"):
        np.testing.assert_allclose(again.record()[name], unbroken.record()[name], atol=1e-5)


@pytest.mark.parametrize("restart", [False, True])
def test_a_machine_that_no_longer_matches_is_not_served_with_or_without_a_restart(restart):
    pumps = Component(wear_model(), where={"type": "pump"})
    rig = Rig(pumps).send(Event("m", "described", attributes={"type": "pump"}), *wearing("m", 10))
    rig.send(Event("m", "described", attributes={"type": "fan"}))
    rig = Rig(pumps).take_over(rig) if restart else rig
    rig.send(*wearing("m", 1, 10))
    assert rig.rejections == ["no component in the configuration serves this machine"]
    assert not rig.stored()[FORECASTS]
    assert rig.send(Event("m", "described", attributes={"type": "pump"}), *wearing("m", 1, 11)).age() == 12


@pytest.mark.parametrize(
    ("wanted", "told", "served"), [("1.1", "1.10", False), ("1.1", 1.1, True), (3, "3.0", True)]
)
def test_where_compares_text_as_text(wanted, told, served):
    rig = Rig(Component(weibull(10), where={"rev": wanted}), weibull(1000), attributes={"m": {"rev": told}})
    assert (rig.send(Reading("m", T0, 0, {})).forecast()["remaining_median"] < 10) == served


def test_the_alerts_of_a_component_that_loses_its_model_resolve_with_the_reason():
    both = Rig(Component(wear_model(), name="seal"), Component(weibull(1e4), name="bearing"))
    rest = Rig(Component(weibull(1e4), name="bearing")).take_over(both.send(*wearing("m", 105)))
    assert [(a.id, a.resolution) for a in rest.alerts] == [(a.id, "unserved") for a in both.alerts[-1:]] != []
    assert rest.alerts[0].summary == "No model serves the seal of m any more, so it is no longer watched."
    assert list(rest.stored()[FORECASTS]) == [b"m\x01bearing"]


def test_a_component_that_is_added_later_counts_from_the_machines_installation():
    first = Rig(weibull()).send(Event("m", "installed", T0, 500), Reading("m", T0 + 36e3, 510, {}))
    both = Rig(weibull(), Component(weibull(), name="seal")).take_over(first).tick(0)
    assert (both.age("m", "seal"), both.forecast("m", "seal")["flags"]) == (10, [])


def test_a_live_event_for_a_mistyped_name_is_refused_with_the_nearest_name():
    rig = Rig(weibull()).send(Reading("pump-7", T0, 5, {}), Event("pmup-7", "replaced", T0), now=T0)
    assert "Did you mean 'pump-7'?" in rig.rejections[0]
    assert list(rig.fleet.machines) == ["pump-7"]


def test_an_alert_is_acknowledged_once_and_never_after_it_has_resolved():
    alert = Rig(wear_model()).send(*wearing("m", 105)).alerts[-1]
    first, second = (Acknowledgement(by, "", "2026-01-01T00:00:00Z") for by in ("day shift", "night shift"))
    taken = acknowledge(acknowledge(alert, first), second)
    assert (taken.id, taken.status, taken.acknowledged) == (alert.id, "firing", first)
    assert acknowledge(resolve(alert, "renewed", {}), first).acknowledged is None


@pytest.mark.parametrize(("unit", "meter", "age"), [("cycles", 30, 20), ("days", nan, 1)])
def test_the_first_model_finds_the_ages_of_a_worker_that_had_none(unit, meter, age):
    rig = Rig(Model.without_forecasts(NO_MODEL))
    rig.send(
        Reading("m", T0, meter - 20, {}),
        Event("m", "replaced", T0),
        Reading("m", T0 + DAY, meter, {}),
        now=T0,
    )
    rig.send(Event("m", "replaced", T0 + DAY, component="seal"), now=T0)
    assert (rig.forecast()["action"], rig.forecast()["flags"], rig.rejections) == (
        "unknown",
        ["no_model"],
        [],
    )
    assert rig.tick(T0 + 2 * DAY).story() == [("silent", "firing")]
    later = Rig(*(Component(weibull(unit=unit), name=name) for name in ("bearing", "seal"))).take_over(rig)
    later.send(Reading("m", T0 + DAY + 1e-3, meter, {}))
    assert (later.age("m", "bearing"), later.age("m", "seal")) == pytest.approx((age, 0), abs=1e-6)

from dataclasses import replace

import numpy as np
import pytest

from tests.support.models import wear_layout, wear_model, wearing
from tests.support.rig import Rig
from wearline.core.errors import WearlineError
from wearline.core.layout import Signal
from wearline.stores.codec import restore
from wearline.stores.contract import PARTS


def handed_over(rig, layout, restart=False, **policy):
    """A rig for another layout, with the first one's state."""
    return Rig(wear_model(layout), **policy).take_over(rig, restart)


def test_a_retrained_model_finds_the_averages_that_it_would_have_kept_itself():
    vibration, temperature, load = wear_layout().signals
    retrained = wear_layout(
        signals=(
            replace(temperature, reference=(59.0, 1.0, -2.0)),
            replace(load, reference=(0.5,)),
            replace(vibration, reference=(1.0, 2.5, 0.3)),
        )
    )
    carried = handed_over(Rig(wear_model()).send(*wearing("m", 50)), retrained).send(*wearing("m", 5, 50))
    native = Rig(wear_model(retrained)).send(*wearing("m", 55))
    for name in ("averages", "baseline", "exposure"):
        np.testing.assert_allclose(carried.record()[name], native.record()[name], atol=1e-4)


def test_a_new_signal_starts_afresh_and_the_others_keep_their_history():
    old = Rig(wear_model()).send(*wearing("m", 50))
    new = handed_over(old, wear_layout(signals=(Signal("noise"), *wear_layout().signals)))
    assert new.record()["exposure"].tolist() == [0, 50, 50, 50, 50]
    np.testing.assert_allclose(new.record()["averages"][:, 1:], old.record()["averages"], atol=1e-9)


def test_other_time_scales_are_refused_unless_the_averages_may_restart():
    old, slower = Rig(wear_model()).send(*wearing("m", 50)), wear_layout(scales=(4.0, 20.0))
    with pytest.raises(WearlineError, match="other time scales"):
        handed_over(old, slower)
    new = handed_over(old.send(*wearing("m", 1, 50)), slower, restart=True).send(*wearing("m", 1, 51))
    assert (new.age(), new.record()["exposure"][0]) == (52, 1)


def test_ages_in_another_unit_are_never_misread():
    with pytest.raises(WearlineError, match="in hours and the model's in days"):
        handed_over(Rig(wear_model()).send(*wearing("m", 5)), wear_layout(unit="days"), restart=True)


def test_open_alerts_survive_a_new_model_without_firing_again():
    old = Rig(wear_model()).send(*wearing("m", 105))
    new = handed_over(old, wear_layout(life=120.0)).send(*wearing("m", 1, 105))
    assert (new.alerts, new.forecast()["action"]) == ([], "replace")


def test_new_costs_withdraw_the_alerts_that_they_do_not_support():
    first = Rig(wear_model()).send(*wearing("m", 105))
    second = handed_over(first, wear_layout(), failure_cost=1).tick(0)
    assert [(a.id, a.status) for a in second.alerts] == [(a.id, "resolved") for a in first.alerts[-1:]]
    assert second.alerts[0].summary == "Under the new model, costs or readings, m is not yet due."
    assert second.forecast()["action"] == "run"
    third = handed_over(second, wear_layout()).tick(0)
    assert third.story() == [("replace", "firing")]
    assert third.alerts[0].id != first.alerts[-1].id


def test_an_alert_that_new_costs_uphold_is_latched_again():
    second = handed_over(Rig(wear_model()).send(*wearing("m", 105)), wear_layout(), failure_cost=6).tick(0)
    assert second.send(*wearing("m", 15, 105, 105)).alerts == []


def test_a_damaged_record_is_refused():
    ((key, record),) = Rig(wear_model()).send(*wearing("m", 5)).stored()[PARTS].items()
    with pytest.raises(WearlineError, match="damaged"):
        restore(Rig(wear_model()).fleet, lambda table: [[(key, record[:-8])]] if table == PARTS else [])

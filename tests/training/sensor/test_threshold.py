"""How the worker acts on what training recorded."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.models import wear_model, wearing
from tests.support.rig import Rig
from wearline.core.forecast.policy import Policy, sensed_cost_rate
from wearline.core.model import Curves


def test_a_threshold_above_the_exact_one_is_taken_only_if_it_is_clearly_cheaper():
    def threshold(doubt):
        record = {"tradeoff": ((0, 40), (0, 50), (0, 95), (1, 100)), "thresholds": (0.001, 0.003, 0.02, 1)}
        return sensed_cost_rate(replace(wear_model(), **record, doubt=doubt), Policy(1, 5)) / 4

    assert threshold(0.01) == pytest.approx(0.02)
    assert threshold(0.3) == pytest.approx(0.003)


def test_what_falls_due_before_the_next_reading_is_called_for_now():
    def alerted(look_ahead):
        rig = Rig(replace(wear_model(), look_ahead=look_ahead)).send(*wearing("m", 99))
        return next(alert.forecast["age"] for alert in rig.alerts if alert.kind == "replace")

    assert alerted(5.0) < alerted(0.0) - 3


def forecast_of(shape, scale, chance=0.0, age=5, **policy):
    """Remaining life is Weibull, plus a steady hazard."""

    def predict(inputs):
        grid = np.tile(np.linspace(0, 4 * scale, 400, dtype="f4"), (len(inputs.age), 1))
        return Curves(grid, (grid / scale) ** shape + chance * grid)

    model = replace(wear_model(), predict=predict, tradeoff=((0.0, 95.0), (1.0, 100.0)))
    return Rig(model, **policy).send(*wearing("m", age)).forecast()


def test_a_wide_forecast_waits_for_more_readings_unless_the_risk_is_too_great():
    waiting = forecast_of(3, 70, chance=0.006)
    assert (waiting["action"], waiting["replace_in"]) == ("run", 10)
    assert forecast_of(3, 70, chance=0.03)["action"] == "replace"
    assert forecast_of(3, 8, chance=0.006)["action"] == "replace"


def test_plan_waits_until_running_through_the_horizon_would_lose_money():
    receding = forecast_of(2, 40)
    assert (receding["replace_in"] < 10, receding["action"]) == (True, "run")
    assert forecast_of(2, 25)["action"] == "plan"


def test_a_new_parts_first_readings_order_nothing_unless_it_is_about_to_fail():
    wide = {"chance": 0.03, "age": 2}
    assert forecast_of(3, 70, **wide)["action"] == "unknown"
    assert forecast_of(3, 2, **wide)["action"] == "replace"
    assert forecast_of(3, 70, **wide, min_remaining=90)["action"] == "replace"

from dataclasses import replace
from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.models import GRID, wear_model, wearing, weibull
from tests.support.rig import DAY, HOUR, T0, Rig
from wearline.core.errors import WearlineError
from wearline.core.events import Event, Reading
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.figures import FIGURES
from wearline.core.forecast.policy import Policy, replace_in
from wearline.core.layout import Signal
from wearline.core.model import Attribute, Curves


def at_age(model, age, **policy):
    return Rig(model, **policy).send(Reading("m", nan, age, {})).forecast()


def from_hazard(hazard, end=1000.0):
    grid = np.linspace(0, end, 2001)
    cumulative = np.concatenate(([0], np.cumsum(hazard((grid[1:] + grid[:-1]) / 2) * np.diff(grid))))
    return Survival.of(Curves(grid[None].astype("f4"), cumulative[None].astype("f4")))


def test_remaining_life_is_conditional_on_the_age_reached():
    forecast = at_age(weibull(100, 2), 100, horizon=24)
    expected = {
        "remaining_mean": 37.894,
        "remaining_median": 30.121,
        "hazard": 0.02,
        "failure_probability": 0.41585,
    }
    assert {name: forecast[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert forecast["remaining_low"] == pytest.approx(100 * (1 - np.log(0.95)) ** 0.5 - 100, rel=1e-3)
    assert forecast["remaining_high"] == pytest.approx(100 * (1 - np.log(0.05)) ** 0.5 - 100, rel=1e-3)


def test_figures_hold_where_survival_underflows():
    forecast = at_age(weibull(100, 2), 3000)
    assert (forecast["remaining_mean"], forecast["remaining_median"]) == pytest.approx(
        (1.6657, 1.1550), rel=1e-3
    )


@pytest.mark.parametrize(("age", "action"), [(0, "run"), (300, "run"), (450, "plan"), (500, "replace")])
def test_without_sensors_the_rule_is_classical_age_replacement(age, action):
    forecast = at_age(weibull(1000, 2.5), age)
    assert forecast["replace_in"] == pytest.approx(max(493.05 - age, 0), abs=1)
    assert forecast["action"] == action


def test_the_order_goes_out_a_lead_time_ahead():
    assert at_age(weibull(1000, 2.5), 380, lead_time=100)["action"] == "plan"
    assert at_age(weibull(1000, 2.5), 400, lead_time=100)["action"] == "replace"


def test_a_part_sure_to_fail_within_the_lead_time_is_still_ordered():
    assert at_age(weibull(100, 8), 150, lead_time=50)["action"] == "replace"


@pytest.mark.parametrize(("shape", "costs"), [(0.8, (1, 5)), (1.0, (1, 5)), (2.5, (5, 5)), (2.5, (6, 5))])
@pytest.mark.parametrize("age", [0, 10, 5000])
def test_run_to_failure_when_no_replacement_pays(shape, costs, age):
    forecast = at_age(weibull(1000, shape), age, planned_cost=costs[0], failure_cost=costs[1])
    assert (forecast["replace_in"], forecast["action"]) == (None, "run")
    assert "run_to_failure" in forecast["flags"]


def test_a_high_early_hazard_that_will_fall_is_no_reason_to_replace():
    bathtub = from_hazard(lambda t: 0.01 * np.exp(-t / 5) + 1e-4 + (t / 600) ** 6 / 100)
    assert bathtub.hazard[0, 0] > 0.003 / 4  # a one-step test would replace now
    assert replace_in(bathtub, 0.003, Policy())[0] == pytest.approx(600 * 0.065 ** (1 / 6), rel=0.01)


@given(
    st.lists(st.floats(1e-4, 2e-2), min_size=2, max_size=6), st.floats(1e-3, 5e-2), st.sampled_from([0, 30])
)
def test_replace_in_is_the_cheapest_time_of_all(levels, rate, lead_time):
    survival = from_hazard(lambda t: np.interp(t, np.linspace(0, 800, len(levels)), levels) + (t > 900))
    grid, alive = survival.grid[:, 0], survival.survival[:, 0].astype(float)
    cost = 4 * (1 - alive) - rate * np.concatenate(
        ([0], np.cumsum(np.diff(grid) * (alive[1:] + alive[:-1]) / 2))
    )
    chosen = replace_in(survival, rate, Policy(lead_time=lead_time))[0]
    paid = cost[-1] if np.isnan(chosen) else np.interp(chosen, grid, cost)
    assert not chosen < lead_time
    assert paid <= cost[grid >= lead_time].min() + rate * grid[1]  # to within one cell


@given(st.floats(1e-3, 1), st.floats(0.1, 500))
def test_a_constant_hazard_gives_the_exponential_figures(hazard, horizon):
    survival = from_hazard(lambda t: np.full_like(t, hazard), end=10)
    assert survival.mean()[0] == pytest.approx(1 / hazard, rel=1e-3)
    assert survival.quantile(0.5)[0] == pytest.approx(np.log(2) / hazard, rel=1e-3)
    assert survival.mean_within(horizon)[0] == pytest.approx(-np.expm1(-hazard * horizon) / hazard, rel=1e-3)


@pytest.mark.parametrize(
    "threshold",
    [{"min_remaining": 31}, {"max_hazard": 0.0195}, {"max_failure_probability": 0.41, "horizon": 24}],
)
def test_a_threshold_calls_for_replacement_whatever_the_costs(threshold):
    policy = {"planned_cost": 5, "failure_cost": 5, **threshold}
    assert at_age(weibull(100, 2), 90, **policy)["action"] == "run"
    assert at_age(weibull(100, 2), 100, **policy)["action"] == "replace"


@pytest.mark.parametrize(
    "policy",
    [
        {"planned_cost": 0},
        {"lead_time": -1},
        {"horizon": nan},
        {"failure_cost": np.inf},
        {"max_failure_probability": 20},
    ],
)
def test_a_senseless_policy_is_refused_by_name(policy):
    with pytest.raises(WearlineError, match=next(iter(policy))):
        Policy(**policy)


def test_a_model_that_returns_nan_is_unknown_not_healthy():
    broken = replace(
        weibull(), predict=lambda inputs: Curves(*np.full((2, len(inputs.age), len(GRID)), nan, "f4"))
    )
    forecast = at_age(broken, 10)
    assert forecast["action"] == "unknown"
    assert "model_error" in forecast["flags"]
    assert [forecast[name] for name in FIGURES] == [None] * len(FIGURES)


def test_a_model_whose_sensors_never_arrive_is_unknown_not_healthy():
    forecast = Rig(wear_model()).send(Reading("m", nan, 5, {"misspelt": 1.0})).forecast()
    assert forecast["action"] == "unknown"
    assert "missing_signal" in forecast["flags"]


def test_cycles_without_a_meter_are_unknown():
    forecast = Rig(weibull(unit="cycles")).send(Reading("m", T0, nan, {})).forecast()
    assert (forecast["action"], "no_meter" in forecast["flags"]) == ("unknown", True)


def test_an_age_past_the_training_data_is_flagged():
    model = replace(weibull(), max_age=200.0)
    assert "extrapolated" not in at_age(model, 10)["flags"]
    assert "extrapolated" in at_age(model, 210)["flags"]


def test_attributes_come_from_the_table_then_events_then_live_signals():
    seen = []
    plain = weibull(signals=(Signal("pressure", role="attribute"),))
    model = replace(
        plain,
        attributes=(Attribute("provider", ("A", "B")), Attribute("pressure", low=0, high=10)),
        predict=lambda inputs: seen.append(inputs.attributes[0].tolist()) or plain.predict(inputs),
    )
    rig = Rig(model, attributes={"m": {"Provider": "b"}}).send(Reading("m", nan, 1, {}))
    assert seen[-1] == pytest.approx([1, nan], nan_ok=True)
    assert "missing_attribute" in rig.forecast()["flags"]
    rig.send(Event("m", "described", attributes={"provider": "C", "pressure": 3}))
    assert seen[-1] == [-1, 3]
    assert "unseen_category" in rig.forecast()["flags"]
    rig.send(Reading("m", nan, 2, {"pressure": 12.0}))
    assert seen[-1] == [-1, 12]
    assert "unfamiliar" in rig.forecast()["flags"]


def test_dates_follow_recent_usage():
    rig = Rig(weibull(1000, 2.5)).send(*(Reading("m", T0 + day * DAY, 8.0 * day, {}) for day in range(31)))
    assert rig.forecast()["replace_date"] == "2026-03-03"  # 493 hours at 8 a day


def test_a_machine_with_too_little_history_has_no_date():
    rig = Rig(weibull(1000, 2.5)).send(Reading("m", T0, 1, {}), Reading("m", T0 + HOUR / 10, 1.1, {}))
    assert rig.forecast()["replace_date"] is None


def test_a_new_part_is_not_replaced_for_a_hazard_that_every_part_has():
    """Half of these parts fail at random, whatever their sensors say."""
    plain = wear_model()

    def predict(inputs):
        curves = plain.predict(inputs)
        return Curves(curves.grid, curves.cumulative_hazard + np.float32(0.007) * curves.grid)

    model = replace(plain, predict=predict, mean_life=70.0, tradeoff=((0.3, 42.0), (0.5, 70.0), (1.0, 72.0)))
    rig = Rig(model).send(*wearing("m", 30))
    assert rig.alerts == []
    assert rig.send(*wearing("m", 75, start=30)).forecast()["action"] == "replace"


def test_risk_rises_with_wear():
    rig = Rig(wear_model())
    young, old = rig.send(*wearing("m", 10)).forecast(), rig.send(*wearing("m", 85, start=10)).forecast()
    assert young["risk_score"] < old["risk_score"]
    assert (young["risk_group"], old["risk_group"]) == ("low", "high")

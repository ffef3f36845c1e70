from dataclasses import replace

import numpy as np
import pytest

from tests.support.histories import battery, bearing, censored, cut, history_of, noise, simulate, sudden
from wearline.core.errors import WearlineError
from wearline.core.events import Event
from wearline.core.layout import Running
from wearline.core.state import blank
from wearline.files.history import History
from wearline.history.replay import states
from wearline_simulators.batches import join
from wearline_simulators.pumps import Pumps
from wearline_training.sensor.study import Options, prepare
from wearline_training.survival.weibull import fit_weibull

LIVES = simulate(sudden, 30)


def study_of(lives, attributes=None, **options):
    return prepare(history_of(lives, attributes), Options(**options))


def with_column(lives, name, values):
    return [(age, signals | {name: values(age, end)}, end) for age, signals, end in lives]


def signal(study, name):
    return study.layout.signals[study.layout.names.index(name)]


def test_lives_have_the_ages_that_the_worker_gives_them():
    batch = join(list(Pumps(6, worn=True, idle=0.2).steps(900)))
    study = prepare(History(batch, {}), Options(conditions=("LOAD",), running=Running("load", 1)))
    ages = np.zeros(len(batch))
    for moments in states(study.layout, batch):
        ages[moments.position] = moments.age
    assert sum(life.failed for life in study.lives) == sum(e.kind == "failed" for _, e in batch.events)
    assert any(not life.failed for life in study.lives)
    for life in study.lives:
        assert life.age == pytest.approx(ages[life.rows])
        assert (batch.values[life.rows, 0] > 1).all()


def test_a_machine_is_never_split_between_folds():
    study = prepare(History(join(list(Pumps(7).steps(900))), {}), Options())
    assert len({(life.machine, fold) for life, fold in zip(study.lives, study.fold, strict=True)}) == 7
    assert study.folds == 5


def test_one_machine_with_many_lives_is_split_by_life_and_told_so():
    study = prepare(History(join(list(Pumps(1, planned=0).steps(2500))), {}), Options())
    assert study.folds == 5 and "single lives" in study.remarks[0]


def test_the_weibull_allows_for_censoring_and_late_entry():
    rng = np.random.default_rng(0)
    lives = [cut(life, rng.uniform(0, 150), rng.uniform(160, 300)) for life in simulate(noise, 1200)]
    fit = fit_weibull(study_of([life for life in lives if len(life[0]) > 1]).table)
    assert (fit.scale, fit.shape) == (pytest.approx(200, rel=0.04), pytest.approx(3, rel=0.12))


def test_time_scales_follow_the_length_of_life():
    short = study_of(LIVES).layout
    long = study_of([(age * 100, signals, end * 100) for age, signals, end in LIVES]).layout
    assert long.scales == pytest.approx([100 * scale for scale in short.scales])
    assert long.baseline == pytest.approx(100 * short.baseline)


def test_a_model_that_follows_another_keeps_its_time_scales_and_unit():
    old = study_of(simulate(noise, 20), unit="cycles").layout
    new = study_of(LIVES, previous=old).layout
    assert (new.unit, new.baseline, new.scales) == ("cycles", old.baseline, old.scales)
    with pytest.raises(WearlineError, match="counts in cycles, not hours"):
        study_of(LIVES, previous=old, unit="hours")


def test_the_state_of_24_signals_stays_small():
    history = History(join(list(Pumps(8, signals=24).steps(600))), {})
    assert blank(prepare(history, Options(conditions=("load",))).layout).itemsize < 3100


def test_conditions_that_nothing_follows_cost_no_state():
    rng = np.random.default_rng(0)
    study = study_of(with_column(LIVES, "load", lambda age, _: rng.random(len(age))), conditions=("load",))
    assert study.layout.named("condition") == () and "load" in study.remarks[0]


def test_a_condition_that_arrives_apart_from_its_sensor_is_still_regressed_out():
    rng, lives = np.random.default_rng(0), []
    for age, signals, end in LIVES:
        load = rng.uniform(0, 10, len(age))
        apart = np.full((2, 2 * len(age)), np.nan)
        apart[0, ::2], apart[1, 1::2] = load, signals["a"] + 3 * load
        lives.append((np.column_stack((age - 1, age)).ravel(), {"load": apart[0], "a": apart[1]}, end))
    assert signal(study_of(lives, conditions=("load",)), "a").reference[1] == pytest.approx(3, abs=0.05)


def test_conditions_that_were_not_named_are_hinted_at():
    history = History(join(list(Pumps(6).steps(600))), {})
    assert "`conditions=`" in prepare(history, Options()).remarks[0]
    assert not prepare(history, Options(conditions=("load",))).remarks
    assert not study_of(simulate(bearing, 10)).remarks


@pytest.mark.parametrize("kind", [bearing, battery, sudden])
def test_real_wear_in_other_machines_is_never_a_sensor_fault(kind):
    layout = study_of(simulate(kind, 10)).layout
    for moments in states(layout, history_of(simulate(kind, 40, seed=1)).batch):
        assert not moments.fault.any() and not moments.faulty.any()


def test_checks_see_through_a_loggers_codes_and_dropouts():
    def spoilt(values, rng):
        return np.where(rng.random(len(values)) < 0.03, rng.choice([0, -9999, np.inf], len(values)), values)

    rng = np.random.default_rng(0)
    study = study_of([(age, {"a": spoilt(signals["a"], rng)}, end) for age, signals, end in LIVES])
    found = signal(study, "a")
    assert found.zero_is_dropout and -9999 < found.low < -20 and found.high > 50
    assert found.reference[0] == pytest.approx(5, abs=0.4)
    assert min(np.nanmin(trace.values) for trace in study.traces) > -2


def test_dropouts_are_told_even_where_the_sensor_also_stuck_below_zero():
    def spoilt(values):
        values[10:12], values[20:30] = 0, -3.75
        return values

    study = study_of([(age, {"a": spoilt(signals["a"].copy())}, end) for age, signals, end in LIVES])
    assert signal(study, "a").zero_is_dropout


def test_zero_is_a_value_for_a_signal_that_comes_near_it():
    study = study_of([(age, {"a": np.maximum(s["a"] - 5, 0)}, end) for age, s, end in LIVES])
    assert not signal(study, "a").zero_is_dropout


def test_a_signal_with_no_usable_value_is_left_out_and_named():
    study = study_of(with_column(LIVES, "dead", lambda age, _: np.full(len(age), np.inf)))
    assert study.layout.names == ("a", "b") and "dead" in study.remarks[0]


LEAKS = {
    "plain": lambda age, end: end - age,
    "capped": lambda age, end: np.minimum(end - age, 125),
    "in whole days": lambda age, end: (end - age) // 24,
    "logarithm": lambda age, end: np.log1p(end - age),
    "blurred": lambda age, end: end - age + 3 * np.sin(age * end),
    "label": lambda age, end: 1.0 * (end - age < 30),
    "percent used": lambda age, end: np.round(100 * age / end),
    "whole life": lambda age, end: np.full(len(age), end),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_column_that_gives_away_the_answer_is_refused_by_name(leak):
    with pytest.raises(WearlineError, match=r"'x 1' gives away .* `ignore=.x 1.`"):
        study_of(censored(with_column(LIVES, "x 1", LEAKS[leak]), 0.3))


def test_a_noisy_copy_of_the_answer_is_refused_by_its_name():
    rng = np.random.default_rng(0)
    with pytest.raises(WearlineError, match="'RUL' gives away"):
        study_of(with_column(LIVES, "RUL", lambda age, end: rng.normal(end - age, 50)))


def test_an_attribute_that_is_the_age_at_failure_is_refused():
    with pytest.raises(WearlineError, match="'lasted' gives away the duration"):
        study_of(LIVES, {f"m{k}": {"lasted": float(round(life[2]))} for k, life in enumerate(LIVES)})


def test_an_excellent_sensor_and_a_copy_of_the_age_are_no_leaks():
    rng = np.random.default_rng(0)
    lives = with_column(LIVES, "remaining_thickness", lambda age, end: rng.normal(age / end, 0.01))
    assert len(study_of(with_column(lives, "cycle", lambda age, _: age)).layout.signals) == 4


def test_too_few_failures_are_refused_with_advice():
    with pytest.raises(WearlineError, match=r"found 2\. .*wearline assume"):
        study_of(LIVES[:2] + censored(LIVES[2:], 1))


def test_failures_of_another_component_point_to_its_flag():
    batch = history_of(LIVES).batch
    batch = replace(batch, events=[(at, replace(e, component="seal")) for at, e in batch.events])
    with pytest.raises(WearlineError, match="`component=` with one of seal"):
        prepare(History(batch, {}), Options())
    assert len(prepare(History(batch, {}), Options(component="Seal")).lives) == len(LIVES)


def test_failures_of_unknown_machines_point_to_the_names():
    batch = history_of(LIVES).batch
    batch = replace(batch, events=[(0, Event(f"M-{k}", "failed", meter=9.0)) for k in range(5)])
    with pytest.raises(WearlineError, match="same machine names"):
        prepare(History(batch, {}), Options())


def test_an_unknown_condition_is_refused_with_the_signals_listed():
    with pytest.raises(WearlineError, match="`conditions=` names 'speed', but the readings have a, b"):
        study_of(LIVES, conditions=("speed",))

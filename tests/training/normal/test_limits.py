"""`fails_at=`: remaining life from a signal's path towards a level."""

import numpy as np
import pandas as pd
import pytest

import wearline
from tests.support.healthy import said

NEW, LIMIT = 0.5, 2.5
FAILS_AT = f"drop > {LIMIT}"


def filters(count, until, seed=0, speed_up=1e-6, step=25):
    """A pressure drop that reaches the limit after about 1,000 hours, and each filter's true life."""
    random = np.random.default_rng(seed)
    lives = {f"f{n}": 1000 * random.lognormal(0, 0.2) for n in range(count)}
    tables = []
    for name, life in lives.items():
        age = np.arange(0, min(until, 1.03 * life + 4 * step), step)
        wear = -np.log(np.maximum(1 + np.expm1(-speed_up) * age / life, 0.01)) / speed_up
        drop = NEW + (LIMIT - NEW) * wear + random.normal(0, 0.01, len(age))
        hum = random.normal(5, 0.1, len(age))
        tables.append(pd.DataFrame({"machine": name, "meter": age, "drop": drop, "hum": hum}))
    return pd.concat(tables, ignore_index=True), lives


def scored(model, readings, lives, since=300):
    forecasts = wearline.replay(model, readings).forecasts
    forecasts["truth"] = forecasts.machine.map(lives) - forecasts.age
    return forecasts[(forecasts.age >= since) & (forecasts.truth > 30)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("path")
    wearline.train(filters(12, until=550)[0], fails_at=FAILS_AT).save(folder)
    return wearline.load(folder)


@pytest.mark.parametrize(("speed_up", "sign", "error"), [(1e-6, 1, 0.1), (1e-6, -1, 0.1), (1.5, 1, 0.25)])
def test_the_crossing_is_forecast_before_any_part_has_crossed(speed_up, sign, error):
    (history, _), (others, lives) = filters(12, 550, 0, speed_up), filters(15, 5000, 1, speed_up)
    history, others = (table.assign(drop=10 + sign * table["drop"]) for table in (history, others))
    model = wearline.train(history, fails_at=f"drop {'>' if sign > 0 else '<'} {10 + sign * LIMIT}")
    forecasts = scored(model, others, lives)
    assert (forecasts.remaining_low <= forecasts.truth).mean() >= 0.9
    assert (forecasts.remaining_median / forecasts.truth - 1).abs().median() < error
    assert ("speeds up" in said(model)) == (speed_up > 1)
    assert "the rest of the path is extrapolated" in said(model)


@pytest.mark.parametrize("step", [25, 2])
def test_each_part_is_planned_and_replaced_shortly_before_its_limit_with_no_other_alert(model, step):
    readings, lives = filters(10, 5000, seed=2, step=step)
    alerts = wearline.replay(model, readings).alerts.query("status == 'firing'")
    assert set(alerts.kind) == {"plan", "replace"}
    used = alerts[alerts.kind == "replace"].set_index("machine").age / pd.Series(lives)
    assert used.between(0.8, 1).all()


@pytest.mark.parametrize("step", [25, 2])
def test_a_part_that_is_first_seen_worn_or_past_its_limit_is_judged(model, step):
    readings, lives = filters(10, 5000, seed=3, step=step)
    share = readings.meter / readings.machine.map(lives)
    forecasts = scored(model, readings[share > 0.7], lives)
    assert (forecasts.remaining_median / forecasts.truth - 1).abs().median() < 0.25
    assert (forecasts.remaining_low <= forecasts.truth).mean() >= 0.85
    assert set(wearline.replay(model, readings[share > 1.02]).last.action) == {"replace"}


def test_changed_watches_the_other_signals(model):
    readings, _ = filters(1, 700, seed=4)
    alerts = wearline.replay(model, readings.assign(hum=readings.hum + 2 * (readings.meter > 500))).alerts
    assert model.manifest.layout.watched == ("hum",)
    assert "changed" in set(alerts.kind) and "sensor" not in set(alerts.kind)


def test_new_parts_that_no_event_tells_of_are_found():
    readings, _ = filters(6, 800)
    one = readings.assign(machine="f", meter=25.0 * np.arange(len(readings)))
    model = wearline.train(one, fails_at=FAILS_AT)
    assert "fell back 5 times with no event" in said(model)
    assert model.manifest.mean_life == pytest.approx(1000, rel=0.2)


def test_enough_crossings_are_the_failures():
    from wearline.api.keywords import history_of, settings_of
    from wearline_training.normal import limits
    from wearline_training.sensor.study import Options, prepare

    readings, lives = filters(limits.ENOUGH_CROSSINGS, 5000)
    history = history_of(readings, None, settings_of({}), {})
    found = limits.approach(history, Options(), limits.parse_limit(FAILS_AT))
    study = prepare(limits.with_failures(history, found, "main"), Options())
    assert {life.machine: life.end for life in study.lives if life.failed} == pytest.approx(lives, abs=20)


def test_a_sensor_model_is_learnt_from_them_and_changed_watches_what_it_does_not_use():
    model = wearline.train(filters(20, 5000, step=40)[0], fails_at=FAILS_AT)
    assert (model.manifest.family, model.manifest.layout.watched) == ("sensor", ("hum",))
    forecasts = scored(model, *filters(8, 5000, seed=1, step=40))
    assert (forecasts.remaining_median / forecasts.truth - 1).abs().median() < 0.15


def test_a_signal_that_does_not_wear_gives_normal_behaviour_and_says_why():
    model = wearline.train(filters(6, 800)[0], fails_at="hum > 9")
    assert model.manifest.family == "normal"
    assert "hum does not clearly move towards 9" in said(model)


@pytest.mark.parametrize(
    ("fails_at", "message"),
    [
        ("drop = 2", "write it like"),
        ("drop > 1e999", "write it like"),
        ("dorp > 2", "the readings have drop, hum"),
        ("drop < 2.5", "check the level and its sign"),
    ],
)
def test_a_level_that_cannot_be_meant_is_refused(fails_at, message):
    with pytest.raises(wearline.WearlineError, match=message):
        wearline.train(filters(3, 500)[0], fails_at=fails_at)

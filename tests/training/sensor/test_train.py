import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.histories import (
    battery,
    bearing,
    censored,
    cut,
    history_of,
    in_service,
    last_forecasts,
    noise,
    replayed,
    resampled,
    simulate,
    sudden,
    write_files,
)
from tests.support.rig import Rig
from wearline.cli import main
from wearline.core.events import Event
from wearline.core.forecast.flags import has_flag
from wearline.core.forecast.policy import Policy
from wearline.core.model import Inputs
from wearline.delivery.wording import summary
from wearline.files.history import History
from wearline.models.bundle import load_bundle
from wearline_simulators.batches import join
from wearline_simulators.pumps import Pumps
from wearline_training.export import sensor as export
from wearline_training.reports.backtest.page import page
from wearline_training.reports.backtest.run import backtest, record_of
from wearline_training.reports.page import render
from wearline_training.sensor import ensemble, fitting, network, study
from wearline_training.sensor.summary import held_out_table
from wearline_training.sensor.train import Options, train


def with_idle_signal(lives):
    rng = np.random.default_rng(0)
    extra = ("c", "d", "e", "f", "g")
    return [(age, s | {name: rng.normal(size=len(age)) for name in extra}, end) for age, s, end in lives]


LIVES = with_idle_signal(simulate(sudden, 100))
OTHERS = with_idle_signal(simulate(sudden, 400, seed=1))
# Wear ends a life at a rise of 4. One that ends well short of that has failed by chance.
WORN = [life for life in OTHERS if life[1]["a"][-3:].mean() - life[1]["a"][:10].mean() > 3.5][:40]


@pytest.fixture(scope="module")
def trained():
    return train(history_of(LIVES), Options())


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(network, "_STEPS", 250)
    monkeypatch.setattr(fitting, "_LIVES", (150, 150))


def run(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


def coverage(forecasts, truth):
    return np.mean((forecasts["remaining_low"] <= truth) & (truth <= forecasts["remaining_high"]))


def test_the_model_uses_the_signals_that_tell_and_beats_age_alone(trained):
    manifest = trained.final.manifest
    assert [signal.name for signal in manifest.layout.signals if signal.used] == ["a", "b"]
    assert manifest.metrics["sensors"]["log_loss"] < manifest.metrics["age_only"]["log_loss"] - 0.1


def test_the_risk_groups_are_cut_on_real_states_with_no_signal_blanked(trained):
    assert not np.isnan(trained.examples.averages).any()


@pytest.mark.parametrize("view", ["whole", "late", "partial"])
def test_intervals_hold_on_new_machines(trained, view):
    seen, truth = in_service(OTHERS)
    if view == "late":
        seen = [cut(life, start=life[0][len(life[0]) // 2]) for life in seen]
    if view == "partial":
        seen = [(age, signals | {"a": age * np.nan}, end) for age, signals, end in seen]
    assert 0.82 <= coverage(last_forecasts(trained.final.model, seen), truth) <= 0.97


def test_young_parts_get_no_alert_though_many_failures_are_sudden(trained):
    outcomes = replayed(trained.final.model, [cut(life, stop=150) for life in OTHERS])
    assert sum(len(outcome.alerts) for outcome in outcomes) <= 0.03 * len(OTHERS)


def test_acting_on_the_model_beats_the_best_fixed_age_though_many_failures_are_sudden(trained):
    rates = backtest(history_of(LIVES), trained, Policy()).comparison.policies
    assert rates["oracle"].cost_rate < rates["wearline"].cost_rate < rates["fixed_age"].cost_rate


def test_a_worn_part_gets_an_alert_that_names_the_signals_and_their_drift(trained):
    outcomes = replayed(trained.final.model, WORN)
    alerts = [alert for outcome in outcomes for alert in outcome.alerts if alert.kind == "replace"]
    assert len(alerts) == len(WORN)
    for alert in alerts:
        age, signals, _ = WORN[int(alert.machine[1:])]
        assert alert.reasons and alert.reasons[0]["signal"] in summary(alert)
        for reason in alert.reasons:
            values = signals[reason["signal"]][age <= alert.forecast["age"]]
            assert reason["drift"] == pytest.approx(values[-2:].mean() - values[:12].mean(), abs=0.5)
            assert reason["life_lost"] > 0


def test_sampling_ten_times_as_often_changes_little(trained):
    seen = [cut(life, stop=0.7 * life[2]) for life in WORN[:15]]
    usual, often = (
        last_forecasts(trained.final.model, lives)["remaining_mean"]
        for lives in (seen, [resampled(life, 10) for life in seen])
    )
    assert np.abs(often / usual - 1).mean() < 0.05


def test_a_part_with_no_readings_gets_a_forecast_from_its_age_and_no_alert(trained):
    rig = Rig(trained.final.model).send(Event("m", "installed", meter=0.0))
    assert rig.forecast()["remaining_mean"] == pytest.approx(np.mean([life[2] for life in LIVES]), rel=0.2)
    assert rig.forecast()["action"] == "unknown" and not rig.alerts


def test_signals_unlike_any_in_training_are_flagged(trained):
    model, seen = trained.final.model, censored(OTHERS, 1)
    assert not has_flag(last_forecasts(model, seen), "unfamiliar").any()
    shifted = [(age, signals | {"a": signals["a"] + 15}, end) for age, signals, end in WORN[:10]]
    assert has_flag(last_forecasts(model, shifted), "unlike_training").all()
    drifting = [(age, signals | {"a": signals["a"] + 15 * age / end}, end) for age, signals, end in WORN[:10]]
    assert has_flag(last_forecasts(model, drifting), "unfamiliar").all()


def test_any_state_gives_a_valid_curve(trained):
    rng, shape = np.random.default_rng(0), (3000, *trained.examples.averages.shape[1:])
    averages = rng.normal(size=shape) * 10.0 ** rng.integers(-3, 30, (3000, 1, 1))
    averages = np.where(rng.random((3000, 1, shape[2])) < 0.2, np.nan, averages).astype("f4")
    age = 10.0 ** rng.uniform(-3, 9, 3000)
    inputs = Inputs(age, (age * rng.random(3000)).astype("f4"), averages, np.zeros((3000, 0), "f4"))
    curves = trained.final.model.predict(inputs)
    for table in (curves.grid, curves.cumulative_hazard):
        assert np.isfinite(table).all() and not table[:, 0].any() and (np.diff(table) > 0).all()


def test_an_export_that_differs_from_torch_is_refused(quick, monkeypatch, tmp_path):
    monkeypatch.setattr(export, "y_of", lambda remaining, life: ensemble.y_of(remaining, 1.1 * life))
    result = run("train", *write_files(tmp_path, LIVES[:30]), "--out", tmp_path / "model")
    assert result.exit_code == 1 and "differs from the trained one" in result.stderr
    assert not (tmp_path / "model").exists()


def test_censored_lives_are_not_taken_for_failures(quick):
    stops = np.linspace(100, 1400, 150)
    lives = [cut(life, stop=stop) for life, stop in zip(simulate(sudden, 150, seed=2), stops, strict=True)]
    seen, truth = in_service(OTHERS)
    forecasts = last_forecasts(train(history_of(lives), Options()).final.model, seen)
    assert np.mean([end is None for _, _, end in lives]) > 0.4
    assert forecasts["remaining_mean"].mean() == pytest.approx(truth.mean(), rel=0.15)


def test_attributes_alone_can_make_a_model(quick):
    rng, kinds = np.random.default_rng(0), ["weak", "strong"] * 40
    ends = [rng.weibull(6) * (100 if kind == "weak" else 300) for kind in kinds]
    lives = [(np.arange(1.0, end), {"flat": np.ones(len(np.arange(1.0, end)))}, end) for end in ends]
    facts = {f"m{k}": {"Kind": kind, "serial": f"s{k}"} for k, kind in enumerate(kinds)}
    model = train(history_of(lives, facts), Options()).final.model
    assert not model.uses_sensors and [attribute.name for attribute in model.attributes] == ["kind"]
    young = last_forecasts(model, [cut(life, stop=10) for life in lives[:2]], facts)
    assert young["remaining_mean"] == pytest.approx([83, 268], rel=0.15)


def three_failures():
    return history_of(simulate(battery, 3))


def wide_and_gappy():
    rng = np.random.default_rng(0)

    def spoilt(values):
        return np.where(rng.random(len(values)) < 0.2, rng.choice([np.nan, np.inf, 0], len(values)), values)

    def widened(signals):
        copies = {f"s{k}": spoilt(rng.normal(signals["a"] * (k < 20), 0.3)) for k in range(200)}
        return copies | {
            "flat": 0 * signals["a"] + 1,
            "huge": signals["b"] * 1e15,
            "tiny": signals["b"] * 1e-20,
        }

    return history_of([(age * 70, widened(signals), end * 70) for age, signals, end in LIVES[:20]])


def dates_only():
    batch = join(list(Pumps(8, worn=True).steps(700)))
    events = [(at, replace(event, meter=np.nan)) for at, event in batch.events if event.kind != "installed"]
    return History(replace(batch, meter=batch.meter * np.nan, events=events), {})


def three_readings_a_life():
    return history_of([(a[::50], {"a": s["a"][::50]}, end) for a, s, end in LIVES])


@pytest.mark.parametrize("make", [three_failures, wide_and_gappy, dates_only, three_readings_a_life])
def test_awkward_histories_give_a_model_and_a_report(quick, make, tmp_path):
    history = make()
    trained = train(history, Options())
    assert "sensors" in trained.save(tmp_path).manifest.metrics or make is three_failures
    result = backtest(history, trained, Policy())
    assert np.isfinite(result.replayed.bands[trained.study.lives[0].rows]).all()
    assert json.dumps(record_of(result), allow_nan=False)
    assert render(page(result)).count("<figure") == 3


def test_noise_ships_an_age_only_model_that_keeps_its_signals(tmp_path):
    result = run("train", *write_files(tmp_path, simulate(noise, 80)), "--out", tmp_path / "model")
    manifest = load_bundle(tmp_path / "model").manifest
    assert "No gain from the sensors" in result.stdout and manifest.family == "weibull"
    assert manifest.notes["scale"] == pytest.approx(200, rel=0.1)
    assert [(signal.name, signal.used) for signal in manifest.layout.signals] == [(x, False) for x in "abc"]


def test_readings_without_a_signal_give_an_age_only_model(tmp_path):
    lives = [(age, {}, end) for age, _, end in simulate(noise, 20)]
    assert train(history_of(lives), Options()).save(tmp_path).manifest.family == "weibull"


def test_retraining_keeps_the_time_scales_unless_told_not_to(tmp_path):
    def scales(lives, *flags):
        assert run("train", *write_files(tmp_path, lives), "--out", tmp_path / "model", *flags).exit_code == 0
        return json.loads((tmp_path / "model/manifest.json").read_text())["layout"]["scales"]

    lives = simulate(noise, 20)
    longer = [(3 * age, signals, 3 * end) for age, signals, end in lives]
    first = scales(lives)
    assert scales(longer) == first
    assert scales(longer, "--afresh") == pytest.approx([3 * scale for scale in first], rel=0.1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--family", "cox"], "--family needs --lifetimes"),
        (["--lifetimes", "l.csv"], "--readings does not go with --lifetimes"),
        (["--rollover", "nan"], "--rollover must be a finite number above 0"),
        (["--running", "speed > 5"], "--running names 'speed'"),
        (["--follow", "nowhere"], "cannot read nowhere"),
        (["--out", "readings.csv/model"], "is not a writable folder"),
    ],
)
def test_a_bad_flag_gets_one_message(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    result = run("train", *write_files(tmp_path, simulate(noise, 5)), "--out", "model", *flags)
    assert result.exit_code and message in result.stderr and not (tmp_path / "model").exists()


def test_a_sample_of_a_large_fleet_keeps_its_rare_failures_and_its_odds(quick, monkeypatch):
    monkeypatch.setattr(study, "_MOST_LIVES", 100)
    lives = [cut(life, stop=280) for life in simulate(bearing, 1200)]
    failures = sum(end is not None for _, _, end in lives)
    trained = train(history_of(lives), Options())
    assert 30 < failures == sum(trace.failed for trace in trained.study.traces) < 100
    assert len(trained.study.traces) == failures + 100
    assert trained.final.manifest.family == "sensor"
    # Taken at face value, the sample would say that ten times as many parts fail this young.
    new = last_forecasts(trained.final.model, [cut(life, stop=20) for life in lives[:200]], horizon=260)
    assert 0.5 < new["failure_probability"].mean() / (failures / len(lives)) < 2.5
    # No life was followed as far as the Weibull's 95% point, so its coverage is unknown, not 0.
    assert trained.final.manifest.metrics["age_only"]["coverage"] is None
    assert not any("RMSE" in title for title in held_out_table(trained.final.manifest).header)


def test_the_noise_of_a_new_parts_first_readings_is_not_taken_for_wear():
    model = train(history_of(simulate(bearing, 12, 51)), Options()).final.model
    outcomes = replayed(model, [cut(life, stop=20) for life in simulate(bearing, 300, 1)])
    assert sum(alert.kind == "replace" for outcome in outcomes for alert in outcome.alerts) <= 6

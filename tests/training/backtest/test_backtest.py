import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.alerting import FLEETS
from tests.support.histories import censored, cut, history_of, noise, simulate, write_files
from wearline.cli import main
from wearline.core.fleet import Fleet
from wearline.core.forecast.policy import Policy
from wearline.core.parts import Component
from wearline.files.history import History
from wearline.history.replay import replay
from wearline_simulators.batches import join
from wearline_simulators.pumps import Pumps
from wearline_training.reports.backtest import words
from wearline_training.reports.backtest.page import page
from wearline_training.reports.backtest.policies import best_fixed_age, compare
from wearline_training.reports.backtest.run import backtest
from wearline_training.reports.page import render
from wearline_training.sensor.study import Options, prepare
from wearline_training.sensor.train import train


@pytest.fixture(scope="module")
def pumps():
    fleet = Pumps(20)
    fleet.names[:] = [f"<b>${k}$" for k in range(20)]
    history = History(join(list(fleet.steps(900))), {})
    return history, train(history, Options(conditions=("load",)))


@pytest.fixture(scope="module")
def study():
    return prepare(history_of(simulate(noise, 300)), Options())


def ends(study):
    return np.array([life.end for life in study.lives])


def test_alerts_save_money_on_pumps_and_the_report_shows_it(pumps):
    result = backtest(*pumps, Policy(1, 5, lead_time=24))
    rates = [outcome.cost_rate for outcome in result.comparison.policies.values()]
    assert rates == sorted(rates, reverse=True) and rates[2] < 1.3 * rates[3]
    assert "less than the best fixed age" in words.headline(result)
    text = render(page(result))
    assert text.count("<figure") == 3 and "<b>$" not in text


def test_the_alerts_are_those_of_a_worker_with_the_folds_model(pumps):
    history, trained = pumps
    policy = Policy(1, 8, lead_time=40)
    alerted = backtest(history, trained, policy).replayed.alerted
    held = {
        life.machine for life, fold in zip(trained.study.lives, trained.study.fold, strict=True) if fold == 2
    }
    expected = [
        alert.forecast["age"]
        for outcome in replay(Fleet([Component(trained.folds[2].model, policy)]), history.batch)
        for alert in outcome.alerts
        if (alert.kind, alert.status) == ("replace", "firing") and alert.machine in held
    ]
    found = alerted[(trained.study.fold == 2) & np.isfinite(alerted)]
    assert len(found) > 5 and sorted(found) == pytest.approx(sorted(expected))


def compared(study, alerted, policy):
    count = len(study.lives)
    return compare(
        study.lives, np.ones(count, bool), np.full(count, np.inf), {"wearline": alerted}, policy, 0
    )


def test_an_alert_inside_the_lead_time_is_a_missed_failure(study):
    early, late = (compared(study, ends(study) - 4, Policy(1, 5, lead)) for lead in (3, 4))
    assert (early.policies["wearline"].failures, late.policies["wearline"].failures) == (0, 300)
    assert early.policies["wearline"].cost_rate == pytest.approx(1 / (ends(study).mean() - 1))
    assert early.policies["oracle"].cost_rate == pytest.approx(1 / ends(study).mean())
    assert early.alerts["wearline"].warning == pytest.approx(4)
    assert early.savings["run_to_failure"][0] == pytest.approx(0.8, abs=0.01)
    assert late.savings["run_to_failure"][0] == pytest.approx(0)


def test_a_folds_fixed_age_does_not_depend_on_its_own_lives():
    history = history_of(simulate(noise, 150))
    trained = train(history, Options())
    study = trained.study
    duration = study.table.duration / np.where(study.fold == 0, 2, 1)
    shorter = replace(study, table=replace(study.table, duration=duration, upper=duration))
    before, after = (
        backtest(history, x, Policy()).fixed_ages for x in (trained, replace(trained, study=shorter))
    )
    assert before[0] == after[0] == pytest.approx(100, rel=0.25) and before[1:] != after[1:]


def test_when_planned_work_costs_as_much_as_failure_nothing_beats_running_on(study):
    found = compared(study, np.full(300, np.inf), Policy(5, 5))
    assert best_fixed_age(study.table, Policy(5, 5)) == np.inf
    assert len({round(outcome.cost_rate, 9) for outcome in found.policies.values()}) == 1
    assert [spend.cost for spend in found.period.values()] == pytest.approx([1500] * 4)


def test_noise_is_no_gain_and_censoring_does_not_bend_the_costs(tmp_path):
    lives, rng = simulate(noise, 400), np.random.default_rng(0)
    seen = [cut(life, stop=rng.uniform(20, 400)) for life in lives]
    files = write_files(tmp_path, seen)
    result = CliRunner().invoke(main, ["backtest", *files, "--json", "--out", str(tmp_path / "r.html")])
    record = json.loads(result.stdout)
    assert record["verdict"] == "no gain" and "No gain" in (tmp_path / "r.html").read_text()
    low, high = record["policies"]["run_to_failure"]["interval"]
    assert low < 5 / np.mean([life[2] for life in lives]) < high < 1.15 * low
    assert record["policies"]["run_to_failure"]["failures"] == sum(life[2] is not None for life in seen)


def test_the_report_cannot_overwrite_an_input(tmp_path):
    files = write_files(tmp_path, censored(simulate(noise, 8), 0.2))
    result = CliRunner().invoke(main, ["backtest", *files, "--out", files[1]])
    assert result.exit_code == 1 and "name another file" in result.stderr


def test_the_intervals_hold_the_truth_even_where_few_alerts_are_missed():
    assert min(FLEETS["wear that nearly always shows"].coverage(60).values()) >= 0.9

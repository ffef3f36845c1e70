"""Fleets in which few parts fail, and most were first seen in mid-life."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import wearline
from tests.support.histories import changes_only, error_counts, history_of, hot_spot, replayed, simulate
from wearline.cli import main
from wearline.core.errors import WearlineError
from wearline.core.forecast.figures import describe
from wearline.core.forecast.policy import Policy, hazard_threshold
from wearline.core.model import Inputs
from wearline.delivery.wording import summary as wording
from wearline_training.reports.backtest.page import page
from wearline_training.reports.backtest.run import backtest, record_of
from wearline_training.reports.page import Note, render
from wearline_training.sensor import train as training
from wearline_training.sensor.holding import held
from wearline_training.sensor.summary import summary
from wearline_training.sensor.train import Options, train

LIVES = simulate(error_counts, 1200)
OTHERS = simulate(error_counts, 1000, seed=1)
CLEAN = (24.0 * np.arange(1, 30), {name: np.zeros(29) for name in LIVES[0][1]}, None)


@pytest.fixture(scope="module")
def trained():
    return train(history_of(LIVES), Options())


def with_errors(count):
    age, signals, _ = CLEAN
    errors = np.r_[np.zeros(25), np.linspace(count / 4, count, 4)]
    return age + 9000, signals | {"retries": errors, "bad_blocks": errors}, None


def alerts(model, life, **policy):
    return [alert for outcome in replayed(model, [life], **policy) for alert in outcome.alerts]


def tables(lives):
    """Each part's record begins on the same day, and `broke` marks the last reading of one that failed."""
    frames = []
    for number, (age, signals, end) in enumerate(lives):
        time = pd.Timestamp("2026-01-01") + pd.to_timedelta(age - age[0], "h")
        broke = (age == age[-1]) & (end is not None)
        frames.append(
            pd.DataFrame({"machine": f"m{number}", "time": time, "meter": age, **signals, "broke": broke})
        )
    return pd.concat(frames, ignore_index=True)


def test_the_alerts_pay_on_other_parts(trained):
    tested = backtest(history_of(OTHERS), trained.bundle(), Policy(1, 10))
    period = record_of(tested)["period"]
    failures = sum(end is not None for _, _, end in OTHERS)
    assert [s.name for s in trained.final.manifest.layout.signals if s.used] == ["retries", "bad_blocks"]
    assert record_of(tested)["actual"] == {"failures": failures, "replacements": 0, "cost": 10 * failures}
    assert period["run_to_failure"]["cost"] == pytest.approx(10 * failures)
    assert period["oracle"]["cost"] < period["wearline"]["cost"] < 0.7 * 10 * failures and tested.gain


def test_the_forecast_risk_is_what_happens_to_held_out_parts(trained):
    tested = backtest(
        trained.history, trained, Policy()
    )  # another sample's few failures would differ by chance
    left = np.concatenate([life.end - life.age for life in tested.lives])
    failed = np.concatenate([np.full(len(life.age), life.failed) for life in tested.lives])
    risk = tested.replayed.risk[np.concatenate([life.rows for life in tested.lives])]
    known = failed | (left >= tested.horizon)
    for band in (known & (risk < 0.03), known & (risk >= 0.03)):  # wide, so that each has enough failures
        assert 1 / 1.5 < np.mean((failed & (left <= tested.horizon))[band]) / risk[band].mean() < 1.5
    assert render(page(tested)).count("<figure") == 3


def test_a_healthy_part_gets_no_date_and_is_not_left_to_fail(trained):
    (outcome,) = replayed(trained.final.model, [CLEAN])
    forecast = describe("m0", "main", outcome.scored[-1].forecasts[-1])
    assert forecast["action"] == "run" and forecast["replace_in"] is None
    assert forecast["remaining_median"] > trained.final.manifest.max_age
    assert "beyond_record" in forecast["flags"] and "run_to_failure" not in forecast["flags"]


@pytest.mark.parametrize("count", [40, 4e6])
def test_an_alert_states_the_risk_and_the_values_against_the_fleets(trained, count):
    alert = next(one for one in alerts(trained.final.model, with_errors(count)) if one.kind == "replace")
    assert re.search(
        r"\d% chance of failing within [\d,]+ hours, with \w+ at [\d,]+ \(fleet: 0", wording(alert)
    )
    assert alert.reasons[0]["value"] in with_errors(count)[1]["retries"]


def test_the_costs_set_the_threshold_without_retraining(trained):
    def called(failure_cost):
        found = replayed(trained.final.model, OTHERS[:300], planned_cost=1, failure_cost=failure_cost)
        return sum(alert.kind == "replace" for outcome in found for alert in outcome.alerts)

    assert 0 == called(1) < called(4)
    assert np.all(
        np.diff([hazard_threshold(trained.final.model, Policy(1, cost)) for cost in (1, 4, 100)]) < 0
    )


def test_train_says_what_the_model_will_do_and_first_if_that_is_nothing(trained):
    assert re.search(r"would have prevented \d+ of the \d+ failures.*needlessly", str(summary(trained)))
    first = summary(replace(trained, options=Options(policy=Policy(1, 1))))[0]
    assert isinstance(first, Note) and "not have called for a single replacement" in str(first)


def test_any_state_gives_a_valid_curve(trained):
    rng, shape = np.random.default_rng(0), (2000, *trained.examples.averages.shape[1:])
    averages = rng.normal(size=shape) * 10.0 ** rng.integers(-3, 30, (2000, 1, 1))
    averages = np.where(rng.random((2000, 1, shape[2])) < 0.2, np.nan, averages).astype("f4")
    age = 10.0 ** rng.uniform(-3, 9, 2000)
    curves = trained.final.model.predict(
        Inputs(age, 0 * age.astype("f4"), averages, np.zeros((2000, 0), "f4"))
    )
    for table in (curves.grid, curves.cumulative_hazard):
        assert np.isfinite(table).all() and not table[:, 0].any() and (np.diff(table) >= 0).all()


def test_rows_that_were_kept_only_on_change_are_put_back():
    lives = [life for life in LIVES[:300] if life[2] is None]
    whole, restored = history_of(lives).batch, held(history_of([changes_only(life) for life in lives])).batch
    orders = [np.lexsort((batch.meter, batch.machine)) for batch in (whole, restored)]
    assert restored.meter[orders[1]] == pytest.approx(whole.meter[orders[0]])
    assert (restored.values[orders[1]] == whole.values[orders[0]]).all()


def test_irregular_rounds_are_not_taken_for_changes():
    rng, lives = np.random.default_rng(0), []
    for age, signals, end in simulate(hot_spot, 50):
        kept = rng.random(len(age)) < 0.1
        lives.append((age[kept], {name: values[kept] for name, values in signals.items()}, end))
    history = history_of(lives)
    assert held(history) is history


def test_a_split_learns_only_from_what_came_before_it(monkeypatch):
    learnt, readings = [], tables([(age, {}, end) for age, _, end in LIVES[:500]])
    monkeypatch.setattr(training, "train", lambda *given: learnt.append(train(*given)) or learnt[0])
    record = wearline.backtest(readings, failed="broke", split="2026-04-01").to_dict()
    early = readings.time < "2026-04-01"
    assert learnt[0].final.manifest.notes["readings"] == early.sum()
    assert learnt[0].final.manifest.notes["failures"] == readings.broke[early].sum()
    assert record["actual"]["failures"] == readings.broke[~early].sum()


def test_the_users_rule_is_priced_beside_the_model(trained, tmp_path):
    readings, rule = tables(OTHERS[:500]), "Retries > 3 or bad_blocks >= 4"
    readings.to_parquet(tmp_path / "r.parquet")
    trained.save(tmp_path / "model")
    words = ["--readings", tmp_path / "r.parquet", "--failed", "broke", "--model", tmp_path / "model"]
    words += ["--split", "2026-05-01", "--rule", rule, "--json"]
    record = json.loads(CliRunner().invoke(main, ["backtest", *map(str, words)]).stdout)

    later = readings[readings.time >= "2026-05-01"]
    failed = set(later.machine[later.broke])
    pulled = set(later.machine[((later.retries > 3) | (later.bad_blocks >= 4)) & ~later.broke])
    assert record["actual"]["failures"] == len(failed)
    assert record["period"]["rule"]["prevented"] == len(pulled & failed) > 0
    assert record["period"]["rule"]["needless"] == len(pulled - failed) > 0


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"rule": "retries is high"}, "cannot read"),
        ({"rule": "retrys > 1"}, "names 'retrys'"),
        ({"split": "May"}, "must be a date"),
        ({"split": "2030-01-01"}, "run from 2026-01-01 to 2026-07-19"),
        ({"model": "model", "conditions": "starts"}, "does not go with `model=`"),
    ],
)
def test_a_bad_keyword_is_refused_before_training(keywords, message):
    with pytest.raises(WearlineError, match=re.escape(message)):
        wearline.backtest(tables(LIVES[:150]), failed="broke", **keywords)


def test_a_given_model_is_judged_with_a_warning(trained, tmp_path):
    trained.save(tmp_path)
    report = wearline.backtest(tables(OTHERS[:300]), failed="broke", model=tmp_path)
    assert str(report).startswith("The fleet spent") and "flatter" in str(report)
    assert report.to_dict()["period"]["wearline"]["prevented"] > 0

"""A backtest, and its figures as `--json` prints them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from wearline.core.arrays import Indices
from wearline.core.errors import WearlineError
from wearline.core.forecast.figures import rfc3339
from wearline.core.forecast.policy import Policy, horizon_of
from wearline.core.parts import Component
from wearline.files.history import History
from wearline.history.lives import Life, cut_lives
from wearline.models.bundle import Bundle, Manifest
from wearline_training.normal.train import size_of
from wearline_training.reports.backtest.policies import Alerts, Comparison, best_fixed_age, compare
from wearline_training.reports.backtest.rule import Rule
from wearline_training.reports.backtest.split import after
from wearline_training.sensor.replaying import Replayed, replayed
from wearline_training.sensor.study import well_dated
from wearline_training.sensor.train import Trained
from wearline_training.survival.lives import Lives


@dataclass(frozen=True)
class Backtest:
    manifest: Manifest
    trained: Trained | None  # None for a model that the user gave
    policy: Policy
    horizon: float
    split: float | None  # the time from which the history was tested on
    rule: Rule | None
    lives: list[Life]  # those tested on
    unread: int  # failures that are left out, having no reading before them
    fixed_ages: list[float]  # one for each model; infinity for running to failure
    replayed: Replayed
    comparison: Comparison

    @property
    def gain(self) -> bool:
        """The model is more than age alone, and the whole interval of its saving lies above zero."""
        _, (least, _) = self.comparison.savings[self.comparison.rival]
        return self.manifest.family != "weibull" and least > 0


def backtest(
    history: History,
    model: Trained | Bundle,
    policy: Policy,
    seed: int = 0,
    split: float | None = None,
    rule: Rule | None = None,
) -> Backtest:
    """Test a model on a history, or on what followed `split`.

    Without a split, a `Trained` must come from this history: its folds each have a model that was learnt without them.
    """
    trained = model if isinstance(model, Trained) else None
    final = model.final if isinstance(model, Trained) else model
    manifest = final.manifest
    found = cut_lives(history.batch, history.attributes, manifest.layout, [manifest.component]).lives
    found = found if split is None else after(history.batch, found, split)
    lives = [life for life in found if len(life.rows)]
    believed = set(map(id, well_dated([life for life in lives if life.end > life.entry])))
    dated = np.array([id(life) in believed for life in lives], np.bool_)
    if not any(life.failed for life in lives if id(life) in believed):
        where = "in this history" if split is None else "after `split=`"
        raise WearlineError(
            f"no {manifest.component!r} part that has readings fails {where}, so there is nothing to test on"
        )

    if trained and split is None:
        fold, models = _folds(lives, trained), [candidate.model for candidate in trained.folds]
        earlier = [trained.study.table.take(mask) for mask in trained.study.training_masks[:-1]]
    else:
        fold, models = np.zeros(len(lives), np.intp), [final.model]
        earlier = [trained.study.table if trained else Lives.watched(lives).take(dated)]
    fixed_ages = [best_fixed_age(table, policy) for table in earlier]
    horizon = horizon_of(final.model, policy)
    served = replace(policy, horizon=horizon)  # the folds' own would differ a little
    seen = replayed(history, lives, fold, [Component(one, served, manifest.component) for one in models])
    alerted = ({"rule": rule.alerted(history.batch, lives)} if rule else {}) | {"wearline": seen.alerted}
    return Backtest(
        manifest=manifest,
        trained=trained,
        policy=policy,
        horizon=horizon,
        split=split,
        rule=rule,
        lives=lives,
        unread=sum(life.failed and not len(life.rows) for life in found),
        fixed_ages=fixed_ages,
        replayed=seen,
        comparison=compare(lives, dated, np.array(fixed_ages)[fold], alerted, policy, seed),
    )


def _folds(lives: Sequence[Life], trained: Trained) -> Indices:
    """A life that training left out goes with the others of its machine."""
    learnt = list(zip(trained.study.lives, trained.study.fold.tolist(), strict=True))
    by_life = {int(life.rows[0]): fold for life, fold in learnt}
    by_machine = {life.machine: fold for life, fold in learnt}
    return np.array([by_life.get(int(life.rows[0]), by_machine.get(life.machine, 0)) for life in lives])


def warning_time(alerts: Alerts) -> dict[str, float] | None:
    if not len(alerts.warning):
        return None
    points = np.quantile(alerts.warning, [0, 0.1, 0.5, 0.9]).tolist()
    return dict(zip(("shortest", "low", "median", "high"), points, strict=True))


def record_of(result: Backtest) -> dict[str, Any]:
    manifest, comparison = result.manifest, result.comparison
    period = {name: asdict(spend) for name, spend in comparison.period.items()}
    policies = {name: asdict(outcome) for name, outcome in comparison.policies.items()}
    policies["fixed_age"]["ages"] = [age if np.isfinite(age) else None for age in result.fixed_ages]
    for name, alerts in comparison.alerts.items():
        period[name] |= {"prevented": alerts.prevented, "needless": alerts.needless}
        policies[name]["warning_time"] = warning_time(alerts)
    actual, (share, interval) = comparison.period["run_to_failure"], comparison.savings[comparison.rival]
    return {
        "unit": manifest.layout.unit,
        **size_of(result.lives),
        **{name: getattr(result.policy, name) for name in ("planned_cost", "failure_cost", "lead_time")},
        "model": manifest.family,
        "split": None if result.split is None else rfc3339(result.split),
        "rule": result.rule and result.rule.text,
        "actual": {
            "failures": round(actual.failures),
            "replacements": round(actual.replacements),
            "cost": actual.cost,
        },
        "exposure": comparison.exposure,
        "period": period,
        "gain": result.gain,
        "verdict": "gain" if result.gain else "no gain",
        "saving": {
            "over": comparison.rival,
            "cost": share * comparison.period[comparison.rival].cost,
            "share": share,
            "interval": interval,
        },
        "policies": policies,
        "extrapolated_share": comparison.unseen,
        "held_out": manifest.metrics,
    }

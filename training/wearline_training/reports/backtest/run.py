"""A backtest, and its figures as `--json` prints them."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from wearline.core.forecast.policy import Policy
from wearline.files.history import History
from wearline_training.reports.backtest.policies import Comparison, compare
from wearline_training.reports.backtest.replaying import Replayed, replayed
from wearline_training.sensor.train import Trained


@dataclass(frozen=True)
class Backtest:
    trained: Trained
    policy: Policy
    replayed: Replayed
    comparison: Comparison


def backtest(history: History, trained: Trained, policy: Policy, seed: int = 0) -> Backtest:
    """Training's own folds serve: each has a model that was learnt without it."""
    seen = replayed(history, trained, policy)
    learnt = trained.final.manifest.family == "sensor"
    return Backtest(trained, policy, seen, compare(trained.study, seen.alerted, policy, learnt, seed))


def warning_time(comparison: Comparison) -> dict[str, float] | None:
    if not len(comparison.warning):
        return None
    points = np.quantile(comparison.warning, [0, 0.1, 0.5, 0.9]).tolist()
    return dict(zip(("shortest", "low", "median", "high"), points, strict=True))


def record_of(result: Backtest) -> dict[str, Any]:
    manifest, comparison = result.trained.final.manifest, result.comparison
    policies = {name: asdict(outcome) for name, outcome in comparison.policies.items()}
    policies["fixed_age"]["ages"] = comparison.fixed_ages
    policies["wearline"]["warning_time"] = warning_time(comparison)
    return {
        "unit": manifest.layout.unit,
        **{name: manifest.notes[name] for name in ("machines", "lives", "failures", "readings")},
        **{name: getattr(result.policy, name) for name in ("planned_cost", "failure_cost", "lead_time")},
        "model": manifest.family,
        "gain": comparison.gain,
        "verdict": "gain" if comparison.gain else "no gain",
        "saving": {
            "over": comparison.rival,
            "share": comparison.saving,
            "interval": comparison.saving_interval,
        },
        "policies": policies,
        "extrapolated_share": comparison.unseen,
        "held_out": manifest.metrics,
    }

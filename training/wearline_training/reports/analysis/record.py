"""A study as plain data: what `--json` prints, and what the report's tables are made from.

Ages are in the table's unit. An `_interval` is [low, high] at 95%, but that of `failures_within_horizon` is at 90%.
A replacement's `age` is None for running to failure. `replacement` goes by the named `modes` or else by the one
`weibull`; `recommendation` is the headline's, which may go by the `mixture` instead.
"""

from dataclasses import asdict, replace
from typing import Any

import msgspec
import numpy as np

from wearline_training.lifetimes.models import weibull
from wearline_training.lifetimes.models.weibull_modes import Modes
from wearline_training.reports.analysis import statistics
from wearline_training.reports.analysis.costs import intervals
from wearline_training.reports.analysis.groups import Group
from wearline_training.reports.analysis.modes import shares_of
from wearline_training.reports.analysis.outlook import failures_within
from wearline_training.reports.analysis.statistics import Record
from wearline_training.reports.analysis.study import Study
from wearline_training.survival.estimators import at_risk

_STEPS = 200
_UNBOUNDED = {"age_interval": None, "saving_interval": None}


def record_of(study: Study) -> Record:
    """Every number is finite or None."""
    lives, policy, overall = study.lives, study.request.policy, study.overall
    record = {"unit": study.request.unit or None, **_group(overall), "policy": asdict(policy)}
    record["replacement"] |= _UNBOUNDED
    if overall.draws:
        record["replacement"] |= intervals(overall.draws, policy, overall.replacement.age)
    advised = (
        asdict(study.advice.replacement) | _UNBOUNDED if study.follows_two_modes else record["replacement"]
    )
    record["recommendation"] = {"model": study.advised_by, **advised}
    record["family_to_train"] = study.family
    two = study.two_modes
    record["mixture"] = two and two.fit.notes | {
        "replacement": asdict(two.case.replacement),
        "regret": two.regret,
    }
    record["groups"] = [
        {"by": by, "name": g.name, **_group(g)} for by, groups in study.groups.items() for g in groups
    ]
    record["at"] = [{"values": case.name, "replacement": asdict(case.replacement)} for case in study.cases]
    expected, interval = (policy.horizon and failures_within(study, policy.horizon)) or (None, None)
    record |= {"failures_within_horizon": expected, "failures_within_horizon_interval": interval}
    record |= _tests(study)
    numbers = statistics.numbers_of(lives, study.request.duration)
    record["distributions"] = {name: statistics.distribution(x, lives.weight) for name, x in numbers.items()}
    record["correlations"] = statistics.correlations(numbers, lives.weight)
    record |= {
        "cox": study.cox and study.cox.notes,
        "aft": study.aft and study.aft.notes,
        "risk": _risk(study),
    }
    if comparison := study.comparison:
        record["models"] = {name: result.metrics for name, result in comparison.results.items()}
        record["comparison"] = {
            "method": comparison.method,
            "chosen": comparison.chosen if comparison.results else None,
            "left_out": comparison.left_out,
            "losses": {name: result.losses for name, result in comparison.results.items() if result.losses},
        }
    record |= {"columns_left_out": study.screened.left_out, "skipped": study.skipped}
    plain: Record = msgspec.json.decode(msgspec.json.encode(record, enc_hook=lambda array: array.tolist()))
    return plain


def _group(group: Group) -> Record:
    fit, seen = group.weibull, group.observed
    curve: Any = None
    if seen:
        steps = np.unique(np.linspace(0, len(seen.ages) - 1, _STEPS).round().astype(int))
        curve = {"median": seen.median, "age": seen.ages[steps], "at_risk": watched(group, seen.ages[steps])}
        curve |= dict(zip(("survival", "low", "high"), seen.survival[:, steps], strict=True))
        curve["nelson_aalen"] = seen.cumulative_hazard[0, steps]
    sizes = {"lives": _count(group.lives.count), "failures": _count(group.lives.failures)}
    return sizes | {
        "weibull": weibull.figures(fit),
        "modes": group.modes and _modes(group.modes),
        "replacement": asdict(group.replacement),
        "kaplan_meier": curve,
    }


def _count(weight: float) -> float:
    return int(weight) if weight.is_integer() else weight


def watched(group: Group, ages: Any) -> Any:
    """The numbers at risk. At age 0 they are the lives watched from new."""
    return at_risk(replace(group.lives, duration=group.lives.upper), np.maximum(ages, 1e-300))


def _modes(modes: Modes) -> Record:
    """`share` is that of all lives that the mode would end, if no part were replaced."""
    figures, shares = modes.notes["failure_modes"], shares_of(modes).failed[:, -1]
    return {
        name: mode | {"failures": _count(mode["failures"]), "share": share}
        for (name, mode), share in zip(figures.items(), shares, strict=True)
    }


def _tests(study: Study) -> Record:
    lives, groups = study.lives, study.groups
    splits = {name: list(parts.values()) for name, parts in statistics.categories_of(lives).items()}
    splits |= {by: [group.lives for group in parts] for by, parts in groups.items()}
    within = [(None, study.overall), *((by, group) for by, parts in groups.items() for group in parts)]
    ranked = {} if "logrank" in study.skipped else groups
    return {
        "logrank": [{"by": by} | test for by, parts in ranked.items() for test in statistics.log_rank(parts)],
        "chi_squared": [
            test for name, parts in splits.items() for test in statistics.chi_squared(name, parts)
        ],
        "mann_whitney": [
            {"by": by, "group": by and group.name} | test
            for by, group in within
            for test in statistics.mann_whitney(group.lives)
        ],
    }


def _risk(study: Study) -> Record:
    risk, groups = study.risk, {}
    for name, rows in risk.members().items():
        lives = study.lives.take(rows)
        groups[name] = {
            "lives": _count(lives.count),
            "failures": _count(lives.failures),
            "scores": risk.scores[rows[[0, -1]]],
            "ages": [risk.age[rows].min(), risk.age[rows].max()],
            "remaining_mean": np.average(risk.remaining[rows], weights=lives.weight),
        }
    model = (
        "weibull-aft" if risk.by_attributes else "weibull-mixture" if study.two_modes else study.advised_by
    )
    return {"model": model, "cuts": risk.cuts, "groups": groups}

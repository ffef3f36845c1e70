"""Tests of difference, distributions and correlations. A weighted row counts as that many lives."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from wearline.core.arrays import Floats
from wearline_training.lifetimes.models.weibull_aft import WeibullRegression
from wearline_training.reports.analysis.groups import Group
from wearline_training.survival.estimators import at_risk, failures_at, ranks
from wearline_training.survival.lives import Lives

Record = dict[str, Any]
SIGNIFICANT = 0.05


def telling_attributes(regression: WeibullRegression | None) -> list[str]:
    """Those whose effect on life is more than chance, allowing for how many were tried. Strongest first."""
    effects = regression.notes["life_ratios"] if regression else []
    effects = sorted(effects, key=lambda effect: -abs(np.log(effect["ratio"])))
    return list(dict.fromkeys(e["attribute"] for e in effects if e["p"] < SIGNIFICANT / len(effects)))


def log_rank(groups: Sequence[Group]) -> list[Record]:
    """Every pair of groups. `p_adjusted` is Holm's, for the number of pairs."""
    ages = np.unique(np.concatenate([group.lives.duration[group.lives.failed] for group in groups]))
    counts = [(g.name, at_risk(g.lives, ages), failures_at(g.lives, ages)) for g in groups]
    tests: list[Record] = []
    for (first, risk, failed), (second, other_risk, other_failed) in combinations(counts, 2):
        total, failures = np.maximum(risk + other_risk, 1e-300), failed + other_failed
        share, ties = risk / total, (total - failures) / np.maximum(total - 1, 1)
        variance = (failures * share * (1 - share)) @ ties
        statistic = float((failed.sum() - failures @ share) ** 2 / variance) if variance > 1e-12 else 0.0
        tests.append(
            {"first": first, "second": second, "statistic": statistic, "p": stats.chi2.sf(statistic, 1)}
        )
    adjusted = 0.0
    for place, test in enumerate(sorted(tests, key=lambda test: test["p"])):
        test["p_adjusted"] = adjusted = max(adjusted, min(test["p"] * (len(tests) - place), 1.0))
    return tests


def chi_squared(name: str, groups: Sequence[Lives]) -> list[Record]:
    """Does the share that failed differ between the groups? Empty if there is nothing to compare."""
    counts = np.array([[g.failures, g.weight @ ~g.failed] for g in groups if len(g)])
    if len(counts) < 2 or not counts.any(axis=0).all():
        return []
    result = stats.chi2_contingency(counts)
    return [{"attribute": name, "statistic": result.statistic, "degrees": result.dof, "p": result.pvalue}]


def mann_whitney(lives: Lives) -> list[Record]:
    """For each number: is it higher in the lives that failed? U is that of the failed lives."""
    tests = []
    for place, attribute in enumerate(lives.attributes):
        known = lives.take(~np.isnan(lives.values[:, place]))
        values, failed, weight = known.values[:, place], known.failed, known.weight
        if attribute.categories or failed.all() or not failed.any() or np.ptp(values) == 0:
            continue
        pairs, rank = known.failures * (known.count - known.failures), ranks(values, weight)
        statistic = (weight * failed) @ rank - known.failures**2 / 2
        if (weight == 1).all():
            p = stats.mannwhitneyu(values[failed], values[~failed]).pvalue
        else:
            spread = np.sqrt(
                pairs * (weight @ (rank - known.count / 2) ** 2) / known.count / max(known.count - 1, 1)
            )
            p = min(2 * stats.norm.sf((abs(statistic - pairs / 2) - 0.5) / spread), 1)
        tests.append(
            {"attribute": attribute.name, "statistic": statistic, "p": p, "higher": statistic / pairs}
        )
    return tests


def numbers_of(lives: Lives, duration: str) -> dict[str, Floats]:
    """The duration and each numeric attribute, by name."""
    numeric = {a.name: lives.values[:, at] for at, a in enumerate(lives.attributes) if a.categories is None}
    return {duration: lives.upper} | numeric


def categories_of(lives: Lives) -> dict[str, dict[str, Lives]]:
    return {
        attribute.name: {
            name: lives.take(lives.values[:, at] == k) for k, name in enumerate(attribute.categories)
        }
        for at, attribute in enumerate(lives.attributes)
        if attribute.categories
    }


def distribution(values: Floats, weight: Floats) -> Record:
    known = ~np.isnan(values)
    missing, values, weight = weight @ ~known, values[known], weight[known]
    mean = np.average(values, weights=weight)
    deviation = np.sqrt(weight @ (values - mean) ** 2 / max(weight.sum() - 1, 1))
    low, median, high = np.quantile(values, [0, 0.5, 1], weights=weight, method="inverted_cdf")
    return {"mean": mean, "sd": deviation, "min": low, "median": median, "max": high, "missing": missing}


def correlations(columns: dict[str, Floats], weight: Floats) -> Record:
    """Spearman's, each pair over the lives that have both values."""
    known = np.column_stack([~np.isnan(values) for values in columns.values()])
    ranked = np.zeros(known.shape)
    for at, values in enumerate(columns.values()):
        rows = known[:, at]
        ranked[rows, at] = ranks(values[rows], weight[rows]) / weight[rows].sum() - 0.5
    squares = (ranked.T**2 * weight) @ known
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "names": list(columns),
            "spearman": (ranked.T * weight) @ ranked / np.sqrt(squares * squares.T),
        }

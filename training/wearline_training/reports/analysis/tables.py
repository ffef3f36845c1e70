"""The report's tables."""

from typing import Any

from wearline.core.words import percent
from wearline_training.lifetimes.telling import chance, span
from wearline_training.reports.analysis.statistics import Record
from wearline_training.reports.analysis.study import Study
from wearline_training.reports.page import Table, number

_PAIRS = 28


def _policy_columns(study: Study) -> list[str]:
    return [f"Replace at ({study.unit})", f"Cost {study.per_unit}", "If run to failure", "Saving"]


def _policy(best: Record) -> list[Any]:
    return [best["age"] or "failure", best["cost_rate"], best["run_to_failure_rate"], percent(best["saving"])]


def weibull(study: Study, fit: Record) -> Table:
    ages = {
        "scale": "Scale, 63% failed",
        "b10": "B10 life, 10% failed",
        "median": "Median life",
        "mean": "Mean life",
    }
    names = {"shape": "Shape"} | {key: f"{text} ({study.unit})" for key, text in ages.items()}
    bound = "at least " if fit.get("lower_bound") else ""
    rows = [
        [text, (bound if key != "shape" else "") + number(fit[key], 5), span(fit.get(f"{key}_interval"))]
        for key, text in names.items()
    ]
    return Table(
        ["", "Estimate", "95% interval"],
        rows,
        "Weibull fit" + (" of all modes as one" if study.overall.modes else ""),
    )


def groups(study: Study, record: Record, by: str) -> Table:
    rows = []
    for group in (group for group in record["groups"] if group["by"] == by):
        fit = group["weibull"]
        scale = ("≥ " if fit.get("lower_bound") else "") + number(fit["scale"])
        shape = number(fit["shape"]) + (" (assumed)" if "assumed" in fit else "")
        rows.append(
            [group["name"], group["lives"], group["failures"], scale, shape, *_policy(group["replacement"])]
        )
    return Table(
        [by, "Lives", "Failures", f"Scale ({study.unit})", "Shape", *_policy_columns(study)],
        rows,
        f"A Weibull and an age for each {by}"
        + (". The age goes by its own modes" if study.overall.modes else ""),
    )


def cases(study: Study, record: Record) -> Table:
    rows = [[case["values"], *_policy(case["replacement"])] for case in record["at"]]
    return Table(["Part", *_policy_columns(study)], rows, "For given attributes, by the Weibull AFT model")


def log_rank(tests: list[Record]) -> Table:
    caption = "Log-rank tests: do the two groups' lives differ?"
    if len(tests) > _PAIRS:
        caption += f" The clearest {_PAIRS} of {len(tests)} pairs."
        tests = sorted(tests, key=lambda test: -test["statistic"])[:_PAIRS]
    rows = [
        [t["first"], t["second"], number(t["statistic"], 4), chance(t["p"]), chance(t["p_adjusted"])]
        for t in tests
    ]
    return Table(["First", "Second", "Statistic", "p", "p (Holm)"], rows, caption, labels=2)


def chi_squared(tests: list[Record]) -> Table:
    rows = [[t["attribute"], number(t["statistic"], 4), t["degrees"], chance(t["p"])] for t in tests]
    caption = "Chi-squared tests: does the share that failed differ between categories?"
    return Table(["Attribute", "Statistic", "Degrees of freedom", "p"], rows, caption)


def mann_whitney(tests: list[Record]) -> Table:
    """All lives, and the groups in which a test stands out."""
    rows = [
        [
            t["attribute"],
            t["group"] or "All lives",
            number(t["statistic"], 1),
            percent(t["higher"]),
            chance(t["p"]),
        ]
        for t in tests
        if t["group"] is None or t["p"] < 0.05
    ]
    caption = "Mann-Whitney tests: does a number differ between failed and other lives?"
    if within := sum(t["group"] is not None for t in tests):
        caption += f" Of {within} tests within groups, those with p below 0.05 are shown; chance alone gives 1 in 20."
    return Table(
        ["Attribute", "Among", "U", "Pairs where the failed is higher", "p"], rows, caption, labels=2
    )


def risk(study: Study, record: Record) -> Table:
    by_age = not study.risk.by_attributes
    rows = [
        [
            name,
            span(g["scores"]),
            *([span(g["ages"])] if by_age else []),
            g["lives"],
            g["failures"],
            g["remaining_mean"],
        ]
        for name, g in record["groups"].items()
    ]
    last = f"{'Mean remaining life' if by_age else 'Expected life'} ({study.unit})"
    return Table(
        ["Group", "Scores", *([f"Ages ({study.unit})"] if by_age else []), "Lives", "Failures", last],
        rows,
        "Risk groups",
    )


def distributions(record: Record) -> Table:
    rows = [[name, *figures.values()] for name, figures in record.items()]
    return Table(
        ["Column", "Mean", "SD", "Lowest", "Median", "Highest", "Missing"],
        rows,
        "Each in its column's own unit",
    )


def correlations(record: Record, most: int = 8) -> Table:
    """The whole matrix, or the strongest pairs where it would not fit."""
    names, matrix, caption = record["names"], record["spearman"], "Rank correlations (Spearman)"
    if len(names) <= most:
        rows = [
            [n, *(x if x is None else f"{x:z.2f}" for x in row)] for n, row in zip(names, matrix, strict=True)
        ]
        return Table(["", *names], rows, caption)
    pairs = [(names[j], names[i], matrix[i][j] or 0) for i in range(len(names)) for j in range(i)]
    strongest = [[a, b, f"{x:z.2f}"] for a, b, x in sorted(pairs, key=lambda pair: -abs(pair[2]))[: 2 * most]]
    return Table(["First", "Second", "Correlation"], strongest, f"{caption}: the strongest", labels=2)

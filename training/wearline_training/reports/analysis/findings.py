"""The report's first lines: which group fails soonest, whether that is real, and which model to train."""

from collections.abc import Iterator

from wearline.core.words import listed, percent
from wearline_training.lifetimes.telling import chance, span
from wearline_training.reports.analysis.groups import Group
from wearline_training.reports.analysis.statistics import SIGNIFICANT, Record, telling_attributes
from wearline_training.reports.analysis.study import Study
from wearline_training.reports.page import Block, Command, number


def findings(study: Study, record: Record) -> Iterator[Block]:
    yield from _outlook(study, record)
    if study.overall.modes:
        yield _modes(study, record)
    for by, groups in study.groups.items():
        if len(groups) > 1 and study.lives.failures:
            yield _soonest(study, record, by)
    yield f"Use the model {study.family}, {_why(study)}. To train it:"
    yield Command(study.request.training(study.family))


def _outlook(study: Study, record: Record) -> Iterator[str]:
    horizon, alive = study.request.policy.horizon, study.lives.take(~study.lives.failed)
    if (expected := record["failures_within_horizon"]) is not None:
        yield (
            f"If all {number(alive.count)} parts without a failure ran on for {number(horizon)} {study.unit}, "
            f"about {number(expected, 2)} would fail. Allowing for the error of the fit, the 90% range is "
            f"{span(record['failures_within_horizon_interval'])}."
        )


def _modes(study: Study, record: Record) -> str:
    told = []
    for name, mode in sorted(record["modes"].items(), key=lambda pair: -pair[1]["share"])[:3]:
        low, high = mode.get("shape_interval", (0, float("inf")))
        kind = "wear" if low > 1 else "early failure" if high < 1 else "not clearly tied to age"
        told.append(
            f"{name} would end {percent(mode['share'])} of lives (shape {number(mode['shape'])}: {kind})"
        )
    return f"With no planned replacement, {'; '.join(told)}."


def differ(record: Record, by: str, one: Group, other: Group) -> tuple[bool, str]:
    """Whether two groups' lives differ by more than chance, and the evidence."""
    for test in record["logrank"]:
        if test["by"] == by and {test["first"], test["second"]} == {one.name, other.name}:
            p = test["p_adjusted"]
            return p < SIGNIFICANT, f"log-rank p {'' if p < 0.001 else '= '}{chance(p)}"
    ends = [
        g["weibull"]["median_interval"]
        for g in record["groups"]
        if g["by"] == by and g["name"] in (one.name, other.name)
    ]
    if not all(ends):
        return False, "a group has no failures"
    apart = max(low for low, _ in ends) > min(high for _, high in ends)
    return apart, f"the medians' 95% intervals {'do not overlap' if apart else 'overlap'}"


def _soonest(study: Study, record: Record, by: str) -> str:
    # A group without failures has only a lower bound on its life, so it is never the worst.
    ranked = sorted(study.groups[by], key=lambda group: (not group.lives.failures, group.median))
    first, *others = ranked
    last = max(others, key=lambda group: group.median)
    bound = "" if last.lives.failures else "at least "
    text = (
        f"By {by}, {first.name} fails soonest, with a median life of {number(first.median)} {study.unit}, "
        f"against {bound}{number(last.median)} for {last.name}. "
    )
    real, evidence = differ(record, by, first, last)
    if not real:
        return f"{text}That difference may be chance ({evidence})."
    alike = [group.name for group in others if not differ(record, by, first, group)[0]]
    but = f", but these lives do not tell {first.name} from {listed(alike)}" if alike else ""
    return f"{text}That difference is real ({evidence}){but}."


def _why(study: Study) -> str:
    if study.compared:
        return "the simplest of those that score best on held-out lives"
    if study.family == "weibull-modes":
        return "which adds up the modes' hazards"
    if study.family == "weibull-aft":
        return f"since life depends on {listed(telling_attributes(study.aft))} (`compare=` tries the other families)"
    if study.family == "weibull-mixture":
        return "since one Weibull fits badly"
    return "since no attribute clearly changes life" if study.lives.attributes else "which goes by age alone"

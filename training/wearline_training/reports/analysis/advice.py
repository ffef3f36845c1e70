"""The recommendation and its caveats, in words."""

from collections.abc import Iterator

import numpy as np

from wearline_training.lifetimes.compare import LEAST_FAILURES
from wearline_training.lifetimes.telling import percent
from wearline_training.reports.analysis.costs import cost_rate
from wearline_training.reports.analysis.statistics import Record
from wearline_training.reports.analysis.study import Study, new_part
from wearline_training.reports.page import Block, Note, number

_SLIGHT = 0.01


def aged(study: Study, age: float) -> str:
    return f"{number(age)} {study.request.unit}" if study.request.unit else f"age {number(age)}"


def headline(study: Study) -> str:
    best, policy = study.advice.replacement, study.request.policy
    if policy.planned_cost >= policy.failure_cost:
        return "Run to failure: a failure costs no more than a planned replacement."
    if best.age is None:
        return "Run to failure: the hazard does not rise enough with age for any replacement age to pay."
    if best.saving < _SLIGHT:
        return f"Replacing by age hardly pays: at best, at {aged(study, best.age)}, it saves under 1%."
    return (
        f"Replace at {aged(study, best.age)}. That costs {percent(best.saving)} less than running to failure."
    )


def key_figures(study: Study) -> list[tuple[str, str]]:
    best, new, unit = study.advice.replacement, study.advice.new, study.request.unit
    ages, per = f", {unit}" if unit else "", f"per {unit.removesuffix('s') or 'unit of age'}"
    figures = [(number(best.run_to_failure_rate), f"cost {per} if run to failure")]
    if best.age is None:
        figures += [
            (number(new.mean()[0]), f"mean life{ages}"),
            (number(new.quantile(0.1)[0]), f"B10 life{ages}"),
        ]
        return figures
    planned = [
        (number(best.age), f"replacement age{ages}"),
        (number(best.cost_rate), f"cost {per} at that age"),
    ]
    return [*planned, *figures, (percent(best.failing_first), "failing before that age")]


def lead(study: Study, record: Record) -> list[Block]:
    return [
        " ".join(_reasons(study, record)),
        *_refinements(study, record),
        *_outlook(study, record),
        *map(Note, caveats(study, record)),
    ]


def _reasons(study: Study, record: Record) -> Iterator[str]:
    policy, best, shape = study.request.policy, study.advice.replacement, study.overall.weibull.shape
    yield f"A planned replacement costs {number(policy.planned_cost)} and a failure {number(policy.failure_cost)}"
    if (policy.planned_cost, policy.failure_cost) == (1, 5):
        yield "(`planned_cost=` and `failure_cost=` change these)."
    else:
        yield f"({number(policy.failure_cost / policy.planned_cost)} times as much)."
    if study.follows_two_modes:
        return
    low, high = record["weibull"].get("shape_interval", (shape, shape))
    meaning = "parts wear out" if low > 1 else "failures come early" if high < 1 else "failures may be random"
    yield f"The {'assumed' if study.request.options.shape else 'Weibull'} shape is {number(shape)}, so {meaning}."
    first, last = record["replacement"]["age_interval"] or (None, None)
    if best.age is not None and first is not None:
        ends = f"{number(first)} or more" if last is None else f"between {number(first)} and {number(last)}"
        yield f"With 95% confidence, the best age is {ends}."


def _refinements(study: Study, record: Record) -> Iterator[str]:
    policy, best, lives = study.request.policy, study.advice.replacement, study.lives
    if best.order_at is not None and policy.lead_time:
        when = f"at {aged(study, best.order_at)}" if best.order_at else "as each part goes in"
        yield f"With a lead time of {number(policy.lead_time)}, order the replacement {when}."
    yield from (_separate_ages(study, record, by) for by in study.groups)
    if best.age is not None and (late := lives.weight @ (~lives.failed & (lives.duration > best.age))):
        yield (
            f"Of the {number(lives.count - lives.failures)} lives without a failure, {number(late)} went past "
            f"{aged(study, best.age)}. Any of those still in service are due now."
        )


def _separate_ages(study: Study, record: Record, by: str) -> str:
    """Fitted apart, even groups that differ by chance alone promise a saving."""
    groups, policy, age = study.groups[by], study.request.policy, study.advice.replacement.age
    shares = np.array([group.lives.count for group in groups])
    own = shares @ [group.replacement.cost_rate for group in groups]
    gain = 1 - own / (shares @ [cost_rate(new_part(group), policy, age) for group in groups])
    if gain < _SLIGHT:
        return f"A separate age for each {by} would save under 1% more."
    tests = [test["p_adjusted"] for test in record["logrank"] if test["by"] == by]
    if not study.lives.failures or min(tests, default=0) >= 0.05:
        return f"These lives do not show that a separate age for each {by} would pay: the groups may differ by chance."
    return f"A separate age for each {by} would save a further {percent(gain)}."


def _outlook(study: Study, record: Record) -> Iterator[str]:
    horizon, alive = study.request.policy.horizon, study.lives.take(~study.lives.failed)
    if (expected := record["failures_within_horizon"]) is not None:
        yield (
            f"If all {number(alive.count)} parts without a failure ran on for {number(horizon)} "
            f"{study.request.unit or 'more'}, about {number(expected, 2)} would fail."
        )


def caveats(study: Study, record: Record) -> Iterator[str]:
    lives, best, fit = study.lives, study.advice.replacement, study.overall.weibull
    if "assumed" in fit.notes:
        yield fit.notes["assumed"]
    elif lives.failures < LEAST_FAILURES:
        yield f"This rests on {lives.failures:g} failures. If you know the shape from similar parts, give `shape=`."
    if study.two_modes and study.follows_two_modes:
        single = study.overall.replacement.age
        says = "run to failure" if single is None else f"replace at {aged(study, single)}"
        yield (
            f"This advice comes from two failure modes, which fit these lives far better than one Weibull. One "
            f"Weibull would say to {says}, at {percent(study.two_modes.regret)} more cost."
        )
    elif best.age is not None and record["weibull"].get("shape_interval", [2])[0] <= 1:
        yield "The shape's interval includes 1, so the data do not prove that replacing by age pays at all."
    if best.age is not None and best.age > lives.oldest:
        yield f"No part has been seen past {aged(study, lives.oldest)}, so this age is an extrapolation."
    yield from study.screened.doubts
    if lives.entry.min() > 0.1 * lives.oldest:
        yield f"No part was watched before {aged(study, lives.entry.min())}, so earlier failures would go unseen."

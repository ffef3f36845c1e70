"""The recommendation and its caveats, in words."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from wearline.core.words import listed, percent
from wearline_training.lifetimes.compare import LEAST_FAILURES
from wearline_training.lifetimes.fit import remaining_life
from wearline_training.reports.analysis.costs import cost_rate, replacement
from wearline_training.reports.analysis.findings import differ
from wearline_training.reports.analysis.statistics import Record
from wearline_training.reports.analysis.study import Study
from wearline_training.reports.page import Block, Note, number

_SLIGHT = 0.01


def aged(study: Study, age: float) -> str:
    return f"{number(age)} {study.request.unit}" if study.request.unit else f"age {number(age)}"


def verdict(study: Study, age: float | None) -> str:
    return "run to failure" if age is None else f"replace at {aged(study, age)}"


def headline(study: Study, record: Record) -> str:
    best, policy = study.advice.replacement, study.request.policy
    if policy.planned_cost >= policy.failure_cost:
        return "Run to failure: a failure costs no more than a planned replacement."
    if best.age is None:
        return "Run to failure: the hazard does not rise enough with age for any replacement age to pay."
    if best.saving < _SLIGHT:
        return f"Replacing by age hardly pays: at best, at {aged(study, best.age)}, it saves under 1%."
    advice, saving = (
        f"Replace at {aged(study, best.age)}.",
        f"{percent(best.saving)} less than running to failure",
    )
    least, _ = record["recommendation"]["saving_interval"] or (0, 0)
    if least < 0:
        return f"{advice} That should cost {saving}, but these lives do not prove it."
    return f"{advice} That costs {saving}."


def key_figures(study: Study) -> list[tuple[str, str]]:
    best, new = study.advice.replacement, study.advice.new
    unplanned = (number(best.run_to_failure_rate), f"cost {study.per_unit} if run to failure")
    if best.age is None:
        return [
            unplanned,
            (number(new.mean()[0]), f"mean life, {study.unit}"),
            (number(new.quantile(0.1)[0]), f"B10 life, {study.unit}"),
        ]
    return [
        (number(best.age), f"replacement age, {study.unit}"),
        (number(best.cost_rate), f"cost {study.per_unit} at that age"),
        unplanned,
        (percent(best.failing_first), "share failing before that age"),
    ]


def lead(study: Study, record: Record) -> list[Block]:
    return [
        " ".join([*_reasons(study, record), *_ranges(study, record)]),
        *_refinements(study, record),
        *map(Note, caveats(study, record)),
    ]


def _reasons(study: Study, record: Record) -> Iterator[str]:
    policy, shape = study.request.policy, study.overall.weibull.shape
    yield f"A planned replacement costs {number(policy.planned_cost)} and a failure {number(policy.failure_cost)}"
    if (policy.planned_cost, policy.failure_cost) == (1, 5):
        yield "(`planned_cost=` and `failure_cost=` change these)."
    else:
        yield f"({number(policy.failure_cost / policy.planned_cost)} times as much)."
    if study.advised_by == "weibull":
        low, high = record["weibull"].get("shape_interval", (shape, shape))
        meaning = "so parts wear out" if low > 1 else "so failures come early"
        if low == high == 1:
            meaning = "so failures are random"
        elif low <= 1 <= high:
            meaning = "and these lives do not rule out random failures"
        yield f"The {'assumed' if study.request.options.shape else 'Weibull'} shape is {number(shape)}, {meaning}."


def _ranges(study: Study, record: Record) -> Iterator[str]:
    advised = record["recommendation"]
    if advised["age"] is None or not advised["age_interval"] or advised["age_interval"][0] is None:
        return
    (first, last), (least, most) = advised["age_interval"], advised["saving_interval"]
    ends = f"{number(first)} {study.unit} or more"
    if last is not None:
        ends = f"between {number(first)} and {number(last)} {study.unit}"
    saving = f"the saving lies between {percent(least)} and {percent(most)}"
    if least < 0:
        saving = (
            f"replacing at {number(advised['age'])} may save up to {percent(most)}, but may also lose money"
        )
    yield f"With 95% confidence, the best age is {ends}, and {saving}."


def _refinements(study: Study, record: Record) -> Iterator[str]:
    policy, best = study.request.policy, study.advice.replacement
    if best.order_at is not None and policy.lead_time:
        when = f"at {aged(study, best.order_at)}" if best.order_at else "as each part goes in"
        yield f"With a lead time of {number(policy.lead_time)} {study.unit}, order the replacement {when}."
    gains = {by: _gain(study, by) for by in study.groups}
    paying = [by for by, gain in gains.items() if gain >= _SLIGHT and _any_differ(study, record, by)]
    for by, gain in gains.items():
        if by in paying:
            ages = listed(f"{g.name} at {number(g.replacement.age or 'failure')}" for g in study.groups[by])
            yield f"A separate age for each {by} would save a further {percent(gain)}: {ages}."
        elif gain < _SLIGHT:
            yield f"A separate age for each {by} would save under 1% more."
        else:
            yield f"A separate age for each {by} may not pay: the groups may differ by chance."
    yield from _due_now(study, max(paying, key=gains.__getitem__, default=None))


def _gain(study: Study, by: str) -> float:
    """Of an age for each group over one for all. Fitted apart, even groups that are alike promise some."""
    groups, policy, age = study.groups[by], study.request.policy, study.advice.replacement.age
    shares = np.array([group.lives.count for group in groups])
    own = shares @ [group.replacement.cost_rate for group in groups]
    return float(1 - own / (shares @ [cost_rate(group.new, policy, age) for group in groups]))


def _any_differ(study: Study, record: Record, by: str) -> bool:
    return any(differ(record, by, *pair)[0] for pair in combinations(study.groups[by], 2))


def _due_now(study: Study, by: str | None) -> Iterator[str]:
    """By the ages of these groups, or else by the one age for all."""
    lives, age = study.lives, study.advice.replacement.age
    ages = [(group.lives, group.replacement.age) for group in study.groups[by]] if by else [(lives, age)]
    if late := sum(some.weight @ (~some.failed & (some.duration > limit)) for some, limit in ages if limit):
        past = f"the age for their {by}" if by else aged(study, age or 0)
        yield (
            f"Of the {number(lives.count - lives.failures)} lives without a failure, {number(late)} went past "
            f"{past}. Any of those still in service are due now."
        )


def caveats(study: Study, record: Record) -> Iterator[str]:
    lives, best, fit = study.lives, study.advice.replacement, study.overall.weibull
    if "assumed" in fit.notes and not study.overall.modes:
        yield fit.notes["assumed"]
    elif lives.failures < LEAST_FAILURES:
        yield f"This rests on {lives.failures:g} failures. If you know the shape from similar parts, give `shape=`."
    if modes := study.overall.modes:
        yield from modes.notes["cautions"]
        policy = study.request.policy
        pooled = replacement(remaining_life(fit, np.empty((1, 0))), policy).age
        if (regret := cost_rate(study.advice.new, policy, pooled) / best.cost_rate - 1) >= _SLIGHT:
            yield f"One Weibull for all modes would say to {verdict(study, pooled)}, at {percent(regret)} more cost."
    elif study.two_modes and study.follows_two_modes:
        says = verdict(study, study.overall.replacement.age)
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

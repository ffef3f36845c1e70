"""Everything that `analyze` works out from a table of lives."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy
from wearline.core.model import UNSEEN
from wearline.core.words import listed
from wearline.files.cells import key
from wearline_training.lifetimes.compare import Comparison, compare
from wearline_training.lifetimes.design import unknown
from wearline_training.lifetimes.fit import CannotFit, Options, remaining_life
from wearline_training.lifetimes.models import weibull_aft, weibull_mixture
from wearline_training.lifetimes.models.cox import Cox, estimate_cox
from wearline_training.lifetimes.models.weibull_aft import WeibullRegression
from wearline_training.lifetimes.models.weibull_mixture import Mixture
from wearline_training.reports.analysis.costs import Replacement, cost_rate, replacement
from wearline_training.reports.analysis.groups import Group, group_of, split
from wearline_training.reports.analysis.risk_groups import Risk, risk_of
from wearline_training.reports.analysis.statistics import telling_attributes
from wearline_training.survival.columns import Screened, column_named
from wearline_training.survival.leaks import known_only_after_failure
from wearline_training.survival.lives import Lives

_REGRET = 0.03


@dataclass(frozen=True)
class Request:
    policy: Policy = field(default_factory=Policy)
    options: Options = field(default_factory=Options)
    by: Sequence[str] = ()
    at: Sequence[str] = ()  # each as NAME=VALUE,NAME=VALUE
    compare: bool = False
    families: Sequence[str] = ()  # to compare; by default all
    test: Lives | None = None
    source: str = "lifetimes"
    duration: str = "duration"
    unit: str = ""
    kept: Sequence[str] = ()  # columns that the user says are known while a part runs
    training: Callable[[str], str] = str  # from a family's name to the command that trains it on this table


@dataclass(frozen=True)
class Case:
    """A model's curve for one kind of part, and what to do about it."""

    name: str
    new: Survival
    replacement: Replacement


@dataclass(frozen=True)
class TwoModes:
    fit: Mixture
    case: Case
    regret: float  # what the single Weibull's advice costs extra, as a share, if this model is right


@dataclass(frozen=True)
class Study:
    request: Request
    screened: Screened
    overall: Group
    groups: dict[str, list[Group]]
    two_modes: TwoModes | None  # only where it fits decisively better
    cox: Cox | None
    aft: WeibullRegression | None
    cases: list[Case]
    risk: Risk
    comparison: Comparison | None
    skipped: dict[str, str]  # what could not be worked out, and why

    @property
    def lives(self) -> Lives:
        return self.overall.lives

    @property
    def unit(self) -> str:
        """Of age. If nothing names it, it is whatever the table's column counts."""
        return self.request.unit or f"units of {self.request.duration}"

    @property
    def per_unit(self) -> str:
        return "per " + (self.request.unit.removesuffix("s") or f"unit of {self.request.duration}")

    @property
    def compared(self) -> bool:
        return self.comparison is not None and len(self.comparison.results) > 1

    @property
    def family(self) -> str:
        """The one to train."""
        if self.comparison and self.compared:
            return self.comparison.chosen
        if self.risk.by_attributes:
            return "weibull-aft"
        return self.advised_by

    @property
    def advised_by(self) -> str:
        """The family behind the headline, which is for a part whose attributes are not known."""
        return (
            "weibull-modes"
            if self.overall.modes
            else "weibull-mixture"
            if self.follows_two_modes
            else "weibull"
        )

    @property
    def follows_two_modes(self) -> bool:
        return self.two_modes is not None and self.two_modes.regret > _REGRET

    @property
    def advice(self) -> Case:
        """That of the named modes or the one Weibull, unless a mixture fits better and that costs money."""
        if self.two_modes and self.follows_two_modes:
            return self.two_modes.case
        return Case("All lives", self.overall.new, self.overall.replacement)


def analyze(screened: Screened, columns: pd.DataFrame, request: Request) -> Study:
    """`columns` are the table's own, since a column can split the lives without being an attribute."""
    lives, policy, options = screened.lives, request.policy, request.options
    splits = {name: split(columns[name], lives) for name in _grouping_columns(columns, lives, request)}
    given = {text: _values_at(text, lives) for text in request.at}
    overall = group_of("All lives", lives, options.shape, policy)
    groups = {
        by: [group_of(name, part, options.shape, policy, overall) for name, part in parts.items()]
        for by, parts in splits.items()
    }
    cox, aft, skipped = _regressions(lives, options)
    cases = []
    for text, values in given.items():
        if aft is None:
            raise WearlineError(f"`at=` needs the attributes' effects, but {skipped['aft']}")
        new = remaining_life(aft, values)
        cases.append(Case(text, new, replacement(new, policy)))
    comparison = None
    if request.compare:
        comparison = compare(lives, replace(options, robust=False), request.families, request.test)
    two_modes = None if options.shape or overall.modes else _two_modes(overall, request)
    # Groups cut by effects that are only noise would look as firm as any others.
    telling = aft if telling_attributes(aft) and not overall.modes else None
    risk = risk_of(lives, two_modes.fit if two_modes else overall.life, telling)
    return Study(request, screened, overall, groups, two_modes, cox, aft, cases, risk, comparison, skipped)


def _grouping_columns(columns: pd.DataFrame, lives: Lives, request: Request) -> list[str]:
    """A group that is only known once its parts have failed has no survivors, so its curve means nothing."""
    names = [column_named(columns, by, "`by=`") for by in request.by]
    for name in names:
        if key(name) not in map(key, request.kept) and known_only_after_failure(name, columns[name], lives):
            raise WearlineError(
                f"`by=` cannot use {name!r}, which is only known once a part has failed. To fit each failure mode with "
                f'the others as censoring, use `mode="{name}"`. If it is known while the part runs, add `keep="{name}"`'
            )
    return names


def _regressions(
    lives: Lives, options: Options
) -> tuple[Cox | None, WeibullRegression | None, dict[str, str]]:
    cox, aft, skipped = None, None, {}
    if lives.interval.any():
        skipped["logrank"] = skipped["cox"] = "it needs exact failure ages"
    if not lives.attributes or not lives.failures:
        why = f"the table has no {'failures' if lives.attributes else 'attributes'}"
        return cox, aft, skipped | {"cox": why, "aft": why}
    try:
        cox = None if "cox" in skipped else estimate_cox(lives, options)
    except CannotFit as error:
        skipped["cox"] = str(error)
    try:
        aft = weibull_aft.fit(lives, options)
    except CannotFit as error:
        skipped["aft"] = str(error)
    return cox, aft, skipped


def _two_modes(overall: Group, request: Request) -> TwoModes | None:
    with suppress(CannotFit):
        if (fit := weibull_mixture.fit(overall.lives, request.options)).needed:
            new = remaining_life(fit, np.empty((1, 0)))
            best = replacement(new, request.policy)
            regret = cost_rate(new, request.policy, overall.replacement.age) / best.cost_rate - 1
            return TwoModes(fit, Case("Two modes", new, best), regret)
    return None


def _values_at(text: str, lives: Lives) -> Floats:
    """One row of values. Attributes that the text does not name stay unknown, and so are pooled."""
    values = np.full((1, len(lives.attributes)), np.nan)
    for pair in re.split(r",(?=[^,]*=)", text):
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not (equals and value):
            raise WearlineError(f"`at=` takes NAME=VALUE pairs, such as provider=Acme,load=80, not {text!r}")
        place = lives.place(column_named((a.name for a in lives.attributes), name, "`at=`"))
        attribute = lives.attributes[place]
        values[0, place] = code = attribute.encode(value)
        if np.isnan(code) or (attribute.categories and code == UNSEEN):
            wanted = f"one of {listed(attribute.categories, 20)}" if attribute.categories else "a number"
            raise WearlineError(f"`at=`: {attribute.name!r} must be {wanted}, not {value!r}")
        if unknown((attribute,), values[:, [place]]).any():
            raise WearlineError(
                f"`at=`: the lives have {attribute.name!r} from {attribute.low:g} to {attribute.high:g}, "
                f"and say nothing of {value}"
            )
    return values

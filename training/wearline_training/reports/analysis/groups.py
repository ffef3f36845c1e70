"""The lives split `--by` a column, each group with its own curve, Weibull and replacement age."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wearline.core.errors import WearlineError
from wearline.core.forecast.curves import Survival
from wearline.core.forecast.policy import Policy
from wearline.core.words import natural_order
from wearline_training.lifetimes.fit import CannotFit, Fit, Options, remaining_life
from wearline_training.lifetimes.models import weibull, weibull_modes
from wearline_training.lifetimes.models.weibull_modes import Modes
from wearline_training.reports.analysis.costs import Replacement, replacement
from wearline_training.reports.analysis.estimates import Observed, observed
from wearline_training.reports.page import number
from wearline_training.survival.bounds import Draws
from wearline_training.survival.columns import as_text
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import Weibull

MAX_GROUPS, _MAX_CODES = 30, 12


@dataclass(frozen=True)
class Group:
    name: str
    lives: Lives
    observed: Observed | None
    weibull: Weibull  # of all its failures as one kind
    modes: Modes | None  # if the table names them
    policy: Policy

    @property
    def life(self) -> Fit:
        """The fit that its advice goes by."""
        return self.modes or self.weibull

    @cached_property
    def new(self) -> Survival:
        return remaining_life(self.life, np.empty((1, 0)))

    @cached_property
    def replacement(self) -> Replacement:
        return replacement(self.new, self.policy)

    @property
    def median(self) -> float:
        return float(self.new.quantile(0.5)[0])

    @property
    def draws(self) -> list[Draws]:
        """Of each mode's Weibull. There are none for a mere bound."""
        fits = self.modes.fits.values() if self.modes else [self.weibull]
        return [fit.draws for fit in fits if fit.draws]


def group_of(
    name: str, lives: Lives, shape: float | None, policy: Policy, whole: Group | None = None
) -> Group:
    """Where the group's own failures cannot give a shape, it takes that of the `whole` table."""
    try:
        fit = weibull.fit(lives, Options(shape))
    except CannotFit:
        if whole is None:
            raise
        fit = weibull.fit(lives, Options(whole.weibull.shape))
    shapes = {mode: its.shape for mode, its in whole.modes.fits.items()} if whole and whole.modes else {}
    modes = weibull_modes.fit(lives, Options(shape), shapes) if lives.has_modes else None
    return Group(name, lives, observed(lives), fit, modes, policy)


def split(column: "pd.Series[Any]", lives: Lives) -> dict[str, Lives]:
    """By value; a number with many values goes into thirds."""
    if column.dtype.kind == "f" and column.nunique() > _MAX_CODES:
        low, high = column.quantile([1 / 3, 2 / 3], interpolation="lower")
        shown = number(low, 4), number(high, 4)
        order = [f"up to {shown[0]}", f"{shown[0]} to {shown[1]}", f"above {shown[1]}"]
        labels = pd.Series(np.array(order)[np.searchsorted([low, high], column)]).where(column.notna())
    else:
        labels = as_text(column)
        order = sorted(set(labels.dropna()), key=natural_order)
    if len(order) > MAX_GROUPS:
        raise WearlineError(
            f"`by=` {column.name!r} makes {len(order):,} groups, and the limit is {MAX_GROUPS}"
        )
    masks = {name: labels == name for name in order} | {"(empty)": labels.isna() | (labels == "(empty)")}
    return {name: lives.take(mask.to_numpy()) for name, mask in masks.items() if mask.any()}

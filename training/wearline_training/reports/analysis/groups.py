"""The lives split `--by` a column, each group with its own curve, Weibull and replacement age."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wearline.core.errors import WearlineError
from wearline.core.forecast.policy import Policy
from wearline.core.words import natural_order
from wearline_training.lifetimes.fit import CannotFit, Options, remaining_life
from wearline_training.lifetimes.models import weibull
from wearline_training.reports.analysis.costs import Replacement, replacement
from wearline_training.reports.analysis.estimates import Observed, observed
from wearline_training.reports.page import number
from wearline_training.survival.columns import as_text
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import Weibull

MAX_GROUPS, _MAX_CODES = 30, 12


@dataclass(frozen=True)
class Group:
    name: str
    lives: Lives
    observed: Observed | None
    weibull: Weibull
    replacement: Replacement


def group_of(
    name: str, lives: Lives, shape: float | None, policy: Policy, spare: float | None = None
) -> Group:
    """`spare` is the shape to assume if the group's own failures cannot give one."""
    try:
        fit = weibull.fit(lives, Options(shape))
    except CannotFit:
        if spare is None:
            raise
        fit = weibull.fit(lives, Options(spare))
    return Group(
        name, lives, observed(lives), fit, replacement(remaining_life(fit, lives.values[:1]), policy)
    )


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

"""Which columns can serve as attributes. An export's other columns would fit well and forecast badly."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from wearline.core.arrays import Floats, Indices
from wearline.core.errors import WearlineError
from wearline.core.model import Attribute
from wearline.core.words import listed, natural_order
from wearline.files.cells import key
from wearline.files.lifetimes import Lifetimes
from wearline_training.lifetimes.design import WILD, unknown
from wearline_training.survival.leaks import numeric, rank_correlation
from wearline_training.survival.lives import Lives
from wearline_training.survival.suspects import holds_codes, stray_ages, suspicion

MAX_CATEGORIES, MIN_LIVES, MAX_TERMS = 40, 3, 300


@dataclass(frozen=True)
class Columns:
    """The user's say."""

    only: Collection[str] = ()  # use these and no others, however they look
    kept: Collection[str] = ()  # use these too, however they look
    categories: Collection[str] = ()  # these hold codes, not amounts


@dataclass(frozen=True)
class Screened:
    lives: Lives
    left_out: dict[str, str] = field(default_factory=dict)  # each column's reason
    cautions: list[str] = field(default_factory=list)  # about the attributes
    doubts: list[str] = field(default_factory=list)  # about the ages

    def findings(self) -> list[str]:
        return [f"{name!r} is left out: {why}." for name, why in self.left_out.items()] + self.cautions


def column_named(names: Iterable[Any], wanted: str, flag: str) -> str:
    """The table's own spelling of a column's name."""
    names = list(names)
    found = [name for name in names if name == wanted] or [name for name in names if key(name) == key(wanted)]
    if not found:
        raise WearlineError(
            f"{flag}: there is no attribute {wanted!r}. The table has {listed(names, 20) or 'none'}"
        )
    return str(found[0])


def component_column(table: Lifetimes) -> str | None:
    """Its name, if the table lists several components."""
    name = next((name for name in map(str, table.attributes) if key(name) == "component"), None)
    return name if name and table.attributes[name].nunique() > 1 else None


def of_component(table: Lifetimes, component: str | None) -> Lifetimes:
    """If the table lists several components, the lives of this one."""
    name = component_column(table)
    if component is None or name is None:
        return table
    column = as_text(table.attributes[name])
    rows = (column.str.casefold() == component.casefold()).to_numpy()
    if not rows.any():
        raise WearlineError(
            f"the table has no lives of {component!r}, only of {listed(column.dropna().unique())}"
        )
    kept = {field: values[rows] for field, values in vars(table).items() if values is not None}
    return replace(
        table, **kept | {"attributes": kept["attributes"].drop(columns=name).reset_index(drop=True)}
    )


def screen(table: Lifetimes, columns: Columns) -> Screened:
    frame, lives = table.attributes, encode(table, ())
    only = [column_named(frame, name, "`attribute=`") for name in columns.only]
    coded = [column_named(frame, name, "`category=`") for name in columns.categories]
    named = only + coded + [column_named(frame, name, "`keep=`") for name in columns.kept]
    attributes, left_out, cautions = [], {}, []
    for name in (name for name in map(str, frame) if not only or name in named):
        column = as_text(frame[name]) if name in coded or holds_codes(name, frame[name]) else frame[name]
        attribute = describe(name, column, lives.weight)
        suspect = None if name in named else suspicion(name, frame[name], lives)
        if why := _constant(column) or suspect or _too_scattered(attribute, column, lives.weight):
            if name in named:
                raise WearlineError(f"{name!r} cannot be an attribute: {why}")
            left_out[name] = why
        else:
            attributes.append(attribute)
            cautions += _cautions(attribute, column, lives, table.rows)
    if (terms := sum(len(a.categories or "1") for a in attributes)) > MAX_TERMS:
        raise WearlineError(
            f"the attributes have {terms:,} numbers and categories, and the limit is {MAX_TERMS}: "
            "choose among them with `attribute=`"
        )
    return Screened(encode(table, tuple(attributes)), left_out, cautions, stray_ages(lives, table.rows))


def encode(table: Lifetimes, attributes: tuple[Attribute, ...]) -> Lives:
    """The table's lives with these attributes, encoded as the worker will. Every unknown value is NaN."""
    lives = Lives.of(table.duration, table.failed, table.entry, table.weight, table.upper)
    values = np.empty((len(lives), len(attributes)))
    for place, attribute in enumerate(attributes):
        codes, distinct = pd.factorize(
            table.attributes[column_named(table.attributes, attribute.name, "`test=`")]
        )
        values[:, place] = np.array([*map(attribute.encode, distinct), np.nan])[codes]
    values[unknown(attributes, values)] = np.nan
    mode = lives.mode if table.mode is None else table.mode
    return replace(lives, values=values, attributes=attributes, mode=mode)


def as_text(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.map("{:.15g}".format, na_action="ignore").astype(object) if numeric(column) else column


def describe(name: str, column: "pd.Series[Any]", weight: Floats) -> Attribute:
    """A category needs a few lives, which also keeps out serial numbers."""
    if numeric(column):
        return Attribute(name, None, *_range(column.dropna().to_numpy()))
    counts = pd.Series(weight).groupby(column).sum().sort_values(ascending=False, kind="stable")
    common = counts[counts >= MIN_LIVES].index[:MAX_CATEGORIES]
    return Attribute(name, tuple(sorted(map(str, common), key=natural_order)))


def _range(values: Floats) -> tuple[float, float]:
    """Without up to two values at each end that lie far from the rest, as a placeholder such as −9999 does."""
    distinct = np.unique(values)
    if len(distinct) < 10:
        return (float(distinct[0]), float(distinct[-1])) if len(distinct) else (0.0, 0.0)
    low, high = distinct[2], distinct[-3]
    kept = distinct[(distinct >= low - WILD * (high - low)) & (distinct <= high + WILD * (high - low))]
    return float(kept[0]), float(kept[-1])


def _constant(column: "pd.Series[Any]") -> str | None:
    if column.nunique() > 1:
        return None
    return "it is constant, so it tells no life from another. If an empty cell means something, fill it in"


def _too_scattered(attribute: Attribute, column: "pd.Series[Any]", weight: Floats) -> str | None:
    if column.count() < min(10, len(column) / 2):
        return f"only {column.count()} rows have a value. If an empty cell means something, fill it in"
    if attribute.categories is None:
        huge = max(abs(attribute.low or 0), abs(attribute.high or 0)) > 1e30
        return "it holds a number too large to be a measurement" if huge else None
    if (
        len(attribute.categories) > 1
        and weight @ column.isin(attribute.categories) > weight @ column.notna() / 3
    ):
        return None
    if len(attribute.categories) == 1:
        return (
            f"only {attribute.categories[0]!r} has {MIN_LIVES} lives or more, so there is nothing to compare"
        )
    return f"its {column.nunique():,} values have too few lives each. If they are kinds of part, group them"


def _cautions(attribute: Attribute, column: "pd.Series[Any]", lives: Lives, rows: Indices) -> list[str]:
    name, found = attribute.name, []
    if missing := int(column.isna().sum()):
        found.append(f"{name!r} is empty in {missing:,} of {len(column):,} rows, which count as average.")
    if attribute.categories is None:
        if (
            wild := unknown((attribute,), column.to_numpy()[:, None])[:, 0] & column.notna().to_numpy()
        ).any():
            found.append(
                f"{name!r} is {column[wild].iloc[0]:g} in row {listed(rows[wild])}, so far from its other values "
                "that it counts as empty. Correct it if it is a real value."
            )
        if lives.failures and column[lives.failed].nunique() == 1:
            found.append(
                f"{name!r} has one value among all the failures, so a fit separates there and a penalty sets "
                "how long the other parts last. Drop it with `ignore=`, or wait for failures."
            )
        if rank_correlation(column, lives) > 0.9:
            found.append(f"{name!r} follows the duration. If it grows with age, drop it with `ignore=`.")
        return found
    if rare := sorted(set(column.dropna()) - set(attribute.categories), key=natural_order):
        found.append(
            f"{name!r} has too few lives of {listed(map(repr, rare))}, which get the pooled forecast."
        )
    if lives.failures and (spared := sorted(set(attribute.categories) - set(column[lives.failed]))):
        found.append(
            f"{name!r} has no failures among {listed(map(repr, spared))}, so a fit separates there and a "
            "penalty sets how long such parts last. Merge them with a similar category, or wait for failures."
        )
    return found

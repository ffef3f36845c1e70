"""Which columns can serve as attributes. An export's other columns would fit well and forecast badly."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.model import Attribute
from wearline.files.cells import key
from wearline.files.lifetimes import Lifetimes
from wearline.files.report import listed
from wearline_training.lifetimes.lives import Lives

MAX_CATEGORIES, MIN_LIVES, MAX_TERMS = 40, 3, 300
_NAMING = {"id", "uid", "uuid", "guid", "serial", "sn", "row", "index", "unnamed", "wo"}
_THINGS = "machine|asset|unit|equipment|item|part|serial|order|workorder|record|row|engine|life|device|pump"
_IDENTIFIER = re.compile(f"({_THINGS})(id|no|nr|num|number|name|tag)?")
_DATES = {"date", "datetime", "timestamp"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{1,4}[./-](\d{1,2}|[A-Za-z]{3})[./-]\d{2,4}($|[ T])")
_KEEP = "If it is known while the part runs, name it with --attribute"


@dataclass(frozen=True)
class Columns:
    """The user's say."""

    only: Collection[str] = ()  # use these and no others, however they look
    categories: Collection[str] = ()  # these hold codes, not amounts


@dataclass(frozen=True)
class Screened:
    lives: Lives
    left_out: dict[str, str] = field(default_factory=dict)  # each column's reason
    cautions: list[str] = field(default_factory=list)

    def findings(self) -> list[str]:
        return [f"{name!r} is left out: {why}." for name, why in self.left_out.items()] + self.cautions


def column_named(names: Iterable[str], wanted: str, flag: str) -> str:
    """The table's own spelling of a column's name."""
    names = list(names)
    found = [name for name in names if name == wanted] or [name for name in names if key(name) == key(wanted)]
    if not found:
        raise WearlineError(
            f"{flag}: there is no attribute {wanted!r}. The table has {listed(names, 20) or 'none'}"
        )
    return found[0]


def screen(table: Lifetimes, columns: Columns) -> Screened:
    frame, lives = table.attributes, encode(table, ())
    only = [column_named(frame, name, "--attribute") for name in columns.only]
    coded = [column_named(frame, name, "--category") for name in columns.categories]
    attributes, left_out, cautions = [], {}, []
    for name in (name for name in frame if not only or name in only + coded):
        column = as_text(frame[name]) if name in coded else frame[name]
        attribute = _describe(name, column, lives.weight)
        suspicion = None if name in only + coded else _mere_label(name, column) or _gives_away(column, lives)
        if why := _constant(column) or suspicion or _too_scattered(attribute, column, lives.weight):
            if name in only + coded:
                raise WearlineError(f"{name!r} cannot be an attribute: {why}")
            left_out[name] = why
        else:
            attributes.append(attribute)
            cautions += _cautions(attribute, column, lives)
    if (terms := sum(len(a.categories or "1") for a in attributes)) > MAX_TERMS:
        raise WearlineError(
            f"the attributes have {terms:,} numbers and categories, and the limit is {MAX_TERMS}: "
            "choose among them with --attribute"
        )
    return Screened(encode(table, tuple(attributes)), left_out, cautions)


def encode(table: Lifetimes, attributes: tuple[Attribute, ...]) -> Lives:
    """The table's lives with these attributes, encoded just as the worker will."""
    lives = Lives.of(table.duration, table.failed, table.entry, table.weight, table.upper)
    values = np.empty((len(lives), len(attributes)))
    for place, attribute in enumerate(attributes):
        codes, distinct = pd.factorize(
            table.attributes[column_named(table.attributes, attribute.name, "--test")]
        )
        values[:, place] = np.array([*map(attribute.encode, distinct), np.nan])[codes]
    return replace(lives, values=values, attributes=attributes)


def as_text(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.map("{:.15g}".format, na_action="ignore").astype(object) if _numeric(column) else column


def natural_order(name: str) -> list[Any]:
    """Sorts line 2 before line 10."""
    return [float(part) if at % 2 else part.casefold() for at, part in enumerate(re.split(r"([0-9]+)", name))]


def words_in(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _numeric(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind == "f"


def _describe(name: str, column: "pd.Series[Any]", weight: Floats) -> Attribute:
    if _numeric(column):
        return Attribute(name, low=float(column.min()), high=float(column.max()))
    counts = pd.Series(weight).groupby(column).sum().sort_values(ascending=False, kind="stable")
    common = counts[counts >= MIN_LIVES].index[:MAX_CATEGORIES]
    return Attribute(name, tuple(sorted(map(str, common), key=natural_order)))


def _constant(column: "pd.Series[Any]") -> str | None:
    if column.nunique() > 1:
        return None
    return "it is constant, so it tells no life from another. If an empty cell means something, fill it in"


def _too_scattered(attribute: Attribute, column: "pd.Series[Any]", weight: Floats) -> str | None:
    if attribute.categories is None:
        huge = max(abs(attribute.low or 0), abs(attribute.high or 0)) > 1e30
        return "it holds a number too large to be a measurement" if huge else None
    if (
        len(attribute.categories) > 1
        and weight @ column.isin(attribute.categories) > weight @ column.notna() / 3
    ):
        return None
    return f"its {column.nunique():,} values have too few lives each. If they are kinds of part, group them"


def _mere_label(name: str, column: "pd.Series[Any]") -> str | None:
    words, known = words_in(name), column.dropna()
    varied = known.nunique() > min(8, len(known) / 2)
    if _numeric(column):
        whole = bool((known % 1 == 0).all())
        counting = (
            whole and len(known) > 9 and known.is_unique and known.max() - known.min() < len(known) * 1.02
        )
        dated = varied and bool(_DATES & set(words))
    else:
        whole, counting = True, False
        dated = known.head(200).map(lambda text: bool(_DATE.match(text))).mean() > 0.8
    named = bool(words) and (words[-1] in _NAMING or bool(_IDENTIFIER.fullmatch("".join(words))))
    if dated:
        return "it holds dates, which do not recur. For a generation of parts, add a column that names it"
    if counting or (named and varied and whole and (_numeric(column) or known.nunique() > len(known) / 20)):
        return "it identifies rows or machines. If it is a property of the part, name it with --attribute"
    return None


def _rank_correlation(column: "pd.Series[Any]", lives: Lives) -> float:
    pairs = pd.DataFrame({"value": column, "age": lives.upper}).dropna()
    if not _numeric(column) or len(pairs) < 8 or pairs.nunique().min() < 2:
        return 0.0
    return abs(float(np.corrcoef(pairs.rank().to_numpy().T)[0, 1]))


def _gives_away(column: "pd.Series[Any]", lives: Lives) -> str | None:
    """A column that is filled in afterwards: the age in another unit, the cause of failure, a repair's cost."""
    if _rank_correlation(column, lives) > 0.98:
        return f"it gives away the duration. {_KEEP}"
    failures = int(lives.failed.sum())
    if (scarcer := min(failures, len(lives) - failures)) < 3:
        return None
    kind = column.fillna(0) != 0 if _numeric(column) and column.nunique() > 10 else column
    outcomes = pd.Series(lives.failed).groupby(kind, dropna=False).agg(["sum", "size"])
    mistakes = np.minimum(outcomes["sum"], outcomes["size"] - outcomes["sum"]).sum()
    if len(outcomes) <= len(lives) / 4 and mistakes <= 0.05 * scarcer:
        return f"it gives away whether the part failed. {_KEEP}"
    return None


def _cautions(attribute: Attribute, column: "pd.Series[Any]", lives: Lives) -> list[str]:
    name, found = attribute.name, []
    if missing := int(column.isna().sum()):
        found.append(f"{name!r} is empty in {missing:,} of {len(column):,} rows, which count as average.")
    if attribute.categories is None:
        if _rank_correlation(column, lives) > 0.9:
            found.append(f"{name!r} follows the duration. If it grows with age, drop it with --ignore.")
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

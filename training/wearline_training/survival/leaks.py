"""Columns that give the answer away: computed from the failure afterwards, and unknown to a live worker.

A measurement has noise and a computed column has none, so the tests ask for an almost exact fit.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.special import chdtrc

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.events import Batch
from wearline.files.cells import words_in
from wearline.history.lives import Life
from wearline_training.survival.lives import Lives

_ROWS = 20_000
_SPAN = "(life|useful|time|cycles|hours|days)"
_TELLING = re.compile(
    rf"(?<![a-z])(rul|ttf)(?![a-z])|^remaining$|remaining.?{_SPAN}|{_SPAN}.?(left|remaining|(to|until).?fail)",
    re.I,
)
# Facts that are given before a part runs, however well they foretell its life.
_GIVEN = re.compile(
    "(supplier|vendor|manufacturer|provider|brand|make|model|batch|lot|design|generation|material|site|plant"
    "|line|load|stress|temperature|voltage)(id|name|code|no)?"
)
_CAUSE = {"mode", "cause", "failure", "fault", "defect", "damage", "mechanism"}
_OUTCOME = "whether the part failed"
_ANSWERS = ("the remaining life", "the share of life used", "the age at failure", "the meter at failure")


def refuse_leaks(batch: Batch, lives: Sequence[Life], attributes: pd.DataFrame) -> None:
    """Of a history: its signals, and its attributes, which have a row for each life."""
    failed = [life for life in lives if life.failed]
    stride = 1 + sum(len(life.rows) for life in failed) // _ROWS
    kept = [np.arange(len(life.rows))[::-stride] for life in failed]
    rows = np.concatenate([life.rows[k] for life, k in zip(failed, kept, strict=True)])
    age = np.concatenate([life.age[k] for life, k in zip(failed, kept, strict=True)])
    end = np.repeat([life.end for life in failed], [len(k) for k in kept])
    answers = (end - age, age / end, end, batch.meter[rows] + end - age)
    found = {
        name: _answer_in(name, batch.values[rows, column].astype(float), answers, age)
        for column, name in enumerate(batch.signals)
    }
    table = Lives.watched(lives)
    found |= {str(name): attribute_leak(str(name), column, table) for name, column in attributes.items()}
    if leaks := {name: answer for name, answer in found.items() if answer}:
        listed = "; ".join(f"the column {name!r} gives away {answer}" for name, answer in leaks.items())
        settings = [f'`ignore="{name}"`' for name in leaks]
        raise WearlineError(
            f"{listed}. A running machine cannot report that, so the model would look perfect and be useless. "
            f"Remove it, or pass {' '.join(settings)}"
        )


def _answer_in(name: str, values: Floats, answers: Sequence[Floats], age: Floats) -> str | None:
    known = np.isfinite(values)
    values, age, remaining = values[known], age[known], answers[0][known]
    if len(values) < 20 or not np.ptp(values):
        return None
    by_age = _monotone_misfit(values, age)  # where all lives are equally long, age is the answer too
    if _monotone_misfit(values, remaining) < min(1e-5, by_age / 100):  # capped, rescaled or made a label
        return _ANSWERS[0]
    # Remaining life may have been rounded, or counted on the calendar.
    misfits = [_linear_misfit(values, answer[known]) for answer in answers]
    if misfits[0] < min(2e-3, by_age / 20, misfits[1] / 20):
        return _ANSWERS[0]
    for answer, misfit, limit in zip(_ANSWERS[1:], misfits[1:], (2e-4, 1e-6, 1e-9), strict=True):
        if misfit < min(limit, by_age / 100) and len(np.unique(values)) > 2:
            return answer
    if _TELLING.search(name) and abs(_spearman(values, remaining)) > 0.8:
        return _ANSWERS[0]
    return None


def attribute_leak(name: str, column: "pd.Series[Any]", lives: Lives) -> str | None:
    """What an attribute gives away, if anything. It has a value for each life."""
    if _GIVEN.fullmatch("".join(words_in(name))):
        return None
    if _tells_duration(column, lives):
        return "the duration"
    return _OUTCOME if _tells_outcome(column, lives) else None


def known_only_after_failure(name: str, column: "pd.Series[Any]", lives: Lives) -> bool:
    """By its values, or by its name where too few parts survive to tell: then none shares a failure's value."""
    if attribute_leak(name, column, lives) == _OUTCOME:
        return True
    shared = set(column[lives.failed].dropna()) & set(column[~lives.failed].dropna())
    return bool(_CAUSE & set(words_in(name))) and not shared


def numeric(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind == "f"


def rank_correlation(column: "pd.Series[Any]", lives: Lives) -> float:
    """With the duration; 0 where it cannot be told."""
    pairs = pd.DataFrame({"value": column, "age": lives.upper}).dropna()
    if not numeric(column) or len(pairs) < 8 or pairs.nunique().min() < 2:
        return 0.0
    return _spearman(pairs["value"], pairs["age"])


def _spearman(one: Any, other: Any) -> float:
    return float(np.corrcoef(pd.Series(one).rank(), pd.Series(other).rank())[0, 1])


def _tells_duration(column: "pd.Series[Any]", lives: Lives) -> bool:
    """It grows with age, or falls in step with it as a start date does. A stress shortens life along a curve."""
    rank = rank_correlation(column, lives)
    if abs(rank) <= 0.98:
        return False
    return rank > 0 or column.corr(pd.Series(lives.upper).replace(np.inf, np.nan)) < -0.98 or rank < -0.999


def _tells_outcome(column: "pd.Series[Any]", lives: Lives) -> bool:
    """As a column filled in afterwards does: the cause of failure, or the cost of the repair."""
    failures = int(lives.failed.sum())
    if (scarcer := min(failures, len(lives) - failures)) < 3:
        return False
    varied = column.nunique() > (10 if numeric(column) else len(lives) / 4)
    kind = column.fillna(0) != 0 if varied else column
    outcomes = pd.Series(lives.failed).groupby(kind, dropna=False).agg(["sum", "size"])
    exceptions = np.minimum(outcomes["sum"], outcomes["size"] - outcomes["sum"]).sum()
    # A clean split has a chi-squared of one for each life. Few lives among many values split so by chance.
    return bool(exceptions <= 0.05 * scarcer and chdtrc(len(outcomes) - 1, len(lives)) < 0.01)


def _linear_misfit(values: Floats, answer: Floats) -> float:
    """The share of the values' variance that a straight line leaves."""
    if not np.isfinite(answer).all() or np.ptp(answer) <= 1e-9 * np.abs(answer).max():
        return 1.0
    return 1 - float(np.corrcoef(values, answer)[0, 1]) ** 2


def _monotone_misfit(values: Floats, answer: Floats) -> float:
    """The share that the best rising or falling function leaves."""
    _, level, counts = np.unique(answer.astype(np.float32), return_inverse=True, return_counts=True)
    means = np.bincount(level, values) / counts
    fits = (isotonic_regression(means, weights=counts, increasing=rising).x for rising in (True, False))
    return min(float(np.mean((values - fit[level]) ** 2)) for fit in fits) / float(values.var())

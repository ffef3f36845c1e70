"""Columns that give the answer away: computed from the failure afterwards, and unknown to a live worker.

A measurement has noise and a computed column has none, so the tests ask for an almost exact fit.
"""

import re
import shlex
from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.stats import spearmanr

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.events import Batch
from wearline.core.model import Attribute
from wearline_training.sensor.lives import Life

_ROWS = 20_000
_SPAN = "(life|useful|time|cycles|hours|days)"
_TELLING = re.compile(
    rf"(?<![a-z])(rul|ttf)(?![a-z])|^remaining$|remaining.?{_SPAN}|{_SPAN}.?(left|remaining|(to|until).?fail)",
    re.I,
)
_ANSWERS = ("the remaining life", "the share of life used", "the age at failure", "the meter at failure")


def refuse_leaks(batch: Batch, lives: Sequence[Life], attributes: Sequence[Attribute], facts: Floats) -> None:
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
    for column, attribute in enumerate(attributes):
        if answer := _outcome_in(facts[:, column].astype(float), lives):
            found[attribute.name] = answer
    if leaks := {name: answer for name, answer in found.items() if answer}:
        listed = "; ".join(f"the column {name!r} gives away {answer}" for name, answer in leaks.items())
        raise WearlineError(
            f"{listed}. A running machine cannot report that, so the model would look perfect and be useless. "
            f"Remove it, or pass {shlex.join(word for name in leaks for word in ('--ignore', name))}"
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
    if _TELLING.search(name) and abs(spearmanr(values, remaining).statistic) > 0.8:
        return _ANSWERS[0]
    return None


def _outcome_in(values: Floats, lives: Sequence[Life]) -> str | None:
    failed, end = np.array([life.failed for life in lives]), np.array([life.end for life in lives])
    known = np.isfinite(values)
    ended = values[known & failed]
    if len(np.unique(ended)) >= 5 and _linear_misfit(ended, end[known & failed]) < 1e-4:
        return _ANSWERS[2]
    if min(len(ended), int((~failed).sum())) >= 10:
        others = values[~failed]
        if np.isnan(others).all() or (not np.ptp(ended) and ended[0] not in others):
            return "which lives failed"
    return None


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

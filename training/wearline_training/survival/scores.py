"""How well a model forecasts lives that it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from wearline.core.arrays import Floats, Mask
from wearline_training.lifetimes.fit import Fit, mean_lives
from wearline_training.survival.estimators import Steps, at_risk, failures_at
from wearline_training.survival.lives import Lives

_TIMES, _WINDOWS, _FAILURES_PAIRED = 100, 20, 3000
_WATCHED = 0.02  # once fewer than this share are uncensored, a few lives would carry the score


@dataclass(frozen=True)
class Scored:
    """Held-out results, in parts that add up across folds."""

    brier: Floats  # each life's share of the integrated Brier score
    log_loss: Floats  # each life's
    pairs: Floats  # the weight of the pairs in the right order, and of all that can be ordered
    predicted: Floats  # failures in each window of age


class Scorer:
    """Holds what every model's score shares: the times scored, and the chance of staying uncensored.

    Times count from each life's entry. Records end on one date, so how long a part is watched depends on its
    age at entry: the lives watched from new, and each third of the others, have a censoring curve of their own.
    """

    def __init__(self, training: Lives, scored: Lives) -> None:
        late = training.entry[training.entry > 0]
        self._entries = np.r_[0, np.quantile(late, [1 / 3, 2 / 3])] if len(late) else np.empty(0)
        self._uncensored = [_uncensored(part) for _, part in self._cohorts(training)]
        seen = np.unique(scored.upper - scored.entry)
        usable = seen[:-1][np.max([staying(seen[:-1]) for staying in self._uncensored], axis=0) >= _WATCHED]
        first, last = seen[0], usable[-1] if len(usable) else seen[0]
        # Lives counted in whole weeks are scored at whole weeks.
        step = np.diff(seen).min(initial=seen[-1])
        self.times = np.unique(first + np.round(np.linspace(0, last - first, _TIMES) / step) * step)
        self.windows = np.linspace(0, scored.oldest, _WINDOWS + 1)

    def _cohorts(self, lives: Lives) -> Iterator[tuple[Mask, Lives]]:
        """Each cohort's rows, and its lives on a clock that starts at entry."""
        cohort = np.searchsorted(self._entries, lives.entry)
        for rows in (cohort == k for k in range(len(self._entries) + 1)):
            part = lives.take(rows)
            yield rows, Lives.of(part.duration - part.entry, part.failed, weight=part.weight)

    def __call__(self, fit: Fit, lives: Lives) -> Scored:
        values = lives.values_of(fit.attributes)

        def hazard(ages: Floats) -> Floats:
            return np.minimum(fit.cumulative_hazard(values, ages), 1e12)

        entry, end = lives.entry[:, None], lives.duration[:, None]
        entered, reached = hazard(entry), hazard(end)
        survival = np.exp(np.minimum(entered - hazard(entry + self.times), 0))
        # A life adds its chance of failing in each window that it reached, until it was censored.
        last = np.minimum(np.searchsorted(self.windows, end), _WINDOWS)
        until = np.where(lives.failed[:, None], self.windows[last], end)
        expected = -np.expm1(-np.maximum(np.diff(hazard(np.clip(self.windows, entry, until)), axis=1), 0))
        gap = np.where(lives.interval, lives.upper, lives.duration * (1 + 1e-4))[:, None]
        failing = np.log(np.maximum(-np.expm1(reached - hazard(gap)), 1e-12))[:, 0]
        log_loss = np.minimum((reached - entered)[:, 0] - lives.failed * failing, 30)
        pairs = concordance(lives, mean_lives(fit, values))
        return Scored(self._brier(survival, lives), log_loss, pairs, lives.weight @ expected)

    def _brier(self, survival: Floats, lives: Lives) -> Floats:
        """With Graf's weighting for censoring."""
        times, errors = self.times, np.zeros_like(survival)
        for (rows, part), staying in zip(self._cohorts(lives), self._uncensored, strict=True):
            end = part.duration[:, None]
            dead = (part.failed[:, None] & (end <= times)) * survival[rows] ** 2 / staying(end)
            alive = (end > times) * (1 - survival[rows]) ** 2 / staying(times)
            errors[rows] = (dead + alive) * (staying(times) >= _WATCHED)
        return np.trapezoid(errors, times) / np.ptp(times) if len(times) > 1 else errors[:, 0]

    def actual(self, lives: Lives) -> Floats:
        return failures_at(lives, self.windows[1:])


def _uncensored(lives: Lives) -> Steps:
    """Kaplan-Meier with the censorings as its events. In a tie the failures come first."""
    ages = np.unique(lives.duration[~lives.failed])
    censored = failures_at(replace(lives, failed=~lives.failed), ages)
    failed = failures_at(lives.take(np.isin(lives.duration, ages)), ages)
    staying = 1 - censored / np.maximum(at_risk(lives, ages) - failed, censored + 1e-300)
    return Steps(ages, np.maximum(staying.cumprod(), _WATCHED / 2), 1.0)


def concordance(lives: Lives, expected_life: Floats) -> Floats:
    """Harrell's pairs: a failure against each life that was under observation then and outlasted it."""
    totals, failures = np.zeros(2), np.flatnonzero(lives.failed)
    failures = np.random.default_rng(0).permutation(failures)[:_FAILURES_PAIRED]
    for block in np.array_split(failures, len(failures) * len(lives) // 2_000_000 + 1):
        age, life = lives.upper[block, None], expected_life[block, None]
        outlasts = (lives.duration > age) | ((lives.duration == age) & (~lives.failed | lives.interval))
        paired = (outlasts & (lives.entry < age)) * lives.weight
        right = (np.sign(expected_life - life) + 1) / 2
        totals += lives.weight[block] @ np.column_stack([(paired * right).sum(axis=1), paired.sum(axis=1)])
    return totals

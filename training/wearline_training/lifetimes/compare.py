"""The families side by side on held-out lives, and the choice among them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.lifetimes.families import FAMILIES, Family
from wearline_training.lifetimes.fit import CannotFit, Fit, Options
from wearline_training.survival.lives import Lives
from wearline_training.survival.scores import Scored, Scorer

log = logging.getLogger("wearline")
MOST_LIVES = 10_000
LEAST_FAILURES = 10  # with fewer, held-out scores are noise
_FOLDS, _ALIKE = 5, 0.002


@dataclass(frozen=True)
class Result:
    loss: Floats  # each life's
    metrics: dict[str, Any]
    predicted: Floats  # (folds, windows)
    losses: dict[str, list[float]]


@dataclass(frozen=True)
class Comparison:
    method: str
    criterion: str  # the metric that decides
    weight: Floats
    windows: Floats
    actual: Floats  # (folds, windows): the held-out failures
    results: dict[str, Result] = field(default_factory=dict)  # simplest first
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def best(self) -> str:
        return min(self.results, key=lambda name: self.results[name].metrics[self.criterion])

    @property
    def chosen(self) -> str:
        """The simplest family that ties with the best: within 0.2%, or a standard error of the difference."""
        best = self.results[self.best]

        def ties(result: Result) -> bool:
            excess = result.loss - best.loss
            mean = np.average(excess, weights=self.weight)
            # A weighted row is held out whole, so the rows are the independent evidence.
            error = np.linalg.norm(self.weight * (excess - mean)) / self.weight.sum()
            return bool(mean <= max(error, _ALIKE * abs(best.metrics[self.criterion])))

        return next(name for name, result in self.results.items() if ties(result))


def compare(
    lives: Lives, options: Options, names: Sequence[str] = (), test: Lives | None = None
) -> Comparison:
    """Score these families, or all that can take part, on `test` or else by cross-validation."""
    if test is None:
        whole = lives
        scored = lives = _single(lives, options.seed).sample(MOST_LIVES, options.seed)
        count = _FOLDS if lives.failed.sum() < 250 else 3
        fold = np.empty(len(lives), np.intp)
        order = np.lexsort((np.random.default_rng(options.seed).random(len(lives)), lives.failed))
        fold[order] = np.arange(len(lives)) % count
        splits = [(lives.take(fold != k), lives.take(fold == k)) for k in np.unique(fold)]
        method = f"{count}-fold cross-validation on {_size(lives, whole)}"
    else:
        scored = test.sample(MOST_LIVES, options.seed)
        splits, method = [(lives, scored)], f"{_size(scored, test)} of the test table"
    scorer, weight = Scorer(lives, scored), np.concatenate([held.weight for _, held in splits])
    criterion = "log_loss" if lives.interval.any() or scored.interval.any() else "ibs"
    actual = np.array([scorer.actual(held) for _, held in splits])
    comparison = Comparison(method, criterion, weight, scorer.windows, actual)
    usual = [name for name, family in FAMILIES.items() if lives.has_modes or not family.modes]
    for family in (FAMILIES[name] for name in names or usual):
        if why := family.refusal(lives, options) or (None if names else _too_few(family, lives)):
            comparison.left_out[family.name] = why
            continue
        log.info("scoring %s", family.name)
        try:
            fits = [family.fit(taught, options) for taught, _ in splits]
            with np.errstate(over="ignore", invalid="ignore"):
                scores = [scorer(fit, held) for fit, (_, held) in zip(fits, splits, strict=True)]
            comparison.results[family.name] = _result(comparison, scores, fits[0])
        except CannotFit as error:
            comparison.left_out[family.name] = (
                f"with a fold held out, {error}" if test is None else str(error)
            )
    return comparison


def _size(scored: Lives, whole: Lives) -> str:
    """A weighted row stands for many lives."""
    sampled = len(scored) >= MOST_LIVES and not np.isclose(scored.count, whole.count)
    return f"{'a sample of the ' if sampled else ''}{whole.count:,.0f} lives"


def _single(lives: Lives, seed: int) -> Lives:
    """Counted lives one to a row, so that a fold holds some of every age and not whole ages."""
    if (lives.weight == 1).all() or (lives.weight % 1).any():
        return lives
    counts = lives.weight.astype(np.int64)
    for kind in (lives.failed, ~lives.failed):
        if (total := counts[kind].sum()) > MOST_LIVES:
            counts[kind] = np.random.default_rng(seed).multinomial(MOST_LIVES, counts[kind] / total)
    rows = lives.take(np.repeat(np.arange(len(lives)), counts))
    survivors = max((lives.count - lives.failures) / MOST_LIVES, 1) / max(lives.failures / MOST_LIVES, 1)
    return replace(rows, weight=np.where(rows.failed, 1, survivors))


def _too_few(family: Family, lives: Lives) -> str | None:
    return f"it is compared from {family.failures} failures" if lives.failures < family.failures else None


def _result(comparison: Comparison, scores: list[Scored], fit: Fit) -> Result:
    exact = comparison.criterion == "ibs"
    loss = np.concatenate([score.brier if exact else score.log_loss for score in scores])
    if not np.isfinite(loss).all():
        raise CannotFit("its forecasts for the held-out lives are not finite")
    right, pairs = np.sum([score.pairs for score in scores], axis=0)
    # Not summed over the folds: each fold's failures taught the others' models, so the errors would cancel.
    predicted = np.array([score.predicted for score in scores])
    metrics = {"c_index": float(right / pairs) if pairs else None, "ibs": None}
    metrics[comparison.criterion] = float(np.average(loss, weights=comparison.weight))
    if exact:
        errors = np.abs(predicted - comparison.actual)
        metrics["count_rmse"] = float(np.sqrt(np.mean(errors**2)))
        metrics["count_mean_error"], metrics["count_median_error"] = (
            float(errors.mean()),
            float(np.median(errors)),
        )
    return Result(loss, metrics, predicted, getattr(fit, "losses", {}))

"""Cox's proportional hazards, with strata, robust errors and the check of its assumption."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc

from wearline.core.arrays import Floats
from wearline_training.lifetimes.design import Design
from wearline_training.lifetimes.effects import ratios
from wearline_training.lifetimes.fit import CannotFit, Options
from wearline_training.lifetimes.partial import Stratum
from wearline_training.lifetimes.strata import strata_of, stratum_rows
from wearline_training.lifetimes.tabulated import Tabulated, Tail, extended, tabulate
from wearline_training.survival.estimators import knots_for, ranks
from wearline_training.survival.lives import Lives
from wearline_training.survival.newton import Slopes, maximise
from wearline_training.survival.weibull_fit import require_failures


@dataclass(frozen=True)
class Cox:
    design: Design
    coefficients: Floats
    strata: list[Stratum]
    notes: dict[str, Any]


def estimate_cox(lives: Lives, options: Options) -> Cox:
    design, groups = Design.of(lives, without=options.strata), strata_of(lives, options.strata)
    if not len(design):
        raise CannotFit(
            "Cox needs an attribute besides the strata: use the family kaplan-meier with `strata=`"
        )
    design.require_evidence(lives)
    require_failures(lives)
    x, others = design.matrix(lives.values), ~np.any(groups, axis=0)
    strata = [Stratum(lives.take(rows), x[rows]) for rows in (*groups, others) if lives.failed[rows].any()]

    def slopes(point: Floats) -> Slopes:
        values, gradients, informations = zip(*(stratum.slopes(point) for stratum in strata), strict=True)
        return sum(values), np.sum(gradients, axis=0), np.sum(informations, axis=0)

    coefficients, covariance = maximise(slopes, np.zeros(len(design)), design.ridge)
    schoenfeld, scores = map(np.concatenate, zip(*(s.residuals(coefficients) for s in strata), strict=True))
    ages, weight, failed = (
        np.concatenate([getattr(s.lives, name) for s in strata]) for name in ("duration", "weight", "failed")
    )
    reported = covariance @ (scores.T * weight) @ scores @ covariance if options.robust else covariance
    checks = _proportional(schoenfeld[failed] @ covariance, np.diag(covariance), ages[failed], weight[failed])
    effects = [
        effect | {"proportional_p": p}
        for effect, p in zip(ratios(design, coefficients, reported), checks.tolist(), strict=True)
    ]
    notes = {"hazard_ratios": effects, "robust": options.robust, "strata": options.strata}
    return Cox(design, coefficients, strata, notes | {"cautions": design.cautions(covariance)})


def _proportional(scaled: Floats, variance: Floats, ages: Floats, weight: Floats) -> Floats:
    """Grambsch and Therneau's p for each term: do its residuals trend with the rank of the failure age?"""
    rank = ranks(ages, weight) - weight.sum() / 2
    statistic = weight.sum() * ((weight * rank) @ scaled) ** 2 / (variance * (weight @ rank**2))
    return np.asarray(chdtrc(1, statistic))


def fit(lives: Lives, options: Options) -> Tabulated:
    cox, tail, knots = estimate_cox(lives, options), Tail.of(lives, attributes=True), knots_for(lives, 100)
    baselines = np.stack(
        [extended(s.baseline(cox.coefficients), s.lives.oldest, knots, tail) for s in cox.strata]
    )
    place = None if options.strata is None else lives.place(options.strata)

    def known(values: Any) -> Any:
        predictor = cox.design.matrix(values) @ cox.coefficients[:, None]
        return stratum_rows(baselines, values, place) * np.exp(np.clip(predictor, -300.0, 300.0))

    return tabulate(lives, knots, known, cox.notes, tail)

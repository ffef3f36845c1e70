"""Cox's hazard ratios on a Weibull baseline, which is smooth and reaches past the data."""

from wearline_training.lifetimes.effects import ratios
from wearline_training.lifetimes.fit import CannotFit, Options
from wearline_training.lifetimes.models.cox import estimate_cox
from wearline_training.lifetimes.models.weibull_aft import WeibullRegression, estimate_regression
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull_fit import estimate_weibull


def fit(lives: Lives, options: Options) -> WeibullRegression:
    if not lives.interval.any():
        cox = estimate_cox(lives, options)
        design, coefficients, notes = cox.design, cox.coefficients, cox.notes
        estimate = estimate_weibull(lives, offset=design.matrix(lives.values) @ coefficients)
    elif options.robust:
        raise CannotFit("robust errors need exact failure ages: leave out `robust=`")
    else:  # Cox needs the order of the failures, so the ratios come from the Weibull likelihood
        design, estimate = estimate_regression(lives)
        coefficients, covariance = estimate.parameters[2:], estimate.covariance[2:, 2:]
        notes = {"hazard_ratios": ratios(design, coefficients, covariance)}
        notes["cautions"] = design.cautions(covariance)
    effects = -coefficients / estimate.shape
    return WeibullRegression.of(lives, design, estimate.scale, estimate.shape, effects, notes)

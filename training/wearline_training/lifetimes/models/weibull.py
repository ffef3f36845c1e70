"""The Weibull family: fitted freely or under a given shape (Weibayes)."""

from typing import Any

from wearline.core.errors import WearlineError
from wearline_training.lifetimes.fit import Options
from wearline_training.survival.bounds import draws_of, interval
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import Weibull
from wearline_training.survival.weibull_fit import SHAPES, estimate_weibull


def check_shape(shape: float) -> None:
    if not SHAPES[0] <= shape <= SHAPES[1]:
        raise WearlineError(
            f"the shape must be from {SHAPES[0]:g} to {SHAPES[1]:g}, not {shape:g}: "
            "1 means random failures, and 2 to 4 is usual for wear"
        )


def fit(lives: Lives, options: Options) -> Weibull:
    if options.shape is not None:
        check_shape(options.shape)
        if not lives.failures:
            return _bound(lives, options.shape)
    estimate = estimate_weibull(lives, shape=options.shape)
    scale, shape = estimate.scale, estimate.shape
    notes: dict[str, Any] = {"scale": scale, "shape": shape}
    draws = draws_of(lives, estimate, options.seed)
    notes["scale_interval"] = interval(draws.scale)
    if options.shape is None:
        notes["shape_interval"] = interval(draws.shape)
    else:
        notes["assumed"] = "The shape was given, and only the scale was fitted (Weibayes)."
    return Weibull(scale, shape, notes, estimate, draws=draws)


def _bound(lives: Lives, shape: float) -> Weibull:
    """With no failures, suppose that the first is about to happen."""
    exposure = lives.weight @ (
        (lives.duration / lives.oldest) ** shape - (lives.entry / lives.oldest) ** shape
    )
    scale = float(lives.oldest * exposure ** (1 / shape))
    text = "The shape was given. With no failures, the scale is a lower bound at 63% confidence (Weibayes)."
    return Weibull(scale, shape, {"scale": scale, "shape": shape, "lower_bound": True, "assumed": text})


def figures(fit: Weibull) -> dict[str, Any]:
    """Its notes, and the lives that engineers quote, each with its 95% interval."""
    found = fit.notes | {"mean": fit.mean}
    for name, share in (("b10", 0.1), ("median", 0.5)):
        found |= {name: fit.life(share), f"{name}_interval": fit.draws and interval(fit.draws.life(share))}
    return found

"""Named failure modes that compete: a part fails by whichever comes first.

The modes are taken to be independent. Each is then a Weibull of its own, fitted with the others as censoring,
and their hazards add up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wearline.core.arrays import Array, Floats
from wearline.core.errors import WearlineError
from wearline.core.model import Attribute
from wearline.core.words import natural_order, quoted
from wearline_training.lifetimes.fit import CannotFit, Options, still_rising
from wearline_training.lifetimes.models import weibull
from wearline_training.survival.lives import Lives
from wearline_training.survival.weibull import Weibull, weibull_hazard, weibull_wait

MAX_MODES = 30
UNRECORDED = "(not recorded)"
_POINTS, _LEAST_POINTS = 240, 30  # of a curve, and of each mode in it


@dataclass(frozen=True)
class Modes:
    fits: dict[str, Weibull]
    failures: dict[str, float]
    attributes: tuple[Attribute, ...] = ()

    @property
    def notes(self) -> dict[str, Any]:
        modes = {
            name: {"failures": self.failures[name], **weibull.figures(fit)} for name, fit in self.fits.items()
        }
        cautions = [
            f"The mode {quoted(name)} has too few failures for a shape of its own, so it takes {fit.shape:.3g}. "
            "If you know a better one, give it with `shape=`, or merge the mode with a similar one."
            for name, fit in self.fits.items()
            if "assumed" in fit.notes
        ]
        return {"failure_modes": modes, "cautions": cautions}

    def cumulative_hazard(self, values: Floats, ages: Floats) -> Floats:
        return np.asarray(sum(fit.cumulative_hazard(values, ages) for fit in self.fits.values()))

    def curves(self, age: Any, values: Any) -> tuple[Any, Any]:
        worn_out = min(fit.scale * 1e6 ** (1 / fit.shape) for fit in self.fits.values())
        modes = [(fit.scale, fit.shape) for fit in self.fits.values()]
        return competing_curves(np.clip(age, 0.0, worn_out), modes)  # any older, and the subtraction cancels


def competing_curves(age: Any, modes: Sequence[tuple[Any, Any]]) -> tuple[Any, Any]:
    """Remaining life at `age`, (n, 1), on a grid that merges those of the modes: each a scale and a shape."""
    levels = np.geomspace(1e-6, 30, max(_POINTS // len(modes), _LEAST_POINTS))
    waits = np.sort(np.concatenate([weibull_wait(age, *mode, levels) for mode in modes], 1), axis=1)
    points = len(modes) * len(levels)
    steps = np.arange(1, points + 1)
    grid = waits * (1 + 1e-6 * steps) + steps * (1e-7 * age + 1e-25)  # no two points may coincide
    rises = [weibull_hazard(age + grid, *mode) - weibull_hazard(age, *mode) for mode in modes]
    cumulative = still_rising(np.maximum(sum(rises[1:], rises[0]), 0.0), points)
    return np.concatenate([0 * age, grid], 1), np.concatenate([0 * age, cumulative], 1)


def fit(lives: Lives, options: Options, shapes: Mapping[str, float] | None = None) -> Modes:
    """A mode whose failures cannot give a shape takes its own in `shapes`, the one given, or that of all lives."""
    modes = _modes(lives)
    names = sorted(set(modes[lives.failed]), key=natural_order)
    if len(names) > MAX_MODES:
        raise WearlineError(
            f"`mode=` names {len(names):,} modes, and the limit is {MAX_MODES}: group the similar ones"
        )
    fits, failures = {}, {}
    for place, name in enumerate(names):
        own = _only(lives, lives.failed & (modes == name))
        try:
            fits[name] = weibull.fit(own, Options(seed=place))
        except CannotFit:
            shape = (shapes or {}).get(name) or options.shape or weibull.fit(lives, Options()).shape
            fits[name] = weibull.fit(own, Options(shape, seed=place))
        failures[name] = own.failures
    return Modes(fits, failures)


def _modes(lives: Lives) -> Array:
    return np.array([UNRECORDED if mode is None else mode for mode in lives.mode], object)


def _only(lives: Lives, failed: Array) -> Lives:
    """Any other failure censors its life, midway through its interval if it has one."""
    end = (lives.duration + lives.upper) / 2
    return replace(
        lives,
        failed=failed,
        duration=np.where(failed, lives.duration, end),
        upper=np.where(failed, lives.upper, end),
    )

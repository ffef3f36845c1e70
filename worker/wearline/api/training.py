"""`wearline.train` and `wearline.assume`."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import isfinite, log
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from wearline.api.extras import naming_extras
from wearline.api.keywords import (
    Costs,
    Files,
    Location,
    Names,
    Table,
    check_keywords,
    history_of,
    names,
    settings_of,
)
from wearline.api.life_tables import LifeTable, read_lives, unit_in
from wearline.api.model import Model
from wearline.config.settings import Settings
from wearline.core.errors import WearlineError
from wearline.core.events import MAIN
from wearline.core.layout import Layout
from wearline.models.bundle import load_bundle
from wearline.models.catalog import parse_running

if TYPE_CHECKING:
    from wearline_training.sensor.study import Options

Progress = Callable[[str, float], None]  # is told the stage, and the share of the work that is done
_log = logging.getLogger("wearline")


class Sensors(TypedDict, total=False):
    """How readings are learnt from."""

    conditions: Names  # signals that describe how the machine is run, such as load and speed
    running: str | None  # when the machine runs, such as "speed > 100"
    rollover: float | None  # the value at which the meter wraps to 0
    max_gap: float | None  # without a meter, the most age that one silence adds


class Learning(TypedDict, total=False):
    unit: str | None  # of age; by default hours
    component: str | None  # whose events count; by default `main`
    seed: int
    progress: Progress


class TrainKeywords(Files, Costs, Sensors, LifeTable, Learning, total=False):
    fails_at: str | None  # a level at which the part is finished, such as "pressure_drop > 2.5"
    lifetimes: "Table | None"  # a table with one row a life, in place of readings and events
    family: str | None  # for such a table; by default chosen by cross-validation
    follow: Model | Location | None  # keep this model's time scales, so that a worker keeps its state


@naming_extras()
def train(
    readings: "Table | None" = None, events: "Table | None" = None, **keywords: Unpack[TrainKeywords]
) -> Model:
    """Fit a model to readings, with events if there are any, or to a table of `lifetimes`.

    Print it to see what was found. Without failures it has each signal's normal behaviour, and no remaining life.
    """
    check_keywords(keywords, TrainKeywords)
    settings = settings_of(keywords)
    if (lifetimes := keywords.get("lifetimes")) is not None:
        given = {**keywords, "readings": readings, "events": events}
        of_readings = (
            "readings",
            "events",
            "failed",
            "steady",
            "fails_at",
            "follow",
            *Sensors.__annotations__,
        )
        _refuse(given, (*of_readings, *Costs.__annotations__), "does not go with `lifetimes=`")
        _refuse(
            given, ("machines",), "does not go with `lifetimes=`: make its attributes columns of that table"
        )
        return _from_lifetimes(lifetimes, settings, keywords)
    if readings is None:
        raise WearlineError("give `readings=`, with `events=` if there are any, or `lifetimes=`")
    _refuse(keywords, (*LifeTable.__annotations__, "family"), "needs `lifetimes=`")

    from wearline_training.normal.limits import parse_limit
    from wearline_training.reports.text import as_text
    from wearline_training.steps import make_the_most_of

    fails_at = keywords.get("fails_at")
    limit = None if fails_at is None else parse_limit(fails_at)
    options = training_options(keywords, _layout_of(keywords.get("follow")))
    options = replace(options, policy=settings.policy.resolve())
    history = history_of(readings, events, settings, keywords)
    bundle, blocks = make_the_most_of(history, options, limit, keywords.get("progress") or no_progress)
    return Model(bundle, as_text(blocks))


def no_progress(stage: str, share: float) -> None:
    """For when nobody is watching."""


def _refuse(keywords: Mapping[str, Any], refused: tuple[str, ...], why: str) -> None:
    for name in refused:
        value = keywords.get(name)
        if value is not None and value is not False and not (isinstance(value, tuple | list) and not value):
            raise WearlineError(f"`{name}=` {why}")


def _layout_of(model: Model | Location | None) -> Layout | None:
    if model is None:
        return None
    return (model.bundle if isinstance(model, Model) else load_bundle(Path(model))).manifest.layout


def training_options(keywords: Mapping[str, Any], previous: Layout | None = None) -> "Options":
    from wearline_training.sensor.study import Options

    for name in ("rollover", "max_gap"):
        if (value := keywords.get(name)) is not None and not (isfinite(value) and value > 0):
            raise WearlineError(f"`{name}=` must be a finite number above 0, not {value:g}")
    conditions = keywords.get("conditions")
    conditions = conditions.split(",") if isinstance(conditions, str) else names(conditions)
    return Options(
        unit=keywords.get("unit"),
        conditions=tuple(filter(None, map(str.strip, conditions))),
        component=keywords.get("component") or MAIN,
        running=parse_running(keywords["running"]) if keywords.get("running") else None,
        rollover=keywords.get("rollover"),
        max_gap=keywords.get("max_gap"),
        seed=keywords.get("seed", 0),
        previous=previous,
    )


def _from_lifetimes(lifetimes: "Table", settings: Settings, keywords: Mapping[str, Any]) -> Model:
    from wearline_training.lifetimes import train as lives
    from wearline_training.lifetimes.families import family_named
    from wearline_training.reports.text import as_text

    family = keywords.get("family") or "auto"
    family = "auto" if family.casefold() == "auto" else family_named(family).name
    _, screened, fitting = read_lives(lifetimes, settings.files, keywords)
    if not (unit := keywords.get("unit") or unit_in(keywords.get("duration"))):
        _log.warning("taking the ages to be in hours; if they are not, give `unit=`")
    bundle, blocks = lives.train(
        screened.lives, family, fitting, unit or "hours", keywords.get("component") or MAIN
    )
    return Model(bundle, as_text(blocks))


@naming_extras()
def assume(
    shape: float,
    scale: float | None = None,
    b10: float | None = None,
    unit: str = "hours",
    component: str = MAIN,
) -> Model:
    """A Weibull model from an estimate, without data.

    Give the age by which 63% have failed as `scale`, or that by which 10% have as `b10`.
    """
    from wearline_training.assumed import advice
    from wearline_training.export.lifetimes import weibull_bundle
    from wearline_training.lifetimes.models.weibull import check_shape
    from wearline_training.reports.page import number
    from wearline_training.survival.weibull import Weibull

    if (scale is None) == (b10 is None):
        raise WearlineError("give either `scale=` or `b10=`")
    check_shape(shape)
    life = scale or b10 or 0.0
    if not (isfinite(life) and life > 0):
        raise WearlineError(
            f"`{'scale' if b10 is None else 'b10'}=` must be a finite age above 0, not {life:g}"
        )
    fit = Weibull(scale or life / (-log(0.9)) ** (1 / shape), shape)
    summary = (
        f"A Weibull life of shape {shape:g} and scale {number(fit.scale, 5)} {unit} "
        f"(B10 {number(fit.life(0.1))}, median {number(fit.life(0.5))}, mean {number(fit.mean)}).\n"
        "Its forecasts carry the flag `assumed`."
    )
    return Model(weibull_bundle(fit.scale, shape, unit, component), f"{summary}\n{advice(fit, unit)}")

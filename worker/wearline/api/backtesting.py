"""`wearline.backtest`."""

from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any, Unpack

from wearline.api.extras import naming_extras
from wearline.api.keywords import Costs, Files, Location, Tables, check_keywords, history_of, settings_of
from wearline.api.model import Model
from wearline.api.report import Report
from wearline.api.training import Learning, Sensors, no_progress, training_options
from wearline.core.errors import WearlineError
from wearline.files.times import zone_of
from wearline.models.bundle import Bundle, load_bundle

_TRAINING = 0.7  # its share of the work


class BacktestKeywords(Files, Costs, Sensors, Learning, total=False):
    split: str | date | None  # train before this date, and test from it on
    rule: str | None  # your present rule, such as "vibration > 7.1"
    model: Model | Location | None  # judge this model instead of training one


@naming_extras()
def backtest(
    readings: "Tables | None", events: "Tables | None" = None, **keywords: Unpack[BacktestKeywords]
) -> Report:
    """Find what acting on the alerts would have saved on a recorded history, with models that never saw it."""
    check_keywords(keywords, BacktestKeywords)
    settings = settings_of(keywords)
    if readings is None or (events is None and not settings.files.gives_events):
        raise WearlineError("give `readings=`, and `events=` or `failed=`")
    policy, progress = settings.policy.resolve(), keywords.get("progress") or no_progress
    split, given = _time(keywords.get("split"), settings.files.timezone or "UTC"), _given_model(keywords)

    from wearline_training.reports.backtest import page, run, words
    from wearline_training.reports.backtest.rule import Rule
    from wearline_training.reports.backtest.split import before, check_split
    from wearline_training.reports.page import render
    from wearline_training.reports.text import as_text
    from wearline_training.sensor.holding import held
    from wearline_training.sensor.train import train

    options = training_options(keywords)
    history = held(history_of(readings, events, settings, keywords))
    text = keywords.get("rule")
    rule = None if text is None else Rule.of(text, history.batch)
    if split is not None:
        check_split(history.batch, split)
    model = given or train(
        history if split is None else before(history, split),
        options,
        lambda stage, share: progress(stage, _TRAINING * share),
    )
    progress("Replaying", 0 if given else _TRAINING)
    result = run.backtest(history, model, policy, options.seed, split, rule)
    return Report(as_text(words.summary(result)), run.record_of(result), lambda: render(page.page(result)))


def _given_model(keywords: Mapping[str, Any]) -> Bundle | None:
    if (model := keywords.get("model")) is None:
        return None
    for name in (*Sensors.__annotations__, "unit", "component"):
        if keywords.get(name):
            raise WearlineError(f"`{name}=` does not go with `model=`, which has its own")
    bundle = model.bundle if isinstance(model, Model) else load_bundle(Path(model))
    if not bundle.model.forecasts:
        raise WearlineError("this model gives no forecasts, so it calls for no replacements to price")
    return bundle


def _time(day: str | date | None, zone: str) -> float | None:
    if day is None:
        return None
    try:
        moment = datetime.fromisoformat(day if isinstance(day, str) else day.isoformat())
    except ValueError:
        raise WearlineError(f"`split=` must be a date like 2026-03-01, not {day!r}") from None
    return moment.replace(tzinfo=moment.tzinfo or zone_of(zone)).timestamp()

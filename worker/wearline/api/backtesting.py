"""`wearline.backtest`."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from wearline.api.extras import naming_extras
from wearline.api.keywords import Costs, Files, Location, Tables, check_keywords, history_of, settings_of
from wearline.api.model import Model
from wearline.api.report import Report
from wearline.api.training import Learning, Sensors, no_progress, training_options
from wearline.core.errors import WearlineError
from wearline.core.layout import Layout
from wearline.files.times import zone_of
from wearline.models.bundle import NO_CURVE, Bundle, load_bundle

if TYPE_CHECKING:
    from wearline.files.history import History
    from wearline_training.normal.backtest import Changes
    from wearline_training.sensor.study import Options

_TRAINING = 0.7  # its share of the work


class BacktestKeywords(Files, Costs, Sensors, Learning, total=False):
    split: str | date | None  # train before this date, and test from it on
    rule: str | None  # your present rule, such as "vibration > 7.1"
    model: Model | Location | None  # judge this model instead of training one


@naming_extras()
def backtest(
    readings: "Tables | None", events: "Tables | None" = None, **keywords: Unpack[BacktestKeywords]
) -> Report:
    """Find what acting on the alerts would have saved on a recorded history, with models that never saw it.

    With too few failures for remaining life, only the `changed` alerts are scored.
    """
    check_keywords(keywords, BacktestKeywords)
    settings = settings_of(keywords)
    if readings is None:
        raise WearlineError("give `readings=`, and `events=` or `failed=`")
    split, given = _time(keywords.get("split"), settings.files.timezone or "UTC"), _given_model(keywords)

    from wearline_training.reports.backtest.split import check_split
    from wearline_training.sensor.holding import held
    from wearline_training.sensor.study import TooFewFailures

    options = replace(training_options(keywords), policy=settings.policy.resolve())
    history = held(history_of(readings, events, settings, keywords))
    if split is not None:
        check_split(history.batch, split)
    if given and not given.model.forecasts:
        why = "this model gives no remaining life, so it calls for no replacements to price"
    else:
        try:
            return _priced(history, options, split, given, keywords)
        except TooFewFailures as shortage:
            why = str(shortage)
    if keywords.get("rule") is not None:
        raise WearlineError(f"`rule=` is compared with a model of remaining life, but {why}")
    return _of_changes_alone(_changes(history, options, split, given), why)


def _priced(
    history: "History",
    options: "Options",
    split: float | None,
    given: Bundle | None,
    keywords: Mapping[str, Any],
) -> Report:
    from wearline_training.reports.backtest.split import before
    from wearline_training.steps import check_failures

    taught = history if split is None else before(history, split)
    if not given:
        check_failures(taught, options.component)

    from wearline_training.reports.backtest import page, run, words
    from wearline_training.reports.backtest.rule import Rule
    from wearline_training.reports.page import render
    from wearline_training.reports.text import as_text
    from wearline_training.sensor.train import train

    text, progress = keywords.get("rule"), keywords.get("progress") or no_progress
    rule = None if text is None else Rule.of(text, history.batch)
    model = given or train(taught, options, lambda stage, share: progress(stage, _TRAINING * share))
    progress("Replaying", 0 if given else _TRAINING)
    result = run.backtest(history, model, options.policy, options.seed, split, rule)
    changes = _changes(history, options, split, given, result.manifest.layout)
    more = [changes.section] if changes else []

    def draw() -> str:
        whole = page.page(result)
        return render(replace(whole, sections=[*whole.sections, *more]))

    summary = [*words.summary(result), *(block for section in more for block in section.blocks)]
    return Report(as_text(summary), run.record_of(result) | {"changed": changes and changes.record}, draw)


def _changes(
    history: "History",
    options: "Options",
    split: float | None,
    given: Bundle | None,
    beside: Layout | None = None,
) -> "Changes | None":
    from wearline_training.normal.backtest import score_changes, score_model

    if given:
        return score_model(history, given.manifest.layout, given.manifest.component, split)
    return score_changes(history, options, split, beside)


def _of_changes_alone(changes: "Changes | None", why: str) -> Report:
    """`why` there are no costs to compare."""
    from wearline_training.reports.page import render
    from wearline_training.reports.text import as_text

    if changes is None:
        raise WearlineError(f"{why}. Nor is there enough of any signal to try `changed` alerts on")
    page = changes.page(f"No costs are compared: {why}.")
    record = {"unit": changes.layout.unit, "model": NO_CURVE, "changed": changes.record}
    return Report(as_text([page.headline, *page.lead]), record, lambda: render(page))


def _given_model(keywords: Mapping[str, Any]) -> Bundle | None:
    if (model := keywords.get("model")) is None:
        return None
    for name in (*Sensors.__annotations__, "unit", "component"):
        if keywords.get(name):
            raise WearlineError(f"`{name}=` does not go with `model=`, which has its own")
    return model.bundle if isinstance(model, Model) else load_bundle(Path(model))


def _time(day: str | date | None, zone: str) -> float | None:
    if day is None:
        return None
    try:
        moment = datetime.fromisoformat(day if isinstance(day, str) else day.isoformat())
    except ValueError:
        raise WearlineError(f"`split=` must be a date like 2026-03-01, not {day!r}") from None
    return moment.replace(tzinfo=moment.tzinfo or zone_of(zone)).timestamp()

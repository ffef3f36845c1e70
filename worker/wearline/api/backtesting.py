"""`wearline.backtest`."""

from typing import Unpack

from wearline.api.extras import naming_extras
from wearline.api.keywords import Costs, Files, Table, check_keywords, history_of, settings_of
from wearline.api.report import Report
from wearline.api.training import Learning, Sensors, no_progress, training_options
from wearline.core.errors import WearlineError

_TRAINING = 0.85  # its share of the work


class BacktestKeywords(Files, Costs, Sensors, Learning, total=False):
    pass


@naming_extras()
def backtest(
    readings: "Table | None", events: "Table | None" = None, **keywords: Unpack[BacktestKeywords]
) -> Report:
    """Find what acting on the alerts would have saved on a recorded history, with models that never saw it."""
    check_keywords(keywords, BacktestKeywords)
    settings = settings_of(keywords)
    if readings is None or (events is None and not settings.files.work_orders):
        raise WearlineError("give `readings=` and `events=`")
    policy, progress = settings.policy.resolve(), keywords.get("progress") or no_progress

    from wearline_training.reports.backtest import page, run, words
    from wearline_training.reports.page import render
    from wearline_training.reports.text import as_text
    from wearline_training.sensor.train import train

    options = training_options(keywords)
    history = history_of(readings, events, settings, keywords)
    trained = train(history, options, lambda stage, share: progress(stage, _TRAINING * share))
    progress("Replaying", _TRAINING)
    result = run.backtest(history, trained, policy, options.seed)
    return Report(as_text(words.summary(result)), run.record_of(result), lambda: render(page.page(result)))

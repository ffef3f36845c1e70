"""The backtest's HTML report."""

from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.reports.backtest import words
from wearline_training.reports.backtest.run import Backtest, warning_time
from wearline_training.reports.page import Block, Page, Picture, Section, number
from wearline_training.reports.plots import COLOURS, GREY, INK, canvas, label, log_axis, picture
from wearline_training.sensor.summary import held_out_table, verdict
from wearline_training.survival.estimators import product_limit
from wearline_training.survival.lives import Lives

_SHOWN = 6  # lives
_POINTS = 300
_RISK_BANDS = (0.003, 0.01, 0.03, 0.1, 0.3, 0.7)
_FEWEST = 5  # failures, for a band's observed rate to mean anything


def page(result: Backtest) -> Page:
    comparison, manifest = result.comparison, result.manifest
    alerts, actual = comparison.alerts["wearline"], comparison.period["run_to_failure"]
    warning = warning_time(alerts)
    figures = [
        (number(actual.cost), "spent over the period"),
        (number(comparison.period["wearline"].cost), "if the alerts had been acted on"),
        (f"{alerts.prevented:,} of {round(actual.failures):,}", "failures prevented"),
        (f"{alerts.needless:,}", "parts replaced that did not fail"),
        (number(warning and warning["median"]), f"{manifest.layout.unit} of warning, median"),
    ]
    forecasts: list[Block] = [verdict(manifest), held_out_table(manifest)] if result.trained else []
    sections = [
        Section("Over the period", [_costs(result), words.period_table(result)]),
        Section("In the long run", words.long_run(result)),
        Section("The forecasts", [*forecasts, _accuracy(result), _lives(result)]),
        Section("Method", _method(result)),
    ]
    headline = f"{words.what_happened(result)} {words.headline(result)}"
    return Page("Backtest", words.setting(result), headline, figures, words.findings(result), sections)


def _costs(result: Backtest) -> Picture:
    period = result.comparison.period
    with canvas(height=2.3) as (figure, (axes,)):
        for place, (name, spend) in enumerate(period.items()):
            axes.barh(place, spend.cost, 0.6, color=COLOURS[0] if name == "wearline" else "#b8c0cc")
            axes.plot(spend.interval, [place, place], color=INK, marker="|")
        axes.set_yticks(range(len(period)), [words.name_of(result, name) for name in period])
        axes.invert_yaxis()
        axes.grid(axis="y", visible=False)
        axes.set_xlabel("Fleet's cost (your currency)")
        axes.locator_params(axis="x", nbins=3)
        axes.xaxis.set_major_formatter(lambda cost, _: number(cost))
        return picture(figure, "Each policy's cost over the period, with a 95% interval for such a period.")


def _by_risk(result: Backtest) -> bool:
    """Most parts have no end in sight, so the life left says little."""
    return bool(result.manifest.risk_span or result.manifest.supported_age)


def _accuracy(result: Backtest) -> Picture:
    caption = "Readings are grouped by their forecast risk. Above the dashed line, more parts failed than was forecast."
    with canvas(1, 1 if _by_risk(result) else 2, 3.9) as (figure, panels):
        _draw_calibration(panels[0], result)
        if len(panels) > 1:
            _draw_life_left(panels[1], result)
            caption += (
                " In the second plot, each dot is the median forecast at one reading of a life that failed."
            )
        return picture(figure, caption)


def _calibration(result: Backtest) -> list[tuple[float, float]]:
    """For each band of risk that has enough failures: the mean forecast, and the share that failed in the horizon."""
    lives = result.lives
    risk = result.replayed.risk[np.concatenate([life.rows for life in lives])]
    owner = np.arange(len(lives)).repeat([len(life.rows) for life in lives])
    left = np.maximum(np.concatenate([life.end - life.age for life in lives]), 1e-9 * result.horizon)
    failed = np.array([life.failed for life in lives])[owner]
    band, points = np.where(np.isnan(risk), -1, np.digitize(risk, _RISK_BANDS)), []
    for rows in (band == k for k in range(len(_RISK_BANDS) + 1)):
        if len(np.unique(owner[rows & failed & (left <= result.horizon)])) >= _FEWEST:
            reached = product_limit(Lives.of(left[rows], failed[rows]))(np.array([result.horizon]))
            points.append((float(risk[rows].mean()), float(-np.expm1(-reached[0]))))
    return points


def _draw_calibration(axes: Any, result: Backtest) -> None:
    points = 100 * np.array(_calibration(result)).reshape(-1, 2)
    limits = max(points.min(initial=2) / 2, 0.01), 130
    axes.plot(*points.T, marker="o")
    axes.plot(limits, limits, color=INK, ls="--", lw=1)
    within = f"{number(result.horizon)} {label(result.manifest.layout.unit)}"
    axes.set(
        title="Calibration", xlabel=f"Forecast risk within {within}, %", ylabel="Failed within that time, %"
    )
    axes.set(xlim=limits, ylim=limits)
    log_axis(axes, "x")
    log_axis(axes, "y")


def _draw_life_left(axes: Any, result: Backtest) -> None:
    failed, unit = [life for life in result.lives if life.failed], label(result.manifest.layout.unit)
    true = np.concatenate([life.end - life.age for life in failed])
    bands: Floats = result.replayed.bands[np.concatenate([life.rows for life in failed])]
    true, bands = (values[~np.isnan(bands[:, 1])] for values in (true, bands))
    axes.set(
        title="Predicted against true life", xlabel=f"True life left, {unit}", ylabel=f"Predicted, {unit}"
    )
    if not len(true):
        return
    order = np.argsort(true)[: max(1, int(0.9 * len(true)))]
    groups = np.array_split(order, min(30, max(1, len(order) // 10)))
    centres = [np.median(true[group]) for group in groups]
    low, median, high = np.array([np.median(bands[group], axis=0) for group in groups]).T
    dots = np.random.default_rng(0).permutation(order)[:1200]
    axes.plot(true[dots], bands[dots, 1], ".", ms=2, color=GREY, alpha=0.4, rasterized=True)
    axes.fill_between(centres, low, high, color=COLOURS[0], alpha=0.2, lw=0, label="Typical 90% interval")
    axes.plot(centres, median, label="Typical forecast")
    axes.axline((0, 0), slope=1, color=INK, ls="--", lw=1, label="Perfect")
    axes.set(xlim=0, ylim=(0, 1.15 * max(high.max(), max(centres))))
    axes.legend(loc="upper left")


def _lives(result: Backtest) -> Picture:
    lives, unit, by_risk = result.lives, label(result.manifest.layout.unit), _by_risk(result)
    failed = sorted((k for k, life in enumerate(lives) if life.failed), key=lambda k: lives[k].end)
    failed = [k for k in failed if len(lives[k].age) > 2] or failed  # one reading draws no line
    shown = [failed[k] for k in np.unique(np.linspace(0, len(failed) - 1, _SHOWN).round().astype(int))]
    with canvas(2, _SHOWN // 2, 5.2) as (figure, panels):
        for axes, k in zip(panels, shown, strict=False):
            life, alerted = lives[k], result.replayed.alerted[k]
            rows = np.arange(len(life.age))[:: -1 - len(life.age) // _POINTS]
            age, (low, median, high) = life.age[rows], result.replayed.bands[life.rows[rows]].T
            if by_risk:
                axes.plot(age, 100 * result.replayed.risk[life.rows[rows]], lw=1.2)
                axes.axvline(life.end, color=INK, ls="--", lw=1)
            else:
                axes.fill_between(age, low, high, color=COLOURS[0], alpha=0.2, lw=0)
                axes.plot(age, median, lw=1.2)
                axes.plot([life.entry, life.end], [life.end - life.entry, 0], color=INK, ls="--", lw=1)
            if np.isfinite(alerted):
                axes.axvline(alerted, color=COLOURS[1], lw=1.2)
            axes.set(title=label(life.machine, 26), ylim=(-2, 100) if by_risk else 0)
            axes.locator_params(axis="x", nbins=3)
        for axes in panels[len(shown) :]:
            axes.set_visible(False)
        figure.supxlabel(f"Age, {unit}", fontsize="medium")
        risk = f"Risk within {number(result.horizon)} {unit}, %"
        figure.supylabel(risk if by_risk else f"Life left, {unit}", fontsize="medium")
        drawn = (
            "the risk, the failure dashed"
            if by_risk
            else "the median forecast and its 90% interval, the truth dashed"
        )
        return picture(
            figure,
            f"Lives that failed, from the shortest to the longest: {drawn}, and the replace alert in orange.",
        )


def _method(result: Backtest) -> list[Block]:
    if result.trained is None:
        how = "The history was replayed with the model given, and the fixed age was chosen in hindsight."
    elif result.split is None:
        how = (
            f"The machines were dealt into {result.trained.study.folds} folds, and each was replayed with a model "
            "and a fixed age from the other folds."
        )
    else:
        how = "The model and the fixed age come from the history before the date, and were tested on what followed."
    return [
        f"{how} The replay uses the worker's own engine and alert rules.",
        "A part is replaced one lead time after its replace alert. If it fails by then, that counts as a failure. "
        "A new part serves the rest of its time, with failures and replacements at that policy's own rate.",
        "A life that ended without a failure counts for as long as it was observed. That is fair if parts were "
        "replaced by the calendar or by chance. If people replaced those that looked worn, every policy's "
        "failures are undercounted.",
        "The intervals come from resampling the machines. A gain is claimed only if the whole interval of the "
        "saving lies above zero.",
    ]

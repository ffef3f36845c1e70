"""The backtest's HTML report."""

import numpy as np

from wearline_training.reports.backtest import words
from wearline_training.reports.backtest.policies import NAMES
from wearline_training.reports.backtest.run import Backtest, warning_time
from wearline_training.reports.page import Block, Page, Picture, Section, number
from wearline_training.reports.plots import COLOURS, GREY, INK, canvas, label, picture
from wearline_training.sensor.summary import held_out_table, verdict

_SHOWN = 6  # lives
_POINTS = 300


def page(result: Backtest) -> Page:
    comparison, manifest = result.comparison, result.trained.final.manifest
    ours, warning = comparison.policies["wearline"], warning_time(comparison)
    failures = manifest.notes["failures"]
    figures = [
        (
            f"{comparison.saving:.0%}" if comparison.gain else "No gain",
            f"against {NAMES[comparison.rival].lower()}",
        ),
        (f"{failures - ours.failures:,} of {failures:,}", "failures prevented"),
        (f"{ours.life_wasted:.0%}", "of life given up"),
        (number(warning and warning["median"]), f"{manifest.layout.unit} of warning, median"),
    ]
    forecasts: list[Block] = [verdict(manifest), held_out_table(manifest), _accuracy(result), _lives(result)]
    sections = [
        Section("Cost by policy", [_costs(result), words.policy_table(result)]),
        Section("The forecasts", forecasts),
        Section("Method", _method(result)),
    ]
    return Page(
        "Backtest", words.setting(result), words.headline(result), figures, words.findings(result), sections
    )


def _costs(result: Backtest) -> Picture:
    span, per = words.period(result)
    with canvas(height=2.3) as (figure, (axes,)):
        for place, (name, outcome) in enumerate(result.comparison.policies.items()):
            axes.barh(
                place, outcome.cost_rate * span, 0.6, color=COLOURS[0] if name == "wearline" else "#b8c0cc"
            )
            axes.plot(np.array(outcome.interval) * span, [place, place], color=INK, marker="|")
        axes.set_yticks(range(len(NAMES)), NAMES.values())
        axes.invert_yaxis()
        axes.grid(axis="y", visible=False)
        axes.set_xlabel(f"Cost per {label(per)}")
        return picture(figure, "The cost rate of each policy, with its 95% interval.")


def _accuracy(result: Backtest) -> Picture:
    failed = [life for life in result.trained.study.lives if life.failed]
    true = np.concatenate([life.end - life.age for life in failed])
    bands = result.replayed.bands[np.concatenate([life.rows for life in failed])]
    true, bands = (values[~np.isnan(bands[:, 1])] for values in (true, bands))
    order = np.argsort(true)[: max(1, int(0.9 * len(true)))]
    groups = np.array_split(order, min(30, max(1, len(order) // 10)))
    centres = [np.median(true[group]) for group in groups]
    low, median, high = np.array([np.median(bands[group], axis=0) for group in groups]).T
    dots = np.random.default_rng(0).permutation(order)[:1200]
    unit, levels = label(result.trained.study.layout.unit), np.linspace(0.01, 0.99, 99)
    with canvas(1, 2, 3.9) as (figure, (left, right)):
        left.plot(true[dots], bands[dots, 1], ".", ms=2, color=GREY, alpha=0.4, rasterized=True)
        left.fill_between(centres, low, high, color=COLOURS[0], alpha=0.2, lw=0, label="Typical 90% interval")
        left.plot(centres, median, label="Typical forecast")
        left.axline((0, 0), slope=1, color=INK, ls="--", lw=1, label="Perfect")
        left.set(
            title="Predicted against true life", xlabel=f"True life left, {unit}", ylabel=f"Predicted, {unit}"
        )
        left.set(xlim=0, ylim=(0, 1.15 * max(high.max(), max(centres))))
        left.legend(loc="upper left")
        right.plot(100 * levels, 100 * result.trained.held_out.observed(levels))
        right.axline((0, 0), slope=1, color=INK, ls="--", lw=1)
        right.set(
            title="Calibration",
            xlabel="Forecast chance of failing by some age, %",
            ylabel="Had failed by then, %",
        )
        caption = (
            "Left: each dot is the median forecast at one reading of a life that failed. "
            "Right: a line above the diagonal means that parts fail sooner than forecast."
        )
        return picture(figure, caption)


def _lives(result: Backtest) -> Picture:
    lives, unit = result.trained.study.lives, label(result.trained.study.layout.unit)
    failed = sorted((k for k, life in enumerate(lives) if life.failed), key=lambda k: lives[k].end)
    shown = [failed[k] for k in np.unique(np.linspace(0, len(failed) - 1, _SHOWN).round().astype(int))]
    with canvas(2, _SHOWN // 2, 5.2) as (figure, panels):
        for axes, k in zip(panels, shown, strict=False):
            life, alerted = lives[k], result.replayed.alerted[k]
            every = slice(None, None, -1 - len(life.age) // _POINTS)
            age, (low, median, high) = life.age[every], result.replayed.bands[life.rows[every]].T
            axes.fill_between(age, low, high, color=COLOURS[0], alpha=0.2, lw=0)
            axes.plot(age, median, lw=1.2)
            axes.plot([life.entry, life.end], [life.end - life.entry, 0], color=INK, ls="--", lw=1)
            if np.isfinite(alerted):
                axes.axvline(alerted, color=COLOURS[1], lw=1.2)
            axes.set(title=label(life.machine, 26), ylim=0)
        for axes in panels[len(shown) :]:
            axes.set_visible(False)
        figure.supxlabel(f"Age, {unit}", fontsize="medium")
        figure.supylabel(f"Life left, {unit}", fontsize="medium")
        caption = (
            "Lives evenly spaced from the shortest to the longest: the median forecast and its 90% interval, "
            "the truth dashed, and the replace alert in orange."
        )
        return picture(figure, caption)


def _method(result: Backtest) -> list[Block]:
    return [
        f"The history was split into {result.trained.study.folds} folds. Each was replayed through the worker's own "
        "engine and alert rules, with a model and a fixed age chosen on the other folds.",
        "A part is replaced one lead time after its replace alert. If it fails by then, that counts as a failure. "
        "The oracle replaces every part just before it fails.",
        "A life that ended without a failure counts for as long as it was observed. That is fair if parts were "
        "replaced by the calendar or by chance. If people replaced those that looked worn, every policy's "
        "failures are undercounted.",
        "The intervals come from resampling the machines. A gain is claimed only if the whole interval of the "
        "saving lies above zero.",
    ]

"""Plots of cost and of life."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from wearline.core.arrays import Floats
from wearline_training.lifetimes.fit import Fit
from wearline_training.lifetimes.models.weibull_modes import Modes
from wearline_training.reports.analysis.costs import cost_rate
from wearline_training.reports.analysis.estimates import Observed
from wearline_training.reports.analysis.groups import Group
from wearline_training.reports.analysis.modes import shares_of
from wearline_training.reports.analysis.record import watched
from wearline_training.reports.analysis.study import Case, Study
from wearline_training.reports.page import Picture, number
from wearline_training.reports.plots import COLOURS, GREY, INK, canvas, label, log_axis, picture
from wearline_training.survival.bounds import interval

_STEPS = 500
_SHARES = np.array([1e-5, 1e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.632, 0.9, 0.99, 0.9999])


def age_label(study: Study, what: str = "Age") -> str:
    return f"{what} ({label(study.unit, 26)})"


def largest(groups: Sequence[Group]) -> list[Group]:
    """As many as there are colours, in their own order."""
    kept = sorted(range(len(groups)), key=lambda at: -groups[at].lives.count)[: len(COLOURS)]
    return [groups[at] for at in sorted(kept)]


def costs(study: Study, cases: Sequence[Case], caption: str) -> Picture:
    policy, alone = study.request.policy, len(cases) == 1
    end = max(
        max(float(case.new.quantile(0.9)[0]) * 1.15, 1.3 * (case.replacement.age or 0)) for case in cases
    )
    if all(case.replacement.age for case in cases):
        end = min(end, 4 * max(case.replacement.age or 0 for case in cases))
    ages, top = np.linspace(0, end, 240)[1:], 0.0
    with canvas(height=3.3) as (figure, (axes,)):
        for case, colour in zip(cases, COLOURS, strict=False):
            best = case.replacement
            axes.plot(
                ages,
                [cost_rate(case.new, policy, age) for age in ages],
                color=colour,
                label=label(case.name, 36),
            )
            top = max(top, min(1.6 * best.run_to_failure_rate, 6 * best.cost_rate))
            if best.age is not None:
                axes.plot(best.age, best.cost_rate, "o", color=colour, markeredgecolor="white", markersize=8)
            if alone:
                _mark(axes, case, end)
        axes.set(
            xlim=(0, end),
            ylim=(0, top),
            xlabel=age_label(study, "Replacement age"),
            ylabel=f"Cost rate ({label(study.per_unit, 26)})",
        )
        if not alone:
            figure.legend(loc="outside right upper")
        return picture(figure, caption)


def _mark(axes: Any, case: Case, end: float) -> None:
    best, offset = case.replacement, {"textcoords": "offset points"}
    axes.axhline(best.run_to_failure_rate, color=GREY, linestyle="--", linewidth=1)
    clear = (-3, -12 if best.age is None else 5)  # on the side of the line that the curve is not
    axes.annotate("run to failure", (end, best.run_to_failure_rate), clear, ha="right", color=GREY, **offset)
    if best.age is not None:
        text = f"best: {number(best.age)}"
        axes.annotate(text, (best.age, best.cost_rate), (0, -17), ha="center", weight="bold", **offset)


def draw_steps(axes: Any, ages: Floats, curve: Floats, colour: str, name: str) -> None:
    kept = np.unique(np.linspace(0, len(ages) - 1, _STEPS).round().astype(int))
    axes.step(ages[kept], curve[0, kept], where="post", color=colour, label=name)
    axes.fill_between(ages[kept], *curve[1:, kept], step="post", color=colour, alpha=0.15, linewidth=0)


def observed(study: Study, groups: Sequence[Group]) -> Iterator[Picture]:
    """Survival over its numbers at risk, and then the cumulative hazard."""
    seen = [
        (g, g.observed, colour) for g, colour in zip(largest(groups), COLOURS, strict=False) if g.observed
    ]
    table, exact, end = 0.19 * len(seen) + 0.1, not study.lives.interval.any(), 1.03 * study.lives.oldest
    some = f" The {len(seen)} largest groups are drawn." if len(groups) > len(COLOURS) else ""
    with canvas(2, 1, 3.6 + table, height_ratios=(2.7, table)) as (figure, (axes, counts)):
        for group, curve, colour in seen:
            draw_steps(axes, curve.ages, curve.survival, colour, label(group.name))
        axes.set(title="Kaplan-Meier survival" if exact else "Turnbull survival", ylabel="Share surviving")
        ticks = np.array([tick for tick in MaxNLocator(5).tick_values(0, end) if tick <= end])
        axes.set(xticks=ticks, xlim=(0, end), ylim=(0, 1.02), xlabel=age_label(study))
        for row, (group, _, colour) in enumerate(seen):
            for tick, count in zip(ticks, watched(group, ticks), strict=True):
                counts.text(tick, row, number(round(count)), color=colour, ha="center", va="center")
        counts.set(title="At risk (lives)", xlim=(0, end), ylim=(len(seen) - 0.5, -0.5))
        counts.axis("off")
        if len(groups) > 1:
            figure.legend(loc="outside right upper")
        survival = picture(figure, f"The lives as observed, with no model, and 95% confidence bands.{some}")
    yield survival
    with canvas(height=2.8) as (figure, (axes,)):
        for group, curve, colour in seen:
            draw_steps(axes, curve.ages, curve.cumulative_hazard, colour, label(group.name))
        axes.set(title="Nelson-Aalen estimate" if exact else "From Turnbull's curve", xlabel=age_label(study))
        top = 1.3 * max(np.nanmax(curve.cumulative_hazard[0]) for _, curve, _ in seen) or 1
        axes.set(xlim=(0, end), ylim=(0, top), ylabel="Cumulative hazard")
        if len(groups) > 1:
            figure.legend(loc="outside right upper")
        hazard = picture(figure, "A curve that bends upwards shows wear, and a straight one random failures.")
    yield hazard


def mode_shares(study: Study, modes: Modes) -> Picture:
    shares = shares_of(modes)
    end = min(float(study.overall.new.quantile(0.99)[0]), 2 * study.lives.oldest)
    ages, names = np.linspace(end / 1000, end, 300), [label(name) for name in modes.fits]
    with canvas(1, 2) as (figure, (now, so_far)):
        for axes, values in ((now, shares.of_hazard), (so_far, shares.failed)):
            axes.stackplot(
                ages, [100 * np.interp(ages, shares.ages, row) for row in values], labels=names, alpha=0.85
            )
            if age := study.advice.replacement.age:
                axes.axvline(age, color=INK, linestyle="--", linewidth=1)
            axes.set(xlim=(0, end), xlabel=age_label(study))
        now.set(title="Why parts of each age fail", ylabel="Share of failures (%)", ylim=(0, 100))
        so_far.set(title="Failed so far", ylabel="Share of all parts (%)")
        figure.legend(*now.get_legend_handles_labels(), loc="outside right upper")
        dashed = " The dashed line is the replacement age." if study.advice.replacement.age else ""
        return picture(figure, f"Each mode's share over age, if no part is replaced.{dashed}")


def _models(study: Study) -> list[tuple[str, Fit, str]]:
    found: list[tuple[str, Fit, str]] = [("Weibull", study.overall.weibull, COLOURS[0])]
    if study.two_modes:
        found.append(("Two modes", study.two_modes.fit, COLOURS[1]))
    if study.overall.modes:
        found.append(("The modes together", study.overall.modes, COLOURS[1]))
    return found


def _hazard(fit: Fit, ages: Floats) -> Floats:
    return np.asarray(fit.cumulative_hazard(np.empty((1, 0)), ages[None])[0])


def probability(study: Study, seen: Observed) -> Picture:
    fit, survival = study.overall.weibull, seen.survival[0]
    drops = np.flatnonzero(np.diff(survival) < -1e-6) + 1
    drops = drops[np.unique(np.geomspace(1, len(drops), 400).round().astype(int)) - 1]
    share = 1 - (
        survival[drops] if study.lives.interval.any() else (survival[drops] + survival[drops - 1]) / 2
    )
    ages, heights = seen.ages[drops], np.log(-np.log1p(-np.minimum(share, 0.9999)))
    limits, margin = (heights.min() - 0.6, max(heights.max(), 0) + 0.5), np.exp(0.5 / max(fit.shape, 1))
    line = np.geomspace(min(ages[0], fit.life(share[0])) / margin, max(ages[-1], fit.scale) * margin, 200)
    with canvas(height=3.9) as (figure, (axes,)):
        axes.plot(ages, heights, "o", color=INK, markersize=3.5, alpha=0.7, label="Observed")
        for name, model, colour in _models(study):
            axes.plot(line, np.log(np.maximum(_hazard(model, line), 1e-12)), color=colour, label=name)
        if fit.draws:
            levels = np.linspace(*limits, 60)
            band = np.array([interval(fit.draws.life(-np.expm1(-np.exp(y)))) for y in np.minimum(levels, 3)])
            axes.fill_betweenx(levels, *band.T, color=COLOURS[0], alpha=0.15, linewidth=0)
        axes.set_yticks(np.log(-np.log1p(-_SHARES)), [f"{100 * x:g}%" for x in _SHARES])
        axes.set(xlim=line[[0, -1]], ylim=limits, xlabel=age_label(study), ylabel="Share failed")
        log_axis(axes, "x")
        axes.legend(loc="upper left")
        return picture(
            figure,
            "Probability plot, with the Weibull's 95% likelihood band. Weibull lives lie on a straight line.",
        )


def functions(study: Study) -> Picture:
    oldest = study.lives.oldest
    edges = np.linspace(0, min(max(oldest, study.overall.weibull.life(0.99)), 3 * oldest), 301)[1:]
    ages, rate = (edges[1:] + edges[:-1]) / 2, f"Failures {label(study.per_unit, 22)}"
    titles = {
        "Density": rate,
        "Survival": "Share surviving",
        "Hazard": rate,
        "Cumulative hazard": "Cumulative hazard",
    }
    with canvas(2, 2, 5.6) as (figure, panels):
        for name, fit, colour in _models(study):
            total, hazard = _hazard(fit, ages), np.diff(_hazard(fit, edges)) / np.diff(edges)
            shown = total < 9  # past that no part is left, and the hazard would dwarf the rest
            for axes, curve in zip(
                panels, (hazard * np.exp(-total), np.exp(-total), hazard, total), strict=True
            ):
                axes.plot(ages[shown], curve[shown], color=colour, label=name)
        if seen := study.overall.observed:
            draw_steps(panels[1], seen.ages, seen.survival[[0, 0, 0]], INK, "Observed")
            panels[1].lines[-1].set_linewidth(0.8)
        for axes, title in zip(panels, titles, strict=True):
            axes.axvspan(oldest, edges[-1], color=GREY, alpha=0.08, linewidth=0)
            axes.set(
                title=title,
                xlabel=age_label(study),
                ylabel=titles[title],
                xlim=(0, edges[-1]),
                ylim=(0, None),
            )
        panels[1].legend()
        shade = " The shaded ages lie past the oldest life." if edges[-1] > oldest else ""
        return picture(figure, f"The fitted life of a new part.{shade}")

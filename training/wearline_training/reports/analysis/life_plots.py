"""Plots of cost and of life."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wearline.core.arrays import Floats
from wearline_training.lifetimes.fit import Fit
from wearline_training.lifetimes.models.weibull import life_interval
from wearline_training.reports.analysis.costs import cost_rate
from wearline_training.reports.analysis.estimates import Observed
from wearline_training.reports.analysis.groups import Group
from wearline_training.reports.analysis.record import watched
from wearline_training.reports.analysis.study import Case, Study
from wearline_training.reports.page import Picture, number
from wearline_training.reports.plots import COLOURS, GREY, INK, canvas, label, log_axis, picture

_STEPS = 500
_SHARES = np.array([1e-5, 1e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.632, 0.9, 0.99, 0.9999])


def age_label(study: Study, what: str = "Age") -> str:
    return f"{what} ({label(study.request.unit)})" if study.request.unit else what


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
                label=label(case.name, 44),
            )
            top = max(top, min(1.6 * best.run_to_failure_rate, 6 * best.cost_rate))
            if best.age is not None:
                axes.plot(best.age, best.cost_rate, "o", color=colour, markeredgecolor="white", markersize=8)
            if alone:
                _mark(axes, case, end)
        axes.set(xlim=(0, end), ylim=(0, top), xlabel=age_label(study, "Replacement age"), ylabel="Cost rate")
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


def observed(study: Study, groups: Sequence[Group]) -> Picture:
    """Survival over its numbers at risk, beside the cumulative hazard."""
    seen = [
        (g, g.observed, colour) for g, colour in zip(largest(groups), COLOURS, strict=False) if g.observed
    ]
    table, exact = 0.19 * len(seen) + 0.1, not study.lives.interval.any()
    ratios = {"height_ratios": (2.7, table), "width_ratios": (3, 2)}
    with canvas(2, 2, 3.6 + table, **ratios) as (figure, (left, right, counts, key)):
        for group, curve, colour in seen:
            draw_steps(left, curve.ages, curve.survival, colour, label(group.name))
            draw_steps(right, curve.ages, curve.cumulative_hazard, colour, "")
        end = 1.03 * study.lives.oldest
        left.set(title="Kaplan-Meier survival" if exact else "Turnbull survival", ylim=(0, 1.02))
        right.set(title="Nelson-Aalen cumulative hazard" if exact else "Cumulative hazard")
        right.set_ylim(0, 1.3 * max(np.nanmax(curve.cumulative_hazard[0]) for _, curve, _ in seen) or 1)
        for axes in (left, right):
            axes.set(xlim=(0, end), xlabel=age_label(study))
        ticks = np.array([tick for tick in left.get_xticks() if tick <= end])
        for row, (group, _, colour) in enumerate(seen):
            key.text(0, row, "■ " + label(group.name), color=colour, va="center")
            for tick, count in zip(ticks, watched(group, ticks), strict=True):
                counts.text(tick, row, number(round(count)), color=colour, ha="center", va="center")
        for axes in (counts, key):
            axes.set(xlim=(0, end), ylim=(len(seen) - 0.5, -0.5))
            axes.axis("off")
        counts.set_title("At risk")
        some = f" The {len(seen)} largest groups are drawn." if len(groups) > len(COLOURS) else ""
        bands = ", with 95% confidence bands" if exact else ""
        return picture(figure, f"The lives as observed, with no model{bands}.{some}")


def _models(study: Study) -> list[tuple[str, Fit, str]]:
    two = [("Two modes", study.two_modes.fit, COLOURS[1])] if study.two_modes else []
    return [("Weibull", study.overall.weibull, COLOURS[0]), *two]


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
        if fit.estimate:
            levels = np.linspace(*limits, 60)
            band = np.array(
                [life_interval(fit.estimate, -np.expm1(-np.exp(y))) for y in np.minimum(levels, 3)]
            )
            axes.fill_betweenx(levels, *band.T, color=COLOURS[0], alpha=0.15, linewidth=0)
        axes.set_yticks(np.log(-np.log1p(-_SHARES)), [f"{100 * x:g}%" for x in _SHARES])
        axes.set(xlim=line[[0, -1]], ylim=limits, xlabel=age_label(study), ylabel="Share failed")
        log_axis(axes, "x")
        axes.legend(loc="upper left")
        return picture(
            figure, "Probability plot, with the fit's 95% band. Weibull lives lie on a straight line."
        )


def functions(study: Study) -> Picture:
    oldest = study.lives.oldest
    edges = np.linspace(0, min(max(oldest, study.overall.weibull.life(0.99)), 3 * oldest), 301)[1:]
    ages, titles = (edges[1:] + edges[:-1]) / 2, ("Density", "Survival", "Hazard", "Cumulative hazard")
    with canvas(2, 2, 5, sharex=True) as (figure, panels):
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
            axes.set(title=title, xlim=(0, edges[-1]), ylim=(0, None))
        for axes in panels[2:]:
            axes.set_xlabel(age_label(study))
        panels[1].legend()
        shade = " The shaded ages lie past the oldest life." if edges[-1] > oldest else ""
        return picture(figure, f"The fitted life of a new part.{shade}")

"""Plots of the attributes, the risk groups and the comparison of families."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from wearline.core.forecast.figures import RISK_GROUPS
from wearline_training.lifetimes.compare import Comparison
from wearline_training.lifetimes.models.weibull_aft import WeibullRegression
from wearline_training.lifetimes.telling import clearest
from wearline_training.reports.analysis.life_plots import age_label
from wearline_training.reports.analysis.statistics import Record, categories_of, numbers_of
from wearline_training.reports.analysis.study import Study
from wearline_training.reports.page import Picture, number
from wearline_training.reports.plots import COLOURS, GREY, INK, canvas, label, log_axis, picture
from wearline_training.survival.weibull import weibull_hazard

_RISK_COLOURS = dict(zip(RISK_GROUPS, (COLOURS[0], COLOURS[4], "#b2182b"), strict=True))
_PANELS, _BARS = 12, 10
_TITLE = 20  # the characters that fit above a panel


@contextmanager
def _panels(count: int, height: float, **options: Any) -> Iterator[tuple[Figure, list[Any]]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    with canvas(rows, columns, 0.4 + height * rows, **options) as (figure, panels):
        for spare in panels[count:]:
            spare.remove()
        yield figure, panels[:count]


def hazard_ratios(effects: list[Record]) -> Picture:
    shown = clearest(effects)
    names = [
        f"{label(e['attribute'], 20)}\n{label(e.get('category') or '+' + number(e['step']), 20)}"
        for e in shown
    ]
    with canvas(height=0.9 + 0.38 * len(shown)) as (figure, (axes,)):
        for row, effect in enumerate(shown):
            colour = GREY if effect["p"] >= 0.05 else COLOURS[int(effect["ratio"] > 1)]
            axes.plot(effect["interval"], [row, row], color=colour)
            axes.plot(effect["ratio"], row, "o", color=colour)
        axes.axvline(1, color=INK, linewidth=0.8)
        axes.set_yticks(range(len(shown)), names, color=INK)
        ends = [1, *(end for effect in shown for end in effect["interval"])]
        axes.set(
            xlim=(min(ends) / 1.1, max(ends) * 1.1), ylim=(len(shown) - 0.5, -0.5), xlabel="Hazard ratio"
        )
        log_axis(axes, "x")
        return picture(figure, "To the right of 1, parts fail sooner. A grey interval includes no effect.")


def partial_effects(study: Study, fit: WeibullRegression) -> Picture:
    places, lives = np.argsort(-np.diag(fit.variation))[:6], study.lives
    shortest, longest = np.quantile(fit.parameters(lives.values)[0], [0.02, 0.98])
    first, last = shortest * 1e-4 ** (1 / fit.shape), longest * 4 ** (1 / fit.shape)
    ages = np.linspace(first if fit.shape > 15 else 0, min(last, max(2 * lives.oldest, fit.scale)), 300)
    with _panels(len(places), 2.5, sharex=True, sharey=True) as (figure, panels):
        for axes, place in zip(panels, places, strict=True):
            attribute = fit.attributes[place]
            if attribute.categories:
                names: Any = [label(name, 18) for name in attribute.categories[:6]]
                levels: Any = range(len(names))
            else:
                levels = np.unique(
                    np.nanquantile(lives.values[:, place], [0.05, 0.5, 0.95], method="nearest")
                )
                names = map(number, levels)
            values = np.full((len(levels), len(fit.attributes)), np.nan)
            values[:, place] = levels
            scales = fit.scale * np.exp(fit.design.matrix(values) @ fit.effects)
            for name, scale in zip(names, scales, strict=True):
                axes.plot(ages, np.exp(-weibull_hazard(ages, scale, fit.shape)), label=name)
            axes.set(
                title=label(attribute.name, _TITLE),
                xlabel=age_label(study),
                ylabel="Share surviving",
                ylim=(0, 1.02),
            )
            axes.tick_params(labelbottom=True)
            axes.legend(fontsize=8, handlelength=1, frameon=True, edgecolor="none")
        return picture(
            figure, "Partial effects, strongest first: one attribute varies and the rest are average."
        )


def risk(study: Study) -> Picture:
    scores, lives = study.risk.scores, study.lives
    edges = np.linspace(scores.min() - 1e-3, scores.max() + 1e-3, 51)
    with canvas(1, 2) as (figure, (left, right)):
        members = study.risk.members()
        colours = [_RISK_COLOURS[name] for name in members]
        weights = [lives.weight[rows] for rows in members.values()]
        left.hist(
            [scores[rows] for rows in members.values()], edges, weights=weights, color=colours, stacked=True
        )
        end = min(2.2 * float(np.quantile(study.risk.remaining, 0.9)), 3 * lives.oldest)
        end = min(end, 1.4 * study.risk.remaining.max()) if study.overall.weibull.shape > 5 else end
        ahead = np.linspace(0, end, 300)
        for (name, rows), colour in zip(members.items(), colours, strict=True):
            examples = rows[(np.array([0.5, 0.1, 0.9]) * len(rows)).astype(int)]
            total = study.risk.fit.cumulative_hazard(
                lives.values[examples], study.risk.age[examples, None] + ahead
            )
            typical, *others = np.exp(total[:, :1] - total)
            right.plot(ahead, typical, color=colour, label=name, linewidth=2.2)
            right.plot(ahead, np.transpose(others), color=colour, linewidth=0.8, alpha=0.6)
        left.set(title="Risk scores", xlabel="Risk score", ylabel="Lives")
        what = "Age" if study.risk.by_attributes else "Further age"
        right.set(
            title="Example survival curves",
            xlabel=age_label(study, what),
            ylabel="Share surviving",
            ylim=(0, 1.02),
            xlim=(0, end),
        )
        right.legend()
        return picture(figure, "Each group's middle life, and thinner, those at 10% and 90% of its scores.")


def distributions(study: Study) -> Picture:
    lives = study.lives
    columns: list[tuple[str, Any]] = [*numbers_of(lives, study.request.duration).items()]
    columns += categories_of(lives).items()
    colours = [COLOURS[1], "#aab6c4"]
    with _panels(min(len(columns), _PANELS), 2.3) as (figure, panels):
        for axes, (name, column) in zip(panels, columns, strict=False):
            if isinstance(column, dict):
                common = sorted(column, key=lambda category: -column[category].count)[:_BARS]
                parts = {category: part for category, part in column.items() if category in common}
                for colour, size in zip(colours[::-1], ("count", "failures"), strict=True):
                    axes.barh(
                        range(len(parts)), [getattr(part, size) for part in parts.values()], color=colour
                    )
                axes.set_yticks(range(len(parts)), [label(category, 14) for category in parts])
                axes.invert_yaxis()
                axes.set_xlabel("Lives")
            else:
                kinds = [rows & ~np.isnan(column) for rows in (lives.failed, ~lives.failed)]
                weights, names = [lives.weight[rows] for rows in kinds], ["Failed", "Not failed"]
                values = [column[rows] for rows in kinds]
                axes.hist(values, 24, weights=weights, color=colours, stacked=True, label=names)
                is_age = name == study.request.duration
                axes.set(
                    xlabel=age_label(study) if is_age else "Value (the column's own unit)", ylabel="Lives"
                )
            axes.set_title(label(name, _TITLE))
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
        some = f" The first {_PANELS} columns are drawn." if len(columns) > _PANELS else ""
        return picture(figure, f"Numbers of lives.{some}")


def failure_counts(study: Study, comparison: Comparison) -> Picture:
    edges, names = comparison.windows, list(comparison.results)
    which = "the first fold's lives" if len(comparison.actual) > 1 else "the test lives"
    with _panels(len(names), 1.9 if len(names) > 3 else 2.4, sharex=True, sharey=True) as (figure, panels):
        for axes, name in zip(panels, names, strict=True):
            axes.stairs(comparison.actual[0], edges, fill=True, color="#c9d1db")
            axes.plot((edges[1:] + edges[:-1]) / 2, comparison.results[name].predicted[0], marker=".")
            axes.set(title=name, xlabel=age_label(study), ylabel="Failures")
            axes.tick_params(labelbottom=True)
        return picture(
            figure,
            f"Failures among {which} in 20 spans of age: actual as bars, predicted as a line.",
        )


def losses(curves: dict[str, dict[str, list[float]]]) -> Picture:
    with _panels(len(curves), 2.2) as (figure, panels):
        for axes, (name, loss) in zip(panels, curves.items(), strict=True):
            for kind in ("training", "validation"):
                axes.plot(loss["step"], loss[kind], label=kind)
            axes.axvline(loss["step"][np.argmin(loss["validation"])], color=GREY, linestyle="--", linewidth=1)
            axes.set(title=name, xlabel="Step", ylabel="Loss for each life")
        panels[0].legend()
        return picture(
            figure, "The networks' negative log-likelihood as they learnt. The dashed step is the one kept."
        )

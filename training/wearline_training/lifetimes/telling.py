"""Fits and comparisons as tables and sentences, for `train` and `analyze` alike."""

import re
from collections.abc import Sequence
from typing import Any

from wearline.core.words import percent
from wearline_training.lifetimes.compare import Comparison
from wearline_training.reports.page import Block, Note, Table, number

_EFFECTS = 16


def span(interval: Sequence[float | None] | None) -> str | None:
    return None if interval is None else f"{number(interval[0])} to {number(interval[1])}"


def chance(p: float | None) -> str | None:
    return None if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _ratio(value: float) -> str:
    return f"{value:.3f}" if 0.1 <= value < 10 else number(value) if value < 1e5 else f"{value:.2e}"


def _change(effect: dict[str, Any]) -> str:
    if "category" in effect:
        return f"{effect['category']} against {effect['against'] or 'the average'}"
    return f"{number(effect['step'])} more"


def clearest(effects: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """As many as can be read at once, in their own order."""
    kept = sorted(range(len(effects)), key=lambda at: effects[at]["p"])[:_EFFECTS]
    return [effects[at] for at in sorted(kept)]


def effects_table(effects: list[dict[str, Any]], ratio: str, caption: str) -> Table:
    checked = "proportional_p" in effects[0]
    rows = [
        [
            e["attribute"],
            _change(e),
            _ratio(e["ratio"]),
            " to ".join(map(_ratio, e["interval"])),
            chance(e["p"]),
            *([chance(e["proportional_p"])] if checked else []),
        ]
        for e in clearest(effects)
    ]
    caption += f": the clearest {len(rows)} of {len(effects)}" if len(rows) < len(effects) else ""
    header = ["Attribute", "Change", ratio, "95% interval", "p", *(["PH check p"] if checked else [])]
    return Table(header, rows, caption, labels=2)


def mixture_table(modes: list[dict[str, float]], unit: str) -> Table:
    rows = [
        [name, percent(mode["share"]), mode["scale"], mode["shape"]]
        for name, mode in zip(("First", "Second"), sorted(modes, key=lambda mode: mode["scale"]), strict=True)
    ]
    return Table(["Mode", "Parts prone to it", f"Scale ({unit})", "Shape"], rows, "Two Weibull modes")


def modes_table(modes: dict[str, dict[str, Any]], unit: str) -> Table:
    rows = [
        [
            name,
            mode["failures"],
            number(mode["scale"], 5),
            number(mode["shape"], 4),
            span(mode.get("shape_interval")) or "assumed",
            number(mode["b10"], 5),
            span(mode["b10_interval"]),
        ]
        for name, mode in modes.items()
    ]
    header = ["Mode", "Failures", f"Scale ({unit})", "Shape", "Shape's 95% interval", f"B10 ({unit})"]
    return Table([*header, "B10's 95% interval"], rows, "Each failure mode, as if it were the only one")


def comparison_blocks(comparison: Comparison) -> list[Block]:
    columns = {"c_index": "C-index", "ibs": "IBS", "count_rmse": "Count RMSE"}
    columns |= {"count_mean_error": "Mean error", "count_median_error": "Median error"}
    if comparison.criterion != "ibs":
        columns = {"c_index": "C-index", "log_loss": "Log loss"}

    def cell(metrics: dict[str, Any], name: str) -> str | None:
        decimals = {"c_index": 3, "ibs": 5, "log_loss": 4}.get(name, 1)
        return None if metrics[name] is None else f"{metrics[name]:,.{decimals}f}"

    names, blocks = list(comparison.results), list[Block]()
    if names:
        rows = [[name, *(cell(comparison.results[name].metrics, key) for key in columns)] for name in names]
        marked = names.index(comparison.chosen) if len(names) > 1 else None
        caption = f"Held-out scores, from {comparison.method}"
        blocks.append(Table(["Family", *columns.values()], rows, caption, marked=marked))
    if len(names) > 1:
        score, best, chosen = columns[comparison.criterion], comparison.best, comparison.chosen
        tie = "" if chosen == best else f", and {chosen} is the simplest family that ties with it"
        blocks.append(f"{best} has the lowest {score.replace('Log', 'log')}{tie}.")
    for why in dict.fromkeys(comparison.left_out.values()):
        names = [name for name, reason in comparison.left_out.items() if reason == why]
        blocks.append(f"Left out {', '.join(names)}: {re.sub('^it ', 'each ', why) if names[1:] else why}")
    return blocks


def fit_blocks(notes: dict[str, Any], unit: str) -> list[Block]:
    blocks: list[Block] = []
    if "scale" in notes:
        scale, shape = (
            number(notes[name], 5)
            + (f" ({span(notes[key])})" if (key := f"{name}_interval") in notes else "")
            for name in ("scale", "shape")
        )
        blocks.append(
            f"Weibull scale {'at least ' if 'lower_bound' in notes else ''}{scale} {unit}, shape {shape}."
        )
    if "modes" in notes:
        blocks.append(mixture_table(notes["modes"], unit))
    if "failure_modes" in notes:
        blocks.append(modes_table(notes["failure_modes"], unit))
    if "life_ratios" in notes:
        blocks.append(effects_table(notes["life_ratios"], "Life ratio", "Effects on life"))
    if "hazard_ratios" in notes:
        blocks.append(effects_table(notes["hazard_ratios"], "Hazard ratio", "Effects on the hazard"))
    if tail := notes.get("tail"):
        blocks.append(
            f"Past {number(tail['after'])} {unit}, the oldest age seen, each curve continues as a Weibull of "
            f"shape {number(tail['weibull_shape'])}, and forecasts are flagged `extrapolated`."
        )
    if "assumed" in notes:
        blocks.append(Note(f"{notes['assumed']} Forecasts are flagged `assumed`."))
    return blocks + [Note(text) for text in notes.get("cautions", ())]

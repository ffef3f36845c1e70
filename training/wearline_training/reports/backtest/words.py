"""The backtest's findings, for the terminal and the report alike."""

import numpy as np

from wearline.core.layout import unit_seconds
from wearline_training.reports.backtest.policies import NAMES
from wearline_training.reports.backtest.run import Backtest, warning_time
from wearline_training.reports.page import Block, Note, Table, number
from wearline_training.sensor.summary import remarks, size, verdict

_RIVALS = {"run_to_failure": "running to failure", "fixed_age": "the best fixed age"}


def period(result: Backtest) -> tuple[float, str]:
    """A round span of age, about a life long, that gives cost rates of a readable size."""
    manifest = result.trained.final.manifest
    span = 10.0 ** np.ceil(np.log10(manifest.mean_life))
    return span, f"{number(span)} {manifest.layout.unit}"


def setting(result: Backtest) -> str:
    policy, manifest = result.policy, result.trained.final.manifest
    return (
        f"{size(manifest)}. A planned replacement costs {number(policy.planned_cost)}, a failure "
        f"{number(policy.failure_cost)}, and the lead time is {number(policy.lead_time)} {manifest.layout.unit}."
    )


def headline(result: Backtest) -> str:
    comparison = result.comparison
    rival, (low, high) = _RIVALS[comparison.rival], comparison.saving_interval
    spread = f"95% interval {_percent(low)} to {_percent(high)}"
    if comparison.gain:
        return f"Acting on the alerts would have cost {comparison.saving:.0%} less than {rival} ({spread})."
    if result.trained.final.manifest.family != "sensor":
        return f"No gain over {rival}: the sensors add nothing to age."
    return f"No gain over {rival} can be shown: the saving is {_percent(comparison.saving)} ({spread})."


def _percent(share: float) -> str:
    return f"{round(100 * share)}%"


def policy_table(result: Backtest) -> Table:
    span, per = period(result)
    total = result.trained.final.manifest.notes["failures"]
    rows = [
        [
            NAMES[name],
            outcome.cost_rate * span,
            " to ".join(number(rate * span) for rate in outcome.interval),
            f"{outcome.failures:,} of {total:,}",
            f"{outcome.life_wasted:.0%}",
        ]
        for name, outcome in result.comparison.policies.items()
    ]
    header = ["Policy", f"Cost per {per}", "95% interval", "Failures missed", "Life wasted"]
    return Table(
        header,
        rows,
        marked=list(NAMES).index("wearline" if result.comparison.gain else result.comparison.rival),
    )


def findings(result: Backtest) -> list[Block]:
    comparison, manifest = result.comparison, result.trained.final.manifest
    unit, lines = manifest.layout.unit, []
    if comparison.gain:
        saved = comparison.saving * comparison.policies[comparison.rival].cost_rate
        span, per = period(result)
        if seconds := unit_seconds(unit):
            span, per = (unit_seconds("years") or 0) / seconds, "running year"
        if span > 1000 * manifest.mean_life:  # a rig's short lives, which no one adds up by the year
            span, per = period(result)
        lines.append(f"That is {number(saved * span)} saved on each machine per {per}.")
    if warning := warning_time(comparison):
        lines.append(
            f"The alert came a median of {number(warning['median'])} {unit} before the failure, and for 8 in 10 "
            f"between {number(warning['low'])} and {number(warning['high'])}."
        )
    ages = [age for age in comparison.fixed_ages if age is not None]
    if 2 * len(ages) > len(comparison.fixed_ages):
        lines.append(f"The best fixed age was about {number(float(np.median(ages)))} {unit}.")
    else:
        lines.append("No fixed age beat running to failure.")
    return [" ".join(lines), *caveats(result)]


def caveats(result: Backtest) -> list[Block]:
    notes = remarks(result.trained)
    if (unseen := result.comparison.unseen) > 0.05:
        notes.append(
            f"{unseen:.0%} of parts would outlast the oldest on record. Run to failure and the oracle rest on a "
            "Weibull fit beyond that age; the other policies are charged a planned replacement at it."
        )
    return [Note(text) for text in notes]


def summary(result: Backtest) -> list[Block]:
    manifest = result.trained.final.manifest
    return [setting(result), policy_table(result), headline(result), *findings(result), verdict(manifest)]

"""The backtest's findings, for the terminal and the report alike."""

import numpy as np

from wearline.core.forecast.figures import rfc3339
from wearline.core.words import counted, percent
from wearline_training.normal.train import size_of
from wearline_training.reports.backtest.policies import NAMES
from wearline_training.reports.backtest.run import Backtest, warning_time
from wearline_training.reports.page import Block, Note, Table, number
from wearline_training.sensor.summary import remarks, size, verdict

_RIVALS = {"fixed_age": "the best fixed age", "rule": "your rule"}


def name_of(result: Backtest, policy: str) -> str:
    if policy == "run_to_failure" and result.comparison.period[policy].replacements:
        return "As recorded"
    return NAMES[policy]


def against(result: Backtest, policy: str) -> str:
    """A policy, as the end of "cost less than ..."."""
    if policy != "run_to_failure":
        return _RIVALS[policy]
    return "what was done" if result.comparison.period[policy].replacements else "running to failure"


def setting(result: Backtest) -> str:
    policy = result.policy
    since = "" if result.split is None else f"From {(rfc3339(result.split) or '')[:10]} on: "
    return (
        f"{since}{size(size_of(result.lives))}. A planned replacement costs {number(policy.planned_cost)}, a failure "
        f"{number(policy.failure_cost)}, and the lead time is {number(policy.lead_time)} {result.manifest.layout.unit}."
    )


def what_happened(result: Backtest) -> str:
    actual = result.comparison.period["run_to_failure"]
    return (
        f"The fleet spent {number(actual.cost)} over this period, on {counted(round(actual.failures), 'failure')} "
        f"and {counted(round(actual.replacements), 'planned replacement')}."
    )


def headline(result: Backtest) -> str:
    comparison = result.comparison
    rival, (share, _) = against(result, comparison.rival), comparison.savings[comparison.rival]
    cost, spread = number(comparison.period["wearline"].cost), _spread(result, comparison.rival)
    if result.gain:
        return (
            f"Acting on the alerts would have cost {cost}, which is {share:.0%} less than {rival} ({spread})."
        )
    if result.manifest.family == "weibull":
        return f"No gain over {rival}: the model goes by age alone."
    return f"No gain over {rival} can be shown: the saving is {round(100 * share)}% ({spread})."


def _spread(result: Backtest, policy: str) -> str:
    _, (low, high) = result.comparison.savings[policy]
    return f"95% interval {round(100 * low)}% to {round(100 * high)}%"


def period_table(result: Backtest) -> Table:
    period = result.comparison.period
    rows = [
        [
            name_of(result, name),
            spend.cost,
            f"{spend.cost / period['run_to_failure'].cost:.0%}",
            round(spend.failures),
            round(spend.replacements),
        ]
        for name, spend in period.items()
    ]
    return Table(
        ["Policy", "Fleet's cost", "Of what was spent", "Failures", "Planned replacements"],
        rows,
        f"Over the same {number(result.comparison.exposure)} {result.manifest.layout.unit} of running",
        marked=list(period).index("wearline" if result.gain else result.comparison.rival),
    )


def long_run_table(result: Backtest) -> Table:
    span = 10.0 ** np.ceil(np.log10(result.manifest.mean_life))  # about a life, for rates of a readable size
    rows = [
        [
            NAMES[name],
            outcome.cost_rate * span,
            " to ".join(number(rate * span) for rate in outcome.interval),
            percent(outcome.failure_share),
            f"{outcome.life_wasted:.0%}",
        ]
        for name, outcome in result.comparison.policies.items()
    ]
    per = f"Cost per {number(span)} {result.manifest.layout.unit}"
    header = ["Policy", per, "95% interval", "Lives that fail", "Life given up"]
    return Table(header, rows, "Estimates for the long run, for one machine over whole lives")


def findings(result: Backtest) -> list[Block]:
    comparison, unit = result.comparison, result.manifest.layout.unit
    failures, found = round(comparison.period["run_to_failure"].failures), []
    for name, alerts in reversed(comparison.alerts.items()):
        line = (
            f"{NAMES[name]} would have prevented {alerts.prevented:,} of the {counted(failures, 'failure')}, and "
            f"replaced {counted(alerts.needless, 'part')} that did not go on to fail."
        )
        if warning := warning_time(alerts):
            line += (
                f" Its alert came a median of {number(warning['median'])} {unit} before the failure, and for 8 in 10 "
                f"between {number(warning['low'])} and {number(warning['high'])}."
            )
        found.append(line)
    if result.rule:
        found[-1] += " " + _against_the_rule(result)
    ages = [age for age in result.fixed_ages if np.isfinite(age)]
    best = f"about {number(float(np.median(ages)))} {unit}" if 2 * len(ages) > len(result.fixed_ages) else ""
    found.append(
        "The best fixed age replaces every part at one age, whatever its sensors say: "
        f"{best or 'here no age beat running to failure'}. Perfect foresight replaces each part just before it "
        "fails, and no real policy can do better."
    )
    return [*found, *caveats(result)]


def _against_the_rule(result: Backtest) -> str:
    share, (low, high) = result.comparison.savings["rule"]
    if low <= 0 <= high:
        return (
            f"Neither is clearly cheaper: Wearline saves {round(100 * share)}% ({_spread(result, 'rule')})."
        )
    return f"Wearline would have cost {abs(share):.0%} {'less' if share > 0 else 'more'} than your rule."


def caveats(result: Backtest) -> list[Block]:
    notes = remarks(result.trained) if result.trained else []
    if not result.trained:
        notes.append(
            "If this model was trained on the readings tested here, these figures flatter it. "
            "Use `split=` to test only what came after its training."
        )
    if result.unread:
        notes.append(f"Left out, having no reading before them: {counted(result.unread, 'failure')}.")
    if result.comparison.period["run_to_failure"].replacements:
        notes.append(
            "Over the period, every policy keeps the planned replacements on record, since nothing shows what "
            "those parts would have done. The long-run estimates do without them."
        )
    return [Note(text) for text in notes]


def long_run(result: Backtest) -> list[Block]:
    blocks: list[Block] = [long_run_table(result)]
    if (unseen := result.comparison.unseen) > 0.05:
        blocks.append(
            Note(
                f"{unseen:.0%} of parts would outlast the oldest on record, so these estimates rest on a Weibull "
                "curve beyond it. Go by the period's figures."
            )
        )
    return blocks


def summary(result: Backtest) -> list[Block]:
    return [
        f"{what_happened(result)} {headline(result)}",
        setting(result),
        period_table(result),
        *findings(result),
        *long_run(result),
        *([verdict(result.manifest)] if result.trained else []),
    ]

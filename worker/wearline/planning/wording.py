"""A plan as text for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from wearline.core.words import counted, listed, percent, rounded
from wearline.planning.planner import Json, for_component

_JOBS = 20  # shown of each list
_WIDTH = 100


def summary(plan: Json) -> str:
    blocks = [*map(_paragraph, headlines(plan))]
    for name, component in plan["components"].items():
        blocks.append(_demand(name, component))
    if plan["components"]:
        blocks.append(
            "In brackets is the 90% range. The stock covers all demand up to the end of that month."
        )
    if lists := list(_stops(plan)):
        blocks += [*lists, "A risk is the chance of a failure, if the part is left alone."]
    named = (
        f"{counted(len(n['machines']), 'part')}{for_component(n['component'])} ({listed(n['machines'])}). {n['text']}."
        for n in plan["notices"]
    )
    blocks += [_paragraph(text, "! ") for text in (*plan["notes"], *named)]
    return "\n\n".join(blocks)


def headlines(plan: Json) -> Iterator[str]:
    """The answer, in a sentence for each component and one for the stops."""
    if not plan["components"]:
        yield "There is nothing to plan: the store has no part in service with a forecast."
    for name, component in plan["components"].items():
        total = component["total"]
        low, high = total["demand_interval"]
        yield (
            f"Until {plan['end']}, the fleet will need about {_amount(total['demand'])} new parts{for_component(name)} "
            f"({rounded(low)} to {rounded(high)}). A stock of {total['stock']:,} is enough with a chance of "
            f"{100 * plan['service_level']:g}%."
        )
    if plan["stops"]:
        first = plan["stops"][0]
        yield (
            f"Replace {counted(len(first['parts']), 'part')} in the stop on {first['date']}. "
            f"{counted(len(plan['cannot_wait']), 'part')} cannot wait for it."
        )


def _paragraph(text: str, mark: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=mark, subsequent_indent=" " * len(mark), break_on_hyphens=False
    )


def _amount(value: float) -> str:
    return rounded(round(value, 2), 2 if value < 100 else 3)


def _demand(name: str, component: Json) -> str:
    def row(label: str, period: Json) -> list[str]:
        cells = [
            "{} ({} to {})".format(_amount(period[x]), *map(rounded, period[f"{x}_interval"]))
            for x in ("failures", "replacements", "cost")
        ]
        return [label, *cells, f"{period['stock']:,}"]

    rows = [*(row(month["start"], month) for month in component["months"]), row("In all", component["total"])]
    title = f"{listed([name])}: {counted(component['parts'], 'part')} in service"
    return _table(title, ["Month from", "Failures", "Replacements", "Cost", "Stock"], rows, labels=1)


def _stops(plan: Json) -> Iterator[str]:
    def jobs(title: str, found: list[Json], risks: dict[str, str]) -> Iterator[str]:
        if not found:
            return
        rows = [
            [listed([job["machine"]]), listed([job["component"]]), job["action"], job["due"] or "at failure"]
            + [rounded(job[key], 2) if key == "cost_of_waiting" else percent(job[key]) for key in risks]
            for job in found[:_JOBS]
        ]
        title += f": {counted(len(found), 'part')}"
        title += f". These are the first {_JOBS}; `jobs=` writes all to a file" if found[_JOBS:] else ""
        yield _table(title, ["Machine", "Component", "Action", "Due", *risks.values()], rows, labels=4)

    yield from jobs("Cannot wait", plan["cannot_wait"], {"risk_before": "Risk until the first stop"})
    for stop in plan["stops"]:
        risks = {"risk_before": "Risk until then", "risk_of_waiting": f"Risk on to {stop['next']}"}
        yield from jobs(
            f"Stop on {stop['date']}", stop["parts"], risks | {"cost_of_waiting": "Cost of waiting"}
        )
    yield from jobs("Cheaper between the stops", plan["between_stops"], {})


def _table(title: str, header: list[str], rows: Sequence[list[str]], labels: int) -> str:
    """The first `labels` columns are aligned left."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [title]
    for row in (header, *rows):
        cells = (
            c.ljust(w) if at < labels else c.rjust(w)
            for at, (c, w) in enumerate(zip(row, widths, strict=True))
        )
        lines.append("  " + "  ".join(cells).rstrip())
    return "\n".join(lines)

"""The API's answers, laid out for a terminal."""

from collections.abc import Iterable, Iterator
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from wearline.core.words import rounded
from wearline.web.meanings import MEANINGS, worth_telling

Json = dict[str, Any]
View = Iterator[RenderableType]

_COLOURS = {"replace": "bold red", "plan": "yellow", "run": "green", "limit": "bold red", "changed": "yellow"}
_PIPED_WIDTH = 4000  # a row stays on one line, for grep
_SPARK_WIDTH = 40


def show(view: View) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    with console.capture() as capture:
        console.print(*view, sep="\n")
    console.file.write("".join(line.rstrip() + "\n" for line in capture.get().splitlines()))


def _plain(text: object, style: str = "") -> Text:
    """A payload can hold escape codes, which a terminal would obey."""
    return Text("".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text)), style)


def _word(kind: str) -> Text:
    return _plain(kind, _COLOURS.get(kind, "magenta"))


def _table(*columns: str, rows: Iterable[Iterable[object]], right: tuple[str, ...] = ()) -> Table:
    heads = [Column(name, justify="right" if name in right else "left", overflow="fold") for name in columns]
    table = Table(*heads, box=None, pad_edge=False, header_style="dim", show_header=any(columns))
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else _plain(cell) for cell in row))
    return table


def _heading(title: str, page: Json) -> Text:
    shown, total = len(page["items"]), page["total"]
    count = "none" if not total else f"{total:,}" if shown == total else f"{shown:,} of {total:,}"
    return Text.assemble((title, "bold"), f": {count}")


def _name(part: Json) -> str:
    return str(part["machine"] + ("" if part["component"] == "main" else f" · {part['component']}"))


def _life_left(part: Json) -> str:
    if "beyond_record" in part["flags"]:
        return "cannot be told"
    if part["remaining_median"] is None:
        return "?"
    median, low, high = (rounded(part[f"remaining_{name}"]) for name in ("median", "low", "high"))
    return f"{median} {part['unit']} ({low}–{high})"


def _risk(part: Json) -> str:
    if (share := part["failure_probability"]) is None:
        return "?"
    return "<0.1%" if share < 0.001 else ">99%" if share > 0.99 else f"{share:.{int(share < 0.1)}%}"


def _when(part: Json) -> str:
    if part["action"] == "replace":
        return "now"
    if part["failure_probability"] is None:
        return "?"
    if part["replace_in"] is None:
        return "at failure" if "run_to_failure" in part["flags"] else "not due"
    return f"in {rounded(part['replace_in'])}"


def _alert(alert: Json) -> str:
    """Its summary is of the moment that it fired, so what has happened since follows."""
    text, current = alert["summary"], alert.get("current")
    if current and current["age"] != alert["forecast"]["age"]:
        text = f"At age {rounded(alert['forecast']['age'])}: {text}"
        if "beyond_record" in current["flags"]:
            text += f" Risk now: {_risk(current)}."
        elif current["remaining_median"] is not None:
            text += f" Life left now: {_life_left(current)}."
    if taken := alert.get("acknowledged"):
        text += f" Acknowledged by {taken['by'] or 'someone'}" + (
            f": {taken['note']}" if taken["note"] else "."
        )
    return str(text)


def _row(part: Json) -> tuple[object, ...]:
    return (
        _name(part),
        _word(part["action"]),
        _life_left(part),
        _risk(part),
        _when(part),
        " ".join(worth_telling(part["flags"])),
    )


def _parts(parts: list[Json], models: list[Json]) -> Table:
    if all("no_model" in part["flags"] for part in parts):
        rows = (
            (_name(one), f"{rounded(one['age'])} {one['unit']}", _time(one["time"]), " ".join(one["flags"]))
            for one in parts
        )
        return _table("Part", "Age", "Last reading", "Flags", rows=rows)
    spans = {f"{rounded(one['horizon'])} {one['unit']}" for one in models if one["horizon"]}
    risk = f"Risk in {spans.pop()}" if len(spans) == 1 else "Risk"
    columns = ("Part", "Action", "Life left (5–95%)", risk, "Replace", "Flags")
    return _table(*columns, rows=map(_row, parts), right=(risk,))


def _time(time: str | None) -> str:
    return time[:19] + "Z" if time else ""


def _meaning(flag: str) -> str:
    return MEANINGS[flag].text if flag in MEANINGS else flag


def overview(answer: Json, place: str) -> View:
    summary, parts, alerts = answer["summary"], answer["machines"], answer["alerts"]
    counts = Text(", ").join(
        Text.assemble(f"{n:,} ", _word(action)) for action, n in summary["parts"].items()
    )
    machines = f"{summary['machines']:,} machine{'s' * (summary['machines'] != 1)}"
    yield Text.assemble((machines, "bold"), " at ", _plain(place), ": ", counts, "\n")
    yield _heading("Parts", parts)
    if parts["items"]:
        yield _parts(parts["items"], summary.get("models", []))
        if flags := dict.fromkeys(flag for part in parts["items"] for flag in worth_telling(part["flags"])):
            yield ""
            yield _table("", "", rows=((_plain(flag, "dim"), _meaning(flag)) for flag in flags))
    yield Text.assemble("\n", _heading("Open alerts", alerts))
    if alerts["items"]:
        yield _table("", "", rows=((_word(alert["kind"]), _alert(alert)) for alert in alerts["items"]))
    yield ""
    yield from rejected(answer["rejected"], payloads=False)


def rejected(page: Json, payloads: bool) -> View:
    yield _heading("Rejected messages", page)
    for one in page["items"]:
        time = _plain(_time(one["time"]), "dim")
        repeats = f" ({one['count']:,} messages)" if one.get("count", 1) > 1 else ""
        yield Text.assemble(time, "  ", _plain(one["source"], "bold"), ": ", _plain(one["reason"]), repeats)
        if payloads and one["payload"]:
            yield _plain("    " + one["payload"])


def machine(answer: Json) -> View:
    for place, part in enumerate(answer["components"]):
        yield Text.assemble("\n" * bool(place), _plain(_name(part), "bold"), ": ", _word(part["action"]))
        alerts = [alert for alert in answer["alerts"] if alert["component"] == part["component"]]
        rows = [*_figures(part), *_explanation(part), *(("Alert", _alert(alert)) for alert in alerts)]
        yield _table("", "", rows=((_plain(name, "dim"), text) for name, text in rows))


def _figures(part: Json) -> Iterator[tuple[str, str]]:
    unit, when = part["unit"], _when(part)
    if when.startswith("in "):
        when += f" {unit}" + (f", around {part['replace_date']}" if part["replace_date"] else "")
    horizon = f"{rounded(part['policy']['horizon'])} {unit}" if "policy" in part else "the horizon"
    yield "Age", f"{rounded(part['age'])} {unit}" + (f", as of {_time(part['time'])}" if part["time"] else "")
    if part["failure_probability"] is not None:
        yield "Life left", _life_left(part)
        yield "Risk", f"{_risk(part)} within {horizon}; hazard {rounded(part['hazard'])}"
        yield "Replace", when
    for flag in worth_telling(part["flags"]):
        if flag == "missing_signal" and part.get("findings"):  # which say more exactly what is missing
            continue
        is_cause = part["action"] == "unknown" and flag in MEANINGS and MEANINGS[flag].explains
        yield "Cause" if is_cause else "Flag", f"{_meaning(flag)} ({flag})"
    for finding in part.get("findings", ()):
        yield "Cause" if part["action"] == "unknown" else "Input", finding


def _explanation(part: Json) -> Iterator[tuple[str, str]]:
    """Only a worker has the model that these come from."""
    unit = part["unit"]
    if "beyond_record" not in part["flags"] and len(past := part.get("history", {}).get("median", ())) > 1:
        yield "History", f"{_spark(past)}  life left, since age {rounded(part['history']['age'][0])}"
    for title, name, values in (("Survival", "survival", "probability"), ("Cost", "cost", "expected")):
        if curve := part.get(name):
            yield (
                title,
                f"{_spark(curve[values], name == 'survival')}  next {rounded(curve['ahead'][-1])} {unit}",
            )
    for reason in part.get("reasons", ()):
        lost = f"; this shortens its life by {rounded(reason['life_lost'])} {unit}"
        cost = "" if "beyond_record" in part["flags"] else lost
        yield "Reason", f"{reason['signal']} {_behaviour(reason)}{cost}"
    for signal in part.get("signals", ()):
        if signal["fault"]:
            yield "Sensor", f"{signal['signal']} is {signal['fault']}"


def _behaviour(reason: Json) -> str:
    clauses = []
    if reason.get("value") is not None and reason["fleet_low"] is not None:
        usual = " to ".join(dict.fromkeys(rounded(reason[end], 4) for end in ("fleet_low", "fleet_high")))
        clauses.append(f"is {rounded(reason['value'], 4)} (fleet: {usual})")
    if drift := reason["drift"]:
        clauses.append(f"{'up' if drift > 0 else 'down'} {rounded(abs(drift))} since early life")
    return ", ".join(clauses)


def _spark(values: list[float | None], from_zero: bool = True) -> str:
    known = [value for value in values if value is not None] or [0.0]
    picked = [known[round(k * (len(known) - 1) / (_SPARK_WIDTH - 1))] for k in range(_SPARK_WIDTH)]
    low = 0 if from_zero else min(known)
    span = (max(known) - low) or 1
    return "".join("▁▂▃▄▅▆▇█"[round(7 * (value - low) / span)] for value in picked)

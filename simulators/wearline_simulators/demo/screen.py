"""The demo on a terminal: a live table of the fleet, or plain lines when the output is piped."""

from collections import deque
from collections.abc import Mapping
from typing import Any, Self

from rich.console import Console, Group
from rich.live import Live
from rich.rule import Rule
from rich.table import Column, Table
from rich.text import Text

from wearline.core.alerts import Alert
from wearline.core.events import Event, Reading
from wearline_simulators.demo.plant import FAILURE_COST, MECHANIC, PLANNED_COST, PUMPS, Items, Plant
from wearline_simulators.demo.watch import News
from wearline_simulators.pumps import LIFE

Forecasts = Mapping[str, Mapping[str, Any]]

_COLOURS = {"run": "green", "plan": "yellow", "replace": "bold red", "unknown": "magenta"}
_COLOURS |= {"sensor": "magenta", "silent": "magenta", "resolved": "green", "warning": "yellow"}
_COLOURS |= {"failed": "bold white on red", "mechanic": "cyan", "changed": "yellow"}
_LEVELS = "▁▂▃▄▅▆▇█"
_TREND, _STRIDE = 10, 6  # characters in a sparkline, and readings to a character
_BAR = 12
_FULL_WIDTH = 79
_GUESTS = 2  # rows for machines that the user publishes
_FEW = 10  # failures


class Screen:
    def __init__(self, plant: Plant, console: Console) -> None:
        self._plant, self._console = plant, console
        self._feed: deque[Text] = deque(maxlen=12)
        self._vibration = {name: deque[float](maxlen=_TREND * _STRIDE) for name in plant.pumps.names}
        self._guests: dict[str, Mapping[str, Any]] = {}
        self._intro_lines = 0
        drawable = console.is_interactive and console.encoding.startswith("utf")
        self._live = Live(console=console, auto_refresh=False) if drawable else None

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *details: object) -> None:
        if self._live:
            self._live.stop()

    def introduce(self, page: str, command: list[str]) -> None:
        """`command` is one shell command, in pieces that may stand on separate lines."""
        lines = [
            Text.assemble(("Wearline", "bold"), f" is watching {PUMPS} simulated pumps. Ctrl-C stops it."),
            Text.assemble("Fleet page: ", (page, f"underline link {page}")),
            Text("Publish a reading of your own, from another terminal:"),
            *(Text(f"  {line}", "cyan") for line in (command if self._live else [_one_line(command)])),
        ]
        for line in lines:
            self._console.print(line, soft_wrap=True)
        self._intro_lines = sum(-(-len(line) // self._console.width) for line in lines)

    def plot(self, sent: Items) -> None:
        for item in sent:
            if isinstance(item, Reading):
                self._vibration[item.machine].append(item.values["vibration"])

    def see(self, sent: Items) -> None:
        self.plot(sent)
        for event in (item for item in sent if isinstance(item, Event)):
            if event.kind == "replaced":
                self._tell("mechanic", f"Fitted a new part to {event.machine}.")
            elif event.kind == "failed":
                self._tell("failed", f"{event.machine} broke down, and was repaired.")

    def report(self, news: News) -> None:
        if isinstance(news, str):
            self._tell("warning", news)
        elif isinstance(news, Event):
            self._tell("yours", f"{news.machine} was recorded as {news.kind}.")
        elif news.status == "firing" and news.acknowledged:
            if news.acknowledged.by != MECHANIC:
                self._tell("yours", f"The {news.kind} alert of {news.machine} was acknowledged.")
        elif not self._live:
            self._tell(news.kind, f"alert {news.status}: {news.summary}")
        elif news.status == "firing":
            self._tell(news.kind, _brief(news))
        elif news.kind != "plan":  # it goes with its `replace`
            self._tell("resolved", news.summary)

    def draw(self, forecasts: Forecasts) -> None:
        for name in forecasts.keys() - self._vibration.keys():
            before, forecast = self._guests.get(name), forecasts[name]
            self._guests[name] = forecast
            if not before or (before["age"], before["action"]) != (forecast["age"], forecast["action"]):
                left = f"about {_hours(forecast['remaining_median'])} hours left"
                self._tell("yours", f"{name} was scored: {left}; action: {forecast['action']}.")
        if self._live:
            names = [*self._vibration, *list(self._guests)[-_GUESTS:]]
            rows = [self._row(name, forecasts[name]) for name in names if name in forecasts]
            room = max(self._console.height - self._intro_lines - len(rows) - 4, 2)
            feed = list(self._feed)[-room:]
            table = _table(rows, self._console.width)
            self._live.update(Group(self._totals(), table, Rule(style="dim"), *feed), refresh=True)

    def _tell(self, label: str, message: str) -> None:
        message = "".join(c if c.isprintable() else " " for c in message)
        line = Text.assemble(
            (f"day {self._plant.hours // 24:<4.0f}", "dim"),
            (label, _COLOURS.get(label, "blue")),
            " " * (9 - len(label)) if self._live else " ",
            message,
            no_wrap=True,
            overflow="ellipsis",
        )
        if self._live:
            self._feed.append(line)
        else:
            self._console.file.write(line.plain + "\n")
            self._console.file.flush()

    def _totals(self) -> Rule:
        plant = self._plant
        title = Text.assemble(
            (f"Day {plant.hours // 24:.0f}", "bold"),
            f" · {plant.counts['replaced']} replaced, {plant.counts['failed']} failed · cost ",
            (f"{plant.cost:,}", "bold"),
            " · if run to failure ",
            (f"{plant.unwatched_cost:,}", "bold"),
        )
        return Rule(title, style="dim", align="left")

    def _row(self, name: str, forecast: Mapping[str, Any]) -> list[Text]:
        action, median = forecast["action"], forecast["remaining_median"] or 0
        colour, filled = _COLOURS[action], min(max(round(_BAR * median / LIFE), 1), _BAR)
        status = Text(action, colour)
        if name in self._plant.orders:
            status.append(f" in {self._plant.orders[name] - self._plant.hours:.0f} h")
        elif "changed" in forecast["flags"]:
            status.append(", changed", _COLOURS["changed"])
        elif "sensor_fault" in forecast["flags"]:
            status.append(", sensor?", _COLOURS["sensor"])
        return [
            Text(name),
            Text(_hours(forecast["age"])),
            _sparkline(list(self._vibration.get(name, ()))),
            Text.assemble(("━" * filled, colour), ("─" * (_BAR - filled), "dim"), f" {_hours(median):>5}"),
            Text(f"{_hours(forecast['remaining_low'])}–{_hours(forecast['remaining_high'])}", "dim"),
            status,
        ]


def _brief(alert: Alert) -> str:
    """Its summary would not fit on a line."""
    if alert.kind == "plan":
        return f"{alert.machine} will be due in about {_hours(alert.forecast['replace_in'])} hours."
    if alert.kind == "replace":
        why = "".join(f", {reason['signal']} {reason['drift']:+.2g}" for reason in alert.reasons[:2])
        return f"{alert.machine} has about {_hours(alert.forecast['remaining_median'])} hours left{why}."
    if alert.kind == "changed" and alert.reasons:
        reason = alert.reasons[0]
        return f"{alert.machine}: {reason['signal']} {reason['drift']:+.2g}. See it on the page."
    return alert.summary


def _table(rows: list[list[Text]], width: int) -> Table:
    columns = [
        Column("Pump", max_width=9),
        Column("Age, h", justify="right"),
        Column("Vibration", width=_TREND + 5),
        Column("Hours left"),
        Column("90% range", justify="right", width=11),
        Column("Action", width=15),
    ]
    kept = range(len(columns)) if width >= _FULL_WIDTH else (0, 1, 3, 5)
    table = Table(*(columns[k] for k in kept), box=None, padding=(0, 1, 0, 0), pad_edge=False)
    for column in table.columns:
        column.no_wrap = True
    for row in rows:
        table.add_row(*(row[k] for k in kept))
    return table


def _sparkline(values: list[float]) -> Text:
    if not values:
        return Text()
    groups = [sorted(values[start : start + _STRIDE]) for start in range(0, len(values), _STRIDE)]
    levels = (min(max(int((group[len(group) // 2] - 1.5) * 2), 0), 7) for group in groups)
    latest = f"{values[-1]:4.1f}" if 0 <= values[-1] < 99 else "   ?"
    return Text.assemble(("".join(_LEVELS[level] for level in levels).rjust(_TREND), "blue"), " ", latest)


def _hours(value: float | None) -> str:
    return "?" if value is None else f"{value:,.0f}"


def _one_line(command: list[str]) -> str:
    return "".join(line.removesuffix("\\") for line in command)


def verdict(plant: Plant) -> str:
    """What obeying the alerts cost, against the same pumps with the same parts and loads run to failure."""
    replaced, failed, unwatched = plant.counts["replaced"], plant.counts["failed"], plant.unwatched_failures
    lines = [
        f"After {plant.hours // 24:,.0f} days, at {PLANNED_COST:,} a replacement and {FAILURE_COST:,} a failure:",
        f"  {'':<22}{'Replaced':>9}{'Failed':>8}{'Cost':>10}",
        f"  {'Obeying the alerts':<22}{replaced:>9}{failed:>8}{plant.cost:>10,}",
        f"  {'Running to failure':<22}{0:>9}{unwatched:>8}{plant.unwatched_cost:>10,}",
    ]
    findings = []
    if unwatched and plant.cost != plant.unwatched_cost:
        saved = 1 - plant.cost / plant.unwatched_cost
        findings.append(f"The alerts cost {abs(saved):.0%} {'less' if saved > 0 else 'more'}.")
    if plant.life_used:
        used = sum(plant.life_used) / len(plant.life_used)
        findings.append(f"Replaced parts had used {used:.0%} of their life.")
    lines += [" ".join(findings)] * bool(findings)
    if unwatched < _FEW:
        lines.append("So few failures say little: let it run for longer, or raise --speed.")
    lines.append("These pumps are simulated. `wearline backtest` measures this on your history.")
    return "\n".join(lines)

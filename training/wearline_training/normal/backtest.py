"""How `changed` alerts would have done against the failures on record, of any component."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wearline.core.arrays import Mask
from wearline.core.events import MAIN, Batch
from wearline.core.forecast.figures import rfc3339
from wearline.core.layout import Layout
from wearline.core.words import SHOWN, counted, listed, percent, rounded
from wearline.files.history import History
from wearline_training.normal.cases import AlarmRate, HeldOut, alarm_rate, replayed
from wearline_training.normal.learning import learn, unused_sensors
from wearline_training.normal.series import lives_of, observe, series_of
from wearline_training.normal.summary import expected_alerts
from wearline_training.reports.backtest.split import before
from wearline_training.reports.page import Block, Note, Page, Section, Table
from wearline_training.sensor.study import Options

_SIGNIFICANT = 0.05
_MOST_ROWS = 30


@dataclass(frozen=True)
class Failure:
    machine: str
    component: str
    time: float
    warning: float | None  # the age for which a case had been open
    chance: float  # that one is open at a reading of this machine


@dataclass(frozen=True)
class Changes:
    """The `changed` alerts of a history, beside its failures."""

    layout: Layout
    rate: AlarmRate
    failures: Sequence[Failure]

    @property
    def record(self) -> dict[str, Any]:
        """As `--json` prints it."""
        leads = [one.warning for one in self.failures if one.warning is not None]
        chances = [one.chance for one in self.failures]
        return {
            "signals": list(self.layout.watched),
            **self.rate.figures(),
            "failures": len(chances),
            "warned": len(leads),
            "warning_time": {"shortest": min(leads), "median": float(np.median(leads))} if leads else None,
            "warned_by_chance": sum(chances),
            "p_value": _at_least(len(leads), chances),
        }

    @property
    def verdict(self) -> str:
        record = self.record
        if not self.failures:
            return "There is no failure to hold the changed alerts against."
        early = record["warning_time"]
        return (
            f"A changed alert was open before {record['warned']:,} of {counted(len(self.failures), 'failure')}"
            + (f", a median of {rounded(early['median'])} {self.layout.unit} ahead" if early else "")
            + f". By chance alone, alerts open as long would have warned of {record['warned_by_chance']:.1f}."
        )

    @property
    def details(self) -> list[Block]:
        unit, names = self.layout.unit, self.layout.watched
        watched = listed(names) if len(names) <= SHOWN else counted(len(names), "signal")
        blocks: list[Block] = [f"They watch {watched}. {expected_alerts(self.rate, unit)}"]
        rows = [
            [one.machine, one.component, (rfc3339(one.time) or "–")[:10], one.warning]
            for one in self.failures
            if one.warning is not None
        ]
        if rows:
            caption = "The failures that were warned of" + (
                f" (the first {_MOST_ROWS})" * (len(rows) > _MOST_ROWS)
            )
            blocks.append(
                Table(["Machine", "Component", "Date", f"Warning, {unit}"], rows[:_MOST_ROWS], caption, 3)
            )
        if rows and self.record["p_value"] >= _SIGNIFICANT:
            blocks.append(
                Note("Chance could explain this: the history does not show that they foretell failures.")
            )
        return blocks

    @property
    def section(self) -> Section:
        return Section("Changes from normal behaviour", [self.verdict, *self.details])

    def page(self, remark: str) -> Page:
        """The whole report, where there is no remaining life to put a price on."""
        record, yearly = self.record, self.rate.per_machine_year
        alerts = (
            (f"{self.rate.alerts:,}", "alerts")
            if yearly is None
            else (rounded(yearly, 2), "alerts a machine-year")
        )
        warned = f"{record['warned']:,} of {record['failures']:,}"
        figures = [
            (warned, "failures warned of"),
            alerts,
            (percent(self.rate.in_alarm), "of the time in alarm"),
        ]
        return Page(
            "Backtest", "Changes from normal behaviour", self.verdict, figures, [*self.details, remark], []
        )


def score_changes(
    history: History, options: Options, split: float | None = None, beside: Layout | None = None
) -> Changes | None:
    """With bands learnt from other machines, or before `split`. None if there is nothing to watch.

    `beside` is the layout of a model of remaining life: `changed` then watches what that does not use.
    """
    taught = history if split is None else before(history, split)
    if beside is None:
        layout, lives = observe(taught, options)
        names = list(layout.named("sensor"))
    elif names := unused_sensors(beside):
        layout, lives = beside, lives_of(taught, beside, options.component)
    else:
        return None
    failing = {event.machine for _, event in taught.batch.events if event.kind == "failed"}
    learnt = learn(taught.batch, lives, layout, names, options, also=failing)
    if split is not None:
        return score_model(history, learnt.layout, options.component, split)
    if learnt.rate is None:
        return None
    return Changes(learnt.layout, learnt.rate, _failures(history.batch, learnt.stretches))


def score_model(
    history: History, layout: Layout, component: str, split: float | None = None
) -> Changes | None:
    """With a model's own bands. What comes before `split` is replayed too, for each machine's levels."""
    batch = history.batch
    if not layout.watched or not (lives := lives_of(history, layout, component)):
        return None
    series = series_of(batch, lives, layout, component)
    if split is not None:
        later = (one.take(np.flatnonzero(batch.time[one.rows] >= split)) for one in series)
        series = [one for one in later if len(one.rows)]
    stretches = replayed(layout, batch, series, component) if series else []
    rate = alarm_rate(stretches, batch, layout.unit)
    return Changes(layout, rate, _failures(batch, stretches)) if rate else None


def _failures(batch: Batch, stretches: Sequence[HeldOut]) -> list[Failure]:
    """A failure is warned of if a case is open at the last reading before it, and had opened by the one before.

    By chance alone, that is as likely as at any other reading of the same machine.
    """
    by_machine: dict[str, list[HeldOut]] = defaultdict(list)
    for one in stretches:
        by_machine[one.machine].append(one)
    found: dict[int, Failure] = {}  # by the last reading, since several components may fail in one breakdown
    for place, event in batch.events:
        own = by_machine.get(event.machine, [])
        earlier = [one for one in own if one.rows[0] < place]
        if event.kind != "failed" or not earlier:
            continue
        one = max(earlier, key=lambda stretch: int(stretch.rows[0]))
        last, warning = int(np.searchsorted(one.rows, place)) - 1, None
        if _warning(one)[last]:
            warning = float(one.age[last] - one.age[np.flatnonzero(one.opened[: last + 1])[-1]])
        chance = float(np.concatenate([_warning(stretch) for stretch in own]).mean())
        failure = Failure(event.machine, event.component or MAIN, event.time, warning, chance)
        found.setdefault(int(one.rows[last]), failure)
    return list(found.values())


def _warning(stretch: HeldOut) -> Mask:
    return stretch.changed & ~stretch.opened


def _at_least(count: int, chances: Sequence[float]) -> float:
    """The probability that so many of these independent chances come off."""
    distribution = np.ones(1)
    for chance in chances:
        distribution = np.convolve(distribution, [1 - chance, chance])
    return min(float(distribution[count:].sum()), 1.0)

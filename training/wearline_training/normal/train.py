"""Training normal behaviour: alone, or beside a model of remaining life."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from wearline.core.errors import WearlineError
from wearline.core.events import Batch
from wearline.core.layout import Layout
from wearline.core.words import counted, listed, rounded
from wearline.files.history import History
from wearline.history.lives import Life
from wearline.models.bundle import NO_CURVE, Bundle, Manifest, make_bundle
from wearline_training.export.graph import trace
from wearline_training.export.lifetimes import check_names
from wearline_training.normal.bands import FEWEST_VALUES, calendar_years, counters, healthy, with_bands
from wearline_training.normal.cases import AlarmRate, alarm_rate, held_out
from wearline_training.normal.series import Series, observe, sampled, series_of
from wearline_training.reports.page import Block, Note, Table
from wearline_training.sensor.study import Options

_ALL_SEASONS = 0.9  # years
_NOISY = 4.0  # alerts a machine-year
_MOST_ROWS = 30


class NothingToWatch(WearlineError):
    """No signal of the history has a normal level."""


@dataclass(frozen=True)
class Learnt:
    """Normal behaviour, and what was found while learning it."""

    layout: Layout
    counters: list[str]
    sparse: list[str]  # signals with too few values
    rate: AlarmRate | None = None  # on held-out history
    years: float | None = None  # of the calendar
    stop_signal: str | None = None  # seems to show stops that no rule tells of

    def added_to(self, manifest: Manifest) -> Manifest:
        metrics = manifest.metrics | ({"changed": self.rate.figures()} if self.rate else {})
        return msgspec.structs.replace(manifest, layout=self.layout, metrics=metrics)


def unused_sensors(layout: Layout) -> list[str]:
    return [signal.name for signal in layout.signals if signal.role == "sensor" and not signal.used]


def learn(
    batch: Batch, lives: Sequence[Life], layout: Layout, names: Sequence[str], options: Options
) -> Learnt:
    """Give the named sensors of `layout` their bands."""
    if not names:
        return Learnt(layout, [], [])
    series = series_of(batch, sampled(lives, options.seed), layout, options.component)
    if not (well := healthy(series)):
        return Learnt(layout, [], list(names))
    rising = counters(batch, well, names)
    names = [name for name in names if name not in rising]
    watching = with_bands(layout, batch, well, names)
    sparse = [name for name in names if name not in watching.watched]
    if not watching.watched:
        return Learnt(layout, rising, sparse)
    stretches = held_out(layout, batch, series, names, options.component)
    return Learnt(
        watching,
        rising,
        sparse,
        rate=alarm_rate(stretches, batch, layout.unit) if stretches else None,
        years=calendar_years(batch, series, layout),
        stop_signal=None if layout.running else _stop_signal(batch, well, layout),
    )


def _stop_signal(batch: Batch, series: Sequence[Series], layout: Layout) -> str | None:
    """A signal that is mostly far from zero, at times next to it, and hardly ever in between."""
    rows = np.concatenate([one.rows for one in series])
    for name in (*layout.named("condition"), *layout.named("sensor")):
        values = batch.columns([name])[rows, 0]
        values = values[np.isfinite(values)]
        if len(values) and (usual := np.quantile(values, 0.75)) > 0 and len(np.unique(values)) > 2:
            off, between = (
                np.mean(np.abs(values) < 0.05 * usual),
                np.mean(np.abs(values / usual - 0.2) < 0.15),
            )
            if off > 0.02 and between < off / 10:
                return name
    return None


def train(history: History, options: Options) -> tuple[Bundle, list[Block]]:
    """A bundle that gives `changed` alerts, and no remaining life."""
    check_names(options.unit or "hours", options.component)
    layout, lives = observe(history, options)
    previous = options.previous
    if previous and previous.scales:
        layout = replace(layout, baseline=previous.baseline, scales=previous.scales)
    else:
        layout = replace(layout, baseline=layout.life)  # only the mean conditions are needed of the averages
    learnt = learn(history.batch, lives, layout, layout.named("sensor"), options)
    if not learnt.layout.watched:
        problem = "there are too few failures for remaining life, and no signal whose normal behaviour can be learnt."
        raise NothingToWatch(" ".join([problem, *_left_out(learnt)]))
    watched = {*learnt.layout.watched, *layout.named("condition")}
    signals = tuple(replace(signal, used=signal.name in watched) for signal in learnt.layout.signals)
    learnt = replace(learnt, layout=replace(learnt.layout, signals=signals))

    manifest = Manifest(
        family=NO_CURVE,
        component=options.component,
        layout=layout,
        mean_life=layout.life,
        notes=size_of(lives),
    )
    graph = trace(
        lambda age: {"age_now": age + 0}, {"age": np.zeros(1)}
    )  # a bundle has a graph, even with no curve
    opening = (
        f"{size_in_words(manifest.notes)}. The model has each signal's normal behaviour, for `changed` alerts. "
        "It gives no remaining life: that needs three failures, or a level at which the part is finished (`fails_at=`)."
    )
    blocks = [opening, *summary(learnt), *map(Note, ignored(history.batch, layout, options))]
    return make_bundle(learnt.added_to(manifest), graph, None), blocks


def size_of(lives: Sequence[Life]) -> dict[str, Any]:
    return {
        "machines": len({life.machine for life in lives}),
        "lives": len(lives),
        "failures": sum(life.failed for life in lives),
        "readings": sum(len(life.rows) for life in lives),
    }


def size_in_words(size: dict[str, Any]) -> str:
    readings, machines = counted(size["readings"], "reading"), counted(size["machines"], "machine")
    return f"{readings} of {machines}, with {counted(size['failures'], 'failure')}"


def ignored(batch: Batch, layout: Layout, options: Options) -> list[str]:
    """What the layout leaves out of its input."""
    remarks = []
    if empty := [name for name in batch.signals if name not in layout.names]:
        remarks.append(f"Left out, having no usable value: {listed(empty, _MOST_ROWS)}.")
    asked = {name.casefold() for name in options.conditions}
    if idle := [name for name in layout.named("sensor") if name.casefold() in asked]:
        remarks.append(
            f"Not treated as conditions, since no sensor follows them: {listed(idle, _MOST_ROWS)}."
        )
    return remarks


def summary(learnt: Learnt) -> list[Block]:
    layout, normal = learnt.layout, learnt.layout.normal
    if normal is None:
        return [*map(Note, _left_out(learnt))]
    watched = [signal for signal in layout.signals if signal.band is not None]
    rows = [[signal.name, signal.reference[0], signal.band] for signal in watched[:_MOST_ROWS]]
    given = f" given {listed(layout.named('condition'), 8)}," if layout.named("condition") else ""
    method = (
        f"`changed` watches {counted(len(watched), 'signal')}. Each is averaged over about "
        f"{rounded(normal.smoothing)} {layout.unit} and,{given} held against the machine's own level."
    ).replace("and, held", "and held")
    if normal.warm_up:
        method += (
            f" The first {rounded(normal.warm_up)} {layout.unit} after each start are left out as warm-up."
        )
    table = Table(["Signal", "Usual value", "Alerts at a change of"], rows)
    return [method, table, expected_alerts(learnt.rate, layout.unit), *map(Note, _cautions(learnt))]


def expected_alerts(rate: AlarmRate | None, unit: str) -> str:
    if rate is None:
        return "The history is too short to hold any of it out, so the alerts to expect are unknown."
    if rate.machine_years is None:
        amount, each, tried = rate.age / 1000, f"1,000 {unit}", f"{rounded(rate.age)} {unit}"
    else:
        amount, each, tried = rate.machine_years, "year", f"{rounded(rate.machine_years)} machine-years"
    if not rate.alerts:  # with none seen, three is the upper limit at 95%
        return (
            f"Expect under {rounded(3 / amount)} alerts for each machine and {each}: "
            f"there was none in {tried} of held-out history."
        )
    return (
        f"Expect about {rounded(rate.alerts / amount)} alerts for each machine and {each}: there were "
        f"{rate.alerts:,} in {tried} of held-out history, open for {rate.in_alarm:.0%} of the time."
    )


def _cautions(learnt: Learnt) -> list[str]:
    found = _left_out(learnt)
    if learnt.years is not None and learnt.years < _ALL_SEASONS:
        found.append(
            f"The history covers {rounded(learnt.years * 365.25)} days, too short to have seen the seasons. If they "
            "move a signal, expect more alerts than this, and train again once you have a year."
        )
    if learnt.stop_signal:
        found.append(
            f"{learnt.stop_signal} is at times next to zero. If the machine stands still then, say so with "
            f'`running="{learnt.stop_signal} > …"`, and smaller changes will be seen.'
        )
    if learnt.rate and learnt.rate.alerts > 1 and (learnt.rate.per_machine_year or 0) > _NOISY:
        found.append(
            "That is many alerts. If the history holds repairs, add them as `events=`. If load, speed or the "
            "weather moves the signals, name those with `conditions=`."
        )
    return found


def _left_out(learnt: Learnt) -> list[str]:
    found = []
    if learnt.counters:
        found.append(
            f"Not watched, since they only ever go one way: {listed(learnt.counters, _MOST_ROWS)}. "
            "If one measures wear, give the level at which the part is finished with `fails_at=`."
        )
    if learnt.sparse:
        found.append(
            f"Not watched, since no life has {FEWEST_VALUES} healthy values of them: "
            f"{listed(learnt.sparse, _MOST_ROWS)}."
        )
    return found

"""What `train` says of normal behaviour."""

from typing import Any

from wearline.core.events import Batch
from wearline.core.layout import Layout
from wearline.core.words import counted, listed, percent, rounded
from wearline_training.normal.bands import FEWEST_VALUES
from wearline_training.normal.cases import AlarmRate
from wearline_training.normal.learning import Learnt
from wearline_training.reports.page import Block, Note, Table
from wearline_training.sensor.study import Options

_ALL_SEASONS = 0.9  # years
_NOISY = 4.0  # alerts a machine-year
_MOST_ROWS = 30


def size_in_words(size: dict[str, Any]) -> str:
    readings, machines = counted(size["readings"], "reading"), counted(size["machines"], "machine")
    return f"{readings} of {machines}, with {counted(size['failures'], 'failure')}"


def ignored(batch: Batch, layout: Layout, options: Options) -> list[str]:
    """What the layout leaves out of its input."""
    remarks = []
    if (rule := layout.running) and not options.running:
        remarks.append(
            f"A machine is taken to stand still unless {rule.signal} > {rule.above:g}, and is not watched then. "
            "If that is wrong, give the right rule with `running=`."
        )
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
        return [*map(Note, left_out(learnt))]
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
    expected = rounded((rate.alerts or 3) / amount, 2)  # with none seen, three is the upper limit at 95%
    alerts = f"{expected} alert{'s' * (expected != '1')} for each machine and {each}"
    if not rate.alerts:
        return f"Expect under {alerts}: there was none in {tried} of held-out history."
    return (
        f"Expect about {alerts}: {tried} of held-out history had {rate.alerts:,}, "
        f"open for {percent(rate.in_alarm)} of the time."
    )


def _cautions(learnt: Learnt) -> list[str]:
    found = left_out(learnt)
    if learnt.years is not None and learnt.years < _ALL_SEASONS:
        found.append(
            f"The history covers {rounded(learnt.years * 365.25)} days, too short to have seen the seasons. If they "
            "move a signal, expect more alerts than this, and train again once you have a year."
        )
    if stops := learnt.stops:
        found.append(
            f"{stops.signal} is at times next to zero. If the machine stands still then, say so with "
            f'`running="{stops.signal} > {stops.above:g}"`, and smaller changes will be seen.'
        )
    if learnt.rate and learnt.rate.alerts > 1 and (learnt.rate.per_machine_year or 0) > _NOISY:
        found.append(
            "That is many alerts. If the history holds repairs, add them as `events=`. If load, speed or the "
            "weather moves the signals, name those with `conditions=`."
        )
    return found


def left_out(learnt: Learnt) -> list[str]:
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

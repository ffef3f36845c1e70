"""How `changed` alerts would have done against the failures on record, of any component."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from wearline.core.arrays import Mask
from wearline.core.events import Batch
from wearline.core.layout import Layout
from wearline.core.words import counted, rounded
from wearline.files.history import History
from wearline.history.lives import Life
from wearline_training.normal.bands import counters, healthy, with_bands
from wearline_training.normal.cases import HeldOut, alarm_rate, held_out
from wearline_training.normal.series import observe, series_of
from wearline_training.normal.train import expected_alerts, unused_sensors
from wearline_training.reports.page import Block, Note
from wearline_training.sensor.study import Options


def section(
    history: History, options: Options, layout: Layout | None = None, lives: Sequence[Life] | None = None
) -> tuple[list[Block], dict[str, Any]]:
    """The report's blocks and its JSON, both empty if no signal is watched.

    Beside a model of remaining life, give its `layout` and `lives`: `changed` then watches what it does not use.
    """
    batch = history.batch
    if layout is None or lives is None:
        layout, lives = observe(history, options)
        names = list(layout.named("sensor"))
    else:
        names = unused_sensors(layout)
    series = series_of(batch, lives, layout, options.component) if names else []
    if not (well := healthy(series)):
        return [], {}
    rising = counters(batch, well, names)
    names = [name for name in names if name not in rising]
    watching = with_bands(layout, batch, well, names)
    if not (watching.normal and (stretches := held_out(layout, batch, series, names, options.component))):
        return [], {}
    rate = alarm_rate(stretches, batch, layout.unit)
    record = {"signals": list(watching.watched), **rate.figures(), **score(batch, stretches)}
    return [_verdict(record, layout.unit), expected_alerts(rate, layout.unit), *_caution(record)], record


def score(batch: Batch, stretches: Sequence[HeldOut]) -> dict[str, Any]:
    """A failure is warned of if a case is open at the last reading before it, and had opened by the one before.

    By chance alone, that is as likely as at any other reading of the same machine.
    """
    by_machine: dict[str, list[HeldOut]] = defaultdict(list)
    for one in stretches:
        by_machine[one.machine].append(one)
    failures, chances, leads = set(), [], []
    for place, event in batch.events:
        before = [one for one in by_machine.get(event.machine, ()) if one.rows[0] < place]
        if event.kind != "failed" or not before:
            continue
        one = max(before, key=lambda stretch: int(stretch.rows[0]))
        last = int(np.searchsorted(one.rows, place)) - 1
        if (event.machine, one.rows[last]) in failures:  # several components failed in one breakdown
            continue
        failures.add((event.machine, one.rows[last]))
        chances.append(np.concatenate([_warning(own) for own in by_machine[event.machine]]).mean())
        if _warning(one)[last]:
            leads.append(float(one.age[last] - one.age[np.flatnonzero(one.opened[: last + 1])[-1]]))
    return {
        "failures": len(chances),
        "warned": len(leads),
        "warning_time": {"shortest": min(leads), "median": float(np.median(leads))} if leads else None,
        "warned_by_chance": float(np.sum(chances)),
        "p_value": _at_least(len(leads), chances),
    }


def _warning(stretch: HeldOut) -> Mask:
    return stretch.changed & ~stretch.opened


def _at_least(count: int, chances: Sequence[float]) -> float:
    """The probability that so many of these independent chances come off."""
    distribution = np.ones(1)
    for chance in chances:
        distribution = np.convolve(distribution, [1 - chance, chance])
    return min(float(distribution[count:].sum()), 1.0)


def _verdict(record: dict[str, Any], unit: str) -> str:
    if not record["failures"]:
        return "There is no failure to hold the `changed` alerts against."
    early = record["warning_time"]
    return (
        f"A `changed` alert was open before {record['warned']:,} of {counted(record['failures'], 'failure')}"
        + (f", a median of {rounded(early['median'])} {unit} ahead" if early else "")
        + f". By chance alone, alerts open as long would have warned of {record['warned_by_chance']:.1f}."
    )


def _caution(record: dict[str, Any]) -> list[Note]:
    if not record["failures"] or record["p_value"] < 0.05:
        return []
    return [
        Note("Chance could explain this: the history does not show that `changed` foretells these failures.")
    ]

"""The `changed` cases that a worker would have opened on a history, with bands learnt from the rest of it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.events import Batch
from wearline.core.layout import Layout, unit_seconds
from wearline.history.replay import states
from wearline_training.normal.bands import YEAR, healthy, with_bands
from wearline_training.normal.series import Series, rows_to_replay
from wearline_training.sensor.turns import side_by_side

_FOLDS = 4


@dataclass(frozen=True)
class HeldOut:
    """A stretch of one life that the bands were not learnt from."""

    machine: str
    rows: Indices  # in the history
    age: Floats
    changed: Mask  # a case was open after that reading

    @property
    def opened(self) -> Mask:
        opened: Mask = self.changed & ~np.append(False, self.changed[:-1])
        return opened


def held_out(
    layout: Layout, batch: Batch, series: Sequence[Series], names: Collection[str], component: str
) -> list[HeldOut]:
    """`layout` watches nothing yet. Stretches whose fold had too little to learn from are left out."""
    found = []
    for taught, tested in _folds(series):
        watching = with_bands(layout, batch, healthy(taught), names)
        if watching.watched and tested:
            found += replayed(watching, batch, tested, component)
    return found


def replayed(watching: Layout, batch: Batch, series: Sequence[Series], component: str) -> list[HeldOut]:
    changed = np.zeros(len(batch), np.bool_)
    for places, turns in side_by_side(batch, rows_to_replay(batch, [one.life for one in series])):
        for moments in states(replace(watching, scales=()), turns, component):
            changed[places[moments.position]] = moments.changed
    return [HeldOut(one.life.machine, one.rows, one.age, changed[one.rows]) for one in series]


def _folds(series: Sequence[Series]) -> Iterator[tuple[list[Series], list[Series]]]:
    """Whole machines are held out. Of a single machine, each half of its history is."""
    machines = sorted({one.life.machine for one in series})
    if len(machines) > 1:
        for fold in range(min(_FOLDS, len(machines))):
            out = set(machines[fold::_FOLDS])
            yield (
                [s for s in series if s.life.machine not in out],
                [s for s in series if s.life.machine in out],
            )
        return
    middle = np.median(np.concatenate([one.rows for one in series]))
    first = [one.take(np.flatnonzero(one.rows <= middle)) for one in series if one.rows[0] <= middle]
    second = [one.take(np.flatnonzero(one.rows > middle)) for one in series if one.rows[-1] > middle]
    yield first, second
    yield second, first


@dataclass(frozen=True)
class AlarmRate:
    alerts: int
    in_alarm: float  # the share of readings
    machine_years: float | None  # None where there are no times, and age is not a time either
    age: float  # in all, in the model's unit

    @property
    def per_machine_year(self) -> float | None:
        return self.alerts / self.machine_years if self.machine_years else None

    def figures(self) -> dict[str, float | None]:
        return {**vars(self), "alerts_per_machine_year": self.per_machine_year}


def alarm_rate(stretches: Sequence[HeldOut], batch: Batch, unit: str) -> AlarmRate | None:
    age = sum(float(one.age[-1] - one.age[0]) for one in stretches)
    if not age:
        return None
    seconds = sum(float(batch.time[one.rows[-1]] - batch.time[one.rows[0]]) for one in stretches)
    if np.isnan(seconds):
        seconds = age * (unit_seconds(unit) or 0.0)
    return AlarmRate(
        alerts=sum(int(one.opened.sum()) for one in stretches),
        in_alarm=float(np.concatenate([one.changed for one in stretches]).mean()),
        machine_years=seconds / YEAR or None,
        age=age,
    )

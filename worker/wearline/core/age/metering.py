"""A batch of readings through its machines' meters."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from wearline.core.age.machine import Machine
from wearline.core.age.meters import POSITION, Meters, advance_plainly
from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.events import Batch
from wearline.core.runs import Runs

_MANY = 16  # fewer meters are cheaper one by one


class Start(NamedTuple):
    """A part's life is found to have begun at this position, as of one reading."""

    reading: int
    position: float
    doubted: bool


@dataclass(frozen=True)
class Metered:
    """What the meters made of a batch: one entry a reading, NaN for a machine that has no meter."""

    at: Floats  # the position at which the reading was taken; NaN too if that cannot be told
    position: Floats  # the machine's, after the reading
    step: Floats  # the usage that the reading added; NaN too for a meter's first
    pace: Floats
    counted: Floats  # how far the meter itself moved, if it was believed
    starts: dict[str, list[Start]]  # by component


def read_meters(
    meters: Meters,
    machines: Mapping[str, Machine],
    batch: Batch,
    readings: Indices,
    runs: Runs,
    running: Floats,
    now: float,
) -> Metered:
    """Advance the meters by the batch's `readings`, whose `runs` are by the machine's row.

    `running` has 1, 0 or NaN for each reading of the batch.
    """
    at, position, step, pace, counted = np.full((5, len(batch)), nan)
    found = Metered(at, position, step, pace, counted, starts={})
    readings = readings[runs.order]
    left = _read_plain(meters, batch, readings, runs, running, now, found)
    rest = np.sort(readings[left])
    columns = (batch.machine, batch.time, batch.meter, running, batch.steady)
    rows = zip(rest.tolist(), *(column[rest].tolist() for column in columns), strict=True)
    results = [
        _read_one(machines[batch.machines[code]], reading, time, value, runs_now, steady, now, found.starts)
        for reading, code, time, value, runs_now, steady in rows
    ]
    if results:
        at[rest], position[rest], step[rest], pace[rest], counted[rest] = np.array(results).T
    np.maximum(found.step, 0, out=found.step)
    return found


def _read_plain(
    meters: Meters, batch: Batch, readings: Indices, runs: Runs, running: Floats, now: float, found: Metered
) -> Mask:
    """Take each machine's readings for as long as they are plain. Returns those that are left."""
    left = np.ones(len(readings), np.bool_)
    if len(runs.parts) < _MANY:
        return left
    numbers = meters.numbers()[runs.parts]
    all_plain = ~meters.special[runs.parts] | ~meters.are_read(runs.parts)
    for round_, count in runs.rounds:
        if count < _MANY:
            break
        ours, before = readings[round_], numbers[:count]
        plain, after, meter = advance_plainly(
            before, batch.time[ours], batch.meter[ours], running[ours], batch.steady[ours], now
        )
        all_plain[:count] &= plain
        found.at[ours] = found.position[ours] = meter.position
        found.step[ours], found.pace[ours] = meter.position - before[:, POSITION], meter.pace
        found.counted[ours] = found.step[ours]
        left[round_] = ~all_plain[:count]
        np.copyto(before, after, where=all_plain[:count, None])
    meters.numbers()[runs.parts] = numbers
    meters.dirty.append(runs.parts)
    return left


def _read_one(
    machine: Machine,
    reading: int,
    time: float,
    value: float,
    running: float,
    steady: bool,
    now: float,
    starts: dict[str, list[Start]],
) -> tuple[float, float, float, float, float]:
    """The reading's entries in `Metered`."""
    meter = machine.meter
    before, stamp, candidate = meter.position, meter.stamp, meter.candidate
    if isnan(before) and isnan(value):
        return nan, nan, nan, nan, nan
    if steady and isnan(value):  # reported by exception, so it has not changed
        value = candidate.value if candidate and not candidate.announced else meter.value
    last_value = meter.value
    first_in_doubt = candidate is not None and meter.usual_step == 0
    at = meter.advance(time, value, running, now, machine.rules)
    step = meter.position - before
    if first_in_doubt and meter.usual_step > 0:  # the position before may have been that of a glitch
        step = meter.usual_step
    in_doubt = meter.candidate is not None and not meter.candidate.announced
    if machine.waiting and not in_doubt and (step != 0 or meter.stamp > stamp):
        for component, entry in machine.place_waiting().items():
            starts.setdefault(component, []).append(Start(reading, entry.position, entry.doubted))
    return at, meter.position, step, meter.pace, abs(meter.value - last_value)

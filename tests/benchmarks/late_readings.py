"""Readings that arrive late or out of order, against the same readings in order.

python -m tests.benchmarks.late_readings
"""

import random
from math import nan

import numpy as np

from tests.support.rig import Rig
from wearline.core.events import Reading
from wearline.models.bundle import load_bundle
from wearline_simulators.demo import MODEL
from wearline_simulators.pumps import END, STEP, Pumps


def lives(pumps, seed=5):
    """Each pump's installation, and its readings up to its first failure."""
    fleet, found, failed = Pumps(pumps, seed, planned=0), {}, set()
    for step in range(1000):
        batch = fleet.step(END + step * STEP * 3600)
        found |= {event.machine: [event] for _, event in batch.events if event.kind == "installed"}
        failed |= {event.machine for _, event in batch.events if event.kind == "failed"}
        for name, time, meter, values in zip(fleet.names, batch.time, batch.meter, batch.values, strict=True):
            if name not in failed:
                named = dict(zip(batch.signals, values.tolist(), strict=True))
                found[name].append(Reading(name, float(time), float(meter), named))
    return list(found.values())


def third_late(life):
    cut = len(life) * 2 // 3
    return [*life[:cut], life[-1], *life[cut:-1]]


def third_newest_first(life):
    cut = len(life) * 2 // 3
    return [*life[:cut], *reversed(life[cut:])]


def middle_late(life):
    cut = len(life) // 3
    return [*life[:cut], life[2 * cut], *life[cut : 2 * cut], *life[2 * cut + 1 :]]


def first_late(life):
    cut = len(life) // 3
    return [*life[:2], life[cut], *life[2:cut], *life[cut + 1 :]]


def swapped(life):
    """As over the partitions of an unkeyed topic."""
    chance = random.Random(0)
    return [life[0], *sorted(life[1:], key=lambda reading: reading.time + chance.random() * 3 * STEP * 3600)]


def scored(model, streams, size):
    """The streams side by side, so many items of each at a time."""
    rig = Rig(model)
    for start in range(0, max(map(len, streams)), size):
        rig.send(*(item for stream in streams for item in stream[start : start + size]))
    return rig


def compare(model, order, share, size, pumps, metered=True):
    """The rig of the late streams, the streams, and each pump's forecasts from the stream in order and out of it."""
    streams = [life[: round(share * len(life))] for life in lives(pumps)]
    for reading in (reading for stream in streams for reading in stream[1:] if not metered):
        reading.meter = nan
    in_order, late = scored(model, streams, 1000), scored(model, [order(one) for one in streams], size)
    names = [stream[0].machine for stream in streams]
    return late, streams, [(in_order.forecast(name), late.forecast(name)) for name in names]


def differences(forecasts):
    """For each pump, whether the action differs, and by what share the remaining life does."""
    action = np.array([a["action"] != b["action"] for a, b in forecasts])
    return action, np.array([abs(b["remaining_median"] / a["remaining_median"] - 1) for a, b in forecasts])


def main():
    model = load_bundle(MODEL).model
    for order in (third_late, middle_late, first_late, swapped):
        action, share = differences(compare(model, order, 0.95, 1000, pumps=200)[2])
        print(f"{order.__name__}: of 200 pumps, {np.sum(~action)} have the same action", end=" ")
        print(
            f"and {np.sum(share <= 0.1)} a remaining life within 10%; the median is {np.median(share):.1%} off"
        )


if __name__ == "__main__":
    main()

"""Readings that arrive late or out of order, scored by the shipped model."""

import random
from math import nan

import pytest

from tests.support.rig import Rig
from wearline.core.events import Reading
from wearline.models.bundle import load_bundle
from wearline_simulators.demo import MODEL
from wearline_simulators.pumps import END, STEP, Pumps

PUMPS = 12


@pytest.fixture(scope="module")
def model():
    return load_bundle(MODEL).model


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
    return [*life[:cut], *life[2 * cut :], *life[cut : 2 * cut]]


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


def compare(model, order, share, size, pumps=PUMPS, metered=True):
    """Both rigs, and each pump's forecasts from the stream in order and out of it."""
    streams = [life[: round(share * len(life))] for life in lives(pumps)]
    for reading in (reading for stream in streams for reading in stream[1:] if not metered):
        reading.meter = nan
    in_order, late = scored(model, streams, 1000), scored(model, [order(one) for one in streams], size)
    names = [stream[0].machine for stream in streams]
    return late, streams, [(in_order.forecast(name), late.forecast(name)) for name in names]


@pytest.mark.parametrize(
    ("order", "share", "size", "metered"),
    [
        (third_late, 0.98, 1000, True),
        (third_late, 0.98, 7, True),
        (third_late, 0.75, 1000, False),
        (third_newest_first, 0.98, 1000, True),
        (middle_late, 0.9, 1000, True),
        (swapped, 0.9, 1000, True),
    ],
)
def test_late_readings_give_the_forecast_of_the_stream_in_order_and_repeats_change_nothing(
    model, order, share, size, metered
):
    rig, streams, forecasts = compare(model, order, share, size, metered=metered)
    for in_order, late in forecasts:
        assert late["action"] == in_order["action"]
        assert late["remaining_median"] == pytest.approx(in_order["remaining_median"], rel=0.1)
    assert rig.readings == {"applied": sum(len(stream) - 1 for stream in streams)}
    before, alerts = rig.stored(), len(rig.alerts)
    rig.send(*(item for stream in streams for item in order(stream)))
    assert (rig.stored(), len(rig.alerts)) == (before, alerts)

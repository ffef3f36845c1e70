"""Properties of the whole engine, over untidy random streams."""

import json
import random
from dataclasses import asdict, replace
from math import nan

import numpy as np
import pytest

from tests.support.models import wear_layout, wear_model, wearing, weibull
from tests.support.rig import HOUR, T0, Rig
from wearline.core.events import BAD, Event, Reading
from wearline.core.layout import Running
from wearline.core.packing import pack, unpack
from wearline.core.parts import Component
from wearline.stores.contract import METERS

SEEDS = range(12)


def untidy_stream(seed):
    """Four machines with faulty sensors, stops, missing signals and replacements, interleaved."""
    chance, streams = random.Random(seed), []
    for machine, (timed, metered) in zip("abcd", [(1, 1), (1, 0), (0, 1), (1, 1)], strict=True):
        items, meter = [], 0
        for _ in range(2):
            hours, step = chance.choice([20, 60]), chance.choice([0.5, 1, 1])
            for one in wearing(machine, hours, meter, meter, step, T0, rate=0.19):
                values = {name: x for name, x in one.values.items() if chance.random() > 0.1}
                values["speed"] = float(chance.random() > 0.05)
                if chance.random() < 0.1:
                    values["vibration"] = chance.choice([BAD, 50.0, 1e6])
                if 10 < one.meter % 50 < 20:
                    values["temperature"] = 0.0
                items.append(
                    Reading(machine, one.time if timed else nan, one.meter if metered else nan, values)
                )
            meter += hours
            place = (T0 + meter * HOUR if timed else nan, meter if metered else nan)
            items.append(
                Event(
                    machine,
                    chance.choice(["replaced", "failed"]),
                    *place,
                    chance.choice(["main", "seal", None]),
                )
            )
        streams.append(items[: -chance.randrange(1, 10)])
    turns = [stream for stream in streams for _ in stream]
    chance.shuffle(turns)
    return [stream.pop(0) for stream in turns]


def new_rig(every=False):
    sensed = wear_model(wear_layout(running=Running("speed")))
    return Rig(Component(sensed), Component(weibull(60, 3), name="seal"), every=every)


def result(rig):
    places = [(machine, component) for machine in "abcd" for component in ("main", "seal")]
    alerts = sorted((a.machine, a.component, a.id, a.status, a.forecast["age"]) for a in rig.alerts)
    return [rig.record(*place).tobytes() for place in places], alerts


def in_batches(rig, items, chance):
    while items:
        size = chance.choice([1, 2, 7, 60])
        rig.send(*items[:size])
        items = items[size:]
    return rig


@pytest.mark.parametrize("seed", SEEDS)
def test_results_do_not_depend_on_batch_boundaries(seed):
    items = untidy_stream(seed)
    whole, cut = new_rig().send(*items), in_batches(new_rig(), items, random.Random(seed))
    assert whole.alerts
    assert result(cut) == result(whole)
    assert cut.readings == whole.readings


@pytest.mark.parametrize("seed", SEEDS)
def test_replays_change_nothing_and_are_counted(seed):
    items, chance = untidy_stream(seed), random.Random(seed)
    replayed, repeats = [], 0
    for end in range(1, len(items) + 1):
        replayed.append(items[end - 1])
        if chance.random() < 0.03:
            again = items[max(end - chance.choice([1, 30, 1000]), 0) : end]
            replayed += again
            repeats += sum(isinstance(item, Reading) for item in again)
    once, often = new_rig().send(*items), new_rig().send(*replayed)
    assert result(often) == result(once)
    assert often.readings["duplicate"] == once.readings["duplicate"] + repeats


def test_skipping_forecasts_within_a_batch_changes_no_alert():
    items = wearing("m", 110, step=0.01)
    scored, model = [], wear_model()
    counting = replace(model, predict=lambda inputs: scored.append(len(inputs.age)) or model.predict(inputs))
    skipping, every = Rig(counting).send(*items), Rig(model, every=True).send(*items)
    assert skipping.alerts == every.alerts != []
    assert scored[0] < len(items) / 5


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_every_output_is_finite_or_null(seed):
    rig = new_rig().send(*untidy_stream(seed))
    json.dumps([asdict(alert) for alert in rig.alerts] + [rig.forecast(m) for m in "abcd"], allow_nan=False)
    assert all(np.isfinite(rig.record(machine)["averages"]).all() for machine in "abcd")


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_many_machines_at_once_age_as_each_does_alone(seed):
    chance, rounds, meters = random.Random(seed), [], [0.0] * 60
    for hour in range(0, 400, 8):
        rounds.append([])
        for machine in range(60):
            meters[machine] = chance.choices([meters[machine] + 1, meters[machine], 0.0], [20, 4, 1])[0]
            time = T0 + HOUR * chance.choices([hour, hour - 8, hour - 20], [20, 1, 1])[0]
            meter = chance.choices([meters[machine], 900.0, 1e9, nan], [30, 1, 1, machine % 3 == 0])[0]
            place = [(time, meter), (time, nan), (nan, meter)][machine % 3]
            rounds[-1].append(Reading(str(machine), *place, {"speed": chance.choice([0.0, 1.0, 1.0, nan])}))
    together, alone = (Rig(weibull(running=Running("speed"), max_gap=10)) for _ in range(2))
    for start in range(0, len(rounds), 5):
        readings = [reading for one in rounds[start : start + 5] for reading in one]
        together.send(*readings, now=T0 + start * 20 * HOUR)
        for few in range(6):
            alone.send(
                *(one for one in readings if int(one.machine) // 10 == few), now=T0 + start * 20 * HOUR
            )
        for machine in map(str, range(60)):
            for name in ("position", "usage", "installed", "time", "pace", "running"):
                np.testing.assert_array_equal(together.record(machine)[name], alone.record(machine)[name])
        assert together.stored()[METERS].keys() == alone.stored()[METERS].keys()
        np.testing.assert_array_equal(together.fleet.meters.numbers(), alone.fleet.meters.numbers())


def test_a_record_comes_back_from_the_store_bit_for_bit():
    rig, sizes = new_rig(), set()
    for item in untidy_stream(0):
        for parts in rig.send(item).fleet.tables:
            records = parts.records[: len(parts)]
            blobs = pack(records)
            assert unpack(blobs, rig.fleet.layouts, parts.layout, False).tobytes() == records.tobytes()
            sizes.update(map(len, blobs))
    assert len(sizes) == 3  # with sensors, whole and short; and without

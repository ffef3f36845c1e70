"""The worker, `replay`, `lifetimes` and `train` agree on every life, whatever the meter and the network do."""

import random
from math import nan

import pandas as pd
import pytest

import wearline
from tests.support.models import weibull
from tests.support.rig import HOUR, T0, Rig
from wearline.api.keywords import history_of, settings_of
from wearline.core.events import Event, Reading
from wearline.history.lives import lives_of
from wearline_training.sensor.study import Options, prepare


def machine_history(name, chance):
    """Hourly readings and events in order, and each life's true length and whether it failed."""
    pace, meter = chance.choice([1.0, 0.5]), float(chance.choice([300, 5000]))
    items, truth, hour = [Event(name, "installed", T0, meter)], [], 0
    for last in (False, False, False, True):
        hours = chance.randrange(40, 90)
        # A meter's faults are at least three readings apart, since two values in a row make a new segment.
        faults = {k: chance.random() for k in range(3, hours - 2, 4)}
        for k in range(hours):
            hour, meter, shown = hour + 1, meter + pace, None
            if (fault := faults.get(k, 1)) < 0.15:
                shown = chance.choice([0.0, 65535.0, 4294967295.0])
            elif fault < 0.25:  # a reset, a swap or a rollback
                meter = (
                    chance.choice([0.0, meter + 900, meter + 5000, meter // 2]) if meter > 50 else meter + 900
                )
            items.append(
                Reading(name, T0 + hour * HOUR, meter if shown is None else shown, {"x": chance.random()})
            )
        kind = None if last else chance.choice(["failed", "failed", "failed", "replaced", "retired"])
        truth.append((name, hours * pace, kind == "failed"))
        if kind:
            items.append(Event(name, kind, T0 + hour * HOUR, chance.choice([meter, nan])))
        if kind == "retired":
            hour += 30
            items.append(Event(name, "installed", T0 + hour * HOUR, meter))
    return items, truth


def delayed(items, late, chance):
    """Some renewals come late, by less than a life."""
    items = list(items)
    for place in reversed(range(len(items))):
        if getattr(items[place], "kind", None) in ("failed", "replaced") and late(items[place]):
            items.insert(place + chance.randrange(1, 30), items.pop(place))
    return items


def as_the_worker(items, chance):
    """With restarts, and with messages that come again, none of which may change anything."""
    rig, sent = Rig(weibull()), 0
    while sent < len(items):
        batch = items[sent : sent + chance.choice([1, 5, 40])]
        sent, now = sent + len(batch), max(item.time for item in items[: sent + len(batch)])
        rig.send(*batch, now=now)
        if chance.random() < 0.3:
            before, alerts = rig.stored(), len(rig.alerts)
            rig.send(*chance.sample(items[:sent], min(sent, 30)), batch[-1], now=now + 1)
            assert (rig.stored(), len(rig.alerts)) == (before, alerts)
        if chance.random() < 0.2:
            rig = Rig(weibull()).take_over(rig)
    assert not rig.rejections
    return rig


def tables(items):
    readings = [{**vars_of(item), **item.values} for item in items if isinstance(item, Reading)]
    events = [{**vars_of(item), "event": item.kind} for item in items if isinstance(item, Event)]
    return pd.DataFrame(readings), pd.DataFrame(events)


def vars_of(item):
    return {"machine": item.machine, "time": pd.Timestamp(item.time, unit="s", tz="UTC"), "meter": item.meter}


def alike(lives, within=1e-6):
    return [(machine, pytest.approx(length, abs=within), failed) for machine, length, failed in lives]


@pytest.fixture(scope="module")
def model():
    return wearline.assume(2, 100)


@pytest.mark.parametrize("seed", range(12))
def test_every_command_finds_the_same_lives(seed, model):
    chance = random.Random(seed)
    machines = {name: machine_history(name, chance) for name in "abc"}
    truth = [life for _, lives in machines.values() for life in lives]
    readings, events = tables([item for items, _ in machines.values() for item in items])

    table = wearline.lifetimes(events, readings)
    found = list(zip(table.machine, table.duration, table.event, strict=True))
    assert found == alike(truth, within=2)  # the step into a new segment is an estimate

    study = prepare(history_of(readings, events, settings_of({}), {}), Options())
    assert [(life.machine, life.end, life.failed) for life in study.lives] == alike(found)

    forecasts = wearline.replay(model, readings, events).forecasts
    for name, (items, _) in machines.items():
        lives = [life for life in found if life[0] == name]
        ages = forecasts[forecasts.machine == name].age
        assert list(ages[~(ages.shift(-1) >= ages)]) == pytest.approx([length for _, length, _ in lives])

        # An event that is late and has no meter is placed by interpolation, which may be off by a reading.
        for late, within in ((lambda event: event.meter > 0, 1e-6), (lambda event: True, 1)):
            rig = as_the_worker(delayed(items, late, chance), chance)
            cut = [(name, life.end, life.failed) for life in lives_of(rig.fleet, *rig.place(name))]
            assert cut == alike(lives, within)
            assert rig.age(name) == pytest.approx(lives[-1][1], abs=within)


def hourly(meters, *events):
    items = [Reading("P1", T0 + k * HOUR, float(meter), {"x": 2.1}) for k, meter in enumerate(meters)]
    return tables([*items, *events])


def test_a_meter_that_falls_and_counts_on_gives_one_failure():
    readings, events = hourly([482, 483, *range(310, 316)], Event("P1", "failed", T0 + 7 * HOUR))
    assert wearline.lifetimes(events, readings)[["duration", "event"]].values.tolist() == [[489, 1]]


@pytest.mark.parametrize("place", [{"time": T0 + 71 * HOUR}, {"meter": 6071}])
def test_lone_zeros_in_a_meter_change_no_life(place):
    meters = [0 if k % 24 == 12 else 6000 + k for k in range(72)]
    readings, events = hourly(meters, Event("P1", "failed", **place))
    assert wearline.lifetimes(events.dropna(axis=1), readings).duration.tolist() == [6071]


def test_failures_that_name_no_component_are_mains_and_not_those_of_the_one_being_trained():
    items = [item for name in "abc" for item in machine_history(name, random.Random(name))[0]]
    model = wearline.train(*tables(items), component="seal")
    assert (model.manifest.family, model.manifest.notes["failures"]) == ("normal", 0)
    assert "names no component is main's" in " ".join(model.summary.split())


def test_without_an_installation_the_calendar_counts_from_the_first_reading():
    readings, events = tables(
        [
            *(Reading("m", T0 + k * 24 * HOUR, nan, {"x": 1.0}) for k in range(12)),
            Event("m", "failed", T0 + 240 * HOUR),
        ]
    )
    assert wearline.lifetimes(events, readings).duration.tolist() == [10, 1]
    assert wearline.lifetimes(events, readings, known_starts=True).duration.tolist() == [1]

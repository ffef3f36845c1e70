from collections import Counter

import numpy as np
import pytest

from wearline.core.events import Batch, Event
from wearline_simulators.batches import items, join
from wearline_simulators.pumps import END, LIFE, SIGNALS, Pumps


def lives(history):
    """(length, how it ended) of each finished life, by machine."""
    found, began = {}, {}
    for _, event in history.events:
        if event.machine in began:
            found.setdefault(event.machine, []).append((event.meter - began[event.machine], event.kind))
        began[event.machine] = event.meter
    return found


def test_a_seed_gives_one_history_and_another_seed_another():
    first, again, other = (items(join(Pumps(3, seed).steps(300))) for seed in (1, 1, 2))
    assert first == again != other
    assert first[-1].time == END


def test_lives_vary_and_end_in_failures_and_planned_replacements():
    ended = [life for own in lives(join(Pumps(100).steps(1000))).values() for life in own]
    failures = np.array([length for length, kind in ended if kind == "failed"])
    assert 0.1 < Counter(kind for _, kind in ended)["replaced"] / len(ended) < 0.35
    assert failures.mean() == pytest.approx(LIFE, rel=0.1)
    assert 0.2 < failures.std() / failures.mean() < 0.45


def test_vibration_rises_before_a_failure_and_falls_after_it():
    history = join(Pumps(50, planned=0).steps(500))
    vibration = history.columns(["vibration"]).reshape(500, 50)
    failures = [(place // 50, history.machines.index(e.machine)) for place, e in history.events[50:]]
    assert len(failures) > 50
    assert min(vibration[step - 1, pump] - vibration[step, pump] for step, pump in failures) > 0.5


def test_a_replacement_leaves_other_pumps_and_later_parts_as_they_were():
    watched, left = Pumps(2, planned=0), Pumps(2, planned=0)
    early = list(watched.steps(20, END - 1e8))
    watched.replace("pump-01")
    first = lives(join([*early, *watched.steps(1500)]))
    second = lives(join(left.steps(1520)))
    assert first["pump-01"][0] == (156, "replaced")
    assert first["pump-02"] == second["pump-02"]
    for (one, _), (other, _) in zip(first["pump-01"][1:4], second["pump-01"][1:4], strict=True):
        assert one == pytest.approx(other, rel=0.25)


def test_an_idle_pump_neither_wears_nor_moves_its_meter():
    pumps = Pumps(50, idle=0.3, planned=0)
    history = join(pumps.steps(60))
    stopped = history.columns(["load"]).reshape(60, 50) == 0
    assert 0.15 < stopped.mean() < 0.4
    assert (np.diff(history.meter.reshape(60, 50), axis=0) == np.where(stopped[1:], 0, 8)).all()
    before = pumps.damage.copy()
    pumps.step(END + 1)
    assert (pumps.damage == before)[~pumps.running].all()


@pytest.mark.parametrize(("machines", "signals"), [(1, 1), (3, 4), (100_000, 24)])
def test_a_fleet_has_any_size(machines, signals):
    step = Pumps(machines, signals=signals, worn=True).step(END)
    assert step.values.shape == (len(set(step.machines)), len(set(step.signals))) == (machines, signals)
    assert step.signals[:6] == SIGNALS[:signals]
    assert np.isfinite(step.values).all()


def test_items_are_the_batch_to_the_last_bit():
    history = join(Pumps(3).steps(400))
    history.values[::7, 1], history.values[::5, 2], history.values[::3, 3] = np.nan, np.inf, np.pi
    listed = items(history)
    again = Batch.of(listed, history.signals)
    np.testing.assert_array_equal(again.values, history.values)
    assert again.events == history.events
    assert "vibration" not in next(item for item in listed if not isinstance(item, Event)).values

"""The short form of the benchmark of failing pumps behind a faulty stream."""

import random
from itertools import combinations

import pytest

from tests.benchmarks.stream_faults import FAULTS, SET_POINT, meets_targets, run
from wearline.core.engine import Engine
from wearline.core.fleet import Fleet
from wearline.core.parts import Component
from wearline.models.bundle import load_bundle
from wearline_simulators.demo import MODEL
from wearline_simulators.pumps import END, Pumps

pytestmark = pytest.mark.xdist_group("stream_faults")

CASES = [(), *((name,) for name in FAULTS), *random.Random(0).sample(list(combinations(FAULTS, 2)), 17)]
CASES += [
    ("meter sticks", "meter restarts, no time"),
    ("meter restarts, no time", "meter in minutes"),
    ("meter comes once a week", "meter in minutes"),
]


@pytest.fixture(scope="module")
def results():
    return run(load_bundle(MODEL).model, CASES, machines=8)


def test_no_pump_fails_without_an_alert_and_none_is_replaced_early(results):
    assert [
        case for case, result in results.items() if not meets_targets(case, result) or result.premature
    ] == []
    assert {result.machines for result in results.values()} == {8}


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("meter sticks", "has stood at 240 for"),
        ("meter sticks, no time", "has stood at 240 for"),
        ("meter stops being sent", "has not been sent for"),
        ("meter in minutes", "counts 60 times as fast as the clock"),
        ("temperature in °F", "may be in another unit"),
        ("load as a fraction", "may be in another unit"),
        ("values such as 2,5", "not a number"),
        ("other names", "and the model expects"),
        ("no values", "is missing"),
        ("vibration pinned at 25", "vibration is frozen at 25"),
        ("vibration 15 at every second reading", "vibration keeps leaping"),
        ("clock an hour ahead", "its clock is 1 hour ahead"),
        ("clock falls back to 2000", "years behind"),
    ],
)
def test_the_alert_names_the_cause(results, fault, words):
    summaries = results[fault,].summaries
    assert sum(words in summary for summary in summaries) == 8, summaries


def test_a_sensor_that_leaps_is_blamed_and_not_the_steady_load():
    case = (SET_POINT, "vibration 15 at every second reading")
    result = run(load_bundle(MODEL).model, [case], machines=8)[case]
    summaries = result.summaries
    assert meets_targets(case, result) and not result.premature
    assert sum("vibration keeps leaping" in summary for summary in summaries) == 8, summaries


@pytest.mark.parametrize(
    "fault", [SET_POINT, "names in another case", "signals outside values", "timestamp for time"]
)
def test_what_can_be_understood_gives_replace_and_nothing_else(results, fault):
    assert results[fault,].replace == len(results[fault,].summaries) == 8


@pytest.mark.parametrize("accelerated", [True, False])
def test_a_simulated_fleet_may_outrun_the_clock_through_all_its_lives(accelerated):
    engine, pumps = (
        Engine(Fleet([Component(load_bundle(MODEL).model)])),
        Pumps(2, worn=True, accelerated=accelerated),
    )
    alerts = []
    for step in range(30):
        if step == 10:
            pumps.replace("pump-01")
        alerts += engine.step(pumps.step(END + 200 * step), END + 200 * step).alerts
    assert any("meter" in alert.faults for alert in alerts) != accelerated

"""The plan's and the life analysis's figures in docs/measurements.md.

python -m tests.benchmarks.planning coverage | coverage-sensors | stops | speed | bounds
"""

import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from datetime import timedelta
from itertools import count
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd

import wearline
import wearline_simulators.demo
from tests.support.planning import QUARTER, START, aged, planned, renewals, save, store_of
from tests.support.site import Site
from wearline.config.settings import Settings
from wearline.core.engine import Engine
from wearline.core.fleet import Fleet
from wearline.core.forecast.decide import REPLACE
from wearline.core.forecast.policy import Policy, best_age
from wearline.core.parts import Component
from wearline.models.catalog import Served
from wearline.planning.loading import StoredFleet
from wearline.planning.planner import make_plan
from wearline.planning.request import Request, midnight
from wearline.stores import open_store
from wearline.stores.contract import PARTS
from wearline_simulators.pumps import STEP, Pumps
from wearline_training.export.lifetimes import bundle_of
from wearline_training.lifetimes.fit import Options, remaining_life
from wearline_training.lifetimes.models import weibull
from wearline_training.survival.lives import Lives

DEMO = Path(wearline_simulators.demo.__file__).parent / "model"
TRIALS, STEPS_A_DAY = 200, round(24 / STEP)
STOPS = [START + timedelta(30 * month) for month in (1, 2, 3)]


def tell(name, plans, outcomes):
    low, high = np.array([plan["demand_interval"] for plan in plans]).T
    held = np.mean((low <= outcomes) & (outcomes <= high))
    enough = np.mean(np.array([plan["stock"] for plan in plans]) >= outcomes)
    print(
        f"{name}: the 90% range held {held:.1%} of {len(plans)} outcomes, and the 95% stock was enough in "
        f"{enough:.1%}. Mean demand: {np.mean([plan['demand'] for plan in plans]):.1f} planned, "
        f"{np.mean(outcomes):.1f} actual"
    )


def coverage(folder):
    """Each trial fits a model of its own to 60 lives, and plans for 150 other parts."""
    for name, failure_cost in (("Replacing by age", 5), ("Running to failure", 1)):
        plans, outcomes = [], []
        for trial in range(TRIALS):
            random = np.random.default_rng([trial, failure_cost])
            scale, shape = random.uniform(1500, 8000), random.uniform(1.5, 4)
            life, watched = scale * random.weibull(shape, 60), random.uniform(0, 2 * scale, 60)
            lives = Lives.of(np.minimum(life, watched), life <= watched)
            fit = weibull.fit(lives, Options())
            model = wearline.Model(bundle_of("weibull", fit, lives))
            limit = best_age(remaining_life(fit, np.empty((1, 0))), Policy(1, failure_cost))[0]
            limit, duty = np.nan_to_num(limit, nan=np.inf), random.uniform(0.3, 1, 150)
            ages = renewals(random, scale, shape, np.zeros(150), random.uniform(0, 5 * scale, 150), limit)[2]
            store = store_of(folder / f"{trial}-{failure_cost}.db", model, aged(ages, duty))
            found = planned(model, store, planned_cost=1, failure_cost=failure_cost)
            plans.append(found["components"]["main"]["total"])
            outcomes.append(sum(renewals(random, scale, shape, ages, duty * QUARTER, limit)[:2]))
        tell(name, plans, np.array(outcomes))


class Plant:
    """Simulated pumps and the engine, in a closed loop."""

    def __init__(self, model, machines, seed, days_before):
        self.pumps = Pumps(machines, seed, planned=0, worn=True)
        self.fleet = Fleet([Component(model.bundle.model)])
        self.now = midnight(START) - days_before * 86400
        Engine(self.fleet).step(self.pumps.step(self.now))

    def alerted(self):
        (parts,) = self.fleet.tables
        return {
            parts.machines[row] for row in np.flatnonzero(parts.forecasts["action"][: len(parts)] == REPLACE)
        }

    def step(self, replacing):
        """Returns the events."""
        for machine in replacing:
            self.pumps.replace(machine)
        self.now += STEP * 3600
        batch = self.pumps.step(self.now)
        Engine(self.fleet).step(batch)
        self.fleet.forget_changes()
        return [event for _, event in batch.events]

    def run(self, days):
        return [event for _ in range(days * STEPS_A_DAY) for event in self.step(self.alerted())]


class Some:
    """A store that lists only these machines' parts."""

    def __init__(self, store, machines):
        self._store, self._keys = store, [(f"{machine}\x01main".encode(), b"") for machine in machines]

    def scan(self, table):
        return [self._keys] if table == PARTS else self._store.scan(table)

    def count(self, table):
        return len(self._keys)

    def __getattr__(self, name):
        return getattr(self._store, name)


def coverage_sensors(folder, size=50):
    """The demo's model, on fleets that have followed its alerts for four months."""
    model = wearline.load(DEMO)
    plant = Plant(model, TRIALS * size, seed=18, days_before=120)
    plant.run(120)
    fleets, plans = np.reshape(plant.pumps.names, (TRIALS, size)), []
    catalog = [Served(plant.fleet.components[0], model.manifest)]
    with closing(open_store(Settings(store=str(save(plant.fleet, folder / "pumps.db"))))) as store:
        for machines in fleets:
            some = StoredFleet(Some(store, machines), plant.fleet.components)
            plans.append(make_plan(some, catalog, Request(3, start=START))["components"]["main"]["total"])
    events = plant.run(90)
    used = Counter(event.machine for event in events)
    tell("With sensors", plans, np.array([sum(used[machine] for machine in fleet) for fleet in fleets]))
    failures = sum(event.kind == "failed" for event in events)
    print(f"Failures: {sum(plan['failures'] for plan in plans):.0f} planned, {failures} actual")


def stops(folder, machines=200, months=12, stop_cost=0.5):
    """A stop every 30 days. A replacement costs 0.5 in one and 1 between them, and a failure 5."""
    history = Pumps(100, seed=1, planned=0)
    events = [event for batch in history.steps(1000) for _, event in batch.events]
    meters = [[event.meter for event in events if event.machine == name] for name in history.names]
    ended = np.concatenate([np.diff(each) for each in meters])
    lives = Lives.of(np.r_[ended, history.age], np.r_[ended > 0, history.age < 0])
    by_age = wearline.Model(bundle_of("weibull", weibull.fit(lives, Options()), lives))
    for name, model in (("Without sensors", by_age), ("With sensors", wearline.load(DEMO))):
        costs = {}
        for way in ("plan", "alerts", "alerts, only in stops"):
            plant, cost = Plant(model, machines, seed=5, days_before=30 * months), 0.0
            for month in range(months):
                jobs, held = plant.alerted(), set()
                if way == "plan":
                    days = [START + timedelta(30 * (month - months + ahead)) for ahead in range(3)]
                    store = save(plant.fleet, folder / f"{name}-{month}.db")
                    found = planned(model, store, start=days[0], months=1, stop=days, stop_cost=stop_cost)
                    jobs, held = ({job["machine"] for job in stop["parts"]} for stop in found["stops"][:2])
                    jobs |= {job["machine"] for job in found["cannot_wait"]}
                    if model.bundle.model.uses_sensors:
                        held = set()  # a sensor's alert is news, and is always followed
                for step in range(30 * STEPS_A_DAY):
                    between = set() if way.endswith("stops") else plant.alerted() - held
                    for event in plant.step(between if step else jobs):
                        cost += 5 if event.kind == "failed" else 1 if step else stop_cost
                        held.discard(event.machine)
            costs[way] = cost
        savings = (f"{1 - costs['plan'] / costs[way]:.1%} less than {way}" for way in list(costs)[1:])
        print(f"{name}: the plan costs {' and '.join(savings)}. {costs}")


def large_store(folder):
    """100,000 pumps of all ages, after a day of readings."""
    plant = Plant(wearline.load(DEMO), 100_000, seed=3, days_before=1)
    for _ in range(STEPS_A_DAY):
        plant.step(())
    return save(plant.fleet, folder / "pumps.db"), plant.pumps


def plan_time(store):
    started = time.process_time()
    found = planned(DEMO, store, months=6, stop=STOPS)
    seconds = time.process_time() - started
    print(f"{found['components']['main']['parts']:,} parts, 6 months and 3 stops: {seconds:.1f} s of CPU")


def beside_readings(store, pumps):
    """A worker takes 200 readings every 0.1 s, first alone and then while its page asks for a plan."""
    times = (midnight(START) + step * STEP * 3600 for step in count(1))
    batches = (batch for now in times for batch in pumps.step(now).split(200))

    def feed(going):
        """On a shared machine the clock also counts other programs. The process's CPU time does not."""
        taken = []
        while going():
            batch, began = next(batches), np.array([time.monotonic() + 0.1, time.process_time()])
            time.sleep(0.1)
            began[1] = time.process_time()
            site.pipeline.apply_batch(batch)
            taken.append([time.monotonic(), time.process_time()] - began)
        clock, cpu = (1000 * np.quantile(taken, [0.5, 0.99, 1], axis=0)).round().T
        return (
            f"{len(taken):,} batches took {clock} ms at 50%, 99% and worst, or {cpu} ms of the process's CPU"
        )

    with Site(DEMO, store) as site:
        until = time.monotonic() + 20
        print("Alone:", feed(lambda: time.monotonic() < until))
        query = f"/api/plan?start={START}&" + "&".join(f"stop={day}" for day in STOPS)
        asking, started = threading.Thread(target=lambda: urlopen(site.url + query).read()), time.monotonic()
        asking.start()
        print("Beside a plan:", feed(asking.is_alive), f"The plan took {time.monotonic() - started:.0f} s")


def speed(folder):
    store, pumps = large_store(folder)
    plan_time(store)
    beside_readings(store, pumps)


def bounds(folder):
    """8 failures and 5 survivors: from a test that stops at the 8th failure, or with survivors of any age."""
    for name in ("stopped", "scattered"):
        random, high = np.random.default_rng(0), []
        while len(high) < 1000:
            shape = random.uniform(0.8, 5)
            life = 1000 * random.weibull(shape, 13)
            end = np.sort(life)[7] if name == "stopped" else random.uniform(0, 2200, 13)
            if (life <= end).sum() == 8:
                fit = weibull.fit(Lives.of(np.minimum(life, end), life <= end), Options())
                high.append(weibull.figures(fit)["b10_interval"][0] > 1000 * (-np.log(0.9)) ** (1 / shape))
        print(
            f"{name}: the low end of B10's 95% interval is too high in {np.mean(high):.1%} of {len(high):,}"
        )

    # Like the bearing cages: about 6 failures among 1,700 young parts, and the failures of the next 300 hours.
    random, held = np.random.default_rng(0), []
    watched, counts = np.arange(50.0, 2100, 100), np.ceil(290 * 0.83 ** np.arange(21)).astype(int)
    while len(held) < 200:
        ages = np.repeat(watched, counts)
        life = 12_000 * random.weibull(2, len(ages))
        if (failed := life <= ages).sum() >= 3:
            table = (
                pd.DataFrame({"hours": np.minimum(life, ages), "failed": failed}).value_counts().reset_index()
            )
            found = wearline.analyze(table, duration="hours", event="failed", weight="count", horizon=300)
            low, high = found.to_dict()["failures_within_horizon_interval"]
            held.append(low <= (~failed & (life <= ages + 300)).sum() <= high)
    print(f"The 90% range of the failures within a horizon held {np.mean(held):.1%} of {len(held)} outcomes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = (coverage, coverage_sensors, stops, speed, bounds)
        {part.__name__.replace("_", "-"): part for part in parts}[sys.argv[1]](Path(scratch))

"""Broken sensors against real wear: simulated pumps through the engine, with a model as `train` leaves it.

python -m tests.benchmarks.sensor_faults [--model DIR] [--machines N] [--seed N] [--retrained N]
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wearline.core.engine import Engine
from wearline.core.fleet import Fleet
from wearline.core.forecast.policy import Policy
from wearline.core.parts import Component
from wearline.files.history import History
from wearline.models.bundle import load_bundle
from wearline_simulators.batches import join
from wearline_simulators.demo import MODEL
from wearline_simulators.faults import SENSOR_FAULTS, WORKING, Faults
from wearline_simulators.pumps import END, STEP, Pumps

COMMON = ("spikes", "dropouts", "frozen")
HEALTHY_DAMAGE = 0.3  # a healthy part's wear stops here
LASTING = 25  # steps
FAST_FROM = 60  # the step at which fast wear begins


@dataclass
class Tally:
    fired: Counter = field(default_factory=Counter)  # alerts by kind
    injected: Counter = field(default_factory=Counter)  # episodes by fault
    failures: int = 0
    warned: int = 0  # failures with a `replace` alert open
    damage_at_alert: list = field(default_factory=list)
    lasting: int = 0  # faults that reached LASTING steps
    lasting_alerted: int = 0  # those with a `sensor` alert open by then
    groundless: int = 0  # `sensor` alerts on a pump whose sensors all work

    @property
    def premature(self):
        return sum(damage < 0.5 for damage in self.damage_at_alert)


def healthy(pumps, step):
    np.minimum(pumps.damage, HEALTHY_DAMAGE, out=pumps.damage)


def wearing(pumps, step):
    pass


def fast(within):
    """Healthy, then through the last 40% of a life in so many steps. It usually takes 100."""

    def wear(pumps, step):
        if step < FAST_FROM:
            healthy(pumps, step)
        else:
            pumps.damage[pumps.age == pumps.meter] = np.interp(step + 1 - FAST_FROM, (0, within), (0.6, 1.0))

    return wear


def run(model, wear, kinds, machines, steps, seed):
    pumps = Pumps(machines, seed, planned=0)
    faults = Faults(kinds, (machines, len(pumps.signals)), seed)
    engine, tally = Engine(Fleet([Component(model, Policy())])), Tally()
    codes = {name: code for code, name in enumerate(pumps.names)}
    firing = {kind: np.zeros(machines, bool) for kind in ("plan", "replace", "sensor")}
    lasted = np.zeros(faults.active.shape, int)
    for step in range(steps):
        wear(pumps, step)
        batch = faults.apply(pumps.step(END + (step - steps) * STEP * 3600))
        failed = [codes[event.machine] for _, event in batch.events if event.kind == "failed"]
        tally.failures += len(failed)
        tally.warned += int(firing["replace"][failed].sum())
        lasted = (lasted + 1) * (faults.active != WORKING)
        tally.injected.update(SENSOR_FAULTS[code] for code in faults.active[lasted == 1])
        for alert in engine.step(batch).alerts:
            pump, fires = codes[alert.machine], alert.status == "firing"
            firing[alert.kind][pump] = fires
            tally.fired[alert.kind] += fires
            tally.groundless += fires and alert.kind == "sensor" and not lasted[pump].any()
            if fires and alert.kind == "replace":
                tally.damage_at_alert.append(pumps.damage[pump])
        engine.fleet.forget_changes()
        due = np.nonzero(lasted == LASTING)[0]
        tally.lasting += len(due)
        tally.lasting_alerted += int(firing["sensor"][due].sum())
    return tally


def retrained(count, machines, seed):
    """One model may be lucky. These learn from other histories, each as small as `simulate --out` writes it."""
    from wearline_training.sensor.train import Options, train

    for history in range(200, 200 + count):
        batch = join(list(Pumps(20, history).steps(1000)))
        model = train(History(batch, {}), Options("hours", ("load",))).final.model
        sound = run(model, healthy, COMMON, machines, 250, seed)
        worn = run(model, wearing, COMMON, machines, 400, seed)
        print(f"history {history}: healthy {dict(sound.fired)}; warned of {worn.warned} of {worn.failures}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=MODEL)
    parser.add_argument("--machines", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--retrained", type=int, default=0, help="also try so many newly trained models")
    options = parser.parse_args()
    model, met = load_bundle(options.model).model, True
    fleets = [("healthy", healthy, 250), ("wearing", wearing, 400)]
    fleets += [(f"failing in {within} readings", fast(within), FAST_FROM + within) for within in (16, 8)]
    for name, wear, steps in fleets:
        for kinds in ((), COMMON, SENSOR_FAULTS):
            t = run(model, wear, kinds, options.machines, steps, options.seed)
            print(f"{name}, faults: {dict(sorted(t.injected.items())) or 'none'}")
            print(f"  alerts {dict(t.fired)}; `replace` before half the life was used: {t.premature}")
            print(f"  failures warned of: {t.warned} of {t.failures}")
            print(f"  lasting faults alerted: {t.lasting_alerted} of {t.lasting}; groundless: {t.groundless}")
            met &= not (wear is healthy and t.fired["replace"])
            met &= not (wear is wearing and t.warned < 0.95 * t.failures)
    if options.retrained:
        retrained(options.retrained, options.machines, options.seed)
    sys.exit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()

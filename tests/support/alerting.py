"""Simulated fleets with alerts of a known quality, so that the true cost of acting on them is known too."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from wearline.core.forecast.policy import Policy
from wearline.history.lives import Life
from wearline_training.reports.backtest.policies import compare

POLICY = Policy(1, 5)
_MANY = 200_000


@dataclass(frozen=True)
class AlertedFleet:
    """Machines that each get a new part at every failure, and are on record for a period."""

    machines: int
    scale: float  # of the Weibull life
    shape: float
    latest_start: float  # a machine's record begins after it has run for up to this long
    period: float
    caught: float  # the share of failures that have an alert before them
    warning: float  # the most by which it comes before them
    false_alarms: float = 1e-12  # for each unit of age

    def _alerts(self, life, entry, rng):
        true = np.where(
            rng.random(len(life)) < self.caught, life - self.warning * rng.random(len(life)), np.inf
        )
        first = np.minimum(np.maximum(true, entry), entry + rng.exponential(1 / self.false_alarms, len(life)))
        return np.where(first < life, first, np.inf)

    def _lives(self, count, acting, rng):
        """Columns: the machine, the ages at which a life enters and leaves the record, its alert, and its cost."""
        machine, start, found = np.arange(count), self.latest_start * rng.random(count), []
        while len(machine):  # `start` is the part's age when the record begins, which may be below 0
            life = self.scale * rng.weibull(self.shape, len(machine))
            entry, seen = np.maximum(start, 0), life > start
            alert = self._alerts(life, entry, rng)
            end = np.minimum(life, alert) if acting else life
            over = end < start + self.period
            cost = over * np.where(end < life, POLICY.planned_cost, POLICY.failure_cost)
            left = np.minimum(end, start + self.period)
            found.append(
                np.array([machine, entry, left, np.where(alert <= left, alert, np.inf), cost])[:, seen]
            )
            machine, start = machine[over], (start - end)[over]
        return np.hstack(found)

    def truth(self):
        """By policy: the expected cost of the period, and the long-run cost rate."""
        rng = np.random.default_rng(0)
        life = self.scale * rng.weibull(self.shape, _MANY)
        alert = self._alerts(life, 0, rng)
        cost = np.where(alert < life, POLICY.planned_cost, POLICY.failure_cost)
        rates = POLICY.failure_cost / life.mean(), cost.mean() / np.minimum(alert, life).mean()
        return {
            name: (self._lives(_MANY, name == "wearline", rng)[-1].sum() * self.machines / _MANY, rate)
            for name, rate in zip(("run_to_failure", "wearline"), rates, strict=True)
        }

    def backtest(self, seed):
        """The comparison on one record, in which nobody acted on the alerts."""
        table, failure = (
            self._lives(self.machines, False, np.random.default_rng(seed)),
            SimpleNamespace(kind="failed", mode=None),
        )
        lives = [
            Life(
                str(machine),
                "main",
                None,
                failure if cost else None,
                end,
                False,
                {},
                np.zeros(1),
                np.array([entry]),
            )
            for machine, entry, end, _, cost in table.T.tolist()
        ]
        count = len(lives)
        return compare(
            lives, np.ones(count, bool), np.full(count, np.inf), {"wearline": table[3]}, POLICY, seed
        )

    def coverage(self, records):
        """How often each 95% interval held the truth."""
        truth, held = self.truth(), []
        saving = 1 - truth["wearline"][0] / truth["run_to_failure"][0]
        for seed in range(records):
            found = self.backtest(seed)
            cases = {"saving": (found.savings["run_to_failure"][1], saving)}
            for name, (cost, rate) in truth.items():
                cases[f"period, {name}"] = found.period[name].interval, cost
                cases[f"long run, {name}"] = found.policies[name].interval, rate
            held.append([low <= value <= high for (low, high), value in cases.values()])
        return dict(zip(cases, np.mean(held, axis=0), strict=True))


FLEETS = {
    "wear that nearly always shows": AlertedFleet(20, 1000, 3, 5000, 3000, caught=0.97, warning=60),
    "wear that often does not": AlertedFleet(60, 1000, 2, 5000, 1000, 0.6, warning=60, false_alarms=1e-4),
    "rare failures": AlertedFleet(1500, 110_000, 1.2, 30_000, 4800, 0.6, warning=400, false_alarms=3e-6),
}

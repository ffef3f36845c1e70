"""The parts that a fleet will use, by simulating many futures of it.

In one future, every part's life is drawn from its own curve. It ends in a failure or a replacement, and the new
part then wears in its turn. All the parts of one model share that future's error in the model, which is why the
range does not shrink to nothing in a large fleet.
"""

from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.forecast.curves import Survival
from wearline.models.bundle import Manifest
from wearline.planning.prospects import Prospects, Watching

FAILED, PLANNED, AT_STOP = range(3)  # how a life ends
_SPENT = 50.0  # a cumulative hazard that no part outlives


@dataclass(frozen=True)
class ModelError:
    """How far each future's truth lies from the model: H becomes level · centre · (H / centre)^power.

    For a Weibull, that is an error in its scale and one in its shape. They are independent about the `centre`.
    """

    level: Floats
    missed: Floats  # the share of watched lives that end in a failure
    power: Floats | None = None
    centre: float = 1.0

    @classmethod
    def of(
        cls, manifest: Manifest, watching: Watching | None, futures: int, random: np.random.Generator
    ) -> "ModelError":
        failures, fit = manifest.notes.get("failures"), manifest.notes.get("uncertainty")
        missed, many = np.full(futures, watching.missed if watching else 0.0), 50 * futures
        if failures is None:
            return cls(np.ones(futures), missed)
        failures = max(failures, 1)
        level = _evenly(random.gamma(failures, 1 / failures, many), futures, random)
        if watching and manifest.tradeoff and watching.missed < 1:
            # Jeffreys' prior: a model that missed none of its few failures will not miss none for ever.
            endings = failures * watching.hastening * np.array([watching.missed, 1 - watching.missed])
            missed = _evenly(random.beta(endings[0] + 0.5, endings[1] + 0.5, many), futures, random)
        if not fit:
            return cls(level, missed)
        # A shape that was fitted to few failures tends to be too steep, by about this much.
        spread = fit["shape_error"]
        power = _evenly(random.lognormal(-1.5 * min(spread, 0.6) ** 2, spread, many), futures, random)
        return cls(level, missed, power, fit["centre"])

    def in_model(self, rise: Floats, reached: Floats | float, future: Indices) -> Floats:
        """How far the model's cumulative hazard rises from `reached` while the true one rises by `rise`."""
        rise = rise / self.level[future]
        if self.power is None:
            return rise
        power, start = self.power[future], np.minimum(reached, _SPENT) / self.centre
        return np.asarray(self.centre * ((start**power + rise / self.centre) ** (1 / power) - start))


def _evenly(many: Floats, count: int, random: np.random.Generator) -> Floats:
    """A few values that are spread just as the many are, in random order."""
    return random.permutation(np.sort(many)[len(many) // count // 2 :: len(many) // count])


class _Lives:
    """Turns rises in cumulative hazard into ages. The curves are laid end to end, for one call of `interp`."""

    def __init__(self, curves: Survival) -> None:
        cell = (curves.cumulative_hazard[1:] < _SPENT).sum(axis=0), curves.parts
        end = curves.grid[cell] + (_SPENT - curves.cumulative_hazard[cell]) / curves.hazard[cell]
        ages = np.vstack([np.minimum(curves.grid, end), end])
        levels = np.vstack([np.minimum(curves.cumulative_hazard, _SPENT), np.full(len(end), _SPENT)])
        self._ages, self._levels = ages.T.ravel(), (levels + 2 * _SPENT * curves.parts).T.ravel()

    def __call__(self, curve: Indices, rise: Floats) -> Floats:
        level = np.clip(rise, 1e-9, _SPENT) + 2 * _SPENT * curve
        return np.asarray(np.interp(level, self._levels, self._ages))


class Demand:
    """One component's lives that end in each month of each future, summed over the parts added so far."""

    def __init__(self, month_ends: Floats, futures: int) -> None:
        """The months end so many seconds after the start."""
        self._ends, self._futures = month_ends, futures
        self.parts = 0
        self.counts = np.zeros((3, futures, len(month_ends)))  # by how they end
        self.cost = np.zeros((futures, len(month_ends)))

    def add(
        self, parts: Prospects, stop: Floats, stop_cost: float, error: ModelError, random: np.random.Generator
    ) -> None:
        """`stop` is the seconds until the stop at which each part is to be replaced, or infinity."""
        count, futures = len(parts.pace), self._futures
        part, future = np.repeat(np.arange(count), futures), np.tile(np.arange(futures), count)
        # Each part gets one draw from every slice of its curve, so that the means carry almost no noise.
        slices = random.permuted(future.reshape(count, futures), axis=1).ravel()
        rise = -np.log1p(-(slices + random.random(len(part))) / futures)
        life = _Lives(parts.lasting)(part, error.in_model(rise, parts.reached[part], future))

        booked = np.isfinite(stop)
        due = np.where(booked | parts.watched, np.inf, parts.due)
        age, failed = _end(parts, life, due[part], parts.watched[part], error.missed[future], random)
        seconds_each = 1 / np.maximum(parts.pace, 1e-100)
        time = age * seconds_each[part]
        ending = np.where(stop[part] < time, AT_STOP, np.where(failed, FAILED, PLANNED))
        time = np.minimum(time, stop[part])

        counts, new = np.zeros(self.counts.size), _Lives(parts.new)
        while (within := time < self._ends[-1]).any():
            part, future, time, ending = part[within], future[within], time[within], ending[within]
            month = np.searchsorted(self._ends, time, "right")
            counts += np.bincount(
                (ending * futures + future) * len(self._ends) + month, minlength=len(counts)
            )
            kind = parts.kind[part]
            life = new(kind, error.in_model(random.standard_exponential(len(part)), 0.0, future))
            age, failed = _end(parts, life, parts.new_due[kind], True, error.missed[future], random)
            time, ending = time + age * seconds_each[part], np.where(failed, FAILED, PLANNED)

        by_ending = counts.reshape(self.counts.shape)
        self.parts += count
        self.counts += by_ending
        self.cost += np.tensordot(
            [parts.policy.failure_cost, parts.policy.planned_cost, stop_cost], by_ending, 1
        )


def _end(
    parts: Prospects,
    life: Floats,
    due: Floats,
    watched: Mask | bool,
    missing: Floats,
    random: np.random.Generator,
) -> tuple[Floats, Mask]:
    """How much longer each life lasts under the policy, and whether it ends in a failure.

    Under a sensor model, a `watched` life ends at its alert. `missing` is the chance that none comes in time.
    """
    if not parts.watching:
        return np.minimum(life, due), life < due
    alerted = np.maximum(parts.watching.removal(life), parts.policy.lead_time)
    due = np.where(watched, alerted, due)
    missed = watched & (random.random(len(life)) < missing)
    return np.minimum(life, due), (life < due) | missed

"""Lives as every estimator and model takes them: one entry a life, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.model import Attribute
from wearline.history.lives import Life


@dataclass(frozen=True)
class Lives:
    """n lives. A weight is a number of identical lives."""

    duration: Floats
    failed: Mask
    entry: Floats  # the age at which observation began
    weight: Floats
    upper: Floats  # above `duration` where a failure is only known to lie between the two; else equal to it
    values: Floats  # (n, attributes), as `Attribute.encode` gives them
    mode: Array  # of objects: how each failed, or None
    attributes: tuple[Attribute, ...] = ()

    @classmethod
    def of(cls, duration: Any, failed: Any, entry: Any = 0, weight: Any = 1, upper: Any = None) -> "Lives":
        """Lives without attributes."""
        duration, failed = np.asarray(duration, np.float64), np.asarray(failed, np.bool_)
        zeros = np.zeros(len(duration))
        # A life that ends as it enters was at risk for that instant.
        entry = np.minimum(entry + zeros, duration * (1 - 1e-9))
        upper = duration if upper is None else np.where(failed, upper, duration)
        return cls(
            duration=duration,
            failed=failed,
            entry=entry,
            weight=weight + zeros,
            upper=upper,
            values=np.empty((len(duration), 0)),
            mode=np.full(len(duration), None),
        )

    @classmethod
    def watched(cls, lives: Sequence[Life]) -> "Lives":
        """A history's lives, each observed from its first reading."""
        columns = cls.of(*([getattr(life, name) for life in lives] for name in ("end", "failed", "entry")))
        return replace(columns, mode=np.array([life.mode for life in lives], object))

    def __len__(self) -> int:
        return len(self.duration)

    def take(self, rows: Array) -> "Lives":
        return replace(self, **{name: x[rows] for name, x in vars(self).items() if name != "attributes"})

    def draw(self, failures: int, censored: int, random: np.random.Generator) -> Floats:
        """A stratified sample of at most so many rows of each kind: how many each stands for, or 0 if left out."""
        stands_for = np.ones(len(self))
        for rows, most in ((np.flatnonzero(self.failed), failures), (np.flatnonzero(~self.failed), censored)):
            if len(rows) > most:
                stands_for[rows] = 0
                stands_for[random.choice(rows, most, replace=False)] = len(rows) / max(most, 1)
        return stands_for

    def sample(self, most: int, seed: int = 0) -> "Lives":
        """At most so many rows. Scarce failures are kept, and weights make up for it."""
        if len(self) <= most:
            return self
        failed = int(self.failed.sum())
        fair_share = most * failed // len(self)
        count = min(failed, max(most // 2, fair_share))
        stands_for = self.draw(count, most - count, np.random.default_rng(seed))
        some = self.take(stands_for > 0)
        if count == fair_share:
            return some
        return replace(some, weight=some.weight * stands_for[stands_for > 0] * (count / failed))

    @property
    def count(self) -> float:
        return float(self.weight.sum())

    @property
    def failures(self) -> float:
        return float(self.weight @ self.failed)

    @property
    def has_modes(self) -> bool:
        return any(mode is not None for mode in self.mode[self.failed])

    @property
    def interval(self) -> Mask:
        return self.upper > self.duration

    @property
    def oldest(self) -> float:
        return float(self.upper.max())

    def values_of(self, attributes: tuple[Attribute, ...]) -> Floats:
        """The values as a fit takes them that uses only some of the attributes."""
        return self.values[:, [self.place(attribute.name) for attribute in attributes]]

    def place(self, name: str) -> int:
        return [attribute.name for attribute in self.attributes].index(name)

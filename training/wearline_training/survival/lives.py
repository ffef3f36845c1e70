"""Lives as the families take them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wearline.core.arrays import Array, Floats, Mask
from wearline.core.model import Attribute


@dataclass(frozen=True)
class Lives:
    """n lives. A weight is a number of identical lives."""

    duration: Floats
    failed: Mask
    entry: Floats  # the age at which observation began
    weight: Floats
    upper: Floats  # above `duration` where a failure is only known to lie between the two; else equal to it
    values: Floats  # (n, attributes), as `Attribute.encode` gives them
    attributes: tuple[Attribute, ...] = ()

    @classmethod
    def of(cls, duration: Any, failed: Any, entry: Any = 0, weight: Any = 1, upper: Any = None) -> "Lives":
        """Lives without attributes."""
        duration, failed = np.asarray(duration, np.float64), np.asarray(failed, np.bool_)
        zeros = np.zeros(len(duration))
        # A life that ends as it enters was at risk for that instant.
        entry = np.minimum(entry + zeros, duration * (1 - 1e-9))
        upper = duration if upper is None else np.where(failed, upper, duration)
        return cls(duration, failed, entry, weight + zeros, upper, np.empty((len(duration), 0)))

    def __len__(self) -> int:
        return len(self.duration)

    def take(self, rows: Array) -> "Lives":
        return replace(self, **{name: x[rows] for name, x in vars(self).items() if name != "attributes"})

    def sample(self, most: int, seed: int = 0) -> "Lives":
        """At most so many rows. Scarce failures are kept, and weights make up for it."""
        if len(self) <= most:
            return self
        random = np.random.default_rng(seed)
        failed, censored = np.flatnonzero(self.failed), np.flatnonzero(~self.failed)
        count = min(len(failed), max(most // 2, most * len(failed) // len(self)))
        rows = np.r_[random.permutation(failed)[:count], random.permutation(censored)[: most - count]]
        some = self.take(np.sort(rows))
        if count == most * len(failed) // len(self):
            return some
        stands_for = len(censored) / (most - count) * count / max(len(failed), 1) or 1
        return replace(some, weight=some.weight * np.where(some.failed, 1, stands_for))

    @property
    def count(self) -> float:
        return float(self.weight.sum())

    @property
    def failures(self) -> float:
        return float(self.weight @ self.failed)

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

"""The user's present rule, such as `vibration > 7.1 or temperature > 90`, as a policy."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Floats, Mask
from wearline.core.errors import WearlineError
from wearline.core.events import Batch
from wearline.core.words import quoted
from wearline.history.lives import Life
from wearline_training.sensor.study import column_named

_TEST = re.compile(r"\s*([^<>=]*[^<>=\s])\s*([<>]=?)\s*([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)\s*")
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Limit:
    column: int  # of the history's signals
    comparison: str
    value: float

    def passed(self, values: Floats) -> Mask:
        """At each of a life's readings, by the signal's latest value."""
        column = values[:, self.column]
        latest = column[np.maximum.accumulate(np.where(np.isnan(column), 0, np.arange(len(column))))]
        # In the readings' precision, or a reading of 7.1 would not equal a limit of 7.1.
        passed: Mask = np.isfinite(latest) & _COMPARISONS[self.comparison](latest, np.float32(self.value))
        return passed


@dataclass(frozen=True)
class Rule:
    text: str
    alternatives: list[list[Limit]]  # it holds when all the limits of any one are passed

    @classmethod
    def of(cls, text: str, batch: Batch) -> "Rule":
        def limit(part: str) -> Limit:
            if not (match := _TEST.fullmatch(part)):
                raise WearlineError(
                    f"`rule=`: cannot read {quoted(part.strip())}. Write a rule like "
                    "'vibration > 7.1 or temperature > 90', with >, >=, < or <=, and `and` or `or`"
                )
            return Limit(
                batch.signals.index(column_named(batch, match[1], "`rule=`")), match[2], float(match[3])
            )

        def parts(whole: str, word: str) -> list[str]:
            """A joining word follows a number, so a signal may have one in its name."""
            return re.split(rf"(?<=\d)\s+{word}\s+", whole, flags=re.IGNORECASE)

        return cls(text, [[limit(part) for part in parts(either, "and")] for either in parts(text, "or")])

    def alerted(self, batch: Batch, lives: Sequence[Life]) -> Floats:
        """The age at which it first holds in each life, or infinity."""
        ages = []
        for life in lives:
            values = batch.values[life.rows]
            holds = [
                np.all([limit.passed(values) for limit in limits], axis=0) for limits in self.alternatives
            ]
            ages.append(life.age[np.any(holds, axis=0)].min(initial=np.inf))
        return np.array(ages)

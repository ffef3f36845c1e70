"""Before and after a history goes through the engine: whether it fits the models, and what became of its rows."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from wearline.core.errors import WearlineError
from wearline.core.events import Batch
from wearline.core.layout import Layout, unit_seconds
from wearline.core.outcome import Outcome
from wearline.core.words import counted, listed

log = logging.getLogger("wearline")


def check_fit(layouts: Sequence[Layout], batch: Batch) -> None:
    """Refuse a history from which no model can tell anything, and name the signals that it lacks."""
    if np.isnan(batch.meter).all() and len(batch) and not any(unit_seconds(one.unit) for one in layouts):
        raise WearlineError(
            f'the model counts age in {layouts[0].unit}, so the readings need a meter: `column="meter=NAME"`'
        )
    have = {name.casefold() for name in batch.signals}
    wanted = dict.fromkeys(s.name for one in layouts for s in one.signals if s.used and s.role != "attribute")
    absent = [name for name in wanted if name.casefold() not in have]
    if len(batch) and absent and len(absent) == len(wanted):
        raise WearlineError(
            f"the readings have none of the model's signals ({listed(wanted, 8)}), only "
            f'{listed(batch.signals, 8) or "a time or meter"}. Rename a column with `column="SIGNAL=NAME"`'
        )
    if absent:
        log.warning("the history lacks these signals of the model: %s", listed(absent, 20))


class Tally:
    """What the engine made of a history."""

    def __init__(self) -> None:
        self.readings, self.events = Counter[str](), Counter[str]()
        self._rejected: dict[str, Counter[str]] = {}

    def add(self, outcome: Outcome) -> None:
        self.readings.update(outcome.readings)
        self.events.update(outcome.events)
        for one in outcome.rejections:
            self._rejected.setdefault(one.reason, Counter())[one.machine] += one.count

    def report(self) -> None:
        for reason, machines in self._rejected.items():
            log.warning("%s of %s rejected: %s", counted(machines.total(), "row"), listed(machines), reason)
        for noun, counts in (("reading", self.readings), ("event", self.events)):
            if counts.total():
                old = f", {counts['duplicate']:,} changed nothing" if counts["duplicate"] else ""
                log.info("%s applied%s", counted(counts["applied"], noun), old)
        both = self.readings + self.events
        if both["rejected"] == both.total():
            raise WearlineError(f"every row was rejected: {next(iter(self._rejected))}")

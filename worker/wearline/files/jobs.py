"""One job is often written down several times: in two work orders, or as a failure and as a replacement."""

from dataclasses import replace
from math import isnan

import numpy as np

from wearline.core.events import RENEWALS
from wearline.files.events import Entered
from wearline.files.stream import sort_keys

# The order of events in one moment.
_RANK = {"inspected": 0, "failed": 1, "replaced": 2, "retired": 3, "installed": 4, "described": 5}
_WITHIN_A_LIFE = ("inspected", "described")


def one_a_job(entered: list[Entered], seconds: float) -> list[Entered]:
    """In order, with one event a renewal. A job is dated by its first row, and is a failure if any row is."""
    if not entered:
        return []
    machine = np.unique([one.event.machine for one in entered], return_inverse=True)[1]
    time, meter, rank = np.array([(e.event.time, e.event.meter, _RANK[e.event.kind]) for e in entered]).T
    kept: list[Entered] = []
    latest: dict[tuple[str, str | None], int] = {}
    keys = sort_keys(machine, time, meter)
    meter[np.isnan(meter) & (rank == _RANK["inspected"])] = -np.inf  # it is of the part that is then replaced
    for at in np.lexsort((rank, meter, keys)).tolist():
        one = entered[at]
        part = (one.event.machine, one.event.component)
        if one.event.kind in _WITHIN_A_LIFE:
            kept.append(one)
        elif part in latest and _same_job(first := kept[latest[part]], one, seconds):
            where = "" if first.report is one.report else f" of {first.report.path.name}"
            one.report.leave_out([one.row], "the same job as another row", [f"row {first.row}{where}"])
            kept[latest[part]] = _merged(first, one)
        else:
            latest[part] = len(kept)
            kept.append(one)
    return kept


def _same_job(first: Entered, second: Entered, seconds: float) -> bool:
    one, other = first.event, second.event
    if not ((one.kind in RENEWALS and other.kind != "retired") or one.kind == other.kind):
        return False
    if isnan(one.time) or isnan(other.time):
        return one.meter == other.meter
    # Work orders are dated loosely, and so is an events file beside the readings' own record of a failure.
    if first.origin != second.origin or first.origin == "order":
        return other.time - one.time <= seconds
    return one.time == other.time and not one.meter < other.meter


def _merged(first: Entered, second: Entered) -> Entered:
    one, other = first.event, second.event
    event = replace(
        one,
        kind="failed" if other.kind == "failed" else one.kind,
        attributes={**other.attributes, **one.attributes},
        mode=one.mode or other.mode,
        note=one.note or other.note,
        by=one.by or other.by,
    )
    return replace(first, event=event)

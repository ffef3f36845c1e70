"""What lies behind a `sensor`, `limit` or `silent` alert: each fault, with the figures that show it."""

from math import isfinite
from typing import Any

import numpy as np

from wearline.core.age.watch import METER_FAULTS, TOO_FAST
from wearline.core.alerts import Alert
from wearline.core.moments import Moments
from wearline.core.parts import Parts
from wearline.core.signals.checks import FAULTS, LEAPING, MISSING, UNLIKE_TRAINING
from wearline.core.trouble import SHOWS

METER, INPUT = "meter", "input"  # they stand among an alert's signals


def explain(alert: Alert, parts: Parts, moments: Moments, moment: int) -> None:
    """Fill in the alert's `faults` and `evidence`."""
    causes = {"sensor": _sensors, "limit": _limits, "silent": _silence}.get(alert.kind)
    for name, (fault, evidence) in causes(parts, moments, moment).items() if causes else ():
        alert.faults[name] = fault
        alert.evidence[name] = {key: _plain(value) for key, value in evidence.items()}


Causes = dict[str, tuple[str, dict[str, Any]]]


def _sensors(parts: Parts, moments: Moments, moment: int) -> Causes:
    found: Causes = {}
    if moments.meter_lasting[moment]:
        code, figure = moments.meter_fault[moment], moments.meter_figure[moment]
        evidence = (
            {"times": figure} if code == TOO_FAST else {"value": figure, "seconds": moments.stood[moment]}
        )
        sure = parts.layout.running is not None or parts.tracker.checks.show_running
        found[METER] = METER_FAULTS[code], evidence | {"running": sure}
    troubled = moments.faulty[moment] | (moments.held_back[moment] >= SHOWS)
    troubled &= parts.tracker.checks.needed(moments.value[moment])
    for column in np.flatnonzero(troubled).tolist():
        signal = parts.layout.signals[column]
        code = moments.holding[moment, column] or moments.fault[moment, column]
        if code == MISSING and not moments.faulty[moment, column]:
            code = LEAPING
        evidence = {"value": moments.value[moment, column]}
        if code == MISSING:
            evidence = {"sent": parts.unread.get(int(moments.row[moment]), [])}
        elif code == UNLIKE_TRAINING:
            evidence |= {"low": signal.seen_low, "high": signal.seen_high}
        found[signal.name] = FAULTS[code], evidence
    return found


def _limits(parts: Parts, moments: Moments, moment: int) -> Causes:
    found: Causes = {}
    for column in np.flatnonzero(moments.broken[moment]).tolist():
        limit, value = parts.layout.limits[column], moments.breach[moment, column]
        above = limit.above is not None and value > limit.above
        found[limit.signal] = (
            "above" if above else "below",
            {"value": value, "limit": limit.above if above else limit.below},
        )
    return found


def _silence(parts: Parts, moments: Moments, moment: int) -> Causes:
    unheard = parts.unheard.get(parts.machines[moments.row[moment]])
    if unheard is None or unheard.count < 2:
        return {}
    if unheard.reason:
        return {INPUT: ("rejected", {"reason": unheard.reason})}
    return {INPUT: ("clock behind", {"seconds": unheard.lag})}


def _plain(value: Any) -> Any:
    """Fit for JSON, and without the digits that float32 makes up."""
    if isinstance(value, float | np.floating):
        return float(f"{value:.7g}") if isfinite(value) else None
    return value

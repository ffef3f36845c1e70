"""The decision where failures are rare or their symptoms brief: a threshold on the risk over a span.

Most such parts outlive the record, so the life that a replacement gives up cannot be priced. What the record does
show is what replacing at each level of risk would have cost. The cheapest level under the user's costs is taken.
"""

from math import inf

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.forecast.curves import Survival


def due_by_risk(survival: Survival, threshold: float, span: float, lead_time: float) -> Floats:
    """When to replace, no sooner than the lead time. NaN if the hazard is never forecast to reach the threshold."""
    now = survival.cumulative_at(span)
    on_delivery = survival.cumulative_at(lead_time + span) - survival.cumulative_at(lead_time)
    # The span from some moment on has about the hazard of its middle.
    middle = survival.grid + np.diff(survival.grid, axis=0, append=survival.grid[-1:]) / 2
    reached = (survival.hazard >= threshold) & (middle > lead_time + span)
    later = np.where(reached, np.maximum(survival.grid - span / 2, lead_time + span / 2), inf).min(axis=0)
    due = np.where(np.maximum(now, on_delivery) >= threshold * span, lead_time, later)
    return np.where(np.isfinite(due), due, np.nan)

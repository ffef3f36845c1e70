"""The order of urgency, for every list of parts."""

import numpy as np

from wearline.core.arrays import Array, Indices
from wearline.core.forecast.decide import PLAN, REPLACE, UNKNOWN
from wearline.core.forecast.flags import has_flag


def by_urgency(forecasts: Array) -> Indices:
    """By what calls for attention; `plan` by its due day; then likeliest to fail within the horizon, then soonest.

    Ties keep their order.
    """
    action = forecasts["action"]
    calls = [
        action == REPLACE,
        has_flag(forecasts, "limit"),
        action == PLAN,
        has_flag(forecasts, "changed"),
        has_flag(forecasts, "stale"),  # with no model every part is unknown, and these stand out
        action == UNKNOWN,
    ]
    rank = np.select(calls, list(range(len(calls))), len(calls))
    ahead = np.where(action == PLAN, forecasts["replace_in"], np.nan)
    with np.errstate(all="ignore"):
        due_day = np.floor((forecasts["stamp"] + ahead / forecasts["pace"]) / 86400)
    due_day[~np.isfinite(due_day)] = np.nan  # which sorts last
    risk = (-forecasts["risk_score"], -forecasts["failure_probability"])
    return np.lexsort((*risk, ahead, due_day, rank))

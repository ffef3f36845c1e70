"""Metrics of the machines that this worker owns: totals, and series for the most urgent parts."""

from collections import Counter
from collections.abc import Iterator
from math import isfinite

import numpy as np
from prometheus_client.core import GaugeMetricFamily, Metric

from wearline.core.alerts import KINDS_BY_URGENCY
from wearline.core.arrays import Array, Indices
from wearline.core.forecast.decide import ACTIONS, REPLACE, UNKNOWN
from wearline.core.forecast.figures import FORECAST
from wearline.core.forecast.flags import FLAGS, has_flag
from wearline.core.forecast.urgency import by_urgency
from wearline.core.state import opaque
from wearline.stores.codec import alert_kind
from wearline.web.ranking import RANKS
from wearline.web.view import View

_PART_GAUGES = {
    "age": "Age of the part's current life, in `unit`.",
    "hazard": "Failures per `unit` of age, now.",
    "remaining_low": "Remaining life that the part reaches with 95% probability, in `unit`.",
    "remaining_median": "Median remaining life, in `unit`.",
    "remaining_high": "Remaining life that the part reaches with 5% probability, in `unit`.",
    "failure_probability": "Probability of failure within the horizon.",
    "replace_in": "Cost-optimal time to replacement, in `unit`. Absent if running to failure is cheapest.",
    "urgency": "The action: 0 run, 1 unknown, 2 plan, 3 replace.",
}


def fleet_metrics(view: View) -> Iterator[Metric]:
    census = view.census()
    forecasts = census.forecasts
    yield GaugeMetricFamily(
        "wearline_machines", "Machines in service that this worker owns.", census.machines
    )
    yield _open_alerts(list(view.outbox.open_alerts()))
    yield from _totals(census.components, census.table, forecasts)
    shown = by_urgency(forecasts)[: view.settings.limits.metric_parts]
    yield GaugeMetricFamily(
        "wearline_parts_omitted",
        "Parts with no series of their own, because of `limits.metric_parts`.",
        len(forecasts) - len(shown),
    )
    labels = [
        {"machine": census.names[k][row], "component": census.components[k], "unit": census.units[k]}
        for k, row in zip(census.table[shown].tolist(), census.row[shown].tolist(), strict=True)
    ]
    yield from _part_series(labels, forecasts[shown])


def _open_alerts(keys: list[bytes]) -> Metric:
    family = GaugeMetricFamily("wearline_open_alerts", "Alerts that are firing.", labels=["kind"])
    kinds = Counter(map(alert_kind, keys))
    for kind in KINDS_BY_URGENCY:
        family.add_metric([kind], kinds[kind])
    return family


def _totals(names: list[str], table: Indices, forecasts: Array) -> list[Metric]:
    actions = GaugeMetricFamily("wearline_parts", "Parts in service.", labels=["component", "action"])
    flagged = GaugeMetricFamily(
        "wearline_parts_flagged", "Parts whose forecast has a flag.", labels=["component", "flag"]
    )
    due = GaugeMetricFamily(
        "wearline_failures_within_horizon",
        "Failures to expect within the horizon if nothing is replaced.",
        labels=["component"],
    )
    for name in dict.fromkeys(names):  # several models may serve one component
        ours = opaque(forecasts)[np.array([other == name for other in names])[table]].view(FORECAST)
        for code, action in enumerate(ACTIONS):
            actions.add_metric([name, action], int(np.count_nonzero(ours["action"] == code)))
        for flag in FLAGS:
            flagged.add_metric([name, flag], int(np.count_nonzero(has_flag(ours, flag))))
        due.add_metric([name], float(np.nansum(ours["failure_probability"], dtype=np.float64)))
    return [actions, flagged, due]


def _part_series(labels: list[dict[str, str]], forecasts: Array) -> Iterator[Metric]:
    for name, text in _PART_GAUGES.items():
        family = GaugeMetricFamily(f"wearline_part_{name}", text)
        for part, value in zip(labels, _gauge_values(name, forecasts).tolist(), strict=True):
            if isfinite(value):
                family.add_sample(family.name, part, value)
        yield family


def _gauge_values(name: str, forecasts: Array) -> Array:
    """As `advise` gives them: a part in unknown condition has no figures, and `replace` is due now."""
    action = forecasts["action"]
    if name == "urgency":
        urgency: Array = RANKS.max() - RANKS[action]
        return urgency
    values = np.where(action == REPLACE, 0, forecasts[name]) if name == "replace_in" else forecasts[name]
    return values if name == "age" else np.where(action == UNKNOWN, np.nan, values)

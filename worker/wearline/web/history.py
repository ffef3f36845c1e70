"""One machine's kept history as JSON: its signals beside what is normal for them, its events and its alerts."""

from collections.abc import Sequence
from math import inf, isfinite, nan

import msgspec
import numpy as np

from wearline.core.arrays import Floats, Indices
from wearline.core.events import MAIN, loose_name, name_problem
from wearline.core.forecast.figures import rfc3339
from wearline.core.layout import Layout, Signal, unit_seconds
from wearline.core.parts import Parts
from wearline.history.bins import METERED, Bins
from wearline.history.kept import History, read_history
from wearline.history.timeline import KeptAlert, KeptEvent
from wearline.web.explain import numbers, parts_of
from wearline.web.queries import BadQuery, Json, NotFound, Query
from wearline.web.view import View

_POINTS, _MOST_POINTS = 1500, 10_000  # of each signal
_MOST_VALUES = 60_000  # points of all signals together
_FEWEST_EARLY = 5  # bins that can show what is normal


def machine_history(view: View, name: str, query: Query) -> Json:
    """Ages, and what is normal, are those of the part that `component` names, or else of the first."""
    most = int(min(max(_number(query, "points", _POINTS), 2), _MOST_POINTS))
    span = _number(query, "since", -inf), _number(query, "until", inf)
    whole = None if name_problem(name) else read_history(view.store, name, _POINTS)
    tables = parts_of(view, name) if whole else {}
    if not whole or not (len(whole.bins) or whole.events or whole.alerts or tables):
        raise NotFound(f"nothing is kept of a machine named {name[:300]!r}")
    components = [*tables, *(event.component for event in whole.events), MAIN]
    component = query.get("component") or components[0]
    if component not in components:
        raise BadQuery(f"`component` must be one of {', '.join(dict.fromkeys(components))}")
    most = min(most, max(_MOST_VALUES // max(len(whole.bins.signals), 1), 20))
    is_whole = span == (-inf, inf) and len(whole.bins) <= most
    shown = whole if is_whole else read_history(view.store, name, most, *span)
    parts = tables.get(component)
    return {
        "machine": name,
        "component": component,
        "axis": _axis(whole.bins, parts.layout if parts is not None else None),
        "limits": _limits(view, whole.bins.signals),
        "signals": _signals(shown, whole, component, parts),
        "events": [_entry(event) for event in whole.events],
        "alerts": [_entry(alert) for alert in whole.alerts],
    }


def _number(query: Query, name: str, default: float) -> float:
    try:
        number = float(query.get(name) or default)
    except ValueError:
        number = nan
    if query.get(name) and not isfinite(number):
        raise BadQuery(f"`{name}` must be a number")
    return number


def _entry(kept: KeptEvent | KeptAlert) -> Json:
    """JSON's encoder turns what is NaN, and so not known, into null."""
    fields = msgspec.structs.asdict(kept)
    times = {name: rfc3339(fields[name]) for name in ("time", "received", "resolved_time") if name in fields}
    return fields | times


def _limits(view: View, signals: Sequence[str]) -> Json:
    """The engineer's, under the names that the signals are kept by."""
    given = {loose_name(name): one for name, one in view.settings.signals.items()}
    return {
        name: {"alarm_above": one.alarm_above, "alarm_below": one.alarm_below}
        for name in signals
        if (one := given.get(loose_name(name))) and (one.alarm_above, one.alarm_below) != (None, None)
    }


def _axis(bins: Bins, layout: Layout | None) -> str:
    """What to plot against. Dates serve best, unless they are only those of receipt or of a sped-up simulation."""
    if len(bins) < 2 or not bins.has(METERED).any():
        return "position" if np.isnan(bins.time).any() else "time"
    seconds = (unit_seconds(layout.unit) if layout else None) or 0.0
    is_sped_up = seconds * np.ptp(bins.position) > 2 * np.ptp(bins.time)
    return "time" if bins.timed.all() and not is_sped_up else "position"


def _signals(shown: History, whole: History, component: str, parts: Parts | None) -> Json:
    bins, (life, age) = shown.bins, shown.ages(component)
    places = [
        {
            "time": rfc3339(round(time, 3)) if isfinite(time) else None,
            "position": x,
            "life": number,
            "age": old,
        }
        for time, x, number, old in zip(
            bins.time.tolist(), bins.position.tolist(), life.tolist(), numbers(age), strict=True
        )
    ]
    normals = {} if parts is None else _normals(parts, bins, whole)
    signals = {}
    for column, name in enumerate(bins.signals):
        values = {field: getattr(bins, field)[:, column] for field in ("mean", "low", "high")}
        if loose_name(name) in normals:
            values["normal_low"], values["normal_high"] = normals[loose_name(name)]
        rows = np.flatnonzero(np.isfinite(values["mean"]))
        columns = zip(*(numbers(one[rows].tolist()) for one in values.values()), strict=True)
        if len(rows):
            signals[name] = [
                places[row] | dict(zip(values, point, strict=True))
                for row, point in zip(rows.tolist(), columns, strict=True)
            ]
    return signals


def _normals(parts: Parts, bins: Bins, whole: History) -> dict[str, tuple[Floats, Floats]]:
    """Each sensor's normal range under each bin's operating conditions.

    That is the range beyond which `changed` fires. Where there is none, it is the range that the sensor kept to
    early in its machine's lives.
    """
    layout = parts.layout
    values = np.where(bins.running[:, None], _values(bins, layout), nan)
    low, high = parts.tracker.watcher.normal_range(parts.records[:1], values)
    early = _values(_early(whole.bins, whole.ages(parts.component.name)[0], layout.baseline), layout)
    normals = {}
    for column, signal in enumerate(layout.signals):
        if signal.role != "sensor" or not (signal.used or signal.name in layout.watched):
            continue
        if np.isnan(low[:, column]).all():
            residuals = early[:, column] - _expected(signal, early, layout)
            if np.isfinite(residuals).sum() < _FEWEST_EARLY:
                continue
            below, above = np.nanpercentile(residuals, [2.5, 97.5])
            expected = _expected(signal, values, layout)
            low[:, column], high[:, column] = expected + below, expected + above
        normals[loose_name(signal.name)] = low[:, column], high[:, column]
    return normals


def _early(bins: Bins, life: Indices, span: float) -> Bins:
    """The bins from the first `span` of usage that was seen of each life, as for a part's baseline."""
    first = np.searchsorted(life, life)
    return bins.take(np.flatnonzero(bins.running & (bins.position - bins.position[first] < span)))


def _values(bins: Bins, layout: Layout) -> Floats:
    """The means, as (bins, the layout's signals)."""
    columns = {loose_name(name): column for column, name in enumerate(bins.signals)}
    values = np.full((len(bins), len(layout.signals)), nan)
    for place, name in enumerate(layout.names):
        if loose_name(name) in columns:
            values[:, place] = bins.mean[:, columns[loose_name(name)]]
    return values


def _expected(sensor: Signal, values: Floats, layout: Layout) -> Floats:
    """A sensor's healthy value for each row of `values`, from the terms that `Layout` describes."""
    offsets = [
        values[:, place] - (one.reference[0] if one.reference else 0.0)
        for place, one in enumerate(layout.signals)
        if one.role == "condition"
    ]
    terms = [np.ones(len(values)), *offsets, *(offsets[i] * offsets[j] for i, j in layout.products)]
    weighted = (weight * term for weight, term in zip(sensor.reference, terms, strict=False) if weight)
    expected: Floats = sum(weighted, np.zeros(len(values)))
    return expected

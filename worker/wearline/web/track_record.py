"""How the alerts have done: the failures that were warned of or missed, and the alerts that proved needless."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from math import inf, isnan, nan
from statistics import median

from wearline.core.forecast.figures import rfc3339
from wearline.history.kept import predicted_failures, timelines
from wearline.history.timeline import BOUNDS, KeptAlert, KeptEvent, Timeline
from wearline.web.queries import Json, Query, paged
from wearline.web.view import View

_ABOUT_THE_DATA = ("silent", "sensor")  # these kinds of alert say nothing of the part's condition
_REUSE = 20  # the record serves this many times as long as it took to read


class TrackRecord:
    """Of the whole store. Any thread may ask."""

    def __init__(self, view: View) -> None:
        self._view, self._lock = view, threading.Lock()
        self._cases: list[Json] = []
        self._totals: list[Json] = []
        self._expires = -inf

    def answer(self, query: Query) -> Json:
        """The totals of each component, and a page of cases, newest first."""
        with self._lock:
            if time.monotonic() >= self._expires:
                self._read()
            cases, totals = self._cases, self._totals
        search = query.get("search", "").strip().casefold()
        found = [case for case in cases if search in case["machine"].casefold()]
        rows, page = paged(len(found), query)
        return {"components": totals, "items": found[rows], **page}

    def _read(self) -> None:
        started, store = time.thread_time(), self._view.store
        units = {one.component.name: one.component.model.layout.unit for one in self._view.catalog()}
        cases = [
            case | {"unit": units.get(case["component"], "")}
            for timeline in timelines(store)
            for case in cases_of(timeline)
        ]
        cases.sort(key=lambda case: case["time"] or "", reverse=True)
        predicted = predicted_failures(store)
        components = sorted({*predicted, *(case["component"] for case in cases)})
        self._totals = [_totals(name, units.get(name, ""), cases, predicted.get(name)) for name in components]
        self._cases, self._expires = cases, time.monotonic() + _REUSE * (time.thread_time() - started)


def cases_of(timeline: Timeline) -> Iterator[Json]:
    """Each failure of a part that was being watched, and each alert that an inspection closed."""
    began: dict[str, KeptEvent] = {}
    for event in timeline.events:
        if event.retracted or event.kind not in BOUNDS:
            continue
        if event.kind == "failed":
            start = began.get(event.component)
            warnings = [alert for alert in timeline.alerts if _warned(alert, start, event)]
            if warnings or event.forecasting:
                yield _failure(event, warnings[0] if warnings else None)
        began[event.component] = event
    for alert in timeline.alerts:
        if alert.resolution == "inspected":
            about = {"machine": alert.machine, "component": alert.component, "kind": alert.kind}
            yield about | {"outcome": "needless", "time": rfc3339(alert.resolved_time)}


def _warned(alert: KeptAlert, start: KeptEvent | None, failure: KeptEvent) -> bool:
    """Whether an alert fired in the life that a failure ended, and nothing had called it off by then."""
    if alert.component != failure.component or alert.kind in _ABOUT_THE_DATA:
        return False
    if _lead(alert, failure) < 0 or (start is not None and _lead(alert, start) >= 0):
        return False
    stood = alert.resolution in (None, "renewed", "retired", "superseded")
    return stood or (alert.resolution != "inspected" and alert.resolved_age >= failure.age)


def _lead(alert: KeptAlert, event: KeptEvent) -> float:
    """Positive if the alert came first. It goes by usage, and by time where that cannot tell."""
    usage = event.position - alert.position
    return usage if usage and not isnan(usage) else event.stamp - alert.time


def _failure(event: KeptEvent, first: KeptAlert | None) -> Json:
    warning = event.position - first.position if first else nan
    return {
        "machine": event.machine,
        "component": event.component,
        "outcome": "warned" if first else "missed",
        "time": rfc3339(event.stamp),
        "mode": event.mode,
        "kind": first and first.kind,
        "warning": None if isnan(warning) else warning,
        "forecasting": event.forecasting,
    }


def _totals(component: str, unit: str, cases: list[Json], predicted: float | None) -> Json:
    ours = [case for case in cases if case["component"] == component]
    outcomes = Counter(case["outcome"] for case in ours)
    warnings = [case["warning"] for case in ours if case.get("warning") is not None]
    return {
        "component": component,
        "unit": unit,
        "failures": outcomes["warned"] + outcomes["missed"],
        **{outcome: outcomes[outcome] for outcome in ("warned", "missed", "needless")},
        "median_warning": median(warnings) if warnings else None,
        "observed": sum(case.get("forecasting", False) for case in ours),
        "predicted": predicted,
    }

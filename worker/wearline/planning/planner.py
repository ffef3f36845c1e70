"""A whole plan, as plain data: what `--json` prints, the API answers and the tables are made from."""

import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
from dateutil.relativedelta import relativedelta

from wearline.core.age.meter import DAY
from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.events import MAIN
from wearline.core.forecast.decide import ACTIONS
from wearline.core.parts import Parts
from wearline.core.words import listed, rounded
from wearline.models.bundle import Manifest
from wearline.models.catalog import Served
from wearline.planning.demand import FAILED, Demand, ModelError
from wearline.planning.loading import StoredFleet
from wearline.planning.prospects import NOTICES, Prospects, Watching, prospects_of
from wearline.planning.request import Request, midnight
from wearline.planning.stops import NO_STOP, Choices, choose_stops
from wearline.stores.contract import FORMAT_VERSION, PARTS

Json = dict[str, Any]

_RANGE = (0.05, 0.95)
_FUTURES = (200, 4000)  # the fewest and the most. A larger fleet gets fewer
_LIVES, _MOST_LIVES = 20_000_000, 2_000_000_000  # to simulate, over all futures
_ABANDONED = 31 * DAY  # a store with nothing newer holds a history, and no live fleet


def make_plan(fleet: StoredFleet, catalog: Sequence[Served], request: Request) -> Json:
    """The same store, request and start give the same plan."""
    if fleet.store.version() != FORMAT_VERSION:
        raise WearlineError(f"{fleet.store.name} has an older format: start the worker once to upgrade it")
    request.check_components(served.component.name for served in catalog)
    start, notes = _start(fleet, request)
    planner = _Planner(request, start, catalog, fleet.store.count(PARTS))
    for chunk in fleet.chunks():
        for parts in chunk.tables:
            planner.add(parts)
    plan = planner.result()
    return plan | {"notes": notes + plan["notes"]}


def _start(fleet: StoredFleet, request: Request) -> tuple[float, list[str]]:
    start, notes = time.time(), []
    if request.start:
        if midnight(request.start) > start + DAY:
            raise WearlineError(
                "`start=` cannot lie ahead, since parts fail until then. Ask for more `months=`"
            )
        start = midnight(request.start)
    elif (newest := fleet.newest()) < start - _ABANDONED:
        start = newest
        notes.append(
            f"The store has nothing newer than {_day(start)}, so the plan starts then. If the machines have "
            "run on since with no replacement, give today's date in `start=`."
        )
    if request.stops and midnight(request.stops[0]) < start - DAY:
        raise WearlineError(f"the stop on {request.stops[0]} is over: the plan starts on {_day(start)}")
    if request.stops:
        last = request.stops[-1]
        notes.append(
            f"The stop after {last} is taken to be on {last + request.gap}. If it is not, add its date to `stop=`."
        )
    return start, notes


def _day(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).date().isoformat()


class _Planner:
    """Takes the fleet a table at a time."""

    def __init__(self, request: Request, start: float, catalog: Sequence[Served], size: int) -> None:
        self._request, self._start, self._size = request, start, max(size, 1)
        first = datetime.fromtimestamp(start, UTC)
        ends = [(first + relativedelta(months=k + 1)).timestamp() for k in range(int(request.months))]
        self._month_ends = np.array(ends) - start
        self._stops = np.maximum([midnight(day) - start for day in request.stops], 0.0)
        self._manifests = {served.manifest.checksum: served.manifest for served in catalog}
        self._random, self._futures, self._lives = np.random.default_rng(0), 0, 0.0
        self._errors: dict[tuple[str, Watching | None], ModelError] = {}
        self._demand: dict[str, Demand] = {}
        self._jobs: list[Json] = []
        self._named: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._notes: dict[str, None] = {}  # in order, and each once

    def add(self, table: Parts) -> None:
        name, manifest = table.component.name, self._manifests.get(table.component.model.checksum)
        parts, notices = prospects_of(table, manifest, self._start, self._month_ends[-1])
        for why, machines in notices.items():
            self._named[why, name] += machines
        if parts is None or manifest is None:
            return
        self._size_up(parts)
        self._notes |= dict.fromkeys(_assumptions(name, parts, manifest, self._request))
        stop_cost, stop = self._request.stop_cost(name, parts.policy), np.full(len(parts.pace), np.inf)
        if len(self._stops):
            choices = choose_stops(parts, self._stops, self._request.gap.total_seconds(), stop_cost)
            stop = np.where(choices.stop == NO_STOP, np.inf, self._stops[choices.stop])
            self._list_jobs(name, parts, choices)
        if (model := (manifest.checksum, parts.watching)) not in self._errors:
            self._errors[model] = ModelError.of(manifest, parts.watching, self._futures, self._random)
        if name not in self._demand:
            self._demand[name] = Demand(self._month_ends, self._futures)
        self._demand[name].add(parts, stop, stop_cost, self._errors[model], self._random)

    def _size_up(self, parts: Prospects) -> None:
        """The first parts settle how many futures there is time for."""
        lives = 1 + parts.renewals(self._month_ends[-1])
        if not self._futures:
            self._futures = int(np.clip(_LIVES / (self._size * lives.mean()), *_FUTURES))
        self._lives += float(lives.sum())
        if max(self._lives * self._futures, self._size * lives.min() * _FUTURES[0]) > _MOST_LIVES:
            raise WearlineError(
                "this fleet renews too many parts to plan so far ahead: ask for fewer `months=`"
            )

    def _list_jobs(self, component: str, parts: Prospects, choices: Choices) -> None:
        for row in np.flatnonzero((choices.stop != NO_STOP) | (choices.due <= self._stops[-1])).tolist():
            stop, due = int(choices.stop[row]), float(choices.due[row])
            job: Json = {
                "machine": parts.machines[row],
                "component": component,
                "action": ACTIONS[parts.action[row]],
                "due": _day(self._start + due) if due < 100 * 365 * DAY else None,
                "risk_before": _figure(choices.risk_before[row]),
            }
            if stop == NO_STOP:
                job["when"] = "cannot_wait" if due <= self._stops[0] else "between_stops"
            else:
                job["when"] = self._request.stops[stop]
                job["risk_of_waiting"] = _figure(choices.risk_of_waiting[row])
                job["cost_of_waiting"] = _figure(choices.cost_of_waiting[row])
            self._jobs.append(job)

    def result(self) -> Json:
        days = [_day(self._start + seconds) for seconds in (0, *self._month_ends)]
        level, demands = self._request.service_level, dict(sorted(self._demand.items()))
        cost = sum((demand.cost.sum(axis=1) for demand in demands.values()), np.zeros(max(self._futures, 1)))
        return {
            "start": days[0],
            "end": days[-1],
            "service_level": level,
            "components": {name: _component(demand, days, level) for name, demand in demands.items()},
            **_spread("cost", cost),
            **self._stop_lists(),
            "notices": [
                {"reason": why, "component": name, "text": text, "machines": machines}
                for why, text in NOTICES.items()
                for (reason, name), machines in sorted(self._named.items())
                if reason == why
            ],
            "notes": list(self._notes),
        }

    def _stop_lists(self) -> Json:
        """The most pressing job comes first in each."""
        jobs: dict[date | str, list[Json]] = defaultdict(list)
        for job in sorted(
            self._jobs, key=lambda j: (-j.get("cost_of_waiting", 0), j["due"], -j["risk_before"])
        ):
            jobs[job.pop("when")].append(job)
        stops = self._request.stops
        following = [*stops[1:], *(last + self._request.gap for last in stops[-1:])]
        return {
            "cannot_wait": jobs["cannot_wait"],
            "stops": [
                {"date": str(day), "next": str(after), "parts": jobs[day]}
                for day, after in zip(stops, following, strict=True)
            ],
            "between_stops": jobs["between_stops"],
        }


def for_component(name: str) -> str:
    """To follow a noun. A fleet with only the default component has no need of its name."""
    return "" if name == MAIN else f" for {listed([name])}"


def _assumptions(name: str, parts: Prospects, manifest: Manifest, request: Request) -> list[str]:
    policy, notes, whose = parts.policy, [], for_component(name)
    if request.stops and request.given_stop_cost(name) is None:
        notes.append(
            f"A replacement{whose} in a stop is taken to cost {rounded(request.stop_cost(name, policy))}, "
            "half of a planned one. Give the real cost in `stop_cost=`."
        )
    if "failures" not in manifest.notes:
        notes.append(f"The model{whose} was not fitted to failures, so the ranges take it as exact.")
    if parts.watching and not manifest.tradeoff:
        notes.append(f"The model{whose} has no record of missed failures, and is taken to miss none.")
    if parts.has_thresholds:
        notes.append(f"Your thresholds count only for the parts{whose} that are already past them.")
    return notes


def _component(demand: Demand, days: list[str], service_level: float) -> Json:
    failures, used = demand.counts[FAILED], demand.counts.sum(axis=0)
    futures = {"failures": failures, "replacements": used - failures, "demand": used, "cost": demand.cost}
    stock = np.quantile(used.cumsum(axis=1), service_level, axis=0, method="inverted_cdf")

    def period(first: int, last: int) -> Json:
        found: Json = {"start": days[first], "end": days[last + 1]}
        for name, values in futures.items():
            found |= _spread(name, values[:, first : last + 1].sum(axis=1))
        return found | {"stock": int(stock[last])}

    months = [period(month, month) for month in range(len(stock))]
    return {"parts": demand.parts, "months": months, "total": period(0, len(stock) - 1)}


def _spread(name: str, futures: Floats) -> Json:
    low, high = np.quantile(futures, _RANGE, method="inverted_cdf")
    return {name: _figure(futures.mean()), f"{name}_interval": [_figure(low), _figure(high)]}


def _figure(value: Any) -> float:
    return round(float(value), 4) + 0.0  # never −0

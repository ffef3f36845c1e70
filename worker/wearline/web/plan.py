"""The plan for spares and stops, made on a thread of its own that gives way to the worker."""

import asyncio
import codecs
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import msgspec
from aiohttp import web

from wearline.core.errors import WearlineError
from wearline.core.model import to_number
from wearline.planning.loading import StoredFleet
from wearline.planning.planner import Json, make_plan
from wearline.planning.request import MONTHS, SERVICE_LEVEL, Request, day_of, stop_costs_of, stops_of
from wearline.planning.tables import TABLES, csv_chunks
from wearline.planning.wording import headlines
from wearline.stores.contract import StoreDown
from wearline.web.queries import BadQuery
from wearline.web.ranking import paced
from wearline.web.view import View

T = TypeVar("T")

_LISTED = 200  # entries of each list in an answer. The download has them all
_REUSE = 20  # a plan serves this many times as long as it took
_WAITING = 4  # requests


class PlanRoutes:
    def __init__(self, view: View) -> None:
        self._view, self._pool, self._closing = view, ThreadPoolExecutor(1, "plan"), threading.Event()
        self._waiting = 0
        self._latest: tuple[Request, float, Json] | None = None  # with the time at which it expires

    def close(self) -> None:
        """Returns once nothing reads the store."""
        self._closing.set()
        self._pool.shutdown(cancel_futures=True)

    async def answer(self, request: web.Request) -> web.Response:
        body = await self._work(request, lambda plan: msgspec.json.encode(_shortened(plan)))
        return web.Response(body=body, content_type="application/json")

    async def download(self, request: web.Request) -> web.Response:
        if (table := request.query.get("table", "demand")) not in TABLES:
            raise BadQuery(f"`table` must be {' or '.join(TABLES)}")
        text = await self._work(request, lambda plan: "".join(self._paced(csv_chunks(plan, table))))
        return web.Response(
            body=codecs.BOM_UTF8 + text.encode(),  # without the mark, Excel misreads every accent
            headers={"Content-Disposition": f'attachment; filename="{table}.csv"'},
            content_type="text/csv",
            charset="utf-8",
        )

    async def _work(self, request: web.Request, show: Callable[[Json], T]) -> T:
        if self._waiting >= _WAITING:
            raise StoreDown("the worker is busy with other plans: try again shortly")
        self._waiting += 1
        try:
            wanted = _request(request)
            return await asyncio.wrap_future(self._pool.submit(lambda: show(self._plan(wanted))))
        except StoreDown:
            raise
        except WearlineError as error:
            raise BadQuery(str(error)) from error
        finally:
            self._waiting -= 1

    def _plan(self, request: Request) -> Json:
        if self._latest is None or self._latest[0] != request or time.monotonic() >= self._latest[1]:
            view, catalog, started = self._view, self._view.catalog(), time.thread_time()
            components = [served.component for served in catalog]
            fleet = StoredFleet(
                view.store, components, view.attributes, view.settings.restart_averages, self._paced
            )
            plan = make_plan(fleet, catalog, request)
            self._latest = request, time.monotonic() + _REUSE * (time.thread_time() - started), plan
        return self._latest[2]

    def _paced(self, chunks: Iterable[T]) -> Iterator[T]:
        for chunk in paced(chunks):
            if self._closing.is_set():
                raise StoreDown("the worker is stopping")
            yield chunk


def _request(request: web.Request) -> Request:
    query = request.query
    months = to_number(query.get("months") or MONTHS)
    return Request(
        months=int(months) if months.is_integer() else 0,  # which is refused
        service_level=to_number(query.get("service_level") or SERVICE_LEVEL),
        stops=stops_of(query.getall("stop", [])),
        stop_costs=stop_costs_of(query.getall("stop_cost", [])),
        start=day_of(query["start"], "start") if query.get("start") else None,
    )


def _shortened(plan: Json) -> Json:
    """Beside each long list stands its full length, as `<name>_total`."""

    def cut(holder: Json, *names: str) -> Json:
        lengths = {f"{name}_total": len(holder[name]) for name in names}
        return holder | lengths | {name: holder[name][:_LISTED] for name in names}

    return cut(plan, "cannot_wait", "between_stops") | {
        "headlines": list(headlines(plan)),
        "stops": [cut(stop, "parts") for stop in plan["stops"]],
        "notices": [cut(notice, "machines") for notice in plan["notices"]],
    }

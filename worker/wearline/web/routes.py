"""The paths that a worker answers. Slow work goes to other threads, so that the probes always answer."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.resources import files
from typing import Any, TypeVar
from urllib.parse import unquote

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from wearline.core.alerts import KINDS
from wearline.core.events import Event
from wearline.core.forecast.figures import rfc3339
from wearline.stores.contract import StoreDown
from wearline.web import metrics
from wearline.web.access import Access, Writing
from wearline.web.actions import STATUS, Act, Unconfirmed, acknowledgement_in, event_in
from wearline.web.explain import explain, models_of
from wearline.web.history import machine_history
from wearline.web.meanings import MEANINGS
from wearline.web.plan import PlanRoutes
from wearline.web.queries import BadQuery, Json, NotFound, Queries, Query, is_set
from wearline.web.ranking import paced
from wearline.web.spreadsheet import csv_chunks
from wearline.web.track_record import TrackRecord
from wearline.web.view import View

log = logging.getLogger(__name__)

T = TypeVar("T")

_PATIENCE = 30.0  # seconds that a request may wait for the store
_PROBES = ("/healthz", "/readyz")
_STATUS = {BadQuery: 400, NotFound: 404, StoreDown: 503, Unconfirmed: 503}
_LARGEST_BODY = 2**18
_READ_ONLY = {
    "needs_token": "writing needs the operator token, as `Authorization: Bearer TOKEN`",
    "off": "this worker is read-only. To allow writing, start it with a second token in WEARLINE_OPERATOR_TOKEN",
}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Server": "wearline",
}


def _json(value: Json, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def _page_file(name: str) -> Handler:
    return _fixed(files(__package__).joinpath("page", name).read_bytes(), name.rpartition(".")[2])


def _fixed(body: bytes, suffix: str) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=_TYPES[suffix], charset="utf-8")

    return handle


def _machine_named(request: web.Request) -> str:
    # `name` is for the machines "." and "..", which clients take out of a path.
    return unquote(request.rel_url.raw_path.split("/", 3)[3]) or request.query.get("name", "")


def _reply(reply: Json) -> web.Response:
    error = {"error": reply["reason"]} if reply["outcome"] == "refused" else {}
    return _json(reply | error, STATUS[reply["outcome"]])


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


class Routes:
    def __init__(self, view: View, access: Access, act: Act | None) -> None:
        self._view, self._access, self._act = view, access, act
        # Apart, so that neither a download nor requests stuck on the store hold up a scrape.
        self._pools = [ThreadPoolExecutor(threads, "web") for threads in (3, 1, 1, 1, 4)]
        self._readers, self._writer, self._scraper, outbox, self._actors = self._pools
        self._queries = Queries(view.store, self._readers)
        self._metrics = metrics.Metrics(view, outbox)
        self._plan = PlanRoutes(view)

    def application(self) -> web.Application:
        page = [file.name for file in files(__package__).joinpath("page").iterdir()]
        handlers: dict[str, Handler] = {
            "/": _page_file("index.html"),
            **{f"/page/{name}": _page_file(name) for name in page if name.rpartition(".")[2] in _TYPES},
            "/page/flags.js": _fixed(b"export const FLAGS = %b;" % msgspec.json.encode(MEANINGS), "js"),
            "/healthz": self._healthz,
            "/readyz": self._readyz,
            "/metrics": self._scrape,
            "/api/summary": self._summary,
            "/api/alerts": self._answer(self._queries.alerts),
            "/api/rejected": self._answer(self._queries.rejected),
            "/api/machines": self._answer(self._queries.machines),
            "/api/machines.csv": self._download,
            "/api/machines/{machine:.*}": self._machine,
            "/api/history/{machine:.*}": self._history,
            "/api/track-record": self._answer(TrackRecord(self._view).answer),
            "/plan": _page_file("plan.html"),
            "/api/plan": self._plan.answer,
            "/api/plan.csv": self._plan.download,
        }
        app = web.Application(middlewares=[self._guard], client_max_size=_LARGEST_BODY)
        app.add_routes([web.get(path, handler) for path, handler in handlers.items()])
        app.router.add_post("/api/events", self._record)
        app.router.add_post("/api/alerts/{id}/acknowledge", self._acknowledge)
        app.on_response_prepare.append(_add_headers)
        return app

    def close(self) -> None:
        """Returns once nothing reads the store."""
        self._plan.close()
        for pool in self._pools:
            pool.shutdown(cancel_futures=True)

    def _refusal(self, request: web.Request) -> web.Response | None:
        if not self._access.addressed_here(request.headers.get("Host", "localhost")):
            return _json(
                {"error": "without a token, this worker answers only to localhost and its address"}, 403
            )
        if not self._access.authorized(request.headers.get("Authorization", "")):
            error = (
                "this needs the worker's token: as `Authorization: Bearer TOKEN`, or as a browser's password"
            )
            # The page asks for the operator token itself, so a mistyped one must not bring up a prompt.
            scheme = "Bearer" if request.method == "POST" else "Basic"
            return _json({"error": error}, 401, {"WWW-Authenticate": f'{scheme} realm="Wearline token"'})
        return self._write_refusal(request) if request.method == "POST" else None

    def _write_refusal(self, request: web.Request) -> web.Response | None:
        if not self._access.from_our_page(request.headers):
            return _json({"error": "a write from another site's page is refused"}, 403)
        if (writing := self._writing(request)) != "allowed":
            return _json({"error": _READ_ONLY[writing]}, 403)
        if request.content_type != "application/json":  # which no form on another site can send
            return _json({"error": "a write needs `Content-Type: application/json`"}, 415)
        return None

    def _writing(self, request: web.Request) -> Writing:
        return self._access.writing(request.headers) if self._act else "off"

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in _PROBES and (refusal := self._refusal(request)) is not None:
            return refusal
        try:
            return await handler(request)
        except web.HTTPException as error:
            allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
            return _json({"error": f"{error.reason.lower()}: {request.path!r}"}, error.status, allowed)
        except (BadQuery, NotFound, StoreDown, Unconfirmed) as error:
            return _json({"error": str(error)}, _STATUS[type(error)])
        except Exception:
            log.exception("could not answer %r", request.path)
            return _json({"error": "internal error: see the worker's log"}, 500)

    async def _read(self, function: Callable[..., T], *arguments: Any) -> T:
        answer = asyncio.wrap_future(self._readers.submit(function, *arguments))
        try:
            return await asyncio.wait_for(answer, _PATIENCE)
        except TimeoutError:
            raise StoreDown(f"the store {self._view.store.name} does not answer") from None

    def _answer(self, question: Callable[[Query], Json]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            return _json(await self._read(question, request.query))

        return handle

    async def _healthz(self, request: web.Request) -> web.Response:
        alive = self._view.health.alive
        return _json({"alive": alive}, 200 if alive else 503)

    async def _readyz(self, request: web.Request) -> web.Response:
        problems = dict(self._view.health.problems)
        if self._refusal(request) is not None:  # the texts name hosts and files
            problems = dict.fromkeys(problems, "not ready")
        return _json({"ready": not problems, "problems": problems}, 503 if problems else 200)

    async def _scrape(self, request: web.Request) -> web.Response:
        body = await asyncio.wrap_future(self._scraper.submit(self._metrics.scrape))
        return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def _summary(self, request: web.Request) -> web.Response:
        fleet, health = await self._read(self._queries.summary, request.query), self._view.health
        stalled = {} if health.alive else {"worker": "its main loop has stalled"}
        worker = {
            "problems": dict(health.problems) | stalled,
            "warnings": health.warnings(),
            "writing": self._writing(request),
            "time": rfc3339(round(time.time(), 3)),
            "models": models_of(self._view),
            "critical": [kind.name for kind in KINDS if kind.critical],
        }
        return _json(fleet | worker)

    async def _record(self, request: web.Request) -> web.Response:
        return _reply(await self._submit(event_in(await request.read())))

    async def _acknowledge(self, request: web.Request) -> web.Response:
        alert = await self._read(self._queries.open_alert, request.match_info["id"])
        reply = await self._submit(acknowledgement_in(await request.read(), alert))
        return _reply(reply | {"alert": await self._read(self._queries.as_it_stands, alert)})

    async def _submit(self, event: Event) -> Json:
        assert self._act  # the guard has seen to that
        return await asyncio.wrap_future(self._actors.submit(self._act, event))

    async def _machine(self, request: web.Request) -> web.Response:
        explained = is_set(request.query, "explain")
        machine = await self._read(self._queries.machine, _machine_named(request))
        return _json(await self._read(explain, self._view, machine) if explained else machine)

    async def _history(self, request: web.Request) -> web.Response:
        return _json(await self._read(machine_history, self._view, _machine_named(request), request.query))

    async def _download(self, request: web.Request) -> web.StreamResponse:
        chunks = paced(csv_chunks(await self._read(self._queries.all_forecasts, request.query)))
        response = web.StreamResponse(headers={"Content-Disposition": 'attachment; filename="fleet.csv"'})
        response.content_type, response.charset = "text/csv", "utf-8"
        with suppress(ConnectionError):  # the download was cancelled
            await response.prepare(request)
            if request.method != "HEAD":
                while chunk := await asyncio.wrap_future(self._writer.submit(lambda: next(chunks, b""))):
                    await response.write(chunk)
        return response

"""The web server, on a thread of its own."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from wearline.config import host_and_port
from wearline.core.errors import WearlineError
from wearline.core.forecast import FORECAST, describe
from wearline.core.outcome import split_key
from wearline.service import Service
from wearline.stores.contract import ALERTS, FORECASTS

log = logging.getLogger(__name__)


@contextmanager
def serve(service: Service) -> Iterator[None]:
    host, port = host_and_port(service.settings.listen, "--listen")
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise WearlineError(f"cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}") from error
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(_application(service), access_log=None, shutdown_timeout=1)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    thread = threading.Thread(target=loop.run_forever, name="web", daemon=True)
    thread.start()
    try:
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _forecast(key: bytes, blob: bytes) -> dict[str, Any]:
    import numpy as np

    return describe(*split_key(key), np.frombuffer(blob, FORECAST)[0])


def _application(service: Service) -> web.Application:
    store = service.store

    async def healthz(request: web.Request) -> web.Response:
        return web.json_response({"alive": service.health.alive}, status=200 if service.health.alive else 503)

    async def readyz(request: web.Request) -> web.Response:
        problems = dict(service.health.problems)
        return web.json_response(
            {"ready": not problems, "problems": problems}, status=503 if problems else 200
        )

    async def metrics(request: web.Request) -> web.Response:
        lines = [
            f"# TYPE wearline_{name}_total counter\n"
            + "".join(
                f'wearline_{name}_total{{outcome="{outcome}"}} {getattr(service.counts, name)[outcome]}\n'
                for outcome in ("applied", "duplicate", "rejected")
            )
            for name in ("readings", "events")
        ]
        return web.Response(body="".join(lines).encode(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def listing(request: web.Request) -> web.Response:
        table = ALERTS if request.path == "/api/alerts" else FORECASTS
        limit, after = int(request.query.get("limit", 100)), bytes.fromhex(request.query.get("cursor", ""))
        page = await asyncio.to_thread(store.page, table, after, limit + 1)
        items = [msgspec.json.decode(v) if table == ALERTS else _forecast(k, v) for k, v in page[:limit]]
        return web.json_response({"items": items, "next": page[limit - 1][0].hex() if page[limit:] else None})

    async def machine(request: web.Request) -> web.Response:
        prefix = request.match_info["machine"].encode() + b"\x01"
        page = await asyncio.to_thread(store.page, FORECASTS, prefix, 100)
        parts = [_forecast(key, blob) for key, blob in page if key.startswith(prefix)]
        if not parts:
            return web.json_response({"error": "no such machine"}, status=404)
        return web.json_response({**parts[0], "components": parts})

    app = web.Application()
    routes = {"/healthz": healthz, "/readyz": readyz, "/metrics": metrics, "/api/machines": listing}
    routes |= {"/api/alerts": listing, "/api/machines/{machine:.+}": machine}
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    return app

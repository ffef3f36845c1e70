"""The web server, on a thread of its own."""

import asyncio
import errno
import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from aiohttp import web

from wearline.config.settings import Settings, host_and_port
from wearline.core.errors import WearlineError
from wearline.web.access import Access, local_url
from wearline.web.actions import Act
from wearline.web.routes import Routes
from wearline.web.view import View

log = logging.getLogger(__name__)

# aiohttp logs a malformed request with a traceback and its bytes, which may hold the token.
_unheard = logging.getLogger(f"{__name__}.protocol")
_unheard.disabled = True


@contextmanager
def serve(view: View, act: Act | None = None) -> Iterator[int]:
    """Gives the port, which the system chooses if `listen` has port 0. Without `act`, it only reads."""
    listener, access = _listen(view.settings)
    with listener, closing(Routes(view, access, act)) as routes, closing(asyncio.new_event_loop()) as loop:
        runner = web.AppRunner(routes.application(), access_log=None, logger=_unheard, shutdown_timeout=1)
        loop.run_until_complete(runner.setup())
        loop.run_until_complete(web.SockSite(runner, listener).start())
        thread = threading.Thread(target=loop.run_forever, name="web", daemon=True)
        thread.start()
        log.info("the fleet page is at %s/", local_url(*listener.getsockname()[:2]))
        try:
            yield listener.getsockname()[1]
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


def _listen(settings: Settings) -> tuple[socket.socket, Access]:
    host, port = host_and_port(settings.listen, "--listen")
    try:
        # IPv4 first, because that is where clients of `localhost` and of 127.0.0.1 both look.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda a: a[0])
    except OSError as error:
        raise WearlineError(f"cannot listen on {settings.listen}: no such host") from error
    access = Access.of(settings, host, str(address[0]))
    try:
        return socket.create_server(address, family=family), access
    except OSError as error:
        reason = "the port is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise WearlineError(
            f"cannot listen on {settings.listen}: {reason}. Choose another address with --listen"
        ) from error

"""Writes to the API, and a `Site` that takes them."""

import json
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import replace

import msgspec

from wearline.runtime.actions import Actions
from wearline.web.server import serve

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(url, body, headers=None):
    """The status and the answer."""
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"} | (headers or {}))
    try:
        with _direct.open(request, timeout=60) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


@contextmanager
def writable(site, running=True, **settings):
    """The URL of a second server on the site's pipeline. A thread stands in for the source's loop."""
    settings = msgspec.structs.replace(site.settings, listen="127.0.0.1:0", **settings)
    actions, stop = Actions(settings, site.pipeline), threading.Event()

    def loop():
        while running and not stop.wait(0.005):
            actions.apply_waiting()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        with serve(replace(site.worker.view, settings=settings), actions.submit) as port:
            yield f"http://127.0.0.1:{port}", actions
    finally:
        stop.set()
        thread.join()

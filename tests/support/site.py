"""A pipeline and its web server in this process, fed by hand instead of by a broker."""

import json
from contextlib import ExitStack, closing
from math import nan
from urllib.parse import quote

from msgspec.structs import replace

from tests.support.servers import free_port
from tests.support.worker import Reader
from wearline.config.settings import Settings
from wearline.core.events import Batch, Reading
from wearline.models.catalog import load_catalog
from wearline.mqtt.router import Router
from wearline.runtime.assembly import assemble
from wearline.stores import open_store
from wearline.stores.contract import ALL
from wearline.web.server import serve

AWKWARD = ["<script>", "a/b#+", "=1+1", 'Pümpe "7"']


class Site(Reader):
    def __init__(self, model, store, shard=ALL, owns=lambda machine: True, host="127.0.0.1", **settings):
        self.port = free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", ""
        self.settings = replace(
            Settings(model=model, store=str(store), listen=f"{host}:{self.port}"), **settings
        )
        self._shard, self._owns = shard, owns

    def __enter__(self):
        with ExitStack() as stack:
            self.store = stack.enter_context(closing(open_store(self.settings)))
            self.worker = assemble(self.settings, self.store, load_catalog(self.settings, optional=True))
            self.pipeline, self.worker.outbox.sinks = self.worker.pipeline, {"log": ""}
            stack.enter_context(serve(self.worker.view))
            self.pipeline.own([self._shard], self._owns)
            self.worker.health.report("source", None)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *details):
        self._stack.close()

    def send(self, *items):
        self.pipeline.apply_batch(Batch.of(items, self.pipeline.signals()))

    def receive(self, payload, topic="wearline/in/test"):
        """A message, as a broker would hand it over."""
        payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.pipeline.apply(Router().decode([(topic, payload, False)]))

    def machine(self, name, query=""):
        return self.get(f"/api/machines/{quote(name, safe='')}{query}")


def newcomers(count):
    """One healthy reading each, for the `wear_bundle`."""
    values = {"vibration": 2.0, "temperature": 60.0, "load": 1.0}
    return [Reading(f"pump-{number:06}", nan, 1.0, values) for number in range(count)]

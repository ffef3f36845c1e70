"""A worker's pipeline in this process, with one sink whose outbox the test empties."""

import json
from contextlib import closing, contextmanager
from math import nan

from tests.support.models import wearing
from wearline.config.settings import Settings
from wearline.core.events import Event
from wearline.formats.decoded import Decoded
from wearline.models.catalog import load_catalog
from wearline.runtime.assembly import assemble
from wearline.stores import open_store
from wearline.stores.contract import ALERTS, ALL, OUTBOX


class Sink:
    """It outlasts workers and stores, and goes by the last word on each alert."""

    def __init__(self):
        self.heard = []

    def open_ids(self):
        last = {alert["id"]: alert["status"] for alert in self.heard}
        return {id_ for id_, status in last.items() if status == "firing"}

    def reopened_ids(self):
        """Those that fired after their resolution."""
        resolved, reopened = set(), set()
        for alert in self.heard:
            if alert["status"] == "resolved":
                resolved.add(alert["id"])
            elif alert["id"] in resolved:
                reopened.add(alert["id"])
        return reopened


class Running:
    def __init__(self, worker, sink):
        self.store, self.pipeline, self._outbox, self._sink = (
            worker.store,
            worker.pipeline,
            worker.outbox,
            sink,
        )

    def apply(self, items=(), **more):
        return self.pipeline.apply(Decoded(list(items), **more))

    def wear_out(self, machine, start=0):
        """Fires `plan`, then resolves that and fires `replace`."""
        return self.apply(wearing(machine, 105, start, installed=start))

    def replace(self, machine, meter=105.0):
        return self.apply([Event(machine, "replaced", nan, meter)])

    def deliver(self):
        """Returns what the sink is told."""
        entries = self.store.page(OUTBOX + "log", b"", 10_000)
        told = [json.loads(text) for _, text in entries]
        self._sink.heard += told
        self._outbox.remove("log", [key for key, _ in entries])
        return told

    def open_ids(self):
        return {json.loads(text)["id"] for _, text in self.store.page(ALERTS, b"", 10_000)}


@contextmanager
def running(bundle, url, sink=None, **settings):
    settings = Settings(model=bundle, store=str(url), **settings)
    with closing(open_store(settings)) as store:
        worker = assemble(settings, store, load_catalog(settings))
        worker.outbox.sinks = {"log": ""}
        worker.pipeline.own([ALL], alone=True)
        yield Running(worker, sink or Sink())


def everything(url, **settings):
    """All that a store holds."""
    with closing(open_store(Settings(store=str(url), **settings), create=False)) as store:
        found = {name: dict(pair for chunk in store.scan(name) for pair in chunk) for name in store.tables()}
        keys = store.series_keys()
        found["series"] = dict(zip(keys, store.series(keys), strict=True))
        return found | {"rejected": store.rejected(1000), "identity": store.identity}

"""A pipeline that keeps history, in this process and with no web server."""

from contextlib import ExitStack, closing

from msgspec.structs import replace

from wearline.config.settings import HistorySettings, Settings
from wearline.formats.wearline import encode
from wearline.history.kept import read_history
from wearline.models.catalog import load_catalog
from wearline.mqtt.router import Router
from wearline.runtime.assembly import assemble
from wearline.stores import open_store
from wearline.stores.contract import ALL, KEPT, TIMELINE

EVERYTHING = 10**9


class Keeping(ExitStack):
    def __init__(self, store, model=None, megabytes=None, shard=ALL, owns=lambda machine: True, **settings):
        super().__init__()
        history = HistorySettings(megabytes=megabytes)
        self.settings = Settings(store=str(store), model=model, history=history, **settings)
        self.store = self.enter_context(closing(open_store(self.settings)))
        self.worker = assemble(self.settings, self.store, load_catalog(self.settings, optional=True))
        self.pipeline, self._router = self.worker.pipeline, Router()
        self.pipeline.own([shard], owns)

    def send(self, items, size=500):
        """As messages of so many items, each in a commit of its own. Returns the changes of alerts."""
        alerts = []
        for start in range(0, len(items), size):
            message = ("wearline/in/test", encode(items[start : start + size]), False)
            alerts += self.pipeline.apply(self._router.decode([message], self.pipeline.signals())).alerts
        return alerts

    def swap(self, model):
        self.pipeline.swap(load_catalog(replace(self.settings, model=model)))

    def history(self, machine, **options):
        return read_history(self.store, machine, **{"most": EVERYTHING, **options})

    def stored_bytes(self):
        """Of the series and the timeline, without what the store adds to them."""
        keys = [key for chunk in self.store.scan(KEPT) for key, _ in chunk]
        entries = [key + value for chunk in self.store.scan(TIMELINE) for key, value in chunk]
        return sum(map(len, [*self.store.series(keys), *entries]))

"""A pipeline with its sinks in this process, fed directly."""

from contextlib import closing, contextmanager
from math import nan
from types import SimpleNamespace

from tests.support.models import wearing
from wearline.config.settings import Settings
from wearline.core.events import Batch, Event
from wearline.delivery.courier import Delivery
from wearline.delivery.receivers import receivers
from wearline.models.catalog import load_catalog
from wearline.runtime.assembly import assemble
from wearline.stores import open_store
from wearline.stores.contract import ALL, OUTBOX


@contextmanager
def delivering(bundle, store_url, **settings):
    settings = Settings(model=bundle, store=str(store_url), **settings)
    with closing(open_store(settings)) as store:
        worker = assemble(settings, store, load_catalog(settings))

        def apply(items):
            return worker.pipeline.apply_batch(Batch.of(items, worker.pipeline.signals())).alerts

        with Delivery(worker.outbox, receivers(settings, store), worker.counts) as delivery:
            worker.pipeline.on_commit(delivery.on_commit)
            worker.pipeline.own([ALL])
            yield SimpleNamespace(
                counts=worker.counts.deliveries,
                wear_out=lambda machine: apply(wearing(machine, 105)),  # fires `plan`, then `replace`
                replace=lambda machine: apply([Event(machine, "replaced", nan, 105.0)]),  # resolves `replace`
                waiting=lambda sink="webhook": store.count(OUTBOX + sink),
            )


def told(receiver):
    return [(alert["machine"], alert["kind"], alert["status"]) for alert in receiver.accepted]


def life(machine):
    """What a receiver is told over one life."""
    return [(machine, kind, status) for kind in ("plan", "replace") for status in ("firing", "resolved")]

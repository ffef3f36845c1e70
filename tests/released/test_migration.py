"""From state format 1: nothing is lost, whenever the worker is killed, and format 1's workers are locked out."""

import json
import sqlite3
from contextlib import closing, contextmanager
from itertools import count

import numpy as np
import pytest
import redis

from tests.released.plant import AFTER
from tests.released.samples import HERE, restore
from tests.support.plant import Plant
from wearline.config.settings import ComponentSettings, Settings
from wearline.core.errors import WearlineError
from wearline.core.events import Batch
from wearline.core.forecast.figures import FORECAST, describe
from wearline.core.outcome import split_key
from wearline.formats.sparkplug_schema import Payload
from wearline.models.catalog import load_catalog
from wearline.runtime.assembly import assemble
from wearline.stores import contract, open_store
from wearline.stores.migrations import migrate

SAMPLE = HERE / "plant-1"
EXPECTED = json.loads((SAMPLE / "expected.json").read_text())
PARTS = tuple(ComponentSettings(model=HERE / "state-1-bundle-1/model", name=x) for x in ("bearing", "seal"))


@pytest.fixture
def settings(store_url):
    restore(SAMPLE, store_url)
    return Settings(store=store_url, components=PARTS)


@contextmanager
def upgraded(settings):
    with closing(open_store(settings)) as store:
        worker = assemble(settings, store, load_catalog(settings))
        worker.outbox.sinks = {"log": ""}
        worker.pipeline.own([contract.ALL])
        yield worker


def assert_forecasts(store, expected):
    stored = store.page(contract.FORECASTS, b"", 100)
    found = [describe(*split_key(key), np.frombuffer(blob, FORECAST)[0]) for key, blob in stored]
    assert len(found) == len(expected)
    for one, wanted in zip(found, expected, strict=True):
        median = pytest.approx(wanted["remaining_median"], rel=1e-4)
        assert {name: one[name] for name in wanted} == wanted | {"remaining_median": median}


def assert_carries_on(settings):
    with upgraded(settings) as worker:
        assert_forecasts(worker.store, EXPECTED["before"])
        worker.pipeline.apply_batch(Batch.of(AFTER, worker.pipeline.signals()))
        assert_forecasts(worker.store, EXPECTED["after"])
        sent = [json.loads(text) for _, text in worker.store.page(contract.OUTBOX + "log", b"", 100)]
    fields = ("machine", "component", "kind", "status", "id")
    assert sorted([alert[name] for name in fields] for alert in sent) == sorted(EXPECTED["alerts"])


def test_ages_baselines_and_alerts_carry_on_as_they_would_have_in_format_1(settings):
    assert_carries_on(settings)


def test_a_sparkplug_birth_still_names_its_aliases(settings):
    with upgraded(settings) as worker:
        plant = Plant(topic="spBv1.0/#", format="sparkplug")
        plant.memory = dict(pair for chunk in worker.store.scan(contract.MEMORY) for pair in chunk)
    data = Payload(timestamp=1767225601000, seq=1)
    data.metrics.add(alias=7, int_value=2**32 - 3)
    plant.restart().send("spBv1.0/g/NDATA/n", data.SerializeToString())
    assert [values for _, values in plant.values] == [{"temp": -3}]


class Killed(Exception):
    pass


class Dying:
    """A store whose process is killed just before one of its writes."""

    def __init__(self, store, writes):
        self._store, self._left = store, writes

    def __getattr__(self, name):
        if name in ("claim", "clear", "commit", "upgrade"):
            self._left -= 1
            if self._left < 0:
                raise Killed
        return getattr(self._store, name)


def test_a_kill_at_any_write_of_the_migration_loses_nothing(settings):
    for writes in count():
        with closing(open_store(settings, create=False)) as store:
            try:
                migrate(Dying(store, writes))
                break
            except Killed:
                assert store.version() == 1
    assert writes > 4
    assert_carries_on(settings)


def test_a_running_worker_of_format_1_cannot_claim_the_migrated_store(settings):
    with upgraded(settings) as worker:
        if settings.store.startswith("redis"):
            keys = [f"wearline:{name}" for name in ("fences", "store", "heartbeat")]
            with closing(redis.Redis.from_url(settings.store)) as client, pytest.raises(redis.ResponseError):
                client.eval((SAMPLE / "claim.lua").read_text(), 3, *keys, 1, "identity", 10, "all")
        else:
            with closing(sqlite3.connect(settings.store)) as db, pytest.raises(sqlite3.OperationalError):
                db.execute("REPLACE INTO fences VALUES ('all', 99, 0)")
        worker.pipeline.apply_batch(Batch.of(AFTER, worker.pipeline.signals()))
        assert worker.store.version() == contract.FORMAT_VERSION


def test_a_store_that_is_in_use_is_not_migrated(tmp_path):
    settings = Settings(store=str(tmp_path / "state.db"))
    restore(SAMPLE, settings.store)
    with closing(open_store(settings, create=False)) as earlier:
        earlier.claim([contract.ALL], alone=True)
        with pytest.raises(WearlineError, match="Stop every worker of the earlier Wearline"):
            open_store(settings)
        assert earlier.version() == 1

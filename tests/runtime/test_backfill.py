import json
from contextlib import closing

import msgspec
import pytest

from tests.support.models import wearing
from tests.support.rig import T0
from tests.support.servers import wait_for
from tests.support.tables import invoke, write_readings
from tests.support.worker import Listener, Worker, publish
from wearline.config.settings import Settings
from wearline.core.events import Batch
from wearline.delivery.outbox import waiting
from wearline.models.catalog import load_catalog
from wearline.runtime import backfill
from wearline.runtime.assembly import assemble
from wearline.stores import contract, open_store

# Both wear out; only `renewed` is then replaced.
READINGS = wearing("worn", 110, time=T0) + wearing("renewed", 110, time=T0)
READINGS += wearing("renewed", 20, start=110, installed=110, time=T0)
TABLES = ("PARTS", "FORECASTS", "CHARTS", "METERS", "LOGS", "ALERTS", "SERVED", "TIMELINE")


@pytest.fixture
def files(tmp_path, wear_bundle, monkeypatch):
    monkeypatch.setattr(backfill, "_COMMIT", 50)
    (tmp_path / "e.csv").write_text("machine,meter,event\nrenewed,0,installed\nrenewed,110,failed\n")
    readings = write_readings(tmp_path / "r.csv", READINGS)
    return "--model", wear_bundle, "--readings", readings, "--events", tmp_path / "e.csv"


def contents(url):
    with closing(open_store(Settings(store=url))) as store:
        tables = [*(getattr(contract, name) for name in TABLES), contract.OUTBOX + "log"]
        found = {name: dict(pair for chunk in store.scan(name) for pair in chunk) for name in tables}
        return found | {"rejected": store.rejected(10), "series": store.series([b"worn", b"renewed"])}


def serve(url, model, readings=()):
    """Be the worker for a moment, with one sink. Returns what that sink is sent."""
    settings = Settings(store=url, model=model)
    with closing(open_store(settings)) as store:
        worker = assemble(settings, store, load_catalog(settings))
        worker.outbox.sinks = {"log": ""}
        worker.pipeline.own([contract.ALL], alone=True)
        worker.pipeline.apply_batch(Batch.of(readings, worker.pipeline.signals()))
        entries = [entry for page in waiting(store, "log", lambda machine: True) for entry in page]
        if entries:
            store.remove(contract.OUTBOX + "log", [key for key, _ in entries])
    alerts = [msgspec.json.decode(text) for _, text in entries]
    return [(alert["machine"], alert["status"]) for alert in alerts if alert["kind"] == "replace"]


def test_the_worker_carries_on_from_history_and_announces_only_open_alerts(tmp_path, files, mosquitto):
    store = ("--store", tmp_path / "state.db")
    assert "2 machines and 1 open alert (1 replace)" in invoke("backfill", *files, *store).stdout
    more = wearing("renewed", 1, start=130, installed=110, time=T0)
    with (
        Listener(mosquitto.port) as heard,
        Worker(tmp_path, *files[:2], *store, "--mqtt", mosquitto.url) as worker,
    ):
        assert "another worker is using" in invoke("backfill", *files, *store, ok=False).stderr
        publish(mosquitto.url, more)
        worker.wait_for_readings(1)
        live = worker.get("/api/machines/renewed")
        wait_for(lambda: any(alert["kind"] == "replace" for alert in heard.messages), "the open alert")
    assert {(alert["machine"], alert["status"]) for alert in heard.messages} == {("worn", "firing")}
    write_readings(tmp_path / "r.csv", READINGS + more)
    replayed = json.loads(invoke("replay", *files, "--last", "--json").stdout.splitlines()[0])
    assert live["age"] == 21
    assert live["remaining_mean"] == pytest.approx(replayed["remaining_mean"], rel=1e-4)


def test_repeating_it_changes_nothing(tmp_path, files, store_url, wear_bundle):
    with (tmp_path / "e.csv").open("a") as file:
        file.write("worn,5,installed\nworn,200,retired\nworn,201,failed\n")
    invoke("backfill", *files, "--store", store_url)
    serve(store_url, wear_bundle)
    before = contents(store_url)
    invoke("backfill", *files, "--store", store_url)
    assert before["parts"] and contents(store_url) == before


def test_a_sink_that_was_served_before_hears_the_net_change_once(files, store_url, wear_bundle):
    assert serve(store_url, wear_bundle, READINGS[110:220]) == [("renewed", "firing")]
    invoke("backfill", *files, "--store", store_url)
    assert serve(store_url, wear_bundle) == [("renewed", "resolved"), ("worn", "firing")]
    invoke("backfill", *files, "--store", store_url)
    assert serve(store_url, wear_bundle) == []


def test_an_interrupted_backfill_loses_no_alert(files, store_url, wear_bundle, monkeypatch):
    serve(store_url, wear_bundle)
    with monkeypatch.context() as patch:
        patch.setattr("wearline.history.tally.Tally.add", stop_once_alerted)
        invoke("backfill", *files, "--store", store_url, ok=False)
    invoke("backfill", *files, "--store", store_url)
    assert serve(store_url, wear_bundle) == [("worn", "firing")]


def stop_once_alerted(tally, outcome):
    if any(alert.kind == "replace" for alert in outcome.alerts):
        raise KeyboardInterrupt


def test_a_row_from_the_future_stops_it_before_the_store_is_touched(tmp_path, files):
    write_readings(tmp_path / "r.csv", READINGS + wearing("worn", 1, start=110, time=T0 * 3))
    assert "in the future" in invoke("backfill", *files, "--store", tmp_path / "state.db", ok=False).stderr
    assert not (tmp_path / "state.db").exists()

"""C-MAPSS FD001 through Kafka gives what `replay` gives: plainly, through the bridge, and through failures."""

import json
import signal
import threading
from collections import Counter
from contextlib import ExitStack, closing, suppress

import numpy as np
import pandas as pd
import pytest

from tests.support.kafka import KAFKA_TESTS, Bridge, kafka_worker, wait_until_shared
from tests.support.servers import wait_for
from tests.support.trained import fd001_bundle, fd001_files
from tests.support.worker import as_served, publish, wearline
from wearline.config.settings import Settings
from wearline.core.fleet import Fleet
from wearline.files.history import read_history
from wearline.formats.wearline import encode
from wearline.history.replay import replay
from wearline.kafka.cluster import Unavailable
from wearline.kafka.producer import Producer
from wearline.models.catalog import load_catalog
from wearline.stores import open_store
from wearline.stores.codec import load_fleet
from wearline_simulators.batches import items

pytestmark = KAFKA_TESTS


def history_of(readings, events=None):
    return read_history(readings, events, None, Settings().files).batch


def replayed(model, *arguments):
    lines = wearline("replay", "--model", model, "--json", *arguments).stdout.splitlines()
    return [json.loads(line) for line in lines]


def check_forecasts(worker, expected):
    found = worker.forecasts()
    assert len(found) == len(expected) >= 100
    for wanted in map(as_served, expected):
        forecast = found[wanted["machine"], wanted["component"]]
        by_receipt = {"time", "replace_date"} if wanted["action"] == "replace" else {"time"}
        for name in wanted.keys() - by_receipt:
            close = (
                pytest.approx(wanted[name], rel=1e-3, abs=1e-5)
                if type(wanted[name]) is float
                else wanted[name]
            )
            assert forecast[name] == close, (wanted["machine"], name)


@pytest.fixture(scope="module")
def model():
    return fd001_bundle()


@pytest.fixture(scope="module")
def last_forecasts(model):
    return replayed(model, "--readings", fd001_files().test_readings, "--last")


def test_fd001_through_kafka_gives_the_forecasts_of_replay(
    kafka, tmp_path, redis_server, model, last_forecasts
):
    settings, readings = kafka.settings(4), items(history_of(fd001_files().test_readings))
    kafka.send(settings.topic, readings)
    with kafka_worker(tmp_path, settings, model, redis_server.url) as worker:
        worker.wait_for_readings(len(readings))
        check_forecasts(worker, last_forecasts)


def test_fd001_through_the_bridge_gives_the_forecasts_of_replay(
    kafka, mosquitto, tmp_path, redis_server, model, last_forecasts
):
    settings, readings = kafka.settings(4), items(history_of(fd001_files().test_readings))
    with (
        kafka_worker(tmp_path, settings, model, redis_server.url) as worker,
        Bridge(tmp_path, settings, mosquitto.url, "--store", redis_server.url),
    ):
        publish(mosquitto.url, readings)
        worker.wait_for_readings(len(readings))
        check_forecasts(worker, last_forecasts)
        assert worker.metric("wearline_misrouted_total") == 0


class Stream(threading.Thread):
    """Sends in the background, up to the share of the items that `allow` has let go."""

    def __init__(self, settings, everything):
        super().__init__(daemon=True)
        self._settings, self._items, self._ended = settings, everything, threading.Event()
        self.sent, self._allowed, self._pace = 0, 0, 0

    def allow(self, share, pace=40):
        self._allowed, self._pace = round(share * len(self._items)), pace

    def run(self):
        with closing(Producer(self._settings, timeout=5)) as producer:
            while self.sent < len(self._items) and not self._ended.wait(0.05):
                chunk = self._items[self.sent : min(self.sent + self._pace, self._allowed)]
                with suppress(Unavailable):
                    producer.send([(item.machine, encode([item])) for item in chunk])
                    self.sent += len(chunk)

    def close(self):
        self._ended.set()


def test_the_fleet_survives_a_kill_a_freeze_a_newcomer_and_a_broker_restart(
    kafka, tmp_path, redis_server, model
):
    files, settings = fd001_files(), kafka.settings(12, session_timeout=4)
    readings = tmp_path / "readings.csv"  # half the engines fail, and half still run
    pd.concat(map(pd.read_csv, (files.train_readings, files.test_readings))).to_csv(readings, index=False)
    history = history_of(readings, files.train_events)
    everything = sorted(items(history), key=lambda item: item.meter)
    killed, frozen, steady, newcomer = (
        kafka_worker(tmp_path, settings, model, redis_server.url) for _ in range(4)
    )

    def wait_until_all_apply(*group):
        before = [worker.metric("wearline_readings_total", outcome="applied") for worker in group]
        for worker, count in zip(group, before, strict=True):
            worker.wait_for_readings(count + 1)

    with ExitStack() as stack:
        for worker in (killed, frozen, steady):
            stack.callback(worker.spawn().kill)
        wait_until_shared([killed, frozen, steady], 12)
        stream = stack.enter_context(closing(Stream(settings, everything)))
        stream.start()

        stream.allow(0.15)
        wait_until_all_apply(killed, frozen, steady)
        killed.kill()
        wait_until_shared([frozen, steady], 12)

        stream.allow(0.35)
        wait_until_all_apply(frozen, steady)
        frozen.process.send_signal(signal.SIGSTOP)
        wait_until_shared([steady], 12)
        stream.allow(0.5)
        wait_until_all_apply(steady)
        frozen.process.send_signal(signal.SIGCONT)

        stream.allow(0.7)
        stack.callback(newcomer.spawn().kill)
        group = [frozen, steady, newcomer]
        wait_until_shared(group, 12)

        stream.allow(0.85)
        wait_until_all_apply(*group)
        kafka.kill()
        try:
            wait_for(lambda: not any(worker.ready() for worker in group), every=0.3)
        finally:
            kafka.start()
        assert stream.sent < len(everything)
        stream.allow(1, pace=1000)
        stream.join(180)
        wait_for(lambda: stream.sent == len(everything) and kafka.lag(settings) == 0, timeout=180, every=0.5)
        wait_until_shared(group, 12)

        tables = ["--readings", readings, "--events", files.train_events]
        check_forecasts(newcomer, replayed(model, *tables, "--last"))
        check_averages(Settings(model=model, store=redis_server.url), history)
        wait_for(lambda: steady.metric("wearline_outbox_alerts", sink="kafka") == 0, every=0.3)
        check_alerts(kafka.values(settings.alerts), replayed(model, *tables, "--alerts"))

        exported = [s.labels["machine"] for w in group for s in w.samples() if s.name == "wearline_part_age"]
        assert sorted(exported) == sorted(history.machines)
        assert all(worker.ready() and "Traceback" not in worker.log for worker in group)
        assert [worker.stop() for worker in group] == [0, 0, 0]


def check_averages(settings, history):
    """A single reading that was lost, or counted twice, would show in its machine's running mean."""
    stored, expected = (Fleet([served.component for served in load_catalog(settings)]) for _ in range(2))
    with closing(open_store(settings)) as store:
        load_fleet(store, stored, lambda machine: True)
    list(replay(expected, history, every=False))
    ours, theirs = (
        fleet.tables[0].records["averages"][[fleet.tables[0].rows[machine] for machine in history.machines]]
        for fleet in (stored, expected)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def check_alerts(delivered, expected):
    def story(alerts):
        return {(a["machine"], a["kind"], a["status"], a["id"]) for a in alerts}

    assert story(delivered) == story(expected)
    ids = Counter((machine, kind) for machine, kind, status, _ in story(delivered) if status == "firing")
    wear = [count for (_, kind), count in ids.items() if kind in ("plan", "replace")]
    assert set(wear) == {1} and len(wear) >= 100  # each engine has one worn life

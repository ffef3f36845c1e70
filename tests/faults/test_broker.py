import pytest

from tests.faults.plant import LONG, Plant, long_only
from tests.support.models import wearing
from tests.support.servers import Mosquitto
from tests.support.worker import Worker, publish, wearline

PROTOCOLS = ["5", "3.1.1"]


def warnings(worker):
    return str(worker.get("/api/summary")["warnings"])


def speaking(protocol):
    return f'[mqtt]\nprotocol = "{protocol}"'


@pytest.mark.parametrize("protocol", PROTOCOLS[: 1 + LONG])
def test_the_broker_restarted(tmp_path, wear_bundle, protocol):
    with Plant(tmp_path, wear_bundle, settings=speaking(protocol)) as plant:
        plant.feed()
        plant.broker.stop()
        plant.suffer("source")
        plant.broker.start()
        plant.feed()
        plant.settle()
        assert plant.worker.metric("wearline_sessions_lost_total") == 0
        plant.finish()


def test_a_broker_that_forgot_the_session_is_reported(tmp_path, wear_bundle):
    with Plant(tmp_path, wear_bundle) as plant:
        plant.feed()
        plant.settle()
        plant.broker.kill()  # before it has saved anything
        plant.suffer("source")
        plant.broker.start()
        plant.worker.wait_for_metric("wearline_sessions_lost_total", 1)
        assert "the broker had no session" in warnings(plant.worker)
        plant.finish()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_connection_to_the_broker_cut(tmp_path, wear_bundle, protocol):
    with Plant(tmp_path, wear_bundle, "sqlite", settings=speaking(protocol)) as plant:
        plant.feed()
        plant.to_broker.cut()
        plant.feed()
        plant.suffer("source")
        plant.to_broker.mend()
        plant.finish()


def test_what_a_default_mosquitto_drops_shows_in_the_log_in_status_and_on_the_page(tmp_path, wear_bundle):
    with (
        Mosquitto(tmp_path) as broker,
        Worker(tmp_path, "--model", wear_bundle, "--mqtt", broker.url) as worker,
    ):
        worker.stop()
        publish(broker.url, wearing("pump", 30, step=0.01))
        worker.start()
        worker.wait_for_readings(1000)
        worker.wait_for_metric("wearline_broker_dropped_messages_total", 2000)
        assert worker.get("/api/machines/pump")["age"] == 10
        for told in (worker.log, wearline("status", "--url", worker.url).stderr, warnings(worker)):
            assert "has dropped 2,000 messages" in told


@long_only
def test_the_connection_to_the_broker_stalled(tmp_path, wear_bundle):
    with Plant(tmp_path, wear_bundle) as plant:
        plant.feed()
        plant.to_broker.stall()
        plant.feed()
        plant.suffer("source")
        plant.to_broker.mend()
        plant.finish()

"""What happens around a Kafka worker: addresses go, records expire, and the environment is another program's."""

import signal

import pytest

from tests.support.kafka import KAFKA_TESTS, kafka_worker
from tests.support.models import wearing
from tests.support.proxy import Proxy
from tests.support.rig import T0
from tests.support.servers import free_port, wait_for
from wearline.config.brokers import KafkaSettings
from wearline.kafka.cluster import FAILURES, Cluster
from wearline.kafka.group import Assignor, Group
from wearline.vitals.counts import Counts
from wearline.vitals.health import Health

pytestmark = KAFKA_TESTS


def test_a_worker_outlives_its_bootstrap_address_and_ignores_other_programs_variables(
    kafka, tmp_path, wear_bundle
):
    others = {"BROKER_URL": f"redis://127.0.0.1:{free_port()}", "WEB_PORT": "tcp://127.0.0.1:80"}
    with Proxy(kafka.port) as bootstrap:
        settings = kafka.settings(brokers=f"127.0.0.1:{bootstrap.port}")
        with kafka_worker(tmp_path, settings, wear_bundle, "state.db", env=others) as worker:
            bootstrap.cut()
            kafka.grow(settings.topic, 2)  # which makes it join the group anew
            wait_for(lambda: "joining the group again" in worker.log, lambda: worker.log)
            wait_for(lambda: "working again" in worker.log or worker.ready(), lambda: worker.log)
            kafka.send(settings.topic, wearing("pump", 105))
            worker.wait_for_readings(105)
            worker.wait_for_metric("wearline_deliveries_total", 1, sink="kafka", outcome="delivered")
            assert worker.stop() == 0


def test_a_group_that_cannot_be_reached_is_a_failure_to_try_again_after():
    settings = KafkaSettings(brokers=f"127.0.0.1:{free_port()}")
    assignor = Assignor(settings.topic, "store", lambda count: False)
    with pytest.raises(FAILURES), Group(settings, Cluster(settings), assignor, Health(), Counts(), print):
        pass


def test_records_that_expire_under_a_stalled_worker_are_reported(kafka, tmp_path, wear_bundle):
    settings, readings = kafka.settings(session_timeout=60), wearing("pump", 40, step=0.1, time=T0)
    with kafka_worker(tmp_path, settings, wear_bundle, "state.db") as worker:
        kafka.send(settings.topic, readings[:1])
        worker.wait_for_readings(1)
        worker.process.send_signal(signal.SIGSTOP)
        kafka.send(settings.topic, readings[1:2])  # this answers any fetch that is under way
        kafka.send(settings.topic, readings[2:])
        kafka.expire(settings.topic, 250)
        worker.process.send_signal(signal.SIGCONT)
        wait_for(lambda: worker.forecasts()["pump", "main"]["age"] == 40, lambda: worker.log)
        lost = 400 - worker.metric("wearline_readings_total", outcome="applied")
        assert f"Kafka deleted {lost:.0f} records" in worker.log and lost in (248, 249)
        assert worker.metric("wearline_sessions_lost_total") == 1
        assert f"deleted {lost:.0f} records" in worker.get("/api/summary")["warnings"]["retention"]

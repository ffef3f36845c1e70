"""A broker that hangs up on whatever it refuses."""

import re
from contextlib import closing

import pytest

from tests.support.models import wearing
from tests.support.rabbitmq import RABBITMQ_TESTS
from tests.support.servers import wait_for
from tests.support.worker import Listener, Worker, publish, wearline
from wearline.config.brokers import MqttSettings
from wearline.core.errors import WearlineError
from wearline.core.events import Event
from wearline.mqtt.broker import Broker
from wearline.runtime.recording import send_to_mqtt

pytestmark = RABBITMQ_TESTS


def worker_at(url, folder, bundle, settings):
    (folder / "w.toml").write_text(f"[mqtt]\n{settings}")
    return Worker(folder, "--model", bundle, "--mqtt", url, "-c", "w.toml")


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_refused_statistics_replies_forecasts_and_alerts_cost_only_themselves(
    rabbitmq, tmp_path, wear_bundle, protocol
):
    worker = worker_at(rabbitmq.url_of("least"), tmp_path, wear_bundle, f'protocol = "{protocol}"')
    worker.command.append("--publish-forecasts")
    with worker, Listener(rabbitmq.port) as listener:
        assert send_to_mqtt(MqttSettings(url=rabbitmq.url), Event("fan", "installed", meter=0), 0) is None
        wait_for(lambda: "some replies were not published" in worker.log, lambda: worker.log)
        publish(rabbitmq.url, [*wearing("forbidden", 105), *wearing("pump", 105)])
        worker.wait_for_readings(210)
        wait_for(lambda: any(alert["kind"] == "replace" for alert in listener.messages), lambda: worker.log)
        wait_for(lambda: "some forecasts were not published" in worker.log, lambda: worker.log)
        assert set(listener.topics) == {"wearline/alerts/pump"}
        assert ("fan", "main") in worker.forecasts()
    assert re.search("of 'forbidden' is refused, and kept: .*wearline/alerts/forbidden", worker.log)
    assert "does not let us read $SYS" in worker.log
    assert worker.log.count("listening to") == 1 and "source:" not in worker.log


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_refused_filter_is_named(rabbitmq, tmp_path, protocol):
    (tmp_path / "w.toml").write_text(f'[mqtt]\nprotocol = "{protocol}"\n[[mqtt.topics]]\ntopic = "secret/#"')
    done = wearline(
        "run", "--dry-run", "--mqtt", rabbitmq.url_of("least"), "-c", tmp_path / "w.toml", check=False
    )
    assert done.returncode == 1 and "the subscription to secret/#" in done.stderr


def test_an_event_that_the_login_may_not_publish_is_not_called_sent(rabbitmq):
    with pytest.raises(WearlineError, match="NOT sent"):
        send_to_mqtt(MqttSettings(url=rabbitmq.url_of("least")), Event("fan", "installed", meter=0), 5)


def test_a_retained_reading_does_not_overtake_the_backlog_on_a_websocket(rabbitmq, tmp_path, wear_bundle):
    url, readings = f"ws://127.0.0.1:{rabbitmq.websocket_port}/ws", wearing("pump", 50, step=0.1)
    with worker_at(url, tmp_path, wear_bundle, 'input = "retaining"') as worker:
        assert "keeps our session for only 86,400 seconds" in worker.log
        worker.stop()
        publish(url, readings[:-1], "retaining/pump")
        publish(url, readings[-1:], "retaining/pump", retain=True)
        worker.start().wait_for_readings(500)
        assert worker.metric("wearline_readings_total") == 500


def test_a_websocket_at_another_path_is_named(rabbitmq):
    broker = Broker(MqttSettings(url=f"ws://127.0.0.1:{rabbitmq.websocket_port}"))
    with pytest.raises(WearlineError, match="/mqtt or /ws"), closing(broker.connect("test")):
        pass

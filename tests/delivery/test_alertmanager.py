import time

import msgspec
import pytest
import yaml

from tests.support.alertmanager import Alertmanager
from tests.support.delivering import delivering
from tests.support.models import wearing
from tests.support.receiver import Receiver
from tests.support.servers import ROOT, wait_for
from tests.support.worker import Worker, publish
from wearline.config import settings as config
from wearline.core.alerts import Alert
from wearline.delivery import alertmanager
from wearline.delivery.http import Endpoint


@pytest.fixture
def pager():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def server(tmp_path, pager):
    """The shipped routing, with short waits and a receiver."""
    shipped = yaml.safe_load((ROOT / "deploy/alertmanager/alertmanager.yml").read_text())
    shipped["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    shipped["receivers"][0]["webhook_configs"] = [{"url": pager.url, "send_resolved": True}]
    with Alertmanager(tmp_path, shipped) as started:
        yield started


def notified(pager):
    """The statuses of the `replace` alerts in each notification."""
    alerts = [alert for notice in pager.accepted for alert in notice["alerts"]]
    return [alert["status"] for alert in alerts if alert["labels"]["alertname"] == "WearlineReplace"]


def ids(server):
    return [one["labels"]["alert_id"] for one in server.alerts()]


def sink(url, lapse=600):
    return alertmanager.AlertmanagerSink("am", Endpoint("alertmanager", config.Receiver(url=url)), 60, lapse)


def alert(status="firing"):
    return Alert("00ff", "replace", status, "pump", "main", "Replace it.", {"age": 1.5})


def test_a_life_is_one_firing_and_one_resolution_across_a_quiet_spell(tmp_path, wear_bundle, server, pager):
    """At 60 times the speed: a resend each minute, and 20 quiet minutes. Unrepeated, it would lapse in 15."""
    timing = {"alertmanager_resend": 1, "alertmanager_lapse": 15}
    with delivering(wear_bundle, tmp_path / "db", alertmanager=server.url, **timing) as worker:
        worker.wear_out("pump")
        wait_for(lambda: notified(pager))
        time.sleep(20)
        assert notified(pager) == ["firing"]
        worker.replace("pump")
        wait_for(lambda: len(notified(pager)) > 1)
    assert notified(pager) == ["firing", "resolved"]


def test_a_life_is_one_firing_and_one_resolution_across_a_restart(
    tmp_path, wear_bundle, mosquitto, server, pager
):
    (tmp_path / "wearline.toml").write_text("alertmanager_resend = 1")
    arguments = ["--model", wear_bundle, "--mqtt", mosquitto.url, "--alertmanager", server.url]
    machine = 'Pümpe "7" <a/b#+>'
    with Worker(tmp_path, *arguments, "-c", "wearline.toml") as worker:
        publish(mosquitto.url, wearing(machine, 105))
        wait_for(lambda: notified(pager))
        worker.kill()
        worker.start()
        publish(mosquitto.url, [{"machine": machine, "meter": 105, "event": "replaced"}])
        wait_for(lambda: len(notified(pager)) > 1)
        time.sleep(3)
    assert notified(pager) == ["firing", "resolved"]
    first = next(a for n in pager.accepted for a in n["alerts"] if a["labels"]["kind"] == "replace")
    assert first["labels"]["machine"] == machine and first["labels"]["severity"] == "critical"
    assert first["annotations"]["summary"].startswith(f"Replace {machine}")
    assert not server.alerts()


def test_an_alert_that_is_not_repeated_lapses(server, pager):
    sink(server.url, lapse=5).send([alert()])
    wait_for(lambda: notified(pager) == ["firing", "resolved"])


def test_every_instance_is_told_and_a_restarted_one_is_told_again(tmp_path, wear_bundle, server):
    quiet = {"route": {"receiver": "none"}, "receivers": [{"name": "none"}]}
    with Alertmanager(tmp_path, quiet) as other:
        urls = (server.url + "/", other.url + "/api/v2/alerts")
        with delivering(wear_bundle, tmp_path / "db", alertmanager=urls, alertmanager_resend=0.5) as worker:
            still_open = [worker.wear_out("pump")[-1].id]
            wait_for(lambda: ids(server) == ids(other) == still_open)
            other.kill()
            other.start()
            wait_for(lambda: ids(other) == still_open)


@pytest.mark.parametrize("error", [-30 * 86400, 30 * 86400])
def test_a_wrong_clock_neither_hides_an_alert_nor_delays_its_resolution(server, monkeypatch, error):
    true = time.time
    monkeypatch.setattr(alertmanager.time, "time", lambda: true() + error)
    sink(server.url).send([alert()])
    assert len(server.alerts()) == 1
    sink(server.url).send([alert("resolved")])
    assert not server.alerts()


def test_a_reminder_does_not_revive_what_was_just_resolved(server):
    ours = sink(server.url)
    ours.send([alert(), alert("resolved")])
    ours.remind(lambda: [msgspec.json.encode(alert())])
    assert not server.alerts()
